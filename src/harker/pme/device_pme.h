#pragma once

#include "harker/device/device_fft.h"
#include "harker/neighbors/device_bvh.h"
#include "harker/pme/cpu_mesh.h"
#include "harker/pme/stages.h"

namespace harker {

extern const Program single_mesh_program, double_mesh_program, direct_program;

/// Pme on a device. The host waits only in finish(), and in the stages that fft_on_cpu gives it.
template <class Real>
class DevicePme {
 public:
  DevicePme(const PmeSetup<Real>& setup, const Queue& queue, const Engine& engine);

  void invalidate_exclusions() { has_exclusions_ = false; }
  void load(const PmeRequest<Real>& request);
  void run(PmeStage stage, size_t frame);
  /// Queues the download of the results, after the last stage.
  void fetch();
  /// The event that ends the latest started stage up to this one.
  Event end_of(PmeStage stage) const;
  std::vector<PackedTotals> finish(StageSeconds& seconds);

 private:
  /// Forces or potentials: written in the caller's device memory, or else staged for the host.
  class Output {
   public:
    explicit Output(const Queue& queue) : staged_(queue) {}
    /// Returns the output mode for the kernels.
    int32_t open(const Array<Real>& array, bool add) {
      array_ = array;
      add_ = add;
      span_ = is_staged() ? staged_.reserve(array.size)
                          : DeviceSpan<Real>{array.size != 0 ? array.data : nullptr, array.size};
      if (array.size == 0) return kOutputSkip;
      return add && array.is_on_device ? kOutputAdd : kOutputSet;
    }
    DeviceSpan<Real> span() const { return span_; }
    void fetch() {
      if (is_staged()) staged_.fetch();
    }
    void deliver() const {
      if (!is_staged()) return;
      const auto values = staged_.read();
      for (size_t i = 0; i < values.size(); ++i) {
        array_[i] = add_ ? array_[i] + values[i] : values[i];
      }
    }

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
    /// Set for a stage that ran on the CPU.
    std::optional<double> seconds;
  };

  FrameOffsets offsets_of(size_t frame) const;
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
  Buffer<Real> splines_, deconvolution_, own_grid_;
  Buffer<int64_t> sums_;
  std::optional<DeviceFft<Real>> fft_;
  /// Set with fft_on_cpu, when the grid travels through shared_grid_.
  std::optional<CpuMesh<Real>> on_cpu_;
  Staged<Real> shared_grid_{queue_};
  DeviceSpan<Real> grid_;

  DeviceInput<Real> position_input_{queue_}, cell_input_{queue_}, charge_input_{queue_};
  Output forces_{queue_}, potentials_{queue_};
  Staged<KernelStatus> status_{queue_};
  Staged<Real> mesh_totals_{queue_};
  Staged<double> direct_totals_{queue_};
  DeviceBvh bvh_;
  Buffer<uint32_t> exclusion_starts_;
  Buffer<Exclusion> exclusions_;
  bool has_exclusions_ = false;

  PmeRequest<Real> request_;
  size_t atoms_ = 0;
  DeviceSpan<const Real> positions_, cells_, charges_;
  OutputModes modes_{};
  std::vector<PackedTotals> totals_;
  std::vector<Timed> timed_;
  Event fetched_;
};

}  // namespace harker
