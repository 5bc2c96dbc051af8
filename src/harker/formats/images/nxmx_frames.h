#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harker/formats/hdf5/hdf5_stack.h"

namespace harker {

/// The main groups of an NXmx file. Hold the lock. An InputError if it has no entry or detector.
struct NxmxEntry {
  explicit NxmxEntry(const std::filesystem::path& master);

  Hdf5Node entry, instrument, detector, sample;
};

/// The frames of a master file: in it, behind a virtual dataset, or in linked data files.
class NxmxFrames : public FrameSource {
 public:
  /// Hold the lock while constructing.
  explicit NxmxFrames(const NxmxEntry& nxmx);

  /// All are 0 if the data files are absent and the master does not say.
  size_t count() const { return places_.size(); }
  int width() const { return width_; }
  int height() const { return height_; }

  PixelMask mask() const override;
  void read(int number, Frame& frame) const override;
  void send(int number, DeviceFrame& frame) const override;
  std::unique_ptr<PixelStream> stream(int number, Bytes& scratch) const override;

 private:
  /// One data file: its frames, or why there are none.
  struct Part {
    std::shared_ptr<const Hdf5Stack> stack;
    std::string fault;
  };
  struct Place {
    int part = -1;
    size_t index = 0;
  };

  /// Of a frame whose file is there; a FrameFault otherwise.
  const Place& place_of(int number) const;
  int add_part(const Hdf5Node& dataset, const std::string& name);
  void add_whole(int part, size_t frames);
  bool map_virtual(const Hdf5Node& dataset);
  void map_links(const Hdf5Node& data);

  Hdf5Node detector_;
  std::vector<Part> parts_;
  std::vector<Place> places_;
  int width_ = 0, height_ = 0;
};

}  // namespace harker
