#include "harker/integrate/integrate.h"

#include <numeric>

#include "harker/core/memory.h"
#include "harker/core/statistics.h"
#include "harker/integrate/frame_slicer.h"
#include "harker/integrate/intensity.h"

namespace harker {
namespace {

// A lattice claims pixels with at least this strength, since even a faint one has a few strong
// spots.
constexpr double kMinLatticeStrength = 0.1;
// The open shoeboxes and the frames in flight may each take this fraction of the memory.
constexpr double kMemoryFraction = 0.45;

class Integration {
 public:
  Integration(const Experiment& experiment, const ProfileModel& model, const SweepFrames& frames,
              const PixelMask& mask, const IntegrateOptions& options)
      : experiment_(experiment),
        range_(experiment.scan.frames),
        model_(model),
        mask_(mask),
        options_(options),
        slicer_(experiment, model, frames, mask, options) {
    const PredictOptions wanted{.curve = model.curve,
                                .cutoff = model.cutoff,
                                .d_min = options.d_min,
                                .d_max = options.d_max,
                                .accelerator = options.accelerator};
    reflections_ = predict_unmeasured(experiment, wanted);
    for (const OtherLattice& lattice : experiment.other_lattices) {
      Experiment other = experiment;
      other.crystal = lattice.crystal;
      for (const Prediction& p : predict_reflections(other, wanted)) {
        other_lattices_.emplace_back(p, std::clamp(lattice.strength, kMinLatticeStrength, 1.0));
      }
    }
  }

  std::vector<Reflection> run(const Progress& progress) {
    form_groups();
    plan_memory();
    const auto passes = static_cast<double>(passes_);
    for (size_t pass = 0; pass < passes_; ++pass) {
      read_frames(pass, stage_of(progress, pass / passes, (pass + 1) / passes));
    }
    return std::move(reflections_);
  }

 private:
  // A reflection's last frame, and its index, which counts through reflections_ and then
  // other_lattices_.
  using Entry = std::pair<int, uint32_t>;
  // The reflections of one ShoeboxGroup.
  using Members = std::span<const Entry>;

  const Prediction& predicted(size_t n) const {
    return n < reflections_.size() ? reflections_[n].predicted
                                   : other_lattices_[n - reflections_.size()].first;
  }

  void form_groups() {
    order_.resize(reflections_.size() + other_lattices_.size());
    const std::vector<size_t> firsts = sort_into_buckets(
        order_.size(), range_.count(),
        [&](size_t n) { return predicted(n).frames.first - range_.first; },
        [&](size_t n, const auto& next_slot) {
          const FrameRange& frames = predicted(n).frames;
          order_[next_slot(frames.first - range_.first)] = {frames.last, static_cast<uint32_t>(n)};
        });
    starting_.resize(range_.count());
    parallel_for(starting_.size(), [&](size_t i) {
      std::span<Entry> rest = std::span(order_).subspan(firsts[i], firsts[i + 1] - firsts[i]);
      std::ranges::sort(rest);
      while (!rest.empty()) {
        starting_[i].emplace_back(rest.begin(),
                                  std::ranges::upper_bound(rest, rest[0].first, {}, &Entry::first));
        rest = rest.subspan(starting_[i].back().size());
      }
    });
  }

  // Wide reflections are open on many frames at once. Where their pixels would not fit in memory,
  // the frames are read several times, each time for some of the reflections.
  void plan_memory() {
    const auto memory = static_cast<double>(options_.memory.value_or(available_memory()));
    double area = 0;
    const std::vector<size_t> sample = spread_indices(reflections_.size(), 200);
    for (const size_t i : sample) {
      const PeakRegion region =
          model_.peak_region(reflections_[i].predicted, reflections_[i].predicted.impact.pixels);
      area += region.capacity() / static_cast<double>(sample.size());
    }
    const int in_flight = 3 * thread_count();
    std::vector<double> held(range_.count() + in_flight + 1), present(held.size());
    const auto add = [&](std::vector<double>& steps, const FrameRange& frames, int longer,
                         double amount) {
      steps[frames.first - range_.first] += amount;
      steps[frames.last - range_.first + 1 + longer] -= amount;
    };
    for (int i = 0; i < range_.count(); ++i) {
      for (const Members& members : starting_[i]) {
        const FrameRange frames{range_.first + i, members[0].first};
        add(held, frames, in_flight, static_cast<double>(members.size()) * frames.count());
        add(present, frames, 0, static_cast<double>(members.size()));
      }
    }
    for (auto* steps : {&held, &present}) {
      std::partial_sum(steps->begin(), steps->end(), steps->begin());
    }
    const double for_slices =
        std::ranges::max(held) *
        (sizeof(ShoeboxSlice) + area * sizeof(float) * (options_.ring_background.empty() ? 2 : 3));
    // A frame in flight takes about 5 bytes for each pixel, and 500 for each slice on it.
    const double for_a_frame =
        5.0 * static_cast<double>(mask_.size()) + 500 * std::ranges::max(present);
    passes_ = static_cast<size_t>(
        std::clamp(std::ceil(for_slices / (kMemoryFraction * memory)), 1.0, 1000.0));
    max_open_frames_ =
        std::min(slicer_.max_open_frames(),
                 static_cast<size_t>(std::max(kMemoryFraction * memory / for_a_frame, 1.0)));
  }

  Rectangle box_in_frame(const Prediction& p, bool with_background) const {
    const PeakRegion region = model_.peak_region(p, p.impact.pixels);
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    return (with_background ? region.background_box() : region.box(region.half_x, region.half_y))
        .moved(panel.frame_x, panel.frame_y);
  }

  template <class Test>
  bool has_pixel(const Prediction& p, const Rectangle& box, const Test& test) const {
    const Rectangle area = box.within(experiment_.detector.panels[p.impact.panel].in_frame());
    for (int y = area.y0; y < area.y1; ++y) {
      for (int x = area.x0; x < area.x1; ++x) {
        if (test(static_cast<size_t>(y) * mask_.width() + x)) return true;
      }
    }
    return false;
  }

  std::vector<OpenReflection> open(const Members& members, size_t pass) {
    std::vector<OpenReflection> opened;
    opened.reserve(members.size());
    for (const auto& [last, n] : members) opened.push_back({predicted(n)});
    for (size_t i = 0; i < members.size(); ++i) {
      OpenReflection& r = opened[i];
      const size_t n = members[i].second;
      r.region = model_.peak_region(r.predicted, {0, 0});
      r.drift = slicer_.drift_of(r.predicted);
      if (n >= reflections_.size()) {
        r.strength = other_lattices_[n - reflections_.size()].second;
      } else if (n % passes_ == pass) {
        r.reflection = &reflections_[n];
        r.is_on_ring = !options_.ring_background.empty() &&
                       has_pixel(r.predicted, box_in_frame(r.predicted, true),
                                 [&](size_t at) { return options_.ring_background[at] > 1; });
      }
    }
    return opened;
  }

  // Pixels that are neither masked nor off the panel can only have been lost to neighbours.
  bool is_overlapped(const Reflection& r) const {
    if (r.partiality <= 0 ||
        (r.failure != Failure::too_little_measured && r.failure != Failure::no_background)) {
      return false;
    }
    const Rectangle box = box_in_frame(r.predicted, false);
    const Rectangle inside =
        box.within(experiment_.detector.panels[r.predicted.impact.panel].in_frame());
    return inside.width() == box.width() && inside.height() == box.height() &&
           !has_pixel(r.predicted, box, [&](size_t at) { return !mask_.usable(at); });
  }

  void close(const OpenReflection& r, std::span<const ShoeboxSlice> slices) const {
    const Prediction& p = r.predicted;
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    const auto x = static_cast<int>(p.impact.pixels.x);
    const auto y = static_cast<int>(p.impact.pixels.y);
    Rectangle all{x, y, x + 1, y + 1};
    for (const ShoeboxSlice& slice : slices) {
      if (!slice.area.empty()) all = all.joined(slice.area);
    }
    r.reflection->box = {all, p.frames.first - 1, p.frames.last};
    estimate_intensity(slices, panel.gain, *r.reflection);
    if (is_overlapped(*r.reflection)) r.reflection->failure = Failure::overlapped;
  }

  void close(ShoeboxGroup& group) const {
    const FrameRange& frames = group.frames();
    std::vector<ShoeboxSlice> slices(frames.count());
    for (size_t i = 0; i < group.slices_on(frames.first).size(); ++i) {
      __builtin_prefetch(&group.members()[i].reflection->profile_fitted, 1);
      for (int k = 0; k < frames.count(); ++k) slices[k] = group.slices_on(frames.first + k)[i];
      close(group.members()[i], slices);
    }
  }

  void read_frames(size_t pass, const Progress& progress) {
    using Listed = std::pair<std::shared_ptr<ShoeboxGroup>, Members>;
    std::vector<Listed> now;
    std::vector<std::vector<Listed>> on_frame(range_.count());
    parallel_for(on_frame.size(), [&](size_t i) {
      for (const Members& members : starting_[i]) {
        const FrameRange frames{range_.first + static_cast<int>(i), members[0].first};
        on_frame[i].emplace_back(std::make_shared<ShoeboxGroup>(frames), members);
      }
    });
    const auto start = [&](size_t i) {
      const int number = range_.first + static_cast<int>(i);
      std::ranges::move(on_frame[i], std::back_inserter(now));
      // The newest first, since other threads are likely to be opening the rest.
      on_frame[i].assign(now.rbegin(), now.rend());
      std::erase_if(now,
                    [&](const Listed& listed) { return listed.first->frames().last == number; });
    };
    const auto work = [&](size_t i) {
      ShoeboxGroups present;
      for (Listed& listed : std::exchange(on_frame[i], {})) {
        listed.first->open([&] { return open(listed.second, pass); });
        present.push_back(std::move(listed.first));
      }
      if (!present.empty()) slicer_.slice(range_.first + static_cast<int>(i), present);
      for (const auto& group : present) {
        if (group->count_frame()) close(*group);
      }
    };
    const auto finish = [&](size_t i) {
      if (progress) progress(static_cast<double>(i + 1) / range_.count());
    };
    parallel_stream(range_.count(), start, work, finish, max_open_frames_);
  }

  const Experiment& experiment_;
  FrameRange range_;
  const ProfileModel& model_;
  const PixelMask& mask_;
  const IntegrateOptions& options_;
  FrameSlicer slicer_;
  std::vector<Reflection> reflections_;
  // The other lattices' reflections, with their strengths.
  std::vector<std::pair<Prediction, double>> other_lattices_;
  std::vector<Entry> order_;
  // The groups, by their first frame.
  std::vector<std::vector<Members>> starting_;
  size_t passes_ = 1, max_open_frames_ = 1;
};

}  // namespace

std::vector<Reflection> integrate(const Experiment& experiment, const ProfileModel& model,
                                  const SweepFrames& frames, const PixelMask& mask,
                                  const IntegrateOptions& options, const Progress& progress) {
  return Integration(experiment, model, frames, mask, options).run(progress);
}

}  // namespace harker
