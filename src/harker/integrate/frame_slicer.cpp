#include "harker/integrate/frame_slicer.h"

#include "harker/device/accelerator.h"

namespace harker {

FrameSlicer::FrameSlicer(const Experiment& experiment, const ProfileModel& model,
                         const SweepFrames& frames, const PixelMask& mask,
                         const IntegrateOptions& options)
    : detector_(experiment.detector),
      model_(model),
      cutter_(experiment, model.curve),
      frames_(frames),
      mask_(mask),
      relief_(options.relief),
      // The kernels take only an even background.
      accelerator_(relief_.empty() ? options.accelerator : nullptr) {
  attempt(accelerator_, "integrate", [&](const Device& device) {
    on_device_ = std::make_unique<DeviceSlices>(device, detector_, model, mask);
    return true;
  });
}

std::span<const PlacedSlice> FrameSlicer::place(int number, const OpenList& present,
                                                Workspace& space) const {
  space.placed.clear();
  space.unwanted.resize(std::ranges::count(present, nullptr, &OpenReflection::reflection));
  Slice* spare = space.unwanted.data();
  for (const auto& r : present) {
    Slice& slice =
        r->reflection != nullptr ? r->slices[number - r->predicted.frames.first] : *spare++;
    auto placed = place_slice(detector_, model_, cutter_, r->predicted, number, slice);
    if (!placed) continue;
    slice.partiality *= r->strength;
    placed->is_wanted = r->reflection != nullptr;
    placed->relief = r->is_on_ring ? relief_.data() : nullptr;
    space.placed.push_back(*placed);
  }
  return space.placed;
}

void FrameSlicer::slice(int number, const OpenList& present) {
  const auto space = pool_.borrow();
  bool is_read = false;
  attempt(accelerator_, "integrate", [&](const Device&) {
    is_read = on_device_->read(frames_, number, [&] { return place(number, present, *space); });
    return true;
  });
  if (is_read) return;
  if (frames_.read(number, space->frame)) {
    space->reader.read(detector_, mask_, space->frame, place(number, present, *space));
    return;
  }
  // The device finds damage only after the slices are placed.
  for (const auto& r : present) {
    if (r->reflection != nullptr) r->slices[number - r->predicted.frames.first] = Slice();
  }
}

}  // namespace harker
