// harker_time_density MODEL NX NY NZ BLUR CUTOFF OUTPUT prints the seconds that it takes to go from
// atoms to a density grid, and writes the grid as floats. bench/density.py calls it.
#include <fmt/core.h>

#include "harker/core/progress.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/models/model_file.h"
#include "harker/model/density.h"

namespace harker::bench {
namespace {

void time_density(const std::vector<std::string>& words) {
  const Model model = read_model(words.at(1)).model;
  const GridPoint size{std::stoi(words.at(2)), std::stoi(words.at(3)), std::stoi(words.at(4))};
  const DensityOptions options{Probe::x_ray, std::stod(words.at(5)), std::stod(words.at(6))};
  Grid3 grid({UnitCell(model.cell.value_or(Cell())).axes(), size});
  // As in the peer's run, the memory has been touched before.
  grid.clear();
  const Stopwatch stopwatch;
  DensityPainter().paint(Bricks(model.atoms, grid.layout(), options), grid);
  fmt::print("{}\n", stopwatch.seconds());
  const std::vector<float> values = grid.values();
  write_whole(words.at(7),
              {reinterpret_cast<const char*>(values.data()), sizeof(float) * values.size()});
}

}  // namespace
}  // namespace harker::bench

int main(int argc, char** argv) {
  try {
    harker::bench::time_density({argv, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
