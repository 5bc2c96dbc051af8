#include "harker/stills/lattice_model.h"

#include "harker/core/principal_axes.h"
#include "harker/refine/constraints.h"

namespace harker {

StrainModes::StrainModes(const LatticeModel& lattice)
    : lattice_(lattice), basis_(lattice.cell.reciprocal_basis()) {
  std::vector<Mat3> modes = allowed_strains(basis_, lattice.laue);
  symmetric_ = modes.size();
  for (Mat3 mode : allowed_strains(basis_, LaueGroup())) {
    for (const Mat3& earlier : modes) mode = mode - earlier * mode.dot(earlier);
    if (mode.dot(mode) > 1e-6) modes.push_back(mode * (1 / std::sqrt(mode.dot(mode))));
  }
  for (size_t i = 0; i < changes_.size(); ++i) changes_[i] = modes.at(i) * basis_;
}

ReciprocalBasis StrainModes::strained(const Strain& strain) const {
  ReciprocalBasis basis = basis_;
  for (size_t i = 0; i < strain.size(); ++i) basis = basis + changes_[i] * strain[i];
  return basis;
}

std::pair<Mat3, Strain> StrainModes::decompose(const ReciprocalBasis& basis) const {
  const RealBasis undo = basis_.inverse();
  const Mat3 orientation = nearest_rotation(basis * undo);
  const Mat3 stretch = orientation.transposed() * basis * undo - Mat3::identity();
  Strain strain{};
  for (size_t i = 0; i < strain.size(); ++i) strain[i] = stretch.dot(changes_[i] * undo);
  return {orientation, strain};
}

}  // namespace harker
