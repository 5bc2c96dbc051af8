#include "harker/refine/constraints.h"

#include "harker/core/principal_axes.h"

namespace harker {
namespace {

ReciprocalBasis constrained(const ReciprocalBasis& basis, const LaueGroup& laue) {
  const ReciprocalBasis ideal = laue.symmetrized(Cell::of(basis)).reciprocal_basis();
  return nearest_rotation(basis * ideal.inverse(), 6) * ideal;
}

}  // namespace

void constrain_cell(Crystal& crystal) {
  const LaueGroup& laue = crystal.group.laue_group();
  if (laue.order() == 1) return;
  crystal.basis = constrained(crystal.basis, laue);
  for (ReciprocalBasis& point : crystal.scan_points) point = constrained(point, laue);
}

// Averages each elementary strain over the group, and orthogonalises the results (Gram-Schmidt).
std::vector<Mat3> allowed_strains(const ReciprocalBasis& any_basis, const LaueGroup& laue) {
  const ReciprocalBasis basis = constrained(any_basis, laue);
  std::vector<Mat3> strains;
  for (int i = 0; i < 3; ++i) {
    for (int j = i; j < 3; ++j) {
      const Mat3 any =
          outer(kUnitVectors[i], kUnitVectors[j]) + outer(kUnitVectors[j], kUnitVectors[i]);
      Mat3 strain;
      for (const IntMatrix& operation : laue.rotations()) {
        const Mat3 symmetry = basis * operation.real() * basis.inverse();
        strain = strain + symmetry * any * symmetry.transposed() * (1.0 / laue.order());
      }
      for (const Mat3& earlier : strains) strain = strain - earlier * strain.dot(earlier);
      const double size = std::sqrt(strain.dot(strain));
      if (size > 1e-4) strains.push_back(strain * (1 / size));
    }
  }
  return strains;
}

}  // namespace harker
