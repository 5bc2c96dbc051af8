// The choice of PME parameters. The analytical error estimates assume uncorrelated charges, which a
// crystal, a molecule or a droplet does not have, so each choice is checked on the frame itself.
#include "harker/core/random.h"
#include "harker/periodic/any_frames.h"
#include "harker/pme/error_estimate.h"
#include "harker/pme/mesh_math.h"

namespace harker {
namespace {

// Forces that cancel, as in a perfect crystal, have no relative error. The error is then relative
// to this fraction of the force between neighbouring charges, or 10 times it of their energy.
constexpr double kCancellationFloor = 1e-3;
// Below about this relative error, rounding outweighs the gain from tighter parameters.
constexpr double kMinTolerance = 1e-10;

// The reference sum aims at an error this many times smaller than that of the trial it judges.
constexpr double kReferenceGain = 30;
// The reference's smallest aim, relative to the typical force. It is near the rounding of doubles.
constexpr double kMinReferenceError = 1e-13;
// A choice must meet this fraction of the tolerance, which leaves room for the reference's own
// error and for later frames.
constexpr double kToleranceMargin = 0.8;
constexpr int kMaxTightenings = 6;

struct TrialResult {
  std::vector<double> forces;
  double energy = 0;
};

std::vector<double> sample_distances(const AnyFrames& frame) {
  const PeriodicCell cell = frame.cell(0);
  const size_t atoms = frame.layout.atoms;
  Random random(1);
  std::vector<double> distances;
  for (size_t n = 0; n < std::min<size_t>(20 * atoms, 100'000); ++n) {
    const WrappedAtom a = wrap_atom(&cell, frame.position(random.bits() % atoms), 0);
    const WrappedAtom b = wrap_atom(&cell, frame.position(random.bits() % atoms), 0);
    const Vec3 f = cell.reciprocal * (b.pos - a.pos);
    distances.push_back(
        combine_rows(cell.reduced, f.x - std::rint(f.x), f.y - std::rint(f.y), f.z - std::rint(f.z))
            .length());
  }
  std::ranges::sort(distances);
  return distances;
}

// Runs PME on one frame with trial parameters, and measures its errors.
class TrialSums {
 public:
  TrialSums(const Frames<double>& frame, const Array<const double>& charges,
            const Array<const ScaledPair>& pairs, int threads)
      : frame_(frame),
        charges_(charges),
        pairs_(pairs),
        engine_(std::make_shared<Engine>(Execution{.threads = threads})) {
    const AnyFrames any(frame);
    if (frame.count != 1 || any.is_on_device() || charges.is_on_device) {
      throw InputError("the parameters are chosen from one frame, in host memory");
    }
    system_ = {any.cell(0).given, std::max(1.0, 1.0 * any.layout.atoms)};
    for (const double charge : charges) {
      system_.sum_q2 += is_valid_charge(charge) ? square(charge) : 0;
    }
    if (system_.sum_q2 == 0) system_.sum_q2 = 1;
    system_.distances = sample_distances(any);
  }

  const ChargeSystem& system() const { return system_; }
  double typical_force() const {
    return kCoulomb * system_.sum_q2 / system_.atoms / square(system_.spacing());
  }
  double force_scale(const TrialResult& trial) const {
    return std::max(rms_difference(trial, {std::vector<double>(trial.forces.size())}),
                    kCancellationFloor * typical_force());
  }
  double force_error(const TrialResult& trial, const TrialResult& reference) const {
    return rms_difference(trial, reference) / force_scale(reference);
  }
  double energy_error(const TrialResult& trial, const TrialResult& reference) const {
    const double typical = kCoulomb * system_.sum_q2 / system_.spacing();
    return std::abs(trial.energy - reference.energy) /
           std::max(std::abs(reference.energy), 10 * kCancellationFloor * typical);
  }

  TrialResult run(const PmeParameters& parameters) const {
    Pme<double> pme(parameters, {}, engine_);
    pme.set_pairs(pairs_);
    TrialResult trial{std::vector<double>(frame_.positions.size)};
    trial.energy = pme.compute({frame_, charges_, trial.forces, {}, false, true})[0].energy;
    return trial;
  }

 private:
  double rms_difference(const TrialResult& a, const TrialResult& b) const {
    double sum = 0;
    for (size_t i = 0; i < a.forces.size(); ++i) sum += square(a.forces[i] - b.forces[i]);
    return std::sqrt(sum / system_.atoms);
  }

  Frames<double> frame_;
  Array<const double> charges_;
  Array<const ScaledPair> pairs_;
  std::shared_ptr<Engine> engine_;
  ChargeSystem system_;
};

}  // namespace

PmeChoice choose_pme_parameters(const Frames<double>& frame, const Array<const double>& charges,
                                const Array<const ScaledPair>& pairs, double tolerance,
                                const PmeParameters& fixed, int threads) {
  if (std::isnan(tolerance) || tolerance < kMinTolerance || tolerance > 0.1) {
    throw InputError("the tolerance must be 1e-10 to 0.1");
  }
  const TrialSums trials(frame, charges, pairs, threads);
  // Each limit is an estimated r.m.s. force error, in kJ/mol/angstrom.
  const double min_limit = kMinReferenceError * trials.typical_force();
  double reference_limit = tolerance * trials.typical_force() / (4 * kReferenceGain);
  TrialResult reference = trials.run(estimate_parameters(trials.system(), reference_limit, {}));
  double limit = 0.5 * tolerance * trials.force_scale(reference);
  PmeChoice choice;
  for (int round = 0; round < kMaxTightenings; ++round) {
    if (reference_limit * kReferenceGain > 2 * limit && reference_limit > min_limit) {
      reference_limit = std::max(limit / (2 * kReferenceGain), min_limit);
      reference = trials.run(estimate_parameters(trials.system(), reference_limit, {}));
    }
    choice.parameters = estimate_parameters(trials.system(), limit, fixed);
    const TrialResult trial = trials.run(choice.parameters);
    choice.error = trials.force_error(trial, reference);
    const double excess = std::max(choice.error, trials.energy_error(trial, reference)) /
                          (kToleranceMargin * tolerance);
    if (excess <= 1 || (fixed.grid[0] != 0 && fixed.cutoff != 0)) break;
    limit /= std::min(1.5 * excess, 100.0);
  }
  return choice;
}

}  // namespace harker
