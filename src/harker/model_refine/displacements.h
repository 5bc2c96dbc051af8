// Atomic displacement parameters (ADPs): their parameterisation and their restraints.
#pragma once

#include "harker/restraints/stereochemistry.h"

namespace harker {

enum class AdpModel : uint8_t { isotropic, tls, anisotropic };
inline constexpr std::array kAdpModelNames{"isotropic", "tls", "anisotropic"};

/// The coordinates of a traceless symmetric tensor in an orthonormal basis.
using Deviator = std::array<double, 5>;
Deviator deviator_of(const Mat3& tensor);
Mat3 tensor_of(std::span<const double> deviator);

/// A rigid body's translation, libration and screw motion (Schomaker and Trueblood 1968, Acta
/// Cryst. B24, 63). It sets the anisotropy of its atoms, and each keeps its own isotropic B.
struct TlsGroup {
  static constexpr size_t kParameters = 19;

  /// The groups of a model: one for each polymer's domain of some size.
  static std::vector<TlsGroup> of(const Model& model);

  /// The anisotropy that each parameter gives an atom here.
  std::array<Deviator, kParameters> design(const Vec3& position) const;
  /// 8 pi^2 times T without its trace (A^2), L (rad^2) and S (A rad).
  struct Tensors {
    Mat3 t, l, s;
  };
  Tensors tensors() const;
  /// The whole B tensor that the tensors give an atom here.
  Mat3 b_tensor(const Vec3& position) const;

  struct Range {
    std::string chain;
    int first, last;
  };
  std::vector<Range> ranges;
  bool contains(const Residue& residue) const;
  Vec3 origin;
  /// The radius of gyration, which is the unit of length in the parameters: all are then in A^2.
  double radius = 1;
  std::array<double, kParameters> parameters{};
};

/// The restraints on ADPs, as rows that are linear in the parameters: for each atom its B and, if
/// `is_anisotropic`, then its deviator. Their sigmas are proportional to the present B factors.
SparseRows<double> adp_restraints(std::span<const Atom> atoms, const Stereochemistry& geometry,
                                  bool is_anisotropic);

}  // namespace harker
