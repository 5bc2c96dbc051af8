#include "harker/predict/predict.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/device/accelerator.h"
#include "harker/predict/device_predict.h"

namespace harker {
namespace {

// Within this rotation from its centre, a reflection keeps to its powder ring's tangent to 1.5e-4
// of the ring's radius.
constexpr double kStraightAngle = radians(1);
// A drift is a quotient of two offsets from the centre, and is ill-defined where the first partial
// lies within this many sigma_z of it.
constexpr double kMinDriftBaseline = 0.1;

std::vector<std::vector<Prediction>> predict_on_cpu(const PredictionProblem& problem) {
  const PredictionSetup& setup = problem.setup;
  const size_t k_count = 2 * setup.max_k + 1;
  const auto add = [&](std::vector<Prediction>& found, size_t column) {
    PredictionRow p{.h = static_cast<int>(column / k_count) - setup.max_h,
                    .k = static_cast<int>(column % k_count) - setup.max_k};
    const ColumnRanges ranges = walk_column(setup.walk, p.h, p.k);
    for (int i = 0; i < count_of(ranges); ++i) {
      p.l = nth_of(ranges, i);
      const Crossings crossings = crossings_of(&setup, problem.panels.data(), p.h, p.k, p.l);
      for (int n = 0; n < crossings.count; ++n) {
        if (predict_crossing(&setup, problem.bases.data(), problem.panels.data(), crossings, n,
                             &p)) {
          found.push_back(std::bit_cast<Prediction>(p));
        }
      }
    }
  };
  constexpr size_t kColumns = 128;
  std::vector<std::vector<Prediction>> parts((problem.columns() + kColumns - 1) / kColumns);
  parallel_blocks(problem.columns(), kColumns, [&](size_t begin, size_t end) {
    std::vector<Prediction> part;
    for (size_t column = begin; column < end; ++column) add(part, column);
    parts[begin / kColumns] = std::move(part);
  });
  return parts;
}

// Whether the work was done on a device; if not, the caller does it on the CPU.
template <class Work>
bool ran_on_device(Accelerator* accelerator, const Work& work) {
  return attempt(accelerator, "predict", [&](const Device& device) {
    work(device);
    return true;
  });
}

void displace(const Experiment& experiment, Prediction& p) {
  auto& [panel, pixels, millimetres] = p.impact;
  const Pixels by = experiment.displacement(panel, pixels, p.z);
  const Millimetres& size = experiment.detector.panels[panel].pixel_size;
  pixels = {pixels.x + by.x, pixels.y + by.y};
  millimetres = {millimetres.x + by.x * size.x, millimetres.y + by.y * size.y};
}

template <class Row>
std::vector<Row> predict_rows(const Experiment& experiment, const PredictOptions& options) {
  if (!(experiment.scan.width > 0)) {
    throw InputError(experiment.images.path, "rotation prediction needs a rotation width");
  }
  const PredictionProblem problem(experiment, options);
  std::vector<std::vector<Prediction>> parts;
  const auto on_device = [&](const Device& d) { parts.push_back(predict_on_device(d, problem)); };
  if (!ran_on_device(options.accelerator, on_device)) parts = predict_on_cpu(problem);
  if (experiment.displaces_spots()) {
    parallel_for(parts.size(), [&](size_t n) {
      for (Prediction& p : parts[n]) displace(experiment, p);
    });
  }
  size_t total = 0;
  for (const auto& part : parts) total += part.size();
  std::vector<Row> rows;
  reserve_in_parallel(rows, total);
  for (auto& part : parts) {
    for (const Prediction& p : std::exchange(part, {})) rows.push_back(Row{p});
  }
  return rows;
}

}  // namespace

std::vector<Prediction> predict_reflections(const Experiment& experiment,
                                            const PredictOptions& options) {
  return predict_rows<Prediction>(experiment, options);
}

std::vector<Reflection> predict_unmeasured(const Experiment& experiment,
                                           const PredictOptions& options) {
  return predict_rows<Reflection>(experiment, options);
}

PartialPredictor::PartialPredictor(const Experiment& experiment, const RockingCurve& curve)
    : curve_(curve),
      panels_(experiment.detector.optics()),
      s0_(experiment.beam.s0()),
      axis_(experiment.goniometer.axis),
      frame_width_(experiment.scan.width),
      is_displaced_(experiment.displaces_spots()) {}

Partial PartialPredictor::on_frame(const Prediction& prediction, int frame) const {
  const Pixels& centre = prediction.impact.pixels;
  const PredictionRow row{.hit = {centre.x, centre.y},
                          .z = prediction.z,
                          .s1 = prediction.s1,
                          .sigma_z = prediction.sigma_z};
  const PanelOptics* const panel = &panels_[prediction.impact.panel];
  auto partial = std::bit_cast<Partial>(
      partial_on_frame(row, frame, curve_.tails().data(), panel, s0_, axis_, frame_width_));
  if (PanelHit plain{}; is_displaced_ && hit_plane(panel, prediction.s1, HUGE_VAL, &plain)) {
    partial.position.x += centre.x - plain.x;
    partial.position.y += centre.y - plain.y;
  }
  return partial;
}

std::optional<Pixels> PartialPredictor::straight_drift(const Prediction& prediction) const {
  if (3 * prediction.sigma_z * frame_width_ > kStraightAngle) return std::nullopt;
  const Partial first = on_frame(prediction, prediction.frames.first);
  const double dz = first.z - prediction.z;
  if (std::abs(dz) < kMinDriftBaseline * prediction.sigma_z) return std::nullopt;
  const Pixels& centre = prediction.impact.pixels;
  return Pixels{(first.position.x - centre.x) / dz, (first.position.y - centre.y) / dz};
}

Partial PartialPredictor::on_frame(const Prediction& p, int frame,
                                   const std::optional<Pixels>& drift) const {
  if (!drift) return on_frame(p, frame);
  const double per_frame = 1.0 / p.sigma_z;
  const CurveSlice part = curve_.slice((frame - 1 - p.z) * per_frame, (frame - p.z) * per_frame);
  const double dz = part.centroid * p.sigma_z;
  return {0,
          frame,
          part.partiality,
          {p.impact.pixels.x + drift->x * dz, p.impact.pixels.y + drift->y * dz},
          p.z + dz};
}

std::vector<std::vector<Partial>> partials_by_frame(const Experiment& experiment,
                                                    const RockingCurve& curve,
                                                    const std::vector<Prediction>& predictions,
                                                    std::optional<size_t> cap,
                                                    Accelerator* accelerator) {
  const FrameRange& range = experiment.scan.frames;
  std::vector<std::vector<Partial>> frames(range.count());
  const auto on_device = [&](const Device& device) {
    frames = partials_on_device(device, experiment, curve, predictions, cap);
  };
  // The kernel knows nothing of displacements.
  if (!experiment.displaces_spots() && ran_on_device(accelerator, on_device)) return frames;

  for (size_t i = 0; i < predictions.size(); ++i) {
    for (int frame = predictions[i].frames.first; frame <= predictions[i].frames.last; ++frame) {
      frames[frame - range.first].push_back({.reflection = i, .frame = frame});
    }
  }
  const PartialPredictor predictor(experiment, curve);
  parallel_for(frames.size(), [&](size_t n) {
    std::vector<Partial>& partials = frames[n];
    for (Partial& partial : partials) {
      const size_t i = partial.reflection;
      partial = predictor.on_frame(predictions[i], partial.frame);
      partial.reflection = i;
    }
    if (!cap || partials.size() <= *cap) return;
    std::ranges::stable_sort(partials, std::greater(), &Partial::partiality);
    partials.resize(*cap);
    std::ranges::sort(partials, {}, &Partial::reflection);
  });
  return frames;
}

}  // namespace harker
