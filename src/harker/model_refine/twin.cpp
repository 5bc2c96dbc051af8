#include "harker/model_refine/twin.h"

#include <unordered_map>

#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"
#include "harker/crystal/lattice.h"

namespace harker {
namespace {

// A law comes into use at the first fraction, and stays down to the second. Below them, NCS along
// the twin axis and the model's errors can pass for a twin, and the gain would be slight.
constexpr double kMinNewFraction = 0.07, kMinKeptFraction = 0.03;
// A fraction must also be this many of its standard errors, which are about 1 / sqrt(reflections).
constexpr double kMinFractionSigmas = 5;
// The errors of the fractions and of scaling, as a part of each twinned intensity.
constexpr double kTwinnedError = 0.04;

// The posterior of a few intensities J, updated by one measured sum at a time (Kalman's filter).
class JointIntensities {
 public:
  JointIntensities(const std::vector<uint32_t>& rows, std::span<const IntensityPrediction> prior)
      : size_(rows.size()), means_(size_), covariance_(size_ * size_) {
    for (size_t i = 0; i < size_; ++i) {
      means_[i] = prior[rows[i]].mean;
      covariance_[i * size_ + i] = prior[rows[i]].variance;
    }
  }

  void observe(const std::vector<double>& fractions, double value, double variance) {
    std::vector<double> gains(size_);
    for (size_t i = 0; i < size_; ++i) {
      for (size_t j = 0; j < size_; ++j) gains[i] += covariance_[i * size_ + j] * fractions[j];
      variance += fractions[i] * gains[i];
      value -= fractions[i] * means_[i];
    }
    for (size_t i = 0; i < size_; ++i) {
      means_[i] += gains[i] * value / variance;
      for (size_t j = 0; j < size_; ++j) {
        covariance_[i * size_ + j] -= gains[i] * gains[j] / variance;
      }
    }
  }

  /// The measurement of the first J that would turn its prior into this posterior.
  Measured as_measurement(const IntensityPrediction& prior) const {
    const double gained = std::max(1 - covariance_[0] / prior.variance, 1e-6);
    return {prior.mean + (means_[0] - prior.mean) / gained,
            std::sqrt(std::max(covariance_[0], 0.0) / gained)};
  }

 private:
  size_t size_;
  std::vector<double> means_, covariance_;
};

}  // namespace

Twin::Twin(const Observed& observed) : observed_(observed.rows.size()), mates_(1) {
  const SpaceGroup& group = observed.crystal.group();
  const auto laws = reindexing_operators(observed.crystal.cell(), group, kObliquityTolerance);
  mates_[0].resize(observed_);
  std::iota(mates_[0].begin(), mates_[0].end(), 0);
  if (laws.empty()) return;
  std::unordered_map<uint64_t, uint32_t> index;
  for (uint32_t i = 0; i < observed_; ++i) index[group.to_asu(observed.rows[i].hkl).hkl.key()] = i;
  for (const BasisChange& law : laws) {
    laws_.push_back(law.text());
    fractions_.push_back(0);
    std::vector<uint32_t>& mates = mates_.emplace_back(mates_[0]);
    for (uint32_t i = 0; i < observed_; ++i) {
      const Miller own = observed.rows[i].hkl, hkl = group.to_asu(law.apply(own).value_or(own)).hkl;
      const auto [entry, is_new] = index.try_emplace(hkl.key(), observed_ + unmeasured_.size());
      mates[i] = entry->second;
      if (!is_new) continue;
      const Vec3 s = observed.crystal.reciprocal(hkl);
      unmeasured_.push_back({.hkl = hkl,
                             .s = s,
                             .s2 = s.length_squared(),
                             .row = i,
                             .epsilon = static_cast<uint8_t>(group.epsilon(hkl)),
                             .is_centric = group.is_centric(hkl)});
    }
  }
}

void Twin::fit(std::span<const Amplitude> rows, std::span<const double> model,
               std::span<const double> expected) {
  const auto count = static_cast<int>(laws_.size());
  if (count == 1) return;
  // The last parameter is a constant, which takes up what the model lacks.
  const NormalEquations equations =
      ordered_sum(observed_, 4096, NormalEquations(count + 1), [&](NormalEquations& sum, size_t i) {
        const auto is_free = [&](const auto& mates) {
          return mates[i] < observed_ && rows[mates[i]].is_free;
        };
        if (std::ranges::any_of(mates_, is_free)) return;
        std::vector<double> terms(count + 1, 1);
        double mean = 0;
        for (int k = 0; k < count; ++k) {
          terms[k] = model[mates_[k][i]] / expected[i];
          mean += terms[k] / count;
        }
        const Measured& measured = rows[i].intensity;
        sum.add(
            terms, measured.value / expected[i],
            1 / (0.1 + 0.2 * mean + 0.02 * square(mean) + square(measured.sigma / expected[i])));
      });
  const std::optional<std::vector<double>> slopes = equations.solve();
  if (!slopes || !(slopes->front() > 0)) return;
  double total = 0, kept = 0;
  for (int k = 0; k < count; ++k) total += std::max((*slopes)[k], 0.0);
  const double significant = kMinFractionSigmas / std::sqrt(static_cast<double>(observed_));
  for (int k = 0; k < count; ++k) {
    const double fraction = (*slopes)[k] / total;
    const double min =
        std::max(fractions_[k] > 0 ? kMinKeptFraction : kMinNewFraction, significant);
    kept += fractions_[k] = k == 0 || fraction >= min ? fraction : 0;
  }
  for (double& fraction : fractions_) fraction /= kept;
}

std::vector<TwinDomain> Twin::domains() const {
  std::vector<TwinDomain> active;
  for (size_t k = 0; is_active() && k < laws_.size(); ++k) {
    if (fractions_[k] > 0) active.push_back({laws_[k], fractions_[k]});
  }
  return active;
}

double Twin::intensity(size_t row, std::span<const double> untwinned) const {
  double sum = 0;
  for (size_t k = 0; k < laws_.size(); ++k) sum += fractions_[k] * untwinned[mates_[k][row]];
  return sum;
}

std::vector<uint32_t> Twin::mates_of(size_t row) const {
  std::vector<uint32_t> found{static_cast<uint32_t>(row)};
  const auto add = [&](uint32_t mate) {
    if (std::ranges::count(found, mate) == 0) found.push_back(mate);
  };
  if (row >= observed_) add(unmeasured_[row - observed_].row);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is walked.
  for (size_t n = 0; n < found.size(); ++n) {
    for (size_t k = 1; found[n] < observed_ && k < laws_.size(); ++k) {
      if (fractions_[k] > 0) add(mates_[k][found[n]]);
    }
  }
  return found;
}

std::vector<Measured> Twin::detwinned(std::span<const Amplitude> rows,
                                      std::span<const IntensityPrediction> predicted) const {
  std::vector<Measured> result(predicted.size());
  parallel_each(result.size(), 1024, [&](size_t row) {
    const std::vector<uint32_t> block = mates_of(row);
    JointIntensities joint(block, predicted);
    for (const uint32_t i : block) {
      if (i >= observed_) continue;
      std::vector<double> fractions(block.size());
      for (size_t k = 0; k < laws_.size(); ++k) {
        if (fractions_[k] == 0) continue;
        fractions[std::ranges::find(block, mates_[k][i]) - block.begin()] += fractions_[k];
      }
      const auto [value, sigma] = rows[i].intensity;
      joint.observe(fractions, value,
                    square(sigma) + square(kTwinnedError * value) + 1e-4 * predicted[i].variance);
    }
    result[row] = joint.as_measurement(predicted[row]);
  });
  return result;
}

}  // namespace harker
