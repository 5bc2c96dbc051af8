#include "harker/neighbors/batch_search.h"

#include <fmt/core.h>

#include <numeric>

namespace harker {
namespace {

template <class Real>
void check_structures(const Structures<Real>& all, const Array<const uint8_t>& mask) {
  const size_t count = all.sizes.size;
  if (all.positions.is_on_device || all.cells.is_on_device || all.sizes.is_on_device ||
      all.periodic.is_on_device || mask.is_on_device) {
    throw InputError("a batch of unequal structures must lie in the host's memory");
  }
  const size_t atoms = atoms_in(all.positions.size, 9, 1);
  const auto is_possible = [&](int64_t size) { return static_cast<size_t>(size) <= atoms; };
  if (!std::ranges::all_of(all.sizes, is_possible) ||
      std::reduce(all.sizes.begin(), all.sizes.end(), int64_t{0}) != static_cast<int64_t>(atoms)) {
    throw InputError(fmt::format("the structures' sizes do not add up to the {} atoms", atoms));
  }
  if (all.cells.size != 9 * count || (all.periodic.size != 0 && all.periodic.size != 3 * count)) {
    throw InputError(fmt::format(
        "each of the {} structures needs a cell, and three periodic flags if any has them", count));
  }
  if (mask.size != 0 && mask.size != atoms) {
    throw InputError("the mask needs one value for each atom of all structures");
  }
}

}  // namespace

template <class Real>
NeighborRows BatchSearch::run(const Structures<Real>& structures, const Array<const uint8_t>& mask,
                              const SearchJob& job) {
  check_structures(structures, mask);
  frames_.clear();
  first_atoms_.assign(1, 0);
  for (size_t n = 0; n < structures.sizes.size; ++n) {
    const size_t first = first_atoms_.back(), atoms = structures.sizes[n];
    Frames<Real> one{{structures.positions.data + 3 * first, 3 * atoms},
                     {structures.cells.data + 9 * n, 9}};
    for (size_t axis = 0; axis < 3 && structures.periodic.size != 0; ++axis) {
      one.periodic[axis] = structures.periodic[3 * n + axis] != 0;
    }
    frames_.emplace_back(one, mask.size != 0 ? Array(mask.data + first, atoms) : mask);
    first_atoms_.push_back(first + atoms);
  }
  return search(job);
}

// Keeps the structure's list, and leaves the lengths of its rows in starts_.
void BatchSearch::search_one(size_t n, SearchJob job) {
  job.frames = frames_[n];
  const auto workspace = searches_.borrow();
  const NeighborRows rows = workspace->run(job);
  lists_[n].assign(rows.entries.begin(), rows.entries.end());
  for (size_t i = 1; i < rows.starts.size; ++i) {
    starts_[first_atoms_[n] + i] = rows.starts[i] - rows.starts[i - 1];
  }
}

NeighborRows BatchSearch::search(const SearchJob& job) {
  lists_.resize(frames_.size());
  starts_.assign(first_atoms_.back() + 1, 0);
  std::vector<std::string> faults(frames_.size());
  parallel_for(frames_.size(), [&](size_t n) {
    try {
      search_one(n, job);
    } catch (const FrameError& error) {
      faults[n] = error.cause();
    }
  });
  for (size_t n = 0; n < faults.size(); ++n) {
    if (!faults[n].empty()) throw FrameError(n, faults[n]);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_.resize(starts_.back());
  parallel_for(frames_.size(), [&](size_t n) {
    std::ranges::transform(lists_[n], entries_.data() + starts_[first_atoms_[n]],
                           [&](Neighbor entry) {
                             if (entry.index >= 0) {
                               entry.index += static_cast<int32_t>(first_atoms_[n]);
                             }
                             return entry;
                           });
  });
  return {starts_, {entries_.data(), entries_.size()}};
}

void BatchSearch::write_vectors(Vec3* vectors) const {
  parallel_for(frames_.size(), [&](size_t n) {
    const AnyFrames& frame = frames_[n];
    const Mat3 cell = given_cell(frame.cells.data, frame.layout, 0);
    const int64_t* const starts = &starts_[first_atoms_[n]];
    const auto* const entries = reinterpret_cast<const NeighborEntry*>(lists_[n].data());
    for (size_t i = 0; i < frame.total(); ++i) {
      write_row_vectors(cell, frame.positions.data, frame.layout, i,
                        entries + (starts[i] - starts[0]), starts[i + 1] - starts[i],
                        vectors + starts[i]);
    }
  });
}

template NeighborRows BatchSearch::run(const Structures<float>&, const Array<const uint8_t>&,
                                       const SearchJob&);
template NeighborRows BatchSearch::run(const Structures<double>&, const Array<const uint8_t>&,
                                       const SearchJob&);

}  // namespace harker
