// The log-likelihood gain (LLG) of placed and moving models, over the Wilson distribution.
#pragma once

#include "harker/mr/block_rice.h"
#include "harker/mr/search_data.h"

namespace harker {

/// For each reflection, the sums over the placed copies of sigma-A E_calc and of sigma-A^2.
struct PartialStructure {
  /// By blocks.
  std::vector<PhasorColumn> factors;
  std::vector<double> sigma_a2;

  Phasor factor(size_t row) const { return factors[row / kMateBlock][row % kMateBlock]; }
};

/// The data to one resolution and in one space group, against which placements are scored.
class LikelihoodTarget {
 public:
  LikelihoodTarget(const SearchData& data, const SpaceGroup& group, double d_min);

  const UnitCell& crystal() const { return crystal_; }
  std::span<const SearchReflection> rows() const { return rows_; }
  double d_min() const { return d_min_; }
  size_t operations() const { return crystal_.operations().size(); }

  /// A reflection's scattering vector under each symmetry operation.
  std::span<const Vec3> mates(size_t row) const {
    return std::span(mates_).subspan(row * operations(), operations());
  }

  /// The rows' scattering vectors, kMateBlock at a time.
  std::span<const VectorBlock> blocks() const { return blocks_; }
  const ObservedBlock& observed(size_t block) const { return observed_[block]; }
  std::vector<MoleculeImage> images_of(const Operation& pose) const;

  PartialStructure partial_structure(std::span<const ModelCopy> copies) const;
  double llg_of(const PartialStructure& fixed) const;

 private:
  UnitCell crystal_;
  std::span<const SearchReflection> rows_;
  double d_min_;
  UnsetVector<Vec3> mates_;
  std::vector<VectorBlock> blocks_;
  std::vector<ObservedBlock> observed_;
};

/// The model being searched for: one copy of a component, or a tNCS pair in one orientation.
class MovingModel {
 public:
  MovingModel(const LikelihoodTarget& target, const PartialStructure& fixed, const ModelCopy& copy,
              std::vector<Vec3> offsets);

  const LikelihoodTarget& target() const { return target_; }
  const Component& component() const { return *copy_.component; }
  std::vector<ModelCopy> copies_at(const Operation& pose) const;

  /// The terms of sigma-A E_calc, with the model centred on the origin: for each block of
  /// reflections, a column for each symmetry operation.
  using Terms = UnsetVector<PhasorColumn>;
  Terms terms(const Mat3& orientation) const;
  /// The LLG with the model at a position.
  double translation_llg(const Terms& terms, const Vec3& position) const;
  /// The LLG with the position unknown (Storoni, McCoy and Read 2004, Acta Cryst. D60, 432).
  double rotation_llg(const Terms& terms) const;
  /// The derivative of a block's LLG by the intensity, at its mean over all positions.
  BlockColumn translation_weights(const Terms& terms, size_t block) const;
  /// The coefficients of the observed Patterson function: for each reflection, the derivative of
  /// rotation_llg by the model's intensity, at its mean.
  std::vector<double> rotation_weights() const;

  Phasor fixed_e(size_t row) const { return fixed_.factor(row); }
  bool has_fixed() const { return fixed_.sigma_a2.front() > 0; }

 private:
  const LikelihoodTarget& target_;
  const PartialStructure& fixed_;
  ModelCopy copy_;
  std::vector<Vec3> offsets_;
  /// The sum of sigma-A^2 over the placed and the moving copies, and the variance that it leaves.
  std::vector<double> sigma_a2_;
  std::vector<BlockColumn> variances_;
  /// For each mate, the factor on the transform: sigma-A, the normalisation and the phase shifts.
  std::vector<PhasorColumn> factors_;
};

}  // namespace harker
