#include "harker/report/sweep_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/index/assign.h"
#include "harker/report/report.h"

namespace harker {
namespace {

// A browser turns so many points smoothly.
constexpr size_t kMaxViewPoints = 10'000;
// A random spot has a lower index residual about once in a hundred.
constexpr double kOnLattice = 0.13;

}  // namespace

void SweepView::set_mask(const PixelMask& mask) {
  width = mask.width();
  height = mask.height();
  mask_runs.clear();
  const std::string_view flags(reinterpret_cast<const char*>(mask.data()), mask.size());
  for (size_t at = 0; at < flags.size(); at += mask_runs.back()) {
    const char other = mask_runs.size() % 2 == 0 ? 0 : 1;
    mask_runs.push_back(static_cast<uint32_t>(std::min(flags.find(other, at), flags.size()) - at));
  }
}

void SweepView::set_spots(const Sweep& sweep) {
  const std::vector<Spot> sample = bare_sample(sweep.spots, kMaxViewPoints);
  const std::vector<Assignment> assigned = sweep.experiment.crystal
                                               ? assign_spots(sweep.experiment, sample)
                                               : std::vector<Assignment>(sample.size());
  points.resize(sample.size());
  for (size_t n = 0; n < sample.size(); ++n) {
    points[n] = {reciprocal_point(sweep.experiment, sample[n]),
                 assigned[n].residual < kOnLattice ? assigned[n].lattice : -1};
  }
}

std::string view_json(const Report& report) {
  const SweepReport& sweep = report.sweeps.front();
  const SweepView& view = sweep.view;
  // Whole numbers are written several times as quickly as the JSON library writes real ones.
  constexpr double kUnit = 1e-5;
  std::vector<long> points;
  for (const auto& [at, lattice] : view.points) {
    points.insert(points.end(), {std::lround(at.x / kUnit), std::lround(at.y / kUnit),
                                 std::lround(at.z / kUnit), lattice});
  }
  const FrameRange& frames = sweep.experiment.scan.frames;
  return fmt::format(
      R"({{"format_version":{},"frames":[{},{}],"width":{},"height":{},"mask_runs":[{}],)"
      R"("unit":{},"points":[{}]}})"
      "\n",
      kViewVersion, frames.first, frames.last, view.width, view.height,
      fmt::join(view.mask_runs, ","), kUnit, fmt::join(points, ","));
}

}  // namespace harker
