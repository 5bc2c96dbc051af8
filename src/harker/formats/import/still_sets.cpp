#include "harker/formats/import/still_sets.h"

#include <fmt/core.h>

#include "harker/formats/bytes/recently_opened.h"
#include "harker/formats/images/frame_template.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/import/images.h"

namespace harker {
namespace {

// Runs of stills share one calibration if their panels agree to a fraction of a pixel: the origins
// to this many millimetres in the panel's plane, and the axes and the beam to this many radians.
constexpr double kOriginTolerance = 0.02, kDirectionTolerance = 1e-4;
// Their wavelengths may differ by this fraction, since each frame is still given its own.
constexpr double kWavelengthTolerance = 0.01;

// Runs of stills from many files, numbered as one source.
class JoinedStills : public StillSource {
 public:
  explicit JoinedStills(std::shared_ptr<const FrameSource> opened) : opened_(std::move(opened)) {}

  void add(StillSet part) {
    const Experiment& e = part.experiment;
    const Scan scan = e.scan;
    const double wavelength = e.beam.wavelength;
    const bool is_series = !part.source && !opened_ && !e.images.is_stack;
    if (parts_.empty() || part.source || parts_.back().experiment.images.path != e.images.path) {
      on_disk_ = is_series ? FrameTemplate(e.images.path).numbers_on_disk() : std::vector<int>();
      parts_.push_back(std::move(part));
    }
    FrameRange& all = parts_.back().experiment.scan.frames;
    all = {std::min(all.first, scan.frames.first), std::max(all.last, scan.frames.last)};
    std::vector<FrameRange> excluded = scan.excluded;
    std::ranges::sort(excluded, {}, &FrameRange::first);
    auto gap = excluded.begin();
    for (int number = scan.frames.first; number <= scan.frames.last; ++number) {
      while (gap != excluded.end() && gap->last < number) ++gap;
      if (gap != excluded.end() && gap->contains(number)) continue;
      if (on_disk_.empty() || std::ranges::binary_search(on_disk_, number)) {
        add_frame(number, wavelength);
      }
    }
  }

  // The experiment of the whole set. It opens the first part, which gives the frame size and where
  // the panels lie in a frame.
  Experiment finish() {
    Experiment& first = parts_.front().experiment;
    if (count_ == 0) throw InputError(first.images.path, "every frame is excluded");
    mask_ = open(0)->mask();
    // All parts must have the pedestal that the first one's frames were found to need.
    for (StillSet& part : std::span(parts_).subspan(1)) {
      for (Panel& panel : part.experiment.detector.panels) {
        panel.trusted_min = first.detector.panels.front().trusted_min.value_or(0);
      }
    }
    Experiment whole = first;
    whole.scan = {{1, count_}};
    whole.crystal.reset();
    return whole;
  }

  int count() const override { return count_; }
  PixelMask mask() const override { return mask_; }

  StillName name(int number) const override {
    const auto [run, number_in_part] = locate(number);
    const auto& [experiment, source] = parts_[run->part];
    if (source) return source->name(number_in_part);
    if (experiment.images.is_stack) {
      return {experiment.images.path, fmt::format("//{}", number_in_part - 1)};
    }
    return {FrameTemplate(experiment.images.path).file(number_in_part)};
  }

  Vec3 detector_offset(int number) const override {
    const auto [run, number_in_part] = locate(number);
    const auto& source = parts_[run->part].source;
    return source ? source->detector_offset(number_in_part) : Vec3();
  }

  std::optional<double> wavelength(int number) const override {
    const auto [run, number_in_part] = locate(number);
    const auto& source = parts_[run->part].source;
    if (const auto& own = parts_[run->part].experiment.frame_wavelengths;
        own && number_in_part <= std::ssize(*own)) {
      return (*own)[number_in_part - 1];
    }
    return (source ? source->wavelength(number_in_part) : std::nullopt).value_or(run->wavelength);
  }

  void read(int number, Frame& frame) const override {
    const auto [run, number_in_part] = locate(number);
    try {
      open(run->part)->read(number_in_part, frame);
      if (frame.width() != mask_.width() || frame.height() != mask_.height()) {
        throw InputError(name(number).file, "its frames are of another size than the rest");
      }
    } catch (const InputError& error) {
      throw FrameFault(FrameFault::Kind::unreadable, error.what());
    }
  }

 private:
  // Frames that are consecutive both in the joined numbering and in their own part.
  struct FrameRun {
    int first = 0, first_in_part = 0;
    size_t part = 0;
    double wavelength = 0;
  };

  void add_frame(int number_in_part, double wavelength) {
    if (++count_ > kMaxStills) throw InputError("there are more than a billion frames");
    const bool continues_run =
        !runs_.empty() && runs_.back().part == parts_.size() - 1 &&
        runs_.back().wavelength == wavelength &&
        number_in_part - runs_.back().first_in_part == count_ - runs_.back().first;
    if (!continues_run) runs_.push_back({count_, number_in_part, parts_.size() - 1, wavelength});
  }

  std::pair<const FrameRun*, int> locate(int number) const {
    const FrameRun& run = *(std::ranges::upper_bound(runs_, number, {}, &FrameRun::first) - 1);
    return {&run, run.first_in_part + number - run.first};
  }

  std::shared_ptr<const FrameSource> open(size_t part) const {
    if (opened_) return opened_;
    if (parts_[part].source) return parts_[part].source;
    return sources_.get(part, [&] { return open_frames(parts_[part].experiment); });
  }

  // The frames of the only part, if they are open already.
  std::shared_ptr<const FrameSource> opened_;
  // Opening a part completes its panels, under the lock of `sources_`.
  mutable std::vector<StillSet> parts_;
  std::vector<FrameRun> runs_;
  std::vector<int> on_disk_;
  int count_ = 0;
  PixelMask mask_;
  mutable RecentlyOpened<size_t, const FrameSource> sources_;
};

}  // namespace

bool have_same_geometry(const Experiment& a, const Experiment& b) {
  const auto are_alike = [](const Panel& p, const Panel& q) {
    return p.width == q.width && p.height == q.height && p.gain == q.gain &&
           (p.origin - q.origin).cross(p.normal()).length() < kOriginTolerance &&
           std::abs(p.distance() / q.distance() - 1) < kStillDistanceTolerance / 2 &&
           (p.fast - q.fast).length() + (p.slow - q.slow).length() < kDirectionTolerance;
  };
  return std::abs(a.beam.wavelength / b.beam.wavelength - 1) < kWavelengthTolerance &&
         (a.beam.direction - b.beam.direction).length() < kDirectionTolerance &&
         std::ranges::equal(a.detector.panels, b.detector.panels, are_alike);
}

std::vector<StillSet> join_stills(std::vector<StillSet> runs) {
  std::vector<StillSet> sets;
  std::vector<std::shared_ptr<JoinedStills>> sources;
  for (StillSet& run : runs) {
    const auto fits = [&](const StillSet& set) {
      return have_same_geometry(set.experiment, run.experiment);
    };
    const size_t n = std::ranges::find_if(sets, fits) - sets.begin();
    if (n == sets.size()) {
      sets.push_back(
          {run.experiment, sources.emplace_back(std::make_shared<JoinedStills>(nullptr))});
    }
    sources[n]->add(std::move(run));
  }
  for (size_t n = 0; n < sets.size(); ++n) sets[n].experiment = sources[n]->finish();
  return sets;
}

StillSet stills_of(const Experiment& experiment, std::shared_ptr<const FrameSource> frames) {
  const auto source = std::make_shared<JoinedStills>(std::move(frames));
  source->add({experiment});
  return {source->finish(), source};
}

}  // namespace harker
