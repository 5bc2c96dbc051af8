// Exact neighbours in a periodic cell. This header is installed; docs/periodic.md is its manual.
// tests/neighbors_test.cpp holds every back end to brute force.
#pragma once

#include <cstdint>

#include "harker/periodic/frames.h"

namespace harker {

/// The vector from atom i to this neighbour is r[index] + shift . (a, b, c) - r[i].
struct Neighbor {
  /// Rounded to 36 bits, so that the equal distances of a perfect lattice tie.
  double distance;
  int32_t index;
  std::array<int32_t, 3> shift;
};

/// One row for each atom, frame after frame, sorted by distance, then index, then shift. The arrays
/// belong to the search, and last until its next call.
struct NeighborRows {
  /// Row n is the entries from starts[n] up to starts[n + 1].
  Array<const int64_t> starts;
  Array<const Neighbor> entries;
  /// Whether these are an earlier call's pairs; see PairOptions::skin.
  bool is_reused = false;
};

struct SearchOptions {
  /// One value for each atom of a frame; those with 0 neither have nor are neighbours.
  Array<const uint8_t> mask;
  /// The width of the CPU's bins, or 0 to have it chosen. It changes only the speed.
  double bin_size = 0;
  /// Whether the rows stay in the device's memory.
  bool keep_on_device = false;
};

/// Each atom's k nearest other atoms, each at its nearest image. A row with fewer is padded with
/// the index -1 and an infinite distance.
struct NearestOptions {
  int k = 0;
  SearchOptions search;
};

/// Every image of every atom that is nearer than the cut-off, an atom's own included.
struct PairOptions {
  double cutoff = 0;
  /// Whether each pair comes once: in the row of its lower index, or with its positive shift.
  bool half = false;
  /// With a skin the list reaches that much further, and later calls keep it for as long as it must
  /// still hold every pair within the cut-off. They update its distances, but not its order.
  double skin = 0;
  SearchOptions search;
};

/// Keeps its workspace from call to call. For one thread at a time. Bad input is an InputError. If
/// a device fails the CPU takes over; with arrays in that device's memory it is a DeviceFault.
class NeighborSearch {
 public:
  explicit NeighborSearch(const Execution& execution = {});
  explicit NeighborSearch(std::shared_ptr<Engine> engine);
  NeighborSearch(NeighborSearch&&) noexcept;
  NeighborSearch& operator=(NeighborSearch&&) noexcept;
  ~NeighborSearch();

  template <class Real, class Options>
  NeighborRows find(const Frames<Real>& frames, const Options& options) {
    start(frames, options);
    return finish();
  }

  /// On a device these return before it is done, though pairs wait until they have been counted.
  /// The input must stay as it is until finish().
  template <class Real>
  void start(const Frames<Real>& frames, const NearestOptions& options);
  template <class Real>
  void start(const Frames<Real>& frames, const PairOptions& options);
  bool is_done();
  /// Rows that are kept on the device, without waiting: for work that follows in the same stream.
  NeighborRows queued() const;
  NeighborRows finish();

  /// "cpu", "cuda" or "opencl", for the last call.
  std::string device() const;
  /// Empty unless the device has failed.
  std::string warning() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace harker
