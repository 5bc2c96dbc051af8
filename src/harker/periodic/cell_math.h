// Cell reduction, wrapping and the minimum image, for the CPU and for kernels. They use only +, -,
// *, / and sqrt, which IEEE 754 rounds exactly, so all back ends get the same bits.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

/// The shape of a batch of frames. Bit i of `periodic` is axis i; cell_stride is 0 or 9.
HK_STRUCT(FramesLayout) { uint32_t atoms, frames, cell_stride, periodic, is_single, has_mask; };

HK_FUNCTION Vec3 vector_at(HK_GLOBAL const uint8_t* numbers, FramesLayout layout, uint64_t first) {
  HK_GLOBAL const float* singles = (HK_GLOBAL const float*)numbers + first;
  HK_GLOBAL const double* doubles = (HK_GLOBAL const double*)numbers + first;
  return layout.is_single != 0 ? vec(singles[0], singles[1], singles[2])
                               : vec(doubles[0], doubles[1], doubles[2]);
}

HK_FUNCTION bool is_selected(FramesLayout layout, HK_GLOBAL const uint8_t* mask, uint32_t atom) {
  return layout.has_mask == 0 || mask[atom % layout.atoms] != 0;
}

HK_STRUCT(PeriodicCell) {
  /// The caller's vectors as rows, with a unit normal in place of each non-periodic one.
  Mat3 given;
  /// The Minkowski-reduced basis; the integer matrix with reduced = to_given given; and the reduced
  /// cell's reciprocal vectors (without 2 pi), which take a position to fractional coordinates.
  Mat3 reduced, to_given, reciprocal;
  /// |a*|, |b*| and |c*|: the inverse distances between the reduced cell's opposite faces.
  double inverse_width[3];
  /// Just under half the shortest lattice vector: any image this near is the minimum image.
  double min_image_radius;
  int32_t periodic[3], is_valid;
};

HK_FUNCTION Vec3 axis_vector(int i) { return vec(i == 0 ? 1 : 0, i == 1 ? 1 : 0, i == 2 ? 1 : 0); }

HK_FUNCTION Vec3 combine_rows(Mat3 m, double a, double b, double c) {
  return plus(plus(times(m.rows[0], a), times(m.rows[1], b)), times(m.rows[2], c));
}

HK_FUNCTION double volume_of(Mat3 m) { return inner(m.rows[0], crossed(m.rows[1], m.rows[2])); }

HK_FUNCTION Mat3 reciprocal_of(Mat3 m) {
  Mat3 reciprocal;
  for (int i = 0; i < 3; ++i) {
    reciprocal.rows[i] = times(crossed(m.rows[(i + 1) % 3], m.rows[(i + 2) % 3]), 1 / volume_of(m));
  }
  return reciprocal;
}

HK_FUNCTION Mat3 given_cell(HK_GLOBAL const uint8_t* cells, FramesLayout layout, uint32_t frame) {
  Mat3 m;
  for (int i = 0; i < 3; ++i) {
    m.rows[i] = vector_at(cells, layout, (uint64_t)frame * layout.cell_stride + 3 * i);
  }
  uint32_t periodic = layout.periodic;
  for (int i = 0; i < 3; ++i) {
    if ((periodic >> i & 1) != 0) continue;
    const int j = (i + 1) % 3;
    const int k = (i + 2) % 3;
    const bool has_j = (periodic >> j & 1) != 0;
    const bool has_k = (periodic >> k & 1) != 0;
    Vec3 normal = axis_vector(i);
    if (has_j && has_k) {
      normal = crossed(m.rows[j], m.rows[k]);
    } else if (has_j || has_k) {
      const Vec3 v = m.rows[has_j ? j : k];
      normal = crossed(v, fabs(v.z) < 0.6 * length_of(v) ? vec(0, 0, 1) : vec(0, 1, 0));
    }
    m.rows[i] = unit_of(normal);
    periodic |= 1U << i;
  }
  return m;
}

/// Subtracts p times vector i + 1 and q times vector i + 2 from vector i, if that shortens it.
HK_FUNCTION bool shorten(PeriodicCell* cell, int i, double p, double q) {
  const int j = (i + 1) % 3;
  const int k = (i + 2) % 3;
  const Vec3 step =
      minus(cell->to_given.rows[i], plus(times(cell->to_given.rows[j], p * cell->periodic[j]),
                                         times(cell->to_given.rows[k], q * cell->periodic[k])));
  const Vec3 shorter = combine_rows(cell->given, step.x, step.y, step.z);
  const Vec3 before = cell->reduced.rows[i];
  if (!(inner(shorter, shorter) < (1 - 1e-9) * inner(before, before))) return false;
  cell->to_given.rows[i] = step;
  cell->reduced.rows[i] = shorter;
  return true;
}

/// Greedy Minkowski reduction. It ends when none of the three vectors can be shortened.
HK_FUNCTION void reduce_cell(PeriodicCell* cell) {
  for (int turn = 0, idle = 0; idle < 3 && turn < 100000; ++turn) {
    const int i = turn % 3;
    const Vec3 own = cell->reduced.rows[i];
    const Vec3 next = cell->reduced.rows[(i + 1) % 3];
    const Vec3 last = cell->reduced.rows[(i + 2) % 3];
    bool has_changed = false;
    if (cell->periodic[i] != 0) {
      has_changed = shorten(cell, i, rint(inner(own, next) / inner(next, next)), 0) ||
                    shorten(cell, i, 0, rint(inner(own, last) / inner(last, last))) ||
                    shorten(cell, i, 1, 1) || shorten(cell, i, 1, -1) || shorten(cell, i, -1, 1) ||
                    shorten(cell, i, -1, -1);
    }
    idle = has_changed ? 0 : idle + 1;
  }
}

/// A singular cell stored as floats reduces to a vector of about 1e-7 times its longest edge.
HK_DOUBLE_CONSTANT(kSingularCellRatio, 2e-7);

HK_FUNCTION PeriodicCell cell_of_frame(HK_GLOBAL const uint8_t* cells, FramesLayout layout,
                                       uint32_t frame) {
  PeriodicCell cell;
  for (int i = 0; i < 3; ++i) {
    cell.to_given.rows[i] = axis_vector(i);
    cell.periodic[i] = (int32_t)(layout.periodic >> i & 1);
  }
  cell.reduced = cell.given = given_cell(cells, layout, frame);
  const double box =
      length_of(cell.given.rows[0]) * length_of(cell.given.rows[1]) * length_of(cell.given.rows[2]);
  // V / (a b c) is 1 for a rectangular cell, and only rounding error for a flat one.
  const bool has_volume = fabs(volume_of(cell.given)) > 1e-12 * box && box < 1e36;
  if (has_volume) reduce_cell(&cell);
  cell.reciprocal = reciprocal_of(cell.reduced);
  cell.min_image_radius = 1e150;
  double longest = 0;
  for (int i = 0; i < 3; ++i) {
    cell.inverse_width[i] = length_of(cell.reciprocal.rows[i]);
    if (cell.periodic[i] == 0) continue;
    cell.min_image_radius = min(cell.min_image_radius, 0.499 * length_of(cell.reduced.rows[i]));
    longest = max(longest, length_of(cell.given.rows[i]));
  }
  cell.is_valid = has_volume && cell.min_image_radius > kSingularCellRatio * longest ? 1 : 0;
  return cell;
}

/// An atom wrapped into the reduced cell: pos = r + shift . (a, b, c), in the given vectors.
HK_STRUCT(WrappedAtom) {
  Vec3 pos;
  /// The atom's index in its frame, or kMaskedAtom or kBadAtom.
  int32_t index;
  int32_t shift[3];
};
HK_INTEGER(kMaskedAtom, -1);
HK_INTEGER(kBadAtom, -2);

/// Gives kBadAtom if r is not finite, or so far away that a shift could overflow 32 bits.
HK_FUNCTION WrappedAtom wrap_atom(HK_GLOBAL const PeriodicCell* cell, Vec3 r, int32_t index) {
  WrappedAtom atom = {{0, 0, 0}, kBadAtom, {0, 0, 0}};
  if (!(inner(r, r) < 1e24)) return atom;
  const Vec3 f = applied(cell->reciprocal, r);
  const Vec3 n = vec(floor(f.x) * cell->periodic[0], floor(f.y) * cell->periodic[1],
                     floor(f.z) * cell->periodic[2]);
  const Vec3 wrap = combine_rows(cell->to_given, n.x, n.y, n.z);
  if (!(inner(wrap, wrap) < 1e18)) return atom;
  atom.pos = minus(r, combine_rows(cell->reduced, n.x, n.y, n.z));
  atom.shift[0] = -(int32_t)wrap.x;
  atom.shift[1] = -(int32_t)wrap.y;
  atom.shift[2] = -(int32_t)wrap.z;
  atom.index = index;
  return atom;
}

/// A lattice translation: in Cartesian coordinates, in the reduced vectors and in the given ones.
HK_STRUCT(CellImage) {
  Vec3 offset;
  int32_t reduced[3], given[3];
};

HK_FUNCTION CellImage image_of(HK_GLOBAL const PeriodicCell* cell, int a, int b, int c) {
  const Vec3 given = combine_rows(cell->to_given, a, b, c);
  const CellImage image = {combine_rows(cell->reduced, a, b, c),
                           {a, b, c},
                           {(int32_t)given.x, (int32_t)given.y, (int32_t)given.z}};
  return image;
}

HK_FUNCTION bool is_central(CellImage image) {
  return (image.reduced[0] | image.reduced[1] | image.reduced[2]) == 0;
}

/// to - from + offset, in an order of operations that makes r_ji exactly -r_ij.
HK_FUNCTION Vec3 separation(Vec3 from, Vec3 to, Vec3 offset) {
  return plus(minus(to, from), offset);
}

HK_INTEGER(kVeltkampFactor, (1 << 17) + 1);

/// Rounds to 53 - 17 = 36 bits by Veltkamp's splitting, so that distances which differ only by
/// rounding errors, as in a perfect lattice, tie.
HK_FUNCTION double rounded_length(double length) {
  const double spread = length * kVeltkampFactor;
  return spread - (spread - length);
}
HK_FUNCTION double distance_of(Vec3 v) { return rounded_length(length_of(v)); }
/// An upper bound on every length that rounded_length takes to this one.
HK_FUNCTION double padded_length(double length) { return length * (1 + 1e-9); }

/// For atoms wrapped into a Minkowski-reduced cell, the minimum image is at most this many cells
/// away along each axis (Nguyen and Stehle 2009, ACM Trans. Algorithms 5, 46).
HK_INTEGER(kMinimumImageRange, 2);

/// In place of kMinimumImageRange, for a search through every image within its radius.
HK_DOUBLE_CONSTANT(kUnlimitedRange, 1e9);

/// The translation that brings `to` nearest to `from`; of tied ones, the first in (a, b, c) order.
/// Rounding the fractional difference is not enough in a triclinic cell, so it may search further.
HK_FUNCTION CellImage minimum_image(HK_GLOBAL const PeriodicCell* cell, Vec3 from, Vec3 to) {
  const Vec3 f = applied(cell->reciprocal, minus(from, to));
  const double ideal[3] = {f.x * cell->periodic[0], f.y * cell->periodic[1],
                           f.z * cell->periodic[2]};
  CellImage best = image_of(cell, (int)rint(ideal[0]), (int)rint(ideal[1]), (int)rint(ideal[2]));
  double best_distance = padded_length(distance_of(separation(from, to, best.offset)));
  if (best_distance < cell->min_image_radius) return best;
  int low[3];
  int high[3];
  for (int i = 0; i < 3; ++i) {
    const double reach =
        min(best_distance * cell->inverse_width[i] + 1e-9, 3.0) * cell->periodic[i];
    low[i] = max((int)ceil(ideal[i] - reach), -kMinimumImageRange);
    high[i] = min((int)floor(ideal[i] + reach), (int)kMinimumImageRange);
  }
  for (int a = low[0]; a <= high[0]; ++a) {
    for (int b = low[1]; b <= high[1]; ++b) {
      for (int c = low[2]; c <= high[2]; ++c) {
        const double distance =
            distance_of(separation(from, to, combine_rows(cell->reduced, a, b, c)));
        if (distance >= best_distance) continue;
        best_distance = distance;
        best = image_of(cell, a, b, c);
      }
    }
  }
  return best;
}

HK_FUNCTION bool is_minimum_image(HK_GLOBAL const PeriodicCell* cell, Vec3 from, Vec3 to,
                                  CellImage image, double distance) {
  if (distance < cell->min_image_radius) return true;
  const CellImage best = minimum_image(cell, from, to);
  return best.reduced[0] == image.reduced[0] && best.reduced[1] == image.reduced[1] &&
         best.reduced[2] == image.reduced[2];
}

HK_END
// NOLINTEND(modernize-*)
