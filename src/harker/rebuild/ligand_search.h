// The search of a map for a flexible ligand's poses.
#pragma once

#include "harker/model/crystal_atoms.h"
#include "harker/model/model.h"
#include "harker/rebuild/flexible_ligand.h"

namespace harker {

class LigandSearch {
 public:
  /// `map` is the density that the model does not explain, and `noise` its r.m.s. error. The
  /// model's waters are no obstacle, and its side chains a slight one. All must outlive the search.
  LigandSearch(const FlexibleLigand& ligand, const Grid3& map, double noise, const Model& model,
               const UnitCell& crystal);

  /// The best pose at each of the map's most promising places, by falling score. None overlap, and
  /// each is the symmetry mate that touches the model most.
  std::vector<Conformation> anywhere(size_t max_count) const;
  /// The best pose about a given one.
  Conformation near(const Conformation& pose) const;

 private:
  std::vector<Vec3> sites(size_t max_count) const;
  Conformation best_at(const Vec3& site, size_t effort, std::vector<Conformation> starts) const;
  Conformation beside_model(Conformation pose) const;

  const FlexibleLigand& ligand_;
  const Grid3& map_;
  double noise_;
  const Model& model_;
  const UnitCell& crystal_;
  CrystalAtoms around_;
};

/// Whether an atom is of an amino acid's side chain, beyond CB, and so could move aside.
bool is_flexible(const Model& model, const Atom& atom);

/// The shortest distance between two sets of points, symmetry mates included.
double gap_between(std::span<const Vec3> first, std::span<const Vec3> second,
                   const UnitCell& crystal);

}  // namespace harker
