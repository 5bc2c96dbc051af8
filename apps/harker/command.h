// A command, described without the parser, whose header compiles slowly.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harker/pipeline/commands.h"
#include "harker/pipeline/periodic_commands.h"

namespace harker::cli {

struct Option {
  /// Such as "-j,--threads".
  std::string names;
  /// What its value looks like; empty for a flag.
  std::string value;
  std::string help;
  /// Throws an InputError with the cause if the value is bad.
  std::function<void(const std::string&)> set;
  bool repeats = false;
};

/// What the options fill in.
struct Arguments {
  Options options;
  SimulationOptions simulation;
  ImageFormat image_format = ImageFormat::nxmx;
  AtomInput atoms;
  NeighborCommand neighbors;
  PmeCommand pme;
  bool as_json = false;
  int threads = 0;
  std::optional<double> gigabytes;
  bool quiet = false;
  bool hides_devices = false;
};

struct Command {
  std::string name, help;
  /// The name and help of the positional arguments; empty if there are none.
  std::string inputs, inputs_help;
  /// Groups of options, beside those that every command has.
  std::vector<std::vector<Option>> options;
  /// Returns the exit status.
  std::function<int()> run;
  bool writes_folder = true;
};

/// Runs a step with progress on a terminal, and prints and logs its summary. Returns the exit
/// status.
std::function<int()> reporting(Arguments& arguments, Report (*step)(const Options&));

Command process_command(Arguments& arguments);
Command import_command(Arguments& arguments);
Command spots_command(Arguments& arguments);
Command index_command(Arguments& arguments);
Command refine_command(Arguments& arguments);
Command predict_command(Arguments& arguments);
Command integrate_command(Arguments& arguments);
Command symmetry_command(Arguments& arguments);
Command scale_command(Arguments& arguments);
Command validate_command(Arguments& arguments);
Command mr_command(Arguments& arguments);
Command simulate_command(Arguments& arguments);
Command neighbors_command(Arguments& arguments);
Command pme_command(Arguments& arguments);
Command devices_command(Arguments& arguments);
/// The commands may be filled in later.
Command completion_command(Arguments& arguments, const std::vector<Command>& commands);

/// For the end of a command's help; or of the program's, if the name is empty.
std::string examples_for(const std::string& command);

}  // namespace harker::cli
