#include "harker/neighbors/device_search.h"

namespace harker {

DeviceSpan<KernelStatus> DeviceSearch::clear_status() {
  const auto status = status_.reserve(1);
  queue_.zero(status);
  return status;
}

KernelStatus DeviceSearch::read_status() {
  status_.fetch();
  check_kernel_status(status_.read()[0], frames_.layout.atoms);
  return status_.read()[0];
}

void DeviceSearch::reserve_rows(size_t entries) {
  start_span_ = starts_.reserve(queue_, frames_.total() + 1, job_.keep_on_device);
  entry_span_ = entries_.reserve(queue_, entries, job_.keep_on_device);
  queue_.zero(start_span_.first(1));
}

void DeviceSearch::prepare_verlet_cells() {
  queue_.for_each({neighbors_program, "prepare_verlet_cells"}, frames_.layout.frames,
                  frames_.layout, job_.cutoff, job_.skin, frames_.cells, bvh_.cells(),
                  verlet_cells_.resize(queue_, frames_.layout.frames));
}

bool DeviceSearch::reuse() {
  prepare_verlet_cells();
  queue_.for_each({neighbors_program, "check_displacements"}, frames_.total(), frames_.layout,
                  frames_.positions, frames_.mask, verlet_cells_.span(), references_.span(),
                  clear_status());
  if (read_status().needs_rebuild != 0) return false;
  reserve_rows(entry_span_.size);
  queue_.for_each({neighbors_program, "update_distances"}, frames_.total(), frames_.layout,
                  frames_.positions, verlet_cells_.span(), start_span_, entry_span_);
  return true;
}

bool DeviceSearch::list_pairs() {
  const auto limit = static_cast<int64_t>(max_entries());
  const auto status = clear_status();
  bvh_.build(queue_, frames_, status);
  bvh_.for_each_atom(queue_, {neighbors_program, "count_pairs"}, job_.query, limit, bvh_.rows(),
                     sizes_.zeros(queue_, frames_.total() + 1), status);
  const int64_t total = read_status().pairs;
  if (total > limit) return false;
  prefix_sum_.run(queue_, sizes_.span());
  reserve_rows(total);
  bvh_.for_each_atom(queue_, {neighbors_program, "list_pairs"}, job_.query, bvh_.rows(),
                     sizes_.span(), start_span_, entry_span_);
  if (job_.skin > 0) {
    prepare_verlet_cells();
    queue_.for_each({neighbors_program, "save_references"}, frames_.total(), frames_.layout,
                    frames_.positions, frames_.mask, verlet_cells_.span(),
                    references_.resize(queue_, frames_.total()));
  }
  return true;
}

size_t DeviceSearch::max_entries() const {
  return std::min<size_t>(queue_.device().memory_budget() / 2 / sizeof(NeighborEntry), INT32_MAX);
}

bool DeviceSearch::start(const SearchJob& job) {
  const bool may_reuse = std::exchange(has_list_, false) && job_.can_share_list(job);
  job_ = job;
  rows_ = {};
  frames_ = {job.frames.layout, positions_.take(job.frames.positions),
             cells_.take(job.frames.cells), mask_.take(job.frames.mask)};
  bool is_reused = false;
  if (const auto k = static_cast<uint32_t>(job.query.k); k > 0) {
    if (frames_.total() * k > max_entries()) return false;
    reserve_rows(frames_.total() * k);
    bvh_.build(queue_, frames_, clear_status());
    bvh_.for_each_atom(queue_, {neighbors_program, "find_nearest"}, k, bvh_.rows(), start_span_,
                       entry_span_);
    status_.fetch();
  } else {
    is_reused = may_reuse && reuse();
    if (!is_reused && !list_pairs()) return false;
  }
  if (job.keep_on_device) {
    rows_.starts = Array<const int64_t>::on_device(start_span_.handle, start_span_.size);
    rows_.entries = Array<const Neighbor>::on_device(entry_span_.handle, entry_span_.size);
  } else {
    starts_.staged.fetch();
    entries_.staged.fetch();
  }
  rows_.is_reused = is_reused;
  done_ = queue_.record_event();
  has_list_ = true;
  return true;
}

NeighborRows DeviceSearch::finish() {
  done_.wait();
  check_kernel_status(status_.read()[0], frames_.layout.atoms);
  if (!job_.keep_on_device) {
    rows_.starts = {starts_.staged.read().data(), start_span_.size};
    rows_.entries = {entries_.staged.read().data(), entry_span_.size};
  }
  return rows_;
}

Array<const double> DeviceSearch::vectors() {
  queue_.for_each({neighbors_program, "list_vectors"}, frames_.total(), frames_.layout,
                  frames_.positions, frames_.cells, start_span_, entry_span_,
                  vectors_.resize(queue_, entry_span_.size));
  queue_.finish();
  return Array<const double>::on_device(vectors_.span().handle, 3 * entry_span_.size);
}

}  // namespace harker
