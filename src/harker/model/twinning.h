#pragma once

#include "harker/core/error.h"
#include "harker/model/observed.h"

namespace harker {

/// The L test, where L = (I1 - I2) / (I1 + I2) for neighbouring reflections that no twin law
/// relates. Padilla and Yeates (2003), Acta Cryst. D59, 1124.
struct TwinTest {
  size_t pairs = 0;
  /// <|L|> is 1/2 for an untwinned crystal, and 3/8 for a perfect twin.
  double mean_l = kNotMeasured;
  /// The twin fraction that <|L|> implies.
  double fraction = kNotMeasured;
  /// The fraction of the pairs whose |L| is under 0.05, 0.1, and so on to 1.
  std::vector<double> cumulative;
  /// The possible twin laws, such as "k,h,-l".
  std::vector<std::string> laws;
  /// Each law's twin fraction by the H test, 1/2 - <H>. Yeates (1988), Acta Cryst. A44, 142. It is
  /// an upper bound, since NCS parallel to the twin axis raises it too.
  std::vector<double> law_fractions;

  /// Whether the H test bears out the L test for some law.
  bool has_active_law() const;
  /// The index of the law with the highest fraction. There must be a law.
  size_t likeliest_law() const;
  std::optional<Warning> warning() const;
};

/// `expected` has the Wilson expectation of each row's intensity, with any anisotropy.
TwinTest test_twinning(const Observed& observed, std::span<const double> expected);

}  // namespace harker
