// Searches with the domains of a chain, whose hinges may be bent otherwise in the crystal, and
// joins them again.
#pragma once

#include "harker/mr/asu_search.h"

namespace harker {

class HingedModels {
 public:
  /// Each model is one chain, with any ligands. `max_cut` is as for domains_of().
  HingedModels(std::span<const SearchModel> chains, double max_cut);

  /// A search model for each domain; empty if no chain has several.
  const std::vector<SearchModel>& pieces() const { return pieces_; }

  /// A solution of the whole chains, as one of their pieces.
  MrSolution in_pieces(MrSolution whole) const;

  /// Makes the solution's model anew. Copies of a chain's domains become one chain wherever
  /// symmetry brings their cut ends together, and the others stay chains of their own. Returns how
  /// many stay.
  size_t join(MrSolution& solution, const std::optional<Model>& fixed) const;

 private:
  struct Chain {
    std::string name;
    Model model;
    /// The index among the pieces of each residue's domain.
    std::vector<size_t> piece_of;
  };
  /// The motion of each piece that a copy of a chain has.
  using Assembly = std::map<size_t, Operation>;
  std::optional<std::pair<double, Operation>> fit_to(const Assembly& assembly, size_t piece,
                                                     const Operation& motion,
                                                     const UnitCell& crystal) const;
  Model assembled(const Assembly& assembly) const;

  std::vector<Chain> chains_;
  std::vector<SearchModel> pieces_;
  std::vector<size_t> chain_of_;
};

}  // namespace harker
