#include "harker/integrate/slice_reader.h"

#include <hwy/cache_control.h>

#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "harker/core/parallel.h"

namespace harker {
namespace {

// The slices lie scattered in memory, and each link must be in the cache before the next can be
// asked for.
[[gnu::always_inline]] inline void prefetch(std::span<const PlacedSlice* const> order, size_t now) {
  const auto ahead = [&](size_t steps) { return order[std::min(now + steps, order.size() - 1)]; };
  __builtin_prefetch(ahead(9));
  __builtin_prefetch(&ahead(9)->area.y1);
  __builtin_prefetch(ahead(6)->slice, 1);
  __builtin_prefetch(&ahead(6)->slice->capacity, 1);
}

uint32_t limit_of(const PixelRows& pixels, const Panel& panel) {
  return pixels.index() == 0 ? trusted_limit<uint16_t>(panel) : trusted_limit<uint32_t>(panel);
}

}  // namespace

MaskRuns::MaskRuns(const PixelMask& mask) : width_(mask.width()) {
  std::vector<std::vector<std::pair<int, int>>> rows(mask.height());
  parallel_for(rows.size(), [&](size_t y) {
    const uint8_t* const row = mask.data() + y * width_;
    const auto next = [&](int from, uint8_t value) {
      const void* const found = std::memchr(row + from, value, width_ - from);
      return found != nullptr ? static_cast<int>(static_cast<const uint8_t*>(found) - row) : width_;
    };
    for (int x = next(0, 0); x < width_; x = next(rows[y].back().second, 0)) {
      rows[y].emplace_back(x, next(x, 1));
    }
  });
  for (const auto& runs : rows) {
    if (patterns_.empty() || patterns_.back() != runs) patterns_.push_back(runs);
    pattern_of_row_.push_back(static_cast<uint32_t>(patterns_.size() - 1));
  }
}

int SliceReader::arrange(std::span<const PlacedSlice> slices) {
  std::vector<uint32_t> firsts(1);
  size_t largest = 0;
  tallest_ = 1;
  for (const PlacedSlice& placed : slices) {
    firsts.resize(std::max<size_t>(firsts.size(), placed.area.y0 + 2));
    ++firsts[placed.area.y0 + 1];
    tallest_ = std::max(tallest_, placed.area.height());
    largest = std::max(largest, static_cast<size_t>(placed.ellipse.width) * placed.ellipse.height);
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  order_.resize(slices.size());
  for (const PlacedSlice& placed : slices) order_[firsts[placed.area.y0]++] = &placed;
  largest_ = largest + kPeakLanes;
  expected_.resize(slices.size());
  amounts_.resize(largest + kPeakLanes);
  packed_.resize(2 * (largest + size_t{2} * kPeakLanes));
  return tallest_;
}

void SliceReader::admit_rows(int first, int end, const MaskRuns& mask) {
  for (int y = first; y < end; ++y) {
    if (const int before = std::exchange(rows_held_[y & claims_.wrap], y); before >= 0) {
      mask.paint_row(before, 0, claims_[y]);
    }
    mask.paint_row(y, kMaskedClaim, claims_[y]);
  }
}

std::vector<float> SliceReader::claim(const PlacedSlice& placed, const Panel& panel) {
  if (spare_.empty()) spare_.emplace_back();
  std::vector<float> buffer = std::move(spare_.back());
  spare_.pop_back();
  if (buffer.size() < largest_) buffer.resize(largest_);
  float* const expected = buffer.data();
  const ShoeboxSlice& slice = *placed.slice;
  const float* const table = placed.table->density.data();
  const int32_t total = sample_profile(placed.ellipse, table, expected);
  if (slice.size() != placed.ellipse.width * placed.ellipse.height) {
    sample_profile(ellipse_within(placed.ellipse, panel.width, panel.height), table, expected);
  }
  claim_peak(expected, fraction_per_density(static_cast<float>(slice.partiality), total),
             slice.peak.moved(panel.frame_x, panel.frame_y), claims_, amounts_.data());
  return buffer;
}

BackgroundSum SliceReader::clip_background(const PlacedSlice& placed, const Panel& panel,
                                           const PixelRows& pixels) {
  const bool is_on_ring = placed.slice->is_on_ring;
  const uint32_t limit = limit_of(pixels, panel);
  background_.clear();
  ring_values_.clear();
  std::visit(
      [&](const auto& rows) {
        for (int y = placed.area.y0; y < placed.area.y1; ++y) {
          for (int x = placed.area.x0; x < placed.area.x1; ++x) {
            if (claims_[y][x] != 0 || rows[y][x] > limit) continue;
            background_.push_back(counts_of(rows[y][x], panel));
            if (is_on_ring) ring_values_.push_back(ring_background_[y * rows.stride + x]);
          }
        }
      },
      pixels);
  return is_on_ring ? robust_background(background_, ring_values_) : robust_background(background_);
}

void SliceReader::take(const PlacedSlice& placed, const Panel& panel, const PixelRows& pixels,
                       const float* expected) {
  ShoeboxSlice& slice = *placed.slice;
  const uint32_t limit = limit_of(pixels, panel);
  const Rectangle box = slice.peak.moved(panel.frame_x, panel.frame_y);
  take_peak(pixels, claims_, box,
            {limit, static_cast<float>(panel.pedestal), static_cast<float>(1 / panel.gain),
             harmless_claim_},
            expected, packed_.data(), slice);
  std::optional<BackgroundSum> plain;
  if (slice.is_on_ring) {
    float* next = slice.ring_background();
    for (int y = box.y0; y < box.y1; ++y) {
      next = std::copy_n(&ring_background_[y * claims_.stride + box.x0], box.width(), next);
    }
    std::fill(next, slice.ring_background() + slice.capacity, 0.0F);
  } else {
    plain = outlier_free_background(scan_box(pixels, claims_, placed.area, limit), panel);
  }
  slice.background = plain ? *plain : clip_background(placed, panel, pixels);
}

// One pass from the top, so that the rows stay in cache from being unpacked and claimed to being
// read. A box is read once all that start above its last row have claimed.
void SliceReader::read(const Detector& detector, const MaskRuns& mask,
                       std::span<const float> ring_background, FrameBand& band) {
  ring_background_ = ring_background;
  const size_t rows = std::bit_ceil(size_t{3} * tallest_);
  claimed_.assign(rows * mask.width() + Frame::kPadding, 0);
  rows_held_.assign(rows, -1);
  claims_ = {claimed_.data(), static_cast<size_t>(mask.width()), static_cast<int>(rows) - 1};
  const PixelRows pixels = band.rows();
  size_t claimed = 0, taken = 0, released = 0;
  int fresh_row = 0;
  for (const PlacedSlice* placed : order_) {
    for (; order_[released]->area.y1 <= placed->area.y0; ++released) {
      const Panel& panel = detector.panels[order_[released]->panel];
      release_peak(order_[released]->slice->peak.moved(panel.frame_x, panel.frame_y), claims_);
    }
    for (; claimed < order_.size() && order_[claimed]->area.y0 < placed->area.y1; ++claimed) {
      prefetch(order_, claimed);
      const PlacedSlice& next = *order_[claimed];
      admit_rows(std::max(fresh_row, next.area.y0), next.area.y1, mask);
      fresh_row = std::max(fresh_row, next.area.y1);
      expected_[claimed] = claim(next, detector.panels[next.panel]);
    }
    spare_.push_back(std::move(expected_[taken++]));
    if (placed->slice->values == nullptr) continue;
    band.reach(placed->area.y1);
    take(*placed, detector.panels[placed->panel], pixels, spare_.back().data());
  }
  hwy::FlushStream();
}

}  // namespace harker
