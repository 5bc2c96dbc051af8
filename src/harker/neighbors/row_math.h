// The rows of a neighbour list, for the CPU and for kernels.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/periodic/cell_math.h"

HK_BEGIN

/// Laid out as a Neighbor is.
HK_STRUCT(Entry) {
  double distance;
  int32_t index, a, b, c;
};

/// For the k nearest if k is positive, and otherwise for pairs. The cut-off is a rounded_length.
HK_STRUCT(Query) {
  double cutoff;
  int32_t k, is_half;
};

HK_FUNCTION Entry entry_for(HK_GLOBAL const PlacedAtom* from, HK_GLOBAL const PlacedAtom* to,
                            Image image, double distance) {
  const Entry entry = {distance, to->index, image.given[0] - from->shift[0] + to->shift[0],
                       image.given[1] - from->shift[1] + to->shift[1],
                       image.given[2] - from->shift[2] + to->shift[2]};
  return entry;
}

HK_FUNCTION Entry padding_entry() {
  const Entry entry = {INFINITY, -1, 0, 0, 0};
  return entry;
}

HK_FUNCTION bool comes_before(Entry p, Entry q) {
  if (p.distance != q.distance) return p.distance < q.distance;
  if (p.index != q.index) return p.index < q.index;
  if (p.a != q.a) return p.a < q.a;
  return p.b != q.b ? p.b < q.b : p.c < q.c;
}

HK_FUNCTION bool is_listed_pair(Query query, int32_t atom, Entry entry) {
  if (entry.distance >= query.cutoff) return false;
  if (entry.index != atom) return query.is_half == 0 || entry.index > atom;
  const int32_t leading = entry.a != 0 ? entry.a : (entry.b != 0 ? entry.b : entry.c);
  return query.is_half != 0 ? leading > 0 : leading != 0;
}

/// Puts an entry at `hole` of a heap whose last in order is on top, and lets it sink.
HK_FUNCTION void sink_entry(HK_GLOBAL Entry* heap, uint32_t size, uint32_t hole, Entry entry) {
  for (uint32_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
    if (child + 1 < size && comes_before(heap[child], heap[child + 1])) ++child;
    if (!comes_before(entry, heap[child])) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = entry;
}

HK_FUNCTION void sort_row(HK_GLOBAL Entry* row, uint32_t size) {
  for (uint32_t i = size / 2; i-- > 0;) sink_entry(row, size, i, row[i]);
  for (; size > 1; --size) {
    const Entry last = row[size - 1];
    row[size - 1] = row[0];
    sink_entry(row, size - 1, 0, last);
  }
}

/// Roughly the fewest pairs that there can be: those of atoms spread evenly over the cell, and over
/// `extent` along each axis that is not periodic.
HK_FUNCTION double fewest_pairs(HK_GLOBAL const PeriodicCell* cell, double atoms, double extent,
                                Query query) {
  double each =
      4 * atoms * query.cutoff * query.cutoff * query.cutoff / fabs(volume_of(cell->reduced));
  for (int i = 0; i < 3; ++i) each /= cell->periodic[i] != 0 ? 1 : extent + 2 * query.cutoff;
  return atoms * (each - 1) / (query.is_half != 0 ? 4 : 2);
}

HK_END
// NOLINTEND(modernize-*)
