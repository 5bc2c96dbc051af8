// Builds each frame's BVH, and traverses it with one thread per atom.
#include "harker/neighbors/bvh_math.h"
#include "harker/neighbors/verlet_math.h"
#include "harker/periodic/kernel_status.h"

// Maps a float to an unsigned integer of the same order, for an atomic maximum.
HK_FUNCTION uint32_t ordered_bits(double value) {
  const uint32_t bits = float_bits((float)value);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

HK_FUNCTION double from_ordered_bits(uint32_t bits) { return bits_float(bits >> 31 != 0 ? bits & 0x7fffffffU : ~bits); }

HK_KERNEL void prepare_cells(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* given,
                             HK_GLOBAL PeriodicCell* cells, HK_GLOBAL KernelStatus* status) {
  const uint32_t frame = HK_GLOBAL_ID;
  if (frame >= count) return;
  cells[frame] = cell_of_frame(given, layout, frame);
  if (cells[frame].is_valid == 0) atomic_max_u32(&status->bad_cell, ~frame);
}

HK_KERNEL void wrap_atoms(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                          HK_GLOBAL const uint8_t* mask, HK_GLOBAL const PeriodicCell* cells,
                          HK_GLOBAL WrappedAtom* wrapped, HK_GLOBAL KernelStatus* status) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  HK_GLOBAL const PeriodicCell* cell = cells + i / layout.atoms;
  WrappedAtom atom = {{0, 0, 0}, kMaskedAtom, {0, 0, 0}};
  if (cell->is_valid != 0 && is_selected(layout, mask, i)) {
    atom = wrap_atom(cell, vector_at(positions, layout, 3 * (uint64_t)i), (int32_t)(i % layout.atoms));
  }
  if (atom.index == kBadAtom) atomic_max_u32(&status->bad_atom, ~i);
  wrapped[i] = atom;
}

// Each frame has `runs` threads, and each reduces every runs-th atom, which keeps the atomics few.
HK_KERNEL void bound_frames(uint32_t count, uint32_t atoms, uint32_t runs, HK_GLOBAL const WrappedAtom* wrapped,
                            HK_GLOBAL FrameExtent* extents) {
  if (HK_GLOBAL_ID >= count) return;
  const uint32_t frame = HK_GLOBAL_ID / runs;
  Aabb bounds = empty_aabb();
  uint32_t found = 0;
  for (uint32_t i = HK_GLOBAL_ID % runs; i < atoms; i += runs) {
    HK_GLOBAL const WrappedAtom* atom = wrapped + frame * atoms + i;
    if (atom->index < 0) continue;
    bounds = aabb_union(bounds, make_aabb(atom->pos, atom->pos));
    ++found;
  }
  if (found == 0) return;
  HK_GLOBAL FrameExtent* extent = extents + frame;
  atomic_add_u32(&extent->count, found);
  atomic_max_u32(extent->bounds + 0, ~ordered_bits(bounds.low.x));
  atomic_max_u32(extent->bounds + 1, ~ordered_bits(bounds.low.y));
  atomic_max_u32(extent->bounds + 2, ~ordered_bits(bounds.low.z));
  atomic_max_u32(extent->bounds + 3, ordered_bits(bounds.high.x));
  atomic_max_u32(extent->bounds + 4, ordered_bits(bounds.high.y));
  atomic_max_u32(extent->bounds + 5, ordered_bits(bounds.high.z));
}

// The sort key orders by frame, then puts masked atoms last, then follows the Hilbert curve.
HK_KERNEL void make_sort_keys(uint32_t count, uint32_t atoms, int32_t bits, HK_GLOBAL const WrappedAtom* wrapped,
                              HK_GLOBAL const FrameExtent* extents, HK_GLOBAL uint64_t* keys,
                              HK_GLOBAL uint32_t* items) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  uint64_t key = (uint64_t)1 << (3 * bits);
  if (wrapped[i].index >= 0) {
    HK_GLOBAL const uint32_t* b = extents[i / atoms].bounds;
    const Vec3 low = vec(from_ordered_bits(~b[0]), from_ordered_bits(~b[1]), from_ordered_bits(~b[2]));
    const Vec3 high = vec(from_ordered_bits(b[3]), from_ordered_bits(b[4]), from_ordered_bits(b[5]));
    key = hilbert_key(wrapped[i].pos, make_aabb(low, high), bits);
  }
  keys[i] = (uint64_t)(i / atoms) << (3 * bits + 1) | key;
  items[i] = i;
}

// Fits the boxes of one level, the nodes `first` to 2 first - 1, in every frame.
HK_KERNEL void fit_bvh_level(uint32_t count, uint32_t first, BvhLayout layout, HK_GLOBAL const PeriodicCell* cells,
                             HK_GLOBAL const FrameExtent* extents, HK_GLOBAL const WrappedAtom* atoms,
                             HK_GLOBAL Aabb* boxes) {
  if (HK_GLOBAL_ID >= count) return;
  const uint32_t frame = HK_GLOBAL_ID / first;
  const uint32_t node = first + HK_GLOBAL_ID % first;
  boxes[(uint64_t)frame * 2 * layout.leaves + node] =
      node_aabb(bvh_of_frame(frame, layout, cells, extents, atoms, boxes), node);
}

// `rows` maps a slot to its atom's row in the output.
HK_KERNEL void find_nearest(uint32_t count, uint32_t k, HK_GLOBAL const uint32_t* rows, HK_GLOBAL int64_t* starts,
                            HK_GLOBAL NeighborEntry* entries, HK_BVH_PARAMETERS) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const Bvh bvh = bvh_of_frame(i / layout.atoms, layout, cells, extents, atoms, boxes);
  HK_GLOBAL NeighborEntry* row = entries + (uint64_t)rows[i] * k;
  starts[i + 1] = (int64_t)(i + 1) * k;
  if (i % layout.atoms < bvh.count) {
    bvh_nearest(bvh, i % layout.atoms, k, row);
  } else {
    for (uint32_t n = 0; n < k; ++n) row[n] = padding_entry();
  }
}

// Gives up as soon as the total is known to exceed `limit`.
HK_KERNEL void count_pairs(uint32_t count, NeighborQuery query, int64_t limit, HK_GLOBAL const uint32_t* rows,
                           HK_GLOBAL uint32_t* sizes, HK_GLOBAL KernelStatus* status, HK_BVH_PARAMETERS) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const Bvh bvh = bvh_of_frame(i / layout.atoms, layout, cells, extents, atoms, boxes);
  // The total's low half is never more than the total, and adding 0 reads it without a race.
  if (i % layout.atoms >= bvh.count || atomic_add_u32((HK_GLOBAL uint32_t*)&status->pairs, 0) > limit) return;
  int64_t found = limit + 1;
  if (estimate_min_pairs(bvh.cell, bvh.count, extent_of(bvh.boxes[1]), query) <= (double)limit) {
    found = bvh_pairs(bvh, i % layout.atoms, query, 0);
  }
  sizes[rows[i]] = (uint32_t)found;
  atomic_add_i64(&status->pairs, found);
}

HK_KERNEL void list_pairs(uint32_t count, NeighborQuery query, HK_GLOBAL const uint32_t* rows,
                          HK_GLOBAL const uint32_t* firsts, HK_GLOBAL int64_t* starts, HK_GLOBAL NeighborEntry* entries,
                          HK_BVH_PARAMETERS) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const Bvh bvh = bvh_of_frame(i / layout.atoms, layout, cells, extents, atoms, boxes);
  starts[i + 1] = firsts[i + 1];
  if (i % layout.atoms < bvh.count) {
    bvh_pairs(bvh, i % layout.atoms, query, entries + firsts[rows[i]]);
  }
}

HK_KERNEL void prepare_verlet_cells(uint32_t count, FramesLayout layout, double cutoff, double skin,
                                    HK_GLOBAL const uint8_t* given, HK_GLOBAL const PeriodicCell* old_cells,
                                    HK_GLOBAL VerletCell* cells) {
  const uint32_t frame = HK_GLOBAL_ID;
  if (frame < count) cells[frame] = verlet_cell(given, layout, frame, old_cells[frame].given, cutoff, skin);
}

HK_KERNEL void save_references(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                               HK_GLOBAL const uint8_t* mask, HK_GLOBAL const VerletCell* cells,
                               HK_GLOBAL Vec3* references) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  references[i] = verlet_reference(cells + i / layout.atoms, vector_at(positions, layout, 3 * (uint64_t)i),
                                   is_selected(layout, mask, i));
}

HK_KERNEL void check_displacements(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                                   HK_GLOBAL const uint8_t* mask, HK_GLOBAL const VerletCell* cells,
                                   HK_GLOBAL const Vec3* references, HK_GLOBAL KernelStatus* status) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count && needs_rebuild(cells + i / layout.atoms, references[i], vector_at(positions, layout, 3 * (uint64_t)i),
                                 is_selected(layout, mask, i))) {
    atomic_max_u32(&status->needs_rebuild, 1);
  }
}

HK_KERNEL void update_distances(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                                HK_GLOBAL const VerletCell* cells, HK_GLOBAL const int64_t* starts,
                                HK_GLOBAL NeighborEntry* entries) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i < count) update_row(cells + i / layout.atoms, positions, layout, i, starts, entries);
}

HK_KERNEL void list_vectors(uint32_t count, FramesLayout layout, HK_GLOBAL const uint8_t* positions,
                            HK_GLOBAL const uint8_t* cells, HK_GLOBAL const int64_t* starts,
                            HK_GLOBAL const NeighborEntry* entries, HK_GLOBAL Vec3* vectors) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  write_row_vectors(given_cell(cells, layout, i / layout.atoms), positions, layout, i, entries + starts[i],
                    starts[i + 1] - starts[i], vectors + starts[i]);
}
