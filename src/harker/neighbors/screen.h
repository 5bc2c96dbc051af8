// The vector loops of the search in bins.
#pragma once

#include <cstddef>
#include <cstdint>

namespace harker {

/// These loops read and write this many elements past an array's end.
inline constexpr size_t kScreenPadding = 32;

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

/// Writes a key for each point within the radius, and returns their number. A key is the squared
/// distance times `scale`, as a whole number, above `slot_bits` bits of the point's place.
size_t screen_points(const ScreenPoints& points, const ScreenQuery& query, float scale,
                     int slot_bits, int32_t* keys);

/// The points within the radius; or SIZE_MAX if any of them is not also within the inner one.
size_t count_clear_points(const ScreenPoints& points, const ScreenQuery& query,
                          float inner_squared);

/// Keys that all differ, in rising order. The input may be reordered.
void sort_keys(int32_t* keys, size_t count, int32_t* sorted);

}  // namespace harker
