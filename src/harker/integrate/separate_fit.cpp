#include "harker/integrate/separate_fit.h"

#include <numeric>

#include "harker/core/memory.h"
#include "harker/core/statistics.h"
#include "harker/integrate/frame_slicer.h"
#include "harker/integrate/intensity.h"

namespace harker {
namespace {

// The open shoeboxes and the frames in flight may each take this fraction of the memory.
constexpr double kMemoryFraction = 0.45;

class Integration {
 public:
  Integration(const IntegrationInput& input, const FrameConditions& conditions,
              std::span<Reflection> reflections, size_t measured, BackgroundTiles* tiles)
      : experiment_(input.experiment),
        range_(experiment_.scan.frames),
        model_(input.model),
        mask_(input.mask),
        options_(input.options),
        slicer_(experiment_, model_, input.frames, mask_, options_, conditions),
        reflections_(reflections),
        measured_(measured),
        tiles_(tiles) {}

  void run(const Progress& progress) {
    form_groups();
    plan_memory();
    const auto passes = static_cast<double>(passes_);
    for (size_t pass = 0; pass < passes_; ++pass) {
      read_frames(pass, stage_of(progress, pass / passes, (pass + 1) / passes));
    }
  }

 private:
  // A reflection's last frame, and its index.
  using Entry = std::pair<int, uint32_t>;
  // The reflections of one ShoeboxGroup.
  using Members = std::span<const Entry>;

  const Prediction& predicted(size_t n) const { return reflections_[n].predicted; }

  void form_groups() {
    order_.resize(reflections_.size());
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

  std::vector<OpenReflection> open(const Members& members, size_t pass) {
    std::vector<OpenReflection> opened;
    opened.reserve(members.size());
    for (size_t i = 0; i < members.size(); ++i) {
      // The members are scattered among the reflections.
      const Prediction& coming = predicted(members[std::min(i + 12, members.size() - 1)].second);
      __builtin_prefetch(&coming);
      __builtin_prefetch(&coming.s1);
      __builtin_prefetch(&coming.transmission);
      opened.push_back({predicted(members[i].second)});
    }
    for (size_t i = 0; i < members.size(); ++i) {
      OpenReflection& r = opened[i];
      const size_t n = members[i].second;
      r.region = model_.peak_region(r.predicted, {0, 0});
      r.drift = slicer_.drift_of(r.predicted);
      r.extra_drift = model_.mosaic.extra_drift(r.predicted);
      if (n % passes_ != pass || n >= measured_) continue;
      r.reflection = &reflections_[n];
      r.is_on_ring =
          is_on_ring(experiment_.detector, mask_, options_.ring_background, r.region, r.predicted);
    }
    return opened;
  }

  // Pixels that are neither masked nor off the panel can only have been lost to neighbours.
  bool is_overlapped(const Reflection& r) const {
    if (r.partiality <= 0 ||
        (r.failure != Failure::too_little_measured && r.failure != Failure::no_background)) {
      return false;
    }
    const PeakRegion region = model_.peak_region(r.predicted, r.predicted.impact.pixels);
    const Panel& panel = experiment_.detector.panels[r.predicted.impact.panel];
    const Rectangle box = region.box(region.half_x, region.half_y),
                    inside = box.within(panel.bounds());
    bool is_usable = inside.width() == box.width() && inside.height() == box.height();
    for_each_pixel(box, panel, mask_.width(),
                   [&](int, int, size_t at) { is_usable = is_usable && mask_.usable(at); });
    return is_usable;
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
    for (size_t i = 0, count = group.slices_on(frames.first).size(); i < count; ++i) {
      const auto ahead = [&](size_t steps) {
        return &group.members()[std::min(i + steps, count - 1)];
      };
      __builtin_prefetch(static_cast<const void*>(&ahead(12)->reflection));
      __builtin_prefetch(&ahead(12)->predicted);
      __builtin_prefetch(&ahead(4)->reflection->box, 1);
      __builtin_prefetch(&ahead(4)->reflection->flux, 1);
      for (int k = 0; k < frames.count(); ++k) {
        const std::span<const ShoeboxSlice> on_frame = group.slices_on(frames.first + k);
        slices[k] = on_frame[i];
        // Other frames have been read since, and have pushed the pixels out of the cache.
        const ShoeboxSlice& next = on_frame[std::min(i + 1, count - 1)];
        for (int at = 0, size = next.size(); at < size; at += kPeakLanes) {
          __builtin_prefetch(next.profile() + at);
          __builtin_prefetch(next.counts() + at);
        }
      }
      close(group.members()[i], slices);
    }
  }

  void add_backgrounds(int number, ShoeboxGroup& group) const {
    const std::span<const ShoeboxSlice> slices = group.slices_on(number);
    for (size_t i = 0; i < slices.size(); ++i) {
      tiles_->add(number, experiment_.detector.panels[group.members()[i].predicted.impact.panel],
                  slices[i]);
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
      const int number = range_.first + static_cast<int>(i);
      const auto is_measured = [&](const auto& group) { return !group->slices_on(number).empty(); };
      if (std::ranges::any_of(present, is_measured)) slicer_.slice(number, present);
      for (const auto& group : present) {
        if (tiles_ != nullptr) add_backgrounds(number, *group);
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
  std::span<Reflection> reflections_;
  size_t measured_;
  BackgroundTiles* tiles_;
  std::vector<Entry> order_;
  // The groups, by their first frame.
  std::vector<std::vector<Members>> starting_;
  size_t passes_ = 1, max_open_frames_ = 1;
};

}  // namespace

void fit_separately(const IntegrationInput& input, const FrameConditions& conditions,
                    std::span<Reflection> reflections, BackgroundTiles* tiles,
                    const Progress& progress, size_t neighbours) {
  Integration(input, conditions, reflections, reflections.size() - neighbours, tiles).run(progress);
}

void set_mean_fluxes(const IntegrationInput& input, const FrameConditions& conditions,
                     std::span<Reflection> reflections) {
  std::vector<uint8_t> is_read(input.experiment.scan.frames.count());
  for (int i = 0; i < std::ssize(is_read); ++i) {
    is_read[i] = input.frames.is_lost(conditions.first_frame + i) ? 0 : 1;
  }
  parallel_each(reflections.size(), 4096, [&](size_t i) {
    const Prediction& p = reflections[i].predicted;
    const double per_frame = 1.0 / p.sigma_z;
    double total = 1e-12, sum = total;
    for (int number = p.frames.first; number <= p.frames.last; ++number) {
      const double part =
          is_read[number - conditions.first_frame] *
          input.model.curve.slice((number - 1 - p.z) * per_frame, (number - p.z) * per_frame)
              .partiality;
      total += part;
      sum += part * conditions.flux_on(number);
    }
    reflections[i].flux = static_cast<float>(sum / total);
  });
}

}  // namespace harker
