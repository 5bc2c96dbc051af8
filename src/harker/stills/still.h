// What is kept of a still: its spots, and its crystals with their observations.
#pragma once

#include <string>
#include <vector>

#include "harker/crystal/miller.h"
#include "harker/experiment/detector.h"
#include "harker/stills/rocking.h"

namespace harker {

struct StillSpot {
  int32_t panel = 0;
  /// The centroid, in pixels.
  float x = 0, y = 0;
  /// The summed intensity above the background, and its error, in ADU.
  float intensity = 0, sigma = 0;
  /// The counts' second moments about the centroid, in square pixels.
  float xx = 0, xy = 0, yy = 0;
  /// The bounds of its strong pixels.
  Rectangle area;

  Pixels centroid() const { return {x, y}; }
};

/// A hit of the sample that calibrates a run.
struct SampleFrame {
  int32_t number = 0;
  Vec3 s0;
  std::vector<StillSpot> spots;
};

/// The part of one reflection that a still recorded.
struct StillObservation {
  int16_t h = 0, k = 0, l = 0;
  uint16_t panel = 0;
  /// The predicted position, in pixels.
  float x = 0, y = 0;
  /// The profile-fitted intensity in photons or electrons, with no correction.
  float counts = 0;
  /// The variance that `counts` would have without the reflection, and the background for each
  /// pixel.
  float background_variance = 0, background = 0;
  /// The factor that corrects for polarization, the sensor's efficiency and the gas in the path.
  float correction = 1;

  Miller hkl() const { return {h, k, l}; }
  void set_hkl(const Miller& m) {
    h = static_cast<int16_t>(m.h);
    k = static_cast<int16_t>(m.k);
    l = static_cast<int16_t>(m.l);
  }
  double variance() const { return background_variance + std::max(counts, 0.0F); }
};

struct StillCrystal {
  /// Its run of stills, and its frame there.
  int32_t set = 0, frame = 0;
  /// The incident wave vector.
  Vec3 s0;
  /// The UB matrix, in the laboratory.
  ReciprocalBasis basis;
  Rocking rocking;
  /// The number of spots that it indexes, and their r.m.s.d. from its predictions, in pixels.
  int32_t spots = 0;
  double rmsd = 0;
  std::vector<StillObservation> observations;

  /// The change must keep every reflection, as one from a primitive cell does.
  void change_basis(const BasisChange& change) {
    basis = change.apply(basis);
    for (StillObservation& o : observations) o.set_hkl(change.apply(o.hkl()).value_or(Miller{}));
  }
};

/// A frame with enough spots to index.
struct Hit {
  int32_t set = 0, frame = 0;
  double wavelength = 0;
  std::vector<StillSpot> spots;
  /// The name of the indexer that found its first crystal; empty if it has none.
  std::string indexer;
};

/// The hits and crystals of some frames, in their order. Blank frames are only counted.
struct IntegratedStills {
  uint64_t frames = 0;
  std::vector<Hit> hits;
  std::vector<StillCrystal> crystals;
  /// How many frames could not be read, and the causes of the first kMaxFaults.
  uint64_t unreadable = 0;
  std::vector<std::string> faults;
  static constexpr size_t kMaxFaults = 1000;
  /// For each frame a checksum of some of its pixels, or 0 if it could not be read; and a checksum
  /// of the sizes and times of the frames' files. A resumed run knows its input by them.
  std::vector<uint32_t> frame_marks;
  uint64_t file_mark = 0;

  void append(IntegratedStills&& later) {
    frames += later.frames;
    unreadable += later.unreadable;
    std::ranges::move(later.hits, std::back_inserter(hits));
    std::ranges::move(later.crystals, std::back_inserter(crystals));
    std::ranges::move(later.faults, std::back_inserter(faults));
    frame_marks.insert(frame_marks.end(), later.frame_marks.begin(), later.frame_marks.end());
    faults.resize(std::min(faults.size(), kMaxFaults));
  }
};

}  // namespace harker
