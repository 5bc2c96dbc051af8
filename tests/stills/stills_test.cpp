#include <gtest/gtest.h>

#include <set>

#include "harker/core/statistics.h"
#include "harker/index/lattice_fit.h"
#include "harker/scale/merge.h"
#include "harker/simulate/simulated_sweep.h"
#include "harker/stills/merge_stills.h"
#include "harker/stills/partiality.h"
#include "harker/stills/still_processor.h"
#include "support/files.h"
#include "support/models.h"

namespace harker::test {
namespace {

constexpr Rocking kRocking{2e-4, 1.5e-3, 2e-3};

StillPredictor predictor_for(const Experiment& e) { return {e.detector, e.beam, 0, 0.4}; }

TEST(StillPrediction, AgreesWithBruteForce) {
  const Experiment e = make_experiment({.cell = {31, 43, 57, 80, 102, 95}});
  const ReciprocalBasis& basis = e.indexed_crystal().basis;
  std::set<Miller> expected, found;
  for (int n = 0; n < 61 * 61 * 61; ++n) {
    const Miller hkl{n / 3721 - 30, n / 61 % 61 - 30, n % 61 - 30};
    const Vec3 r = basis * hkl.real(), s1 = e.beam.s0() + r;
    const double width = std::sqrt(kRocking.variance(r.length_squared(), 1));
    if (!hkl.is_origin() && r.length() <= 0.4 && std::abs(s1.length() - 1) < 2.7 * width &&
        e.detector.impact(Excitation(r, e.beam.s0(), kRocking).s1)) {
      expected.insert(hkl);
    }
  }
  const auto predictions = predictor_for(e).predict(basis, e.beam.s0(), kRocking);
  for (const StillPrediction& p : predictions) found.insert(p.hkl);
  EXPECT_GT(expected.size(), 50);
  EXPECT_EQ(found.size(), predictions.size());
  EXPECT_TRUE(std::ranges::includes(found, expected));
  EXPECT_LT(found.size(), expected.size() * 11 / 10);
}

TEST(StillPrediction, TheExcitationIsThatOfRandomBlocksAndWavelengths) {
  const Vec3 s0{0, 0, -1}, r = (s0 + Vec3{0.3, 0.2, 0}).unit() * 1.0007 - s0;
  const Excitation excitation(r, s0, kRocking);
  Random random(1);
  double squares = 0, near = 0;
  Vec3 mean;
  for (int n = 0; n < 200'000; ++n) {
    const Vec3 end = s0 + random.normal_vector() * kRocking.size +
                     rotation(random.normal_vector() * kRocking.mosaicity) * r *
                         (1 + random.normal() * kRocking.bandwidth);
    squares += square(end.length() - 1.0007);
    if (std::abs(end.length() - 1) > 5e-5) continue;
    mean += end;
    ++near;
  }
  EXPECT_NEAR(excitation.sigma, std::sqrt(squares / 200'000), 0.01 * excitation.sigma);
  EXPECT_LT((mean / near - excitation.s1).length(), 3e-5);
}

TEST(Partiality, DerivativesAreThoseOfFiniteDifferences) {
  const Experiment e = make_experiment();
  const StillCrystal crystal{.s0 = e.beam.s0(), .basis = e.indexed_crystal().basis};
  const PartialityParameters p{0.3, 4, 2e-4, -3e-4, 1e-3, -8.3, -6.5, -6.2, -1.5};
  const auto predictions = predictor_for(e).predict(crystal.basis, crystal.s0, kRocking);
  for (const size_t n : spread_indices(predictions.size(), 20)) {
    const PartialityGeometry geometry(crystal, predictions[n].hkl, kUnitVectors[0],
                                      kUnitVectors[1]);
    PartialityParameters derivatives{};
    PartialityModel(p).at(geometry, &derivatives);
    for (size_t i = 0; i < p.size(); ++i) {
      const auto log_factor = [&](double step) {
        PartialityParameters moved = p;
        moved[i] += step;
        const auto factors = PartialityModel(moved).at(geometry);
        return std::log(factors.scale * factors.partiality);
      };
      EXPECT_NEAR(derivatives[i], (log_factor(1e-7) - log_factor(-1e-7)) / 2e-7,
                  1e-4 * (1 + std::abs(derivatives[i])));
    }
  }
}

// Spots at the predictions, as many as their partialities make likely.
std::vector<StillSpot> spots_of(const Experiment& e, const ReciprocalBasis& basis, Random& random) {
  std::vector<StillSpot> spots;
  for (const StillPrediction& p : predictor_for(e).predict(basis, e.beam.s0(), kRocking)) {
    const Excitation excitation(basis * p.hkl.real(), e.beam.s0(), kRocking);
    if (random.uniform() > std::exp(-square(excitation.error / excitation.sigma) / 2)) continue;
    spots.push_back({p.panel, static_cast<float>(p.at.x + 0.2 * random.normal()),
                     static_cast<float>(p.at.y + 0.2 * random.normal()), 400, 20});
  }
  return spots;
}

TEST(CrystalFit, DerivativesAreThoseOfFiniteDifferences) {
  const Experiment e = make_experiment();
  Random random(1);
  const ReciprocalBasis& basis = e.indexed_crystal().basis;
  const auto spots = map_spots(spots_of(e, basis, random), e.detector, e.beam.s0());
  const StrainModes modes({Cell::of(basis), {}, kRocking});
  const CrystalFitter fitter(modes, spots, e.beam.s0());
  const CrystalFit fit = fitter.fit(basis);
  ASSERT_GT(fit.indexed(), 50);
  const SpotMatch& match = fit.matches[fit.matches.size() / 2];
  const MappedSpot& spot = spots[match.spot];
  for (size_t p = 0; p < kCrystalParameters; ++p) {
    CrystalFit moved = fit;
    if (p < 3) moved.orientation = rotation(kUnitVectors[p], 1e-6) * fit.orientation;
    if (p >= 3) moved.strain[p - 3] += 1e-6;
    const Excitation excitation(fitter.basis_of(moved) * match.hkl.real(), e.beam.s0(), kRocking);
    const double depth = spot.plane.dot(excitation.s1);
    const SpotResiduals residuals{spot.pixel_axes[0].dot(excitation.s1) / depth,
                                  spot.pixel_axes[1].dot(excitation.s1) / depth, excitation.error};
    for (size_t i = 0; i < 3; ++i) {
      // The derivatives hold the ray's shift fixed, which is right to the first order.
      EXPECT_NEAR(fitter.derivatives(fit, match).by_crystal[i][p],
                  (residuals[i] - match.residuals[i]) / 1e-6, i < 2 ? 10 : 1e-4);
    }
  }
}

TEST(Calibration, FindsTheCellAndMisplacedPanels) {
  Experiment truth = make_experiment({.cell = {41, 53, 67}});
  const Panel whole = truth.detector.panels[0];
  truth.detector.panels.assign(4, whole);
  for (int n = 0; n < 4; ++n) {
    Panel& panel = truth.detector.panels[n];
    panel.width = panel.height = 500;
    panel.origin = whole.position(
        {(n % 2 == 0 ? 0 : 500) * whole.pixel_size.x, (n < 2 ? 0 : 500) * whole.pixel_size.y});
  }
  Random random(2);
  std::vector<SampleFrame> hits;
  for (int n = 1; n <= 40; ++n) {
    hits.push_back(
        {n, truth.beam.s0(),
         spots_of(truth, random.orientation() * Cell{41, 53, 67}.reciprocal_basis(), random)});
  }
  Experiment header = truth;
  const double pixel = whole.pixel_size.x;
  header.detector.move(rotation({1, 0, 0}, 0.003), truth.detector.centre(), Vec3{3, -2, 4} * pixel);
  header.detector.panels[1].origin += Vec3{0.8, 0.5, 0} * pixel;
  header.detector.panels[2].origin += Vec3{-0.6, -0.5, 0} * pixel;
  const Calibration found = calibrate_on(hits, header, {});
  EXPECT_EQ(found.indexed, hits.size());
  EXPECT_LT(found.lattice.value_or(LatticeModel()).cell.distance_to({41, 53, 67}), 0.002);
  EXPECT_LT(found.rmsd, 0.33);
  // A rotation about the beam cannot be seen, but each corner's distance from it can.
  for (size_t n = 0; n < 4; ++n) {
    const auto radius = [&](const Detector& d) {
      return d.panels[n].ray({250, 250}).angle_to(truth.beam.s0());
    };
    EXPECT_NEAR(radius(found.detector), radius(truth.detector), 0.3 * pixel / whole.distance());
  }
  EXPECT_FAULT(calibrate_on(hits, header, {.known = {Cell{47, 61, 83}}}), NoResult,
               "reduced cell 4");
}

class SimulatedStills : public StillSource {
 public:
  explicit SimulatedStills(const SimulationOptions& options) : sweep(options) {}
  int count() const override { return sweep.experiment().scan.frames.last; }
  StillName name(int) const override { return {}; }
  PixelMask mask() const override { return sweep.mask(); }
  void read(int number, Frame& frame) const override { sweep.read(number, frame); }

  SimulatedSweep sweep;
};

struct Processed {
  Processed(SimulationOptions simulation, const KnownCrystal& known) : options{known} {
    simulation.width = 0;
    simulation.pixels = 400;
    simulation.d_min = 2.8;
    simulation.photons = 600;
    simulation.mosaicity = 0.12;
    source = std::make_shared<SimulatedStills>(simulation);
    const StillSet set{source->sweep.header(), source};
    const Calibration calibration = calibrate(set, options, std::nullopt);
    cell = calibration.lattice.value_or(LatticeModel()).cell;
    const StillProcessor processor(set, 0, calibration, options);
    for (IntegratedStills& one :
         ordered_collect<IntegratedStills>(source->count(), 1, [&](auto& all, size_t i) {
           all.push_back(processor.process(static_cast<int>(i) + 1));
         })) {
      stills.append(std::move(one));
    }
  }

  // Within a shell, so that the fall with resolution does not count.
  double correlation(const MergedStills& merged, const IntMatrix& reindex = {}) const {
    Correlation cc;
    for (const MergedReflection& r : merge(merged.uniques, 3)) {
      if ((merged.uniques.cell.reciprocal_basis() * r.hkl.real()).length() < 0.15) continue;
      cc.add(r.intensity.value, source->sweep.true_intensity(reindex * r.hkl));
    }
    EXPECT_GT(cc.count(), 500);
    return cc.value();
  }
  MergedStills merged(const StillMergeOptions& how) const {
    std::vector<StillCrystal> crystals = stills.crystals;
    return merge_stills(crystals, cell, how);
  }

  StillOptions options;
  std::shared_ptr<SimulatedStills> source;
  Cell cell;
  IntegratedStills stills;
};

TEST(Stills, FindsEachCrystalOfAFrameAndDropsBlanks) {
  const Cell cell{41, 53, 67};
  const Processed run(
      {.cell = cell, .group = group("P212121"), .frames = 30, .hit_rate = 0.5, .crystals = 2},
      {cell, group("P212121")});
  size_t planted = 0;
  for (int number = 1; number <= 30; ++number) {
    planted += run.source->sweep.crystals_of_still(number).size();
  }
  EXPECT_EQ(run.stills.frames, 30);
  EXPECT_EQ(run.stills.hits.size(), planted / 2);
  EXPECT_GE(run.stills.crystals.size(), planted * 9 / 10);
  for (const StillCrystal& found : run.stills.crystals) {
    EXPECT_TRUE(std::ranges::any_of(
        run.source->sweep.crystals_of_still(found.frame), [&](const auto& basis) {
          return is_same_lattice(found.basis.inverse(), basis.inverse(), 0.01);
        }));
  }
}

TEST(Stills, ResolveTheirAmbiguityAndPostRefinementBeatsAveraging) {
  const Cell cell{58, 58, 70};
  const KnownCrystal known{cell, group("P41")};
  Processed run({.cell = cell, .group = group("P41"), .frames = 120, .hit_rate = 1}, {});
  const IntMatrix twin{{{{0, 1, 0}, {1, 0, 0}, {0, 0, -1}}}};
  const auto best = [&](const MergedStills& m) {
    return std::max(run.correlation(m), run.correlation(m, twin));
  };

  const MergedStills refined = run.merged({});
  EXPECT_EQ(refined.uniques.group.laue_class(), "4/m");
  EXPECT_EQ(std::ranges::count(refined.candidates, group("P41")), 1);
  EXPECT_EQ(refined.other_indexings.size(), 1);
  EXPECT_NEAR(degrees(refined.rocking.mosaicity), 0.12, 0.015);
  EXPECT_GT(best(refined), 0.97);
  EXPECT_LT(best(run.merged({.known = known, .post_refines = false})), 0.9);

  for (const IntMatrix& reindex : {IntMatrix(), twin}) {
    MergedData reference{group("P41"), cell};
    for (const Miller& hkl : reference.group.unique_reflections(cell, 0, 0.1)) {
      reference.reflections.push_back({hkl, {run.source->sweep.true_intensity(reindex * hkl), 1}});
    }
    EXPECT_GT(run.correlation(run.merged({known, &reference}), reindex), 0.97);
  }

  // As if three crystals were of something else.
  for (const size_t n : {5, 50, 100}) {
    auto& rows = run.stills.crystals[n].observations;
    Random random(n);
    for (StillObservation& o : rows) {
      const double own = run.source->sweep.true_intensity({o.k, o.l, o.h}) + 30;
      o.counts = static_cast<float>(std::min(own, 900.0) * random.exponential());
    }
  }
  const MergedStills with_strays = run.merged({known});
  EXPECT_EQ(with_strays.rejected, 3);
  EXPECT_GT(best(with_strays), 0.97);
}

}  // namespace
}  // namespace harker::test
