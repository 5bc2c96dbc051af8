#include "harker/trials/step_trials.h"

#include <numeric>

#include "harker/index/cell_search.h"
#include "harker/integrate/integrate.h"
#include "harker/model/density.h"
#include "harker/mr/rotation_function.h"
#include "harker/simulate/invented_protein.h"
#include "harker/spots/find_spots.h"
#include "harker/trials/packed_sweep.h"

namespace harker {

extern const Program chunk_program, threshold_program, samples_program, predict_program,
    ordering_program, slices_program, density_program, rotation_program;

namespace {

using TrialJob = KernelTrial::Job;

constexpr double kTrialMosaicity = radians(0.06);

// The CPU redoes a frame that a device calls damaged, so the results alone would hide wrong
// unpacking. That costs only time, which the trial also measures.
TrialJob spots_job(Accelerator* accelerator, TrialSize size) {
  return [accelerator, sweep = PackedSweep::of(size)] {
    const SweepFrames frames(*sweep, sweep->experiment().scan);
    std::vector<double> numbers;
    for (const Spot& spot : find_spots(sweep->experiment(), frames, sweep->mask(),
                                       {.min_pixels = 1, .accelerator = accelerator})) {
      numbers.insert(numbers.end(), {spot.centroid.x, spot.centroid.y, spot.z, spot.intensity});
    }
    return numbers;
  };
}

TrialJob index_job(Accelerator* accelerator, TrialSize size) {
  const Cell cell{58, 58, 150, 90, 90, 90};
  Random random(1);
  const Mat3 basis =
      random.orientation() * Mat3{{{{1 / cell.a, 0, 0}, {0, 1 / cell.b, 0}, {0, 0, 1 / cell.c}}}};
  std::vector<Vec3> points(80);
  for (Vec3& point : points) point = basis * rounded(random.normal_vector() * 8);
  std::ranges::sort(points, {}, &Vec3::length);
  const size_t stills = size == TrialSize::small ? 1 : 8 * thread_count();
  return [=, scorer = SampleScorer(accelerator)] {
    return ordered_collect<double>(stills, 1, [&](std::vector<double>& numbers, size_t) {
      for (const FoundCell& found : search_known_cell(points, cell, scorer)) {
        numbers.push_back(found.score);
      }
    });
  };
}

TrialJob predict_job(Accelerator* accelerator, TrialSize size) {
  Experiment experiment = PackedSweep::of(size)->experiment();
  experiment.scan.frames.last = size == TrialSize::small ? 20 : 200;
  return [=] {
    const RockingCurve curve(kTrialMosaicity);
    const auto rows = predict_reflections(experiment, {.curve = curve, .accelerator = accelerator});
    std::vector<double> numbers;
    // The correction is a float, and is scaled down so that its last digit does not count.
    for (const Prediction& p : rows) {
      numbers.insert(numbers.end(), {1.0 * p.hkl.l, p.impact.pixels.x, p.impact.pixels.y, p.z,
                                     1e-3 * p.correction()});
    }
    if (size == TrialSize::large || rows.empty()) return numbers;
    for (const auto& frame : partials_by_frame(experiment, curve, rows, 30, accelerator)) {
      for (const Partial& part : frame) {
        numbers.insert(numbers.end(), {part.position.x, part.partiality});
      }
    }
    return numbers;
  };
}

TrialJob integrate_job(Accelerator* accelerator, TrialSize size) {
  const auto sweep = PackedSweep::of(size);
  ProfileModel model{RockingCurve(kTrialMosaicity)};
  std::vector<Vec3> rays;
  for (const Prediction& p : predict_reflections(sweep->experiment(), {model.curve})) {
    rays.push_back(p.s1);
  }
  model.shapes = SpotShapeModel(sweep->experiment(), rays, 0.7);
  return [=] {
    const SweepFrames frames(*sweep, sweep->experiment().scan);
    const IntegratedFrames found =
        integrate(sweep->experiment(), model, frames, sweep->mask(), {.accelerator = accelerator});
    std::vector<double> numbers;
    for (const Reflection& r : found.lattices.front()) {
      numbers.insert(numbers.end(),
                     {r.summed.value, r.profile_fitted.value, r.profile_fitted.variance});
    }
    return numbers;
  };
}

TrialJob density_job(Accelerator* accelerator, TrialSize size) {
  const bool is_small = size == TrialSize::small;
  Model model = invented_protein(is_small ? 200 : 3000, 30, 1);
  for (size_t a = 0; a < model.atoms.size(); a += 4) {
    model.atoms[a].anisotropy = Mat3{{{{3, 1, 0}, {1, -1, 2}, {0, 2, -2}}}};
  }
  const auto grid = std::make_shared<Grid3>(
      GridLayout::with_spacing(Mat3::identity() * (is_small ? 20 : 70), 0.6));
  return [grid, bricks = Bricks(model.atoms, grid->layout(), {}),
          painter = std::make_shared<DensityPainter>(accelerator)] {
    painter->paint(bricks, *grid);
    const GridPoint& points = grid->layout().size;
    return ordered_collect<double>(points[2], 1, [&](std::vector<double>& sums, size_t z) {
      for (int y = 0; y < points[1]; ++y) {
        const float* const row = grid->row(y, static_cast<int>(z));
        sums.push_back(std::reduce(row, row + points[0], 0.0));
      }
    });
  };
}

TrialJob rotation_job(Accelerator* accelerator, TrialSize size) {
  const int degree = size == TrialSize::small ? 12 : 48;
  Random random(1);
  std::vector<std::complex<float>> products((2 * degree + size_t{1}) * (degree + 1) *
                                            (degree / 2 + 1));
  for (auto& product : products) {
    product = {static_cast<float>(random.normal()), static_cast<float>(random.normal())};
  }
  return [=] {
    std::vector<double> numbers;
    for (const auto& sum : wigner_sums(products, degree, degree * 5 / 4, accelerator)) {
      numbers.push_back(sum.real() + 2.0 * sum.imag());
    }
    return numbers;
  };
}

}  // namespace

// The tolerances are those of docs/devices.md, with room for a few roundings.
std::span<const KernelTrial> step_trials() {
  static const std::vector<KernelTrial> kTrials{
      {"spots", {&chunk_program, &threshold_program}, 0, spots_job},
      {"index", {&samples_program}, 0, index_job},
      {"predict", {&predict_program, &ordering_program}, 1e-9, predict_job},
      {"integrate", {&chunk_program, &slices_program}, 1e-5, integrate_job},
      {"density", {&density_program}, 0, density_job},
      {"rotation", {&rotation_program}, 1e-6, rotation_job}};
  return kTrials;
}

}  // namespace harker
