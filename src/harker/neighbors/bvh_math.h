// A bounding volume hierarchy (BVH) over the atoms in Hilbert order. Kernels always use it, and the
// CPU does where the density is too uneven for a cell list. It is a complete binary tree without
// pointers: node 1 is the root, and node n has the children 2n and 2n + 1.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/neighbors/row_math.h"

HK_BEGIN

HK_INTEGER(kLeafAtoms, 8);

/// An axis-aligned bounding box.
HK_STRUCT(Aabb) { Vec3 low, high; };

HK_FUNCTION Aabb make_aabb(Vec3 low, Vec3 high) {
  const Aabb bounds = {low, high};
  return bounds;
}
HK_FUNCTION Aabb empty_aabb() {
  return make_aabb(vec(1e150, 1e150, 1e150), vec(-1e150, -1e150, -1e150));
}
HK_FUNCTION Aabb aabb_union(Aabb p, Aabb q) {
  return make_aabb(vec(min(p.low.x, q.low.x), min(p.low.y, q.low.y), min(p.low.z, q.low.z)),
                   vec(max(p.high.x, q.high.x), max(p.high.y, q.high.y), max(p.high.z, q.high.z)));
}
HK_FUNCTION double extent_of(Aabb b) {
  return max(max(b.high.x - b.low.x, b.high.y - b.low.y), max(b.high.z - b.low.z, 1e-30));
}

/// A lower bound, even after rounding, on |separation|^2 of any point in `from` and any in `to`.
HK_FUNCTION double squared_gap(Aabb from, Aabb to, Vec3 offset) {
  const Vec3 low = separation(from.high, to.low, offset);
  const Vec3 high = separation(from.low, to.high, offset);
  const Vec3 gap = vec(max(max(low.x, -high.x), 0.0), max(max(low.y, -high.y), 0.0),
                       max(max(low.z, -high.z), 0.0));
  return inner(gap, gap);
}

/// A point's index along a Hilbert curve through the box, with `bits` bits per axis (Skilling 2004,
/// AIP Conf. Proc. 707, 381).
HK_FUNCTION uint64_t hilbert_key(Vec3 pos, Aabb bounds, int bits) {
  const double last = (double)((1U << bits) - 1);
  const Vec3 f = times(minus(pos, bounds.low), last / extent_of(bounds));
  uint32_t v[3] = {(uint32_t)min(max(f.x, 0.0), last), (uint32_t)min(max(f.y, 0.0), last),
                   (uint32_t)min(max(f.z, 0.0), last)};
  uint64_t key = 0;
  for (int level = bits - 1; level >= 0; --level) {
    const uint32_t below = (1U << level) - 1;
    for (int i = 0; i < 3; ++i) {
      // A set bit mirrors the finer levels of the first axis, and a clear one swaps them with it.
      const uint32_t bit = v[i] >> level & 1;
      const uint32_t differing = bit != 0 ? 0 : (v[0] ^ v[i]) & below;
      v[0] ^= bit != 0 ? below : differing;
      v[i] ^= differing;
      key = key << 1 | (bit ^ (key & 1));
    }
  }
  return key;
}

/// One frame's BVH. `atoms` starts with the `count` selected ones; `boxes` has 2 `leaves` nodes.
HK_STRUCT(Bvh) {
  HK_GLOBAL const PeriodicCell* cell;
  HK_GLOBAL const WrappedAtom* atoms;
  HK_GLOBAL const Aabb* boxes;
  uint32_t count, leaves;
};

/// A frame's number of selected atoms, and their bounding box as ordered_bits. The lower corner is
/// complemented, so that every field starts at zero and grows by atomics.
HK_STRUCT(FrameExtent) { uint32_t count, bounds[6]; };

HK_STRUCT(BvhLayout) { uint32_t atoms, leaves; };

/// The last parameters of a kernel that searches the BVHs; OpenCL 1.2 cannot pass them in a struct.
#define HK_BVH_PARAMETERS                                                                      \
  BvhLayout layout, HK_GLOBAL const PeriodicCell *cells, HK_GLOBAL const FrameExtent *extents, \
      HK_GLOBAL const WrappedAtom *atoms, HK_GLOBAL const Aabb *boxes

HK_FUNCTION Bvh bvh_of_frame(uint32_t frame, HK_BVH_PARAMETERS) {
  const Bvh bvh = {cells + frame, atoms + (uint64_t)frame * layout.atoms,
                   boxes + (uint64_t)frame * 2 * layout.leaves, extents[frame].count,
                   layout.leaves};
  return bvh;
}

/// The box of a node whose children already have theirs.
HK_FUNCTION Aabb node_aabb(Bvh bvh, uint32_t node) {
  if (node < bvh.leaves) return aabb_union(bvh.boxes[2 * node], bvh.boxes[2 * node + 1]);
  Aabb bounds = empty_aabb();
  const uint32_t first = (node - bvh.leaves) * kLeafAtoms;
  for (uint32_t i = first; i < min(first + kLeafAtoms, bvh.count); ++i) {
    bounds = aabb_union(bounds, make_aabb(bvh.atoms[i].pos, bvh.atoms[i].pos));
  }
  return bounds;
}

/// The state of a stackless traversal around one point, through one periodic image after another.
HK_STRUCT(Traversal) {
  Vec3 from;
  CellImage image;
  int32_t low[3], high[3];
  uint32_t node, next, end;
  /// The atom last found, and the vector to it.
  HK_GLOBAL const WrappedAtom* atom;
  Vec3 vector;
};

HK_FUNCTION Traversal start_traversal(Bvh bvh, Vec3 from, double radius, double max_range) {
  Traversal walk;
  walk.from = from;
  for (int i = 0; i < 3; ++i) {
    const double f = inner(bvh.cell->reciprocal.rows[i], from);
    const double reach = radius * bvh.cell->inverse_width[i] + 1e-6;
    const bool is_periodic = bvh.cell->periodic[i] != 0;
    walk.low[i] = is_periodic ? (int32_t)max(ceil(f - reach - 1), -max_range) : 0;
    walk.high[i] = is_periodic ? (int32_t)min(floor(f + reach), max_range) : 0;
  }
  walk.image = image_of(bvh.cell, walk.low[0], walk.low[1], walk.low[2]);
  walk.node = 1;
  walk.next = walk.end = 0;
  return walk;
}

HK_FUNCTION bool next_image(Bvh bvh, Traversal* walk) {
  int a = walk->image.reduced[0];
  int b = walk->image.reduced[1];
  int c = walk->image.reduced[2] + 1;
  if (c > walk->high[2]) {
    c = walk->low[2];
    ++b;
  }
  if (b > walk->high[1]) {
    b = walk->low[1];
    ++a;
  }
  walk->image = image_of(bvh.cell, a, b, c);
  walk->node = 1;
  return a <= walk->high[0];
}

/// Advances to the next atom within the radius, which may shrink between calls. False at the end.
HK_FUNCTION bool next_atom(Bvh bvh, Traversal* walk, double radius) {
  for (;;) {
    while (walk->next < walk->end) {
      walk->atom = bvh.atoms + walk->next++;
      walk->vector = separation(walk->from, walk->atom->pos, walk->image.offset);
      if (inner(walk->vector, walk->vector) <= radius * radius) return true;
    }
    if (walk->node == 0 && !next_image(bvh, walk)) return false;
    uint32_t node = walk->node;
    const bool is_near = squared_gap(make_aabb(walk->from, walk->from), bvh.boxes[node],
                                     walk->image.offset) <= radius * radius;
    if (is_near && node < bvh.leaves) {
      walk->node = 2 * node;
      continue;
    }
    if (is_near) {
      walk->next = (node - bvh.leaves) * kLeafAtoms;
      walk->end = min(walk->next + kLeafAtoms, bvh.count);
    }
    while ((node & 1) != 0) node >>= 1;
    walk->node = node == 0 ? 0 : node + 1;
  }
}

/// Counts an atom's pairs and, unless `row` is null, writes and sorts them.
HK_FUNCTION uint32_t bvh_pairs(Bvh bvh, uint32_t slot, NeighborQuery query,
                               HK_GLOBAL NeighborEntry* row) {
  HK_GLOBAL const WrappedAtom* self = bvh.atoms + slot;
  const double radius = padded_length(query.cutoff);
  uint32_t count = 0;
  for (Traversal walk = start_traversal(bvh, self->pos, radius, kUnlimitedRange);
       next_atom(bvh, &walk, radius);) {
    const NeighborEntry entry = make_entry(self, walk.atom, walk.image, distance_of(walk.vector));
    if (!is_listed_pair(query, self->index, entry)) continue;
    if (row) row[count] = entry;
    ++count;
  }
  if (row) heap_sort_row(row, count);
  return count;
}

/// An upper bound on the distance to the `wanted`th neighbour, from the atoms next along the curve.
HK_FUNCTION double knn_radius_bound(Bvh bvh, uint32_t slot, uint32_t wanted) {
  const Vec3 from = bvh.atoms[slot].pos;
  double furthest = 0;
  for (uint32_t low = slot, high = slot; high - low < wanted;) {
    const Vec3 before = minus(bvh.atoms[low > 0 ? low - 1 : 0].pos, from);
    const Vec3 after = minus(bvh.atoms[min(high + 1, bvh.count - 1)].pos, from);
    const bool goes_back =
        high + 1 == bvh.count || (low > 0 && inner(before, before) < inner(after, after));
    furthest = max(furthest, goes_back ? inner(before, before) : inner(after, after));
    low -= goes_back ? 1 : 0;
    high += goes_back ? 0 : 1;
  }
  return padded_length(sqrt(furthest));
}

/// The row is a max-heap during the traversal, and its top bounds the search radius.
HK_FUNCTION void bvh_nearest(Bvh bvh, uint32_t slot, uint32_t k, HK_GLOBAL NeighborEntry* row) {
  HK_GLOBAL const WrappedAtom* self = bvh.atoms + slot;
  const uint32_t wanted = min(k, bvh.count - 1);
  for (uint32_t i = 0; i < k; ++i) row[i] = padding_entry();
  if (wanted == 0) return;
  double radius = knn_radius_bound(bvh, slot, wanted);
  for (Traversal walk = start_traversal(bvh, self->pos, radius, kMinimumImageRange);
       next_atom(bvh, &walk, radius);) {
    const NeighborEntry entry = make_entry(self, walk.atom, walk.image, distance_of(walk.vector));
    if (walk.atom == self || !comes_before(entry, row[0]) ||
        !is_minimum_image(bvh.cell, self->pos, walk.atom->pos, walk.image, entry.distance)) {
      continue;
    }
    sift_down(row, wanted, 0, entry);
    radius = min(radius, padded_length(row[0].distance));
  }
  heap_sort_row(row, wanted);
}

HK_END
// NOLINTEND(modernize-*)
