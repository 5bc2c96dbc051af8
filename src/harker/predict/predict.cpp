#include "harker/predict/predict.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/experiment/attenuation.h"
#include "harker/predict/column_walk.h"
#include "harker/predict/diffraction.h"

namespace harker {
namespace {

constexpr double kMostLatticePoints = 4e8;

class Predictor {
 public:
  Predictor(const Experiment& experiment, const PredictOptions& options)
      : experiment_(experiment),
        scan_(experiment.scan),
        crystal_(experiment.indexed_crystal()),
        options_(options),
        s0_(experiment.beam.s0()),
        axis_(experiment.goniometer.axis),
        medium_mu_(medium_attenuation(experiment.beam.medium, experiment.beam.wavelength)) {}

  std::vector<Prediction> all() const {
    const double s_max = std::min(1.002 * experiment_.detector.resolution_reach(s0_),
                                  1 / options_.d_min.value_or(1e-3));
    const double drift = greatest_drift();
    const double margin =
        std::min(kPi, (options_.cutoff * widest_curve(s_max) + 2 * drift) / options_.least_zeta);
    const double middle = scan_.start + scan_.span() / 2;
    const ColumnWalk walk(experiment_.goniometer.at(middle) * crystal_.basis, s0_,
                          scan_.span() / 2 + margin, s_max * (1 + drift));
    const Miller reach{walk.reach(0), walk.reach(1), walk.reach(2)};
    if (std::max({reach.h, reach.k, reach.l}) >= Miller::kIndexLimit ||
        4.2 * std::pow(s_max, 3) * crystal_.cell().volume() > kMostLatticePoints) {
      throw InputError(fmt::format("the cell {} has too many reflections to {:.2f} A: give --d-min",
                                   crystal_.cell().text(), 1 / s_max));
    }
    const size_t rows = 2 * reach.k + 1;
    return ordered_collect<Prediction>((2 * reach.h + 1) * rows, 128, [&](auto& found, size_t i) {
      const int h = static_cast<int>(i / rows) - reach.h;
      const int k = static_cast<int>(i % rows) - reach.k;
      for (const ColumnWalk::Range& range : walk.ranges(h, k)) {
        for (int l = range.first; l <= range.last; ++l) add_passages({h, k, l}, margin, found);
      }
    });
  }

 private:
  // Follows the crystal's change along the scan from a first guess of the angle.
  std::optional<Prediction> near(const Miller& hkl, bool entering, double angle) const {
    std::optional<Crossing> crossing;
    for (int pass = 0; pass < 8; ++pass) {
      const Vec3 r = crystal_.basis_at(scan_, scan_.z_at(angle)) * hkl.real();
      crossing = cross_sphere(experiment_.goniometer.datum * r, axis_, s0_, entering);
      if (!crossing) return std::nullopt;
      const double guess = std::exchange(angle, crossing->angle_near(angle));
      // What is left is this step times the crystal's drift per radian, a thousandth or so.
      if (crystal_.scan_points.empty() || std::abs(angle - guess) < 1e-3) break;
    }
    return crossing ? describe(hkl, entering, angle, crossing->r) : std::nullopt;
  }

  // The furthest that the crystal strays from its mean, in radians or as a strain.
  double greatest_drift() const {
    const RealBasis inverse = crystal_.basis.inverse();
    double drift = 0;
    for (const ReciprocalBasis& point : crystal_.scan_points) {
      const Mat3 change = point * inverse - Mat3::identity();
      drift = std::max(drift, std::sqrt(change.dot(change)));
    }
    return drift;
  }

  double widest_curve(double s_max) const {
    const Cell cell = crystal_.cell();
    return std::hypot(options_.curve.width(std::max({cell.a, cell.b, cell.c}), experiment_.beam),
                      options_.curve.width(1 / s_max, experiment_.beam));
  }

  void add_passages(const Miller& hkl, double margin, std::vector<Prediction>& found) const {
    if (hkl.is_origin() || crystal_.group.is_absent_by_centring(hkl)) return;
    const Vec3 r = experiment_.goniometer.datum * (crystal_.basis * hkl.real());
    const double earliest = scan_.start - margin;
    const auto first = static_cast<ptrdiff_t>(found.size());
    for (const bool entering : {true, false}) {
      const auto crossing = cross_sphere(r, axis_, s0_, entering);
      if (!crossing) return;
      const double angle = crossing->angle_near(earliest + kPi);
      for (int turn = 0; angle + 2 * kPi * turn <= scan_.start + scan_.span() + margin; ++turn) {
        if (auto prediction = near(hkl, entering, angle + 2 * kPi * turn)) {
          found.push_back(*prediction);
        }
      }
    }
    std::ranges::sort(found.begin() + first, found.end(), {}, &Prediction::z);
  }

  std::optional<Prediction> describe(const Miller& hkl, bool entering, double angle,
                                     const Vec3& r) const {
    const Beam& beam = experiment_.beam;
    const Vec3 s1 = s0_ + r;
    const double d = 1 / r.length();
    const double zeta = zeta_of(s1, axis_, s0_);
    if (std::abs(zeta) < options_.least_zeta || d < options_.d_min.value_or(d) ||
        d > options_.d_max.value_or(d)) {
      return std::nullopt;
    }
    const double z = scan_.z_at(angle);
    const double sigma_z =
        std::max(options_.curve.width(d, beam) / std::abs(zeta) / scan_.width, 1e-6);
    // The curve is tested against the frames' edges, so that a sharp one is on the frame it is in.
    const double from = std::max(z - options_.cutoff * sigma_z, scan_.z_begin());
    const double to = std::min(z + options_.cutoff * sigma_z, scan_.z_end());
    if (from >= to) return std::nullopt;
    const auto impact = experiment_.detector.impact(s1);
    if (!impact) return std::nullopt;

    const Panel& panel = experiment_.detector.panels[impact->panel];
    const double path = panel.position(impact->millimetres).length();
    return Prediction{
        .hkl = hkl,
        .entering = entering,
        .impact = *impact,
        .z = z,
        .s1 = s1,
        .zeta = static_cast<float>(zeta),
        .d = static_cast<float>(d),
        .sigma_z = static_cast<float>(sigma_z),
        .frames = {static_cast<int>(std::floor(from)) + 1, static_cast<int>(std::ceil(to))},
        .lp = static_cast<float>(inverse_lorentz(s1, axis_, s0_) /
                                 beam.polarization_factor(s1 * beam.wavelength)),
        .efficiency = beam.probe == Probe::x_ray ? static_cast<float>(panel.efficiency(s1)) : 1,
        .transmission = static_cast<float>(std::exp(-medium_mu_ * path))};
  }

  const Experiment& experiment_;
  const Scan& scan_;
  const Crystal& crystal_;
  const PredictOptions& options_;
  Vec3 s0_, axis_;
  double medium_mu_;
};

}  // namespace

std::vector<Prediction> predict_reflections(const Experiment& experiment,
                                            const PredictOptions& options) {
  if (!(experiment.scan.width > 0)) {
    throw InputError(experiment.images.path, "rotation prediction needs a rotation width");
  }
  return Predictor(experiment, options).all();
}

Partial partial_on(const Experiment& experiment, const RockingCurve& curve,
                   const Prediction& prediction, int frame) {
  const double sigma = prediction.sigma_z;
  const auto slice =
      curve.slice((frame - 1 - prediction.z) / sigma, (frame - prediction.z) / sigma);
  const double z = prediction.z + slice.centroid * sigma;

  // The mosaic blocks that diffract at z are tilted straight back onto the sphere, which leaves
  // the scattering angle as it is and the azimuth as the turned lattice point's.
  const Vec3& beam = experiment.beam.direction;
  const Vec3 r = prediction.s1 - experiment.beam.s0();
  const Vec3 turned =
      rotation(experiment.goniometer.axis, (z - prediction.z) * experiment.scan.width) * r;
  const Vec3 radial = turned - beam * turned.dot(beam);
  const Vec3 forward = beam * prediction.s1.dot(beam);
  const Vec3 s1 = forward + radial * std::sqrt((prediction.s1 - forward).length_squared() /
                                               radial.length_squared());

  const Panel& panel = experiment.detector.panels[prediction.impact.panel];
  const auto at = panel.impact(s1);
  return {0, frame, slice.share, at ? panel.to_pixels(*at) : prediction.impact.pixels, z};
}

std::vector<std::vector<Partial>> partials_by_frame(const Experiment& experiment,
                                                    const RockingCurve& curve,
                                                    const std::vector<Prediction>& predictions,
                                                    std::optional<size_t> cap) {
  const FrameRange& range = experiment.scan.frames;
  std::vector<std::vector<Partial>> frames(range.count());
  for (size_t i = 0; i < predictions.size(); ++i) {
    for (int frame = predictions[i].frames.first; frame <= predictions[i].frames.last; ++frame) {
      frames[frame - range.first].push_back({.reflection = i, .frame = frame});
    }
  }
  parallel_for(frames.size(), [&](size_t n) {
    std::vector<Partial>& partials = frames[n];
    for (Partial& partial : partials) {
      const size_t i = partial.reflection;
      partial = partial_on(experiment, curve, predictions[i], partial.frame);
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
