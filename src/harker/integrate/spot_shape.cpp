#include "harker/integrate/spot_shape.h"

#include <algorithm>

#include "harker/core/least_squares.h"
#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// Narrower spots than this, in pixels, would be sampled too coarsely to have moments.
constexpr double kMinSpotSigma = 0.45;
// The quadratic is followed this far past the spots that it was fitted to, and then held.
constexpr double kMaxExtrapolation = 1.3;
// These keep a fitted covariance positive definite: the smallest fraction of its trace that either
// axis has, and the greatest correlation between the axes.
constexpr double kMinAxisFraction = 0.04, kMaxCorrelation = 0.92;
// Streaks need so many spots, and must remove this fraction of the moments' squared residuals.
constexpr double kMinSpotsForStreaks = 100, kMinStreakGain = 0.05;

std::array<double, 6> terms_at(const SpotShapeModel::Position& position) {
  const auto [a, b] = position;
  return {1, a, b, a * a, a * b, b * b};
}

}  // namespace

SpotShape SpotShapeModel::Axes::apply(const SpotShape& s) const {
  return {ux * s.x + uy * s.y, vx * s.x + vy * s.y,
          ux * ux * s.xx + 2 * ux * uy * s.xy + uy * uy * s.yy,
          ux * vx * s.xx + (ux * vy + uy * vx) * s.xy + uy * vy * s.yy,
          vx * vx * s.xx + 2 * vx * vy * s.xy + vy * vy * s.yy};
}

SpotShapeModel::Axes SpotShapeModel::Axes::inverse() const {
  const double determinant = ux * vy - uy * vx;
  return {vy / determinant, -uy / determinant, -vx / determinant, ux / determinant};
}

SpotShapeModel::SpotShapeModel(const Experiment& experiment, std::span<const Vec3> rays,
                               double sigma)
    : forward_(-experiment.beam.direction),
      across_(perpendicular(forward_)),
      up_(forward_.cross(across_)) {
  const Panel& first = experiment.detector.panels.front();
  for (const Panel& panel : experiment.detector.panels) {
    const Vec3 outward = panel.normal() * (panel.normal().dot(panel.origin) > 0 ? 1 : -1);
    const Vec3 guide = std::abs(first.fast.dot(outward)) < 0.99 ? first.fast : forward_;
    const Vec3 v = outward.cross(guide).unit();
    const Vec3 u = v.cross(outward);
    const Vec3 fast = panel.fast * (panel.pixel_size.x / first.pixel_size.x);
    const Vec3 slow = panel.slow * (panel.pixel_size.y / first.pixel_size.x);
    to_common_.push_back({u.dot(fast), u.dot(slow), v.dot(fast), v.dot(slow)});
    to_panel_.push_back(to_common_.back().inverse());
  }
  for (const Vec3& ray : rays) {
    for (int i = 0; i < 2; ++i) centre_[i] += projected(ray)[i] / static_cast<double>(rays.size());
  }
  std::vector<double> radii;
  for (const Vec3& ray : rays) {
    radii.push_back(std::hypot(projected(ray)[0] - centre_[0], projected(ray)[1] - centre_[1]));
  }
  radius_ = std::fmax(quantile(radii, 0.97), 1e-6);
  coefficients_[2][0] = coefficients_[4][0] = square(sigma);
}

// A stereographic projection, which stays finite at any scattering angle.
SpotShapeModel::Position SpotShapeModel::projected(const Vec3& ray) const {
  const double scale = 1 / (ray.length() + ray.dot(forward_));
  return {ray.dot(across_) * scale, ray.dot(up_) * scale};
}

SpotShapeModel::Position SpotShapeModel::position_of(const Vec3& ray) const {
  const Position point = projected(ray);
  const double a = point[0] - centre_[0];
  const double b = point[1] - centre_[1];
  const double scale = 1 / std::max(radius_, std::sqrt(a * a + b * b) / kMaxExtrapolation);
  return {a * scale, b * scale};
}

void SpotShapeModel::fit(std::span<const Sample> samples) {
  struct Sums {
    std::vector<NormalEquations> equations;
    double weight = 0;
    void operator+=(const Sums& other) {
      for (size_t k = 0; k < equations.size(); ++k) equations[k] += other.equations[k];
      weight += other.weight;
    }
  };
  const Sums zero{std::vector(coefficients_.size(), NormalEquations(kTerms))};
  auto [equations, total_weight] =
      ordered_sum(samples.size(), 128, zero, [&](Sums& sums, size_t i) {
        const Sample& sample = samples[i];
        const SpotShape s = to_common_[sample.panel].apply(sample.shape);
        const Components targets{s.x, s.y, s.xx, s.xy, s.yy};
        const auto terms = terms_at(position_of(sample.ray));
        for (size_t k = 0; k < targets.size(); ++k) {
          sums.equations[k].add(terms, targets[k], sample.weight);
        }
        sums.weight += sample.weight;
      });
  if (!(total_weight > 0)) return;
  // With streaks in use, the covariance is theirs to fit.
  for (size_t k = 0; k < (has_streaks() ? 2 : equations.size()); ++k) {
    // As if one more spot said that nothing varies: a handful of spots then give a constant.
    const double sigma = std::sqrt(static_cast<double>(samples.size()) / total_weight);
    for (int i = 1; i < kTerms; ++i) equations[k].restrain(i, 0, sigma);
    if (const auto solution = equations[k].solve()) {
      std::ranges::copy(*solution, coefficients_[k].begin());
    }
  }
}

std::pair<std::vector<double>, double> SpotShapeModel::fit_covariance(
    std::span<const Sample> samples, size_t streaks) const {
  struct Sums {
    NormalEquations equations;
    double squares = 0, weight = 0;
    std::vector<Term> row;
    void operator+=(const Sums& other) {
      equations += other.equations;
      squares += other.squares;
      weight += other.weight;
    }
  };
  constexpr int kFirstStreak = 3 * kTerms;
  const int size = kFirstStreak + static_cast<int>(streaks);
  Sums sums =
      ordered_sum(samples.size(), 128, Sums{NormalEquations(size)}, [&](Sums& own, size_t i) {
        const Sample& sample = samples[i];
        const Position position = position_of(sample.ray);
        const SpotShape now = at(sample.panel, position, &sample.streaks);
        // A moment's error is in proportion to the spot's size.
        const double weight = sample.weight / square(now.xx + now.yy);
        const Axes& axes = to_common_[sample.panel];
        const auto terms = terms_at(position);
        int first = 0;
        for (const auto part : {&SpotShape::xx, &SpotShape::xy, &SpotShape::yy}) {
          own.row.clear();
          for (const double term : terms) own.row.push_back({first++, term});
          for (int k = kFirstStreak; k < size; ++k) {
            own.row.push_back({k, axes.apply(sample.streaks[k - kFirstStreak]).*part});
          }
          own.equations.add(own.row, axes.apply(sample.shape).*part, weight);
          own.squares += weight * square(axes.apply(sample.shape).*part);
        }
        own.weight += weight;
      });
  const double sigma = std::sqrt(static_cast<double>(samples.size()) / sums.weight);
  for (int k = 0; k < size; ++k) {
    sums.equations.restrain(k, 0, (k < kFirstStreak && k % kTerms > 0 ? 1 : 10) * sigma);
  }
  return {sums.equations.solve().value_or(std::vector<double>()),
          sums.squares - sums.equations.gain()};
}

bool SpotShapeModel::fit_streaks(std::span<const Sample> samples) {
  const auto count = static_cast<double>(samples.size());
  if (count < kMinSpotsForStreaks) return has_streaks();
  const auto [solution, residual] = fit_covariance(samples, Streaks().size());
  if (solution.empty()) return has_streaks();
  if (!has_streaks()) {
    const double gain = std::log(fit_covariance(samples, 0).second / residual);
    if (gain < std::max(required_gain(Streaks().size(), count) / count, kMinStreakGain)) {
      return false;
    }
  }
  auto next = solution.begin();
  for (size_t k = 2; k < coefficients_.size(); ++k, next += kTerms) {
    std::copy_n(next, kTerms, coefficients_[k].begin());
  }
  streak_coefficients_.assign(next, solution.end());
  return true;
}

SpotShape SpotShapeModel::at(int panel, const Position& position, const Streaks* streaks) const {
  const auto terms = terms_at(position);
  Components c{};
  for (size_t k = 0; k < c.size(); ++k) {
    for (int i = 0; i < kTerms; ++i) c[k] += coefficients_[k][i] * terms[i];
  }
  SpotShape shape = to_panel_[panel].apply({c[0], c[1], c[2], c[3], c[4]});
  for (size_t k = 0; streaks != nullptr && k < streak_coefficients_.size(); ++k) {
    for (const auto part : {&SpotShape::xx, &SpotShape::xy, &SpotShape::yy}) {
      shape.*part += streak_coefficients_[k] * (*streaks)[k].*part;
    }
  }
  const double min_variance =
      std::max(square(kMinSpotSigma), kMinAxisFraction * (shape.xx + shape.yy));
  shape.xx = std::max(shape.xx, min_variance);
  shape.yy = std::max(shape.yy, min_variance);
  const double max_xy = kMaxCorrelation * std::sqrt(shape.xx * shape.yy);
  shape.xy = std::clamp(shape.xy, -max_xy, max_xy);
  return shape;
}

Whitening SpotShapeModel::whitening(int panel, const SpotShape& shape) const {
  // The symmetric inverse square root of the covariance, which does not rotate the spot.
  const Axes& axes = to_common_[panel];
  const SpotShape s = axes.apply(shape);
  const double root = std::sqrt(s.xx * s.yy - s.xy * s.xy);
  const double scale = 1 / (root * std::sqrt(s.xx + s.yy + 2 * root));
  const double uu = (s.yy + root) * scale, uv = -s.xy * scale, vv = (s.xx + root) * scale;
  return {static_cast<float>(uu * axes.ux + uv * axes.vx),
          static_cast<float>(uu * axes.uy + uv * axes.vy),
          static_cast<float>(uv * axes.ux + vv * axes.vx),
          static_cast<float>(uv * axes.uy + vv * axes.vy)};
}

}  // namespace harker
