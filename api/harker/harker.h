// The commands process, mr and validate, as functions. This header is installed; docs/library.md is
// its manual.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "harker/core/error.h"
#include "harker/core/version.h"

namespace harker {

struct Job {
  /// What follows the command's name on a command line.
  std::vector<std::filesystem::path> inputs;
  /// The folder for the results, which is made if need be.
  std::filesystem::path output = "harker-out";
  /// The command's options, by their long names, such as {"space-group", "P43212"}. A flag's value
  /// is empty.
  std::vector<std::pair<std::string, std::string>> options;
  /// Receives the running step's name and the fraction of it that is done, from one thread at a
  /// time. What it throws ends the job, and reaches the caller.
  std::function<void(const std::string&, double)> progress;
};

struct JobResult {
  /// The text of report.json.
  std::string report;
  /// What the command prints.
  std::string summary;
};

// These write the command's files, and print nothing. Bad options or files are an InputError. Data
// that give no result are a NoResult, once report.json has been written. Jobs with different output
// folders may run at once.

/// Takes images to merged intensities and, with the option "model", to maps.
JobResult process(const Job& job);
/// Does molecular replacement, and then all that validate does. The inputs are merged data, and
/// then a model for each part.
JobResult mr(const Job& job);
/// Gives a placed model's R factors, refinement, maps and blobs. The inputs are merged data, and
/// then a model.
JobResult validate(const Job& job);
/// Refines a placed model with restraints, adds waters and fits any ligands. The inputs are merged
/// data, and then a model.
JobResult refine_model(const Job& job);
/// Solves and refines a small molecule. The option `elements` must be given.
JobResult solve(const Job& job);
/// Phases a protein by its anomalous signal. The option `scatterer` must be given.
JobResult phase(const Job& job);
/// Sorts, scales and merges sweeps or stills that are integrated already.
JobResult scale(const Job& job);
/// Maps the differences between two data sets. The inputs are merged data, the merged data to
/// subtract from them, and a model of the latter.
JobResult difference(const Job& job);

}  // namespace harker
