// Times the neighbour search and PME on a device and on the CPU path in one run. The arrays are the
// host's, so a device's times include the copies, and its kernels' do not.
#include <fmt/core.h>

#include "comparison.h"
#include "harker/core/random.h"
#include "harker/neighbors/neighbors.h"
#include "harker/periodic/engine.h"
#include "harker/pme/pme.h"

namespace harker::bench {
namespace {

// Atoms at random positions, at the number density of water (0.1 per cubic angstrom).
struct Liquid {
  explicit Liquid(size_t atoms) : forces(3 * atoms) {
    const auto edge = static_cast<float>(std::cbrt(10.0 * static_cast<double>(atoms)));
    cell = {edge, 0, 0, 0, edge, 0, 0, 0, edge};
    Random random(1);
    for (size_t i = 0; i < 3 * atoms; ++i) {
      positions.push_back(static_cast<float>(random.uniform(0, edge)));
    }
    for (size_t i = 0; i < atoms; ++i) charges.push_back(i % 2 == 0 ? 1 : -1);
  }

  std::vector<float> positions, cell, charges, forces;
};

std::shared_ptr<Engine> engine_for(const Device* device) {
  return device != nullptr ? std::make_shared<Engine>(*device)
                           : std::make_shared<Engine>(Execution());
}

template <class Part>
void require_device(const Part& part, const Device* device) {
  if (device != nullptr && part.device() == "cpu") {
    throw DeviceFault("the work fell to the CPU. " + part.warning());
  }
}

void compare_periodic(const Device& device) {
  // A device that is no GPU gets a small box: its figures show only that the benchmark works.
  const bool is_gpu = device.info().is_gpu;
  Liquid liquid(is_gpu ? 1'000'000 : 23'600);
  const Frames<float> frames{liquid.positions, liquid.cell};
  fmt::print("{} atoms\n\n", liquid.charges.size());
  Comparison comparison(device);
  const auto search_row = [&](const std::string& name, const auto& options) {
    comparison.row(name, [&](const Device* on) {
      return [&, on, search = std::make_shared<NeighborSearch>(engine_for(on))] {
        search->find(frames, options);
        require_device(*search, on);
      };
    });
  };
  const int grid = is_gpu ? 196 : 56;
  const auto pme_row = [&](const std::string& name, const PmeOptions& options) {
    comparison.row(name, [&](const Device* on) {
      const PmeParameters parameters{0.347, 9, {grid, grid, grid}, 4};
      return [&, on, pme = std::make_shared<Pme<float>>(parameters, options, engine_for(on))] {
        pme->compute({frames, liquid.charges, liquid.forces});
        require_device(*pme, on);
      };
    });
  };
  pme_row("PME, mesh", {.mesh_only = true});
  pme_row("PME, mesh, FFT on the CPU", {.mesh_only = true, .fft_on_cpu = true});
  pme_row("PME, whole sum", {});
  search_row("12 nearest", NearestOptions{12});
  search_row("pairs within 6 A, half", PairOptions{6, true});
  comparison.print_kernels();
}

}  // namespace
}  // namespace harker::bench

int main(int argc, char** argv) {
  return harker::bench::run_on_device(argc, argv, harker::bench::compare_periodic);
}
