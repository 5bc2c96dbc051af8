#include "harker/formats/images/nxmx_scan.h"

#include <fmt/core.h>

#include "harker/core/statistics.h"
#include "harker/formats/images/header_values.h"

namespace harker {
namespace {

// An axis that rotates by less than this over all frames, in radians, stands still.
constexpr double kMinRotation = 1e-5;
// A step between frames may miss the width by this fraction of it. More is a skipped frame or a new
// wedge, and no longer the encoder's jitter.
constexpr double kMaxStepError = 0.5;
// An axis that is not scanned has moved if it changes by more than this.
constexpr double kAxisJitter = radians(0.05);
constexpr size_t kMaxWedges = 5000;

double angle_on(const NexusAxis& axis, size_t frame) {
  return axis.values[std::min(frame, axis.values.size() - 1)];
}

double step_to(const NexusAxis& axis, size_t frame) {
  return std::remainder(angle_on(axis, frame) - angle_on(axis, frame - 1), 2 * kPi);
}

// The size of the usual step between frames, among those that are not zero.
double typical_step(const NexusAxis& axis) {
  std::vector<double> steps;
  double total = 0;
  for (size_t i = 1; i < axis.values.size(); ++i) {
    if (const double step = std::abs(step_to(axis, i)); step > 0) steps.push_back(step);
    total += step_to(axis, i);
  }
  const double step = steps.empty() ? 0 : median(steps);
  // An axis that rests may jitter, or be moved once between wedges.
  const bool is_moving = 2 * steps.size() + 1 >= axis.values.size() || steps.size() > 2;
  return is_moving && (std::abs(total) > kMinRotation || step > kAxisJitter / 10) ? step : 0;
}

// The rotation during a frame, as the fields beside the axis give it; 0 if none does.
double stated_width(const NexusReader& nexus, const NexusAxis& axis) {
  for (const std::string suffix : {"_end", "_increment_set", "_range_average", "_increment"}) {
    const std::vector<double> beside = nexus.angles(axis.node / (axis.node.path() + suffix));
    // An increment is also what lies between frames, so only their ends can overrule the steps.
    if (beside.empty() || (axis.values.size() > 1 && beside.size() != axis.values.size())) continue;
    if (suffix == "_end") return std::remainder(beside[0] - axis.values[0], 2 * kPi);
    if (axis.values.size() == 1) return beside[0];
  }
  return 0;
}

class WedgeSplitter {
 public:
  WedgeSplitter(const NexusReader& nexus, std::vector<NexusAxis> axes,
                std::span<const double> wavelengths)
      : axes_(std::move(axes)), wavelengths_(wavelengths) {
    for (const NexusAxis& axis : axes_) {
      const double step = typical_step(axis), stated = stated_width(nexus, axis);
      // If the start angle does not advance, the frames are stills whatever width they state.
      const bool is_stepped = step > 0 && std::abs(stated) > kMinRotation &&
                              std::abs(step - std::abs(stated)) > kMaxStepError * std::abs(stated);
      const double width = axis.values.size() == 1 || is_stepped ? stated : step;
      if (std::abs(width) <= std::abs(width_) && scanned_ != nullptr) continue;
      width_ = width;
      scanned_ = &axis;
    }
  }

  const NexusAxis& scanned() const { return *scanned_; }
  bool rotates() const { return width_ != 0; }

  // The end of the wedge that begins at this frame. Frames count from 0.
  size_t end_of(size_t first, size_t count) const {
    size_t end = first + 1;
    for (double sense = 0; rotates() && end < count && is_unchanged(first, end); ++end) {
      const double step = step_to(*scanned_, end);
      if (step == 0) continue;
      if (sense == 0) sense = std::copysign(1, step);
      if (!(std::abs(step * sense - std::abs(width_)) < kMaxStepError * std::abs(width_))) break;
    }
    return rotates() ? end : count;
  }

  void set_wedge(size_t first, size_t end, Experiment& experiment) const {
    std::vector<GoniometerAxis> stack;
    stack.reserve(axes_.size());
    for (const NexusAxis& axis : axes_) stack.push_back({axis.direction, angle_on(axis, first)});
    experiment.goniometer = stack_of_axes(stack, scanned_ - axes_.data());
    double width = width_;
    if (rotates() && end - first > 1 && scanned_->values.size() > 1) {
      width = 0;
      for (size_t i = first + 1; i < end; ++i) width += step_to(*scanned_, i);
      width /= static_cast<double>(end - first - 1);
    }
    experiment.scan = {
        {static_cast<int>(first) + 1, static_cast<int>(end)}, angle_on(*scanned_, first), width};
    if (!rotates() || end > wavelengths_.size()) return;
    set_wavelength(mean_of(wavelengths_.subspan(first, end - first)), experiment);
    experiment.frame_wavelengths = nullptr;
  }

  // How far the angles of a wedge are from those of its even scan.
  double unevenness(const Scan& scan) const {
    double largest = 0;
    for (int z = scan.frames.first; z < scan.frames.last && scanned_->values.size() > 1; ++z) {
      const double error = std::remainder(angle_on(*scanned_, z) - scan.angle_at(z), 2 * kPi);
      largest = std::max(largest, std::abs(error));
    }
    return largest;
  }

 private:
  bool is_unchanged(size_t first, size_t frame) const {
    const auto rests = [&](const NexusAxis& axis) {
      return &axis == scanned_ ||
             std::abs(angle_on(axis, frame) - angle_on(axis, first)) < kAxisJitter;
    };
    return std::ranges::all_of(axes_, rests) &&
           (frame >= wavelengths_.size() ||
            std::abs(wavelengths_[frame] / wavelengths_[first] - 1) < kSweepWavelengthTolerance);
  }

  std::vector<NexusAxis> axes_;
  std::span<const double> wavelengths_;
  const NexusAxis* scanned_ = nullptr;
  double width_ = 0;
};

}  // namespace

std::vector<SweepHeader> split_nxmx_scan(SweepHeader header, const NexusReader& nexus,
                                         std::vector<NexusAxis> axes, size_t frame_count) {
  size_t count = std::max<size_t>(frame_count, 1);
  header.experiment.scan.frames = {1, static_cast<int>(count)};
  if (axes.empty()) return {std::move(header)};
  const auto& wavelengths = header.experiment.frame_wavelengths;
  const WedgeSplitter splitter(nexus, std::move(axes),
                               wavelengths ? *wavelengths : std::span<const double>());
  if (const size_t angles = splitter.scanned().values.size(); angles > 1) {
    header.planned_last = static_cast<int>(angles);
    if (angles < frame_count) {
      header.notes.push_back(fmt::format(
          "Only the first {} of the {} frames have angles, and are used.", angles, frame_count));
    }
    if (frame_count == 0 || angles < count) count = angles;
  }
  std::vector<SweepHeader> wedges;
  for (size_t first = 0, end = 0; first < count; first = end) {
    end = splitter.end_of(first, count);
    splitter.set_wedge(first, end, wedges.emplace_back(header).experiment);
    const Scan& scan = wedges.back().experiment.scan;
    if (const double error = splitter.unevenness(scan);
        scan.width != 0 && error > kMaxStepError * std::abs(scan.width)) {
      wedges.back().notes.push_back(fmt::format(
          "The angles of frames {}-{} are up to {:.2g} degrees from an even scan, which is not "
          "applied.",
          first + 1, end, degrees(error)));
    }
    if (wedges.size() > kMaxWedges) {
      throw InputError(
          header.experiment.images.path,
          "its angles make more than 5000 wedges; if they are of stills, give --geometry "
          "and a list of events");
    }
    // An aborted collection leaves the rest of the angles at zero.
    if (wedges.size() > 1 && wedges.back().experiment.scan.width == 0) {
      wedges.pop_back();
      wedges.back().notes.push_back(fmt::format(
          "The angle of frames {}-{} does not advance, so they are left out.", first + 1, end));
    }
  }
  if (wedges.size() > 1) {
    wedges.front().notes.push_back(
        fmt::format("The angles or the wavelength change between frames, which makes {} wedges.",
                    wedges.size()));
  }
  return wedges;
}

}  // namespace harker
