#include "harker/integrate/slice_reader.h"

#include "harker/integrate/box_scan.h"

namespace harker {
namespace {

constexpr uint16_t kMasked = 0xffff;
constexpr float kWholeReflection = 16000;
// A neighbour spoils a pixel in which it expects this much of itself, unless the pixel's own
// reflection expects several times more.
constexpr int kNoticeableClaim = 12;
constexpr int kDominance = 8;
// An overload in a pixel that expects less of the reflection is something else's.
constexpr float kLeastOverloadedShare = 0.005F;
constexpr size_t kPrefetchAhead = 2;

}  // namespace

void SliceReader::claim_peak(Placed& placed) {
  const Panel& panel = *placed.panel;
  const Footprint& footprint = placed.footprint;
  const Rectangle box = footprint.box(footprint.half_x, footprint.half_y);
  const size_t most = claim_count_ + size_t{1} * box.width() * box.height();
  if (claims_.size() < most) claims_.resize(2 * most);

  Claim* const first = &claims_[claim_count_];
  Claim* next = first;
  const auto centre_x = static_cast<float>(placed.reflection_centre.x - 0.5);
  const auto centre_y = static_cast<float>(placed.reflection_centre.y - 0.5);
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
  const auto scale = static_cast<float>(placed.slice->partiality / total);
  uint16_t* const claimed = claimed_.data();
  for (Claim& claim : std::span(first, next)) {
    claim.pixel.expected *= scale;
    claim.amount = static_cast<uint16_t>(claim.pixel.expected * kWholeReflection + 1);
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
  Slice& slice = *placed.slice;
  slice.peak.resize(placed.end_claim - placed.first_claim);
  PeakPixel* next = slice.peak.data();
  for (const Claim& claim : std::span(claims_).subspan(placed.first_claim, slice.peak.size())) {
    const int sum = claimed_[claim.at];
    const int others = sum - claim.amount;
    if (sum == kMasked || (others > kNoticeableClaim && others * kDominance > claim.amount)) {
      continue;
    }
    if (pixels[claim.at] > limit) {
      slice.is_overloaded = slice.is_overloaded || claim.pixel.expected > kLeastOverloadedShare;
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
  const BoxTotals totals = scan_box(frame, claimed_.data(), area, limit);
  const BackgroundSum all{(totals.sum - panel.pedestal * totals.count) / panel.gain,
                          static_cast<int>(totals.count)};
  if (uint64_t{totals.largest} * totals.count <= UINT32_MAX &&
      is_plausible_background((totals.largest - panel.pedestal) / panel.gain, all.mean())) {
    return all;
  }
  background_.clear();
  for (int y = area.y0; y < area.y1; ++y) {
    for (size_t at = y * stride_ + area.x0; at < y * stride_ + area.x1; ++at) {
      if (claimed_[at] != 0 || frame[at] > limit) continue;
      background_.push_back(static_cast<float>((frame[at] - panel.pedestal) / panel.gain));
    }
  }
  return robust_background(background_);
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
    take_peak(pixels, placed);
    placed.slice->background = take_background(frame, trusted_limit<Pixel>(*placed.panel), placed);
  }
  for (; released < order_.size(); ++released) release_peak(at(released));
}

void SliceReader::read(const Experiment& experiment, const ProfileModel& model,
                       const PixelMask& mask, int number, const Frame& frame,
                       std::span<const Request> requests) {
  if (claimed_.empty()) {
    stride_ = mask.width();
    claimed_.resize(mask.size() + Frame::kPadding);
    for (size_t at = 0; at < mask.size(); ++at) claimed_[at] = mask.usable(at) ? 0 : kMasked;
  }
  placed_.clear();
  order_.clear();
  claim_count_ = 0;
  for (const auto& [predicted, slice] : requests) {
    const Panel& panel = experiment.detector.panels[predicted->impact.panel];
    const Partial partial = partial_on(experiment, model.curve, *predicted, number);
    const Footprint footprint = model.footprint(*predicted, partial.position);
    slice->partiality = partial.partiality;
    slice->dz = number - 0.5 - predicted->z;
    slice->area = footprint.background_box().within(panel.bounds());
    if (slice->area.empty()) continue;
    const Rectangle area = slice->area.moved(panel.frame_x, panel.frame_y);
    order_.push_back(static_cast<uint64_t>(area.y0) << 32 | placed_.size());
    placed_.push_back({&panel, slice, footprint, predicted->impact.pixels, area});
  }
  std::ranges::sort(order_);
  frame.visit([&](const auto* pixels) { walk_down(frame, pixels); });
}

}  // namespace harker
