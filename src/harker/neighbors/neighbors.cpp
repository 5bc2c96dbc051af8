#include "harker/neighbors/neighbors.h"

#include "harker/neighbors/cpu_search.h"
#include "harker/neighbors/device_search.h"

namespace harker {
namespace {

template <class Real>
SearchJob job_for(const Frames<Real>& frames, const SearchOptions& options) {
  if (!(options.bin_size >= 0)) {
    throw InputError("the bin size must be positive, or 0 to have it chosen");
  }
  return {.frames = AnyFrames(frames, options.mask),
          .bin_size = options.bin_size,
          .keep_on_device = options.keep_on_device};
}

}  // namespace

class NeighborSearch::State {
 public:
  explicit State(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  void start(const SearchJob& job) {
    job_ = job;
    rows_ = {};
    is_running_ = false;
    on_either([&](const Queue& queue) {
      if (!queue.device().can_run(neighbors_program)) return false;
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

 private:
  bool needs_device() const { return job_.frames.is_on_device() || job_.keep_on_device; }
  // Runs `work` on the device. If the device fails or declines, the CPU does the whole job.
  void on_either(const std::function<bool(const Queue&)>& work) {
    if (engine_->attempt(needs_device(), work)) return;
    is_running_ = false;
    engine_->on_cpu([&] { rows_ = on_cpu_.run(job_); });
  }

  std::shared_ptr<Engine> engine_;
  CpuSearch on_cpu_;
  std::unique_ptr<DeviceSearch> on_device_;
  SearchJob job_;
  bool is_running_ = false;
  NeighborRows rows_;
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
  if (options.k < 1) throw InputError("k must be at least 1");
  SearchJob job = job_for(frames, options.search);
  job.query.k = options.k;
  state_->start(job);
}

template <class Real>
void NeighborSearch::start(const Frames<Real>& frames, const PairOptions& options) {
  const bool is_valid =
      options.cutoff > 0 && options.skin >= 0 && options.cutoff + options.skin < 1e15;
  if (!is_valid) {
    throw InputError("the cut-off must be positive and finite, and the skin not negative");
  }
  SearchJob job = job_for(frames, options.search);
  job.query = {rounded_length(options.cutoff + options.skin), 0, options.half ? 1 : 0};
  job.cutoff = options.cutoff;
  job.skin = options.skin;
  state_->start(job);
}

template void NeighborSearch::start(const Frames<float>&, const NearestOptions&);
template void NeighborSearch::start(const Frames<double>&, const NearestOptions&);
template void NeighborSearch::start(const Frames<float>&, const PairOptions&);
template void NeighborSearch::start(const Frames<double>&, const PairOptions&);

bool NeighborSearch::is_done() { return state_->is_done(); }
NeighborRows NeighborSearch::queued() const { return state_->queued(); }
NeighborRows NeighborSearch::finish() { return state_->finish(); }
std::string NeighborSearch::device() const { return state_->engine().last_backend(); }
std::string NeighborSearch::warning() const { return state_->engine().warning(); }

}  // namespace harker
