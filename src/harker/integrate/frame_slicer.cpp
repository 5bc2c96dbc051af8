#include "harker/integrate/frame_slicer.h"

#include <utility>

#include "harker/device/accelerator.h"

namespace harker {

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
                         const IntegrateOptions& options, const FrameConditions& conditions)
    : detector_(experiment.detector),
      partials_(experiment, model.curve),
      frames_(frames),
      conditions_(conditions),
      mask_(mask),
      ring_background_(options.ring_background),
      // The kernels take only an even background.
      accelerator_(ring_background_.empty() ? options.accelerator : nullptr) {
  attempt(accelerator_, "integrate", [&](const Device& device) {
    on_device_ = std::make_unique<DeviceSlices>(device, detector_, model, mask);
    return true;
  });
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
      const auto placed = place_slice(
          detector_, r.region,
          drifted(partials_.on_frame(r.predicted, number, r.drift), r.predicted, r.extra_drift),
          r.predicted, slice);
      if (placed) space.placed.push_back(*placed);
    }
  }
  return space.placed;
}

void FrameSlicer::slice(int number, const ShoeboxGroups& present) {
  read(number, present);
  if (conditions_.flux.empty()) return;
  const auto flux = static_cast<float>(conditions_.flux_on(number));
  for (const auto& group : present) {
    const std::span<ShoeboxSlice> slices = group->slices_on(number);
    for (size_t i = 0; i < slices.size(); ++i) {
      ShoeboxSlice& slice = slices[i];
      if (conditions_.loses(number, detector_.panels[group->members()[i].predicted.impact.panel],
                            slice)) {
        slice = {};
      }
      slice.flux = flux;
      slice.background = slice.background.at_flux(flux);
      for (float& expected : std::span(slice.profile(), slice.size())) expected *= flux;
    }
  }
}

void FrameSlicer::read(int number, const ShoeboxGroups& present) {
  const auto space = pool_.borrow();
  auto outcome = DeviceSlices::Outcome::no_memory;
  attempt(accelerator_, "integrate", [&](const Device&) {
    if (on_device_) {
      outcome = on_device_->read(frames_, number, [&] { return place(number, present, *space); });
    }
    return outcome != DeviceSlices::Outcome::no_memory;
  });
  if (outcome == DeviceSlices::Outcome::read) return;
  const int depth = space->reader.arrange(place(number, present, *space));
  if (frames_.walk(number, space->band, depth,
                   [&] { space->reader.read(detector_, mask_, ring_background_, space->band); })) {
    return;
  }
  for (const auto& group : present) std::ranges::fill(group->slices_on(number), ShoeboxSlice());
}

}  // namespace harker
