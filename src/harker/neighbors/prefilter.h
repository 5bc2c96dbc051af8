// The SIMD loops of the CPU's search. Candidates pass a prefilter in single precision, which gives
// each a key: its squared distance in fixed point, with its id (its index among the candidates) in
// the low bits. Sorting these integers then sorts the candidates.
#pragma once

#include <array>
#include <span>

#include "harker/neighbors/row_math.h"

namespace harker {

/// The loops may read and write this many elements past the end of an array.
inline constexpr size_t kSimdPadding = 32;

/// The atoms in slot order, as a structure of arrays.
struct AtomColumns {
  std::array<const double*, 3> pos;
  const int32_t* index;
};

/// Consecutive slots in one periodic image. `origin` is subtracted before conversion to float.
struct AtomRun {
  uint32_t begin, end;
  int32_t image;
  std::array<double, 3> origin;
};

/// Each candidate's position, atom index, slot and image number.
struct PointColumns {
  std::array<float*, 3> pos;
  int32_t *index, *slot, *image;
};

/// Concatenates the runs into `points`.
void copy_runs(const AtomColumns& atoms, std::span<const AtomRun> runs, const PointColumns& points);

/// The candidates. Their padding must have negative indices.
struct CandidatePoints {
  const float *x, *y, *z;
  const int32_t* index;
  size_t count;
};

struct PrefilterQuery {
  float x, y, z, radius_squared;
  /// Candidates with a lower atom index are skipped, as a half list needs.
  int32_t min_index;
};

/// A power of two above radius^2. The mantissa of bias + r^2 is then r^2 in fixed point.
float key_bias(double radius_squared);

/// Writes a key for each candidate within the radius, and returns their number. A key is 2^31 r^2 /
/// bias, with the id in place of its low `id_bits` bits.
size_t prefilter_points(const CandidatePoints& points, const PrefilterQuery& query, float bias,
                        int id_bits, int32_t* keys);

/// Counts the candidates within the radius; SIZE_MAX if any has |r^2 - radius^2| < margin.
size_t count_points_within(const CandidatePoints& points, const PrefilterQuery& query,
                           float margin);

/// Sorts distinct keys. `scratch` must be as long as `keys`.
void sort_keys(int32_t* keys, size_t count, int32_t* scratch);

/// Maps a key to its atom and image. A loop copies it, so that its fields stay in registers.
struct KeyLookup {
  const WrappedAtom* atoms;
  const CellImage* images;
  const int32_t *slots, *image_numbers;
  int32_t id_mask;
  /// True if every candidate is in the central cell.
  bool is_all_central;

  const WrappedAtom& atom_of(int32_t key) const { return atoms[slots[key & id_mask]]; }
  const CellImage& image_of(int32_t key) const { return images[image_numbers[key & id_mask]]; }
};

/// Writes each key's exact entry, and returns true if the distances increase strictly, so that no
/// sort is needed. Rows are scattered in the output, so it also prefetches `next_row`.
bool fill_entries(const KeyLookup& lookup, const WrappedAtom& self, std::span<const int32_t> keys,
                  NeighborEntry* row, std::span<const NeighborEntry> next_row);

}  // namespace harker
