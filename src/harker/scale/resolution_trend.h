#pragma once

#include <vector>

namespace harker {

/// The mean of a quantity, such as I / epsilon, as a positive function of s2 = 1/d^2. Its logarithm
/// is interpolated linearly between the means of resolution bins.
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
