#include "harker/neighbors/cpu_search.h"

#include <fmt/core.h>

#include <numeric>

namespace harker {
namespace {

constexpr size_t kVerletBlock = 2048;
// A list of this size fits anywhere, and is not worth asking the system about.
constexpr size_t kSmallList = 1 << 20;

[[noreturn]] void refuse_size(size_t frame, double entries) {
  throw FrameError(frame,
                   fmt::format("the list would have over {:.2g} entries and take over {:.3g} GB, "
                               "and {:.3g} GB are free: ask for fewer neighbours",
                               entries, entries * sizeof(Entry) / 1e9,
                               static_cast<double>(available_memory()) / 1e9));
}

}  // namespace

size_t CpuSearch::room_for(double entries) const {
  const size_t sure = std::max(entries_.capacity(), kSmallList);
  if (entries <= static_cast<double>(sure)) return sure;
  return std::max(sure, available_memory() / sizeof(Entry) / 4 * 3);
}

void CpuSearch::find_nearest() {
  const size_t k = job_.query.k;
  const size_t atoms = job_.frames.layout.atoms;
  const size_t total = job_.frames.total() * k;
  if (total > room_for(static_cast<double>(total))) refuse_size(0, static_cast<double>(total));
  entries_.resize(total);
  for (size_t frame = 0; frame < job_.frames.layout.frames; ++frame) {
    index_.build(job_.frames, frame, job_.query, job_.bin_size);
    Entry* const first = entries_.data() + frame * atoms * k;
    rows_.nearest(index_, k, first);
    for (size_t i = 0; i < atoms && index_.sorted().size() < atoms; ++i) {
      if (index_.placed()[i].index < 0) std::fill_n(first + i * k, k, padding_entry());
    }
  }
  for (size_t i = 0; i < starts_.size(); ++i) starts_[i] = static_cast<int64_t>(i * k);
}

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
    const double fewest = static_cast<double>(before) +
                          fewest_pairs(&index_.cell(), count, index_.extent(), job_.query);
    int64_t* const starts = starts_.data() + frame * atoms;
    const auto count_within = [&](size_t room) {
      return before + rows_.count_pairs(index_, job_.query, room - before, starts + 1);
    };
    size_t room = room_for(4 * fewest);
    if (fewest > static_cast<double>(room)) refuse_size(frame, fewest);
    size_t total = count_within(room);
    if (total > room) {
      room = std::max(room, room_for(static_cast<double>(total)));
      if (total <= room) total = count_within(room);
    }
    if (total > room) refuse_size(frame, static_cast<double>(total));
    std::partial_sum(starts, starts + atoms + 1, starts);
    rows_.list_pairs(index_, job_.query, starts, entries_.resize(total, before).data());
  }
}

std::vector<SkinCell> CpuSearch::skin_cells() const {
  std::vector<SkinCell> cells;
  cells.reserve(old_cells_.size());
  for (uint32_t frame = 0; frame < old_cells_.size(); ++frame) {
    cells.push_back(skin_cell(job_.frames.cells.data, job_.frames.layout, frame, old_cells_[frame],
                              job_.cutoff, job_.skin));
  }
  return cells;
}

void CpuSearch::keep_places() {
  const AnyFrames& frames = job_.frames;
  const std::vector<SkinCell> cells = skin_cells();
  kept_places_.resize(frames.total());
  parallel_blocks(frames.total(), kVerletBlock, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      kept_places_[i] =
          kept_place(&cells[i / frames.layout.atoms], frames.position(i), frames.takes_part(i));
    }
  });
}

bool CpuSearch::reuse() {
  const AnyFrames& frames = job_.frames;
  const std::vector<SkinCell> cells = skin_cells();
  const auto cell_of = [&](size_t atom) { return &cells[atom / frames.layout.atoms]; };
  const size_t strays =
      ordered_sum(frames.total(), kVerletBlock, size_t{0}, [&](size_t& count, size_t i) {
        if (has_strayed(cell_of(i), kept_places_[i], frames.position(i), frames.takes_part(i)))
          ++count;
      });
  if (strays > 0) return false;
  parallel_blocks(frames.total(), kVerletBlock / 8, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      update_row(cell_of(i), frames.positions.data, frames.layout, i, starts_.data(),
                 entries_.data());
    }
  });
  return true;
}

NeighborRows CpuSearch::run(const SearchJob& job) {
  const bool may_serve = std::exchange(has_list_, false) && job_.is_like(job);
  job_ = job;
  const bool is_reused = may_serve && reuse();
  if (!is_reused) {
    starts_.resize(job.frames.total() + 1);
    job.query.k > 0 ? find_nearest() : list_pairs();
    if (job.skin > 0) keep_places();
  }
  has_list_ = true;
  return {{starts_.data(), starts_.size()},
          {reinterpret_cast<const Neighbor*>(entries_.data()), entries_.size()},
          is_reused};
}

}  // namespace harker
