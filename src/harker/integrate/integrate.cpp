#include "harker/integrate/integrate.h"

#include <numeric>

#include "harker/core/memory.h"
#include "harker/core/statistics.h"
#include "harker/integrate/frame_slicer.h"

namespace harker {
namespace {

// Even a faint lattice has a few strong spots.
constexpr double kLeastStrength = 0.1;

class Integration {
 public:
  Integration(const Experiment& experiment, const ProfileModel& model, const SweepFrames& frames,
              const PixelMask& mask, const IntegrateOptions& options)
      : experiment_(experiment),
        range_(experiment.scan.frames),
        model_(model),
        mask_(mask),
        options_(options),
        slicer_(experiment, model, frames, mask, options),
        starting_(range_.count()) {
    const PredictOptions wanted{.curve = model.curve,
                                .cutoff = model.cutoff,
                                .d_min = options.d_min,
                                .d_max = options.d_max,
                                .accelerator = options.accelerator};
    const auto enter = [&](const Prediction& p) {
      starting_[p.frames.first - range_.first].push_back(
          static_cast<uint32_t>(reflections_.size() + foreign_.size()));
    };
    {
      const std::vector<Prediction> predictions = predict_reflections(experiment, wanted);
      reflections_.reserve(predictions.size());
      for (const Prediction& p : predictions) {
        enter(p);
        reflections_.push_back({p});
      }
    }
    for (const OtherLattice& lattice : experiment.other_lattices) {
      Experiment other = experiment;
      other.crystal = lattice.crystal;
      for (const Prediction& p : predict_reflections(other, wanted)) {
        enter(p);
        foreign_.emplace_back(p, std::clamp(lattice.strength, kLeastStrength, 1.0));
      }
    }
  }

  std::vector<Reflection> run(const Progress& progress) {
    plan();
    for (size_t pass = 0; pass < passes_; ++pass) {
      const auto share = [&](size_t n) {
        return static_cast<double>(n) / static_cast<double>(passes_);
      };
      read_frames(pass, stage_of(progress, share(pass), share(pass + 1)));
    }
    return std::move(reflections_);
  }

 private:
  // Wide reflections are open on many frames at once. Where their pixels would not fit in memory,
  // the frames are read several times, each time for some of the reflections.
  void plan() {
    const auto room = static_cast<double>(options_.memory.value_or(available_memory()));
    double area = 0;
    const std::vector<size_t> sample = spread_indices(reflections_.size(), 200);
    for (const size_t i : sample) {
      const Footprint footprint =
          model_.footprint(reflections_[i].predicted, reflections_[i].predicted.impact.pixels);
      area += kPi * (footprint.half_x + 0.3) * (footprint.half_y + 0.3) /
              static_cast<double>(sample.size());
    }
    const int in_flight = 3 * thread_count();
    std::vector<double> held(range_.count() + in_flight + 1), present(held.size());
    const auto add = [&](std::vector<double>& steps, const FrameRange& frames, int longer,
                         double amount) {
      steps[frames.first - range_.first] += amount;
      steps[frames.last - range_.first + 1 + longer] -= amount;
    };
    for (const Reflection& r : reflections_) {
      add(held, r.predicted.frames, in_flight, r.predicted.frames.count());
      add(present, r.predicted.frames, 0, 1);
    }
    for (const auto& [p, strength] : foreign_) add(present, p.frames, 0, 1);
    for (auto* steps : {&held, &present}) {
      std::partial_sum(steps->begin(), steps->end(), steps->begin());
    }
    const double for_slices =
        std::ranges::max(held) * (sizeof(Slice) + 16 + area * sizeof(PeakPixel));
    const double for_a_frame =
        7.0 * static_cast<double>(mask_.size()) + std::ranges::max(present) * (500 + 72 * area);
    passes_ = static_cast<size_t>(std::clamp(std::ceil(for_slices / (0.45 * room)), 1.0, 1000.0));
    most_open_frames_ = std::min(slicer_.most_open_frames(),
                                 static_cast<size_t>(std::max(0.45 * room / for_a_frame, 1.0)));
  }

  Rectangle box_in_frame(const Prediction& p, bool with_background) const {
    const Footprint footprint = model_.footprint(p, p.impact.pixels);
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    return (with_background ? footprint.background_box()
                            : footprint.box(footprint.half_x, footprint.half_y))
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

  std::shared_ptr<OpenReflection> open(size_t n, size_t pass) {
    auto r = std::make_shared<OpenReflection>();
    if (n >= reflections_.size()) {
      std::tie(r->predicted, r->strength) = foreign_[n - reflections_.size()];
      return r;
    }
    const Prediction& p = r->predicted = reflections_[n].predicted;
    if (n % passes_ != pass) return r;
    r->reflection = &reflections_[n];
    r->slices.resize(p.frames.count());
    r->waiting = p.frames.count();
    r->is_on_ring = !options_.relief.empty() && has_pixel(p, box_in_frame(p, true), [&](size_t at) {
      return options_.relief[at] > 1;
    });
    return r;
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

  void close(OpenReflection& r) const {
    const Prediction& p = r.predicted;
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    const auto x = static_cast<int>(p.impact.pixels.x);
    const auto y = static_cast<int>(p.impact.pixels.y);
    Rectangle all{x, y, x + 1, y + 1};
    for (const Slice& slice : r.slices) {
      if (!slice.area.empty()) all = all.joined(slice.area);
    }
    r.reflection->box = {all, p.frames.first - 1, p.frames.last};
    const Relief relief{r.is_on_ring ? options_.relief.data() : nullptr,
                        static_cast<size_t>(mask_.width()), p.impact.pixels.x + panel.frame_x,
                        p.impact.pixels.y + panel.frame_y};
    estimate_intensity(r.slices, panel.gain, *r.reflection, relief);
    if (is_overlapped(*r.reflection)) r.reflection->failure = Failure::overlapped;
    r.slices = std::vector<Slice>();
  }

  void read_frames(size_t pass, const Progress& progress) {
    OpenList now;
    std::vector<OpenList> on_frame(range_.count());
    const auto start = [&](size_t i) {
      const int number = range_.first + static_cast<int>(i);
      std::erase_if(now, [&](const auto& r) { return r->predicted.frames.last < number; });
      for (const uint32_t n : starting_[i]) now.push_back(open(n, pass));
      on_frame[i] = now;
    };
    const auto work = [&](size_t i) {
      const OpenList present = std::move(on_frame[i]);
      if (!present.empty()) slicer_.slice(range_.first + static_cast<int>(i), present);
      for (const auto& r : present) {
        if (r->reflection != nullptr && --r->waiting == 0) close(*r);
      }
    };
    const auto finish = [&](size_t i) {
      if (progress) progress(static_cast<double>(i + 1) / range_.count());
    };
    parallel_stream(range_.count(), start, work, finish, most_open_frames_);
  }

  const Experiment& experiment_;
  FrameRange range_;
  const ProfileModel& model_;
  const PixelMask& mask_;
  const IntegrateOptions& options_;
  FrameSlicer slicer_;
  std::vector<Reflection> reflections_;
  // The other lattices' reflections, with their strengths.
  std::vector<std::pair<Prediction, double>> foreign_;
  // By first frame: places in reflections_, and then on in foreign_.
  std::vector<std::vector<uint32_t>> starting_;
  size_t passes_ = 1, most_open_frames_ = 1;
};

}  // namespace

std::vector<Reflection> integrate(const Experiment& experiment, const ProfileModel& model,
                                  const SweepFrames& frames, const PixelMask& mask,
                                  const IntegrateOptions& options, const Progress& progress) {
  return Integration(experiment, model, frames, mask, options).run(progress);
}

}  // namespace harker
