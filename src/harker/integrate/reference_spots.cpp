#include "harker/integrate/reference_spots.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/predict/diffraction.h"

namespace harker {
namespace {

// The wedges are chosen to hold about so many spots, which is enough for 4 x 4 zones, and to sample
// the crystal in several orientations.
constexpr double kWantedSpots = 4000;
constexpr double kMinWedges = 4, kWidestWedgeSpacing = radians(20);
// Wedges that would cover more of the sweep than this save too little, and all of it is read.
constexpr double kMaxWedgeFraction = 0.7;
// These two limit the time and the memory.
constexpr size_t kMaxReferenceSpots = 6000, kMaxReferencePixels = 24'000'000;
// A shoebox spans so many rough widths on each side: along the scan, and on the detector.
constexpr double kRockingReach = 5, kDetectorReach = 6;
// Reflections nearer to the axis take many frames, and their centres are poorly predicted.
constexpr double kMinReferenceZeta = 0.3;
// With so many spots that lie whole within a wedge, those that its ends cut are not needed.
constexpr int kEnoughWholeSpots = 30;

bool is_reliable(const Spot& spot) { return spot.is_indexed() && !spot.is_outlier; }

// Evenly spread wedges with enough spots between them, each several reflections wide.
std::vector<FrameRange> choose_wedges(const Sweep& sweep, const RoughWidths& widths) {
  const Scan& scan = sweep.experiment.scan;
  const int total = scan.frames.count();
  const double reflection = 2 * kRockingReach * widths.rocking / scan.width + 2;
  const double length = std::min(2.5 * reflection, 1.0 * total);
  if (!sweep.wedges.empty()) {
    std::vector<FrameRange> wedges = sweep.wedges;
    for (FrameRange& wedge : wedges) {
      const int more = std::max(static_cast<int>(length) - wedge.count(), 0) / 2;
      wedge = {std::max(wedge.first - more, scan.frames.first),
               std::min(wedge.last + more, scan.frames.last)};
    }
    return wedges;
  }
  const double spots_in_each =
      static_cast<double>(std::ranges::count_if(sweep.spots, is_reliable)) / total *
      (length - reflection);
  const double count = std::max(
      {kWantedSpots / std::max(spots_in_each, 1.0), kMinWedges, scan.span() / kWidestWedgeSpacing});
  if (count * length > kMaxWedgeFraction * total) return {scan.frames};
  std::vector<FrameRange> wedges;
  const auto frames = static_cast<int>(length);
  for (const size_t start : spread_indices(total - frames, static_cast<size_t>(count))) {
    const int first = scan.frames.first + static_cast<int>(start);
    wedges.push_back({first, first + frames - 1});
  }
  return wedges;
}

class WedgeReader {
 public:
  WedgeReader(Experiment experiment, const FrameRange& wedge, const RoughWidths& widths)
      : experiment_(std::move(experiment)),
        half_side_(static_cast<int>(std::ceil(kDetectorReach * widths.pixels)) + 2),
        curve_(widths.rocking),
        partials_(experiment_, curve_) {
    experiment_.keep_frames(wedge);
    predictions_ = predict_reflections(experiment_, {.curve = curve_, .cutoff = 2.5});
    // The reflections of other lattices and of other domains are neighbours too.
    for (int n = 0; n <= std::ssize(experiment_.other_lattices); ++n) {
      const Crystal& crystal = experiment_.lattice(n);
      for (size_t k = n == 0 ? 1 : 0; k < std::max<size_t>(crystal.domains.size(), 1); ++k) {
        Experiment other = experiment_;
        other.crystal = k == 0 ? crystal : crystal.rotated(crystal.domains[k].rotation);
        for (Prediction p : predict_reflections(other, {.curve = curve_, .cutoff = 1.5})) {
          if (n > 0) p.hkl = {};
          strangers_.push_back(p);
        }
      }
    }
  }

  // A reference lies whole within the wedge, unless the sweep is too short for any to.
  std::vector<ReferenceSpot> choose(const std::vector<Spot>& spots, size_t wedge_count) const {
    const FrameRange& wedge = experiment_.scan.frames;
    std::vector<const Prediction*> matched;
    for (const Spot& spot : spots) {
      if (!is_reliable(spot) || !wedge.contains(spot.box.z1)) continue;
      for (const Prediction& p :
           std::ranges::equal_range(predictions_, spot.hkl, {}, &Prediction::hkl)) {
        const bool same =
            std::abs(p.z - spot.z) < 3 * p.sigma_z + 1 && p.impact.panel == spot.panel;
        if (same && std::abs(p.zeta) >= kMinReferenceZeta) matched.push_back(&p);
      }
    }
    std::ranges::sort(matched);
    matched.erase(std::ranges::unique(matched).begin(), matched.end());
    const auto is_cut = [&](const Prediction* p) {
      return !wedge.contains(frames_of(*p).first) || !wedge.contains(frames_of(*p).last);
    };
    if (std::ssize(matched) - std::ranges::count_if(matched, is_cut) >= kEnoughWholeSpots) {
      std::erase_if(matched, is_cut);
    }

    size_t pixels = 1;
    for (const Prediction* p : matched) {
      pixels += square<size_t>(2 * half_side_ + 1) * frames_of(*p).count();
    }
    const size_t max_count =
        std::min(kMaxReferenceSpots, kMaxReferencePixels * matched.size() / pixels) / wedge_count;
    std::vector<ReferenceSpot> references;
    for (const size_t i : spread_indices(matched.size(), max_count + 1)) {
      ReferenceSpot& reference = references.emplace_back(ReferenceSpot{*matched[i]});
      const FrameRange range = frames_of(*matched[i]);
      for (int n = std::max(range.first, wedge.first); n <= std::min(range.last, wedge.last); ++n) {
        reference.slices.push_back({.frame = n});
      }
    }
    return references;
  }

  void read(int number, const SweepFrames& frames, const PixelMask& mask, FrameBand& band,
            std::span<ReferenceSpot> references) const {
    struct Wanted {
      const Prediction* predicted;
      ReferenceSlice* slice;
      int end_row;
    };
    std::vector<Wanted> wanted;
    for (ReferenceSpot& reference : references) {
      const int i = number - reference.slices.front().frame;
      if (i < 0 || i >= std::ssize(reference.slices)) continue;
      wanted.push_back({&reference.predicted, &reference.slices[i],
                        place(reference.predicted, reference.slices[i])});
    }
    std::ranges::sort(wanted, {}, &Wanted::end_row);
    const bool is_read = !wanted.empty() && frames.walk(number, band, 2 * half_side_ + 1, [&] {
      for (const Wanted& w : wanted) copy_pixels(band, mask, *w.predicted, *w.slice);
    });
    std::vector<const Prediction*> present;
    for (const auto* some : {&predictions_, &strangers_}) {
      for (const Prediction& p : *some) {
        if (p.frames.contains(number)) present.push_back(&p);
      }
    }
    std::ranges::sort(present, {}, [](const Prediction* p) { return p->impact.pixels.y; });
    for (const Wanted& w : wanted) {
      if (!is_read) w.slice->counts.clear();
      hide_neighbours(present, *w.predicted, *w.slice);
    }
  }

 private:
  static FrameRange frames_of(const Prediction& p) {
    const double reach = kRockingReach * p.sigma_z + 0.3;
    return {static_cast<int>(std::floor(p.z - reach)) + 1,
            static_cast<int>(std::ceil(p.z + reach))};
  }

  // Sets the slice's position and area, and returns the row of the frame before which it ends.
  int place(const Prediction& p, ReferenceSlice& slice) const {
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    slice.position = partials_.on_frame(p, slice.frame).position;
    const int x = static_cast<int>(slice.position.x);
    const int y = static_cast<int>(slice.position.y);
    slice.area =
        Rectangle{x - half_side_, y - half_side_, x + half_side_ + 1, y + half_side_ + 1}.within(
            panel.bounds());
    return slice.area.y1 + panel.frame_y;
  }

  void copy_pixels(FrameBand& band, const PixelMask& mask, const Prediction& p,
                   ReferenceSlice& slice) const {
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    const Rectangle area = slice.area.moved(panel.frame_x, panel.frame_y);
    if (area.empty()) return;
    slice.counts.resize(static_cast<size_t>(area.width()) * area.height());
    band.reach(area.y1);
    band.visit([&]<class Pixel>(const RowRing<const Pixel>& rows) {
      const auto limit = trusted_limit<Pixel>(panel);
      const double pedestal = panel.pedestal, per_unit = 1 / panel.gain;
      float* next = slice.counts.data();
      for (int y = area.y0; y < area.y1; ++y) {
        const uint8_t* const usable = mask.data() + y * rows.stride;
        for (int x = area.x0; x < area.x1; ++x) {
          const Pixel stored = rows[y][x];
          *next++ = usable[x] != 0 && stored <= limit
                        ? static_cast<float>((stored - pedestal) * per_unit)
                        : NAN;
        }
      }
    });
  }

  // Hides the pixels that are close to another reflection, and closer to it than to their own.
  void hide_neighbours(const std::vector<const Prediction*>& present, const Prediction& own,
                       ReferenceSlice& slice) const {
    const Pixels& centre = own.impact.pixels;
    const auto row_of = [](const Prediction* p) { return p->impact.pixels.y; };
    const double reach = 1.7 * half_side_;
    for (auto p = std::ranges::lower_bound(present, centre.y - reach, {}, row_of);
         p != present.end() && row_of(*p) < centre.y + reach; ++p) {
      const Pixels& other = (*p)->impact.pixels;
      if (std::abs(other.x - centre.x) > reach || (*p)->impact.panel != own.impact.panel ||
          (*p)->hkl == own.hkl) {
        continue;
      }
      for (int i = 0; i < std::ssize(slice.counts); ++i) {
        const int x = slice.area.x0 + i % slice.area.width();
        const int y = slice.area.y0 + i / slice.area.width();
        const auto distance = [&](const Pixels& to) {
          return square(x + 0.5 - to.x) + square(y + 0.5 - to.y);
        };
        if (distance(other) < std::min(distance(centre), square(0.6 * half_side_))) {
          slice.counts[i] = NAN;
        }
      }
    }
  }

  Experiment experiment_;
  int half_side_;
  RockingCurve curve_;
  PartialPredictor partials_;
  std::vector<Prediction> predictions_, strangers_;
};

}  // namespace

RoughWidths rough_widths(const Experiment& experiment, const std::vector<Spot>& spots) {
  std::vector<double> across, along;
  for (const Spot& spot : spots) {
    if (!is_reliable(spot)) continue;
    const Vec3 ray = experiment.detector.panels[spot.panel].ray(spot.centroid);
    const double zeta = std::abs(zeta_of(ray, experiment.goniometer.axis, experiment.beam.s0()));
    across.push_back(std::max(spot.box.area.width(), spot.box.area.height()));
    along.push_back((spot.box.z1 - spot.box.z0 - 0.7) * zeta);
  }
  // The threshold keeps about two standard deviations on each side of the stronger spots.
  return {std::fmax(quantile(across, 0.8) / 4, 0.6),
          std::fmax(quantile(along, 0.8) / 4, 0.1) * experiment.scan.width};
}

std::vector<ReferenceSpot> read_reference_spots(const Sweep& sweep, const SweepFrames& frames,
                                                const PixelMask& mask, const RoughWidths& widths,
                                                const Progress& progress) {
  const std::vector<FrameRange> wedges = choose_wedges(sweep, widths);
  std::vector<std::unique_ptr<WedgeReader>> readers(wedges.size());
  std::vector<std::vector<ReferenceSpot>> references(wedges.size());
  parallel_for(wedges.size(), [&](size_t w) {
    readers[w] = std::make_unique<WedgeReader>(sweep.experiment, wedges[w], widths);
    references[w] = readers[w]->choose(sweep.spots, wedges.size());
  });
  std::vector<std::pair<size_t, int>> to_read;
  for (size_t w = 0; w < wedges.size(); ++w) {
    for (int number = wedges[w].first; number <= wedges[w].last && !references[w].empty();
         ++number) {
      to_read.emplace_back(w, number);
    }
  }
  WorkspacePool<FrameBand> pool;
  const auto read = [&](size_t i) {
    const size_t w = to_read[i].first;
    readers[w]->read(to_read[i].second, frames, mask, *pool.borrow(), references[w]);
  };
  parallel_stream(to_read.size(), {}, read, [&](size_t i) {
    if (progress) progress(static_cast<double>(i + 1) / static_cast<double>(to_read.size()));
  });
  return ordered_collect<ReferenceSpot>(wedges.size(), 1, [&](auto& whole, size_t w) {
    readers[w].reset();
    for (ReferenceSpot& reference : std::exchange(references[w], {})) {
      // The frames that were read still show the spot's shape, and how it divides among them.
      std::erase_if(reference.slices,
                    [](const ReferenceSlice& slice) { return slice.counts.empty(); });
      if (!reference.slices.empty()) whole.push_back(std::move(reference));
    }
  });
}

}  // namespace harker
