#pragma once

#include "harker/device/device_fft.h"
#include "harker/neighbors/device_forest.h"
#include "harker/pme/cpu_mesh.h"
#include "harker/pme/stages.h"

namespace harker {

/// Pme on a device. Only the stages that are left to the CPU wait, and finish().
template <class Real>
class DevicePme {
 public:
  static bool can_run(const Device& device, const PmeOptions& options);
  DevicePme(const PmeSetup<Real>& setup, const Queue& queue, const Engine& engine);

  void forget_partners() { has_partners_ = false; }
  void load(const PmeRequest<Real>& request);
  void run(PmeStage stage, size_t frame);
  /// After the last stage: starts the results on their way to the host.
  void fetch();
  /// The end of the last stage so far that is no later than this one.
  Event end_of(PmeStage stage) const;
  std::vector<MeshTotals> finish(StageSeconds& seconds);

 private:
  /// Forces or potentials: the caller's own device memory, or else a buffer for the host.
  class Output {
   public:
    explicit Output(const Queue& queue) : staged_(queue) {}
    /// Returns the kernels' mode.
    int32_t open(const Array<Real>& array, bool add);
    DeviceSpan<Real> span() const { return span_; }
    void fetch();
    void deliver() const;

   private:
    bool is_staged() const { return array_.size != 0 && !array_.is_on_device; }

    Staged<Real> staged_;
    Array<Real> array_;
    bool add_ = false;
    DeviceSpan<Real> span_;
  };
  struct Timed {
    PmeStage stage;
    Event begin, end;
    /// Of a stage that the CPU did.
    std::optional<double> seconds;
  };

  FramePlace place_of(size_t frame) const;
  void spread(size_t frame);
  void solve(size_t frame);
  void run_on_cpu(CpuMesh<Real>& mesh, PmeStage stage, size_t frame);
  void run_on_device(PmeStage stage, size_t frame);
  void sum_directly();

  const PmeSetup<Real>& setup_;
  Queue queue_;
  const Engine& engine_;
  MeshLayout layout_;
  size_t solve_groups_;
  Buffer<Real> splines_, sharpening_, own_grid_;
  Buffer<int64_t> sums_;
  std::optional<DeviceFft<Real>> fft_;
  /// With the transforms on the CPU.
  std::optional<CpuMesh<Real>> on_cpu_;
  Staged<Real> shared_grid_{queue_};
  DeviceSpan<Real> grid_;

  DeviceInput<Real> position_input_{queue_}, cell_input_{queue_}, charge_input_{queue_};
  Output forces_{queue_}, potentials_{queue_};
  Staged<Findings> findings_{queue_};
  Staged<Real> mesh_totals_{queue_};
  Staged<double> direct_totals_{queue_};
  DeviceForest forest_;
  Buffer<uint32_t> partner_starts_;
  Buffer<Partner> partners_;
  bool has_partners_ = false;

  PmeRequest<Real> request_;
  size_t atoms_ = 0;
  DeviceSpan<const Real> positions_, cells_, charges_;
  OutputModes modes_{};
  std::vector<MeshTotals> totals_;
  std::vector<Timed> timed_;
  Event fetched_;
};

}  // namespace harker
