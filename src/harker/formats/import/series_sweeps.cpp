#include "harker/formats/import/series_sweeps.h"

#include <fmt/core.h>

#include <ranges>

#include "harker/core/limits.h"
#include "harker/core/statistics.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/import/image_formats.h"
#include "harker/formats/import/still_sets.h"

namespace harker {
namespace {

// A frame continues a sweep if its start angle is within this fraction of a frame's width of the
// expected one, which allows for jitter but not for a skipped frame.
constexpr double kStartAngleTolerance = 0.2;
// Headers give the width to four decimals of a degree, and that error grows with each frame.
constexpr double kWidthRoundingDegrees = 1e-4;

// So many headers from along a series are compared, before it is taken as one sweep.
constexpr size_t kHeadersSampled = 12;
// Frames beyond a gap that is longer than this, and than the whole series, are a sweep of their
// own.
constexpr int kMaxGap = 1000;

// What is not the same on a later frame as at the start of its sweep; empty if all is.
std::string geometry_change(const Experiment& sweep, const Experiment& frame) {
  // These are more than the readings of a motor vary by. The origins may differ by a pixel.
  constexpr double kDistanceTolerance = 0.002, kAngleTolerance = radians(0.1);
  const Panel &a = sweep.detector.panels.front(), &b = frame.detector.panels.front();
  const Mat3 turn = sweep.goniometer.datum - frame.goniometer.datum;
  if (std::abs(frame.beam.wavelength / sweep.beam.wavelength - 1) > kSweepWavelengthTolerance) {
    return "wavelength";
  }
  if (std::abs(b.distance() / a.distance() - 1) > kDistanceTolerance) return "distance";
  if (a.normal().angle_to(b.normal()) > kAngleTolerance) return "detector's angle";
  if ((a.origin - b.origin).cross(a.normal()).length() > a.pixel_size.x) return "beam centre";
  if (sweep.goniometer.axis.angle_to(frame.goniometer.axis) > kAngleTolerance ||
      turn.dot(turn) > 2 * square(kAngleTolerance)) {
    return "goniometer's setting";
  }
  return "";
}

// Screening images and wedges have jumps of the angle by design, so only the first is named.
void note_new_sweep(const std::string& change, int frame, std::vector<SweepHeader>& sweeps) {
  if (!change.empty()) {
    sweeps.back().notes.push_back(fmt::format(
        "The {} changes at frame {}, which therefore starts a new sweep.", change, frame));
  } else if (sweeps.size() == 2) {
    sweeps.back().notes.push_back(fmt::format(
        "Frame {} does not start where the one before it ends. Each such frame starts a new sweep.",
        frame));
  }
}

bool is_continued_by(const Experiment& sweep, const Experiment& next) {
  const Scan &a = sweep.scan, &b = next.scan;
  const double tolerance = kStartAngleTolerance * std::abs(a.width);
  return sweep.images.path == next.images.path && b.frames.first == a.frames.last + 1 &&
         std::abs(b.width - a.width) * b.frames.count() < tolerance &&
         std::abs(std::remainder(b.start - a.angle_at(a.z_end()), 2 * kPi)) < tolerance &&
         geometry_change(sweep, next).empty();
}

class SeriesSplitter {
 public:
  SeriesSplitter(const FrameTemplate& names, const std::set<int>& numbers)
      : names_(names), numbers_(numbers) {}

  // Most series are one sweep. A sample of the headers shows that, and then no others are read.
  std::vector<SweepHeader> sweeps() {
    const auto first = std::ranges::find_if(numbers_, [&](int n) { return read(n); });
    if (first == numbers_.end()) throw InputError(first_fault_);
    std::vector<SweepHeader> sweeps{header_};
    const double stated_width = header_.experiment.scan.width;
    if (!is_one_sweep(sweeps.back())) {
      for (auto n = std::next(first); n != numbers_.end(); ++n) {
        const bool is_far = is_long_gap(*std::prev(n), *n);
        if (read(*n) && (is_far || !continues(sweeps.back()))) {
          const std::string change = geometry_change(sweeps.back().experiment, header_.experiment);
          sweeps.push_back(header_);
          if (header_.experiment.scan.width != 0) note_new_sweep(change, *n, sweeps);
        }
        sweeps.back().experiment.scan.frames.last = *n;
      }
    }
    Scan& opening = sweeps.front().experiment.scan;
    if (stated_width != 0 && opening.width == 0) {
      sweeps.front().notes.emplace_back(
          "The frames state a width, but their start angle does not advance, so they are taken as "
          "stills (--oscillation).");
    }
    opening.start = opening.angle_at(*numbers_.begin() - 1);
    opening.frames.first = *numbers_.begin();
    sweeps.back().experiment.scan.frames.last = *numbers_.rbegin();
    for (SweepHeader& sweep : sweeps) finish(sweep.experiment);
    return sweeps;
  }

 private:
  bool is_long_gap(int from, int to) const {
    return to - from > std::max<ptrdiff_t>(kMaxGap, std::ssize(numbers_)) &&
           header_.experiment.scan.width != 0;
  }

  // If the series is one sweep, this gives it the width that its last readable header shows.
  bool is_one_sweep(SweepHeader& sweep) {
    const int first = sweep.experiment.scan.frames.first;
    const std::vector<int> later(numbers_.upper_bound(first), numbers_.end());
    if (std::ranges::adjacent_find(numbers_, [&](int a, int b) { return is_long_gap(a, b); }) !=
        numbers_.end()) {
      return false;
    }
    if (std::ranges::none_of(later | std::views::reverse, [&](int n) { return read(n); })) {
      return true;
    }
    SweepHeader whole = sweep;
    if (!continues(whole)) return false;
    for (const size_t i : spread_indices(later.size(), kHeadersSampled)) {
      if (SweepHeader trial = whole; read(later[i]) && !continues(trial)) return false;
    }
    sweep = std::move(whole);
    return true;
  }

  bool read(int number) {
    try {
      header_ = read_frame_header(names_.file(number));
      header_.experiment.scan.frames = {number, number};
      return true;
    } catch (const InputError& error) {
      if (first_fault_.empty()) first_fault_ = error.what();
      return false;
    }
  }

  // Whether the header just read continues the sweep, whose width is then updated. If the start
  // angle does not advance, the frames are stills whatever width they state.
  bool continues(SweepHeader& sweep) const {
    Scan& scan = sweep.experiment.scan;
    const Scan& next = header_.experiment.scan;
    // A series of stills may state a width.
    if (scan.width == 0 && (next.width == 0 || next.start == scan.start)) {
      return have_same_geometry(sweep.experiment, header_.experiment);
    }
    if (!geometry_change(sweep.experiment, header_.experiment).empty()) return false;
    const int steps = next.frames.first - scan.frames.first;
    const auto angle_error = [&](double width) {
      return std::remainder(next.start - scan.start - steps * width, 2 * kPi);
    };
    // Some headers give a backward scan a positive width.
    for (const double width : {scan.width, -scan.width}) {
      const double tolerance =
          kStartAngleTolerance * std::abs(width) + steps * radians(kWidthRoundingDegrees);
      if (std::abs(angle_error(width)) > tolerance) continue;
      // Start angles that lie far apart give the width better than the rounded header does.
      scan.width = width == 0 ? 0 : width + angle_error(width) / steps;
      return true;
    }
    if (next.start != scan.start) return false;
    scan.width = 0;
    return true;
  }

  // Frames that exist but were not named are left out on purpose; those that do not are missing.
  void finish(Experiment& experiment) const {
    experiment.images.path = names_.pattern_like(experiment.scan.frames.first);
    Scan& scan = experiment.scan;
    if (scan.frames.count() > kMaxFrames) {
      throw InputError(experiment.images.path, "it spans more than ten million frames");
    }
    for (const int number : names_.numbers_on_disk()) {
      if (!scan.frames.contains(number) || numbers_.contains(number)) continue;
      if (scan.excluded.empty() || scan.excluded.back().last != number - 1) {
        scan.excluded.push_back({number, number});
      }
      scan.excluded.back().last = number;
    }
  }

  const FrameTemplate& names_;
  const std::set<int>& numbers_;
  SweepHeader header_;
  std::string first_fault_;
};

}  // namespace

std::vector<SweepHeader> split_into_sweeps(const FrameTemplate& names,
                                           const std::set<int>& numbers) {
  return SeriesSplitter(names, numbers).sweeps();
}

void join_continuing_sweeps(std::vector<SweepHeader>& sweeps) {
  std::vector<SweepHeader> joined;
  for (SweepHeader& next : sweeps) {
    if (joined.empty() || !is_continued_by(joined.back().experiment, next.experiment)) {
      joined.push_back(std::move(next));
      continue;
    }
    Scan& scan = joined.back().experiment.scan;
    scan.frames.last = next.experiment.scan.frames.last;
    std::ranges::copy(next.experiment.scan.excluded, std::back_inserter(scan.excluded));
  }
  if (joined.size() < sweeps.size()) {
    joined.front().notes.push_back(
        fmt::format("With the given values, the headers' {} sweeps join into {}.", sweeps.size(),
                    joined.size()));
  }
  sweeps = std::move(joined);
}

}  // namespace harker
