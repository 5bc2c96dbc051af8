#include "harker/neighbors/cpu_rows.h"

#include <atomic>
#include <numeric>

namespace harker {
namespace {

constexpr size_t kAtomsInTask = 256;
// Longer rows may have long runs of equal keys.
constexpr size_t kLongestInsertionSort = 1024;

// Entries come nearly in order, so each has seldom to move.
void append_in_order(Entry* row, size_t size, const Entry& entry) {
  for (; size > 0 && comes_before(entry, row[size - 1]); --size) row[size] = row[size - 1];
  row[size] = entry;
}

Entry entry_of(const Neighborhood& around, const PlacedAtom& own, int32_t key) {
  const PlacedAtom& other = around.atom_of(key);
  const Image& image = around.image_of(key);
  return entry_for(&own, &other, image, distance_of(between(own.at, other.at, image.offset)));
}

// The rows of one bin's atoms lie anywhere in the output.
void prefetch_row(const Entry* row, size_t size) {
  const auto* bytes = reinterpret_cast<const char*>(row);
  for (size_t at = 0; at < std::min<size_t>(size * sizeof(Entry) + 63, 1024); at += 64) {
    __builtin_prefetch(bytes + at, 1);
  }
}

// Fills `row` with at least the `wanted` nearest, if they are within the radius.
bool nearest_within(Neighborhood& around, const PeriodicCell& cell, const PlacedAtom& own,
                    double radius, size_t wanted, std::vector<Entry>& row) {
  const auto keys = around.screen_sorted(own);
  if (keys.size() <= wanted) return false;
  if (row.size() < keys.size()) row.resize(keys.size());
  size_t size = 0;
  for (const int32_t key : keys) {
    if (size >= wanted && around.is_beyond(key, loosened(row[wanted - 1].distance))) break;
    const PlacedAtom& other = around.atom_of(key);
    if (&other == &own) continue;
    const Entry entry = entry_of(around, own, key);
    if (size >= wanted && !comes_before(entry, row[wanted - 1])) continue;
    if (!is_nearest_image(&cell, own.at, other.at, around.image_of(key), entry.distance)) continue;
    append_in_order(row.data(), std::min(size, wanted - 1), entry);
    size = std::min(size + 1, wanted);
  }
  return size == wanted && row[wanted - 1].distance < radius;
}

}  // namespace

template <class Work>
void CpuRows::for_each_group(const AtomIndex& index, const Work& work) {
  const auto starts = index.bin_starts();
  parallel_blocks(index.sorted().size(), kAtomsInTask, [&](size_t begin, size_t end) {
    const auto space = pool_.borrow();
    if (!index.has_bins()) {
      work(*space, 0, begin, end);
      return;
    }
    // A bin that straddles two tasks is gathered by both.
    auto bin = static_cast<size_t>(std::ranges::upper_bound(starts, begin) - starts.begin() - 1);
    for (; starts[bin] < end; ++bin) {
      if (starts[bin] == starts[bin + 1]) continue;
      work(*space, bin, std::max<size_t>(starts[bin], begin),
           std::min<size_t>(starts[bin + 1], end));
    }
  });
}

void CpuRows::nearest(const AtomIndex& index, size_t k, Entry* entries) {
  const auto atoms = index.sorted();
  const size_t wanted = std::min(k, atoms.size() - 1);
  const auto row_of = [&](size_t place) { return entries + atoms[place].index * k; };
  for_each_group(index, [&](Workspace& space, size_t bin, size_t begin, size_t end) {
    if (!index.has_bins() || wanted == 0) {
      for (size_t place = begin; place < end; ++place) {
        nearest_by_tree(index.tree(), place, k, row_of(place));
      }
      return;
    }
    space.waiting.resize(end - begin);
    std::iota(space.waiting.begin(), space.waiting.end(), begin);
    for (size_t place = begin; place < end; ++place) prefetch_row(row_of(place), k);
    for (double radius = index.usual_radius() * 0.9999; !space.waiting.empty(); radius *= 1.5) {
      space.around.gather(index, bin, radius, true);
      std::erase_if(space.waiting, [&](uint32_t place) {
        if (!nearest_within(space.around, index.cell(), atoms[place], radius, wanted, space.row)) {
          return false;
        }
        std::fill_n(std::copy_n(space.row.data(), wanted, row_of(place)), k - wanted,
                    padding_entry());
        return true;
      });
    }
  });
}

size_t CpuRows::count_pairs(const AtomIndex& index, const Query& query, size_t most,
                            int64_t* sizes) {
  const auto atoms = index.sorted();
  const bool sees_own_images = query.cutoff >= 2 * index.cell().unique_within;
  const auto count_in_bin = [&](Neighborhood& around, const PlacedAtom& own) -> size_t {
    const int32_t least = query.is_half != 0 ? own.index : 0;
    const size_t clear = sees_own_images ? SIZE_MAX : around.count_clear(own, least);
    if (clear != SIZE_MAX) return clear - 1;
    return std::ranges::count_if(around.screen(own, least), [&](int32_t key) {
      return is_listed_pair(query, own.index, entry_of(around, own, key));
    });
  };
  std::atomic<size_t> total = 0;
  for_each_group(index, [&](Workspace& space, size_t bin, size_t begin, size_t end) {
    if (total > most) return;
    if (index.has_bins()) space.around.gather(index, bin, query.cutoff, false);
    size_t sum = 0;
    for (size_t place = begin; place < end; ++place) {
      const size_t size = index.has_bins() ? count_in_bin(space.around, atoms[place])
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
  for_each_group(index, [&](Workspace& space, size_t bin, size_t begin, size_t end) {
    if (index.has_bins()) space.around.gather(index, bin, query.cutoff, false);
    for (size_t place = begin; place < end; ++place) {
      const PlacedAtom& own = atoms[place];
      Entry* const row = entries + starts[own.index];
      if (!index.has_bins()) {
        pairs_by_tree(index.tree(), place, query, row);
        continue;
      }
      prefetch_row(row, starts[own.index + 1] - starts[own.index]);
      const auto keys = space.around.screen_sorted(own, query.is_half != 0 ? own.index : 0);
      const bool is_long = keys.size() > kLongestInsertionSort;
      size_t size = 0;
      for (const int32_t key : keys) {
        const Entry entry = entry_of(space.around, own, key);
        if (!is_listed_pair(query, own.index, entry)) continue;
        is_long ? void(row[size] = entry) : append_in_order(row, size, entry);
        ++size;
      }
      if (is_long) std::sort(row, row + size, comes_before);
    }
  });
}

void CpuRows::visit_pairs(const AtomIndex& index, double cutoff,
                          const std::function<void(int32_t, NearVectors&)>& visit) {
  const auto atoms = index.sorted();
  for_each_group(index, [&](Workspace& space, size_t bin, size_t begin, size_t end) {
    NearVectors& near = space.vectors;
    const auto make_room = [&](size_t count) {
      for (auto* axis : {&near.x, &near.y, &near.z, &near.weights})
        axis->resize(count + kScreenPadding, near.count);
      near.index.resize(count + kScreenPadding, near.count);
    };
    const auto add = [&](const PlacedAtom& own, const PlacedAtom& other, const Image& image) {
      const Vec3 v = between(own.at, other.at, image.offset);
      near.x[near.count] = v.x;
      near.y[near.count] = v.y;
      near.z[near.count] = v.z;
      near.index[near.count] = other.index;
      near.count +=
          static_cast<size_t>(inner(v, v) < cutoff * cutoff && (&other != &own || !is_home(image)));
    };
    if (index.has_bins()) space.around.gather(index, bin, cutoff, false);
    for (const PlacedAtom& own : atoms.subspan(begin, end - begin)) {
      near.count = 0;
      if (index.has_bins()) {
        const auto keys = space.around.screen(own);
        make_room(keys.size());
        for (const int32_t key : keys)
          add(own, space.around.atom_of(key), space.around.image_of(key));
      } else {
        const Tree tree = index.tree();
        for (Walk walk = start_walk(tree, own.at, cutoff, 1e9); walk_on(tree, &walk, cutoff);) {
          make_room(near.count);
          add(own, *walk.atom, walk.image);
        }
      }
      visit(own.index, near);
    }
  });
}

}  // namespace harker
