#include "harker/stills/post_refine.h"

#include "harker/core/gauss_newton.h"
#include "harker/core/parallel.h"
#include "harker/core/small_system.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr size_t kShapes = kPartialityParameters - kLogSize;
constexpr double kLeastTail = 0.01, kMostTail = 1.5, kDistanceStep = 0.4;
// The r.m.s. change of the partialities in a cycle.
constexpr double kSettled = 0.005;
// Of the greatest at the same resolution.
constexpr double kLeastDoubt = 0.2;
constexpr int kStepsPerCycle = 2;

// Sums for one step of Fisher's scoring in the logarithm of one part of the variance.
struct VarianceSums {
  double excess = 0, information = 0;

  void add(double part, double z2) {
    excess += part * (std::min(z2, 9.0) - 1);
    information += part * part;
  }
  VarianceSums& operator+=(const VarianceSums& other) {
    excess += other.excess;
    information += other.information;
    return *this;
  }
  double factor(double damping) const {
    return std::clamp(1 + excess / (information + damping), 0.5, 2.5);
  }
};

// Of a crystal's stronger observations.
double middle_s2(const StillCrystal& crystal) {
  std::vector<double> strong;
  for (const StillObservation& o : crystal.observations) {
    if (o.counts > 0 && square(o.counts) > 9 * o.variance()) {
      strong.push_back((crystal.basis * o.hkl().real()).length_squared());
    }
  }
  return median(std::move(strong));
}

template <class Items, class Value>
double median_of(const Items& items, const Value& value) {
  std::vector<double> values;
  for (const auto& item : items) {
    if (const double v = value(item); std::isfinite(v)) values.push_back(v);
  }
  return median(std::move(values));
}

}  // namespace

struct PostRefinement::Sums {
  SmallSystem<kShapes> shapes;
  std::array<VarianceSums, kZones * kDistances> doubts;
  VarianceSums noise;
  double changes = 0, count = 0;

  Sums& operator+=(const Sums& other) {
    shapes += other.shapes;
    for (size_t i = 0; i < doubts.size(); ++i) doubts[i] += other.doubts[i];
    noise += other.noise;
    changes += other.changes;
    count += other.count;
    return *this;
  }
};

// One crystal against the others, as they were last merged.
class PostRefinement::Crystal {
 public:
  Crystal(PostRefinement& all, size_t n) : all_(all), state_(all.states_[n]) {
    const StillCrystal& crystal = all.crystals_[n];
    const Vec3 across = perpendicular(crystal.s0), up = crystal.s0.unit().cross(across);
    const auto rows = all.partials().of_crystal(n);
    for (size_t i = 0; i < rows.size(); ++i) {
      const PartialIntensity& row = rows[i];
      const Belief belief = all.partials().belief_without(row);
      // Some that are lost in their noise stay, to show how large that is.
      const double most = row.share / std::max(row.partiality, 1e-6F) * belief.mean;
      if (square(most) < 0.3 * row.noise && i % 8 != 0) continue;
      terms_.push_back({{crystal, crystal.observations[i].hkl(), across, up}, belief, &row});
    }
  }

  void refine(Sums& sums) {
    SmallSystem<kPartialityParameters> system;
    for (int step = 0; step < kStepsPerCycle; ++step) {
      system = equations();
      const PartialityParameters shifts = limit_shifts(
          system.solve(), [&](size_t i) { return i < kLogSize ? all_.sigmas_[i] / 2 : 0.4; });
      for (size_t i = 0; i < shifts.size(); ++i) state_.parameters[i] += shifts[i];
    }
    // What the crystal says of the priors' centres, with its own parameters eliminated.
    for (size_t i = kLogSize; i < kPartialityParameters; ++i) {
      const PartialityParameters covariances = system.covariances(i);
      const double precision = 1 / square(all_.sigmas_[i]);
      SmallSystem<kShapes>::Row row{};
      for (size_t j = kLogSize; j < kPartialityParameters; ++j) {
        row[j - kLogSize] =
            precision * ((i == j ? 1 : 0) - covariances[j] / square(all_.sigmas_[j]));
      }
      sums.shapes.add_equation(i - kLogSize, row,
                               precision * (state_.parameters[i] - all_.typical_[i]));
    }
    add_errors(sums);
  }

  /// Of the normalised intensities with the others', where both are known fairly well.
  Correlation agreement() const {
    Correlation correlation;
    for (const Term& t : terms_) {
      const double expected = all_.partials().uniques()[t.row->unique].expected;
      const double noise = t.row->noise / square(t.row->share * expected);
      if (t.row->partiality > 0.3 && noise < 1 && t.belief.variance < 0.3 * square(expected)) {
        correlation.add(std::asinh(t.row->whole() / expected), std::asinh(t.belief.mean / expected),
                        t.row->partiality / (noise + 0.3));
      }
    }
    return correlation;
  }

 private:
  struct Term {
    Approach approach;
    Belief belief;
    const PartialIntensity* row;
  };
  struct Misfit {
    double expected, variance, z2;
    /// The partiality's part of the variance, and its place in the table.
    double doubt;
    size_t bin;
  };

  Misfit misfit_of(const Term& t, const PartialityModel::Share& s) const {
    const size_t bin = all_.bin_of(t.approach.s2, s.distance);
    const double share = s.scale * s.partiality, expected = share * t.belief.mean;
    const double doubt = state_.roughness * all_.doubts_[bin] * square(s.scale) *
                         (square(t.belief.mean) + t.belief.variance);
    const double variance =
        t.row->noise + t.row->quantum * expected + doubt + square(share) * t.belief.variance;
    return {expected, variance, square(t.row->value - expected) / variance, doubt, bin};
  }

  SmallSystem<kPartialityParameters> equations() const {
    const PartialityModel model(state_.parameters);
    SmallSystem<kPartialityParameters> system;
    PartialityParameters slopes;
    for (const Term& t : terms_) {
      const Misfit m = misfit_of(t, model.at(t.approach, &slopes));
      if (!(m.expected > 0)) continue;
      system.add(slopes, t.row->value / m.expected - 1,
                 square(m.expected) / m.variance / (1 + m.z2 / 9));
    }
    for (size_t i = 0; i < kPartialityParameters; ++i) {
      system.restrain(i, all_.typical_[i] - state_.parameters[i], all_.sigmas_[i]);
    }
    return system;
  }

  void add_errors(Sums& sums) {
    const PartialityModel model(state_.parameters);
    VarianceSums own;
    for (const Term& t : terms_) {
      const PartialityModel::Share share = model.at(t.approach);
      const Misfit m = misfit_of(t, share);
      own.add(m.doubt / m.variance, m.z2);
      sums.doubts[m.bin].add(m.doubt / m.variance, m.z2);
      // Only where little else could be to blame.
      if (t.row->noise > 0.8 * m.variance) sums.noise.add(t.row->noise / m.variance, m.z2);
      sums.changes += square(share.partiality - t.row->partiality);
      ++sums.count;
    }
    // A prior draws the roughness to 1.
    constexpr double kPrior = 10;
    own.excess -= kPrior * std::log(state_.roughness);
    state_.roughness *= own.factor(kPrior);
  }

  const PostRefinement& all_;
  State& state_;
  std::vector<Term> terms_;
};

PostRefinement::PostRefinement(std::span<const StillCrystal> crystals)
    : crystals_(crystals), states_(crystals.size()) {
  std::vector<double> middles;
  for (const size_t n : spread_indices(crystals.size(), 200)) {
    middles.push_back(middle_s2(crystals[n]));
  }
  const double middle = median_of(middles, std::identity());
  if (std::isfinite(middle)) typical_s2_ = middle;
  const auto usual = [&](double Rocking::* part) {
    return median_of(crystals, [&](const StillCrystal& c) { return c.rocking.*part; });
  };
  const double mosaicity = usual(&Rocking::mosaicity);
  // Strong inner spots show far out in their tails, and so overstate the size.
  typical_[kLogSize] = std::log(0.5 * usual(&Rocking::size));
  typical_[kLogMosaicity] = std::log(mosaicity);
  typical_[kLogBandwidth] = std::log(std::max(usual(&Rocking::bandwidth), 0.5 * mosaicity));
  typical_[kLogTail] = std::log(0.15);
  for (State& state : states_) state.parameters = typical_;
  sigmas_ = {1.5, 1.5 / typical_s2_, mosaicity, mosaicity, 1e-3, 0.3, 0.3, 0.15, 0.15};
  for (size_t bin = 0; bin < doubts_.size(); ++bin) {
    const double x = (static_cast<double>(bin % kDistances) + 0.5) * kDistanceStep;
    doubts_[bin] = (0.06 + 0.12 * x * x) * std::exp(-x * x) + 1e-3;
  }
}

size_t PostRefinement::bin_of(double s2, double distance) const {
  // The few inner reflections are the sharpest, and their errors are their own.
  size_t zone = 0;
  for (double edge = typical_s2_ / 64; zone + 1 < kZones && s2 > edge; ++zone) edge *= 2.5;
  return zone * kDistances +
         static_cast<size_t>(std::min(distance / kDistanceStep, kDistances - 1.0));
}

void PostRefinement::set_shares() {
  parallel_for(crystals_.size(), [&](size_t n) {
    const StillCrystal& crystal = crystals_[n];
    const State& state = states_[n];
    const Vec3 across = perpendicular(crystal.s0), up = crystal.s0.unit().cross(across);
    const PartialityModel model(state.parameters);
    const StillObservation* o = crystal.observations.data();
    for (PartialIntensity& row : partials_.of_crystal(n)) {
      const Approach approach(crystal, o->hkl(), across, up);
      const auto [scale, partiality, distance] = model.at(approach);
      const bool counts = !state.is_rejected && partiality > 1e-3 && scale > 1e-6;
      row.share = counts ? static_cast<float>(scale * partiality) : 0;
      row.partiality = static_cast<float>(partiality);
      row.noise = static_cast<float>(noise_factor_ * o->noise * square(o->correction));
      row.doubt = static_cast<float>(state.roughness * square(scale) *
                                     doubts_[bin_of(approach.s2, distance)]);
      ++o;
    }
  });
  partials_.fit_trend();
}

// A start, from each crystal's sum of intensities.
void PostRefinement::scale_to_trend() {
  parallel_for(crystals_.size(), [&](size_t n) {
    double recorded = 0, expected = 0, variance = 0;
    for (const PartialIntensity& row : partials().of_crystal(n)) {
      const double mean = row.share * partials().uniques()[row.unique].expected;
      const double weight = row.partiality * mean / (row.noise + square(mean));
      recorded += weight * row.value;
      expected += weight * mean;
      variance += square(weight) * row.noise;
    }
    if (expected > 0) {
      states_[n].parameters[kLogScale] +=
          std::log(std::max(recorded, std::sqrt(variance)) / expected);
    }
  });
  is_scaled_ = true;
}

void PostRefinement::regroup(const LaueGroup& laue, const Cell& cell) {
  // The old table goes first, so that two are never held.
  partials_ = Partials();
  partials_ = Partials(crystals_, laue, cell);
  set_shares();
  if (!is_scaled_) {
    scale_to_trend();
    set_shares();
  }
  partials_.merge();
}

void PostRefinement::learn(const Sums& sums) {
  SmallSystem<kShapes> shapes = sums.shapes;
  for (size_t i = 0; i < kShapes; ++i) shapes.restrain(i, 0, 0.3);
  const auto shifts = limit_shifts(shapes.solve(), [](size_t) { return 0.5; });
  for (size_t i = 0; i < kShapes; ++i) typical_[kLogSize + i] += shifts[i];
  typical_[kLogTail] = std::clamp(typical_[kLogTail], std::log(kLeastTail), std::log(kMostTail));
  noise_factor_ *= sums.noise.factor(20);

  // The table takes up what all crystals share, and the intensities the mean scale and B.
  const double roughness = median_of(states_, [](const State& s) { return s.roughness; });
  for (size_t bin = 0; bin < doubts_.size(); ++bin) {
    doubts_[bin] = std::clamp(doubts_[bin] * sums.doubts[bin].factor(5), 1e-5, 1.0);
  }
  // A wrong curve errs the same way in every tail, which no scatter shows; so tails never count as
  // far surer than the top.
  for (size_t zone = 0; zone < kZones; ++zone) {
    const auto own = std::span(doubts_).subspan(zone * kDistances, kDistances);
    const double least = kLeastDoubt * std::ranges::max(own);
    for (double& doubt : own) doubt = std::max(doubt, least);
  }
  for (const size_t i : {kLogScale, kRelativeB}) {
    const double middle = median_of(states_, [&](const State& s) { return s.parameters[i]; });
    for (State& state : states_) state.parameters[i] -= middle;
  }
  for (State& state : states_) state.roughness /= roughness;
}

bool PostRefinement::cycle() {
  const Rocking before = rocking_of(typical_);
  const Sums sums = ordered_sum(crystals_.size(), 1, Sums(), [&](Sums& own, size_t n) {
    if (!states_[n].is_rejected) Crystal(*this, n).refine(own);
  });
  learn(sums);
  set_shares();
  partials_.merge();
  const double inner = typical_s2_ / 64, k = crystals_.front().s0.length();
  return sums.changes < square(kSettled) * sums.count &&
         std::abs(rocking_of(typical_).variance(inner, k) / before.variance(inner, k) - 1) < 0.1;
}

void PostRefinement::refine(int most_cycles) {
  for (int n = 0; n < most_cycles && !cycle(); ++n) {
  }
}

size_t PostRefinement::reject_crystals() {
  constexpr size_t kLeastPairs = 15;
  std::vector<Correlation> agreements(crystals_.size());
  parallel_for(crystals_.size(), [&](size_t n) { agreements[n] = Crystal(*this, n).agreement(); });
  const double usual = median_of(agreements, [](const Correlation& c) {
    return c.count() >= kLeastPairs ? c.value() : kNotMeasured;
  });
  size_t rejected = 0;
  for (size_t n = 0; n < crystals_.size(); ++n) {
    const auto pairs = static_cast<double>(agreements[n].count());
    const double own = agreements[n].value();
    states_[n].is_rejected = pairs >= kLeastPairs && own < 0.5 * usual &&
                             std::atanh(own) < std::atanh(usual) - 3 / std::sqrt(pairs - 3);
    rejected += static_cast<size_t>(states_[n].is_rejected);
  }
  set_shares();
  partials_.merge();
  return rejected;
}

}  // namespace harker
