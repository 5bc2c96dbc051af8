#include "harker/neighbors/neighbors.h"

#include "harker/neighbors/batch_search.h"
#include "harker/neighbors/device_search.h"
#include "harker/neighbors/neighbors_trial.h"

namespace harker {
namespace {

SearchJob job_for(const SearchOptions& options) {
  if (!(options.bin_size >= 0)) {
    throw InputError("the bin size must be positive, or 0 to have it chosen");
  }
  return {.bin_size = options.bin_size, .keep_on_device = options.keep_on_device};
}

SearchJob job_for(const NearestOptions& options) {
  if (options.k < 1) throw InputError("k must be at least 1");
  SearchJob job = job_for(options.search);
  job.query.k = options.k;
  return job;
}

SearchJob job_for(const PairOptions& options) {
  const bool is_valid =
      options.cutoff > 0 && options.skin >= 0 && options.cutoff + options.skin < 1e15;
  if (!is_valid) {
    throw InputError("the cut-off must be positive and finite, and the skin not negative");
  }
  SearchJob job = job_for(options.search);
  job.query = {rounded_length(options.cutoff + options.skin), 0, options.half ? 1 : 0};
  job.cutoff = options.cutoff;
  job.skin = options.skin;
  return job;
}

void write_vectors(const AnyFrames& frames, const NeighborRows& rows, Vec3* vectors) {
  const size_t atoms = frames.layout.atoms;
  const auto* const entries = reinterpret_cast<const NeighborEntry*>(rows.entries.data);
  parallel_blocks(frames.total(), 256, [&](size_t begin, size_t end) {
    Mat3 cell;
    for (size_t i = begin; i < end; ++i) {
      if (i == begin || i % atoms == 0) {
        cell = given_cell(frames.cells.data, frames.layout, i / atoms);
      }
      write_row_vectors(cell, frames.positions.data, frames.layout, i, entries + rows.starts[i],
                        rows.starts[i + 1] - rows.starts[i], vectors + rows.starts[i]);
    }
  });
}

}  // namespace

class NeighborSearch::State {
 public:
  explicit State(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  template <class Real, class Options>
  NeighborRows find_in_batch(const Structures<Real>& structures, const Options& options) {
    begin(job_for(options), true);
    if (job_.skin > 0 || job_.keep_on_device) {
      throw InputError("a batch of unequal structures has no Verlet list, and stays on the host");
    }
    engine_->on_cpu([&] { rows_ = batch_.run(structures, options.search.mask, job_); });
    return rows_;
  }

  Array<const double> vectors() {
    if (is_running_ || rows_.starts.size == 0) throw InputError("there is no finished list");
    if (rows_.entries.is_on_device) {
      Array<const double> found;
      on_either([&](const Queue&) {
        found = on_device_->vectors();
        return true;
      });
      return found;
    }
    if (job_.frames.is_on_device()) {
      throw InputError("with the input on a device, the vectors need keep_on_device");
    }
    Vec3* const vectors = vectors_.resize(rows_.entries.size).data();
    engine_->on_cpu([&] {
      is_batch_ ? batch_.write_vectors(vectors) : write_vectors(job_.frames, rows_, vectors);
    });
    return {reinterpret_cast<const double*>(vectors), 3 * vectors_.size()};
  }

  template <class Real, class Options>
  void start(const Frames<Real>& frames, const Options& options) {
    SearchJob job = job_for(options);
    job.frames = AnyFrames(frames, options.search.mask);
    begin(job, false);
    on_either([&](const Queue& queue) {
      if (!on_device_) on_device_ = std::make_unique<DeviceSearch>(queue);
      is_running_ = on_device_->start(job_);
      if (!is_running_ && needs_device()) {
        throw InputError("the list would not fit in the device's memory: ask for fewer neighbours");
      }
      return is_running_;
    });
  }
  bool is_done() {
    bool has_ended = true;
    if (is_running_) {
      on_either([&](const Queue&) {
        has_ended = on_device_->is_done();
        return true;
      });
    }
    return has_ended;
  }
  NeighborRows queued() const { return is_running_ ? on_device_->queued() : rows_; }
  NeighborRows finish() {
    if (std::exchange(is_running_, false)) {
      on_either([&](const Queue&) {
        rows_ = on_device_->finish();
        return true;
      });
    }
    return rows_;
  }
  const Engine& engine() const { return *engine_; }
  std::string device() const { return is_batch_ ? "cpu" : engine_->last_backend(); }

 private:
  void begin(const SearchJob& job, bool is_batch) {
    job_ = job;
    rows_ = {};
    is_running_ = false;
    is_batch_ = is_batch;
  }
  bool needs_device() const { return job_.frames.is_on_device() || job_.keep_on_device; }
  // Runs `work` on the device. If the device fails or declines, the CPU does the whole job.
  void on_either(const std::function<bool(const Queue&)>& work) {
    if (engine_->attempt(neighbors_trial(), needs_device(), work)) return;
    on_device_.reset();
    is_running_ = false;
    engine_->on_cpu([&] { rows_ = on_cpu_.run(job_); });
  }

  std::shared_ptr<Engine> engine_;
  CpuSearch on_cpu_;
  std::unique_ptr<DeviceSearch> on_device_;
  SearchJob job_;
  BatchSearch batch_;
  bool is_running_ = false, is_batch_ = false;
  NeighborRows rows_;
  Scratch<Vec3> vectors_;
};

NeighborSearch::NeighborSearch(const Execution& execution)
    : NeighborSearch(std::make_shared<Engine>(execution)) {}
NeighborSearch::NeighborSearch(std::shared_ptr<Engine> engine)
    : state_(std::make_unique<State>(std::move(engine))) {}
NeighborSearch::NeighborSearch(NeighborSearch&&) noexcept = default;
NeighborSearch& NeighborSearch::operator=(NeighborSearch&&) noexcept = default;
NeighborSearch::~NeighborSearch() = default;

template <class Real>
void NeighborSearch::start(const Frames<Real>& frames, const NearestOptions& options) {
  state_->start(frames, options);
}
template <class Real>
void NeighborSearch::start(const Frames<Real>& frames, const PairOptions& options) {
  state_->start(frames, options);
}
template <class Real>
NeighborRows NeighborSearch::find_in_batch(const Structures<Real>& structures,
                                           const NearestOptions& options) {
  return state_->find_in_batch(structures, options);
}
template <class Real>
NeighborRows NeighborSearch::find_in_batch(const Structures<Real>& structures,
                                           const PairOptions& options) {
  return state_->find_in_batch(structures, options);
}

template NeighborRows NeighborSearch::find_in_batch(const Structures<float>&,
                                                    const NearestOptions&);
template NeighborRows NeighborSearch::find_in_batch(const Structures<double>&,
                                                    const NearestOptions&);
template NeighborRows NeighborSearch::find_in_batch(const Structures<float>&, const PairOptions&);
template NeighborRows NeighborSearch::find_in_batch(const Structures<double>&, const PairOptions&);
template void NeighborSearch::start(const Frames<float>&, const NearestOptions&);
template void NeighborSearch::start(const Frames<double>&, const NearestOptions&);
template void NeighborSearch::start(const Frames<float>&, const PairOptions&);
template void NeighborSearch::start(const Frames<double>&, const PairOptions&);

Array<const double> NeighborSearch::vectors() { return state_->vectors(); }
bool NeighborSearch::is_done() { return state_->is_done(); }
NeighborRows NeighborSearch::queued() const { return state_->queued(); }
NeighborRows NeighborSearch::finish() { return state_->finish(); }
std::string NeighborSearch::device() const { return state_->device(); }
std::string NeighborSearch::warning() const { return state_->engine().warning(); }

}  // namespace harker
