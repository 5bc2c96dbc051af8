// Times the model's kernels on a device and on the CPU path in one run.
#include <fmt/core.h>

#include "comparison.h"
#include "harker/model/density.h"
#include "harker/mr/rotation_function.h"
#include "harker/simulate/invented_protein.h"

namespace harker::bench {
namespace {

void compare_devices(const Device& device) {
  // A device that is no GPU gets little work: its figures show only that the benchmark works.
  const bool is_gpu = device.info().is_gpu;
  const Model model = invented_protein(is_gpu ? 20000 : 2000, 30, 1);
  const int degree = is_gpu ? 96 : 32;
  Grid3 grid(GridLayout::with_spacing(Mat3::identity() * (is_gpu ? 130 : 60), 0.55));
  const Bricks bricks(model.atoms, grid.layout(), {});
  fmt::print("{} atoms on {}^3 points; harmonics to degree {}\n\n", model.atoms.size(),
             grid.layout().size[0], degree);
  Comparison comparison(device);
  comparison.step_row("model density",
                      [&](Accelerator* a) { DensityPainter(a).paint(bricks, grid); });
  const std::vector<std::complex<float>> products(
      (2 * degree + size_t{1}) * (degree + 1) * (degree / 2 + 1), {1, 2});
  comparison.step_row("rotation function's sums",
                      [&](Accelerator* a) { wigner_sums(products, degree, degree * 5 / 4, a); });
  comparison.print_kernels();
}

}  // namespace
}  // namespace harker::bench

int main(int argc, char** argv) {
  return harker::bench::run_on_device(argc, argv, harker::bench::compare_devices);
}
