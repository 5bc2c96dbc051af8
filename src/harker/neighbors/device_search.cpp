#include "harker/neighbors/device_search.h"

namespace harker {

DeviceSpan<Findings> DeviceSearch::clear_findings() {
  const auto findings = findings_.reserve(1);
  queue_.zero(findings);
  return findings;
}

Findings DeviceSearch::read_findings() {
  findings_.fetch();
  check_findings(findings_.read()[0], frames_.layout.atoms);
  return findings_.read()[0];
}

void DeviceSearch::reserve_rows(size_t entries) {
  start_span_ = starts_.reserve(queue_, frames_.total() + 1, job_.keep_on_device);
  entry_span_ = entries_.reserve(queue_, entries, job_.keep_on_device);
  queue_.zero(start_span_.first(1));
}

void DeviceSearch::compare_cells() {
  queue_.for_each({neighbors_program, "compare_cells"}, frames_.layout.frames, frames_.layout,
                  job_.cutoff, job_.skin, frames_.cells, forest_.cells(),
                  skin_cells_.resize(queue_, frames_.layout.frames));
}

bool DeviceSearch::reuse() {
  compare_cells();
  queue_.for_each({neighbors_program, "find_strays"}, frames_.total(), frames_.layout,
                  frames_.positions, frames_.mask, skin_cells_.span(), kept_places_.span(),
                  clear_findings());
  if (read_findings().has_strayed != 0) return false;
  reserve_rows(entry_span_.size);
  queue_.for_each({neighbors_program, "update_distances"}, frames_.total(), frames_.layout,
                  frames_.positions, skin_cells_.span(), start_span_, entry_span_);
  return true;
}

bool DeviceSearch::list_pairs() {
  const auto most = static_cast<int64_t>(most_entries());
  const auto findings = clear_findings();
  forest_.build(queue_, frames_, findings);
  forest_.for_each_atom(queue_, {neighbors_program, "count_pairs"}, job_.query, most,
                        forest_.rows(), sizes_.zeros(queue_, frames_.total() + 1), findings);
  const int64_t total = read_findings().pairs;
  if (total > most) return false;
  prefix_sum_.run(queue_, sizes_.span());
  reserve_rows(total);
  forest_.for_each_atom(queue_, {neighbors_program, "list_pairs"}, job_.query, forest_.rows(),
                        sizes_.span(), start_span_, entry_span_);
  if (job_.skin > 0) {
    compare_cells();
    queue_.for_each({neighbors_program, "keep_places"}, frames_.total(), frames_.layout,
                    frames_.positions, frames_.mask, skin_cells_.span(),
                    kept_places_.resize(queue_, frames_.total()));
  }
  return true;
}

size_t DeviceSearch::most_entries() const {
  return std::min<size_t>(queue_.device().info().memory / 2 / sizeof(Entry), INT32_MAX);
}

bool DeviceSearch::start(const SearchJob& job) {
  const bool may_serve = std::exchange(has_list_, false) && job_.is_like(job);
  job_ = job;
  rows_ = {};
  frames_ = {job.frames.layout, positions_.take(job.frames.positions),
             cells_.take(job.frames.cells), mask_.take(job.frames.mask)};
  bool is_reused = false;
  if (const auto k = static_cast<uint32_t>(job.query.k); k > 0) {
    if (frames_.total() * k > most_entries()) return false;
    reserve_rows(frames_.total() * k);
    forest_.build(queue_, frames_, clear_findings());
    forest_.for_each_atom(queue_, {neighbors_program, "find_nearest"}, k, forest_.rows(),
                          start_span_, entry_span_);
    findings_.fetch();
  } else {
    is_reused = may_serve && reuse();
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
  done_ = queue_.mark();
  has_list_ = true;
  return true;
}

NeighborRows DeviceSearch::finish() {
  done_.wait();
  check_findings(findings_.read()[0], frames_.layout.atoms);
  if (!job_.keep_on_device) {
    rows_.starts = {starts_.staged.read().data(), start_span_.size};
    rows_.entries = {entries_.staged.read().data(), entry_span_.size};
  }
  return rows_;
}

}  // namespace harker
