#include "harker/formats/import/series_sweeps.h"

#include "harker/core/limits.h"
#include "harker/formats/import/image_formats.h"
#include "harker/formats/import/still_sets.h"

namespace harker {
namespace {

// A frame continues a sweep if its start angle is within this fraction of a frame's width of the
// expected one, which allows for jitter but not for a skipped frame.
constexpr double kStartAngleTolerance = 0.2;
// Headers give the width to four decimals of a degree, and that error grows with each frame.
constexpr double kWidthRoundingDegrees = 1e-4;

class SeriesSplitter {
 public:
  SeriesSplitter(const FrameTemplate& names, const std::set<int>& numbers)
      : names_(names), numbers_(numbers) {}

  // Most series are one sweep. The first and last headers show that, and then no others are read.
  std::vector<SweepHeader> sweeps() {
    const auto first = std::ranges::find_if(numbers_, [&](int n) { return read(n); });
    if (first == numbers_.end()) throw InputError(first_fault_);
    std::vector<SweepHeader> sweeps{header_};
    const auto last =
        std::ranges::find_if(numbers_.rbegin(), numbers_.rend(), [&](int n) { return read(n); });
    if (*last != *first && !continues(sweeps.back())) {
      for (auto n = std::next(first); n != numbers_.end(); ++n) {
        if (read(*n) && !continues(sweeps.back())) sweeps.push_back(header_);
        sweeps.back().experiment.scan.frames.last = *n;
      }
    }
    Scan& opening = sweeps.front().experiment.scan;
    opening.start = opening.angle_at(*numbers_.begin() - 1);
    opening.frames.first = *numbers_.begin();
    sweeps.back().experiment.scan.frames.last = *numbers_.rbegin();
    for (SweepHeader& sweep : sweeps) finish(sweep.experiment);
    return sweeps;
  }

 private:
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
    if (scan.width == 0 && next.width == 0) {
      return have_same_geometry(sweep.experiment, header_.experiment);
    }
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

}  // namespace harker
