#pragma once

#include "harker/model/patterson.h"
#include "harker/model/rice.h"
#include "harker/mr/component.h"

namespace harker {

/// A reflection of the working set for the LLGI target. Its measurement error is folded into an
/// effective amplitude and a factor D_obs, so that the Rice likelihood of amplitudes holds for the
/// intensity (Read and McCoy 2016, Acta Cryst. D72, 375).
struct SearchReflection {
  Vec3 s;
  double s2 = 0;
  double e_eff = 0;
  /// The factor that multiplies sigma-A: D_obs times the factor for bulk solvent.
  double d_factor = 1;
  /// 1 / sqrt(epsilon * operations * tNCS factor), which makes an E of a sum over symmetry mates.
  double scale = 1;
  bool is_centric = false;

  /// `sigma_a2` is the sum over the copies of (d_factor sigma-A)^2.
  Rice rice(double calculated, double sigma_a2) const {
    return {e_eff, calculated, variance(sigma_a2), is_centric};
  }
  static double variance(double sigma_a2) { return std::max(1 - sigma_a2, kMinVariance); }
  /// The floor on 1 - sigma_a2 keeps an overestimated sigma-A from making the likelihood too sharp.
  static constexpr double kMinVariance = 0.1;
};

struct SearchData {
  /// Normalises the working set, with corrections for anisotropy, twinning and translational NCS
  /// (tNCS). A reflection that is absent in any of the groups is left out, so that their LLGs
  /// compare.
  SearchData(const Observed& observed, std::span<const SpaceGroup> groups);

  /// The resolution at which a right placement reaches this expected LLG, or else 90% of that of
  /// all the data. eLLG = sum of sigma-A^4 / 2 (McCoy et al. 2017, PNAS 114, 3637).
  double d_min_for_ellg(const SigmaACurve& sigma_a, double ellg) const;

  /// With fewer reflections than this no search is tried: they could hardly fix six parameters.
  static constexpr size_t kMinReflections = 30;

  UnitCell crystal;
  /// From low to high resolution.
  std::vector<SearchReflection> rows;
  std::optional<TranslationalNcs> tncs;
};

}  // namespace harker
