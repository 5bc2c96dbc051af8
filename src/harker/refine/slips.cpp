#include "harker/refine/slips.h"

#include "harker/core/parallel.h"
#include "harker/core/small_system.h"
#include "harker/core/statistics.h"
#include "harker/predict/diffraction.h"
#include "harker/predict/spot_response.h"
#include "harker/refine/residual.h"

namespace harker {
namespace {

// The orientation is followed through blocks of consecutive spots.
constexpr size_t kMaxTrackedSpots = 6000, kMinBlockSpots = 40, kMaxTrackBlocks = 60;
constexpr size_t kMinTrackBlocks = 6;
// The typical change between blocks is noise and drift. Noise gives five times its median less
// than once in 10^4, even if it is all about one axis.
constexpr double kMinOverTypical = 5;
// Nearer to the axis a spot's angle is not linear in the crystal's rotation.
constexpr double kMinTrackedZeta = 0.3;

// A spot's offset from where the crystal's mean orientation would put it, with the gradients of the
// three parts by a rotation. All are in units of the spots' typical residual.
struct Tracked {
  double z = 0;
  std::array<double, 3> offset{};
  std::array<Vec3, 3> gradient;

  double chi_squared(const Vec3& turn) const {
    double sum = 0;
    for (int k = 0; k < 3; ++k) sum += square(offset[k] - gradient[k].dot(turn));
    return sum;
  }
};

// The crystal's rotation from its mean, less the slips that are known.
Vec3 drift_at(const Experiment& experiment, double z) {
  const Crystal& crystal = experiment.indexed_crystal();
  Vec3 turn = small_rotation_of(crystal.basis_at(experiment.scan, z) * crystal.basis.inverse());
  for (const Slip& slip : experiment.slips) {
    turn += slip.rotation * -std::clamp(z - (slip.frame - 1), 0.0, 1.0);
  }
  return turn;
}

std::vector<Tracked> track(const Experiment& experiment, const std::vector<Spot>& spots) {
  const SpotResponses responses(experiment);
  const Vec3 s0 = experiment.beam.s0();
  const std::vector<size_t> sample = spread_indices(spots.size(), kMaxTrackedSpots);
  auto all = ordered_collect<Tracked>(sample.size(), 512, [&](auto& found, size_t i) {
    const Spot& spot = spots[sample[i]];
    // The centroid of a spot that the scan's end cuts is off, as if the crystal had slipped there.
    const bool is_cut =
        spot.box.z0 <= experiment.scan.z_begin() || spot.box.z1 >= experiment.scan.z_end();
    if (!spot.is_indexed() || spot.is_shared || is_cut) return;
    const auto predicted = predict_spot(experiment, spot);
    if (!predicted) return;
    const double zeta = std::abs(zeta_of(s0 + predicted->r, experiment.goniometer.axis, s0));
    if (zeta < kMinTrackedZeta) return;
    const auto [x, y, z] = predicted->residual;
    const SpotResponse response = responses.of(spot.panel, s0 + predicted->r, spot.z - z);
    found.push_back({spot.z - z, {x, y, z * zeta}, {response.x, response.y, response.z * zeta}});
  });
  std::array<double, 3> sigmas{};
  for (int k = 0; k < 3; ++k) {
    sigmas[k] =
        kSigmaPerMad * median_of(all, [&](const Tracked& t) { return std::abs(t.offset[k]); }) +
        0.01;
  }
  for (Tracked& t : all) {
    const Vec3 drift = drift_at(experiment, t.z);
    const double observed_z = t.z + t.offset[2];
    for (int k = 0; k < 3; ++k) {
      t.offset[k] = (t.offset[k] + t.gradient[k].dot(drift)) / sigmas[k];
      t.gradient[k] = t.gradient[k] / sigmas[k];
    }
    t.z = observed_z;
  }
  return sorted_by(all, &Tracked::z);
}

// Least squares with Cauchy's weights, whose scale follows the median residual down.
Vec3 orientation_of(std::span<const Tracked> block) {
  Vec3 turn;
  for (int cycle = 0; cycle < 8; ++cycle) {
    const double scale =
        median_of(block, [&](const Tracked& t) { return t.chi_squared(turn); }) + 1;
    SmallSystem<3> system;
    for (const Tracked& t : block) {
      const double weight = 1 / (scale + t.chi_squared(turn));
      for (int k = 0; k < 3; ++k) {
        system.add({t.gradient[k].x, t.gradient[k].y, t.gradient[k].z}, t.offset[k], weight);
      }
    }
    const auto [x, y, z] = system.solve();
    turn = {x, y, z};
  }
  return turn;
}

// The z that best divides the spots between two orientations.
double change_point(std::span<const Tracked> spots, const Vec3& before, const Vec3& after) {
  double sum = 0, lowest = 0, z = spots.front().z;
  for (size_t i = 0; i + 1 < spots.size(); ++i) {
    sum += std::log((3 + spots[i].chi_squared(before)) / (3 + spots[i].chi_squared(after)));
    if (sum < lowest) std::tie(lowest, z) = std::pair(sum, (spots[i].z + spots[i + 1].z) / 2);
  }
  return z;
}

}  // namespace

std::optional<Slip> find_slip(const Experiment& experiment, const std::vector<Spot>& spots) {
  const std::vector<Tracked> tracked = track(experiment, spots);
  const size_t count = std::min({tracked.size() / kMinBlockSpots, kMaxTrackBlocks,
                                 static_cast<size_t>(experiment.scan.frames.count() / 3)});
  if (count < kMinTrackBlocks) return std::nullopt;
  const size_t size = tracked.size() / count;
  std::vector<Vec3> turns(count);
  parallel_for(count, [&](size_t n) {
    turns[n] = orientation_of(std::span(tracked).subspan(n * size, size));
  });
  // Each change skips a block, since the one that holds a slip has both orientations.
  std::vector<double> changes(count - 2);
  for (size_t n = 0; n < changes.size(); ++n) changes[n] = (turns[n + 2] - turns[n]).length();
  const auto n = static_cast<size_t>(std::ranges::max_element(changes) - changes.begin());
  if (changes[n] < std::max(kMinSlip, kMinOverTypical * median(changes))) return std::nullopt;
  const double z =
      change_point(std::span(tracked).subspan(n * size, 3 * size), turns[n], turns[n + 2]);
  const FrameRange& frames = experiment.scan.frames;
  return Slip{std::clamp(static_cast<int>(std::floor(z)) + 1, frames.first, frames.last),
              turns[n + 2] - turns[n]};
}

bool slips_between_wedges(const Sweep& sweep) {
  const std::vector<Tracked> tracked = track(sweep.experiment, sweep.spots);
  std::vector<Vec3> turns(sweep.wedges.size());
  parallel_for(turns.size(), [&](size_t n) {
    const auto from = [&](int z) { return std::ranges::lower_bound(tracked, z, {}, &Tracked::z); };
    turns[n] = orientation_of({from(sweep.wedges[n].first - 1), from(sweep.wedges[n].last)});
  });
  std::vector<Vec3> steps(turns.size() - 1);
  for (size_t n = 0; n < steps.size(); ++n) steps[n] = turns[n + 1] - turns[n];
  const Vec3 drift{median_of(steps, std::mem_fn(&Vec3::x)), median_of(steps, std::mem_fn(&Vec3::y)),
                   median_of(steps, std::mem_fn(&Vec3::z))};
  std::vector<double> jumps(steps.size());
  std::ranges::transform(steps, jumps.begin(), [&](const Vec3& s) { return (s - drift).length(); });
  return !(std::ranges::max(jumps) < std::max(kMinSlip, kMinOverTypical * median(jumps)));
}

}  // namespace harker
