#include "harker/neighbors/cpu_search.h"

#include <fmt/core.h>

#include <numeric>

namespace harker {
namespace {

constexpr size_t kVerletBlock = 2048;
// A list of this many entries (25 MB) is allocated without asking how much memory is free.
constexpr size_t kSmallList = 1 << 20;

[[noreturn]] void refuse_size(size_t frame, double entries) {
  throw FrameError(frame,
                   fmt::format("the list would have over {:.2g} entries and take over {:.3g} GB, "
                               "and {:.3g} GB are free: ask for fewer neighbours",
                               entries, entries * sizeof(NeighborEntry) / 1e9,
                               static_cast<double>(available_memory()) / 1e9));
}

}  // namespace

size_t CpuSearch::max_entries_for(double entries) const {
  const size_t granted = std::max(entries_.capacity(), kSmallList);
  if (entries <= static_cast<double>(granted)) return granted;
  return std::max(granted, available_memory() / sizeof(NeighborEntry) / 4 * 3);
}

void CpuSearch::find_nearest() {
  const size_t k = job_.query.k;
  const size_t atoms = job_.frames.layout.atoms;
  const size_t total = job_.frames.total() * k;
  if (const auto wanted = static_cast<double>(total); total > max_entries_for(wanted)) {
    refuse_size(0, wanted);
  }
  entries_.resize(total);
  for (size_t frame = 0; frame < job_.frames.layout.frames; ++frame) {
    index_.build(job_.frames, frame, job_.query, job_.bin_size);
    NeighborEntry* const first = entries_.data() + frame * atoms * k;
    rows_.nearest(index_, k, first);
    for (size_t i = 0; i < atoms && index_.sorted().size() < atoms; ++i) {
      if (index_.wrapped()[i].index < 0) std::fill_n(first + i * k, k, padding_entry());
    }
  }
  for (size_t i = 0; i < starts_.size(); ++i) starts_[i] = static_cast<int64_t>(i * k);
}

// Counts first, so that the list is written in place, and one that cannot fit is refused at once.
void CpuSearch::list_pairs() {
  const size_t atoms = job_.frames.layout.atoms;
  std::ranges::fill(starts_.span(), 0);
  entries_.resize(0);
  old_cells_.clear();
  for (size_t frame = 0; frame < job_.frames.layout.frames; ++frame) {
    index_.build(job_.frames, frame, job_.query, job_.bin_size);
    old_cells_.push_back(index_.cell().given);
    const size_t before = entries_.size();
    const auto count = static_cast<double>(index_.sorted().size());
    const double estimate = static_cast<double>(before) +
                            estimate_min_pairs(&index_.cell(), count, index_.extent(), job_.query);
    int64_t* const starts = starts_.data() + frame * atoms;
    const auto count_within = [&](size_t capacity) {
      return before + rows_.count_pairs(index_, job_.query, capacity - before, starts + 1);
    };
    size_t capacity = max_entries_for(4 * estimate);
    if (estimate > static_cast<double>(capacity)) refuse_size(frame, estimate);
    size_t total = count_within(capacity);
    if (total > capacity) {
      capacity = std::max(capacity, max_entries_for(static_cast<double>(total)));
      if (total <= capacity) total = count_within(capacity);
    }
    if (total > capacity) refuse_size(frame, static_cast<double>(total));
    std::partial_sum(starts, starts + atoms + 1, starts);
    rows_.list_pairs(index_, job_.query, starts, entries_.resize(total, before).data());
  }
}

std::vector<VerletCell> CpuSearch::verlet_cells() const {
  std::vector<VerletCell> cells;
  cells.reserve(old_cells_.size());
  for (uint32_t frame = 0; frame < old_cells_.size(); ++frame) {
    cells.push_back(verlet_cell(job_.frames.cells.data, job_.frames.layout, frame,
                                old_cells_[frame], job_.cutoff, job_.skin));
  }
  return cells;
}

void CpuSearch::save_references() {
  const AnyFrames& frames = job_.frames;
  const std::vector<VerletCell> cells = verlet_cells();
  references_.resize(frames.total());
  parallel_each(frames.total(), kVerletBlock, [&](size_t i) {
    references_[i] = verlet_reference(&cells[i / frames.layout.atoms], frames.position(i),
                                      frames.is_selected(i));
  });
}

bool CpuSearch::reuse() {
  const AnyFrames& frames = job_.frames;
  const std::vector<VerletCell> cells = verlet_cells();
  const auto cell_of = [&](size_t atom) { return &cells[atom / frames.layout.atoms]; };
  const auto count_moved = [&](size_t& count, size_t i) {
    const Vec3 r = frames.position(i);
    count += needs_rebuild(cell_of(i), references_[i], r, frames.is_selected(i)) ? 1 : 0;
  };
  if (ordered_sum(frames.total(), kVerletBlock, size_t{0}, count_moved) > 0) return false;
  parallel_each(frames.total(), kVerletBlock / 8, [&](size_t i) {
    update_row(cell_of(i), frames.positions.data, frames.layout, i, starts_.data(),
               entries_.data());
  });
  return true;
}

NeighborRows CpuSearch::run(const SearchJob& job) {
  const bool may_reuse = std::exchange(has_list_, false) && job_.can_share_list(job);
  job_ = job;
  const bool is_reused = may_reuse && reuse();
  if (!is_reused) {
    starts_.resize(job.frames.total() + 1);
    job.query.k > 0 ? find_nearest() : list_pairs();
    if (job.skin > 0) save_references();
  }
  has_list_ = true;
  return {{starts_.data(), starts_.size()},
          {reinterpret_cast<const Neighbor*>(entries_.data()), entries_.size()},
          is_reused};
}

}  // namespace harker
