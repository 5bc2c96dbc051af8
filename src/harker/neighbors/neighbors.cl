// Builds each frame's tree, and searches it with a thread to each atom.
#include "harker/neighbors/skin_math.h"
#include "harker/neighbors/tree_math.h"
#include "harker/periodic/findings.h"

HK_FUNCTION uint32_t ordered_bits(double value) {
  const uint32_t bits = float_bits((float)value);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

HK_FUNCTION double from_ordered_bits(uint32_t bits) {
  return bits_float(bits >> 31 != 0 ? bits & 0x7fffffffU : ~bits);
}

HK_KERNEL void prepare_cells(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* given,
                             HK_GLOBAL PeriodicCell* cells, HK_GLOBAL Findings* findings) {
  const uint32_t frame = HK_THREAD;
  if (frame >= count) return;
  cells[frame] = cell_of_frame(given, layout, frame);
  if (cells[frame].is_sound == 0) raise_atomically(&findings->bad_cell, ~frame);
}

HK_KERNEL void place_atoms(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                           HK_GLOBAL const uint8_t* mask, HK_GLOBAL const PeriodicCell* cells,
                           HK_GLOBAL PlacedAtom* placed, HK_GLOBAL Findings* findings) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  HK_GLOBAL const PeriodicCell* cell = cells + i / layout.atoms;
  PlacedAtom atom = {{0, 0, 0}, kMaskedAtom, {0, 0, 0}};
  if (cell->is_sound != 0 && takes_part(layout, mask, i)) {
    atom = place_atom(cell, vector_at(positions, layout, 3 * (uint64_t)i), (int32_t)(i % layout.atoms));
  }
  if (atom.index == kBadAtom) raise_atomically(&findings->bad_atom, ~i);
  placed[i] = atom;
}

// A thread to each run of atoms, which keeps the atomics few. A frame has `runs` of them.
HK_KERNEL void tally_atoms(uint32_t count, uint32_t atoms, uint32_t runs,
                           HK_GLOBAL const PlacedAtom* placed, HK_GLOBAL FrameTally* tallies) {
  if (HK_THREAD >= count) return;
  const uint32_t frame = HK_THREAD / runs;
  Bounds bounds = no_bounds();
  uint32_t found = 0;
  for (uint32_t i = HK_THREAD % runs; i < atoms; i += runs) {
    HK_GLOBAL const PlacedAtom* atom = placed + frame * atoms + i;
    if (atom->index < 0) continue;
    bounds = joined(bounds, bounds_of(atom->at, atom->at));
    ++found;
  }
  if (found == 0) return;
  HK_GLOBAL FrameTally* tally = tallies + frame;
  add_atomically(&tally->count, found);
  raise_atomically(tally->bounds + 0, ~ordered_bits(bounds.low.x));
  raise_atomically(tally->bounds + 1, ~ordered_bits(bounds.low.y));
  raise_atomically(tally->bounds + 2, ~ordered_bits(bounds.low.z));
  raise_atomically(tally->bounds + 3, ordered_bits(bounds.high.x));
  raise_atomically(tally->bounds + 4, ordered_bits(bounds.high.y));
  raise_atomically(tally->bounds + 5, ordered_bits(bounds.high.z));
}

// By frame, then with those that take no part last, then along the curve.
HK_KERNEL void key_atoms(uint32_t count, uint32_t atoms, int32_t bits,
                         HK_GLOBAL const PlacedAtom* placed, HK_GLOBAL const FrameTally* tallies,
                         HK_GLOBAL uint64_t* keys, HK_GLOBAL uint32_t* items) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  uint64_t key = (uint64_t)1 << (3 * bits);
  if (placed[i].index >= 0) {
    HK_GLOBAL const uint32_t* b = tallies[i / atoms].bounds;
    const Vec3 low = vec(from_ordered_bits(~b[0]), from_ordered_bits(~b[1]), from_ordered_bits(~b[2]));
    const Vec3 high = vec(from_ordered_bits(b[3]), from_ordered_bits(b[4]), from_ordered_bits(b[5]));
    key = hilbert_key(placed[i].at, bounds_of(low, high), bits);
  }
  keys[i] = (uint64_t)(i / atoms) << (3 * bits + 1) | key;
  items[i] = i;
}

// The level whose first node is `first`, and which has as many nodes.
HK_KERNEL void bound_level(uint32_t count, uint32_t first, ForestLayout layout,
                           HK_GLOBAL const PeriodicCell* cells, HK_GLOBAL const FrameTally* tallies,
                           HK_GLOBAL const PlacedAtom* atoms, HK_GLOBAL Bounds* boxes) {
  if (HK_THREAD >= count) return;
  const uint32_t frame = HK_THREAD / first;
  const uint32_t node = first + HK_THREAD % first;
  boxes[(uint64_t)frame * 2 * layout.leaves + node] =
      bounds_of_node(tree_of_frame(frame, layout, cells, tallies, atoms, boxes), node);
}

// `rows` has the row of each atom in the trees' order.
HK_KERNEL void find_nearest(uint32_t count, uint32_t k, HK_GLOBAL const uint32_t* rows,
                            HK_GLOBAL int64_t* starts, HK_GLOBAL Entry* entries, HK_BVH_PARAMETERS) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  const Tree tree = tree_of_frame(i / layout.atoms, layout, cells, tallies, atoms, boxes);
  HK_GLOBAL Entry* row = entries + (uint64_t)rows[i] * k;
  starts[i + 1] = (int64_t)(i + 1) * k;
  if (i % layout.atoms < tree.count) {
    nearest_by_tree(tree, i % layout.atoms, k, row);
  } else {
    for (uint32_t n = 0; n < k; ++n) row[n] = padding_entry();
  }
}

// Gives up once it is plain that there are more than `most`.
HK_KERNEL void count_pairs(uint32_t count, Query query, int64_t most, HK_GLOBAL const uint32_t* rows,
                           HK_GLOBAL uint32_t* sizes, HK_GLOBAL Findings* findings, HK_BVH_PARAMETERS) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  const Tree tree = tree_of_frame(i / layout.atoms, layout, cells, tallies, atoms, boxes);
  if (i % layout.atoms >= tree.count || *(volatile HK_GLOBAL int64_t*)&findings->pairs > most) return;
  int64_t found = most + 1;
  if (fewest_pairs(tree.cell, tree.count, extent_of(tree.boxes[1]), query) <= (double)most) {
    found = pairs_by_tree(tree, i % layout.atoms, query, 0);
  }
  sizes[rows[i]] = (uint32_t)found;
  add_wide_atomically(&findings->pairs, found);
}

HK_KERNEL void list_pairs(uint32_t count, Query query, HK_GLOBAL const uint32_t* rows,
                          HK_GLOBAL const uint32_t* firsts, HK_GLOBAL int64_t* starts,
                          HK_GLOBAL Entry* entries, HK_BVH_PARAMETERS) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  const Tree tree = tree_of_frame(i / layout.atoms, layout, cells, tallies, atoms, boxes);
  starts[i + 1] = firsts[i + 1];
  if (i % layout.atoms < tree.count) {
    pairs_by_tree(tree, i % layout.atoms, query, entries + firsts[rows[i]]);
  }
}

HK_KERNEL void compare_cells(uint32_t count, FramesLayout layout, double cutoff, double skin,
                             HK_GLOBAL const uint8_t* given, HK_GLOBAL const PeriodicCell* old_cells,
                             HK_GLOBAL SkinCell* cells) {
  const uint32_t frame = HK_THREAD;
  if (frame < count) cells[frame] = skin_cell(given, layout, frame, old_cells[frame].given, cutoff, skin);
}

HK_KERNEL void keep_places(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                           HK_GLOBAL const uint8_t* mask, HK_GLOBAL const SkinCell* cells,
                           HK_GLOBAL Vec3* kept) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  kept[i] = kept_place(cells + i / layout.atoms, vector_at(positions, layout, 3 * (uint64_t)i),
                       takes_part(layout, mask, i));
}

HK_KERNEL void find_strays(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                           HK_GLOBAL const uint8_t* mask, HK_GLOBAL const SkinCell* cells,
                           HK_GLOBAL const Vec3* kept, HK_GLOBAL Findings* findings) {
  const uint32_t i = HK_THREAD;
  if (i < count && has_strayed(cells + i / layout.atoms, kept[i],
                               vector_at(positions, layout, 3 * (uint64_t)i), takes_part(layout, mask, i))) {
    raise_atomically(&findings->has_strayed, 1);
  }
}

HK_KERNEL void update_distances(uint32_t count, FramesLayout layout,
                                HK_GLOBAL const uint8_t* positions, HK_GLOBAL const SkinCell* cells,
                                HK_GLOBAL const int64_t* starts, HK_GLOBAL Entry* entries) {
  const uint32_t i = HK_THREAD;
  if (i < count) update_row(cells + i / layout.atoms, positions, layout, i, starts, entries);
}
