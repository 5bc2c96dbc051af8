#include "harker/neighbors/cpu_rows.h"

#include <atomic>
#include <numeric>

namespace harker {
namespace {

constexpr size_t kAtomsPerTask = 256;
constexpr size_t kBvhGroupAtoms = 2 * kLeafAtoms;
// Longer rows can have long runs of tied keys, on which insertion sort is quadratic.
constexpr size_t kMaxInsertionSort = 1024;

size_t next_slot(size_t slot, std::span<const WrappedAtom> atoms) {
  return std::min(slot + 1, atoms.size() - 1);
}

// Finishes the sort of a row that is already in the order of its single-precision keys.
void finish_sort(std::span<NeighborEntry> row) {
  if (row.size() > kMaxInsertionSort) {
    std::ranges::sort(row, comes_before);
    return;
  }
  for (size_t i = 1; i < row.size(); ++i) {
    for (size_t j = i; j > 0 && comes_before(row[j], row[j - 1]); --j) {
      std::swap(row[j], row[j - 1]);
    }
  }
}

// True if the first key is the atom itself, as it is unless another atom coincides with it.
bool starts_with_self(const Candidates& candidates, const WrappedAtom& self,
                      std::span<const int32_t> keys) {
  return &candidates.lookup().atom_of(keys[0]) == &self &&
         is_central(candidates.lookup().image_of(keys[0]));
}

std::span<NeighborEntry> entries_for(const Candidates& candidates, const WrappedAtom& self,
                                     std::span<const int32_t> keys,
                                     Scratch<NeighborEntry>& scratch) {
  scratch.resize(keys.size());
  fill_entries(candidates.lookup(), self, keys, scratch.data(), scratch.span());
  return scratch.span();
}

// A radius that serves most of a group. It is a minimum, so one isolated atom cannot inflate it.
double group_radius(const Bvh& bvh, const AtomGroup& group, size_t wanted) {
  double radius = HUGE_VAL;
  for (size_t slot = group.begin; slot < group.end; slot += 5) {
    radius = std::min(radius, knn_radius_bound(bvh, slot, wanted));
  }
  return 1.1 * radius;
}

// Fills the row with the nearest neighbours. Returns false if not all are within the radius.
bool nearest_within(Candidates& candidates, const PeriodicCell& cell, const WrappedAtom& self,
                    double radius, std::span<NeighborEntry> row,
                    std::span<const NeighborEntry> next_row, Scratch<NeighborEntry>& scratch) {
  auto keys = candidates.prefilter_sorted(self);
  const KeyLookup lookup = candidates.lookup();
  const size_t wanted = row.size();
  if (keys.size() <= wanted) return false;
  // Here every candidate is a minimum image, so only near ties with the kth need exact distances.
  if (radius * 1.01 < cell.min_image_radius) {
    const int64_t last = candidates.max_tied_key(keys[wanted]);
    size_t contenders = wanted + 1;
    while (contenders < keys.size() && keys[contenders] <= last) ++contenders;
    keys = keys.first(contenders);
    if (contenders == wanted + 1 && starts_with_self(candidates, self, keys)) {
      const bool is_sorted = fill_entries(lookup, self, keys.subspan(1), row.data(), next_row);
      if (!is_sorted) finish_sort(row);
      return row.back().distance < radius;
    }
  }
  const std::span<NeighborEntry> all = entries_for(candidates, self, keys, scratch);
  size_t size = 0;
  for (size_t n = 0; n < keys.size(); ++n) {
    const WrappedAtom& other = lookup.atom_of(keys[n]);
    if (&other != &self &&
        is_minimum_image(&cell, self.pos, other.pos, lookup.image_of(keys[n]), all[n].distance)) {
      all[size++] = all[n];
    }
  }
  if (size < wanted) return false;
  finish_sort(all.first(size));
  std::ranges::copy(all.first(wanted), row.begin());
  return row.back().distance < radius;
}

void pairs_from_candidates(Candidates& candidates, const WrappedAtom& self,
                           const NeighborQuery& query, std::span<NeighborEntry> row,
                           std::span<const NeighborEntry> next_row,
                           Scratch<NeighborEntry>& scratch) {
  const auto keys = candidates.prefilter_sorted(self, query.is_half != 0 ? self.index : 0);
  if (keys.size() == row.size() + 1 && starts_with_self(candidates, self, keys)) {
    if (fill_entries(candidates.lookup(), self, keys.subspan(1), row.data(), next_row)) return;
  } else {
    std::ranges::copy_if(
        entries_for(candidates, self, keys, scratch), row.begin(),
        [&](const NeighborEntry& entry) { return is_listed_pair(query, self.index, entry); });
  }
  finish_sort(row);
}

void reserve_vectors(PairVectors& pairs, size_t count) {
  for (auto* axis : {&pairs.x, &pairs.y, &pairs.z, &pairs.weights}) {
    axis->resize(count + kSimdPadding, pairs.count);
  }
  pairs.index.resize(count + kSimdPadding, pairs.count);
}

// Stores a vector at n without a branch. Returns 1 to keep it, or 0 to have it overwritten.
size_t put_vector(const PairVectors& pairs, size_t n, const Vec3& v, int32_t index, bool is_self,
                  double cutoff) {
  pairs.x[n] = v.x;
  pairs.y[n] = v.y;
  pairs.z[n] = v.z;
  pairs.index[n] = index;
  return inner(v, v) < cutoff * cutoff && !is_self ? 1 : 0;
}

void vectors_from_candidates(Candidates& candidates, const WrappedAtom& self, double cutoff,
                             PairVectors& pairs) {
  const auto keys = candidates.prefilter(self);
  reserve_vectors(pairs, keys.size());
  const KeyLookup lookup = candidates.lookup();
  const Vec3 from = self.pos;
  size_t count = 0;
  for (const int32_t key : keys) {
    const WrappedAtom& other = lookup.atom_of(key);
    const CellImage& image = lookup.image_of(key);
    count += put_vector(pairs, count, separation(from, other.pos, image.offset), other.index,
                        &other == &self && is_central(image), cutoff);
  }
  pairs.count = count;
}

void vectors_from_bvh(const Bvh& bvh, const WrappedAtom& self, double cutoff, PairVectors& pairs) {
  for (Traversal walk = start_traversal(bvh, self.pos, cutoff, kUnlimitedRange);
       next_atom(bvh, &walk, cutoff);) {
    reserve_vectors(pairs, pairs.count);
    pairs.count += put_vector(pairs, pairs.count, walk.vector, walk.atom->index,
                              walk.atom == &self && is_central(walk.image), cutoff);
  }
}

}  // namespace

template <class Work>
void CpuRows::for_each_group(const SpatialIndex& index, const Work& work) {
  const auto starts = index.bin_starts();
  parallel_blocks(index.sorted().size(), kAtomsPerTask, [&](size_t begin, size_t end) {
    const auto space = pool_.borrow();
    if (!index.has_cell_list()) {
      for (size_t i = begin; i < end; i += kBvhGroupAtoms) {
        work(*space, {i, std::min(i + kBvhGroupAtoms, end)});
      }
      return;
    }
    // A bin that straddles two tasks has its candidates gathered by both.
    auto bin = static_cast<size_t>(std::ranges::upper_bound(starts, begin) - starts.begin() - 1);
    for (; starts[bin] < end; ++bin) {
      if (starts[bin] == starts[bin + 1]) continue;
      work(*space,
           {std::max<size_t>(starts[bin], begin), std::min<size_t>(starts[bin + 1], end), bin});
    }
  });
}

void CpuRows::nearest(const SpatialIndex& index, size_t k, NeighborEntry* entries) {
  const auto atoms = index.sorted();
  const size_t wanted = std::min(k, atoms.size() - 1);
  const auto row_of = [&](size_t slot) { return entries + atoms[slot].index * k; };
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    space.waiting.resize(group.end - group.begin);
    std::iota(space.waiting.begin(), space.waiting.end(), group.begin);
    const auto try_within = [&](double radius) {
      if (!space.candidates.gather(index, group, radius, true)) return;
      std::erase_if(space.waiting, [&](uint32_t slot) {
        const std::span row(row_of(slot), k);
        std::ranges::fill(row.subspan(wanted), padding_entry());
        return nearest_within(space.candidates, index.cell(), atoms[slot], radius,
                              row.first(wanted), {row_of(next_slot(slot, atoms)), wanted},
                              space.scratch);
      });
    };
    if (wanted > 0 && index.has_cell_list()) {
      for (double radius = index.knn_radius() * 0.9999; !space.waiting.empty(); radius *= 1.5) {
        try_within(radius);
      }
    } else if (wanted > 0) {
      try_within(group_radius(index.bvh(), group, wanted));
    }
    for (const uint32_t slot : space.waiting) bvh_nearest(index.bvh(), slot, k, row_of(slot));
  });
}

size_t CpuRows::count_pairs(const SpatialIndex& index, const NeighborQuery& query, size_t limit,
                            int64_t* sizes) {
  const auto atoms = index.sorted();
  const bool sees_self_images = query.cutoff >= 2 * index.cell().min_image_radius;
  const auto count_gathered = [&](Workspace& space, const WrappedAtom& self) -> size_t {
    Candidates& candidates = space.candidates;
    const int32_t min_index = query.is_half != 0 ? self.index : 0;
    const size_t certain = sees_self_images ? SIZE_MAX : candidates.count_within(self, min_index);
    if (certain != SIZE_MAX) return certain - 1;
    return std::ranges::count_if(
        entries_for(candidates, self, candidates.prefilter(self, min_index), space.scratch),
        [&](const NeighborEntry& entry) { return is_listed_pair(query, self.index, entry); });
  };
  std::atomic<size_t> total = 0;
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    if (total > limit) return;
    const bool is_gathered = space.candidates.gather(index, group, query.cutoff, false);
    size_t sum = 0;
    for (size_t slot = group.begin; slot < group.end; ++slot) {
      const size_t size = is_gathered ? count_gathered(space, atoms[slot])
                                      : bvh_pairs(index.bvh(), slot, query, nullptr);
      sizes[atoms[slot].index] = static_cast<int64_t>(size);
      sum += size;
    }
    total += sum;
  });
  return total;
}

void CpuRows::list_pairs(const SpatialIndex& index, const NeighborQuery& query,
                         const int64_t* starts, NeighborEntry* entries) {
  const auto atoms = index.sorted();
  const auto row_of = [&](const WrappedAtom& atom) {
    return std::span(entries + starts[atom.index], entries + starts[atom.index + 1]);
  };
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    const bool is_gathered = space.candidates.gather(index, group, query.cutoff, false);
    space.candidates.prefetch_atoms();
    for (size_t slot = group.begin; slot < group.end; ++slot) {
      const WrappedAtom& self = atoms[slot];
      __builtin_prefetch(starts + atoms[std::min(slot + 4, atoms.size() - 1)].index);
      const std::span row = row_of(self);
      if (is_gathered) {
        pairs_from_candidates(space.candidates, self, query, row,
                              row_of(atoms[next_slot(slot, atoms)]), space.scratch);
      } else {
        bvh_pairs(index.bvh(), slot, query, row.data());
      }
    }
  });
}

void CpuRows::visit_pairs(const SpatialIndex& index, double cutoff,
                          const std::function<void(int32_t, PairVectors&)>& visit) {
  const auto atoms = index.sorted();
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    PairVectors& pairs = space.vectors;
    const bool is_gathered = space.candidates.gather(index, group, cutoff, false);
    for (const WrappedAtom& self : atoms.subspan(group.begin, group.end - group.begin)) {
      pairs.count = 0;
      if (is_gathered) {
        vectors_from_candidates(space.candidates, self, cutoff, pairs);
      } else {
        vectors_from_bvh(index.bvh(), self, cutoff, pairs);
      }
      visit(self.index, pairs);
    }
  });
}

}  // namespace harker
