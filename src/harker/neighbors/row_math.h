// The rows of a neighbour list, for the CPU and for kernels.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/periodic/cell_math.h"

HK_BEGIN

/// A Neighbor as kernels see it, with the same layout.
HK_STRUCT(NeighborEntry) {
  double distance;
  int32_t index, a, b, c;
};

/// The k nearest neighbours if k > 0, and else all pairs within the cut-off, a rounded_length.
HK_STRUCT(NeighborQuery) {
  double cutoff;
  int32_t k, is_half;
};

HK_FUNCTION NeighborEntry make_entry(HK_GLOBAL const WrappedAtom* from,
                                     HK_GLOBAL const WrappedAtom* to, CellImage image,
                                     double distance) {
  const NeighborEntry entry = {distance, to->index, image.given[0] - from->shift[0] + to->shift[0],
                               image.given[1] - from->shift[1] + to->shift[1],
                               image.given[2] - from->shift[2] + to->shift[2]};
  return entry;
}

HK_FUNCTION NeighborEntry padding_entry() {
  const NeighborEntry entry = {INFINITY, -1, 0, 0, 0};
  return entry;
}

HK_FUNCTION bool comes_before(NeighborEntry p, NeighborEntry q) {
  if (p.distance != q.distance) return p.distance < q.distance;
  if (p.index != q.index) return p.index < q.index;
  if (p.a != q.a) return p.a < q.a;
  return p.b != q.b ? p.b < q.b : p.c < q.c;
}

HK_FUNCTION bool is_listed_pair(NeighborQuery query, int32_t atom, NeighborEntry entry) {
  if (entry.distance >= query.cutoff) return false;
  if (entry.index != atom) return query.is_half == 0 || entry.index > atom;
  const int32_t leading = entry.a != 0 ? entry.a : (entry.b != 0 ? entry.b : entry.c);
  return query.is_half != 0 ? leading > 0 : leading != 0;
}

/// Puts an entry at `hole` of a max-heap, and sifts it down.
HK_FUNCTION void sift_down(HK_GLOBAL NeighborEntry* heap, uint32_t size, uint32_t hole,
                           NeighborEntry entry) {
  for (uint32_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
    if (child + 1 < size && comes_before(heap[child], heap[child + 1])) ++child;
    if (!comes_before(entry, heap[child])) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = entry;
}

HK_FUNCTION void heap_sort_row(HK_GLOBAL NeighborEntry* row, uint32_t size) {
  for (uint32_t i = size / 2; i-- > 0;) sift_down(row, size, i, row[i]);
  for (; size > 1; --size) {
    const NeighborEntry last = row[size - 1];
    row[size - 1] = row[0];
    sift_down(row, size - 1, 0, last);
  }
}

/// Writes the vectors to the entries of one row. `atom` counts through all frames.
HK_FUNCTION void write_row_vectors(Mat3 cell, HK_GLOBAL const uint8_t* positions,
                                   FramesLayout layout, uint64_t atom,
                                   HK_GLOBAL const NeighborEntry* row, int64_t count,
                                   HK_GLOBAL Vec3* vectors) {
  const Vec3 from = vector_at(positions, layout, 3 * atom);
  const uint64_t first = atom - atom % layout.atoms;
  for (int64_t n = 0; n < count; ++n) {
    const NeighborEntry e = row[n];
    vectors[n] = e.index < 0 ? vec(0, 0, 0)
                             : separation(from, vector_at(positions, layout, 3 * (first + e.index)),
                                          combine_rows(cell, e.a, e.b, e.c));
  }
}

/// A low estimate of a list's length, with which a hopeless cut-off is refused before counting. It
/// is about half of what a uniform density gives, over the cell or, on an open axis, over `extent`.
HK_FUNCTION double estimate_min_pairs(HK_GLOBAL const PeriodicCell* cell, double atoms,
                                      double extent, NeighborQuery query) {
  double each =
      4 * atoms * query.cutoff * query.cutoff * query.cutoff / fabs(volume_of(cell->reduced));
  for (int i = 0; i < 3; ++i) each /= cell->periodic[i] != 0 ? 1 : extent + 2 * query.cutoff;
  return atoms * (each - 1) / (query.is_half != 0 ? 4 : 2);
}

HK_END
// NOLINTEND(modernize-*)
