// A tree of boxes over the atoms in Hilbert order, for kernels, and for the CPU where the atoms are
// too uneven for bins. It is complete and implicit: node n has the children 2n and 2n + 1.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/neighbors/row_math.h"

HK_BEGIN

HK_INTEGER(kLeafAtoms, 8);

HK_STRUCT(Bounds) { Vec3 low, high; };

HK_FUNCTION Bounds bounds_of(Vec3 low, Vec3 high) {
  const Bounds bounds = {low, high};
  return bounds;
}
HK_FUNCTION Bounds no_bounds() {
  return bounds_of(vec(1e150, 1e150, 1e150), vec(-1e150, -1e150, -1e150));
}
HK_FUNCTION Bounds joined(Bounds p, Bounds q) {
  return bounds_of(vec(min(p.low.x, q.low.x), min(p.low.y, q.low.y), min(p.low.z, q.low.z)),
                   vec(max(p.high.x, q.high.x), max(p.high.y, q.high.y), max(p.high.z, q.high.z)));
}
HK_FUNCTION double extent_of(Bounds b) {
  return max(max(b.high.x - b.low.x, b.high.y - b.low.y), max(b.high.z - b.low.z, 1e-30));
}

/// No vector `between` the first's points and the moved second's is shorter, even by a rounding.
HK_FUNCTION double squared_gap(Bounds from, Bounds to, Vec3 offset) {
  const Vec3 low = between(from.high, to.low, offset);
  const Vec3 high = between(from.low, to.high, offset);
  const Vec3 gap = vec(max(max(low.x, -high.x), 0.0), max(max(low.y, -high.y), 0.0),
                       max(max(low.z, -high.z), 0.0));
  return inner(gap, gap);
}

/// A point's place along a Hilbert curve through the bounds, with so many bits for each axis
/// (Skilling 2004, AIP Conf. Proc. 707, 381).
HK_FUNCTION uint64_t hilbert_key(Vec3 at, Bounds bounds, int bits) {
  const double last = (double)((1U << bits) - 1);
  const Vec3 f = times(minus(at, bounds.low), last / extent_of(bounds));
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

/// One frame's. `count` atoms take part, and come first. There are 2 `leaves` boxes.
HK_STRUCT(Tree) {
  HK_GLOBAL const PeriodicCell* cell;
  HK_GLOBAL const PlacedAtom* atoms;
  HK_GLOBAL const Bounds* boxes;
  uint32_t count, leaves;
};

/// A frame's count of atoms that take part, and their bounds, as floats that order as integers. The
/// lower are complemented, so that all start from zero.
HK_STRUCT(FrameTally) { uint32_t count, bounds[6]; };

HK_STRUCT(ForestLayout) { uint32_t atoms, leaves; };

/// The last parameters of a kernel that searches the BVHs; OpenCL 1.2 cannot pass them in a struct.
#define HK_BVH_PARAMETERS                                                                        \
  ForestLayout layout, HK_GLOBAL const PeriodicCell *cells, HK_GLOBAL const FrameTally *tallies, \
      HK_GLOBAL const PlacedAtom *atoms, HK_GLOBAL const Bounds *boxes

HK_FUNCTION Tree tree_of_frame(uint32_t frame, HK_BVH_PARAMETERS) {
  const Tree tree = {cells + frame, atoms + (uint64_t)frame * layout.atoms,
                     boxes + (uint64_t)frame * 2 * layout.leaves, tallies[frame].count,
                     layout.leaves};
  return tree;
}

/// Its children must be done.
HK_FUNCTION Bounds bounds_of_node(Tree tree, uint32_t node) {
  if (node < tree.leaves) return joined(tree.boxes[2 * node], tree.boxes[2 * node + 1]);
  Bounds bounds = no_bounds();
  const uint32_t first = (node - tree.leaves) * kLeafAtoms;
  for (uint32_t i = first; i < min(first + kLeafAtoms, tree.count); ++i) {
    bounds = joined(bounds, bounds_of(tree.atoms[i].at, tree.atoms[i].at));
  }
  return bounds;
}

/// A search around one point, which gives one atom at a time.
HK_STRUCT(Walk) {
  Vec3 from;
  Image image;
  int32_t low[3], high[3];
  uint32_t node, next, end;
  /// What was last found.
  HK_GLOBAL const PlacedAtom* atom;
  Vec3 vector;
};

HK_FUNCTION Walk start_walk(Tree tree, Vec3 from, double radius, double most_cells) {
  Walk walk;
  walk.from = from;
  for (int i = 0; i < 3; ++i) {
    const double f = inner(tree.cell->dual.rows[i], from);
    const double reach = radius * tree.cell->per_width[i] + 1e-6;
    const bool is_periodic = tree.cell->periodic[i] != 0;
    walk.low[i] = is_periodic ? (int32_t)max(ceil(f - reach - 1), -most_cells) : 0;
    walk.high[i] = is_periodic ? (int32_t)min(floor(f + reach), most_cells) : 0;
  }
  walk.image = image_of(tree.cell, walk.low[0], walk.low[1], walk.low[2]);
  walk.node = 1;
  walk.next = walk.end = 0;
  return walk;
}

HK_FUNCTION bool next_image(Tree tree, Walk* walk) {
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
  walk->image = image_of(tree.cell, a, b, c);
  walk->node = 1;
  return a <= walk->high[0];
}

/// The next atom that is within the radius, which may shrink from call to call. False at the end.
HK_FUNCTION bool walk_on(Tree tree, Walk* walk, double radius) {
  for (;;) {
    while (walk->next < walk->end) {
      walk->atom = tree.atoms + walk->next++;
      walk->vector = between(walk->from, walk->atom->at, walk->image.offset);
      if (inner(walk->vector, walk->vector) <= radius * radius) return true;
    }
    if (walk->node == 0 && !next_image(tree, walk)) return false;
    uint32_t node = walk->node;
    const bool is_near = squared_gap(bounds_of(walk->from, walk->from), tree.boxes[node],
                                     walk->image.offset) <= radius * radius;
    if (is_near && node < tree.leaves) {
      walk->node = 2 * node;
      continue;
    }
    if (is_near) {
      walk->next = (node - tree.leaves) * kLeafAtoms;
      walk->end = min(walk->next + kLeafAtoms, tree.count);
    }
    while ((node & 1) != 0) node >>= 1;
    walk->node = node == 0 ? 0 : node + 1;
  }
}

/// Counts an atom's pairs and, unless `row` is null, writes and sorts them.
HK_FUNCTION uint32_t pairs_by_tree(Tree tree, uint32_t place, Query query, HK_GLOBAL Entry* row) {
  HK_GLOBAL const PlacedAtom* own = tree.atoms + place;
  const double radius = loosened(query.cutoff);
  uint32_t count = 0;
  for (Walk walk = start_walk(tree, own->at, radius, 1e9); walk_on(tree, &walk, radius);) {
    const Entry entry = entry_for(own, walk.atom, walk.image, distance_of(walk.vector));
    if (!is_listed_pair(query, own->index, entry)) continue;
    if (row) row[count] = entry;
    ++count;
  }
  if (row) sort_row(row, count);
  return count;
}

/// A distance within which an atom has so many others: those beside it along the curve.
HK_FUNCTION double sure_radius(Tree tree, uint32_t place, uint32_t wanted) {
  const Vec3 from = tree.atoms[place].at;
  double furthest = 0;
  for (uint32_t low = place, high = place; high - low < wanted;) {
    const Vec3 before = minus(tree.atoms[low > 0 ? low - 1 : 0].at, from);
    const Vec3 after = minus(tree.atoms[min(high + 1, tree.count - 1)].at, from);
    const bool goes_back =
        high + 1 == tree.count || (low > 0 && inner(before, before) < inner(after, after));
    furthest = max(furthest, goes_back ? inner(before, before) : inner(after, after));
    low -= goes_back ? 1 : 0;
    high += goes_back ? 0 : 1;
  }
  return loosened(sqrt(furthest));
}

HK_FUNCTION void nearest_by_tree(Tree tree, uint32_t place, uint32_t k, HK_GLOBAL Entry* row) {
  HK_GLOBAL const PlacedAtom* own = tree.atoms + place;
  const uint32_t wanted = min(k, tree.count - 1);
  for (uint32_t i = 0; i < k; ++i) row[i] = padding_entry();
  if (wanted == 0) return;
  double radius = sure_radius(tree, place, wanted);
  for (Walk walk = start_walk(tree, own->at, radius, kNearestImageReach);
       walk_on(tree, &walk, radius);) {
    const Entry entry = entry_for(own, walk.atom, walk.image, distance_of(walk.vector));
    if (walk.atom == own || !comes_before(entry, row[0]) ||
        !is_nearest_image(tree.cell, own->at, walk.atom->at, walk.image, entry.distance)) {
      continue;
    }
    sink_entry(row, wanted, 0, entry);
    radius = min(radius, loosened(row[0].distance));
  }
  sort_row(row, wanted);
}

HK_END
// NOLINTEND(modernize-*)
