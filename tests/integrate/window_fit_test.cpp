#include "harker/integrate/window_fit.h"

#include <gtest/gtest.h>

#include "harker/index/assign.h"
#include "harker/integrate/learn_profile.h"
#include "harker/simulate/simulated_sweep.h"
#include "harker/spots/find_spots.h"

namespace harker::test {
namespace {

class Windows : public testing::Test {
 protected:
  Windows() {
    Sweep sweep{truth(), find_spots(truth(), frames_, mask_)};
    assign_indices(truth(), sweep.spots);
    profile_ = learn_profile(sweep, frames_, mask_);
  }

  const Experiment& truth() const { return simulated_.experiment(); }
  void extend(Experiment model, int last) {
    model.keep_frames({1, last});
    fit_.extend({model, profile_, frames_, mask_, {}}, last == 60);
  }
  std::optional<std::string> revise() {
    const auto redone = fit_.revise(truth(), frames_, mask_, {});
    return redone ? std::optional(ranges_text(*redone)) : std::nullopt;
  }

  void expect_the_result_of_one_pass() {
    const std::vector<Reflection> whole =
        integrate(truth(), profile_, frames_, mask_).lattices.at(0);
    std::vector<Reflection> joined = fit_.finish({truth(), profile_, frames_, mask_, {}})
                                         .value_or(IntegratedFrames())
                                         .lattices.at(0);
    std::ranges::sort(
        joined, {}, [](const Reflection& r) { return std::pair(r.predicted.hkl, r.predicted.z); });
    ASSERT_EQ(joined.size(), whole.size());
    ASSERT_GT(whole.size(), 4000);
    for (size_t n = 0; n < whole.size(); ++n) {
      ASSERT_EQ(joined[n].predicted.hkl, whole[n].predicted.hkl);
      ASSERT_NEAR(joined[n].partiality, whole[n].partiality, 1e-3);
      const Estimate& expected = whole[n].profile_fitted;
      ASSERT_NEAR(joined[n].profile_fitted.value, expected.value,
                  0.1 * std::sqrt(std::abs(expected.variance)));
    }
  }

 private:
  SimulatedSweep simulated_{{.cell = {40, 40, 30, 90, 90, 90},
                             .d_min = 2.2,
                             .pixels = 500,
                             .frames = 60,
                             .photons = 400}};
  SweepFrames frames_{simulated_, truth().scan};
  PixelMask mask_ = simulated_.mask();
  ProfileModel profile_;
  WindowFit fit_;
};

Experiment with_beam_off_by(Experiment experiment, double pixels) {
  experiment.shift_beam_centre({pixels, 0});
  return experiment;
}

TEST_F(Windows, GiveEachReflectionOnceAndWholeInAnyBasis) {
  Experiment other = truth();
  other.indexed_crystal().change_basis(BasisChange({{{{0, 1, 0}, {0, 0, 1}, {1, 1, 0}}}}),
                                       SpaceGroup());
  for (const int last : {25, 26, 45}) extend(other, last);
  EXPECT_EQ(revise(), "");
  extend(truth(), 60);
  expect_the_result_of_one_pass();
}

TEST_F(Windows, AreIntegratedAgainWhereTheEarlyGeometryWasOff) {
  extend(with_beam_off_by(truth(), 0.35), 30);
  extend(truth(), 50);
  EXPECT_TRUE(revise().value_or("").starts_with("1-"));
  extend(truth(), 60);
  expect_the_result_of_one_pass();
}

TEST_F(Windows, AreGivenUpIfItWasFarOff) {
  extend(with_beam_off_by(truth(), 3), 30);
  EXPECT_EQ(revise(), std::nullopt);
}

TEST_F(Windows, AreGivenUpIfTheLatticeWasAnother) {
  Experiment doubled = truth();
  doubled.indexed_crystal().change_basis(BasisChange({{{{2, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}),
                                         SpaceGroup());
  extend(doubled, 30);
  EXPECT_EQ(revise(), std::nullopt);
}

}  // namespace
}  // namespace harker::test
