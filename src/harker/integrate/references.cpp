#include "harker/integrate/references.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/predict/diffraction.h"

namespace harker {
namespace {

constexpr double kWantedSpots = 4000;
constexpr size_t kMostReferences = 6000;
constexpr size_t kMostPixels = 24'000'000;
constexpr int kLeastWedges = 4;
constexpr double kRockingReach = 5;
constexpr double kLeastZeta = 0.3;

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
  const double count = std::max(kWantedSpots / std::max(spots_in_each, 1.0), 1.0 * kLeastWedges);
  if (count * length > 0.7 * total) return {scan.frames};
  std::vector<FrameRange> wedges;
  const auto frames = static_cast<int>(length);
  for (const size_t start : spread_indices(total - frames, static_cast<size_t>(count))) {
    const int first = scan.frames.first + static_cast<int>(start);
    wedges.push_back({first, first + frames - 1});
  }
  return wedges;
}

class WedgeCutter {
 public:
  WedgeCutter(Experiment experiment, const FrameRange& wedge, const RoughWidths& widths)
      : experiment_(std::move(experiment)),
        half_(static_cast<int>(std::ceil(6 * widths.pixels)) + 2),
        curve_(widths.rocking),
        partials_(experiment_, curve_) {
    experiment_.keep_frames(wedge);
    predictions_ = predict_reflections(experiment_, {.curve = curve_, .cutoff = 2.5});
  }

  // A reference lies whole within the wedge, unless the sweep is too short for any to.
  std::vector<Reference> choose(const std::vector<Spot>& spots, size_t share_of) const {
    const FrameRange& wedge = experiment_.scan.frames;
    std::vector<const Prediction*> matched;
    for (const Spot& spot : spots) {
      if (!is_reliable(spot) || !wedge.contains(spot.box.z1)) continue;
      for (const Prediction& p :
           std::ranges::equal_range(predictions_, spot.hkl, {}, &Prediction::hkl)) {
        const bool same =
            std::abs(p.z - spot.z) < 3 * p.sigma_z + 1 && p.impact.panel == spot.panel;
        if (same && std::abs(p.zeta) >= kLeastZeta) matched.push_back(&p);
      }
    }
    std::ranges::sort(matched);
    matched.erase(std::ranges::unique(matched).begin(), matched.end());
    const auto is_cut = [&](const Prediction* p) {
      return !wedge.contains(frames_of(*p).first) || !wedge.contains(frames_of(*p).last);
    };
    if (std::ssize(matched) - std::ranges::count_if(matched, is_cut) >= 30) {
      std::erase_if(matched, is_cut);
    }

    size_t pixels = 1;
    for (const Prediction* p : matched) {
      pixels += square<size_t>(2 * half_ + 1) * frames_of(*p).count();
    }
    const size_t most = std::min(kMostReferences, kMostPixels * matched.size() / pixels) / share_of;
    std::vector<Reference> references;
    for (const size_t i : spread_indices(matched.size(), most + 1)) {
      Reference& reference = references.emplace_back(Reference{*matched[i]});
      const FrameRange range = frames_of(*matched[i]);
      for (int n = std::max(range.first, wedge.first); n <= std::min(range.last, wedge.last); ++n) {
        reference.cutouts.push_back({.frame = n});
      }
    }
    return references;
  }

  void cut(int number, const SweepFrames& frames, const PixelMask& mask, FrameBand& band,
           std::span<Reference> references) const {
    struct Wanted {
      const Prediction* predicted;
      Cutout* cutout;
      int end_row;
    };
    std::vector<Wanted> wanted;
    for (Reference& reference : references) {
      const int i = number - reference.cutouts.front().frame;
      if (i < 0 || i >= std::ssize(reference.cutouts)) continue;
      wanted.push_back({&reference.predicted, &reference.cutouts[i],
                        place(reference.predicted, reference.cutouts[i])});
    }
    std::ranges::sort(wanted, {}, &Wanted::end_row);
    const bool is_read = !wanted.empty() && frames.walk(number, band, 2 * half_ + 1, [&] {
      for (const Wanted& w : wanted) copy_pixels(band, mask, *w.predicted, *w.cutout);
    });
    std::vector<const Prediction*> present;
    for (const Prediction& p : predictions_) {
      if (p.frames.contains(number)) present.push_back(&p);
    }
    std::ranges::sort(present, {}, [](const Prediction* p) { return p->impact.pixels.y; });
    for (const Wanted& w : wanted) {
      if (!is_read) w.cutout->quanta.clear();
      hide_neighbours(present, *w.predicted, *w.cutout);
    }
  }

 private:
  static FrameRange frames_of(const Prediction& p) {
    const double reach = kRockingReach * p.sigma_z + 0.3;
    return {static_cast<int>(std::floor(p.z - reach)) + 1,
            static_cast<int>(std::ceil(p.z + reach))};
  }

  // Returns the row of the frame before which it ends.
  int place(const Prediction& p, Cutout& cutout) const {
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    cutout.position = partials_.on_frame(p, cutout.frame).position;
    const int x = static_cast<int>(cutout.position.x);
    const int y = static_cast<int>(cutout.position.y);
    cutout.area =
        Rectangle{x - half_, y - half_, x + half_ + 1, y + half_ + 1}.within(panel.bounds());
    return cutout.area.y1 + panel.frame_y;
  }

  void copy_pixels(FrameBand& band, const PixelMask& mask, const Prediction& p,
                   Cutout& cutout) const {
    const Panel& panel = experiment_.detector.panels[p.impact.panel];
    const Rectangle area = cutout.area.moved(panel.frame_x, panel.frame_y);
    if (area.empty()) return;
    cutout.quanta.resize(static_cast<size_t>(area.width()) * area.height());
    band.reach(area.y1);
    band.visit([&]<class Pixel>(const RowRing<const Pixel>& rows) {
      const auto limit = trusted_limit<Pixel>(panel);
      const double pedestal = panel.pedestal, per_unit = 1 / panel.gain;
      float* next = cutout.quanta.data();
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

  void hide_neighbours(const std::vector<const Prediction*>& present, const Prediction& own,
                       Cutout& cutout) const {
    const Pixels& centre = own.impact.pixels;
    const auto row_of = [](const Prediction* p) { return p->impact.pixels.y; };
    const double reach = 1.7 * half_;
    for (auto p = std::ranges::lower_bound(present, centre.y - reach, {}, row_of);
         p != present.end() && row_of(*p) < centre.y + reach; ++p) {
      const Pixels& other = (*p)->impact.pixels;
      if (std::abs(other.x - centre.x) > reach || (*p)->impact.panel != own.impact.panel ||
          (*p)->hkl == own.hkl) {
        continue;
      }
      for (int i = 0; i < std::ssize(cutout.quanta); ++i) {
        const int x = cutout.area.x0 + i % cutout.area.width();
        const int y = cutout.area.y0 + i / cutout.area.width();
        const auto distance = [&](const Pixels& to) {
          return square(x + 0.5 - to.x) + square(y + 0.5 - to.y);
        };
        if (distance(other) < std::min(distance(centre), square(0.6 * half_))) {
          cutout.quanta[i] = NAN;
        }
      }
    }
  }

  Experiment experiment_;
  int half_;
  RockingCurve curve_;
  PartialCutter partials_;
  std::vector<Prediction> predictions_;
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

std::vector<Reference> cut_references(const Sweep& sweep, const SweepFrames& frames,
                                      const PixelMask& mask, const RoughWidths& widths,
                                      const Progress& progress) {
  const std::vector<FrameRange> wedges = choose_wedges(sweep, widths);
  std::vector<std::unique_ptr<WedgeCutter>> cutters(wedges.size());
  std::vector<std::vector<Reference>> references(wedges.size());
  parallel_for(wedges.size(), [&](size_t w) {
    cutters[w] = std::make_unique<WedgeCutter>(sweep.experiment, wedges[w], widths);
    references[w] = cutters[w]->choose(sweep.spots, wedges.size());
  });
  std::vector<std::pair<size_t, int>> to_read;
  for (size_t w = 0; w < wedges.size(); ++w) {
    for (int number = wedges[w].first; number <= wedges[w].last && !references[w].empty();
         ++number) {
      to_read.emplace_back(w, number);
    }
  }
  WorkspacePool<FrameBand> pool;
  const auto cut = [&](size_t i) {
    const size_t w = to_read[i].first;
    cutters[w]->cut(to_read[i].second, frames, mask, *pool.borrow(), references[w]);
  };
  parallel_stream(to_read.size(), {}, cut, [&](size_t i) {
    if (progress) progress(static_cast<double>(i + 1) / static_cast<double>(to_read.size()));
  });
  return ordered_collect<Reference>(wedges.size(), 1, [&](auto& whole, size_t w) {
    cutters[w].reset();
    for (Reference& reference : std::exchange(references[w], {})) {
      // A frame that could not be read leaves a hole.
      const auto is_hole = [](const Cutout& cutout) { return cutout.quanta.empty(); };
      if (std::ranges::none_of(reference.cutouts, is_hole)) whole.push_back(std::move(reference));
    }
  });
}

}  // namespace harker
