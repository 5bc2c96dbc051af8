#pragma once

#include <vector>

namespace harker {

/// A quantity's mean as a smooth, positive function of resolution.
class ResolutionTrend {
 public:
  struct Point {
    double s2 = 0, value = 0, sigma = 0;
  };

  explicit ResolutionTrend(std::vector<Point> points);
  double at(double s2) const;

 private:
  std::vector<double> s2_, log_mean_;
};

}  // namespace harker
