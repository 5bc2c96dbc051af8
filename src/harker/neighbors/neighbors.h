// Neighbour lists under periodic boundary conditions: the k nearest neighbours, or all pairs within
// a cut-off, optionally as a Verlet list. The cut-off may exceed half the cell. The CPU uses a cell
// list and a device a bounding volume hierarchy; both are exact, and give the same bits.
//
// This header is installed, and docs/periodic.md is its manual. tests/neighbors/neighbors_test.cpp
// compares every back end with brute force.
#pragma once

#include <cstdint>

#include "harker/periodic/frames.h"

namespace harker {

/// One neighbour of atom i. With r and the cell as the caller gave them, the vector to it is
///   r[index] + shift[0] a + shift[1] b + shift[2] c - r[i].
struct Neighbor {
  /// Rounded to 36 significant bits, so that the equal distances of a perfect lattice tie.
  double distance;
  /// Counted from 0 within the frame.
  int32_t index;
  std::array<int32_t, 3> shift;
};

/// A neighbour list in compressed sparse rows: one row for each atom, frame after frame, sorted by
/// distance, then index, then shift. The search owns the arrays, which last until its next start().
struct NeighborRows {
  /// Row n is entries[starts[n]] up to, but not including, entries[starts[n + 1]].
  Array<const int64_t> starts;
  Array<const Neighbor> entries;
  /// True if the Verlet list of an earlier call was kept; see PairOptions::skin.
  bool is_reused = false;
};

struct SearchOptions {
  /// Empty, or one value for each atom of a frame. Atoms with 0 neither have nor are neighbours.
  Array<const uint8_t> mask;
  /// The bin width of the CPU's cell list, or 0 to have it chosen. It changes only the speed.
  double bin_size = 0;
  /// Leaves the list in device memory, and skips the copy to the host.
  bool keep_on_device = false;
};

/// Asks for each atom's k nearest other atoms, each at its minimum image. Every row has k entries;
/// missing neighbours have the index -1 and an infinite distance.
struct NearestOptions {
  int k = 0;
  SearchOptions search;
};

/// Asks for every periodic image with distance < cutoff, an atom's own images included.
struct PairOptions {
  double cutoff = 0;
  /// A half list has each pair once, in the row of its lower index. Of an atom's own images it has
  /// those whose first non-zero shift is positive.
  bool half = false;
  /// The Verlet skin. The list reaches to cutoff + skin, so skip the entries beyond the cut-off.
  /// Calls with the same options keep the list, with new distances but in the old order, until an
  /// atom has moved by half the skin (less if the cell deforms). Wrapping counts as a move.
  double skin = 0;
  SearchOptions search;
};

/// Keep one for a whole run: it reuses its workspace. Only one thread may use it at a time. Bad
/// input throws InputError. If the device fails, the CPU redoes the call and warning() says so; but
/// if any array is in that device's memory, the call throws DeviceFault.
class NeighborSearch {
 public:
  explicit NeighborSearch(const Execution& execution = {});
  explicit NeighborSearch(std::shared_ptr<Engine> engine);
  NeighborSearch(NeighborSearch&&) noexcept;
  NeighborSearch& operator=(NeighborSearch&&) noexcept;
  ~NeighborSearch();

  /// Searches and waits. Options is NearestOptions or PairOptions.
  template <class Real, class Options>
  NeighborRows find(const Frames<Real>& frames, const Options& options) {
    start(frames, options);
    return finish();
  }

  /// Searches a batch of unequal structures on the CPU, as a data loader needs. Rows, indices and
  /// the mask count through all its atoms. There is no Verlet list, and nothing stays on a device.
  template <class Real>
  NeighborRows find_in_batch(const Structures<Real>& structures, const NearestOptions& options);
  template <class Real>
  NeighborRows find_in_batch(const Structures<Real>& structures, const PairOptions& options);

  /// The vector (x, y, z) from each row's atom to each entry of the last finished list, or zeros
  /// for a missing neighbour. It lies where the list does, and lasts as long. The search's input
  /// must still be unchanged.
  Array<const double> vectors();

  /// Starts a search, whose input must stay unchanged until finish(). The CPU does it at once. A
  /// device returns early, though for pairs the host first waits until they have been counted.
  template <class Real>
  void start(const Frames<Real>& frames, const NearestOptions& options);
  template <class Real>
  void start(const Frames<Real>& frames, const PairOptions& options);
  /// Polls without blocking.
  bool is_done();
  /// Without waiting, the arrays of a keep_on_device search, for later kernels in the same stream.
  NeighborRows queued() const;
  /// Waits for the list. Bad input that only a kernel can see is reported here at the latest.
  NeighborRows finish();

  /// Where the last search ran: "cpu", "cuda" or "opencl".
  std::string device() const;
  /// Says how the device failed; empty if it has not.
  std::string warning() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace harker
