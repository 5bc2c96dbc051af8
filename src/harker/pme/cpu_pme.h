#pragma once

#include "harker/core/progress.h"
#include "harker/pme/cpu_direct.h"
#include "harker/pme/cpu_mesh.h"
#include "harker/pme/stages.h"

namespace harker {

/// Pme on the CPU, where each stage runs synchronously.
template <class Real>
class CpuPme {
 public:
  explicit CpuPme(const PmeSetup<Real>& setup)
      : setup_(setup), mesh_(setup.mesh, setup.options.measure_plans) {}

  void load(const PmeRequest<Real>& request) {
    request_ = request;
    totals_.assign(request.frames.count, {});
    seconds_ = {};
  }
  void run(PmeStage stage, size_t frame) {
    const Stopwatch stopwatch;
    switch (stage) {
      case PmeStage::spread:
        cell_ = MeshCell::of(request_.frames, frame);
        mesh_.spread(request_, frame, cell_);
        break;
      case PmeStage::transform:
        mesh_.grid().forward();
        break;
      case PmeStage::solve:
        totals_[frame] = mesh_.solve(cell_, request_.energy_and_virial);
        break;
      case PmeStage::transform_back:
        mesh_.grid().backward();
        break;
      case PmeStage::gather:
        mesh_.gather(request_, frame, cell_);
        break;
      case PmeStage::direct:
        add_direct_parts();
    }
    seconds_[static_cast<int>(stage)] += stopwatch.seconds();
  }
  const std::vector<PackedTotals>& totals() const { return totals_; }
  const StageSeconds& seconds() const { return seconds_; }

 private:
  void add_direct_parts() {
    CpuDirect& direct = direct_ ? *direct_ : direct_.emplace(setup_.parameters);
    for (size_t frame = 0; frame < totals_.size(); ++frame) {
      totals_[frame] += direct.add(request_, frame, setup_.exclusions);
    }
  }

  const PmeSetup<Real>& setup_;
  CpuMesh<Real> mesh_;
  std::optional<CpuDirect> direct_;
  PmeRequest<Real> request_;
  MeshCell cell_;
  std::vector<PackedTotals> totals_;
  StageSeconds seconds_{};
};

}  // namespace harker
