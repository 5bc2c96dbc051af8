// The vector loops of the search in bins.
#pragma once

#include <array>
#include <span>

#include "harker/neighbors/row_math.h"

namespace harker {

/// These loops read and write this many elements past an array's end.
inline constexpr size_t kScreenPadding = 32;

/// Atoms in the order of their bins, a column at a time.
struct AtomColumns {
  std::array<const double*, 3> at;
  const int32_t* index;
};

/// Some atoms in a row, and where the origin of their floats lies among them.
struct AtomRun {
  uint32_t begin, end;
  int32_t image;
  std::array<double, 3> origin;
};

/// Each point's place among the atoms, and its run's image.
struct PointColumns {
  std::array<float*, 3> at;
  int32_t *index, *place, *image;
};

/// One run after another.
void copy_runs(const AtomColumns& atoms, std::span<const AtomRun> runs, const PointColumns& points);

/// The padding has negative indices.
struct ScreenPoints {
  const float *x, *y, *z;
  const int32_t* index;
  size_t count;
};

struct ScreenQuery {
  float x, y, z, radius_squared;
  /// Points with a lower index do not count.
  int32_t least_index;
};

/// A power of two above this. With it added, a squared distance's mantissa is that distance in
/// fixed point.
float key_bias(double radius_squared);

/// Writes a key for each point within the radius, and returns their number. A key is 2^31 times the
/// squared distance over the bias, with the point's place in its last `slot_bits` bits.
size_t screen_points(const ScreenPoints& points, const ScreenQuery& query, float bias,
                     int slot_bits, int32_t* keys);

/// The points within the radius; or SIZE_MAX if any one's squared distance is within `doubt` of its
/// square.
size_t count_clear_points(const ScreenPoints& points, const ScreenQuery& query, float doubt);

/// Sorts keys that all differ, with the help of as much room again.
void sort_keys(int32_t* keys, size_t count, int32_t* room);

/// What a Neighborhood's keys stand for. A copy of it stays in registers while a loop stores
/// results.
struct KeyLookup {
  const PlacedAtom* atoms;
  const Image* images;
  const int32_t *places, *image_numbers;
  int32_t slot_mask;
  /// Whether all lie in the cell itself.
  bool is_all_home;

  const PlacedAtom& atom_of(int32_t key) const { return atoms[places[key & slot_mask]]; }
  const Image& image_of(int32_t key) const { return images[image_numbers[key & slot_mask]]; }
};

/// Writes entry_for each key, and returns whether the distances rise strictly, as they mostly do.
/// Rows lie anywhere in the output, so it also fetches the memory of the one that comes next.
bool fill_entries(const KeyLookup& lookup, const PlacedAtom& own, std::span<const int32_t> keys,
                  Entry* row, const Entry* next_row);

}  // namespace harker
