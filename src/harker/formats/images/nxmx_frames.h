#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harker/formats/hdf5/stack.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/images/nxmx_scaling.h"
#include "harker/formats/images/stored_frames.h"

namespace harker {

/// The main groups of an NXmx file, any of which may be absent. Hold hdf5_lock().
struct NxmxEntry {
  explicit NxmxEntry(const std::filesystem::path& master);

  /// A field of the chosen channel, or else of the detector, or else of its detectorSpecific.
  Hdf5Node detector_field(const std::string& name) const;
  /// The highest valid stored value, if the file gives one.
  std::optional<double> saturation() const;

  Hdf5Node root, entry, instrument, detector, sample, data;
  /// The channels of DECTRIS's format v2024.2, such as energy thresholds, and the one that is read:
  /// the default_slice, or else the first.
  std::vector<std::string> channels;
  std::optional<size_t> channel;
};

/// The frames of a master file: in it, behind a virtual dataset, or in linked data files.
class NxmxFrames : public StoredFrames {
 public:
  /// Hold hdf5_lock() while constructing. Throws an InputError if there is no detector group.
  explicit NxmxFrames(NxmxEntry nxmx);

  /// The count and the size are 0 if the data files are absent and the master does not give them.
  size_t count() const { return addresses_.size(); }
  int width() const { return width_; }
  int height() const { return height_; }

  std::vector<NxmxAddress> locations() const;
  const NxmxScaling& scaling() const { return scaling_; }

  bool may_be_negative() const override;
  FrameRange on_disk() const override;
  PixelMask mask() const override;
  void read(int number, Frame& frame) const override;
  void send(int number, DeviceFrame& frame) const override;
  std::unique_ptr<PixelStream> stream(int number, Bytes& scratch) const override;

 private:
  /// One data file: its frames, or why there are none.
  struct DataFile {
    std::shared_ptr<const Hdf5Stack> stack;
    std::string fault;
  };
  struct FrameAddress {
    int file_index = -1;
    size_t index = 0;
  };

  /// Throws a FrameFault if no data file that could be opened holds the frame.
  const FrameAddress& address_of(int number) const;
  int add_data_file(const Hdf5Node& dataset, const std::string& name);
  void append_frames(int file_index, size_t frames);
  bool map_virtual(const Hdf5Node& dataset);
  void map_links(const Hdf5Node& data);

  void map_files_beside_master();
  void map_frames();

  NxmxEntry nxmx_;
  NxmxScaling scaling_;
  double saturation_ = 0;
  std::vector<DataFile> files_;
  std::vector<FrameAddress> addresses_;
  int width_ = 0, height_ = 0;
};

}  // namespace harker
