#include "harker/integrate/slice_reader.h"

namespace harker {
namespace {

constexpr uint16_t kMasked = kMaskedClaim;
constexpr size_t kPrefetchAhead = 2;

}  // namespace

void SliceReader::claim_peak(Placed& placed) {
  const Panel& panel = *placed.panel;
  const Footprint& footprint = placed.laid->footprint;
  const Rectangle box = footprint.box(footprint.half_x, footprint.half_y);
  const size_t most = claim_count_ + size_t{1} * box.width() * box.height();
  if (claims_.size() < most) claims_.resize(2 * most);

  Claim* const first = &claims_[claim_count_];
  Claim* next = first;
  const float centre_x = placed.laid->centre_x;
  const float centre_y = placed.laid->centre_y;
  const Rectangle bounds = panel.bounds();
  const size_t corner = panel.frame_y * stride_ + panel.frame_x;
  float total = 0;
  footprint.for_each_pixel([&, stride = stride_](int x, int y, float u, float v) {
    const float density = footprint.table->at(u, v);
    total += density;
    *next = {static_cast<uint32_t>(corner + y * stride + x),
             0,
             {density, 0, static_cast<float>(x) - centre_x, static_cast<float>(y) - centre_y}};
    next += static_cast<int>(bounds.contains(x, y));
  });
  const float scale = static_cast<float>(placed.laid->slice->partiality) / total;
  uint16_t* const claimed = claimed_.data();
  for (Claim& claim : std::span(first, next)) {
    claim.pixel.expected *= scale;
    claim.amount = static_cast<uint16_t>(claim_of(claim.pixel.expected));
    const int sum = claimed[claim.at];
    claimed[claim.at] =
        static_cast<uint16_t>(std::max(sum, std::min(sum + claim.amount, kMasked - 1)));
  }
  placed.first_claim = claim_count_;
  placed.end_claim = claim_count_ += next - first;
}

void SliceReader::release_peak(const Placed& placed) {
  for (size_t i = placed.first_claim; i < placed.end_claim; ++i) {
    uint16_t& sum = claimed_[claims_[i].at];
    sum = sum == kMasked ? kMasked : 0;
  }
}

template <class Pixel>
void SliceReader::take_peak(const Pixel* pixels, const Placed& placed) const {
  const auto limit = trusted_limit<Pixel>(*placed.panel);
  const auto pedestal = static_cast<float>(placed.panel->pedestal);
  const auto per_unit = static_cast<float>(1 / placed.panel->gain);
  Slice& slice = *placed.laid->slice;
  slice.is_overloaded = false;
  slice.peak.resize(placed.end_claim - placed.first_claim);
  PeakPixel* next = slice.peak.data();
  for (const Claim& claim : std::span(claims_).subspan(placed.first_claim, slice.peak.size())) {
    if (is_spoilt(claimed_[claim.at], claim.amount)) continue;
    if (pixels[claim.at] > limit) {
      slice.is_overloaded = slice.is_overloaded || owns_overload(claim.pixel.expected);
      continue;
    }
    const float quanta = (static_cast<float>(pixels[claim.at]) - pedestal) * per_unit;
    *next++ = {claim.pixel.expected, quanta, claim.pixel.dx, claim.pixel.dy};
  }
  slice.peak.resize(next - slice.peak.data());
}

BackgroundSum SliceReader::take_background(const Frame& frame, uint32_t limit,
                                           const Placed& placed) {
  const Rectangle& area = placed.area;
  const Panel& panel = *placed.panel;
  const float* const relief = placed.laid->relief;
  if (relief == nullptr) {
    const auto plain = plain_background(scan_box(frame, claimed_.data(), area, limit), panel);
    if (plain) return *plain;
  }
  background_.clear();
  relief_.clear();
  for (int y = area.y0; y < area.y1; ++y) {
    for (size_t at = y * stride_ + area.x0; at < y * stride_ + area.x1; ++at) {
      if (claimed_[at] != 0 || frame[at] > limit) continue;
      background_.push_back(quanta_of(frame[at], panel));
      if (relief != nullptr) relief_.push_back(relief[at]);
    }
  }
  return relief != nullptr ? robust_background(background_, relief_)
                           : robust_background(background_);
}

// One pass from the top, so that a box's rows stay in cache from being claimed, through being
// read, to being released. A box is read once all that start above its last row have claimed.
template <class Pixel>
void SliceReader::walk_down(const Frame& frame, const Pixel* pixels) {
  const auto at = [&](size_t i) -> Placed& { return placed_[static_cast<uint32_t>(order_[i])]; };
  size_t claimed = 0, released = 0;
  for (size_t i = 0; i < order_.size(); ++i) {
    const Placed& placed = at(i);
    for (; claimed <= i || (claimed < order_.size() && at(claimed).area.y0 < placed.area.y1);
         ++claimed) {
      const Rectangle& coming = at(std::min(claimed + kPrefetchAhead, order_.size() - 1)).area;
      for (int y = coming.y0; y < coming.y1; ++y) {
        for (const int x : {coming.x0, coming.x1}) {
          __builtin_prefetch(pixels + y * stride_ + x);
          __builtin_prefetch(claimed_.data() + y * stride_ + x);
        }
      }
      claim_peak(at(claimed));
    }
    for (; released < i && at(released).area.y1 <= placed.area.y0; ++released) {
      release_peak(at(released));
    }
    if (!placed.laid->is_wanted) continue;
    take_peak(pixels, placed);
    placed.laid->slice->background =
        take_background(frame, trusted_limit<Pixel>(*placed.panel), placed);
  }
  for (; released < order_.size(); ++released) release_peak(at(released));
}

void SliceReader::read(const Detector& detector, const PixelMask& mask, const Frame& frame,
                       std::span<const PlacedSlice> slices) {
  if (claimed_.empty()) {
    stride_ = mask.width();
    claimed_.resize(mask.size() + Frame::kPadding);
    for (size_t at = 0; at < mask.size(); ++at) claimed_[at] = mask.usable(at) ? 0 : kMasked;
  }
  placed_.clear();
  order_.clear();
  claim_count_ = 0;
  for (const PlacedSlice& laid : slices) {
    order_.push_back(static_cast<uint64_t>(laid.area.y0) << 32 | placed_.size());
    placed_.push_back({&laid, &detector.panels[laid.panel], laid.area});
  }
  std::ranges::sort(order_);
  frame.visit([&](const auto* pixels) { walk_down(frame, pixels); });
}

}  // namespace harker
