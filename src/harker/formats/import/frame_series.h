#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "harker/formats/images/frame_template.h"
#include "harker/formats/import/image_formats.h"

namespace harker {

/// The frames of a sweep that has one file for each.
class FrameSeries : public FrameSource {
 public:
  /// The first readable frame in the range gives the size and the format. Throws an InputError if
  /// there is none.
  FrameSeries(FrameTemplate names, const FrameRange& range);

  /// What the format's reader adds to every pixel.
  int added_pedestal() const { return added_pedestal_; }
  PixelMask mask() const override { return {width_, height_}; }
  void read(int number, Frame& frame) const override;
  std::unique_ptr<PixelStream> stream(int number, Bytes& scratch) const override;

 private:
  /// The frame's file, decompressed: in the scratch space, or from the cache.
  ByteSpan content_of(int number, Bytes& scratch) const;

  FrameTemplate names_;
  const ImageFormat* format_ = nullptr;
  int width_ = 0, height_ = 0, added_pedestal_ = 0;

  mutable std::mutex mutex_;
  mutable std::map<int, Bytes> cache_;
  mutable size_t cache_size_ = 0;
  size_t cache_limit_;
};

}  // namespace harker
