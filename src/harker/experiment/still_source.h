#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

inline constexpr int kMaxStills = 1'000'000'000;

/// Where a still is stored.
struct StillName {
  std::filesystem::path file;
  /// The event as CrystFEL writes it, such as "//12"; empty if the file has one frame.
  std::string event;
};

/// Stills of one geometry, numbered from 1 on through all their files.
class StillSource : public FrameSource {
 public:
  virtual int count() const = 0;
  virtual StillName name(int number) const = 0;
  /// The name by way of a master file, if name() is that in one of its data files.
  virtual std::optional<StillName> master_name(int /*number*/) const { return std::nullopt; }
  /// The number by which a user knows a frame: its place in its file, from 1, or the number in its
  /// file's name. Frames that were skipped or never saved do not change it.
  virtual int number_in_run(int number) const;
  /// A frame's wavelength in angstroms, if each frame has its own.
  virtual std::optional<double> wavelength(int /*number*/) const { return std::nullopt; }
  /// How far, in millimetres, the detector stood from its usual place for this frame.
  virtual Vec3 detector_offset(int /*number*/) const { return {}; }
};

struct StillSet {
  /// The experiment's scan has the source's frame numbers.
  Experiment experiment;
  std::shared_ptr<const StillSource> source;

  Vec3 s0(int number) const {
    const Beam& beam = experiment.beam;
    return beam.direction * (-1 / source->wavelength(number).value_or(beam.wavelength));
  }
};

}  // namespace harker
