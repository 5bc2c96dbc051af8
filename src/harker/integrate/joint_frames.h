// The slices of every lattice and domain on each frame, with the pixels that they share.
#pragma once

#include <memory>

#include "harker/core/memory.h"
#include "harker/core/parallel.h"
#include "harker/integrate/integration_input.h"
#include "harker/integrate/slice_reader.h"

namespace harker {

/// One domain's part of a reflection. A whole crystal's reflection has one source.
struct SpotSource {
  Prediction predicted;
  /// The reflection, counted through all lattices and on through those that only a weaker domain
  /// brings into the scan.
  uint32_t unknown = 0;
  /// The domain, counted through all lattices.
  uint32_t domain = 0;
  PeakRegion region;
  Pixels extra_drift;
  /// As straight_drift().
  std::optional<Pixels> drift;
  bool is_on_ring = false;
};

struct JointSources {
  std::vector<SpotSource> sources;
  size_t unknowns = 0;
  /// Each domain's fraction of its lattice; and each lattice's first domain, and then their number.
  std::vector<double> fractions;
  std::vector<uint32_t> first_domains{0};

  JointSources(const IntegrationInput& input, const std::vector<std::vector<Reflection>>& lattices);
};

struct JointFrame {
  /// Whose a slice is, as in SpotSource, with the centre of that source.
  struct Owner {
    uint32_t unknown = 0;
    uint16_t domain = 0, panel = 0;
    float x = 0, y = 0;
  };

  /// A slice's partiality is that of its domain alone.
  std::vector<ShoeboxSlice> slices;
  std::vector<Owner> owners;
  /// The slices whose peak boxes meet that of slice n are neighbors[first_neighbors[n]...].
  std::vector<uint32_t> first_neighbors, neighbors;
  /// Holds the slices' values, unless the frame is one that is kept.
  Scratch<float> values;

  std::span<const uint32_t> neighbors_of(size_t n) const {
    return std::span(neighbors).subspan(first_neighbors[n],
                                        first_neighbors[n + 1] - first_neighbors[n]);
  }
};

/// Reads frames, and keeps as many as the memory allows for the fit's later cycles.
class JointFrames {
 public:
  /// The sources must outlive it.
  JointFrames(const IntegrationInput& input, const std::vector<SpotSource>& sources);

  /// It has no slices if the frame cannot be read. Threads may ask for different frames at once.
  std::shared_ptr<const JointFrame> get(int number, bool needs_background);

 private:
  struct Workspace {
    FrameBand band;
    SliceReader reader;
    std::vector<PlacedSlice> placed;
  };
  void read(int number, bool needs_background, float* next, JointFrame& frame);
  void find_neighbors(JointFrame& frame) const;

  const IntegrationInput& input_;
  const std::vector<SpotSource>& sources_;
  PartialPredictor partials_;
  MaskRuns mask_;
  std::vector<std::vector<uint32_t>> on_frame_;
  /// Where each frame's values start, with a vector's padding after each. One block for all the
  /// frames that are kept gets huge pages.
  std::vector<size_t> first_floats_;
  Scratch<float> kept_values_;
  /// The first so many frames are kept.
  std::vector<std::shared_ptr<const JointFrame>> kept_;
  WorkspacePool<Workspace> pool_;
  WorkspacePool<JointFrame> spare_frames_;
};

}  // namespace harker
