// Expands an asymmetric unit to the whole unit cell.
#pragma once

#include "harker/crystal/space_group.h"
#include "harker/formats/trajectories/atom_file.h"

namespace harker {

struct CrystalSymmetry {
  /// The rows are a, b and c.
  std::optional<Mat3> cell;
  /// The cell's origin, in the frame of the atoms.
  Vec3 origin;
  /// The space group's operations, on fractional coordinates.
  std::vector<Operation> operations;
  /// The Cartesian NCS operators whose copies the file does not list.
  std::vector<Operation> ncs_operators;
  /// A note for the user, set where a group has two origin choices and its name gives neither.
  std::string origin_note;

  /// Returns false for a singular cell. One of 1 x 1 x 1 or less stands for none, and is ignored.
  bool set_cell(const Cell& parameters);

  /// Returns false if the name is unknown. Call it after set_cell, which tells an R group's axes.
  bool set_group(std::string name);
};

/// Sets the frame's cell, and appends the NCS copies and then the symmetry mates, operation by
/// operation. An atom on a special position is not repeated.
void fill_unit_cell(const CrystalSymmetry& symmetry, AtomFrame& frame);

/// Keeps the atoms that have no altloc, or the first altloc of their residue.
class AltlocFilter {
 public:
  bool keeps(std::string_view residue, std::string_view altloc);
  void add_note(AtomFrame& frame) const;

 private:
  std::string residue_, first_;
  size_t dropped_ = 0;
};

}  // namespace harker
