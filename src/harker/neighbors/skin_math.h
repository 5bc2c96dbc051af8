// The rule for keeping a pair list that has a skin, for the CPU and for kernels.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/neighbors/row_math.h"

HK_BEGIN

HK_STRUCT(SkinCell) {
  Mat3 given, dual;
  /// How far an atom may stray from where the cell's own change takes it, before the list may lack
  /// a pair. Negative if that change alone is too much.
  double allowed;
};

HK_FUNCTION SkinCell skin_cell(HK_GLOBAL const uint8_t* cells, FramesLayout layout, uint32_t frame,
                               Mat3 old_given, double cutoff, double skin) {
  SkinCell cell;
  cell.given = given_cell(cells, layout, frame);
  cell.dual = dual_of(cell.given);
  const Mat3 old_dual = dual_of(old_given);
  double strain = 0;
  for (int i = 0; i < 3; ++i) {
    const Vec3 f = applied(old_dual, axis_vector(i));
    const Vec3 moved = minus(combined(cell.given, f.x, f.y, f.z), axis_vector(i));
    strain += inner(moved, moved);
  }
  cell.allowed = ((1 - sqrt(strain)) * (cutoff + skin) - loosened(cutoff)) / 2;
  return cell;
}

/// An atom's place is kept in fractions of the given cell, and that of a masked one as infinite.
HK_FUNCTION Vec3 kept_place(HK_GLOBAL const SkinCell* cell, Vec3 r, bool takes_part) {
  return takes_part ? applied(cell->dual, r) : vec(INFINITY, 0, 0);
}

HK_FUNCTION bool has_strayed(HK_GLOBAL const SkinCell* cell, Vec3 kept, Vec3 r, bool takes_part) {
  if (!takes_part) return kept.x != INFINITY;
  return !(length_of(minus(r, combined(cell->given, kept.x, kept.y, kept.z))) <= cell->allowed);
}

/// The atom is counted through all frames.
HK_FUNCTION void update_row(HK_GLOBAL const SkinCell* cell, HK_GLOBAL const uint8_t* positions,
                            FramesLayout layout, uint64_t atom, HK_GLOBAL const int64_t* starts,
                            HK_GLOBAL Entry* entries) {
  const Vec3 from = vector_at(positions, layout, 3 * atom);
  const uint64_t first = atom - atom % layout.atoms;
  for (HK_GLOBAL Entry* e = entries + starts[atom]; e != entries + starts[atom + 1]; ++e) {
    const Vec3 to = vector_at(positions, layout, 3 * (first + e->index));
    e->distance = distance_of(between(from, to, combined(cell->given, e->a, e->b, e->c)));
  }
}

HK_END
// NOLINTEND(modernize-*)
