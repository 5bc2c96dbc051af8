#include "harker/pme/potential_grid.h"

#include "harker/periodic/any_frames.h"
#include "harker/pme/cpu_mesh.h"

namespace harker {

PotentialGrid potential_grid(const Frames<double>& frame, const Array<const double>& charges,
                             double blur) {
  // At this spacing the Gaussian's transform has fallen to 1e-4 at the Nyquist frequency.
  const double step = 0.73 * blur;
  PmeParameters parameters{.alpha = 1 / (std::numbers::sqrt2 * blur), .order = 6};
  const Mat3 cell = AnyFrames(frame).cell(0).given;
  for (int axis = 0; axis < 3; ++axis) {
    parameters.grid[axis] =
        fast_fft_size(std::max<double>(cell.rows[axis].length() / step, parameters.order));
  }
  try {
    check_parameters(parameters, true);
  } catch (const InputError& error) {
    throw InputError(std::string("the map needs more blur: ") + error.what());
  }
  CpuMesh<double> mesh(MeshSetup<double>(parameters, false, true), false);
  const MeshCell geometry = MeshCell::of(frame, 0);
  mesh.spread({frame, charges}, 0, geometry);
  mesh.grid().forward();
  mesh.solve(geometry, false);
  mesh.grid().backward();

  const auto [nx, ny, nz] = parameters.grid;
  PotentialGrid grid{parameters.grid};
  grid.values.reserve(size_t{1} * nx * ny * nz);
  for (int row = 0; row < ny * nz; ++row) {
    const double* values = mesh.grid().row(row % ny, row / ny);
    grid.values.insert(grid.values.end(), values, values + nx);
  }
  return grid;
}

}  // namespace harker
