#include "harker/core/principal_axes.h"

#include <Eigen/Eigenvalues>

namespace harker {

PrincipalAxes principal_axes(const Mat3& symmetric) {
  Eigen::Matrix3d matrix;
  for (int i = 0; i < 9; ++i) matrix(i / 3, i % 3) = symmetric.rows[i / 3][i % 3];
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> solver;
  solver.computeDirect(matrix);
  const auto vector = [](const auto& v) { return Vec3{v(0), v(1), v(2)}; };
  const Vec3 x = vector(solver.eigenvectors().col(0)), y = vector(solver.eigenvectors().col(1));
  return {vector(solver.eigenvalues()), {{x, y, x.cross(y)}}};
}

Mat3 nearest_rotation(Mat3 matrix, int iterations) {
  for (int i = 0; i < iterations; ++i) matrix = (matrix + matrix.inverse().transposed()) * 0.5;
  return matrix;
}

}  // namespace harker
