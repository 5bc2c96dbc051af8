// From the peaks of a map in one space group to a refined model.
#pragma once

#include "harker/model/blobs.h"
#include "harker/molecule/assignment.h"
#include "harker/molecule/least_squares.h"

namespace harker {

class MoleculeBuilder {
 public:
  MoleculeBuilder(const MoleculeData& data, const std::vector<int>& elements,
                  const SpaceGroup& group, Accelerator* accelerator);

  /// Makes isotropic atoms of the peaks, and completes them from difference maps.
  void start(std::span<const MapPeak> peaks);
  /// Goes on to anisotropic atoms, hydrogens, extinction and weights.
  void finish();
  /// Refines against all the data, which may go further than those that it was built with.
  void polish(const MoleculeData& all);

  const Molecule& molecule() const { return molecule_; }
  const MoleculeFit& fit() const { return fit_; }
  double r1() const;

 private:
  bool add_site(const Vec3& position, double b_iso, double occupancy, size_t last);
  double median_b() const;
  double heaviness() const;
  void reassign(bool is_scaled);
  bool add_peaks();
  void renew_hydrogens();

  Probe probe_;
  bool has_hydrogen_;
  Accelerator* accelerator_;
  MoleculeFit fit_;
  ElementChoice choice_;
  Molecule molecule_;
};

}  // namespace harker
