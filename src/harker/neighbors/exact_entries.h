#pragma once

#include <span>

#include "harker/neighbors/row_math.h"

namespace harker {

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
