// What a run says of the faults that it finds in a sweep. docs/warnings.md has the thresholds.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/experiment/ice.h"
#include "harker/pipeline/run.h"
#include "harker/scale/damage.h"

namespace harker {
namespace {

// Refinement alone makes up for less.
constexpr double kNotableDegrees = 5, kNotablePixels = 5;
// Shares of the reflections.
constexpr double kManyOverloads = 0.001, kManyOverlaps = 0.05;
// The logarithm of the factor by which the outermost intensities fade.
constexpr double kNotableFading = 1.2;

double frames_in_use(const Scan& scan) {
  double count = 0;
  for (int number = scan.frames.first; number <= scan.frames.last; ++number) {
    count += scan.is_excluded(number) ? 0 : 1;
  }
  return count;
}

}  // namespace

void Run::repaired(size_t n, const Warning& warning, const std::string& quantity,
                   std::vector<double> before, std::vector<double> after) {
  if (!warning.message.empty()) warn(places_[n], warning);
  report_.repairs.push_back(
      {warning.code, places_[n], quantity, std::move(before), std::move(after)});
}

void Run::report_survey(size_t n, const Survey& survey) {
  report_of(n).shadowed_pixels = survey.shadowed_pixels;
  report_of(n).hot_pixels = survey.hot_pixels;
  if (const auto text = survey.note()) note(*text);
  // Nearly every sweep has these, so they raise no warning.
  if (survey.shadowed_pixels > 0) {
    repaired(n, {"shadow_masked"}, "pixels masked as shadow", {0},
             {static_cast<double>(survey.shadowed_pixels)});
  }
  if (survey.hot_pixels == 0) return;
  repaired(n, {"hot_pixels_masked"}, "pixels masked as hot", {0},
           {static_cast<double>(survey.hot_pixels)});
  note(fmt::format("Hot pixels were masked: {}.", survey.hot_pixels));
}

void Run::report_geometry(size_t n, const Experiment& before) {
  const Experiment& now = sweeps_[n].experiment;
  // A backward scan is held as a forward one about the opposite axis.
  const double sense = now.scan.was_backward ? -1 : 1;
  const auto numbers = [&](const Vec3& v) {
    const auto shown = [&](double x) { return std::round(1e3 * sense * x) / 1e3 + 0.0; };
    return std::vector{shown(v.x), shown(v.y), shown(v.z)};
  };
  if (const double turn = degrees(before.goniometer.axis.angle_to(now.goniometer.axis));
      turn > kNotableDegrees) {
    const auto from = numbers(before.goniometer.axis), to = numbers(now.goniometer.axis);
    repaired(
        n,
        {"axis_changed",
         fmt::format("The rotation axis was changed by {:.0f} degrees, from {:.3f} to {:.3f}, "
                     "which explains the spots clearly better. Have the header corrected; if it is "
                     "the detector's image that is mirrored, so is the hand of the result.",
                     turn, fmt::join(from, ","), fmt::join(to, ","))},
        "rotation axis", from, to);
  }
  const auto from = before.beam_centre(), to = now.beam_centre();
  if (!from || !to) return;
  if (const double shift = std::hypot(to->x - from->x, to->y - from->y); shift > kNotablePixels) {
    repaired(n,
             {"beam_centre_moved",
              fmt::format("The beam centre was moved by {:.1f} pixels, from {:.1f},{:.1f} to "
                          "{:.1f},{:.1f}. Have the header corrected, or give that as --beam.",
                          shift, from->x, from->y, to->x, to->y)},
             "beam centre in pixels", {from->x, from->y}, {to->x, to->y});
  }
}

void Run::report_lattices(size_t n, const IndexResult& result) {
  const auto spots = static_cast<double>(sweeps_[n].spots.size());
  if (result.ice_spots > 0) {
    repaired(
        n,
        {"ice_rings",
         fmt::format("{} spots crowd on the rings of ice, and were not used to find the lattice.",
                     result.ice_spots)},
        "spots searched for the lattice", {spots}, {spots - static_cast<double>(result.ice_spots)});
  }
  if (const auto& others = result.others_indexed; !others.empty()) {
    repaired(
        n,
        {"extra_lattice", fmt::format("There are {} lattices: the strongest has {} spots, and the "
                                      "rest {}. Only the strongest is integrated, away from the "
                                      "others' spots. A smaller beam may pick out one crystal.",
                                      others.size() + 1, result.indexed, fmt::join(others, ", "))},
        "lattices", {1}, {static_cast<double>(others.size() + 1)});
  }
  if (const auto& found = result.satellites) {
    warn(places_[n],
         {"possible_supercell",
          fmt::format("{} spots lie at {:.2f},{:.2f},{:.2f} between the points of the reduced "
                      "lattice, and are not integrated. The true cell may be larger, or the "
                      "structure modulated: look at a frame, and try that cell as --cell.",
                      found->count, found->offset.x, found->offset.y, found->offset.z)});
  }
}

void Run::report_rings(size_t n, const std::vector<PowderRing>& rings) {
  if (rings.empty()) return;
  std::vector<double> spacings(rings.size());
  std::ranges::transform(rings, spacings.begin(),
                         [](const PowderRing& ring) { return 1 / ring.s; });
  const bool is_ice =
      std::ranges::any_of(rings, [](const PowderRing& ring) { return ice_ring_at(ring.s) >= 0; });
  const std::string message = fmt::format(
      "The background has rings at {:.2f} A, up to {:.1f} times its level; the reflections on them "
      "were measured against the rings' shape. {}",
      fmt::join(std::span(spacings).first(std::min<size_t>(spacings.size(), 10)), ", "),
      std::ranges::max(rings, {}, &PowderRing::height).height,
      is_ice ? "A better cryoprotectant, or annealing, would remove the ice."
             : "Look for a powder, a film or metal in the beam.");
  repaired(n, {is_ice ? "ice_rings" : "powder_rings", message},
           "rings in the background's model, in angstroms", {}, spacings);
}

void Run::report_losses(size_t n, const IntegrationReport& integration) {
  const auto count = [&](Failure failure) {
    return static_cast<double>(integration.failures[static_cast<size_t>(failure)]);
  };
  const auto total = static_cast<double>(integration.predicted);
  if (const double lost = count(Failure::overloaded); lost >= 10 && lost > kManyOverloads * total) {
    warn(places_[n],
         {"overloads", fmt::format("{} reflections ({:.1f}%) saturate the detector, and were left "
                                   "out. They are the strongest: add a sweep with a weaker beam.",
                                   lost, 100 * lost / total)});
  }
  if (const double lost = count(Failure::overlapped); lost > kManyOverlaps * total) {
    warn(places_[n],
         {"overlaps", fmt::format("{} reflections ({:.0f}%) overlap their neighbours too much to "
                                  "be measured, and were left out. Use narrower frames or a longer "
                                  "distance, or turn the longest edge towards the axis.",
                                  lost, 100 * lost / total)});
  }
  // Unless some reflections rise and fall within the scan, nothing shows how wide they are.
  const Scan& scan = sweeps_[n].experiment.scan;
  if (scan.frames.count() < 3 || scan.span() < 6 * integration.widths.mosaicity) {
    warn(places_[n], {"scan_too_short",
                      fmt::format("Few reflections lie whole within these {:.3g} degrees, so their "
                                  "partialities and intensities are rough. Use more frames.",
                                  degrees(scan.span()))});
  }
}

void Run::report_damage(size_t n, double d_min) {
  const double rise = b_rise(report_of(n).scales), fading = rise / (2 * square(d_min));
  if (fading < kNotableFading) return;
  warn(places_[n], {"radiation_damage",
                    fmt::format("The B factor rises by {:.1f} A^2 over the sweep, which leaves "
                                "{:.0f}% of the intensity at {:.2f} A; the scales allow for that. "
                                "Lower the dose, or compare with the first part alone (--frames).",
                                rise, 100 * std::exp(-fading), d_min)});
}

void Run::drop_frames(size_t n, const std::vector<FrameRange>& ranges, const Warning& warning) {
  Scan& scan = sweeps_[n].experiment.scan;
  const double before = frames_in_use(scan);
  for (const FrameRange& range : ranges) {
    scan.excluded.push_back(range);
    if (const auto& frames = images_[places_[n]].frames) frames->exclude(range);
  }
  report_of(n).experiment.scan = scan;
  repaired(n, warning, "frames in use", {before}, {frames_in_use(scan)});
}

}  // namespace harker
