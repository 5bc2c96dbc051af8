// The offset and size of spots on the detector, as a smooth function of the diffracted ray.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

/// A spot's offset from its predicted position, and its covariance, in pixels.
struct SpotShape {
  double x = 0, y = 0;
  double xx = 1, xy = 0, yy = 1;
};

/// Takes pixel offsets to coordinates in which the spot has unit variance along both axes.
struct Whitening {
  float ux = 1, uy = 0, vx = 0, vy = 1;
};

class SpotShapeModel {
 public:
  /// Covariances on the panel that add to a spot's, each times a coefficient of the model. They
  /// are what changes along the scan.
  using Streaks = std::array<SpotShape, 9>;
  struct Sample {
    int panel = 0;
    Vec3 ray;
    SpotShape shape;
    double weight = 0;
    Streaks streaks;
  };
  /// Where a ray lies among those that the model was made for: about -1 to 1 on each axis.
  using Position = std::array<double, 2>;

  SpotShapeModel() = default;
  /// Starts with round spots of one size, in pixels. The rays are those of the spots that will be
  /// fitted.
  SpotShapeModel(const Experiment& experiment, std::span<const Vec3> rays, double sigma);

  /// Fits a quadratic in the ray's direction, which is how parallax, bandwidth and mosaic spread
  /// stretch a spot. It also takes up the detector's smooth distortions.
  void fit(std::span<const Sample> samples);

  /// Fits the streaks too, if they are in use already or lower the residuals by more than their
  /// number warrants. Returns whether they are in use.
  bool fit_streaks(std::span<const Sample> samples);
  bool has_streaks() const { return !streak_coefficients_.empty(); }

  Position position_of(const Vec3& ray) const;
  SpotShape at(int panel, const Position& position, const Streaks* streaks = nullptr) const;
  /// The whitened axes point the same way in the laboratory on every panel.
  Whitening whitening(int panel, const SpotShape& shape) const;

 private:
  static constexpr int kTerms = 6;
  using Components = std::array<double, 5>;
  /// A map from a panel's pixels to common axes, in pixels of the first panel.
  struct Axes {
    double ux = 1, uy = 0, vx = 0, vy = 1;
    SpotShape apply(const SpotShape& shape) const;
    Axes inverse() const;
  };

  Position projected(const Vec3& ray) const;
  /// The covariance's coefficients, and then the streaks'; with the weighted sum of squares left.
  std::pair<std::vector<double>, double> fit_covariance(std::span<const Sample> samples,
                                                        size_t streaks) const;

  Vec3 forward_, across_, up_;
  Position centre_{};
  double radius_ = 1;
  std::vector<Axes> to_common_, to_panel_;
  std::array<std::array<double, kTerms>, 5> coefficients_{};
  std::vector<double> streak_coefficients_;
};

}  // namespace harker
