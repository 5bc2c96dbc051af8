// Finds atoms from amplitudes alone, by recycling between a map and its Fourier terms: peaks are
// kept in the one, and the observed amplitudes imposed on the other (Sheldrick 2015, Acta Cryst.
// A71, 3; Schneider and Sheldrick 2002, D58, 1772). It serves small molecules in P 1, and anomalous
// substructures in their space group.
#pragma once

#include "harker/core/random.h"
#include "harker/model/blobs.h"

namespace harker {

struct DualSpaceProblem {
  struct Reflection {
    Vec3 s;
    /// The normalised amplitude, or NaN if it was not measured and is to follow the map.
    double e = 0;
    /// The factor on E in the maps, which falls with resolution to keep ripples down.
    double falloff = 1;
    /// The reflections that it stands for in a Fourier sum: 2 / epsilon, or half that if centric.
    double multiplicity = 2;
  };

  /// The grid must obey the symmetry, whose cell is not used.
  GridLayout layout;
  UnitCell symmetry{Cell()};
  /// From low resolution to high.
  std::vector<Reflection> reflections;
  /// The number of unique peaks that are kept.
  size_t peaks = 0;
  /// How far each cycle overshoots: its terms are Eo + (overshoot) (Eo - Ec).
  double overshoot = 2;
  /// The most that a peak may count over one a third down the list. Without a limit, the search can
  /// end in one huge atom.
  double contrast = 1e6;
  /// Whether to pass over peaks on symmetry axes, where noise piles up.
  bool avoids_axes = false;

  /// The same problem with the amplitudes dealt out anew among neighbours in resolution, which
  /// belongs to no structure.
  DualSpaceProblem shuffled() const;
};

struct DualSpaceTrial {
  /// The correlation of the observed E with that of the peaks.
  double cc = -1;
  /// The observed amplitudes, times their falloff, with the phases of the peaks.
  std::vector<Complex> terms;
  std::vector<MapPeak> peaks;
};

class DualSpaceSearch {
 public:
  explicit DualSpaceSearch(DualSpaceProblem problem);

  /// Starts from a vector of the Patterson function that the seed picks.
  DualSpaceTrial trial(uint64_t seed, int cycles) const;
  /// Starts from given terms, and omits no peaks.
  DualSpaceTrial improved(std::vector<Complex> terms, int cycles) const;
  /// The trials of the seeds from `first` on, side by side.
  std::vector<DualSpaceTrial> trials(uint64_t first, size_t count, int cycles) const;

 private:
  struct Workspace {
    Grid3 map, masked;
  };
  std::vector<Complex> start_from_patterson(Workspace& work, Random& random) const;
  void synthesise(std::vector<Complex> terms, Grid3& map) const;
  int copies_at(const Vec3& point) const;
  void keep_peaks(Workspace& work, std::span<const MapPeak> peaks) const;
  double impose_amplitudes(std::vector<Complex>& terms, double overshoot) const;
  DualSpaceTrial recycle(std::vector<Complex> terms, int cycles, Workspace& work,
                         Random* random) const;

  DualSpaceProblem problem_;
  ReflectionTransform transform_;
  double d_min_;
  Grid3 patterson_;
  std::vector<MapPeak> vectors_;
};

}  // namespace harker
