#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/images/frame_template.h"

namespace harker {

enum class FileKind : uint8_t { hdf5, cbf, tiff, smv, mrc, other };

/// By the first bytes, whatever the file is called.
FileKind kind_of(ByteSpan start);

/// The pixels of a CBF, TIFF, SMV or MRC file. The path is only for messages; faults are
/// InputErrors.
void decode_image(const std::filesystem::path& path, ByteSpan content, Frame& frame);

/// A sweep with such a file for each frame.
class FrameSeries : public FrameSource {
 public:
  /// The frames' size is that of the first in the range that can be read; an InputError if none
  /// can.
  FrameSeries(FrameTemplate names, const FrameRange& range);

  const std::filesystem::path& first_file() const { return first_file_; }
  PixelMask mask() const override { return {width_, height_}; }
  void read(int number, Frame& frame) const override;
  std::unique_ptr<PixelStream> stream(int number, Bytes& scratch) const override;

 private:
  /// The file, unzipped: in the scratch space, or kept from before.
  ByteSpan content_of(int number, Bytes& scratch) const;

  FrameTemplate names_;
  std::filesystem::path first_file_;
  int width_ = 0, height_ = 0;
  bool is_cbf_ = false;

  /// Unpacking gzip or bzip2 costs more than all else, so files are kept unpacked up to a limit.
  mutable std::mutex mutex_;
  mutable std::map<int, Bytes> unpacked_;
  mutable size_t unpacked_size_ = 0;
  size_t most_unpacked_;
};

}  // namespace harker
