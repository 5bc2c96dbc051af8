// Prints a checksum of each result that must have the same bits on every kind of processor, for
// scripts/arm-check to compare.
#include <fmt/core.h>
#include <zlib.h>

#include "harker/spots/threshold.h"
#include "support/periodic.h"
#include "support/spiky_frames.h"
#include "support/structures.h"

namespace harker::test {
namespace {

template <class Item>
void print_checksum(const std::string& name, std::span<const Item> items) {
  if (items.empty()) throw std::runtime_error(name + " is empty");
  fmt::print("{}: {} items, CRC {:08x}\n", name, items.size(),
             crc32_z(0, reinterpret_cast<const Bytef*>(items.data()), items.size_bytes()));
}

void print_strong_pixels() {
  for (const bool is_wide : {false, true}) {
    const PaintedFrames source = spiky_frames(1001, 403, is_wide ? 3e5 : 0.4, 1, 0, is_wide);
    const Panel panel{.width = 1001, .height = 403, .trusted_max = is_wide ? 2e9 : 60000};
    Frame frame;
    source.read(1, frame);
    print_checksum<StrongPixel>(fmt::format("strong pixels of {} bits", is_wide ? 32 : 16),
                                find_strong_pixels(frame, source.mask(), panel, {2.5, 4, 1}));
  }
}

void print_density() {
  const UnitCell crystal({43, 47, 51, 78, 99, 112});
  Grid3 grid(GridLayout::with_spacing(crystal.axes(), 0.55));
  const Bricks bricks(random_atoms(crystal, 2000, 1), grid.layout(), {Probe::x_ray, 8});
  DensityPainter(nullptr).paint(bricks, grid);
  print_checksum<float>("density", grid.values());
}

void print_neighbors() {
  Random random(1);
  const System system = random_system(random, 5000, 37);
  NeighborSearch search;
  const auto print = [&](const std::string& name, const auto& options) {
    const Array<const Neighbor> entries = search.find(system.view(), options).entries;
    print_checksum(name, std::span(entries.data, entries.size));
  };
  print("12 nearest", NearestOptions{12});
  print("pairs", PairOptions{6});
  print("half list of pairs", PairOptions{6, true});
}

}  // namespace
}  // namespace harker::test

int main() try {
  harker::test::print_strong_pixels();
  harker::test::print_density();
  harker::test::print_neighbors();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
