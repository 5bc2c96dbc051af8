// The commands `neighbors` and `pme`, which stream a file of atoms. Bad input is an InputError, and
// leaves no output file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <ostream>

#include "harker/core/cell.h"
#include "harker/report/pme_report.h"

namespace harker {

struct AtomInput {
  std::filesystem::path file;
  /// A periodic cell to use in place of the file's.
  std::optional<Cell> cell;
  /// Where to write the atoms as they are numbered, in extended XYZ.
  std::optional<std::filesystem::path> atoms_file;
  Execution execution;
  /// Receives, once each, what was assumed and what went wrong without ending the run.
  std::function<void(const std::string&)> note;
};

struct NeighborCommand {
  std::optional<int> k;
  std::optional<double> cutoff;
  bool half = false, vectors = false;
  double bin_size = 0;
  /// The names or elements of the atoms that take part; by default all.
  std::vector<std::string> only;
  /// The file for the pairs. Without one, they go to the stream that run_neighbors is given.
  std::optional<std::filesystem::path> output;
};

/// Returns a sentence on what it wrote.
std::string run_neighbors(const AtomInput& input, const NeighborCommand& command,
                          std::ostream& out);

struct PmeCommand {
  double tolerance = 1e-5;
  PmeParameters fixed;
  bool is_single = false, is_slab = false;
  /// Charges in units of e, by atom name or by element.
  std::map<std::string, double> charges;
  std::optional<std::filesystem::path> exclude, forces, potentials, map;
  double map_blur = 1;
};

std::vector<PmeFrameReport> run_pme(const AtomInput& input, const PmeCommand& command);

}  // namespace harker
