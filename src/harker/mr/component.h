#pragma once

#include "harker/mr/molecular_transform.h"

namespace harker {

/// sigma-A = scale exp(-falloff s^2 / 4), with s = 1/d and `falloff` in square angstroms (Read
/// 1986, Acta Cryst. A42, 140). The factor for bulk solvent is in SearchReflection::d_factor.
struct SigmaACurve {
  double scale = 0, falloff = 0;

  /// The curve for a model with this fraction of the scattering and this r.m.s.d. in angstroms.
  static SigmaACurve of(double fraction, double rmsd) {
    return {std::sqrt(fraction), 8 * kPi * kPi / 3 * square(rmsd)};
  }
  double at(double s2) const { return scale * std::exp(-falloff * s2 / 4); }
};

/// A rigid search model in a frame of its own: centred on the origin, along its principal axes.
class Component {
 public:
  Component(const Model& given, double identity, const Scattering& scattering,
            std::span<const Model> ensemble = {});

  /// The radius of a uniform sphere with the same radius of gyration.
  double radius() const { return std::sqrt((spread.x + spread.y + spread.z + 1) * 5 / 3); }
  /// Calculates the transform to this resolution, unless it reaches that already.
  void prepare(double d_min);
  double identity() const { return identity_; }
  const MolecularTransform& transform() const { return *transform_; }

  Model model;
  /// The operation from the component's own frame to that of the input model.
  Operation given_pose;
  /// The points of the packing test: CA of each amino acid, and P, C4' and C2 of each nucleotide.
  std::vector<Vec3> trace;
  /// <x^2>, <y^2> and <z^2> over the atoms, in square angstroms.
  Vec3 spread;
  double volume, finest_resolution = 0;
  /// The r.m.s.d. from the crystal's molecule that the sequence identity predicts.
  double rmsd;

 private:
  /// The other members of an ensemble, in the component's frame.
  std::vector<Model> ensemble_;
  double identity_;
  Scattering scattering_;
  std::shared_ptr<const MolecularTransform> transform_;
};

/// One copy of a component in the crystal.
struct ModelCopy {
  Component* component = nullptr;
  Operation pose{Mat3::identity(), {}};
  SigmaACurve sigma_a;
};

}  // namespace harker
