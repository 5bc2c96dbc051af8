// A screen in 16-bit vector lanes, which errs only towards passing a pixel, leaves a few pixels in
// a thousand for the exact rule.
#include "harker/spots/threshold.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "harker/spots/threshold.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace harker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
// A vector must be no wider than the padding of frames and masks.
using Words = hn::CappedTag<uint16_t, 64>;

constexpr int kWindow = 2 * kWindowReach + 1;
constexpr int kArea = kWindow * kWindow;
constexpr int kScreenCeiling = 1023;  // a window of these still sums within 16 bits

template <class Pixel>
class PanelThreshold {
 public:
  PanelThreshold(const RowRing<const Pixel>& rows, const PixelMask& mask, const Panel& panel,
                 const ThresholdRule& rule)
      : stride_(mask.width()),
        frame_rows_{rows.first + panel.frame_x, rows.stride, rows.wrap},
        frame_y_(panel.frame_y),
        usable_(mask.data() + panel.frame_y * stride_ + panel.frame_x),
        width_(panel.width),
        height_(panel.height),
        limit_(trusted_limit<Pixel>(panel)),
        pedestal_(std::min(static_cast<Pixel>(std::max(panel.pedestal, 0.0)), limit_)),
        rule_(rule),
        row_length_(width_ + 2 * Frame::kPadding),
        rows_(kWindow * row_length_),
        columns_(row_length_),
        entering_(row_length_),
        candidates_(row_length_) {}

  /// The band is null if the rows are those of a whole frame.
  std::vector<StrongPixel> run(FrameBand* band) {
    constexpr int kStrip = kThresholdDepth - 2 * kWindowReach;
    for (int first = 0; first < height_; first += kStrip) {
      const int end = std::min(first + kStrip, height_);
      if (band != nullptr) band->reach(frame_y_ + std::min(end + kWindowReach, height_));
      if (const int shift = choose_shift(first, end); shift != shift_) start_window(first, shift);
      for (int y = first; y < end; ++y) {
        slide_window_to(y + kWindowReach);
        screen_row(y);
      }
    }
    return std::move(strong_);
  }

 private:
  // Brings these rows' usual background under the screen's ceiling. It changes the speed only.
  int choose_shift(int first, int end) const {
    std::array<uint32_t, 64> sample{};
    for (int i = 0; i < 64; ++i) {
      const int y = first + (2 * (i / 16) + 1) * (end - first) / 8;
      const int x = (2 * (i % 16) + 1) * width_ / 32;
      sample[i] = is_usable(x, y) ? value_of(pixels(y)[x]) : 0;
    }
    if (std::ranges::max(sample) < kScreenCeiling / 2) return 0;
    std::ranges::nth_element(sample, sample.begin() + 56);
    return std::min(static_cast<int>(std::bit_width(sample[56] / (kScreenCeiling / 2))), 15);
  }

  uint16_t screen_ceiling() const {
    return static_cast<uint16_t>(
        std::min<uint32_t>(kScreenCeiling, kLargestThresholdValue >> shift_));
  }
  const Pixel* pixels(int y) const { return frame_rows_[frame_y_ + y]; }
  bool is_usable(int x, int y) const {
    return usable_[y * stride_ + x] != 0 && pixels(y)[x] <= limit_;
  }
  uint32_t value_of(Pixel stored) const {
    return std::min<uint32_t>(std::max(stored, pedestal_) - pedestal_, kLargestThresholdValue);
  }
  uint16_t* screen_values(int y) { return &rows_[y % kWindow * row_length_]; }

  // Writes a row's screen values: shifted, cut off, and zero where the pixel is not usable.
  void convert_row(int y, uint16_t* HWY_RESTRICT out) const {
    const hn::CappedTag<Pixel, 64> d;
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    const hn::Rebind<uint16_t, decltype(d)> words;
    const auto limit = hn::Set(d, limit_);
    const auto pedestal = hn::Set(d, pedestal_);
    const auto ceiling = hn::Set(d, screen_ceiling());
    const Pixel* row = pixels(y);
    const uint8_t* usable = usable_ + y * stride_;
    const int shift = shift_;
    for (size_t x = 0, end = width_; x < end; x += hn::Lanes(d)) {
      const auto raw = hn::LoadU(d, row + x);
      const auto masked = hn::Eq(hn::PromoteTo(d, hn::LoadU(bytes, usable + x)), hn::Zero(d));
      auto value = hn::ShiftRightSame(hn::Sub(hn::Max(raw, pedestal), pedestal), shift);
      value = hn::IfThenZeroElse(hn::Or(masked, hn::Gt(raw, limit)), hn::Min(value, ceiling));
      if constexpr (sizeof(Pixel) == 2) {
        hn::StoreU(value, words, out + x);
      } else {
        const hn::RebindToSigned<decltype(d)> ints;
        hn::StoreU(hn::DemoteTo(words, hn::BitCast(ints, value)), words, out + x);
      }
    }
  }

  // Fills the window of row y, but for its last row.
  void start_window(int y, int shift) {
    shift_ = shift;
    std::ranges::fill(rows_, 0);
    std::ranges::fill(columns_, 0);
    for (int v = std::max(y - kWindowReach, 0); v < y + kWindowReach; ++v) slide_window_to(v);
  }

  // Row y enters the column sums, in the place of the row that leaves.
  void slide_window_to(int y) {
    if (y < height_) convert_row(y, entering_.data());
    std::fill(entering_.begin() + (y < height_ ? width_ : 0), entering_.end(), uint16_t{0});
    const Words d;
    const uint16_t* entering = entering_.data();
    uint16_t* row = screen_values(y);
    uint16_t* sums = &columns_[kWindowReach];
    for (size_t x = 0, end = width_; x < end; x += hn::Lanes(d)) {
      const auto value = hn::LoadU(d, entering + x);
      const auto change = hn::Sub(value, hn::LoadU(d, row + x));
      hn::StoreU(hn::Add(hn::LoadU(d, sums + x), change), d, sums + x);
      hn::StoreU(value, d, row + x);
    }
  }

  // The rule needs (49 value - sum - 49 skew) / (7 sigma sqrt(gain)) > sqrt(sum). Every rounding
  // here, and counting unusable pixels as zeros, raises the left side or lowers the right.
  HWY_NOINLINE void screen_row(int y) {
    const double unit = 1 << shift_;
    const double per_noise = 1 / (kWindow * rule_.sigma_strong * std::sqrt(rule_.gain / unit));
    if (!(per_noise < 0.99)) {
      for (int x = 0; x < width_; ++x) test(x, y);
      return;
    }
    const int fraction_bits = std::min(4, static_cast<int>(-std::log2(per_noise / 0.99)));
    const Words d;
    const auto words = [](double value) {
      return static_cast<uint16_t>(std::clamp(value, 0.0, 15e3));
    };
    const auto factor = hn::Set(d, static_cast<uint16_t>(per_noise * (65536 << fraction_bits) + 2));
    const auto skew = hn::Set(d, words(kArea * skew_allowance(rule_) / unit - 1));
    const auto rounding = hn::Set(d, shift_ > 0 ? kArea : 0);
    const auto largest_root = hn::Set(d, 255 << fraction_bits);
    const auto ceiling = hn::Set(d, screen_ceiling());
    const uint16_t* values = screen_values(y);
    const uint16_t* columns = columns_.data();
    // The exact tests wait for the row's end, so that the loop keeps its constants in registers.
    uint16_t* const first = candidates_.data();
    uint16_t* next = first;
    // A large mask is not in the cache, and its next row can come while this loop computes.
    const uint8_t* const coming = usable_ + std::min(y + kWindowReach + 1, height_ - 1) * stride_;
    for (size_t x = 0, end = width_; x < end; x += hn::Lanes(d)) {
      __builtin_prefetch(coming + x);
      auto sum = hn::LoadU(d, columns + x);
      for (int i = 1; i < kWindow; ++i) sum = hn::Add(sum, hn::LoadU(d, columns + x + i));
      const auto value = hn::LoadU(d, values + x);
      const auto scaled = hn::Add(hn::Mul(value, hn::Set(d, kArea)), rounding);
      const auto signal = hn::SaturatedSub(scaled, hn::Add(sum, skew));
      auto root = hn::Min(hn::Add(hn::MulHigh(signal, factor), hn::Set(d, 1)), largest_root);
      root = hn::ShiftLeftSame(root, 8 - fraction_bits);
      const auto fails = hn::Or(hn::Eq(signal, hn::Zero(d)), hn::Lt(hn::MulHigh(root, root), sum));
      const auto passes = hn::Or(hn::Not(fails), hn::Eq(value, ceiling));
      if (HWY_LIKELY(hn::AllFalse(d, passes))) continue;
      std::array<uint8_t, 8> bytes{};
      hn::StoreMaskBits(d, passes, bytes.data());
      for (auto bits = std::bit_cast<uint64_t>(bytes); bits != 0; bits &= bits - 1) {
        *next++ = static_cast<uint16_t>(std::min(x + std::countr_zero(bits), end));
      }
    }
    for (const uint16_t x : std::span(first, next)) {
      if (x < width_) test(x, y);
    }
  }

  void test(int x, int y) {
    if (!is_usable(x, y)) return;
    const int x0 = std::max(x - kWindowReach, 0);
    const int x1 = std::min(x + kWindowReach + 1, width_);
    int64_t count = 0, sum = 0, squares = 0;
    for (int v = std::max(y - kWindowReach, 0); v <= y + kWindowReach && v < height_; ++v) {
      const Pixel* const row = pixels(v);
      for (int u = x0; u < x1; ++u) {
        const int64_t usable = usable_[v * stride_ + u] & static_cast<int>(row[u] <= limit_);
        const int64_t value = usable * value_of(row[u]);
        count += usable;
        sum += value;
        squares += value * value;
      }
    }
    const uint32_t value = value_of(pixels(y)[x]);
    if (stands_out(rule_, value, count, sum) && is_dispersed(rule_, count, sum, squares)) {
      strong_.push_back({static_cast<uint16_t>(x), static_cast<uint16_t>(y), value});
    }
  }

  ptrdiff_t stride_;
  RowRing<const Pixel> frame_rows_;
  int frame_y_;
  const uint8_t* usable_;
  int width_, height_;
  Pixel limit_, pedestal_;
  ThresholdRule rule_;
  int shift_ = -1;
  size_t row_length_;
  std::vector<uint16_t> rows_, columns_, entering_, candidates_;
  std::vector<StrongPixel> strong_;
};

}  // namespace

static std::vector<StrongPixel> threshold_panel(const PixelRows& rows, FrameBand* band,
                                                const PixelMask& mask, const Panel& panel,
                                                const ThresholdRule& rule) {
  return rows.index() == 0 ? PanelThreshold(std::get<0>(rows), mask, panel, rule).run(band)
                           : PanelThreshold(std::get<1>(rows), mask, panel, rule).run(band);
}

}  // namespace harker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harker {

HWY_EXPORT(threshold_panel);

std::vector<StrongPixel> find_strong_pixels(const Frame& frame, const PixelMask& mask,
                                            const Panel& panel, const ThresholdRule& rule) {
  const PixelRows rows = frame.visit([&]<class Pixel>(const Pixel* pixels) {
    return PixelRows(RowRing<const Pixel>{pixels, static_cast<size_t>(mask.width())});
  });
  return HWY_DYNAMIC_DISPATCH(threshold_panel)(rows, nullptr, mask, panel, rule);
}

std::vector<StrongPixel> find_strong_pixels(FrameBand& band, const PixelMask& mask,
                                            const Panel& panel, const ThresholdRule& rule) {
  return HWY_DYNAMIC_DISPATCH(threshold_panel)(band.rows(), &band, mask, panel, rule);
}

}  // namespace harker
#endif
