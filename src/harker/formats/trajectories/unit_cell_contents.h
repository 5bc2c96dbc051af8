// From the atoms that a crystal structure lists to all those in its cell.
#pragma once

#include "harker/crystal/space_group.h"
#include "harker/formats/trajectories/atom_file.h"

namespace harker {

struct CrystalSymmetry {
  /// The rows are a, b and c.
  std::optional<Mat3> cell;
  /// Where the operators' origin lies.
  Vec3 origin;
  /// On fractions of the cell.
  std::vector<Operation> operations;
  /// On positions: copies that the file describes and does not list.
  std::vector<Operation> copies;

  /// Does nothing for the cell of 1 x 1 x 1, or less, that stands for none. False if it cannot be
  /// one.
  bool set_cell(const Cell& parameters);
  /// Set where a group has two origins, and its name does not say which.
  std::string assumption;

  /// False if the name is unknown. Call it after set_cell, which tells an R group's axes.
  bool set_group(std::string name);
};

/// Sets the frame's cell, and appends the copies, operation by operation. An atom on a special
/// position is not repeated.
void fill_unit_cell(const CrystalSymmetry& symmetry, AtomFrame& frame);

/// Lets only a residue's first alternative conformation through.
class FirstConformer {
 public:
  bool keeps(std::string_view residue, std::string_view alternative);
  void add_note(AtomFrame& frame) const;

 private:
  std::string residue_, first_;
  size_t dropped_ = 0;
};

}  // namespace harker
