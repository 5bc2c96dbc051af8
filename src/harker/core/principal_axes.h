#pragma once

#include "harker/core/vector.h"

namespace harker {

struct PrincipalAxes {
  /// The eigenvalues, in ascending order.
  Vec3 values;
  /// A rotation matrix whose rows are the eigenvectors.
  Mat3 axes;
};

/// The eigenvalues and eigenvectors of a symmetric matrix.
PrincipalAxes principal_axes(const Mat3& symmetric);

/// The rotation nearest to a matrix that is almost one: Newton's iteration for the polar
/// decomposition, R <- (R + R^-T) / 2 (Higham 1986). Each iteration squares the error.
Mat3 nearest_rotation(Mat3 matrix, int iterations = 8);

}  // namespace harker
