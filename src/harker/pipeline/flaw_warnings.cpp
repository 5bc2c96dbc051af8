#include "harker/pipeline/flaw_warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/core/statistics.h"
#include "harker/index/lattice_relation.h"

namespace harker {
namespace {

// A movement across the beam of less than a pixel is within the size of a spot.
constexpr double kNotableWanderPixels = 1;
// A stable beam varies by a percent or two from frame to frame.
constexpr double kNotableDip = 0.15, kNotableJitter = 0.04;
// Sound crystals on sound instruments reach an ISa of 20 to 40, and their innermost shells a CC1/2
// over 0.99 and an Rmeas of 3 to 8%.
constexpr double kLowIsa = 12, kPoorInnerCcHalf = 0.98, kPoorInnerRmeas = 0.15;

template <class Test>
std::string frames_where(const std::vector<double>& values, const Scan& scan, const Test& test) {
  std::vector<int> numbers;
  for (int i = 0; i < std::ssize(values); ++i) {
    const int number = scan.frames.first + i;
    if (test(values[i]) && !scan.is_excluded(number)) numbers.push_back(number);
  }
  return ranges_text(runs_of(numbers));
}

void log_wander(const Experiment& experiment, size_t sweep, Log& log) {
  const std::vector<Vec3>& positions = experiment.crystal_positions;
  // The ends of a spline rest on few spots.
  std::vector<size_t> sample = spread_indices(positions.size(), 20);
  std::erase_if(
      sample, [&](size_t i) { return std::min(i, positions.size() - i) < positions.size() / 30; });
  double furthest = 0;
  std::pair<size_t, size_t> between;
  for (const size_t i : sample) {
    for (const size_t j : sample) {
      const double across = (positions[j] - positions[i]).cross(experiment.beam.direction).length();
      if (j > i && across > furthest) {
        std::tie(furthest, between) = std::pair(across, std::pair(i, j));
      }
    }
  }
  const double pixels = furthest / experiment.detector.panels.front().pixel_size.x;
  if (pixels < kNotableWanderPixels) return;
  const int first = experiment.scan.frames.first;
  log.repaired(
      {"crystal_moved", sweep, "range of the crystal's position in mm", {0}, {furthest}},
      fmt::format("The crystal or the beam moves by {:.2f} mm ({:.1f} pixels) between frames "
                  "{} and {}, and the model follows it. Check the centring.",
                  furthest, pixels, first + between.first, first + between.second));
}

}  // namespace

void log_movements(const Experiment& experiment, size_t sweep, Log& log) {
  for (const Slip& slip : experiment.slips) {
    const double angle = degrees(slip.rotation.length());
    log.repaired(
        {"crystal_moved", sweep, "step in the orientation in degrees", {0}, {angle}},
        fmt::format("The crystal slips by {:.2f} degrees at frame {}. Each side was fitted "
                    "apart, and the reflections that the slip cuts were left out. Check "
                    "the mount and the cold stream.",
                    angle, slip.frame));
  }
  log_wander(experiment, sweep, log);
}

void log_domains(const Experiment& experiment, size_t sweep, Log& log) {
  for (int n = 0; n <= std::ssize(experiment.other_lattices); ++n) {
    const std::vector<Domain>& domains = experiment.lattice(n).domains;
    if (n > 0 && is_near_earlier_lattice(experiment, n)) {
      log.warn("split_crystal",
               fmt::format("Lattice {} lies within a few degrees of another, and "
                           "is likely to be a piece of the same crystal.",
                           n + 1),
               sweep);
    }
    if (domains.empty()) continue;
    std::vector<std::string> parts;
    for (const Domain& domain : std::span(domains).subspan(1)) {
      parts.push_back(fmt::format("{:.0f}% at {:.2f}", 100 * domain.fraction,
                                  degrees(domain.rotation.length())));
    }
    log.repaired(
        {"split_crystal", sweep, "domains", {1}, {static_cast<double>(domains.size())}},
        fmt::format("{} is split into {} domains, with {} degrees from the strongest. Each "
                    "reflection was fitted as their sum, on frames {}.{}",
                    n == 0 ? "The crystal" : fmt::format("Lattice {}", n + 1), domains.size(),
                    fmt::join(parts, ", "), ranges_text({experiment.scan.frames}),
                    n == 0 ? " A smaller beam may pick out one." : ""));
  }
}

void log_twin_laws(const Experiment& experiment, size_t sweep, Log& log) {
  for (int n = 1; n <= std::ssize(experiment.other_lattices); ++n) {
    const auto law = find_twin_law(experiment.indexed_crystal(), experiment.lattice(n));
    if (!law) continue;
    log.warn("extra_lattice",
             fmt::format("Lattice {} is a twin of the first, by {}.", n + 1, law->text()), sweep);
  }
}

void log_shadow(const std::vector<double>& fractions, const Scan& scan, size_t sweep, Log& log) {
  if (fractions.empty()) return;
  const double largest = std::ranges::max(fractions);
  log.repaired(
      {"moving_shadow", sweep, "largest fraction of a frame masked", {0}, {largest}},
      fmt::format("A shadow moves over frames {}, and covers up to {:.0f}% of the detector. "
                  "The reflections in it were left out. Move the detector back, or choose "
                  "other goniometer angles.",
                  frames_where(fractions, scan, [](double f) { return f > 0; }), 100 * largest));
}

void log_fluctuations(const FrameScales& scales, const Scan& scan, size_t sweep, Log& log) {
  const std::vector<double>& factors = scales.fluctuation;
  const double jitter = kSigmaPerMad * median_of(factors, [](double f) { return std::abs(f - 1); });
  const std::string frames = frames_where(factors, scan, [&](double f) {
    return std::abs(f - 1) > std::max(kNotableDip, 3.5 * jitter);
  });
  if (frames.empty() && !(jitter > kNotableJitter)) return;
  const auto [low, high] = std::ranges::minmax(factors);
  log.repaired(
      {"beam_fluctuations", sweep, "lowest and highest scale of a frame", {1, 1}, {low, high}},
      fmt::format("The exposure varies by {:.1f}% from frame to frame{}. Each frame has a "
                  "scale of its own. Tell the beamline's staff.",
                  100 * jitter,
                  frames.empty()
                      ? ""
                      : fmt::format(", and ranges from {:.0f}% to {:.0f}% with frames {}",
                                    100 * low, 100 * high, frames)));
}

std::optional<Warning> systematic_errors(const Report& report) {
  if (!report.merging || report.stills) return std::nullopt;
  const ShellStatistics& inner = report.merging->statistics.shells.front();
  std::vector<std::string> signs, causes;
  if (report.merging->isa < kLowIsa) {
    signs.push_back(fmt::format("ISa is only {:.1f}", report.merging->isa));
  }
  if (inner.cc_half < kPoorInnerCcHalf || inner.r_meas > kPoorInnerRmeas) {
    const std::string cc_half =
        std::isnan(inner.cc_half) ? "" : fmt::format("a CC1/2 of {:.3f} and ", inner.cc_half);
    signs.push_back(
        fmt::format("the innermost shell has {}an Rmeas of {:.3f}", cc_half, inner.r_meas));
  }
  if (signs.empty()) return std::nullopt;
  for (const char* code :
       {"beam_fluctuations", "crystal_moved", "extra_lattice", "laue_group_uncertain",
        "moving_shadow", "overlaps", "radiation_damage", "scan_too_short", "space_group_doubtful",
        "split_crystal", "sweeps_disagree", "twinning"}) {
    if (std::ranges::count(report.warnings, code, &Warning::code) > 0) causes.emplace_back(code);
  }
  if (report.sweeps.front().experiment.beam.probe == Probe::electron) {
    causes.emplace_back("the multiple scattering of electrons");
  }
  return Warning{
      "systematic_errors",
      fmt::format("Equivalent reflections agree poorly: {}. {}", fmt::join(signs, ", and "),
                  causes.empty() ? "The cause is unknown. Look at the frames and at the scales, "
                                   "and try a lower symmetry."
                                 : fmt::format("The cause may be {}.", fmt::join(causes, " or ")))};
}

}  // namespace harker
