// A periodic cell, its atoms and the vectors between them, for the CPU and for kernels. Only sums,
// products, quotients and roots occur, so all back ends get the same bits.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

/// Frames, without their arrays. Bit i of `periodic` stands for axis i.
HK_STRUCT(FramesLayout) { uint32_t atoms, frames, cell_step, periodic, is_single, has_mask; };

HK_FUNCTION Vec3 vector_at(HK_GLOBAL const uint8_t* numbers, FramesLayout layout, uint64_t first) {
  HK_GLOBAL const float* singles = (HK_GLOBAL const float*)numbers + first;
  HK_GLOBAL const double* doubles = (HK_GLOBAL const double*)numbers + first;
  return layout.is_single != 0 ? vec(singles[0], singles[1], singles[2])
                               : vec(doubles[0], doubles[1], doubles[2]);
}

HK_FUNCTION bool takes_part(FramesLayout layout, HK_GLOBAL const uint8_t* mask, uint32_t atom) {
  return layout.has_mask == 0 || mask[atom % layout.atoms] != 0;
}

HK_STRUCT(PeriodicCell) {
  /// The caller's vectors as rows, with unit normals for the axes that are not periodic.
  Mat3 given;
  /// The shortest basis of the same lattice; its rows in the given vectors; its reciprocal rows.
  Mat3 reduced, steps, dual;
  /// The inverse of the reduced cell's width across each axis.
  double per_width[3];
  /// No atom has two images within this distance of a point.
  double unique_within;
  int32_t periodic[3], is_sound;
};

HK_FUNCTION Vec3 axis_vector(int i) { return vec(i == 0 ? 1 : 0, i == 1 ? 1 : 0, i == 2 ? 1 : 0); }

HK_FUNCTION Vec3 combined(Mat3 m, double a, double b, double c) {
  return plus(plus(times(m.rows[0], a), times(m.rows[1], b)), times(m.rows[2], c));
}

HK_FUNCTION double volume_of(Mat3 m) { return inner(m.rows[0], crossed(m.rows[1], m.rows[2])); }

HK_FUNCTION Mat3 dual_of(Mat3 m) {
  Mat3 dual;
  for (int i = 0; i < 3; ++i) {
    dual.rows[i] = times(crossed(m.rows[(i + 1) % 3], m.rows[(i + 2) % 3]), 1 / volume_of(m));
  }
  return dual;
}

HK_FUNCTION Mat3 given_cell(HK_GLOBAL const uint8_t* cells, FramesLayout layout, uint32_t frame) {
  Mat3 m;
  for (int i = 0; i < 3; ++i) {
    m.rows[i] = vector_at(cells, layout, (uint64_t)frame * layout.cell_step + 3 * i);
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

/// Takes p of the next vector and q of the one after from vector i, if that shortens it.
HK_FUNCTION bool shorten(PeriodicCell* cell, int i, double p, double q) {
  const int j = (i + 1) % 3;
  const int k = (i + 2) % 3;
  const Vec3 step =
      minus(cell->steps.rows[i], plus(times(cell->steps.rows[j], p * cell->periodic[j]),
                                      times(cell->steps.rows[k], q * cell->periodic[k])));
  const Vec3 shorter = combined(cell->given, step.x, step.y, step.z);
  const Vec3 before = cell->reduced.rows[i];
  if (!(inner(shorter, shorter) < (1 - 1e-9) * inner(before, before))) return false;
  cell->steps.rows[i] = step;
  cell->reduced.rows[i] = shorter;
  return true;
}

/// Minkowski's reduction: no vector gets shorter by adding or taking away the others.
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

HK_FUNCTION PeriodicCell cell_of_frame(HK_GLOBAL const uint8_t* cells, FramesLayout layout,
                                       uint32_t frame) {
  PeriodicCell cell;
  for (int i = 0; i < 3; ++i) {
    cell.steps.rows[i] = axis_vector(i);
    cell.periodic[i] = (int32_t)(layout.periodic >> i & 1);
  }
  cell.reduced = cell.given = given_cell(cells, layout, frame);
  const double box =
      length_of(cell.given.rows[0]) * length_of(cell.given.rows[1]) * length_of(cell.given.rows[2]);
  const bool has_volume = fabs(volume_of(cell.given)) > 1e-12 * box && box < 1e36;
  if (has_volume) reduce_cell(&cell);
  cell.dual = dual_of(cell.reduced);
  cell.unique_within = 1e150;
  double longest = 0;
  for (int i = 0; i < 3; ++i) {
    cell.per_width[i] = length_of(cell.dual.rows[i]);
    if (cell.periodic[i] == 0) continue;
    cell.unique_within = min(cell.unique_within, 0.499 * length_of(cell.reduced.rows[i]));
    longest = max(longest, length_of(cell.given.rows[i]));
  }
  // A singular cell whose numbers were rounded has a lattice vector of about that rounding.
  cell.is_sound = has_volume && cell.unique_within > 2e-7 * longest ? 1 : 0;
  return cell;
}

/// An atom, moved into the reduced cell by `shift` of the given vectors.
HK_STRUCT(PlacedAtom) {
  Vec3 at;
  /// Negative if it takes no part.
  int32_t index;
  int32_t shift[3];
};
HK_INTEGER(kMaskedAtom, -1);
HK_INTEGER(kBadAtom, -2);

HK_FUNCTION PlacedAtom place_atom(HK_GLOBAL const PeriodicCell* cell, Vec3 r, int32_t index) {
  PlacedAtom atom = {{0, 0, 0}, kBadAtom, {0, 0, 0}};
  if (!(inner(r, r) < 1e24)) return atom;
  const Vec3 f = applied(cell->dual, r);
  const Vec3 n = vec(floor(f.x) * cell->periodic[0], floor(f.y) * cell->periodic[1],
                     floor(f.z) * cell->periodic[2]);
  const Vec3 wrap = combined(cell->steps, n.x, n.y, n.z);
  if (!(inner(wrap, wrap) < 1e18)) return atom;
  atom.at = minus(r, combined(cell->reduced, n.x, n.y, n.z));
  atom.shift[0] = -(int32_t)wrap.x;
  atom.shift[1] = -(int32_t)wrap.y;
  atom.shift[2] = -(int32_t)wrap.z;
  atom.index = index;
  return atom;
}

/// A copy of the reduced cell: where it lies, in the reduced vectors and in the given ones.
HK_STRUCT(Image) {
  Vec3 offset;
  int32_t reduced[3], given[3];
};

HK_FUNCTION Image image_of(HK_GLOBAL const PeriodicCell* cell, int a, int b, int c) {
  const Vec3 given = combined(cell->steps, a, b, c);
  const Image image = {combined(cell->reduced, a, b, c),
                       {a, b, c},
                       {(int32_t)given.x, (int32_t)given.y, (int32_t)given.z}};
  return image;
}

HK_FUNCTION bool is_home(Image image) {
  return (image.reduced[0] | image.reduced[1] | image.reduced[2]) == 0;
}

/// Exactly the opposite of the vector back.
HK_FUNCTION Vec3 between(Vec3 from, Vec3 to, Vec3 offset) { return plus(minus(to, from), offset); }

HK_INTEGER(kLengthSplitter, (1 << 17) + 1);

/// Rounded to 36 bits by Veltkamp's splitting, so that distances which are equal but for rounding
/// errors, as in a perfect lattice, tie.
HK_FUNCTION double rounded_length(double length) {
  const double spread = length * kLengthSplitter;
  return spread - (spread - length);
}
HK_FUNCTION double distance_of(Vec3 v) { return rounded_length(length_of(v)); }
/// A little more than any length that rounds to this one.
HK_FUNCTION double loosened(double length) { return length * (1 + 1e-9); }

/// In a reduced cell an atom's nearest image is at most this many cells away (Nguyen and Stehle
/// 2009, ACM Trans. Algorithms 5, 46).
HK_INTEGER(kNearestImageReach, 2);

/// The image in which `to` is nearest to `from`; of several, the first.
HK_FUNCTION Image nearest_image(HK_GLOBAL const PeriodicCell* cell, Vec3 from, Vec3 to) {
  const Vec3 f = applied(cell->dual, minus(from, to));
  const double ideal[3] = {f.x * cell->periodic[0], f.y * cell->periodic[1],
                           f.z * cell->periodic[2]};
  Image best = image_of(cell, (int)rint(ideal[0]), (int)rint(ideal[1]), (int)rint(ideal[2]));
  double least = loosened(distance_of(between(from, to, best.offset)));
  if (least < cell->unique_within) return best;
  int low[3];
  int high[3];
  for (int i = 0; i < 3; ++i) {
    const double reach = min(least * cell->per_width[i] + 1e-9, 3.0) * cell->periodic[i];
    low[i] = max((int)ceil(ideal[i] - reach), -kNearestImageReach);
    high[i] = min((int)floor(ideal[i] + reach), (int)kNearestImageReach);
  }
  for (int a = low[0]; a <= high[0]; ++a) {
    for (int b = low[1]; b <= high[1]; ++b) {
      for (int c = low[2]; c <= high[2]; ++c) {
        const double distance = distance_of(between(from, to, combined(cell->reduced, a, b, c)));
        if (distance >= least) continue;
        least = distance;
        best = image_of(cell, a, b, c);
      }
    }
  }
  return best;
}

HK_FUNCTION bool is_nearest_image(HK_GLOBAL const PeriodicCell* cell, Vec3 from, Vec3 to,
                                  Image image, double distance) {
  if (distance < cell->unique_within) return true;
  const Image best = nearest_image(cell, from, to);
  return best.reduced[0] == image.reduced[0] && best.reduced[1] == image.reduced[1] &&
         best.reduced[2] == image.reduced[2];
}

HK_END
// NOLINTEND(modernize-*)
