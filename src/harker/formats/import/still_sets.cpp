#include "harker/formats/import/still_sets.h"

#include <fmt/core.h>

#include "harker/formats/images/frame_template.h"
#include "harker/formats/import/images.h"
#include "harker/formats/bytes/recently_opened.h"

namespace harker {
namespace {

class JoinedStills : public StillSource {
 public:
  void add(StillSet part) {
    const Experiment& e = part.experiment;
    const Scan scan = e.scan;
    const double wavelength = e.beam.wavelength;
    const bool is_series = !part.source && !e.images.is_stack;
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

  /// Opens the first part, which says where the panels lie in a frame and how large that is.
  Experiment finish() {
    Experiment& first = parts_.front().experiment;
    if (count_ == 0) throw InputError(first.images.path, "every frame is excluded");
    mask_ = open(0)->mask();
    Experiment whole = first;
    whole.scan = {{1, count_}};
    whole.crystal.reset();
    return whole;
  }

  int count() const override { return count_; }
  PixelMask mask() const override { return mask_; }

  StillName name(int number) const override {
    const auto [run, own] = locate(number);
    const auto& [experiment, source] = parts_[run->part];
    if (source) return source->name(own);
    if (experiment.images.is_stack) return {experiment.images.path, fmt::format("//{}", own - 1)};
    return {FrameTemplate(experiment.images.path).file(own)};
  }

  std::optional<double> wavelength(int number) const override {
    const auto [run, own] = locate(number);
    const auto& source = parts_[run->part].source;
    return (source ? source->wavelength(own) : std::nullopt).value_or(run->wavelength);
  }

  void read(int number, Frame& frame) const override {
    const auto [run, own] = locate(number);
    try {
      open(run->part)->read(own, frame);
      if (frame.width() != mask_.width() || frame.height() != mask_.height()) {
        throw InputError(name(number).file, "its frames are of another size than the rest");
      }
    } catch (const InputError& error) {
      throw FrameFault(FrameFault::Kind::unreadable, error.what());
    }
  }

 private:
  // Frames that follow each other both here and in their part.
  struct Run {
    int first = 0, first_own = 0;
    size_t part = 0;
    double wavelength = 0;
  };

  void add_frame(int own, double wavelength) {
    if (++count_ > kMostStills) throw InputError("there are more than a billion frames");
    const bool goes_on = !runs_.empty() && runs_.back().part == parts_.size() - 1 &&
                         runs_.back().wavelength == wavelength &&
                         own - runs_.back().first_own == count_ - runs_.back().first;
    if (!goes_on) runs_.push_back({count_, own, parts_.size() - 1, wavelength});
  }

  std::pair<const Run*, int> locate(int number) const {
    const Run& run = *(std::ranges::upper_bound(runs_, number, {}, &Run::first) - 1);
    return {&run, run.first_own + number - run.first};
  }

  std::shared_ptr<const FrameSource> open(size_t part) const {
    if (parts_[part].source) return parts_[part].source;
    return sources_.get(part, [&] { return open_frames(parts_[part].experiment); });
  }

  /// Opening a part completes its panels, under the lock of `sources_`.
  mutable std::vector<StillSet> parts_;
  std::vector<Run> runs_;
  std::vector<int> on_disk_;
  int count_ = 0;
  PixelMask mask_;
  mutable RecentlyOpened<size_t, const FrameSource> sources_;
};

}  // namespace

bool have_same_geometry(const Experiment& a, const Experiment& b) {
  const auto are_alike = [](const Panel& p, const Panel& q) {
    return p.width == q.width && p.height == q.height && p.gain == q.gain &&
           (p.origin - q.origin).cross(p.normal()).length() < 0.02 &&
           std::abs(p.distance() / q.distance() - 1) < kSameDistance / 2 &&
           (p.fast - q.fast).length() + (p.slow - q.slow).length() < 1e-4;
  };
  return std::abs(a.beam.wavelength / b.beam.wavelength - 1) < 0.01 &&
         (a.beam.direction - b.beam.direction).length() < 1e-4 &&
         std::ranges::equal(a.detector.panels, b.detector.panels, are_alike);
}

std::vector<StillSet> join_stills(std::vector<StillSet> runs) {
  std::vector<StillSet> sets;
  std::vector<std::shared_ptr<JoinedStills>> sources;
  for (StillSet& run : runs) {
    const size_t n =
        std::ranges::find_if(sets,
                             [&](const StillSet& set) {
                               return have_same_geometry(set.experiment, run.experiment);
                             }) -
        sets.begin();
    if (n == sets.size()) {
      sets.push_back({run.experiment, sources.emplace_back(std::make_shared<JoinedStills>())});
    }
    sources[n]->add(std::move(run));
  }
  for (size_t n = 0; n < sets.size(); ++n) sets[n].experiment = sources[n]->finish();
  return sets;
}

}  // namespace harker
