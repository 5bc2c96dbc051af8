#include "harker/integrate/frame_slicer.h"

#include <utility>

#include "harker/device/accelerator.h"

namespace harker {
namespace {

// Within this rotation from its centre, a reflection keeps to its powder ring's tangent to 4e-5 of
// the ring's radius.
constexpr double kStraightAngle = radians(0.5);
// A drift is a quotient of two offsets from the centre, and is ill-defined where the first partial
// lies within this many sigma_z of it.
constexpr double kMinDriftBaseline = 0.1;

}  // namespace

void ShoeboxGroup::allocate(std::vector<OpenReflection> members) {
  const auto is_wanted = [](const OpenReflection& r) { return r.reflection != nullptr; };
  if (!std::ranges::is_partitioned(members, is_wanted)) {
    std::ranges::stable_partition(members, is_wanted);
  }
  measured_count_ = std::ranges::count_if(members, is_wanted);
  slices_.resize(measured_count_ * frames_.count());
  const auto size_of = [](const ShoeboxSlice& s) {
    return size_t{s.is_on_ring ? 3U : 2U} * s.capacity;
  };
  size_t on_each_frame = 0;
  for (size_t i = 0; i < measured_count_; ++i) {
    slices_[i] = {.is_on_ring = members[i].is_on_ring, .capacity = members[i].region.capacity()};
    on_each_frame += size_of(slices_[i]);
  }
  float* next = values_.resize(on_each_frame * frames_.count()).data();
  for (int number = frames_.first; number <= frames_.last; ++number) {
    const std::span<ShoeboxSlice> slices = slices_on(number);
    for (size_t i = 0; i < measured_count_; ++i) {
      slices[i] = slices_[i];
      slices[i].values = std::exchange(next, next + size_of(slices[i]));
    }
  }
  members_ = std::move(members);
}

FrameSlicer::FrameSlicer(const Experiment& experiment, const ProfileModel& model,
                         const SweepFrames& frames, const PixelMask& mask,
                         const IntegrateOptions& options)
    : detector_(experiment.detector),
      curve_(model.curve),
      partials_(experiment, model.curve),
      max_straight_sigma_z_(kStraightAngle / experiment.scan.width / model.cutoff),
      frames_(frames),
      mask_(mask),
      ring_background_(options.ring_background),
      // The kernels take only an even background.
      accelerator_(ring_background_.empty() ? options.accelerator : nullptr) {
  attempt(accelerator_, "integrate", [&](const Device& device) {
    on_device_ = std::make_unique<DeviceSlices>(device, detector_, model, mask);
    return true;
  });
}

std::optional<Pixels> FrameSlicer::drift_of(const Prediction& predicted) const {
  if (predicted.sigma_z > max_straight_sigma_z_) return std::nullopt;
  const Partial first = partials_.on_frame(predicted, predicted.frames.first);
  const double dz = first.z - predicted.z;
  if (std::abs(dz) < kMinDriftBaseline * predicted.sigma_z) return std::nullopt;
  const Pixels& centre = predicted.impact.pixels;
  return Pixels{(first.position.x - centre.x) / dz, (first.position.y - centre.y) / dz};
}

Partial FrameSlicer::partial_of(const OpenReflection& r, int number) const {
  const Prediction& p = r.predicted;
  if (!r.drift) return partials_.on_frame(p, number);
  const double per_frame = 1.0 / p.sigma_z;
  const CurveSlice part = curve_.slice((number - 1 - p.z) * per_frame, (number - p.z) * per_frame);
  const double dz = part.centroid * p.sigma_z;
  return {0,
          number,
          part.partiality,
          {p.impact.pixels.x + r.drift->x * dz, p.impact.pixels.y + r.drift->y * dz},
          p.z + dz};
}

std::span<const PlacedSlice> FrameSlicer::place(int number, const ShoeboxGroups& present,
                                                Workspace& space) const {
  space.placed.clear();
  size_t unmeasured = 0;
  for (const auto& group : present) {
    unmeasured += group->members().size() - group->slices_on(number).size();
  }
  space.unmeasured.resize(unmeasured);
  ShoeboxSlice* spare = space.unmeasured.data();
  for (const auto& group : present) {
    ShoeboxSlice* own = group->slices_on(number).data();
    for (const OpenReflection& r : group->members()) {
      ShoeboxSlice& slice = r.reflection != nullptr ? *own++ : *spare++;
      const auto placed =
          place_slice(detector_, r.region, partial_of(r, number), r.predicted, slice);
      slice.partiality *= r.strength;
      if (placed) space.placed.push_back(*placed);
    }
  }
  return space.placed;
}

void FrameSlicer::slice(int number, const ShoeboxGroups& present) {
  const auto space = pool_.borrow();
  bool is_read = false;
  attempt(accelerator_, "integrate", [&](const Device&) {
    is_read = on_device_->read(frames_, number, [&] { return place(number, present, *space); });
    return true;
  });
  if (is_read) return;
  const int depth = space->reader.arrange(place(number, present, *space));
  if (frames_.walk(number, space->band, depth,
                   [&] { space->reader.read(detector_, mask_, ring_background_, space->band); })) {
    return;
  }
  for (const auto& group : present) std::ranges::fill(group->slices_on(number), ShoeboxSlice());
}

}  // namespace harker
