// The estimates take the charges to lie at random, which those of a crystal, a molecule or a
// droplet do not. So each choice is checked on the frame itself.
#include "harker/core/random.h"
#include "harker/periodic/any_frames.h"
#include "harker/pme/error_estimate.h"
#include "harker/pme/mesh_math.h"

namespace harker {
namespace {

// Forces or an energy that cancel, as in a perfect crystal, have no relative error. Then it is
// taken against this share of what neighbouring charges would give.
constexpr double kLeastShare = 1e-3;
// Rounding ends the gain from closer parameters about here.
constexpr double kLeastTolerance = 1e-10;

struct Sample {
  std::vector<double> forces;
  double energy = 0;
};

std::vector<double> sample_distances(const AnyFrames& frame) {
  const PeriodicCell cell = frame.cell(0);
  const size_t atoms = frame.layout.atoms;
  Random random(1);
  std::vector<double> distances;
  for (size_t n = 0; n < std::min<size_t>(20 * atoms, 100'000); ++n) {
    const PlacedAtom a = place_atom(&cell, frame.position(random.bits() % atoms), 0);
    const PlacedAtom b = place_atom(&cell, frame.position(random.bits() % atoms), 0);
    const Vec3 f = cell.dual * (b.at - a.at);
    distances.push_back(
        combined(cell.reduced, f.x - std::rint(f.x), f.y - std::rint(f.y), f.z - std::rint(f.z))
            .length());
  }
  std::ranges::sort(distances);
  return distances;
}

class Trials {
 public:
  Trials(const Frames<double>& frame, const Array<const double>& charges,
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
      system_.strength += is_sound_charge(charge) ? square(charge) : 0;
    }
    if (system_.strength == 0) system_.strength = 1;
    system_.distances = sample_distances(any);
  }

  const ChargeSystem& system() const { return system_; }
  double usual_force() const {
    return kCoulomb * system_.strength / system_.atoms / square(system_.spacing());
  }
  double force_scale(const Sample& sample) const {
    return std::max(rms_difference(sample, {std::vector<double>(sample.forces.size())}),
                    kLeastShare * usual_force());
  }
  double force_error(const Sample& sample, const Sample& reference) const {
    return rms_difference(sample, reference) / force_scale(reference);
  }
  double energy_error(const Sample& sample, const Sample& reference) const {
    const double usual = kCoulomb * system_.strength / system_.spacing();
    return std::abs(sample.energy - reference.energy) /
           std::max(std::abs(reference.energy), 10 * kLeastShare * usual);
  }

  Sample run(const PmeParameters& parameters) const {
    Pme<double> pme(parameters, {}, engine_);
    pme.set_pairs(pairs_);
    Sample sample{std::vector<double>(frame_.positions.size)};
    sample.energy = pme.compute({frame_, charges_, sample.forces, {}, false, true})[0].energy;
    return sample;
  }

 private:
  double rms_difference(const Sample& a, const Sample& b) const {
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
  if (std::isnan(tolerance) || tolerance < kLeastTolerance || tolerance > 0.1) {
    throw InputError("the tolerance must be 1e-10 to 0.1");
  }
  constexpr double kCloser = 30;
  const Trials trials(frame, charges, pairs, threads);
  // The estimated errors of the reference, and of the candidate.
  double reference_limit = tolerance * trials.usual_force() / (4 * kCloser);
  Sample reference = trials.run(estimate_parameters(trials.system(), reference_limit, {}));
  double limit = 0.5 * tolerance * trials.force_scale(reference);
  PmeChoice choice;
  for (int round = 0; round < 6; ++round) {
    if (reference_limit * kCloser > 2 * limit && reference_limit > 1e-13 * trials.usual_force()) {
      reference_limit = std::max(limit / (2 * kCloser), 1e-13 * trials.usual_force());
      reference = trials.run(estimate_parameters(trials.system(), reference_limit, {}));
    }
    choice.parameters = estimate_parameters(trials.system(), limit, fixed);
    const Sample sample = trials.run(choice.parameters);
    choice.error = trials.force_error(sample, reference);
    // With room for the reference's own error, and for the frames that follow.
    const double excess =
        std::max(choice.error, trials.energy_error(sample, reference)) / (0.8 * tolerance);
    if (excess <= 1 || (fixed.grid[0] != 0 && fixed.cutoff != 0)) break;
    limit /= std::min(1.5 * excess, 100.0);
  }
  return choice;
}

}  // namespace harker
