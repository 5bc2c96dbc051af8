#pragma once

#include <memory>
#include <vector>

#include "harker/core/random.h"
#include "harker/experiment/experiment.h"
#include "harker/experiment/frame.h"
#include "harker/simulate/flaws.h"
#include "harker/simulate/simulated_structure.h"

namespace harker {

struct SimulationOptions {
  /// Seeds the intensities; sweeps with the same seed are of the same structure.
  uint64_t structure_seed = 1;
  /// Seeds the orientation and the noise.
  uint64_t seed = 1;
  Cell cell{58, 58, 38, 90, 90, 90};
  SpaceGroup group = SpaceGroup::named("P 43 21 2").value_or(SpaceGroup());
  /// The resolution at the detector's edge, which sets its distance.
  double d_min = 2;
  double wavelength = 1;
  /// The detector is a square of two modules with a gap between them.
  int pixels = 768;
  int frames = 120;
  /// In degrees: the oscillation width, the standard deviations of the mosaic spread and of the
  /// beam's divergence, and the crystal's slippage over the whole scan.
  double width = 0.5, mosaicity = 0.06, divergence = 0.03, drift = 0.05;
  /// The mean photons in a reflection at low resolution, and in a background pixel.
  double photons = 150, background = 0.5;
  /// With a width of 0 the frames are stills, of which this fraction have `crystals` crystals.
  double hit_rate = 0.7;
  int crystals = 1;
  /// The detector's gain, in ADU for each photon.
  int gain = 1;
  /// The atoms of the molecule that add_structure invents, and its copies in the asymmetric unit.
  int atoms = 0, copies = 1;
  /// The occupancy of its ligand.
  double ligand = 1;
  /// Without a structure, the intensities are drawn from the Wilson distribution.
  std::shared_ptr<const SimulatedStructure> structure;
  SimulatedFlaws flaws;

  /// Invents a structure with intensities to `reach` angstroms, and enlarges `cell` if need be.
  void add_structure(double reach);
};

/// A sweep whose intensities are known. Every photon is traced from its own mosaic block and
/// incident ray to its own depth in the sensor. The crystal slips, decays and absorbs.
class SimulatedSweep : public FrameSource {
 public:
  explicit SimulatedSweep(const SimulationOptions& options);

  /// The true experiment, with its crystal.
  const Experiment& experiment() const { return experiment_; }
  /// What a header would say: no crystal, and the beam centre and the distance a little off.
  Experiment header() const;
  double true_intensity(const Miller& hkl) const;

  /// The orientation matrices of a still's crystals, in the laboratory; none if it is blank.
  std::vector<ReciprocalBasis> crystals_of_still(int number) const;

  PixelMask mask() const override;
  void read(int number, Frame& frame) const override;

 private:
  struct Photon {
    uint32_t frame = 0, pixel = 0;
  };
  void trace(const Crystal& crystal, double fraction, const Miller& hkl,
             std::vector<Photon>& photons) const;
  /// The pixel that each diffracted photon of a still reaches.
  std::vector<uint32_t> trace_still(int number) const;
  std::optional<uint32_t> pixel_reached(const Vec3& ray, Random& random,
                                        const Vec3& origin = {}) const;
  /// What a pixel gets of the background, and of each diffracted photon.
  std::pair<double, double> exposure(int number, size_t pixel) const;

  SimulationOptions options_;
  Experiment experiment_;
  /// One reflection of each Friedel pair that can reach the detector.
  std::vector<Miller> half_sphere_;
  /// The attenuation coefficient between the crystal and the detector, in 1/mm.
  double air_mu_;
  /// For each frame, the pixels that photons reached.
  std::vector<std::vector<uint32_t>> hits_;
  /// For each pixel, the mean background.
  std::vector<float> background_;
};

}  // namespace harker
