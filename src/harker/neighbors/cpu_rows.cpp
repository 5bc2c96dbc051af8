#include "harker/neighbors/cpu_rows.h"

#include <atomic>
#include <numeric>

namespace harker {
namespace {

constexpr size_t kAtomsInTask = 256;
constexpr size_t kTreeGroup = 2 * kLeafAtoms;
// Longer rows may have long runs of equal keys.
constexpr size_t kLongestInsertionSort = 1024;

size_t after(size_t place, std::span<const PlacedAtom> atoms) {
  return std::min(place + 1, atoms.size() - 1);
}

// Of entries that are nearly in order.
void settle(std::span<Entry> row) {
  if (row.size() > kLongestInsertionSort) {
    std::ranges::sort(row, comes_before);
    return;
  }
  for (size_t i = 1; i < row.size(); ++i) {
    for (size_t j = i; j > 0 && comes_before(row[j], row[j - 1]); --j) {
      std::swap(row[j], row[j - 1]);
    }
  }
}

// Whether the first key is the atom's own, as it is unless another lies at its point.
bool starts_with_own(const Neighborhood& around, const PlacedAtom& own,
                     std::span<const int32_t> keys) {
  return &around.lookup().atom_of(keys[0]) == &own && is_home(around.lookup().image_of(keys[0]));
}

std::span<Entry> entries_for(const Neighborhood& around, const PlacedAtom& own,
                             std::span<const int32_t> keys, Scratch<Entry>& room) {
  room.resize(keys.size());
  fill_entries(around.lookup(), own, keys, room.data(), room.data());
  return room.span();
}

// One that serves most of a group, and that a lone atom in it cannot make huge.
double modest_radius(const Tree& tree, const AtomGroup& group, size_t wanted) {
  double radius = HUGE_VAL;
  for (size_t place = group.begin; place < group.end; place += 5) {
    radius = std::min(radius, sure_radius(tree, place, wanted));
  }
  return 1.1 * radius;
}

// Fills the row with the nearest, if they are within the radius.
bool nearest_within(Neighborhood& around, const PeriodicCell& cell, const PlacedAtom& own,
                    double radius, std::span<Entry> row, const Entry* next_row,
                    Scratch<Entry>& room) {
  auto keys = around.screen_sorted(own);
  const size_t wanted = row.size();
  if (keys.size() <= wanted) return false;
  if (radius * 1.01 < cell.unique_within) {
    const int64_t last = around.last_rival_of(keys[wanted]);
    size_t rivals = wanted + 1;
    while (rivals < keys.size() && keys[rivals] <= last) ++rivals;
    keys = keys.first(rivals);
    if (rivals == wanted + 1 && starts_with_own(around, own, keys)) {
      if (!fill_entries(around.lookup(), own, keys.subspan(1), row.data(), next_row)) settle(row);
      return row.back().distance < radius;
    }
  }
  const std::span<Entry> all = entries_for(around, own, keys, room);
  const KeyLookup lookup = around.lookup();
  size_t size = 0;
  for (size_t n = 0; n < keys.size(); ++n) {
    const PlacedAtom& other = lookup.atom_of(keys[n]);
    if (&other != &own &&
        is_nearest_image(&cell, own.at, other.at, lookup.image_of(keys[n]), all[n].distance)) {
      all[size++] = all[n];
    }
  }
  if (size < wanted) return false;
  settle(all.first(size));
  std::ranges::copy(all.first(wanted), row.begin());
  return row.back().distance < radius;
}

void pairs_of_gathered(Neighborhood& around, const PlacedAtom& own, const Query& query,
                       std::span<Entry> row, const Entry* next_row, Scratch<Entry>& room) {
  const auto keys = around.screen_sorted(own, query.is_half != 0 ? own.index : 0);
  if (keys.size() == row.size() + 1 && starts_with_own(around, own, keys)) {
    if (fill_entries(around.lookup(), own, keys.subspan(1), row.data(), next_row)) return;
  } else {
    std::ranges::copy_if(
        entries_for(around, own, keys, room), row.begin(),
        [&](const Entry& entry) { return is_listed_pair(query, own.index, entry); });
  }
  settle(row);
}

void make_room(NearVectors& near, size_t count) {
  for (auto* axis : {&near.x, &near.y, &near.z, &near.weights}) {
    axis->resize(count + kScreenPadding, near.count);
  }
  near.index.resize(count + kScreenPadding, near.count);
}

// Returns 1 if it counts, and 0 if the next is to take its place.
size_t put_vector(const NearVectors& near, size_t n, const Vec3& v, int32_t index, bool is_own,
                  double cutoff) {
  near.x[n] = v.x;
  near.y[n] = v.y;
  near.z[n] = v.z;
  near.index[n] = index;
  return inner(v, v) < cutoff * cutoff && !is_own ? 1 : 0;
}

void vectors_of_gathered(Neighborhood& around, const PlacedAtom& own, double cutoff,
                         NearVectors& near) {
  const auto keys = around.screen(own);
  make_room(near, keys.size());
  const KeyLookup lookup = around.lookup();
  const Vec3 from = own.at;
  size_t count = 0;
  for (const int32_t key : keys) {
    const PlacedAtom& other = lookup.atom_of(key);
    const Image& image = lookup.image_of(key);
    count += put_vector(near, count, between(from, other.at, image.offset), other.index,
                        &other == &own && is_home(image), cutoff);
  }
  near.count = count;
}

void vectors_by_tree(const Tree& tree, const PlacedAtom& own, double cutoff, NearVectors& near) {
  for (Walk walk = start_walk(tree, own.at, cutoff, 1e9); walk_on(tree, &walk, cutoff);) {
    make_room(near, near.count);
    near.count += put_vector(near, near.count, walk.vector, walk.atom->index,
                             walk.atom == &own && is_home(walk.image), cutoff);
  }
}

}  // namespace

template <class Work>
void CpuRows::for_each_group(const AtomIndex& index, const Work& work) {
  const auto starts = index.bin_starts();
  parallel_blocks(index.sorted().size(), kAtomsInTask, [&](size_t begin, size_t end) {
    const auto space = pool_.borrow();
    if (!index.has_bins()) {
      for (size_t i = begin; i < end; i += kTreeGroup) {
        work(*space, {i, std::min(i + kTreeGroup, end)});
      }
      return;
    }
    // A bin that straddles two tasks is gathered by both.
    auto bin = static_cast<size_t>(std::ranges::upper_bound(starts, begin) - starts.begin() - 1);
    for (; starts[bin] < end; ++bin) {
      if (starts[bin] == starts[bin + 1]) continue;
      work(*space,
           {std::max<size_t>(starts[bin], begin), std::min<size_t>(starts[bin + 1], end), bin});
    }
  });
}

void CpuRows::nearest(const AtomIndex& index, size_t k, Entry* entries) {
  const auto atoms = index.sorted();
  const size_t wanted = std::min(k, atoms.size() - 1);
  const auto row_of = [&](size_t place) { return entries + atoms[place].index * k; };
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    space.waiting.resize(group.end - group.begin);
    std::iota(space.waiting.begin(), space.waiting.end(), group.begin);
    const auto try_within = [&](double radius) {
      if (!space.around.gather(index, group, radius, true)) return;
      std::erase_if(space.waiting, [&](uint32_t place) {
        const std::span row(row_of(place), k);
        std::ranges::fill(row.subspan(wanted), padding_entry());
        return nearest_within(space.around, index.cell(), atoms[place], radius, row.first(wanted),
                              row_of(after(place, atoms)), space.room);
      });
    };
    if (wanted > 0 && index.has_bins()) {
      for (double radius = index.usual_radius() * 0.9999; !space.waiting.empty(); radius *= 1.5) {
        try_within(radius);
      }
    } else if (wanted > 0) {
      try_within(modest_radius(index.tree(), group, wanted));
    }
    for (const uint32_t place : space.waiting) {
      nearest_by_tree(index.tree(), place, k, row_of(place));
    }
  });
}

size_t CpuRows::count_pairs(const AtomIndex& index, const Query& query, size_t most,
                            int64_t* sizes) {
  const auto atoms = index.sorted();
  const bool sees_own_images = query.cutoff >= 2 * index.cell().unique_within;
  const auto count_gathered = [&](Workspace& space, const PlacedAtom& own) -> size_t {
    Neighborhood& around = space.around;
    const int32_t least = query.is_half != 0 ? own.index : 0;
    const size_t clear = sees_own_images ? SIZE_MAX : around.count_clear(own, least);
    if (clear != SIZE_MAX) return clear - 1;
    return std::ranges::count_if(
        entries_for(around, own, around.screen(own, least), space.room),
        [&](const Entry& entry) { return is_listed_pair(query, own.index, entry); });
  };
  std::atomic<size_t> total = 0;
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    if (total > most) return;
    const bool is_gathered = space.around.gather(index, group, query.cutoff, false);
    size_t sum = 0;
    for (size_t place = group.begin; place < group.end; ++place) {
      const size_t size = is_gathered ? count_gathered(space, atoms[place])
                                      : pairs_by_tree(index.tree(), place, query, nullptr);
      sizes[atoms[place].index] = static_cast<int64_t>(size);
      sum += size;
    }
    total += sum;
  });
  return total;
}

void CpuRows::list_pairs(const AtomIndex& index, const Query& query, const int64_t* starts,
                         Entry* entries) {
  const auto atoms = index.sorted();
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    const bool is_gathered = space.around.gather(index, group, query.cutoff, false);
    for (size_t place = group.begin; place < group.end; ++place) {
      const PlacedAtom& own = atoms[place];
      __builtin_prefetch(starts + atoms[std::min(place + 4, atoms.size() - 1)].index);
      const std::span row(entries + starts[own.index], entries + starts[own.index + 1]);
      if (is_gathered) {
        pairs_of_gathered(space.around, own, query, row,
                          entries + starts[atoms[after(place, atoms)].index], space.room);
      } else {
        pairs_by_tree(index.tree(), place, query, row.data());
      }
    }
  });
}

void CpuRows::visit_pairs(const AtomIndex& index, double cutoff,
                          const std::function<void(int32_t, NearVectors&)>& visit) {
  const auto atoms = index.sorted();
  for_each_group(index, [&](Workspace& space, const AtomGroup& group) {
    NearVectors& near = space.vectors;
    const bool is_gathered = space.around.gather(index, group, cutoff, false);
    for (const PlacedAtom& own : atoms.subspan(group.begin, group.end - group.begin)) {
      near.count = 0;
      if (is_gathered) {
        vectors_of_gathered(space.around, own, cutoff, near);
      } else {
        vectors_by_tree(index.tree(), own, cutoff, near);
      }
      visit(own.index, near);
    }
  });
}

}  // namespace harker
