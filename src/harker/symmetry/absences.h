#pragma once

#include <span>
#include <vector>

#include "harker/crystal/setting.h"
#include "harker/symmetry/normalised.h"

namespace harker {

/// Scores the systematic absences of screw axes and glides, for a Laue group in a reduced basis.
class AbsenceEvidence {
 public:
  /// Electrons scatter more than once, which puts some intensity into forbidden reflections.
  AbsenceEvidence(const LaueGroup& laue, const Cell& reduced, std::span<const ESquared> intensities,
                  Probe probe);

  /// The log-likelihood gain of the setting's absences over there being none. Reflections that were
  /// not measured add nothing.
  /// In a twin, a reflection is absent only if its images under all the `twin_laws` are.
  double score(const Setting& setting, std::span<const IntMatrix> twin_laws = {}) const;

  /// Whether the general reflections are distributed as with a centre of symmetry (Wilson 1949).
  bool looks_centric() const { return looks_centric_; }
  /// Whether the L test shows that too, which anisotropy and noise do not mimic.
  bool is_clearly_centric() const { return is_clearly_centric_; }

 private:
  /// The mean E^2 that leaks into an absent reflection is not known, so this many levels are tried.
  static constexpr size_t kLeaks = 3;
  /// Axial or zonal reflections that are absent together: one of them, and the sum over all of
  /// ln(P(absent) / P(present)) at each level of leakage.
  struct Special {
    Miller hkl;
    std::array<double, kLeaks> log_odds{};
  };

  std::vector<Special> specials_;
  std::array<double, kLeaks> leak_penalties_{};
  bool looks_centric_ = false, is_clearly_centric_ = false;
};

}  // namespace harker
