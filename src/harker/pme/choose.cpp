// The choice of PME parameters. The analytical error estimates assume uncorrelated charges, which a
// crystal, a molecule or a droplet does not have, so each choice is checked on the frame itself.
#include "harker/core/fft.h"
#include "harker/core/random.h"
#include "harker/core/scalar_search.h"
#include "harker/periodic/any_frames.h"
#include "harker/pme/mesh_math.h"
#include "harker/pme/slab.h"

namespace harker {
namespace {

struct ChargeSystem {
  /// The cell's vectors, as rows.
  Mat3 cell;
  double atoms = 0;
  /// The sum of q^2, in e^2.
  double sum_q2 = 0;
  /// A sorted sample of pair distances. It reveals the local density of a droplet in a large cell.
  std::vector<double> distances;
  /// For a slab, `cell` is only as tall as the atoms, and the grid spans a taller one.
  std::optional<Slab> slab;

  /// The expected number of neighbours of an atom.
  double pairs_within(double cutoff) const {
    const auto nearer =
        static_cast<double>(std::ranges::lower_bound(distances, cutoff) - distances.begin());
    return std::max(4.19 * std::pow(cutoff / spacing(), 3),
                    atoms * nearer / static_cast<double>(distances.size() + 1));
  }
  double volume() const { return std::abs(cell.determinant()); }
  double spacing() const { return std::cbrt(volume() / atoms); }
};

// A rough model of the CPU's time, in nanoseconds. Only the ratios matter.
constexpr double kTimePerPair = 7, kTimePerSplineRow = 3, kTimePerGridPoint = 20;

// With a given grid, a chosen cut-off has at most so many pairs in all, or else for each atom.
constexpr double kMaxPairs = 2e8, kMaxPairsPerAtom = 5000;

// The mean square force error is (kCoulomb sum q^2)^2 / (N V) times the sum of two integrals. This
// is the one for the real-space cut-off (Kolafa and Perram 1992, Mol. Simul. 9, 351).
double direct_integral(double alpha, double cutoff) {
  return 4 / cutoff * std::exp(-2 * square(alpha * cutoff)) * (1 + 1 / square(alpha * cutoff));
}

// The reciprocal-space integral over alpha, for a grid spacing of step / alpha: the B-splines'
// first aliases along three axes, and the terms beyond the Nyquist frequency (after Deserno and
// Holm 1998, J. Chem. Phys. 109, 7694).
double mesh_integral(double step, int order) {
  constexpr int kRadii = 48, kAngles = 8;
  constexpr double kFurthest = 12;
  double sum = 0;
  for (int i = 0; i < kRadii; ++i) {
    const double k = (i + 0.5) * kFurthest / kRadii;
    for (int j = 0; j < kAngles; ++j) {
      const double along = k * (j + 0.5) / kAngles;
      const double x = along * step / (2 * kPi);
      double lost = x < 0.5 ? 0 : k * k;
      for (int m = -1; m <= 1 && x < 0.5; m += 2) {
        const double alias = square(along + 2 * kPi * m / step) + 2 * k * k - square(along);
        lost += std::pow(x / (x + m), 2 * order) * alias;
      }
      sum += 3 * lost * std::exp(-k * k / 2) / (k * k);
    }
  }
  return 8 * sum * kFurthest / kRadii / kAngles;
}

// The largest x in [low, high], to 0.03%, at which an increasing function is within the limit.
template <class Function>
double largest_within(double limit, double low, double high, const Function& function) {
  const auto exceeds = [&](double log_x) { return !(function(std::exp(log_x)) <= limit); };
  return std::exp(bisect({std::log(low), std::log(high)}, 14, exceeds).low);
}

struct Candidate {
  PmeParameters parameters;
  // max(squared error / budget, 1), and then the time. Lower is better.
  std::pair<double, double> merit{HUGE_VAL, HUGE_VAL};
};

// Fills in the cut-off and the grid where they are zero, giving each half of the error budget.
Candidate complete(const ChargeSystem& system, double budget, PmeParameters p) {
  if (p.cutoff == 0) {
    const auto error = [&](double inverse) { return direct_integral(p.alpha, 1 / inverse); };
    p.cutoff = 1 / largest_within(budget / 2, p.alpha / 6, p.alpha, error);
    // A coarse grid asks for a small alpha, and that for a cut-off whose pairs would never end.
    const auto pairs = [&](double cutoff) { return system.pairs_within(cutoff); };
    const double max_pairs = std::max(kMaxPairsPerAtom, kMaxPairs / system.atoms);
    if (p.grid[0] != 0 && pairs(p.cutoff) > max_pairs) {
      p.cutoff = largest_within(max_pairs, p.cutoff / 1e4, p.cutoff, pairs);
    }
  }
  const double direct = direct_integral(p.alpha, p.cutoff);
  const auto mesh = [&](double step) { return p.alpha * mesh_integral(step, p.order); };
  const bool is_grid_free = p.grid[0] == 0;
  const double step =
      is_grid_free ? largest_within(std::max(budget, 2 * direct) / 2, 0.01, 1, mesh) : 0;
  const Mat3 cell = system.slab ? system.slab->cell_for(p) : system.cell;
  double points = 1, error = direct;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = cell.rows[axis].length() * p.alpha;
    if (is_grid_free) p.grid[axis] = fast_fft_size(std::max<double>(length / step, p.order));
    if (p.grid[axis] < p.order) return {p};
    points *= p.grid[axis];
    error += mesh(length / p.grid[axis]) / 3;
  }
  const double pairs = system.pairs_within(p.cutoff);
  const double time = system.atoms * (kTimePerPair * pairs + kTimePerSplineRow * square(p.order)) +
                      kTimePerGridPoint * points;
  return {p, {std::max(error / budget, 1.0), time}};
}

// The fastest parameters whose estimated r.m.s. force error is within `limit`, in kJ/mol/angstrom,
// or else the most accurate. Non-zero fields of `fixed` are kept.
PmeParameters estimate_parameters(const ChargeSystem& system, double limit,
                                  const PmeParameters& fixed) {
  const double budget = square(limit / (kCoulomb * system.sum_q2)) * system.atoms * system.volume();
  std::vector<double> alphas{fixed.alpha};
  if (fixed.alpha == 0) {
    alphas.clear();
    // A geometric scan: alpha cutoff from 1.4 to 6.4, or else alpha spacing from 0.04 to 47.
    const double scale = fixed.cutoff > 0 ? 3 / fixed.cutoff : 0.5 / system.spacing();
    const double factor = fixed.cutoff > 0 ? 1.035 : 1.12;
    for (int i = -22; i <= (fixed.cutoff > 0 ? 22 : 40); ++i) {
      alphas.push_back(scale * std::pow(factor, i));
    }
  }
  Candidate best{fixed};
  for (int order = kMinOrder; order <= kMaxOrder; ++order) {
    if (fixed.order != 0 && order != fixed.order) continue;
    for (const double alpha : alphas) {
      const Candidate candidate =
          complete(system, budget, {alpha, fixed.cutoff, fixed.grid, order});
      if (candidate.merit < best.merit || best.parameters.alpha * best.parameters.order == 0) {
        best = candidate;
      }
    }
  }
  return best.parameters;
}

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
    const auto nearest = [&](int axis) {
      return f[axis] - cell.periodic[axis] * std::rint(f[axis]);
    };
    distances.push_back(combine_rows(cell.reduced, nearest(0), nearest(1), nearest(2)).length());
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
    if (is_slab(frame.periodic)) {
      const Slab& slab = system_.slab.emplace(any, 0);
      const double monolayer = std::sqrt(system_.volume() / system_.atoms);
      system_.cell.rows[slab.axis] = slab.cell.rows[slab.axis] * (slab.high - slab.low + monolayer);
    }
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
