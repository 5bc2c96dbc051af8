#pragma once

#include "harker/mr/molecular_transform.h"

namespace harker {

/// How well a model stands for a share of the crystal: sigma-A is amplitude exp(-b s^2 / 4), less
/// what the solvent takes at low resolution.
struct ModelQuality {
  double amplitude = 0, b = 0;

  static ModelQuality of(double share, double error) {
    return {std::sqrt(share), 8 * kPi * kPi / 3 * square(error)};
  }
  double at(double s2) const { return amplitude * std::exp(-b * s2 / 4); }
};

/// A rigid model to be placed, in a frame of its own: about its centre, along its principal axes.
class Component {
 public:
  Component(const Model& model, double identity, const Scattering& scattering);

  const Model& model() const { return model_; }
  /// From its own frame to the one that it came in.
  const Operation& given_pose() const { return given_pose_; }
  /// A point for each residue, for the packing.
  const std::vector<Vec3>& trace() const { return trace_; }
  /// The mean squares of the coordinates.
  const Vec3& spread() const { return spread_; }
  /// Of a ball with the same radius of gyration.
  double radius() const { return std::sqrt((spread_.x + spread_.y + spread_.z + 1) * 5 / 3); }
  double volume() const { return volume_; }
  double error() const { return error_; }
  double finest_resolution() const { return finest_; }

  /// Makes the transform reach this resolution.
  void prepare(double d_min);
  const MolecularTransform& transform() const { return *transform_; }

 private:
  Model model_;
  double identity_;
  Scattering scattering_;
  Operation given_pose_;
  std::vector<Vec3> trace_;
  Vec3 spread_;
  double volume_, error_, finest_ = 0;
  std::shared_ptr<const MolecularTransform> transform_;
};

/// One copy of a component in the crystal.
struct Part {
  Component* component = nullptr;
  Operation pose{Mat3::identity(), {}};
  ModelQuality quality;
};

}  // namespace harker
