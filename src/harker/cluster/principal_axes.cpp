#include "harker/cluster/principal_axes.h"

#include "harker/core/random.h"

namespace harker {
namespace {

constexpr int kMaxPowerSteps = 30;
// The mean square change of the coordinates at which the power iteration ends.
constexpr double kPowerConverged = 1e-3;
// Part of the last vector is kept in each step, or a negative eigenvalue might win.
constexpr double kPowerShift = 0.3;

using Coordinates = std::vector<double>;

struct Deviation {
  uint32_t unique = 0;
  /// The weighted deviation from the mean, and its share in the pattern of a component.
  float weighted = 0, share = 0;
};

class DeviationMatrix {
 public:
  DeviationMatrix(const CrystalIntensities& data, std::span<const size_t> members, Half half)
      : members_(members), uniques_(data.uniques), rows_(data.crystals.size()) {
    const ClusterMean cluster(data, members);
    parallel_for(rows_.size(), [&](size_t n) {
      double total = 0;
      for (const CrystalIntensity& row : data.crystals[n]) {
        if (!is_in(half, row.unique) || !(cluster.weight(row.unique) > 0)) continue;
        const double weight = ClusterMean::weight_of(row);
        const double weighted = weight * (row.value - cluster.mean(row.unique));
        total += weight;
        rows_[n].push_back({row.unique, static_cast<float>(weighted),
                            static_cast<float>(weighted / cluster.weight(row.unique))});
      }
      for (Deviation& d : rows_[n]) d.weighted /= static_cast<float>(total);
    });
  }

  // Only the members' coordinates are read.
  Coordinates times(const Coordinates& x) const {
    std::vector<double> pattern(uniques_);
    Coordinates own(x.size()), y(x.size());
    for (const size_t n : members_) {
      own[n] = x[n];
      for (const Deviation& d : rows_[n]) pattern[d.unique] += x[n] * d.share;
    }
    parallel_each(y.size(), 16, [&](size_t n) {
      for (const Deviation& d : rows_[n]) {
        y[n] += d.weighted * (pattern[d.unique] - own[n] * d.share);
      }
    });
    return y;
  }

  double mean_product(const Coordinates& a, const Coordinates& b) const {
    double sum = 0;
    for (const size_t n : members_) sum += a[n] * b[n];
    return sum / static_cast<double>(members_.size());
  }

  Coordinates orthonormal(Coordinates x, std::span<const Coordinates> earlier) const {
    for (const Coordinates& axis : earlier) {
      const double part = mean_product(x, axis);
      for (size_t n = 0; n < x.size(); ++n) x[n] -= part * axis[n];
    }
    const double length = std::sqrt(mean_product(x, x));
    for (double& value : x) value = length > 0 ? value / length : 0;
    return x;
  }

 private:
  std::span<const size_t> members_;
  size_t uniques_;
  std::vector<std::vector<Deviation>> rows_;
};

}  // namespace

std::vector<std::vector<double>> principal_axes(const CrystalIntensities& data,
                                                std::span<const size_t> members, Half half,
                                                size_t count) {
  const DeviationMatrix matrix(data, members, half);
  // The first entry keeps the components free of a shift that all crystals share.
  std::vector<Coordinates> axes{Coordinates(data.crystals.size(), 1)};
  Random random(1);
  while (axes.size() <= count) {
    Coordinates x(data.crystals.size());
    for (double& value : x) value = random.normal();
    x = matrix.orthonormal(std::move(x), axes);
    for (int step = 0; step < kMaxPowerSteps; ++step) {
      Coordinates next = matrix.orthonormal(matrix.times(x), axes);
      for (size_t n = 0; n < x.size(); ++n) next[n] += kPowerShift * x[n];
      next = matrix.orthonormal(std::move(next), axes);
      std::swap(x, next);
      if (2 - 2 * matrix.mean_product(x, next) < kPowerConverged) break;
    }
    axes.push_back(std::move(x));
  }
  axes.erase(axes.begin());
  return axes;
}

}  // namespace harker
