#include "support/models.h"

#include "harker/core/instruction_sets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "harker/formats/images/sweep_header.h"
#include "harker/predict/predict.h"

namespace harker::test {

SpaceGroup group(const std::string& name) {
  if (const auto found = SpaceGroup::named(name)) return *found;
  throw std::invalid_argument(name);
}

Cell cell_for(const SpaceGroup& group, double volume) {
  const Cell cell = group.laue_group().symmetrized(Cell{10, 12.3, 17.9, 81, 103, 97});
  const double f = std::cbrt(volume / cell.volume());
  return {cell.a * f, cell.b * f, cell.c * f, cell.alpha, cell.beta, cell.gamma};
}

Experiment make_experiment(const Geometry& geometry) {
  Experiment experiment{.identifier = "planted"};
  experiment.beam.wavelength = geometry.wavelength;
  Panel& panel = experiment.detector.panels.emplace_back();
  panel.width = panel.height = 1000;
  face_the_beam(panel, {505.3, 488.1},
                50 / std::tan(2 * std::asin(geometry.wavelength / (2 * geometry.d_min))));
  panel.set_sensor("Si", 0.45, geometry.wavelength);
  experiment.infer_probe();
  experiment.scan = {{1, geometry.frames}, radians(-10), radians(geometry.width)};
  experiment.crystal = {Random(geometry.seed).orientation() * geometry.cell.reciprocal_basis(),
                        group(geometry.group)};
  return experiment;
}

std::vector<Spot> make_spots(const Experiment& experiment, double noise, double fraction) {
  Random random(7);
  std::vector<Spot> spots;
  for (const Prediction& p : predict_reflections(experiment, {})) {
    if (random.uniform() > fraction) continue;
    const Vec3 error = random.normal_vector() * noise;
    const int frame = static_cast<int>(p.z);
    spots.push_back({.panel = p.impact.panel,
                     .centroid = {p.impact.pixels.x + error.x, p.impact.pixels.y + error.y},
                     .z = p.z + error.z,
                     .box = {{}, frame, frame + 1},
                     .intensity = 100 * random.exponential(),
                     .hkl = p.hkl});
  }
  return spots;
}

double wilson_intensity(const SpaceGroup& group, const Miller& hkl) {
  if (group.is_absent(hkl)) return 0;
  Random random(99, group.to_asu(hkl).hkl.key());
  return group.epsilon(hkl) *
         (group.is_centric(hkl) ? square(random.normal()) : random.exponential());
}

Sweep make_integrated(const Experiment& experiment,
                      const std::function<double(const Prediction&)>& mean,
                      double background_variance, uint64_t seed) {
  Random random(seed);
  Sweep sweep{experiment};
  for (Prediction p : predict_reflections(experiment, {})) {
    p.lp = p.efficiency = p.transmission = 1;
    const int counts = random.poisson(mean(p) + background_variance);
    const Estimate estimate{static_cast<float>(counts - background_variance),
                            static_cast<float>(std::max(counts, 1))};
    sweep.reflections.push_back(
        {.predicted = p, .summed = estimate, .partiality = 1, .measured_fraction = 1});
  }
  return sweep;
}

void disguise(Sweep& sweep, uint64_t seed) {
  Random random(seed);
  IntMatrix shuffle;
  for (int step = 0; step < 4; ++step) {
    const int shear = static_cast<int>(random.bits() % 3) - 1;
    shuffle = IntMatrix{{{{0, 1, shear}, {0, 0, 1}, {1, 0, 0}}}} * shuffle;
  }
  sweep.change_basis(BasisChange(shuffle) * sweep.experiment.indexed_crystal().group.to_primitive(),
                     SpaceGroup());
}

namespace {

class InstructionSetLimit : public testing::Environment {
  void SetUp() override { limit_instruction_set(); }
};
[[maybe_unused]] const auto* const kLimit =
    testing::AddGlobalTestEnvironment(new InstructionSetLimit);

}  // namespace

void for_each_instruction_set(const std::function<void()>& test) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

void PaintedFrames::read(int number, Frame& frame) const {
  Random random(5, number);
  const auto paint = [&]<class Pixel>(std::span<Pixel> pixels) {
    for (int i = 0; i < width_ * height_; ++i) {
      pixels[i] = static_cast<Pixel>(painter_(number, i % width_, i / width_, random));
    }
  };
  is_wide_ ? paint(frame.reset<uint32_t>(width_, height_))
           : paint(frame.reset<uint16_t>(width_, height_));
}

std::vector<uint32_t> pixels_of(const FrameSource& source, int number) {
  Frame frame;
  source.read(number, frame);
  return frame.visit(
      [&](const auto* pixels) { return std::vector<uint32_t>(pixels, pixels + frame.size()); });
}

}  // namespace harker::test
