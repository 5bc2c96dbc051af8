// The scaled intensities of many crystals, in the form in which they are compared.
#pragma once

#include <span>
#include <vector>

#include "harker/core/statistics.h"
#include "harker/scale/scale.h"

namespace harker {

/// One crystal's mean of a unique reflection, as asinh(I / <I>), which a few strong reflections
/// cannot dominate. The variance is that of counting alone, since an error model would take the
/// crystals' differences for errors.
struct CrystalIntensity {
  uint32_t unique = 0;
  float value = 0, variance = 0;
};

struct CrystalIntensities {
  std::vector<std::vector<CrystalIntensity>> crystals;
  size_t uniques = 0;
  /// The variance of the true values.
  double spread = 0;
};

/// Each sweep is a crystal. Means that are mostly noise are left out, and large sweeps are sampled.
CrystalIntensities crystal_intensities(const ScaleResult& scaled);

/// The reflections that find a split, and those that test it.
enum class Half : uint8_t { both, training, test };
inline bool is_in(Half half, uint32_t unique) {
  return half == Half::both || (unique % 2 == 0) == (half == Half::training);
}

/// A figure with its standard error; not measured if too few reflections are shared.
struct Estimated {
  double value = kNotMeasured, error = kNotMeasured;
};

/// The weighted means of some crystals' intensities.
class ClusterMean {
 public:
  /// The data must outlive it.
  ClusterMean(const CrystalIntensities& data, std::span<const size_t> members);

  static double weight_of(const CrystalIntensity& row);
  double mean(uint32_t unique) const { return sums_[unique].wx / sums_[unique].w; }
  double weight(uint32_t unique) const { return sums_[unique].w; }

  /// 1 - CC between a crystal and the other members, with the counting noise taken out.
  Estimated disagreement(size_t crystal, Half half = Half::both) const;
  /// 1 - CC between two clusters, with the scatter within each taken out.
  Estimated disagreement(const ClusterMean& other, Half half) const;
  /// Where a crystal lies on the line from this cluster, at 0, to the other, at 1.
  double position_towards(const ClusterMean& other, size_t crystal, Half half) const;
  /// The CC1/2 of a crystal's reflections with it, less that without it (Assmann, Brehm and
  /// Diederichs 2016, J. Appl. Cryst. 49, 1021).
  Estimated delta_cc_half(size_t crystal) const;

 private:
  struct Sums {
    double count = 0, w = 0, wx = 0, ww = 0, wwx = 0, wwxx = 0, wwv = 0;

    void add(const CrystalIntensity& row, double sign);
    /// The variance of the mean, from the values' scatter.
    double scatter() const;
  };
  Sums others(size_t crystal, const CrystalIntensity& row) const;

  const CrystalIntensities& data_;
  std::vector<bool> is_member_;
  std::vector<Sums> sums_;
  /// The members' chi^2 for each degree of freedom, by which a mean's variance exceeds 1 / weight.
  double chi_squared_ = kNotMeasured;
};

}  // namespace harker
