#include "harker/integrate/window_fit.h"

#include <set>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/integrate/overlaps.h"
#include "harker/integrate/separate_fit.h"
#include "harker/refine/residual.h"

namespace harker {
namespace {

// Two models put a reflection's centre a little apart. So a window starts this many frames before
// the end of the last, and what both have is kept once.
constexpr double kWindowOverlap = 1;
// Only the reflections nearest to the axis reach further than this, and they are cut there.
constexpr double kMaxWindowReach = radians(10);
// A profile that is displaced by x standard deviations loses x^2 / 4 of a weak reflection. A window
// is integrated again if its median reflection loses over 1%. Past the second limit, its profiles
// were learnt from spots that were not where they were looked for.
constexpr double kMaxDisplacement = 0.2, kMaxProfileDisplacement = 1;
constexpr size_t kReflectionsCompared = 300;

// How many frames a reflection may lie from its centre. Those at the lowest zeta lie furthest.
int reach_of(const IntegrationInput& input) {
  const Experiment& experiment = input.experiment;
  const ProfileModel& model = input.model;
  const double d_min = 1 / experiment.detector.max_inverse_d(experiment.beam.s0());
  const double angle = model.cutoff * model.mosaic.max_width_factor() *
                       model.curve.width(d_min, experiment.beam) / PredictOptions().min_zeta;
  return static_cast<int>(std::min(angle, kMaxWindowReach) / experiment.scan.width) + 1;
}

// The frames on which some measured reflection lies in or beside each square of the detector.
class BusyFrames {
 public:
  BusyFrames(const IntegrationInput& input, std::span<const Reflection> measured)
      : detector_(input.experiment.detector),
        grid_(input.mask.width(), input.mask.height(), kSquares) {
    std::vector<FrameRange> own(grid_.size(), kNever);
    for (const Reflection& r : measured) join(own[square_of(r)], r.predicted.frames);
    busy_ = own;
    for (int at = 0; at < std::ssize(own); ++at) {
      for (int step = 0; step < 9; ++step) {
        const int beside = at + (step / 3 - 1) * grid_.columns + step % 3 - 1;
        if (beside >= 0 && beside < std::ssize(own)) join(busy_[at], own[beside]);
      }
    }
  }

  bool meets(const Reflection& r) const {
    const FrameRange &busy = busy_[square_of(r)], &own = r.predicted.frames;
    return own.first <= busy.last && own.last >= busy.first;
  }

 private:
  // A square is then far wider than a shoebox.
  static constexpr double kSquares = 400;
  static constexpr FrameRange kNever{INT32_MAX, INT32_MIN};

  static void join(FrameRange& range, const FrameRange& more) {
    range = {std::min(range.first, more.first), std::max(range.last, more.last)};
  }
  size_t square_of(const Reflection& r) const {
    const Impact& impact = r.predicted.impact;
    const Panel& panel = detector_.panels[impact.panel];
    return grid_.tile_at(
        std::clamp(static_cast<int>(impact.pixels.x), 0, panel.width - 1) + panel.frame_x,
        std::clamp(static_cast<int>(impact.pixels.y), 0, panel.height - 1) + panel.frame_y);
  }

  const Detector& detector_;
  TileGrid grid_;
  std::vector<FrameRange> busy_;
};

// The change to a basis of the same lattice in about the same orientation, if `to` is one.
std::optional<BasisChange> change_between(const ReciprocalBasis& from, const ReciprocalBasis& to) {
  const auto exact = to.inverse() * from;
  IntMatrix rounded;
  for (int row = 0; row < 3; ++row) rounded.rows[row] = Miller::nearest(exact.rows[row]);
  return rounded.determinant() == 1 ? std::optional(BasisChange(rounded)) : std::nullopt;
}

// The median distance, in the profile's standard deviations, from where the reflections were
// integrated to where the experiment puts them.
double displacement(std::span<const Reflection> reflections, const ProfileModel& profile,
                    const Experiment& experiment) {
  std::vector<double> distances{0};
  for (const size_t i : spread_indices(reflections.size(), kReflectionsCompared)) {
    const Prediction& p = reflections[i].predicted;
    const auto now = predict_spot(
        experiment, {.panel = p.impact.panel, .centroid = p.impact.pixels, .z = p.z, .hkl = p.hkl});
    const auto [x, y, z] = now ? now->residual : std::array{1e3, 1e3, 1e3};
    const auto [ux, uy, vx, vy] = profile.peak_region(p, {}).whitening;
    // A frame's own width adds 1/12 to the variance along the scan.
    distances.push_back(std::sqrt(square(ux * x + uy * y) + square(vx * x + vy * y) +
                                  square(z) / (square(p.sigma_z) + 1.0 / 12)));
  }
  return median(std::move(distances));
}

}  // namespace

void WindowFit::fit(Window& window, const IntegrationInput& input) {
  const Scan& scan = input.experiment.scan;
  Experiment near = input.experiment;
  near.keep_frames({static_cast<int>(std::max(window.z_begin, scan.z_begin())) - window.reach,
                    static_cast<int>(std::min(window.z_end, scan.z_end())) + window.reach + 1});
  const IntegrationInput part{near, input.model, input.frames, input.mask, input.options};
  const std::vector<Reflection> all = predict_with_profiles(part, near.indexed_crystal());
  needs_joint_fit_ = needs_joint_fit_ || overlap_often(part, all);

  const auto is_own = [&](const Reflection& r) {
    return r.predicted.z >= window.z_begin - kWindowOverlap && r.predicted.z < window.z_end;
  };
  std::vector<Reflection>& kept = window.reflections = {};
  reserve_in_parallel(kept, all.size());
  std::ranges::copy_if(all, std::back_inserter(kept), is_own);
  const size_t measured = kept.size();
  const BusyFrames busy(part, kept);
  std::ranges::copy_if(all, std::back_inserter(kept),
                       [&](const Reflection& r) { return !is_own(r) && busy.meets(r); });

  window.crystal = near.indexed_crystal();
  window.crystal.basis = window.crystal.basis_at(near.scan, near.scan.z_end());
  window.crystal.scan_points.clear();
  BackgroundTiles& tiles = window.tiles.emplace(
      BackgroundTiles::for_shoeboxes(input.mask.width(), input.mask.height(), near.scan.frames));
  fit_separately(part, {}, kept, &tiles, {}, kept.size() - measured);
  kept.resize(measured);
}

void WindowFit::extend(const IntegrationInput& input, bool is_last) {
  const Scan& scan = input.experiment.scan;
  const int reach = reach_of(input);
  const double z_begin = windows_.empty() ? -HUGE_VAL : windows_.back().z_end;
  const double z_end = is_last ? HUGE_VAL : scan.z_end() - reach;
  if (z_end <= std::max(z_begin, scan.z_begin())) return;
  fit(windows_.emplace_back(Window{z_begin, z_end, reach, input.model}), input);
}

std::optional<std::vector<FrameRange>> WindowFit::revise(const Experiment& experiment,
                                                         const SweepFrames& frames,
                                                         const PixelMask& mask,
                                                         const IntegrateOptions& options) {
  const Scan& scan = experiment.scan;
  std::vector<Window*> displaced;
  for (Window& window : windows_) {
    const auto change = change_between(window.crystal.basis,
                                       experiment.indexed_crystal().basis_at(scan, window.z_end));
    if (!change) return std::nullopt;
    if (*change != BasisChange()) {
      window.crystal.change_basis(*change, experiment.indexed_crystal().group);
      parallel_each(window.reflections.size(), 8192, [&](size_t i) {
        Miller& hkl = window.reflections[i].predicted.hkl;
        hkl = change->apply(hkl).value_or(hkl);
      });
    }
    const double distance = displacement(window.reflections, window.profile, experiment);
    if (distance > kMaxProfileDisplacement) return std::nullopt;
    if (distance > kMaxDisplacement) displaced.push_back(&window);
  }
  std::vector<FrameRange> redone;
  for (Window* window : displaced) {
    fit(*window, {experiment, window->profile, frames, mask, options});
    const int first = static_cast<int>(std::max(window->z_begin, scan.z_begin())) + 1;
    if (redone.empty() || redone.back().last + 1 != first) redone.push_back({first});
    redone.back().last = static_cast<int>(window->z_end);
  }
  return redone;
}

std::vector<Reflection> WindowFit::reflections() const {
  size_t total = 0;
  for (const Window& window : windows_) total += window.reflections.size();
  std::vector<Reflection> all;
  reserve_in_parallel(all, total);
  // The reflections near the end of the window before, by their indices and their passage.
  std::set<std::pair<Miller, bool>> taken;
  for (const Window& window : windows_) {
    const std::set<std::pair<Miller, bool>> earlier = std::exchange(taken, {});
    for (const Reflection& r : window.reflections) {
      const Prediction& p = r.predicted;
      const double doubt = 2 * kWindowOverlap + p.sigma_z;
      if (p.z < window.z_begin + doubt && earlier.contains({p.hkl, p.entering})) continue;
      if (p.z > window.z_end - doubt) taken.emplace(p.hkl, p.entering);
      all.push_back(r);
    }
  }
  return all;
}

std::optional<IntegratedFrames> WindowFit::finish(const IntegrationInput& input) const {
  IntegratedFrames result;
  const auto assess = [&] {
    auto tiles = BackgroundTiles::for_shoeboxes(input.mask.width(), input.mask.height(),
                                                input.experiment.scan.frames);
    for (const Window& window : windows_) {
      if (window.tiles) tiles.add(*window.tiles);
    }
    result.conditions =
        assess_frames(input.experiment, input.frames, input.mask, tiles, BackgroundFit(tiles));
  };
  side_by_side({assess, [&] { result.lattices.push_back(reflections()); }});
  if (result.conditions.upset_profiles()) return std::nullopt;
  set_mean_fluxes(input, result.conditions, result.lattices.front());
  return result;
}

}  // namespace harker
