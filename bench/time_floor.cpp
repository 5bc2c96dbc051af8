// Prints the seconds that it takes to read and unpack every frame of a sweep once, as integration
// does: harker_time_floor THREADS IMAGES...
#include <fmt/core.h>

#include "harker/core/instruction_sets.h"
#include "harker/core/parallel.h"
#include "harker/core/progress.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/formats/import/images.h"

namespace harker {
namespace {

double seconds_to_read(const std::vector<std::filesystem::path>& images) {
  Experiment experiment = read_headers(images).at(0).experiment;
  const auto source = open_frames(experiment);
  const SweepFrames frames(*source, experiment.scan);
  WorkspacePool<FrameBand> bands;
  const Stopwatch stopwatch;
  parallel_for(experiment.scan.frames.count(), [&](size_t i) {
    if (!frames.walk(experiment.scan.frames.first + static_cast<int>(i), *bands.borrow(), 16,
                     [] {})) {
      throw InputError(frames.first_fault());
    }
  });
  return stopwatch.seconds();
}

}  // namespace
}  // namespace harker

int main(int argc, char** argv) try {
  if (argc < 3) throw harker::InputError("give the number of threads, and a sweep's images");
  harker::limit_instruction_set();
  harker::with_threads(std::stoi(argv[1]), [&] {
    fmt::print("{}\n", harker::seconds_to_read({argv + 2, argv + argc}));
  });
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
