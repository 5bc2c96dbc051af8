// Merohedral and pseudo-merohedral twins: each measured intensity is a sum over the domains,
// I = sum of fraction_k J(law_k hkl), where J is the intensity of one domain alone.
#pragma once

#include "harker/model/observed.h"

namespace harker {

struct TwinDomain {
  /// Such as "k,h,-l".
  std::string law;
  double fraction = 0;
};

/// What a model predicts of one domain's intensity J.
struct IntensityPrediction {
  double mean = 0, variance = 0;
};

class Twin {
 public:
  /// Finds the laws that the lattice allows, and the mates of each row.
  explicit Twin(const Observed& observed);

  /// The twin mates that were not measured. They count as rows after the observed ones, and `row`
  /// is the index of an observed mate.
  const std::vector<Amplitude>& unmeasured() const { return unmeasured_; }

  /// Fits the fractions to the working set, by regression of E^2 on the model's E^2 of each mate.
  /// `model` and `expected` have the model's J and Wilson's for all rows.
  void fit(std::span<const Amplitude> rows, std::span<const double> model,
           std::span<const double> expected);
  /// Sets two domains, by the index of their law among those of reindexing_operators().
  void assume(size_t law, double fraction) {
    fractions_.front() = 1 - fraction;
    fractions_[law + 1] = fraction;
  }
  bool is_active() const { return fractions_.front() < 1; }
  /// The domains with a fraction, the given indexing first; none if the crystal is no twin.
  std::vector<TwinDomain> domains() const;

  /// The twinned intensity of an observed row.
  double intensity(size_t row, std::span<const double> untwinned) const;
  /// The rows that the active laws relate to this one, itself first.
  std::vector<uint32_t> mates_of(size_t row) const;

  /// What the observed intensities say of each row's J, with its mates' J taken from `predicted`
  /// and integrated out. A likelihood of these has the gradient of the twin's marginal likelihood,
  /// as far as the predictions are Gaussian, and needs no division by 1 - 2 fraction.
  std::vector<Measured> detwinned(std::span<const Amplitude> rows,
                                  std::span<const IntensityPrediction> predicted) const;

 private:
  size_t observed_ = 0;
  std::vector<std::string> laws_{"h,k,l"};
  std::vector<double> fractions_{1};
  /// For each law, the identity first, each observed row's mate.
  std::vector<std::vector<uint32_t>> mates_;
  std::vector<Amplitude> unmeasured_;
};

}  // namespace harker
