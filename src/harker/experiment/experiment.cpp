#include "harker/experiment/experiment.h"

#include <fmt/core.h>

#include <utility>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/experiment/scan_math.h"

namespace harker {

namespace {

bool has_possible_flaws(const Experiment& e) {
  constexpr double kMaxAngle = radians(30), kMaxPixels = 100;
  constexpr size_t kMaxCount = 100;
  const auto has_possible_domains = [&](const Crystal& crystal) {
    return crystal.domains.size() <= kMaxCount &&
           std::ranges::all_of(crystal.domains, [&](const Domain& d) {
             return d.rotation.length() < kMaxAngle && d.fraction > 0 && d.fraction <= 1;
           });
  };
  const auto has_possible_modules = [&](const Panel& panel) {
    return std::ranges::all_of(panel.modules, [&](const Module& m) {
      return std::hypot(m.shift.x, m.shift.y) < kMaxPixels;
    });
  };
  const int frames = e.scan.frames.count();
  const double distance = e.detector.panels.front().distance();
  return (!e.crystal || has_possible_domains(*e.crystal)) &&
         std::ranges::all_of(e.other_lattices, has_possible_domains, &OtherLattice::crystal) &&
         std::ranges::all_of(e.detector.panels, has_possible_modules) &&
         (e.crystal_positions.empty() || std::ssize(e.crystal_positions) == frames + 1) &&
         std::ranges::all_of(e.crystal_positions,
                             [&](const Vec3& p) { return p.length() < distance / 2; }) &&
         e.slips.size() <= kMaxCount &&
         std::ranges::all_of(e.slips,
                             [&](const Slip& s) {
                               return e.scan.frames.contains(s.frame) &&
                                      s.rotation.length() < kMaxAngle;
                             }) &&
         (e.flux.empty() || std::ssize(e.flux) == frames) &&
         std::ranges::all_of(e.flux, [](double flux) { return flux > 0; });
}

}  // namespace

Goniometer stack_of_axes(const std::vector<GoniometerAxis>& axes, size_t scanned) {
  Goniometer goniometer;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (i == scanned) {
      goniometer.axis = axes[i].direction.unit();
      continue;
    }
    const Mat3 rotate = rotation(axes[i].direction.unit(), axes[i].angle);
    goniometer.datum = rotate * goniometer.datum;
    if (i > scanned) goniometer.axis = rotate * goniometer.axis;
  }
  return goniometer;
}

std::string ranges_text(const std::vector<FrameRange>& ranges) {
  std::string text;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (i == 6) return text + ", ...";
    text += fmt::format("{}{}", i == 0 ? "" : ", ", ranges[i].first);
    if (ranges[i].count() > 1) text += fmt::format("-{}", ranges[i].last);
  }
  return text;
}

std::vector<FrameRange> runs_of(const std::vector<int>& numbers) {
  std::vector<FrameRange> runs;
  for (const int number : numbers) {
    if (runs.empty() || runs.back().last != number - 1) runs.push_back({number, number});
    runs.back().last = number;
  }
  return runs;
}

ReciprocalBasis Crystal::basis_at(const Scan& scan, double z) const {
  if (scan_points.size() < 2) return basis;
  const ScanInterval at = scan_interval(z - scan.z_begin(), static_cast<int>(scan_points.size()));
  return scan_points[at.first] * at.first_weight + scan_points[at.first + 1] * at.second_weight;
}

void Crystal::change_basis(const BasisChange& change, const SpaceGroup& new_group) {
  basis = change.apply(basis);
  for (ReciprocalBasis& point : scan_points) point = change.apply(point);
  group = new_group;
}

Crystal Crystal::rotated(const Vec3& by) const {
  const Mat3 rotate = rotation(by);
  Crystal turned{rotate * basis, group, scan_points};
  for (ReciprocalBasis& point : turned.scan_points) point = rotate * point;
  return turned;
}

const Crystal& Experiment::indexed_crystal() const {
  if (!crystal) throw InputError(images.path, "this sweep has no crystal model: index it first");
  return *crystal;
}

Crystal& Experiment::indexed_crystal() {
  return const_cast<Crystal&>(std::as_const(*this).indexed_crystal());
}

Experiment Experiment::seen_from(int lattice) const {
  Experiment view = *this;
  if (lattice == 0) return view;
  OtherLattice& own = view.other_lattices[lattice - 1];
  std::swap(view.indexed_crystal(), own.crystal);
  const double strength = std::max(std::exchange(own.strength, 1), 1e-9);
  for (OtherLattice& other : view.other_lattices) other.strength /= strength;
  return view;
}

void Experiment::infer_probe() {
  const bool is_too_short_for_x_rays =
      beam.wavelength > 0 && beam.wavelength < kLongestElectronWavelength;
  if (beam.probe != Probe::electron && !is_too_short_for_x_rays) return;
  beam.probe = Probe::electron;
  beam.medium = Medium::vacuum;
  beam.polarization_fraction = 0.5;
  for (Panel& panel : detector.panels) {
    panel.parallax = false;
    panel.mu = 0;
    if (panel.gain == 1) panel.gain_is_known = false;
  }
}

void Experiment::check(const std::filesystem::path& source) const {
  const auto require = [&](bool holds, const std::string& cause) {
    if (!holds) throw InputError(source, cause);
  };
  const auto is_unit = [](const Vec3& v) { return std::abs(v.length() - 1) < 1e-3; };
  require(beam.wavelength > 1e-3 && beam.wavelength < 100,
          fmt::format("the wavelength, {:g} A, is impossible (--wavelength)", beam.wavelength));
  require(is_unit(beam.direction) && beam.direction.cross(beam.polarization_normal).length() > 1e-3,
          "the beam has no direction, or is polarized along it");
  require(!detector.panels.empty(), "the detector has no panel");
  for (const Panel& panel : detector.panels) {
    require(is_possible_frame_size(panel.width, panel.height),
            fmt::format("a panel of {} x {} pixels is impossible: {}", panel.width, panel.height,
                        kFrameSizeLimit));
    require(panel.pixel_size.x > 1e-5 && panel.pixel_size.y > 1e-5 &&
                panel.pixel_size.x + panel.pixel_size.y < 200,
            fmt::format("pixels of {:g} x {:g} mm are impossible", panel.pixel_size.x,
                        panel.pixel_size.y));
    require(
        is_unit(panel.fast) && is_unit(panel.slow) && panel.fast.cross(panel.slow).length() > 0.1,
        "a panel's fast and slow axes do not span a plane");
    require(
        panel.distance() > 0.1 && panel.origin.length() < 1e6,
        fmt::format("a detector distance of {:g} mm is impossible (--distance)", panel.distance()));
    require(panel.gain > 1e-6 && panel.gain < 1e6,
            fmt::format("a gain of {:g} is impossible (--gain)", panel.gain));
    require(std::isfinite(panel.trusted_max) && std::abs(panel.pedestal) < 65000,
            "the saturation limit or the pedestal is impossible");
  }
  require(scan.frames.count() > 0 && std::isfinite(scan.start) && scan.width >= 0 &&
              scan.width <= 2 * kPi,
          "the scan has no frames, or impossible angles");
  require(scan.frames.count() <= kMaxFrames, "it spans more than ten million frames");
  require(is_unit(goniometer.axis) && std::abs(goniometer.datum.determinant() - 1) < 1e-2 &&
              (scan.width == 0 || goniometer.axis.cross(beam.direction).length() > 0.02),
          "the rotation axis is absent or lies along the beam (--axis)");
  require(!crystal || (crystal->cell().is_valid() && crystal->basis.determinant() > 0),
          "the crystal's axes are flat or left-handed");
  require(!crystal || is_possible_cell(crystal->cell()),
          fmt::format("the crystal is impossible: {}", kCellLimit));
  require(std::ranges::all_of(other_lattices,
                              [](const OtherLattice& other) {
                                return is_possible_cell(other.crystal.cell()) &&
                                       other.strength >= 0;
                              }),
          "another lattice is impossible");
  require(
      has_possible_flaws(*this),
      "the crystal's domains, positions or slips, the modules' shifts or the flux are impossible");
}

void Experiment::make_scan_forward() {
  if (scan.width >= 0) return;
  scan.start = -scan.start;
  scan.width = -scan.width;
  scan.was_backward = true;
  goniometer.axis = -goniometer.axis;
}

void Experiment::keep_frames(const FrameRange& range) {
  const FrameRange kept{std::max(range.first, scan.frames.first),
                        std::min(range.last, scan.frames.last)};
  if (kept.count() < 1) {
    throw InputError(images.path,
                     fmt::format("frames {}-{} were asked for, but the sweep has {}-{}",
                                 range.first, range.last, scan.frames.first, scan.frames.last));
  }
  const auto narrow = [&](auto& points, int beyond_last = 1) {
    if (points.empty()) return;
    const auto from = points.begin() + (kept.first - scan.frames.first);
    points = std::vector(from, from + kept.count() + beyond_last);
  };
  if (crystal) narrow(crystal->scan_points);
  for (OtherLattice& other : other_lattices) narrow(other.crystal.scan_points);
  narrow(crystal_positions);
  narrow(flux, 0);
  std::erase_if(slips, [&](const Slip& slip) { return !kept.contains(slip.frame); });
  scan.start = scan.angle_at(kept.first - 1);
  scan.frames = kept;
}

void Experiment::extend_frames(const FrameRange& range) {
  const auto widen = [&](auto& points) {
    if (points.empty()) return;
    const auto first = points.front(), last = points.back();
    points.insert(points.begin(), scan.frames.first - range.first, first);
    points.insert(points.end(), range.last - scan.frames.last, last);
  };
  if (crystal) widen(crystal->scan_points);
  for (OtherLattice& other : other_lattices) widen(other.crystal.scan_points);
  widen(crystal_positions);
  widen(flux);
  scan.start = scan.angle_at(range.first - 1);
  scan.frames = range;
}

std::optional<Pixels> Experiment::beam_centre() const {
  const Panel& panel = detector.facing(beam.direction);
  const auto at = panel.impact(beam.s0());
  if (!at) return std::nullopt;
  return Pixels{at->x / panel.pixel_size.x + panel.frame_x,
                at->y / panel.pixel_size.y + panel.frame_y};
}

void Experiment::shift_beam_centre(const Pixels& by) {
  const Panel& panel = detector.facing(beam.direction);
  detector.move(
      Mat3::identity(), {},
      -(panel.fast * (by.x * panel.pixel_size.x) + panel.slow * (by.y * panel.pixel_size.y)));
}

bool Experiment::displaces_spots() const {
  const auto is_shifted = [](const Module& own) { return own.shift.x != 0 || own.shift.y != 0; };
  return !crystal_positions.empty() ||
         std::ranges::any_of(detector.panels, [&](const Panel& panel) {
           return std::ranges::any_of(panel.modules, is_shifted);
         });
}

Pixels Experiment::displacement(int panel, const Pixels& at, double z) const {
  const Panel& own = detector.panels[panel];
  const int module = own.module_at(at);
  const Pixels shift = module < 0 ? Pixels() : own.modules[module].shift;
  if (crystal_positions.size() < 2) return shift;
  const ScanInterval between =
      scan_interval(z - scan.z_begin(), static_cast<int>(crystal_positions.size()));
  const Vec3 origin = crystal_positions[between.first] * between.first_weight +
                      crystal_positions[between.first + 1] * between.second_weight;
  const Vec3 ray = own.position({at.x * own.pixel_size.x, at.y * own.pixel_size.y});
  const Vec3 normal = own.fast.cross(own.slow);
  const Vec3 in_plane = origin - ray * (origin.dot(normal) / ray.dot(normal));
  return {shift.x + in_plane.dot(own.fast) / own.pixel_size.x,
          shift.y + in_plane.dot(own.slow) / own.pixel_size.y};
}

Vec3 Experiment::reciprocal_vector(int panel, const Pixels& at, double z) const {
  const Pixels moved = displacement(panel, at, z);
  const Vec3 s1 = detector.panels[panel].ray({at.x - moved.x, at.y - moved.y}) / beam.wavelength;
  return goniometer.at(scan.angle_at(z)).transposed() * (s1 - beam.s0());
}

}  // namespace harker
