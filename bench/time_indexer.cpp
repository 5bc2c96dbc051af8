// One core's time for a call of the known-cell indexer: harker_time_indexer VECTORS.txt...
#include <fmt/core.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/core/progress.h"
#include "harker/core/statistics.h"
#include "harker/formats/reflections/vector_list.h"
#include "harker/index/cell_search.h"
#include "harker/index/lattice_fit.h"

int main(int argc, char** argv) try {
  using namespace harker;
  if (argc < 2) throw InputError("name one or more lists of reciprocal vectors");
  const SampleScorer scorer(nullptr);
  fmt::print(
      "| spots | median, ms | slowest, ms | lists indexed |\n| ---: | ---: | ---: | ---: |\n");
  for (const size_t count : {30, 80, 250}) {
    std::vector<double> times;
    int right = 0;
    for (const char* path : std::span(argv, argc).subspan(1)) {
      auto [cell, all] = read_vector_list(path);
      std::ranges::sort(all, {}, &Vec3::length_squared);
      // Spots from all resolutions are the slowest case, since the outer ones need finer sampling.
      std::vector<Vec3> points;
      for (const size_t i : spread_indices(all.size(), count)) points.push_back(all[i]);
      std::vector<double> repeats;
      std::vector<FoundCell> cells;
      for (int repeat = 0; repeat < 9; ++repeat) {
        const Stopwatch stopwatch;
        cells = search_known_cell(points, cell, scorer);
        repeats.push_back(1e3 * stopwatch.seconds());
      }
      times.push_back(median(repeats));
      const auto whole = search_known_cell(all, cell, scorer);
      right += static_cast<int>(!cells.empty() && !whole.empty() &&
                                is_same_lattice(cells[0].basis, whole[0].basis));
    }
    fmt::print("| {} | {:.1f} | {:.1f} | {} of {} |\n", count, median(times), quantile(times, 1),
               right, argc - 1);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
