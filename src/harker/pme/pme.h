// Smooth particle-mesh Ewald (Essmann et al. 1995, J. Chem. Phys. 103, 8577), with a tin-foil
// boundary and a neutralising background. This header is installed; docs/periodic.md is its manual.
// Units are angstroms, elementary charges and kJ/mol. tests/pme_test.cpp holds it to a direct Ewald
// sum.
#pragma once

#include <cstdint>
#include <vector>

#include "harker/periodic/frames.h"

namespace harker {

/// In kJ/mol angstrom / e^2 (CODATA 2018).
inline constexpr double kCoulomb = 1389.35457644;

struct PmeParameters {
  /// The direct part is erfc(alpha r) / r, out to the cut-off.
  double alpha = 0, cutoff = 0;
  /// Along a, b and c. Products of 2, 3, 5 and 7 are fastest.
  std::array<int, 3> grid{};
  /// Of the splines: 4 to 8.
  int order = 0;
};

/// Two atoms whose direct interaction, at their nearest images, is scaled. 0 excludes it.
struct ScaledPair {
  int32_t i = 0, j = 0;
  double scale = 0;
};

struct PmeOptions {
  /// Only the mesh part: no direct sum, scaled pairs, self term or background.
  bool mesh_only = false;
  /// The device spreads and gathers, and the CPU transforms and solves.
  bool fft_on_cpu = false;
  /// Faster transforms on the CPU, for a slower set-up and roundings that may differ between runs.
  bool measure_plans = false;
  Execution execution;
};

/// Atoms, charges and cells may all change from one request to the next.
template <class Real>
struct PmeRequest {
  Frames<Real> frames;
  /// One for each atom of a frame, or of all frames.
  Array<const Real> charges;
  /// Three numbers and one for each atom of all frames. Either may be empty.
  Array<Real> forces, potentials;
  /// Whether those two are added to, and not set.
  bool add = false;
  bool energy_and_virial = false;
};

struct PmeTotals {
  double energy = 0;
  /// Minus the energy's derivative by strain. For the whole sum its trace is the energy.
  std::array<std::array<double, 3>, 3> virial{};
};

enum class PmeStage : uint8_t { spread, transform, solve, transform_back, gather, direct };

/// Real, which is float or double, is the precision of the mesh; the direct part is in double.
/// Keeps its workspace from call to call, and gives the same bits each time. For one thread at a
/// time. Bad input is an InputError. If a device fails the CPU takes over; with arrays in that
/// device's memory it is a DeviceFault.
template <class Real>
class Pme {
 public:
  explicit Pme(const PmeParameters& parameters, const PmeOptions& options = {});
  Pme(const PmeParameters& parameters, const PmeOptions& options, std::shared_ptr<Engine> engine);
  Pme(Pme&&) noexcept;
  Pme& operator=(Pme&&) noexcept;
  ~Pme();

  /// For all later requests. A pair may be listed again, but not with another scale.
  void set_pairs(const Array<const ScaledPair>& pairs);

  /// Returns each frame's totals, if they were asked for.
  std::vector<PmeTotals> compute(const PmeRequest<Real>& request) {
    load(request);
    return finish();
  }

  /// Begins a request, whose arrays must stay as they are until finish().
  void load(const PmeRequest<Real>& request);
  /// Starts the stages that are still to do, up to this one; for several frames, all. A device
  /// returns before they are done.
  void start(PmeStage last = PmeStage::direct);
  bool is_done(PmeStage stage = PmeStage::direct);
  void wait(PmeStage stage);
  /// Does what is left and waits. Outputs in host memory are written by now, and those in device
  /// memory were as soon as their stream came to it.
  std::vector<PmeTotals> finish();
  /// Of the last finished request.
  double seconds(PmeStage stage) const;

  /// "cpu", "cuda" or "opencl", for the last request.
  std::string device() const;
  /// Empty unless the device has failed.
  std::string warning() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

struct PmeChoice {
  PmeParameters parameters;
  /// The forces' relative RMS error with these, as measured in double precision.
  double error = 0;
};

/// The cheapest parameters that hold the forces' relative RMS error within the tolerance, and the
/// energy's too. It estimates them, checks them on this one frame against a much closer sum, and
/// tightens them until they pass. Those of `fixed` that are not zero are kept, even if the
/// tolerance is then missed. The arrays are in host memory.
PmeChoice choose_pme_parameters(const Frames<double>& frame, const Array<const double>& charges,
                                const Array<const ScaledPair>& pairs, double tolerance,
                                const PmeParameters& fixed = {}, int threads = 0);

}  // namespace harker
