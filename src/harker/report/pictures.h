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
  /// Shows the sweep's frame that has the most spots. Empty if that cannot be read.
  static std::optional<FramePicture> of(const Sweep& sweep, size_t position,
                                        const SweepFrames& frames, const PixelMask& mask);
  /// Shows a still, with its spots and its crystals' predictions.
  static std::optional<FramePicture> of(const StillSet& set, const PixelMask& mask, const Hit& hit,
                                        std::span<const StillCrystal> crystals);
  /// Shows the frame's pixels alone.
  static FramePicture of(const Frame& frame, const PixelMask& mask, const Panel& panel);
  void add_predictions(const Sweep& own);

  /// The position of the sweep, or of the set of stills, among all that were given.
  size_t sweep = 0;
  int number = 0, width = 0, height = 0;
  /// Each pixel of the PNG stands for binning x binning pixels of the frame.
  int binning = 1;
  Bytes png;
  /// The marks' positions, in pixels of the frame.
  std::vector<Pixels> spots, predictions;
};

struct BlobPicture {
  /// Shows the difference map about each of the strongest few blobs.
  static std::vector<BlobPicture> of(std::span<const Blob> blobs, const Grid3& difference,
                                     const Model& model);

  /// The cube has kSide points along each edge, kStep angstroms apart.
  static constexpr int kSide = 27;
  static constexpr double kStep = 0.6;
  /// The map in a cube about the blob, x fastest, in tenths of its r.m.s.
  std::vector<int> heights;
  struct Atom {
    /// The offset from the blob's centre, in angstroms.
    Vec3 position;
    int element = 0;
    /// The residue's name and number, on one atom of each residue near the blob.
    std::string label;
  };
  std::vector<Atom> atoms;
};

struct Pictures {
  std::optional<FramePicture> frame;
  std::vector<BlobPicture> blobs;
};

}  // namespace harker
