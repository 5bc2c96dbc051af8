#pragma once

#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"

namespace harker {

/// The frames of a sweep's files.
class StoredFrames : public FrameSource {
 public:
  /// Whether the files' pixel type can hold values below zero.
  virtual bool may_be_negative() const = 0;
  /// The first and the last frame that exist; an empty range if none does.
  virtual FrameRange on_disk() const = 0;
  /// Sets PixelStorage::lowest. It must not be called while frames are being read.
  void set_lowest(int value) { lowest_ = value; }

 protected:
  int lowest() const { return lowest_; }

 private:
  int lowest_ = 0;
};

}  // namespace harker
