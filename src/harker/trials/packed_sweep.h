#pragma once

#include "harker/device/trial.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/codecs/pixel_storage.h"
#include "harker/simulate/simulated_sweep.h"

namespace harker {

/// A simulated sweep that is held in memory in bitshuffle-LZ4, so that a trial covers the
/// unpacking. Its first few frames are repeated, since simulating takes far longer than processing.
class PackedSweep : public FrameSource {
 public:
  static std::shared_ptr<const PackedSweep> of(TrialSize size);
  /// The size of a pixel is in bytes.
  PackedSweep(const SimulationOptions& options, size_t pixel_size);

  const Experiment& experiment() const { return experiment_; }
  PixelMask mask() const override { return mask_; }
  void read(int number, Frame& frame) const override;
  void send(int number, DeviceFrame& frame) const override;
  std::unique_ptr<PixelStream> stream(int number, std::vector<uint8_t>& scratch) const override;

 private:
  ByteSpan chunk(int number) const { return chunks_[(number - 1) % chunks_.size()]; }

  Experiment experiment_;
  PixelMask mask_;
  PixelStorage storage_;
  std::vector<Bytes> chunks_;
};

}  // namespace harker
