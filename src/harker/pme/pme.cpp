#include "harker/pme/pme.h"

#include <fmt/core.h>

#include "harker/pme/cpu_pme.h"
#include "harker/pme/device_pme.h"
#include "harker/pme/pme_trial.h"
#include "harker/pme/slab.h"

namespace harker {
namespace {

template <class Real>
bool has_device_arrays(const PmeRequest<Real>& request) {
  return request.frames.positions.is_on_device || request.frames.cells.is_on_device ||
         request.charges.is_on_device || request.forces.is_on_device ||
         request.potentials.is_on_device;
}

template <class Real>
void check_request(const PmeRequest<Real>& request, const ExclusionList& exclusions) {
  const Frames<Real>& frames = request.frames;
  const size_t atoms = atoms_in(frames.positions.size, frames.cells.size, frames.count);
  const size_t total = atoms * frames.count;
  if (std::ranges::count(frames.periodic, true) < 2) {
    throw InputError("the Ewald sum needs a cell that is periodic along two or three axes");
  }
  if (request.charges.size != atoms && request.charges.size != total) {
    throw InputError(fmt::format("there are {} charges for {} atoms", request.charges.size, atoms));
  }
  if ((request.forces.size != 0 && request.forces.size != 3 * total) ||
      (request.potentials.size != 0 && request.potentials.size != total)) {
    throw InputError(
        "the forces need three numbers for each atom of all frames, and the potentials one");
  }
  if (exclusions.atoms() > atoms) {
    throw InputError(fmt::format("a pair names atom {}, but there are {}, counted from 0",
                                 exclusions.atoms() - 1, atoms));
  }
}

PmeTotals unpacked(const PackedTotals& t) {
  return {t[0], {{{t[1], t[4], t[5]}, {t[4], t[2], t[6]}, {t[5], t[6], t[3]}}}};
}

}  // namespace

template <class Real>
class Pme<Real>::State {
 public:
  State(const PmeParameters& parameters, const PmeOptions& options, std::shared_ptr<Engine> engine)
      : engine_(std::move(engine)),
        setup_{parameters, options, MeshSetup<Real>(parameters, !options.mesh_only)} {}

  void set_pairs(const Array<const ScaledPair>& pairs) {
    is_loaded_ = false;
    setup_.exclusions = ExclusionList(pairs);
    if (on_device_) on_device_->invalidate_exclusions();
  }

  void load(const PmeRequest<Real>& request) {
    is_loaded_ = false;
    check_request(request, setup_.exclusions);
    request_ = request;
    slabs_.clear();
    if (is_slab(request.frames.periodic)) add_vacuum();
    started_ = 0;
    is_loaded_ = is_on_device_ = true;
    on_device([&](const Queue& queue) {
      if (!on_device_) on_device_ = std::make_unique<DevicePme<Real>>(setup_, queue, *engine_);
      on_device_->load(request_);
    });
  }

  void start(PmeStage last) {
    const int end = request_.frames.count > 1 ? kStageCount : static_cast<int>(last) + 1;
    if (is_loaded_ && end <= started_) return;
    const bool is_started = on_device([&](const Queue&) {
      run_stages(*on_device_, started_, end);
      if (end == kStageCount) on_device_->fetch();
    });
    if (!is_started) on_cpu([&] { run_stages(*on_cpu_, started_, end); });
    started_ = end;
  }

  bool is_done(PmeStage stage) {
    bool has_ended = true;
    if (static_cast<int>(stage) >= started_) return false;
    if (is_loaded_) {
      on_device([&](const Queue&) { has_ended = on_device_->end_of(stage).is_done(); });
    }
    return has_ended;
  }

  void wait(PmeStage stage) {
    start(stage);
    on_device([&](const Queue&) { on_device_->end_of(stage).wait(); });
  }

  std::vector<PmeTotals> finish() {
    start(PmeStage::direct);
    std::vector<PackedTotals> totals;
    if (!on_device([&](const Queue&) { totals = on_device_->finish(seconds_); })) {
      totals = on_cpu_->totals();
      seconds_ = on_cpu_->seconds();
    }
    is_loaded_ = false;
    for (size_t i = 0; i < slabs_.size(); ++i) {
      totals[i] += slabs_[i].correct(request_, i, setup_.parameters);
    }
    std::vector<PmeTotals> frames(request_.energy_and_virial ? totals.size() : 0);
    for (size_t i = 0; i < frames.size(); ++i) frames[i] = unpacked(totals[i]);
    return frames;
  }

  const StageSeconds& seconds() const { return seconds_; }
  const Engine& engine() const { return *engine_; }

 private:
  // Turns a request for slabs into one for their tall cells.
  void add_vacuum() {
    if (has_device_arrays(request_) || setup_.options.mesh_only) {
      throw InputError("a slab needs the whole sum, and its arrays in the host's memory");
    }
    const AnyFrames frames(request_.frames);
    tall_cells_.clear();
    for (size_t frame = 0; frame < request_.frames.count; ++frame) {
      const Mat3 cell = slabs_.emplace_back(frames, frame).cell_for(setup_.parameters);
      for (int n = 0; n < 9; ++n) tall_cells_.push_back(static_cast<Real>(cell.rows[n / 3][n % 3]));
    }
    request_.frames.cells = tall_cells_;
    request_.frames.periodic = {true, true, true};
  }

  // Frames share one grid, so each passes through all the reciprocal-space stages before the next.
  // The real-space stage takes the whole batch at once.
  template <class Backend>
  void run_stages(Backend& backend, int first, int end) {
    constexpr int kDirect = kStageCount - 1;
    for (size_t frame = 0; frame < request_.frames.count; ++frame) {
      for (int stage = first; stage < std::min(end, kDirect); ++stage) {
        backend.run(static_cast<PmeStage>(stage), frame);
      }
    }
    const bool has_direct = first <= kDirect && end > kDirect && !setup_.options.mesh_only;
    if (has_direct) backend.run(PmeStage::direct, 0);
  }

  // Runs `work` on the loaded request, and unloads the request if `work` throws.
  void guarded(const std::function<void()>& work) {
    if (!std::exchange(is_loaded_, false)) throw InputError("no request has been loaded");
    work();
    is_loaded_ = true;
  }

  void on_cpu(const std::function<void()>& work) {
    guarded([&] { engine_->on_cpu(work); });
  }

  // Returns false if the request is on the CPU. If it moves there now, the CPU first repeats the
  // stages that had been started.
  bool on_device(const std::function<void(const Queue&)>& work) {
    const bool was_on_device = is_on_device_;
    guarded([&] {
      is_on_device_ = was_on_device && engine_->attempt(pme_trial(), has_device_arrays(request_),
                                                        [&](const Queue& queue) {
                                                          work(queue);
                                                          return true;
                                                        });
    });
    if (was_on_device && !is_on_device_) {
      on_device_.reset();
      on_cpu([&] {
        if (!on_cpu_) on_cpu_ = std::make_unique<CpuPme<Real>>(setup_);
        on_cpu_->load(request_);
        run_stages(*on_cpu_, 0, started_);
      });
    }
    return is_on_device_;
  }

  std::shared_ptr<Engine> engine_;
  PmeSetup<Real> setup_;
  std::unique_ptr<CpuPme<Real>> on_cpu_;
  std::unique_ptr<DevicePme<Real>> on_device_;
  PmeRequest<Real> request_;
  std::vector<Slab> slabs_;
  std::vector<Real> tall_cells_;
  bool is_loaded_ = false, is_on_device_ = false;
  int started_ = 0;
  StageSeconds seconds_{};
};

template <class Real>
Pme<Real>::Pme(const PmeParameters& parameters, const PmeOptions& options)
    : Pme(parameters, options, std::make_shared<Engine>(options.execution)) {}
template <class Real>
Pme<Real>::Pme(const PmeParameters& parameters, const PmeOptions& options,
               std::shared_ptr<Engine> engine) {
  check_parameters(parameters, options.mesh_only);
  state_ = std::make_unique<State>(parameters, options, std::move(engine));
}
template <class Real>
Pme<Real>::Pme(Pme&&) noexcept = default;
template <class Real>
Pme<Real>& Pme<Real>::operator=(Pme&&) noexcept = default;
template <class Real>
Pme<Real>::~Pme() = default;

template <class Real>
void Pme<Real>::set_pairs(const Array<const ScaledPair>& pairs) {
  state_->set_pairs(pairs);
}
template <class Real>
void Pme<Real>::load(const PmeRequest<Real>& request) {
  state_->load(request);
}
template <class Real>
void Pme<Real>::start(PmeStage last) {
  state_->start(last);
}
template <class Real>
bool Pme<Real>::is_done(PmeStage stage) {
  return state_->is_done(stage);
}
template <class Real>
void Pme<Real>::wait(PmeStage stage) {
  state_->wait(stage);
}
template <class Real>
std::vector<PmeTotals> Pme<Real>::finish() {
  return state_->finish();
}
template <class Real>
double Pme<Real>::seconds(PmeStage stage) const {
  return state_->seconds().at(static_cast<int>(stage));
}
template <class Real>
std::string Pme<Real>::device() const {
  return state_->engine().last_backend();
}
template <class Real>
std::string Pme<Real>::warning() const {
  return state_->engine().warning();
}

template class Pme<float>;
template class Pme<double>;

}  // namespace harker
