// What the report's page shows beside its figures.
#pragma once

#include "harker/experiment/reflections.h"
#include "harker/experiment/still_source.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/model/blobs.h"
#include "harker/stills/still.h"

namespace harker {

struct FramePicture {
  /// Of a frame that has many spots; empty if it cannot be read.
  static std::optional<FramePicture> of(const Sweep& sweep, size_t place, const SweepFrames& frames,
                                        const PixelMask& mask);
  /// Of a hit, with its crystals' predictions.
  static std::optional<FramePicture> of(const StillSet& set, const PixelMask& mask, const Hit& hit,
                                        std::span<const StillCrystal> crystals);
  /// With nothing drawn over it.
  static FramePicture of(const Frame& frame, const PixelMask& mask, const Panel& panel);
  void add_predictions(const Sweep& own);

  size_t sweep = 0;
  int number = 0, width = 0, height = 0;
  /// The frame's pixels along each side of the image's.
  int binning = 1;
  Bytes png;
  /// In the frame's pixels.
  std::vector<Pixels> spots, predictions;
};

struct BlobPicture {
  /// Of the first few.
  static std::vector<BlobPicture> of(std::span<const Blob> blobs, const Grid3& difference,
                                     const Model& model);

  static constexpr int kSide = 27;
  static constexpr double kStep = 0.6;
  /// The map in a cube about the blob, x fastest, in tenths of its r.m.s.
  std::vector<int> heights;
  struct Atom {
    /// From the blob.
    Vec3 position;
    int element = 0;
    /// Its residue's, for one atom of each.
    std::string label;
  };
  std::vector<Atom> atoms;
};

struct Pictures {
  std::optional<FramePicture> frame;
  std::vector<BlobPicture> blobs;
};

}  // namespace harker
