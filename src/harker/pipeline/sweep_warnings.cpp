#include "harker/pipeline/sweep_warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/experiment/ice.h"
#include "harker/scale/damage.h"

namespace harker {
namespace {

// Smaller changes of the axis and of the beam centre are within the reach of plain refinement.
constexpr double kNotableDegrees = 5, kNotablePixels = 5;
// Overloads are the strongest reflections, so a far smaller fraction of them matters than of
// overlaps. A handful is no reason to collect again.
constexpr double kManyOverloads = 0.001, kMinOverloads = 10, kManyOverlaps = 0.05;
// A rocking curve spans 3 standard deviations on each side, and takes 3 frames to show its width.
constexpr double kRockingWidths = 6;
constexpr int kMinRockingFrames = 3;
// Intensities fall by exp(-dB / 2 d^2). This exponent leaves 30% of them.
constexpr double kNotableFading = 1.2;
constexpr size_t kMaxRingsNamed = 10;

}  // namespace

void log_survey(const Survey& survey, size_t sweep, Log& log) {
  if (const auto text = survey.note()) log.note(*text);
  // Nearly every sweep has a shadow and hot pixels, so they raise no warning.
  if (const auto count = static_cast<double>(survey.shadowed_pixels); count > 0) {
    log.repaired({"shadow_masked", sweep, "pixels masked as shadow", {0}, {count}});
  }
  if (const auto count = static_cast<double>(survey.hot_pixels); count > 0) {
    log.repaired({"hot_pixels_masked", sweep, "pixels masked as hot", {0}, {count}});
    log.note(fmt::format("Hot pixels were masked: {}.", survey.hot_pixels));
  }
}

void log_geometry_changes(const Experiment& before, const Experiment& now, size_t sweep, Log& log) {
  // A backward scan is held as a forward one about the opposite axis.
  const double sense = now.scan.was_backward ? -1 : 1;
  const auto numbers = [&](const Vec3& v) {
    const auto shown = [&](double x) { return std::round(1e3 * sense * x) / 1e3 + 0.0; };
    return std::vector{shown(v.x), shown(v.y), shown(v.z)};
  };
  if (const double angle = degrees(before.goniometer.axis.angle_to(now.goniometer.axis));
      angle > kNotableDegrees) {
    const auto from = numbers(before.goniometer.axis), to = numbers(now.goniometer.axis);
    log.repaired(
        {"axis_changed", sweep, "rotation axis", from, to},
        fmt::format("The rotation axis was changed by {:.0f} degrees, from {:.3f} to {:.3f}, "
                    "which explains the spots clearly better. Have the header corrected; if it is "
                    "the detector's image that is mirrored, so is the hand of the result.",
                    angle, fmt::join(from, ","), fmt::join(to, ",")));
  }
  const auto from = before.beam_centre(), to = now.beam_centre();
  if (!from || !to) return;
  if (const double shift = std::hypot(to->x - from->x, to->y - from->y); shift > kNotablePixels) {
    log.repaired(
        {"beam_centre_moved", sweep, "beam centre in pixels", {from->x, from->y}, {to->x, to->y}},
        fmt::format("The beam centre was moved by {:.1f} pixels, from {:.1f},{:.1f} to "
                    "{:.1f},{:.1f}. Have the header corrected, or give that as --beam.",
                    shift, from->x, from->y, to->x, to->y));
  }
}

void log_lattices(const IndexResult& result, size_t sweep, Log& log) {
  if (const auto ice = static_cast<double>(result.ice_spots); ice > 0) {
    const auto spots = static_cast<double>(result.sweep.spots.size());
    log.repaired(
        {"ice_rings", sweep, "spots searched for the lattice", {spots}, {spots - ice}},
        fmt::format("{} spots crowd on the rings of ice, and were not used to find the lattice.",
                    result.ice_spots));
  }
  if (const auto& found = result.satellites) {
    log.warn("possible_supercell",
             fmt::format("{} spots lie at {:.2f},{:.2f},{:.2f} between the points of the reduced "
                         "lattice, and are not integrated. The true cell may be larger, or the "
                         "structure modulated: look at a frame, and try that cell as --cell.",
                         found->count, found->offset.x, found->offset.y, found->offset.z),
             sweep);
  }
}

void log_other_lattices(size_t indexed, const std::vector<size_t>& others, size_t sweep, Log& log) {
  if (others.empty()) return;
  log.repaired(
      {"extra_lattice", sweep, "lattices", {1}, {static_cast<double>(others.size() + 1)}},
      fmt::format("There are {} lattices: the strongest has {} spots, and the rest {}. They are "
                  "integrated together, and the strong ones of one cell are merged.",
                  others.size() + 1, indexed, fmt::join(others, ", ")));
}

void log_rings(const std::vector<PowderRing>& rings, size_t sweep, Log& log) {
  if (rings.empty()) return;
  std::vector<double> spacings(rings.size());
  std::ranges::transform(rings, spacings.begin(),
                         [](const PowderRing& ring) { return 1 / ring.s; });
  const bool is_ice =
      std::ranges::any_of(rings, [](const PowderRing& ring) { return ice_ring_at(ring.s) >= 0; });
  const std::string message = fmt::format(
      "The background has rings at {:.2f} A, up to {:.1f} times its level; the reflections on them "
      "were measured against the rings' shape. {}",
      fmt::join(std::span(spacings).first(std::min(spacings.size(), kMaxRingsNamed)), ", "),
      std::ranges::max(rings, {}, &PowderRing::height).height,
      is_ice ? "A better cryoprotectant, or annealing, would remove the ice."
             : "Look for a powder, a film or metal in the beam.");
  const char* code = is_ice ? "ice_rings" : "powder_rings";
  log.repaired({code, sweep, "rings in the background's model, in angstroms", {}, spacings},
               message);
}

void log_losses(const IntegrationReport& integration, const Scan& scan, size_t sweep, Log& log) {
  const auto count = [&](Failure failure) {
    return static_cast<double>(integration.failures[static_cast<size_t>(failure)]);
  };
  const auto total = static_cast<double>(integration.predicted);
  if (const double lost = count(Failure::overloaded);
      lost >= kMinOverloads && lost > kManyOverloads * total) {
    log.warn("overloads",
             fmt::format("{} reflections ({:.1f}%) saturate the detector, and were left "
                         "out. They are the strongest: add a sweep with a weaker beam.",
                         lost, 100 * lost / total),
             sweep);
  }
  if (const double lost = count(Failure::overlapped); lost > kManyOverlaps * total) {
    log.warn("overlaps",
             fmt::format("{} reflections ({:.0f}%) overlap their neighbours too much to "
                         "be measured, and were left out. Use narrower frames or a longer "
                         "distance, or turn the longest edge towards the axis.",
                         lost, 100 * lost / total),
             sweep);
  }
  if (scan.frames.count() < kMinRockingFrames ||
      scan.span() < kRockingWidths * integration.widths.mosaicity) {
    log.warn("scan_too_short",
             fmt::format("Few reflections lie whole within these {:.3g} degrees, so their "
                         "partialities and intensities are rough. Use more frames.",
                         degrees(scan.span())),
             sweep);
  }
}

void log_damage(const FrameScales& scales, double d_min, size_t sweep, Log& log) {
  const double rise = b_rise(scales), fading = rise / (2 * square(d_min));
  if (fading < kNotableFading) return;
  log.warn("radiation_damage",
           fmt::format("The B factor rises by {:.1f} A^2 over the sweep, which leaves "
                       "{:.0f}% of the intensity at {:.2f} A; the scales allow for that. "
                       "Lower the dose, or compare with the first part alone (--frames).",
                       rise, 100 * std::exp(-fading), d_min),
           sweep);
}

}  // namespace harker
