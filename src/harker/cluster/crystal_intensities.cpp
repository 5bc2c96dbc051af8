#include "harker/cluster/crystal_intensities.h"

#include "harker/scale/resolution_trend.h"

namespace harker {
namespace {

// A mean with a larger sigma, in normalised intensity, is mostly noise.
constexpr double kMaxComparedSigma = 0.7;
// The unique reflections are thinned until the average crystal has about so many observations.
constexpr size_t kComparedPerCrystal = 6000;
// The variance that isomorphous crystals show beyond counting, which caps a reflection's weight.
constexpr double kIsomorphousVariance = 0.02;
// A correlation of fewer pairs says next to nothing.
constexpr double kMinComparedPairs = 25;

// A weighted mean, with the standard error that the values' own scatter gives.
class ScatterMean {
 public:
  void add(double x, double w) {
    count_ += 1;
    w_ += w;
    wx_ += w * x;
    ww_ += w * w;
    wwx_ += w * w * x;
    wwxx_ += square(w * x);
  }
  Estimated times(double factor) const {
    if (count_ < kMinComparedPairs) return {};
    const double mean = wx_ / w_, squares = wwxx_ - 2 * mean * wwx_ + square(mean) * ww_;
    return {factor * mean, std::abs(factor) * std::sqrt(std::max(squares, 0.0)) / w_};
  }

 private:
  double count_ = 0, w_ = 0, wx_ = 0, ww_ = 0, wwx_ = 0, wwxx_ = 0;
};

// 1 - CC of pairs whose noise is known: their mean square difference over their summed variances.
class Disagreement {
 public:
  explicit Disagreement(double spread) : spread_(spread) {}

  void add(double a, double b, double noise) {
    const double weight = 1 / square(noise + spread_ / 3);
    excess_.add(square(a - b) - noise, weight);
    weights_ += weight;
    sum_ += weight * (a + b);
    squares_ += weight * (a * a + b * b - noise);
  }
  Estimated result() const {
    const double variances = squares_ / weights_ - square(sum_ / weights_) / 2;
    return excess_.times(1 / std::max(variances, spread_));
  }

 private:
  double spread_, weights_ = 0, sum_ = 0, squares_ = 0;
  ScatterMean excess_;
};

double spread_of(const std::vector<std::vector<CrystalIntensity>>& crystals) {
  constexpr double kMinSpread = 0.1;  // a third of that under Wilson's distribution
  double weights = 0, sum = 0, squares = 0;
  for (const auto& rows : crystals) {
    for (const CrystalIntensity& row : rows) {
      weights += 1;
      sum += row.value;
      squares += square(row.value) - row.variance;
    }
  }
  return std::fmax(squares / weights - square(sum / weights), kMinSpread);
}

}  // namespace

CrystalIntensities crystal_intensities(const ScaleResult& scaled) {
  const Equivalents& equivalents = scaled.equivalents;
  const auto observations = equivalents.observations();
  std::vector<ResolutionTrend::Point> points;
  for (const size_t i : spread_indices(observations.size(), 40000)) {
    const Observation& o = observations[i];
    points.push_back({o.s2, o.scaled(), std::sqrt(o.variance)});
  }
  const ResolutionTrend trend(std::move(points));
  const size_t count = scaled.frames.size();
  const std::vector<size_t> chosen =
      spread_indices(equivalents.size(),
                     equivalents.size() * count * kComparedPerCrystal / observations.size() + 1);

  CrystalIntensities data{std::vector<std::vector<CrystalIntensity>>(count), chosen.size()};
  // The means are unweighted, since the weights and outlier flags of scaling favour the majority.
  std::vector<Vec3> sums(count);
  for (uint32_t u = 0; u < chosen.size(); ++u) {
    const auto set = equivalents[chosen[u]];
    const double expected = trend.at(set.front().s2), usual = Mean::of(set).value / expected;
    for (const Observation& o : set) {
      sums[o.sweep] += {o.scaled() / expected, o.raw.variance / square(o.scale * expected), 1};
    }
    for (const Observation& o : set) {
      const auto [sum, variances, n] = std::exchange(sums[o.sweep], {});
      if (n == 0) continue;
      const double variance = variances / square(n);
      // The slope of asinh is taken at the mean, so that a value does not set its own weight.
      const double compressed = variance / (1 + square(usual) + variance);
      if (variance > square(kMaxComparedSigma) * (1 + square(usual))) continue;
      data.crystals[o.sweep].push_back(
          {u, static_cast<float>(std::asinh(sum / n)), static_cast<float>(compressed)});
    }
  }
  data.spread = spread_of(data.crystals);
  return data;
}

double ClusterMean::weight_of(const CrystalIntensity& row) {
  return 1 / (row.variance + kIsomorphousVariance);
}

void ClusterMean::Sums::add(const CrystalIntensity& row, double sign) {
  const double weight = weight_of(row), signed_square = sign * square(weight);
  count += sign;
  w += sign * weight;
  wx += sign * weight * row.value;
  ww += signed_square;
  wwx += signed_square * row.value;
  wwxx += signed_square * square(double{row.value});
  wwv += signed_square * row.variance;
}

double ClusterMean::Sums::scatter() const {
  const double m = wx / w;
  return (wwxx - 2 * m * wwx + m * m * ww) / square(w) * count / (count - 1);
}

ClusterMean::ClusterMean(const CrystalIntensities& data, std::span<const size_t> members)
    : data_(data), is_member_(data.crystals.size()), sums_(data.uniques) {
  for (const size_t n : members) {
    is_member_[n] = true;
    for (const CrystalIntensity& row : data.crystals[n]) sums_[row.unique].add(row, 1);
  }
  double squares = 0, freedom = 0;
  for (const size_t n : members) {
    for (const CrystalIntensity& row : data.crystals[n]) {
      squares += weight_of(row) * square(row.value - mean(row.unique));
      freedom += 1 - 1 / sums_[row.unique].count;
    }
  }
  if (freedom >= kMinComparedPairs) chi_squared_ = squares / freedom;
}

ClusterMean::Sums ClusterMean::others(size_t crystal, const CrystalIntensity& row) const {
  Sums sums = sums_[row.unique];
  if (is_member_[crystal]) sums.add(row, -1);
  return sums;
}

Estimated ClusterMean::disagreement(size_t crystal, Half half) const {
  Disagreement sums(data_.spread);
  for (const CrystalIntensity& row : data_.crystals[crystal]) {
    const Sums s = others(crystal, row);
    if (s.count < 1 || !is_in(half, row.unique)) continue;
    sums.add(row.value, s.wx / s.w, row.variance + s.wwv / square(s.w));
  }
  return sums.result();
}

Estimated ClusterMean::disagreement(const ClusterMean& other, Half half) const {
  Disagreement sums(data_.spread);
  for (uint32_t u = 0; u < sums_.size(); ++u) {
    if (sums_[u].count < 1 || other.sums_[u].count < 1 || !is_in(half, u)) continue;
    sums.add(mean(u), other.mean(u),
             chi_squared_ / weight(u) + other.chi_squared_ / other.weight(u));
  }
  return sums.result();
}

double ClusterMean::position_towards(const ClusterMean& other, size_t crystal, Half half) const {
  double along = 0, length = 0, count = 0;
  for (const CrystalIntensity& row : data_.crystals[crystal]) {
    const Sums from = others(crystal, row), to = other.others(crystal, row);
    if (from.count < 1 || to.count < 1 || !is_in(half, row.unique)) continue;
    // The noise of the two means would draw the crystal towards the one that is better known.
    const double near = chi_squared_ / from.w, far = other.chi_squared_ / to.w;
    const double start = from.wx / from.w, step = to.wx / to.w - start;
    const double weight = 1 / (1 / weight_of(row) + near + far);
    along += weight * ((row.value - start) * step - near);
    length += weight * (square(step) - near - far);
    ++count;
  }
  return count >= kMinComparedPairs ? ratio_or_unmeasured(along, length) : kNotMeasured;
}

// CC1/2 = s / (s + 2 e), for true values of variance s and means of variance e.
Estimated ClusterMean::delta_cc_half(size_t crystal) const {
  ScatterMean change, before;
  for (const CrystalIntensity& row : data_.crystals[crystal]) {
    const Sums without = others(crystal, row);
    if (without.count < 2) continue;
    Sums with = without;
    with.add(row, 1);
    change.add(with.scatter() - without.scatter(), without.w);
    before.add(without.scatter(), without.w);
  }
  return change.times(-2 * data_.spread / square(data_.spread + 2 * before.times(1).value));
}

}  // namespace harker
