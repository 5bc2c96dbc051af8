// The log-likelihood gain (LLG) of placed and moving models, over the Wilson distribution.
#pragma once

#include "harker/mr/mate_loops.h"
#include "harker/mr/search_data.h"

namespace harker {

/// exp(2 pi i cycles) from a table, accurate to 1e-5.
class UnitCircle {
 public:
  UnitCircle();
  Phasor operator()(double cycles) const {
    // Adding this rounds to a whole number, and leaves that in the low bits.
    constexpr double kRounding = 0x1.8p52;
    const double steps = cycles * kSteps, shifted = steps + kRounding;
    const auto rest = static_cast<float>((steps - (shifted - kRounding)) * (2 * kPi / kSteps));
    return times(points_[std::bit_cast<uint64_t>(shifted) % kSteps], {1, rest});
  }

 private:
  static constexpr int kSteps = 1024;
  std::array<Phasor, kSteps> points_;
};

/// For each reflection, the sums over the placed copies of sigma-A E_calc and of sigma-A^2.
struct PartialStructure {
  std::vector<Phasor> factors;
  std::vector<double> sigma_a2;
};

/// The data to one resolution and in one space group, against which placements are scored.
class LikelihoodTarget {
 public:
  LikelihoodTarget(const SearchData& data, const SpaceGroup& group, double d_min);

  const UnitCell& crystal() const { return crystal_; }
  std::span<const SearchReflection> rows() const { return rows_; }
  double d_min() const { return d_min_; }
  size_t operations() const { return crystal_.operations().size(); }

  /// A reflection under one symmetry operation. A molecule with transform T, at position x, adds
  /// T(s) exp(2 pi i (s.x + cycles)) to the structure factor.
  struct Mate {
    Vec3 s;
    double cycles = 0;
  };
  std::span<const Mate> mates(size_t row) const {
    return std::span(mates_).subspan(row * operations(), operations());
  }
  Phasor phase(const Mate& mate, const Vec3& position) const {
    return circle_(mate.s.dot(position) + mate.cycles);
  }

  /// The rows' scattering vectors, kMateBlock at a time.
  std::span<const VectorBlock> blocks() const { return blocks_; }
  std::vector<MoleculeImage> images_of(const Operation& pose) const;

  PartialStructure partial_structure(std::span<const ModelCopy> copies) const;
  double llg_of(const PartialStructure& fixed) const;

 private:
  UnitCell crystal_;
  std::span<const SearchReflection> rows_;
  double d_min_;
  UnsetVector<Mate> mates_;
  std::vector<VectorBlock> blocks_;
  UnitCircle circle_;
};

/// The model being searched for: one copy of a component, or a tNCS pair in one orientation.
class MovingModel {
 public:
  MovingModel(const LikelihoodTarget& target, const PartialStructure& fixed, const ModelCopy& copy,
              std::vector<Vec3> offsets);

  const LikelihoodTarget& target() const { return target_; }
  const Component& component() const { return *copy_.component; }
  std::vector<ModelCopy> copies_at(const Operation& pose) const;

  /// Each reflection's and mate's term of sigma-A E_calc, with the model centred on the origin.
  std::vector<Phasor> terms(const Mat3& orientation) const;
  /// The LLG with the model at a position.
  double translation_llg(std::span<const Phasor> terms, const Vec3& position) const;
  /// The LLG with the position unknown (Storoni, McCoy and Read 2004, Acta Cryst. D60, 432).
  double rotation_llg(std::span<const Phasor> terms) const;
  /// The coefficients of the observed Patterson function: for each reflection, the derivative of
  /// rotation_llg by the model's intensity, at its mean.
  std::vector<double> rotation_weights() const;

  const Phasor& fixed_e(size_t row) const { return fixed_.factors[row]; }
  bool has_fixed() const { return fixed_.sigma_a2.front() > 0; }
  /// The sum of sigma-A^2 over the placed and the moving copies.
  double sigma_a2(size_t row) const { return sigma_a2_[row]; }

 private:
  const LikelihoodTarget& target_;
  const PartialStructure& fixed_;
  ModelCopy copy_;
  std::vector<Vec3> offsets_;
  std::vector<double> sigma_a2_;
  /// For each mate, the factor on the transform: sigma-A, the normalisation and the phase shifts.
  std::vector<Phasor> factors_;
};

}  // namespace harker
