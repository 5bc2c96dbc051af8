// Smooth particle-mesh Ewald (Essmann et al. 1995, J. Chem. Phys. 103, 8577), with a tin-foil
// boundary. With f = kCoulomb, the splitting parameter alpha and the cell's volume V, the energy is
// the sum of
//
//   real space        f/2 sum_i,j,n q_i q_j erfc(alpha r) / r, over images n within the cut-off
//   reciprocal space  f/(2 pi V) sum_m exp(-pi^2 m^2 / alpha^2) |S(m)|^2 / m^2, over m != 0
//   self term         -f alpha / sqrt(pi) sum_i q_i^2
//   exclusions        f sum (scale - 1) q_i q_j / r, over the ScaledPairs
//   background        -f pi (sum_i q_i)^2 / (2 V alpha^2), which neutralises a net charge
//
// where S(m) = sum_j q_j exp(2 pi i m.r_j) comes from B-splines on a grid. Units are angstroms,
// elementary charges and kJ/mol. This header is installed, and docs/periodic.md is its manual.
// tests/pme/pme_test.cpp compares every back end with a plain Ewald sum.
#pragma once

#include <cstdint>
#include <vector>

#include "harker/periodic/frames.h"

namespace harker {

/// 1 / (4 pi epsilon_0), in kJ/mol angstrom / e^2 (CODATA 2018).
inline constexpr double kCoulomb = 1389.35457644;

struct PmeParameters {
  /// The Ewald splitting parameter in 1/angstrom (Essmann's beta), and the real-space cut-off,
  /// which may exceed half the cell.
  double alpha = 0, cutoff = 0;
  /// Grid points along a, b and c, each at least `order`. Products of 2, 3, 5 and 7 are fastest.
  std::array<int, 3> grid{};
  /// The order of the B-splines, from 4 (cubic) to 8.
  int order = 0;
};

/// Two atoms, counted from 0, whose Coulomb interaction at the minimum image (and only there) is
/// multiplied by `scale`: 0 for an exclusion, or a force field's factor for a 1-4 pair.
struct ScaledPair {
  int32_t i = 0, j = 0;
  double scale = 0;
};

struct PmeOptions {
  /// Computes only the reciprocal-space sum, for a code with its own short-range kernel. The
  /// cut-off and the scaled pairs are not used, and there is no self term or background.
  bool mesh_only = false;
  /// The device spreads and gathers, and the CPU does the FFTs and the convolution.
  bool fft_on_cpu = false;
  /// FFTW_MEASURE: faster CPU transforms, for a slower set-up and roundings that vary between runs.
  bool measure_plans = false;
  Execution execution;
};

/// One evaluation. Atoms, charges and cells may all change from one request to the next.
template <class Real>
struct PmeRequest {
  /// Three axes must be periodic, or two for a slab. A slab is summed with vacuum along its open
  /// axis, which the grid spans too, and Yeh and Berkowitz's correction. Its arrays must be in host
  /// memory, and it needs the whole sum.
  Frames<Real> frames;
  /// One for each atom of a frame, shared by the batch, or one for each atom of every frame.
  Array<const Real> charges;
  /// Outputs for each atom of every frame: fx fy fz in kJ/mol/angstrom, and the potential dE/dq_i
  /// in kJ/mol/e. Leave either empty if it is not wanted.
  Array<Real> forces, potentials;
  /// Adds to `forces` and `potentials`, and does not overwrite them.
  bool add = false;
  bool energy_and_virial = false;
};

struct PmeTotals {
  double energy = 0;
  /// W = -dE/d(strain) in kJ/mol, so W / V is the contribution to the pressure tensor. For the
  /// whole sum, trace W = E.
  std::array<std::array<double, 3>, 3> virial{};
};

/// In order: charge spreading, forward FFT, convolution with the influence function, inverse FFT,
/// force gathering, and the real-space (direct) sum with the exclusions and the self term.
enum class PmeStage : uint8_t { spread, transform, solve, transform_back, gather, direct };

/// Real, float or double, is the precision of the arrays and the grid; the real-space sum is always
/// in double. Keep one for a whole run: it reuses its workspace and FFT plans. Equal requests give
/// equal bits. Only one thread may use it at a time. Bad input throws InputError. If the device
/// fails, the CPU redoes the request and warning() says so; but if any array is in that device's
/// memory, the call throws DeviceFault.
template <class Real>
class Pme {
 public:
  explicit Pme(const PmeParameters& parameters, const PmeOptions& options = {});
  Pme(const PmeParameters& parameters, const PmeOptions& options, std::shared_ptr<Engine> engine);
  Pme(Pme&&) noexcept;
  Pme& operator=(Pme&&) noexcept;
  ~Pme();

  /// Replaces the exclusions and scaled pairs, and drops any loaded request. The array is in host
  /// memory, and is copied. A pair may be repeated, but only with the same scale.
  void set_pairs(const Array<const ScaledPair>& pairs);

  /// Evaluates and waits. Returns each frame's totals if energy_and_virial is set, or else none.
  std::vector<PmeTotals> compute(const PmeRequest<Real>& request) {
    load(request);
    return finish();
  }

  /// Begins a request in stages. Its arrays must stay unchanged until finish().
  void load(const PmeRequest<Real>& request);
  /// Starts the remaining stages up to and including `last`; for a batch, all stages. The CPU does
  /// them at once, and a device returns before they are done.
  void start(PmeStage last = PmeStage::direct);
  /// Polls without blocking. A stage that has not been started is not done.
  bool is_done(PmeStage stage = PmeStage::direct);
  /// Starts the stages up to this one if need be, and waits for them.
  void wait(PmeStage stage);
  /// Runs the remaining stages, waits, and returns as compute() does. Host outputs are valid after
  /// it; device outputs are valid in stream order once all stages have been started.
  std::vector<PmeTotals> finish();
  /// The time that a stage took in the last finished request.
  double seconds(PmeStage stage) const;

  /// Where the last request ran: "cpu", "cuda" or "opencl".
  std::string device() const;
  /// Says how the device failed; empty if it has not.
  std::string warning() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

struct PmeChoice {
  PmeParameters parameters;
  /// r.m.s. force error / r.m.s. force with these parameters, measured in double precision.
  double error = 0;
};

/// Chooses the fastest parameters whose relative errors in the forces (r.m.s.) and the energy are
/// within the tolerance, which is 1e-10 to 0.1. It starts from analytical estimates, checks them on
/// this one frame against a much more accurate sum, and tightens them until they pass. Non-zero
/// fields of `fixed` are kept even if the tolerance is then missed, so check PmeChoice::error. The
/// arrays are in host memory.
PmeChoice choose_pme_parameters(const Frames<double>& frame, const Array<const double>& charges,
                                const Array<const ScaledPair>& pairs, double tolerance,
                                const PmeParameters& fixed = {}, int threads = 0);

}  // namespace harker
