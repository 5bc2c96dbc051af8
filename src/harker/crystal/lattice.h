// Cell reduction, the metric symmetry of a lattice, and the matching of one cell to another.
#pragma once

#include <vector>

#include "harker/crystal/laue_group.h"
#include "harker/crystal/space_group.h"

namespace harker {

/// How far a measured cell may lie from the one that a user gives (Cell::distance_to). Cells from
/// electron microscopes, whose camera length is poorly known, are off by up to 5%.
inline constexpr double kKnownCellTolerance = 0.07;
/// The largest obliquity of a lattice's two-fold axis, in degrees. It is generous, since refinement
/// or the intensities have the last word.
inline constexpr double kObliquityTolerance = 3;

/// The change from a primitive cell to its three shortest edges, with the angles all acute or all
/// obtuse. The hand is kept. Unlike Niggli's reduction, it does not break ties between equal edges.
BasisChange to_reduced(const Cell& primitive);

/// The change from a cell with this group's centring to the reduced primitive cell.
BasisChange to_reduced(const Cell& cell, const SpaceGroup& group);

/// The highest symmetry of a reduced cell whose two-fold axes all have an obliquity under
/// `tolerance` degrees. Le Page (1982), J. Appl. Cryst. 15, 255.
LaueGroup lattice_symmetry(const Cell& reduced, double tolerance);

/// The reindexing operators that a lattice allows and a crystal's Laue group lacks, one for each
/// coset: the alternative indexings, which are also the twin laws. Both groups are in the reduced
/// basis, and `to_setting` leads from there to the basis in which the operators are wanted.
std::vector<BasisChange> reindexing_operators(const LaueGroup& lattice, const LaueGroup& laue,
                                              const BasisChange& to_setting);
/// The reindexing operators of a cell in any setting, for a maximum obliquity in degrees.
std::vector<BasisChange> reindexing_operators(const Cell& cell, const SpaceGroup& group,
                                              double max_obliquity);

/// The changes of basis that make a reduced cell look like the target, a cell of the given group,
/// to within the tolerance of Cell::distance_to. The closest comes first.
std::vector<BasisChange> matching_bases(const Cell& reduced, const Cell& target,
                                        const SpaceGroup& group, double tolerance);

}  // namespace harker
