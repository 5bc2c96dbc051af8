#include "harker/integrate/slice_reader.h"

namespace harker {
namespace {

constexpr uint16_t kMasked = 0xffff;
constexpr float kWholeReflection = 16000;
// A neighbour spoils a pixel in which it expects this much of itself, unless the pixel's own
// reflection expects several times more.
constexpr int kNoticeableClaim = 12;
constexpr int kDominance = 8;

}  // namespace

void SliceReader::claim_peak(const Panel& panel, const Footprint& footprint,
                             const Request& request) {
  const size_t first = claims_.size();
  const Pixels& centre = request.predicted->impact.pixels;
  float total = 0;
  footprint.for_each_pixel([&](int x, int y, float u, float v) {
    const float density = footprint.table->at(u, v);
    total += density;
    if (x < 0 || y < 0 || x >= panel.width || y >= panel.height) return;
    const auto at = static_cast<uint32_t>((y + panel.frame_y) * stride_ + x + panel.frame_x);
    claims_.push_back({at,
                       0,
                       {density, 0, static_cast<float>(x + 0.5 - centre.x),
                        static_cast<float>(y + 0.5 - centre.y)}});
  });
  const auto scale = static_cast<float>(request.slice->partiality / total);
  for (Claim& claim : std::span(claims_).subspan(first)) {
    claim.pixel.expected *= scale;
    claim.amount = static_cast<uint16_t>(claim.pixel.expected * kWholeReflection + 1);
    uint16_t& sum = claimed_[claim.at];
    if (sum != kMasked) sum = static_cast<uint16_t>(std::min(sum + claim.amount, kMasked - 1));
  }
}

template <class Pixel>
void SliceReader::take(const Pixel* pixels, const Panel& panel, std::span<const Claim> claims,
                       Slice& slice) {
  const auto limit = trusted_limit<Pixel>(panel);
  const auto pedestal = static_cast<float>(panel.pedestal);
  const auto per_unit = static_cast<float>(1 / panel.gain);
  const auto quanta = [&](Pixel value) {
    return (static_cast<float>(static_cast<int32_t>(value)) - pedestal) * per_unit;
  };
  slice.peak.reserve(claims.size());
  for (const Claim& claim : claims) {
    const int others = claimed_[claim.at] - claim.amount;
    if (claimed_[claim.at] == kMasked ||
        (others > kNoticeableClaim && others * kDominance > claim.amount)) {
      continue;
    }
    if (pixels[claim.at] > limit) {
      slice.is_overloaded = slice.is_overloaded || claim.pixel.expected > 0.005;
      continue;
    }
    slice.peak.push_back(claim.pixel);
    slice.peak.back().quanta = quanta(pixels[claim.at]);
  }

  const Rectangle area = slice.area.moved(panel.frame_x, panel.frame_y);
  if (area.empty()) return;
  background_.resize(
      std::max<size_t>(background_.size(), size_t{1} * area.width() * area.height()));
  float* const kept = background_.data();
  size_t count = 0;
  for (int y = area.y0; y < area.y1; ++y) {
    const Pixel* row = pixels + y * stride_;
    const uint16_t* claimed = &claimed_[y * stride_];
    for (int x = area.x0; x < area.x1; ++x) {
      kept[count] = quanta(row[x]);
      count += static_cast<size_t>(claimed[x] == 0) & static_cast<size_t>(row[x] <= limit);
    }
  }
  slice.background = robust_background({kept, count});
}

void SliceReader::read(const Experiment& experiment, const ProfileModel& model,
                       const PixelMask& mask, int number, const Frame& frame,
                       std::span<const Request> requests) {
  if (claimed_.empty()) {
    stride_ = mask.width();
    claimed_.resize(mask.size());
    for (size_t at = 0; at < claimed_.size(); ++at) claimed_[at] = mask.usable(at) ? 0 : kMasked;
  }
  const auto panel_of = [&](const Request& request) -> const Panel& {
    return experiment.detector.panels[request.predicted->impact.panel];
  };
  claims_.clear();
  first_claim_.assign(1, 0);
  for (const Request& request : requests) {
    const Partial partial = partial_on(experiment, model.curve, *request.predicted, number);
    const Footprint footprint = model.footprint(*request.predicted, partial.position);
    request.slice->partiality = partial.partiality;
    request.slice->dz = number - 0.5 - request.predicted->z;
    request.slice->area = footprint.background_box().within(panel_of(request).bounds());
    claim_peak(panel_of(request), footprint, request);
    first_claim_.push_back(claims_.size());
  }
  frame.visit([&](const auto* pixels) {
    for (size_t i = 0; i < requests.size(); ++i) {
      const auto own =
          std::span(claims_).subspan(first_claim_[i], first_claim_[i + 1] - first_claim_[i]);
      take(pixels, panel_of(requests[i]), own, *requests[i].slice);
    }
  });
  for (const Claim& claim : claims_) {
    if (claimed_[claim.at] != kMasked) claimed_[claim.at] = 0;
  }
}

}  // namespace harker
