#include "harker/index/domain_mixture.h"

#include "harker/core/parallel.h"
#include "harker/core/principal_axes.h"
#include "harker/core/random.h"
#include "harker/core/small_system.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr size_t kMaxDomains = 5;
// A domain with less of the intensity than this does no harm.
constexpr double kMinDomainFraction = 0.03;
// Two like Gaussians have two maxima only if they are this many standard deviations apart.
constexpr double kMinSeparation = 2;
// Each domain is a core and a wider tail, or a second domain would be spent on the tail.
struct Layer {
  double fraction, variance;
};
constexpr std::array<Layer, 2> kLayers{{{0.85, 1}, {0.15, 5}}};
// Floors that keep the covariance positive: on the mosaic spread, and on the blur.
constexpr double kMinMosaic = radians(0.015), kMinBlur = 0.15;

// A symmetric matrix over the coordinates along the ring (a) and along the scan (f).
struct Moments2 {
  double aa = 0, af = 0, ff = 0;
};

Moments2 projected(const Mat3& tensor, const SpotCloud& cloud) {
  const Vec3 along = tensor * cloud.by_along;
  return {along.dot(cloud.by_along), along.dot(cloud.by_frame),
          cloud.by_frame.dot(tensor * cloud.by_frame)};
}

Mat3 symmetric_unit(size_t n) {
  const Vec3& a = kUnitVectors[n % 3];
  const Vec3& b = kUnitVectors[n < 3 ? n : (n + 1) % 3];
  return outer(a, b) + outer(b, a);
}

// The expectation step for one cloud. A point's angle within its frame is not seen, and is taken at
// its truncated normal distribution.
struct Expectation {
  // A domain's counts; then, weighted by each layer's precision, those and their offsets.
  struct OfDomain {
    double counts = 0, precision = 0, along = 0, frame = 0;
  };
  Moments2 covariance, moments;
  std::array<OfDomain, kMaxDomains> domains{};
  double stray = 0, log_likelihood = 0;

  Expectation(const DomainMixture& mixture, const SpotCloud& cloud,
              std::vector<double>* strays = nullptr)
      : covariance(projected(mixture.mosaic, cloud)) {
    covariance.aa += mixture.blur;
    const double area = (2 * kMaxDomainAngle * cloud.by_along.length() + 4) *
                        (2 * kMaxDomainAngle * cloud.by_frame.length() + 1);
    for (const SpotCloud::Point& point : cloud.points) {
      const double stray_part = add(mixture, cloud, point, mixture.stray / area);
      if (strays != nullptr) strays->push_back(stray_part);
    }
  }

  double slope() const { return covariance.af / covariance.aa; }
  double frame_variance() const { return covariance.ff - slope() * covariance.af; }

 private:
  struct Part {
    size_t domain;
    double density, precision, along, frame, frame_variance;
  };

  // Returns the probability that the point is a stray.
  double add(const DomainMixture& mixture, const SpotCloud& cloud, const SpotCloud::Point& point,
             double stray_density) {
    constexpr double kReach = 5.5;  // standard deviations
    const auto gaussian = [](double x) { return std::exp(-x * x / 2) / std::sqrt(2 * kPi); };
    std::array<Part, kMaxDomains * kLayers.size()> parts;
    size_t count = 0;
    double total = stray_density;
    for (size_t n = 0; n < mixture.domains.size(); ++n) {
      const auto& [turn, fraction] = mixture.domains[n];
      const double along = point.along - cloud.by_along.dot(turn);
      const double start = point.frame_start - cloud.by_frame.dot(turn) - slope() * along;
      for (const Layer& layer : kLayers) {
        const double width = std::sqrt(layer.variance * covariance.aa);
        const double sigma = std::sqrt(layer.variance * frame_variance());
        const double from = start / sigma, to = (start + 1) / sigma;
        if (std::abs(along) > kReach * width || from > kReach || to < -kReach) continue;
        const double inside = normal_cdf(to) - normal_cdf(from) + 1e-12;
        const double at_from = gaussian(from), at_to = gaussian(to);
        const double mean = (at_from - at_to) / inside;
        const double variance = 1 + (from * at_from - to * at_to) / inside - mean * mean;
        const double density = (1 - mixture.stray) * fraction * layer.fraction * inside *
                               gaussian(along / width) / width;
        parts[count++] = {n,
                          density,
                          1 / layer.variance,
                          along,
                          slope() * along + sigma * mean,
                          square(sigma) * std::max(variance, 0.0)};
        total += density;
      }
    }
    for (const Part& part : std::span(parts).first(count)) {
      const double counts = point.weight * part.density / total, w = counts * part.precision;
      OfDomain& own = domains[part.domain];
      own = {own.counts + counts, own.precision + w, own.along + w * part.along,
             own.frame + w * part.frame};
      moments = {moments.aa + w * square(part.along), moments.af + w * part.along * part.frame,
                 moments.ff + w * (square(part.frame) + part.frame_variance)};
    }
    stray += point.weight * stray_density / total;
    log_likelihood += point.weight * std::log(total);
    return stray_density / total;
  }
};

// The sums for the maximisation step. Its rows are along the ring, and along the scan less what
// goes with the first, which makes them independent.
struct MixtureSums {
  std::array<SmallSystem<3>, kMaxDomains> turns;
  std::array<double, kMaxDomains> counts{};
  SmallSystem<7> widths;
  double stray = 0, log_likelihood = 0;

  void operator+=(const MixtureSums& other) {
    for (size_t n = 0; n < kMaxDomains; ++n) {
      turns[n] += other.turns[n];
      counts[n] += other.counts[n];
    }
    widths += other.widths;
    stray += other.stray;
    log_likelihood += other.log_likelihood;
  }

  void add(const DomainMixture& mixture, const SpotCloud& cloud) {
    const Expectation e(mixture, cloud);
    stray += e.stray;
    log_likelihood += e.log_likelihood;
    const double slope = e.slope(), first = e.covariance.aa, second = e.frame_variance();
    const Vec3 &a = cloud.by_along, f = cloud.by_frame - a * slope;
    for (size_t n = 0; n < mixture.domains.size(); ++n) {
      const auto [own, precision, along, frame] = e.domains[n];
      counts[n] += own;
      if (precision < 1e-9) continue;
      turns[n].add({a.x, a.y, a.z}, along / precision, precision / first);
      turns[n].add({f.x, f.y, f.z}, (frame - slope * along) / precision, precision / second);
    }
    // Fisher scoring for the covariance, which is linear in the tensor and the blur.
    const auto whitened = [&](const Moments2& m) {
      return std::array{m.aa / first, (m.af - slope * m.aa) * std::sqrt(2 / (first * second)),
                        (m.ff - 2 * slope * m.af + square(slope) * m.aa) / second};
    };
    std::array<SmallSystem<7>::Row, 3> rows{};
    for (size_t i = 0; i < 7; ++i) {
      const auto column = whitened(i < 6 ? projected(symmetric_unit(i), cloud) : Moments2{1, 0, 0});
      for (int k = 0; k < 3; ++k) rows[k][i] = column[k];
    }
    const double own = 1 - e.stray;
    for (int k = 0; k < 3 && own > 1e-3; ++k) {
      widths.add(rows[k], whitened(e.moments)[k] / own, own);
    }
  }
};

Mat3 with_floor(const Mat3& tensor) {
  const PrincipalAxes principal = principal_axes(tensor);
  Mat3 floored;
  for (int i = 0; i < 3; ++i) {
    const Vec3& axis = principal.axes.rows[i];
    floored = floored + outer(axis, axis) * std::max(principal.values[i], square(kMinMosaic));
  }
  return floored;
}

// The rotation that explains most of what the mixture takes for strays, by random sampling: two
// points of different reflections fix a rotation.
std::optional<Vec3> rotation_of_strays(const DomainMixture& mixture,
                                       std::span<const SpotCloud> clouds) {
  struct Stray {
    const SpotCloud* cloud;
    double along, frame, weight;
  };
  const auto strays = ordered_collect<Stray>(clouds.size(), 64, [&](auto& found, size_t i) {
    std::vector<double> chances;
    const Expectation unused(mixture, clouds[i], &chances);
    for (size_t k = 0; k < chances.size(); ++k) {
      const auto [along, start, weight] = clouds[i].points[k];
      if (weight * chances[k] > 0.01) found.push_back({&clouds[i], along, start + 0.5, weight});
    }
  });
  constexpr size_t kTrials = 150, kMinStrays = 20;
  if (strays.size() < kMinStrays) return std::nullopt;
  const std::vector<size_t> jury = spread_indices(strays.size(), 600);
  const auto trials =
      ordered_collect<std::pair<double, Vec3>>(kTrials, 16, [&](auto& found, size_t n) {
        Random random(1, n);
        SmallSystem<3> system;
        for (int k = 0; k < 2; ++k) {
          const Stray& s = strays[random.bits() % strays.size()];
          const Vec3 &a = s.cloud->by_along, &f = s.cloud->by_frame;
          system.add({a.x, a.y, a.z}, s.along, 1);
          system.add({f.x, f.y, f.z}, s.frame, 4);
        }
        for (size_t i = 0; i < 3; ++i) system.restrain(i, 0, kMaxDomainAngle);
        const auto [x, y, z] = system.solve();
        const Vec3 turn{x, y, z};
        double votes = 0;
        for (const size_t i : jury) {
          const Stray& s = strays[i];
          const Moments2 spread = projected(mixture.mosaic, *s.cloud);
          votes += s.weight /
                   square(1 +
                          square(s.along - s.cloud->by_along.dot(turn)) /
                              (4 * (spread.aa + mixture.blur)) +
                          square(s.frame - s.cloud->by_frame.dot(turn)) / (4 * spread.ff + 1));
        }
        found.emplace_back(votes, turn);
      });
  return std::ranges::max(trials, {}, &std::pair<double, Vec3>::first).second;
}

// The mixtures with one more domain that are worth refining. A domain that is missing either lies
// among the strays or has stretched the mosaic spread, so both start from a round spread.
std::vector<DomainMixture> larger_mixtures(const DomainMixture& mixture,
                                           std::span<const SpotCloud> clouds) {
  // Two like domains at kMinSeparation double the variance along the line between them.
  constexpr double kMinStretch = 1.6;
  constexpr int kSettlingCycles = 4;
  const PrincipalAxes principal = principal_axes(mixture.mosaic);
  const bool is_stretched = principal.values.z > kMinStretch * principal.values.y;
  DomainMixture round = mixture;
  round.mosaic = Mat3::identity() * std::sqrt(principal.values.x * principal.values.y);
  std::vector<DomainMixture> starts;
  if (is_stretched) {
    DomainMixture& cut = starts.emplace_back(round);
    const Vec3 half = principal.axes.rows[2] * std::sqrt(principal.values.z - principal.values.y);
    const Domain whole = mixture.domains.front();
    cut.domains.front() = {whole.rotation - half, whole.fraction / 2};
    cut.domains.push_back({whole.rotation + half, whole.fraction / 2});
    round.refine(clouds, kSettlingCycles, true);
  }
  const bool has_strays = is_stretched || mixture.stray > kMinDomainFraction / 2;
  if (const auto turn = has_strays ? rotation_of_strays(round, clouds) : std::nullopt) {
    DomainMixture& added = starts.emplace_back(round);
    for (Domain& domain : added.domains) domain.fraction *= 0.9;
    added.domains.push_back({*turn, 0.1});
  }
  for (DomainMixture& start : starts) start.refine(clouds, kSettlingCycles, true);
  return starts;
}

bool has_distinct_domains(const DomainMixture& mixture) {
  const Mat3 precision = (mixture.mosaic + Mat3::identity() * square(2 * kMinMosaic)).inverse();
  return std::ranges::all_of(mixture.domains, [&](const Domain& own) {
    return own.fraction >= kMinDomainFraction &&
           std::ranges::all_of(mixture.domains, [&](const Domain& other) {
             const Vec3 gap = own.rotation - other.rotation;
             return &own == &other || gap.dot(precision * gap) > square(kMinSeparation);
           });
  });
}

}  // namespace

void DomainMixture::refine(std::span<const SpotCloud> clouds, int cycles, bool holds_widths) {
  const auto count = static_cast<double>(clouds.size());
  for (int cycle = 0; cycle < cycles; ++cycle) {
    MixtureSums sums = ordered_sum(clouds.size(), 40, MixtureSums(),
                                   [&](MixtureSums& own, size_t i) { own.add(*this, clouds[i]); });
    const double gain =
        sums.log_likelihood / count - std::exchange(log_likelihood, sums.log_likelihood / count);
    stray = std::clamp(sums.stray / count, 0.005, 0.9);
    for (size_t n = 0; n < domains.size(); ++n) {
      for (size_t i = 0; i < 3; ++i) sums.turns[n].restrain(i, 0, kMaxDomainAngle);
      const auto [x, y, z] = sums.turns[n].solve();
      domains[n] = {domains[n].rotation + Vec3{x, y, z},
                    sums.counts[n] / (count - sums.stray + 1e-9)};
    }
    if (holds_widths) continue;
    for (size_t i = 0; i < 6; ++i) sums.widths.restrain(i, 0, square(kMaxDomainAngle));
    const auto widths = sums.widths.solve();
    Mat3 tensor;
    for (size_t i = 0; i < 6; ++i) tensor = tensor + symmetric_unit(i) * widths[i];
    mosaic = with_floor(tensor);
    blur = std::max(widths[6], kMinBlur);
    if (cycle > 1 && std::abs(gain) * count < 0.3) break;
  }
  std::ranges::stable_sort(domains, std::greater(), &Domain::fraction);
}

Vec3 DomainMixture::mean_rotation(const SpotCloud& cloud) const {
  const Expectation e(*this, cloud);
  Vec3 sum;
  for (size_t n = 0; n < domains.size(); ++n) sum += domains[n].rotation * e.domains[n].counts;
  return sum / (1 - e.stray + 1e-9);
}

DomainMixture fit_domains(std::span<const SpotCloud> clouds, DomainMixture best) {
  constexpr int kCycles = 25;
  best.refine(clouds, kCycles);
  // A cloud counts as one observation, since its pixels share the errors of its prediction.
  const auto count = static_cast<double>(clouds.size());
  const double needed = required_gain(4, count) / (2 * count);
  for (size_t size = best.domains.size(); size == best.domains.size() && size < kMaxDomains;
       ++size) {
    double bar = best.log_likelihood + needed;
    for (DomainMixture& trial : larger_mixtures(best, clouds)) {
      trial.refine(clouds, kCycles);
      if (trial.log_likelihood <= bar || !has_distinct_domains(trial)) continue;
      bar = trial.log_likelihood;
      best = std::move(trial);
    }
  }
  return best;
}

}  // namespace harker
