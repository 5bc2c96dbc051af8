// The test for reusing a Verlet list as atoms move and the cell deforms, for the CPU and kernels.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/neighbors/row_math.h"

HK_BEGIN

HK_STRUCT(VerletCell) {
  Mat3 given, reciprocal;
  /// How far an atom may move, beyond the affine motion of the cell, before a pair can be missed:
  /// ((1 - |strain|) (cutoff + skin) - cutoff) / 2, with the Frobenius norm. It may be negative.
  double max_displacement;
};

HK_FUNCTION VerletCell verlet_cell(HK_GLOBAL const uint8_t* cells, FramesLayout layout,
                                   uint32_t frame, Mat3 old_given, double cutoff, double skin) {
  VerletCell cell;
  cell.given = given_cell(cells, layout, frame);
  cell.reciprocal = reciprocal_of(cell.given);
  const Mat3 old_reciprocal = reciprocal_of(old_given);
  double strain = 0;
  for (int i = 0; i < 3; ++i) {
    const Vec3 f = applied(old_reciprocal, axis_vector(i));
    const Vec3 moved = minus(combine_rows(cell.given, f.x, f.y, f.z), axis_vector(i));
    strain += inner(moved, moved);
  }
  cell.max_displacement = ((1 - sqrt(strain)) * (cutoff + skin) - padded_length(cutoff)) / 2;
  return cell;
}

/// The fractional position to remember when the list is built; infinite for a masked atom.
HK_FUNCTION Vec3 verlet_reference(HK_GLOBAL const VerletCell* cell, Vec3 r, bool selected) {
  return selected ? applied(cell->reciprocal, r) : vec(INFINITY, 0, 0);
}

/// True if the atom has moved too far since the list was built, or if its mask has changed.
HK_FUNCTION bool needs_rebuild(HK_GLOBAL const VerletCell* cell, Vec3 reference, Vec3 r,
                               bool selected) {
  if (!selected) return reference.x != INFINITY;
  return !(length_of(minus(r, combine_rows(cell->given, reference.x, reference.y, reference.z))) <=
           cell->max_displacement);
}

/// Recomputes the distances in one row. `atom` counts through all frames.
HK_FUNCTION void update_row(HK_GLOBAL const VerletCell* cell, HK_GLOBAL const uint8_t* positions,
                            FramesLayout layout, uint64_t atom, HK_GLOBAL const int64_t* starts,
                            HK_GLOBAL NeighborEntry* entries) {
  const Vec3 from = vector_at(positions, layout, 3 * atom);
  const uint64_t first = atom - atom % layout.atoms;
  for (HK_GLOBAL NeighborEntry* e = entries + starts[atom]; e != entries + starts[atom + 1]; ++e) {
    const Vec3 to = vector_at(positions, layout, 3 * (first + e->index));
    e->distance = distance_of(separation(from, to, combine_rows(cell->given, e->a, e->b, e->c)));
  }
}

HK_END
// NOLINTEND(modernize-*)
