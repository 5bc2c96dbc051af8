// The program's commands: the library's jobs, and those that write no report.
#pragma once

#include "harker/commands/command.h"
#include "harker/commands/option_values.h"
#include "harker/live/send_simulation.h"
#include "harker/pipeline/periodic_commands.h"
#include "harker/pipeline/simulate_command.h"

namespace harker::cli {

/// What the options of all commands fill in.
struct Arguments : JobArguments {
  SimulationOptions simulation;
  SimulatedFormat image_format = SimulatedFormat::nxmx;
  SendOptions send;
  AtomInput atoms;
  NeighborCommand neighbors;
  PmeCommand pme;
  bool as_json = false, checks_devices = false;
};

struct Command : CommandSyntax {
  /// Returns the exit status.
  std::function<int()> run;
  bool writes_folder = true;
};

/// Runs a job with a progress bar on a terminal, and prints and logs its summary. Returns the exit
/// status.
int run_on_terminal(const Arguments& arguments, Report (*job)(const Options&));

/// Appends a job's summary to harker.log in its folder.
void log_report(const Options& options, const Report& report);

Command live_command(Arguments& arguments);
Command view_command(Arguments& arguments);
Command simulate_command(Arguments& arguments);
Command neighbors_command(Arguments& arguments);
Command pme_command(Arguments& arguments);
Command devices_command(Arguments& arguments);
/// It keeps a reference to the list of commands, which may still grow.
Command completion_command(Arguments& arguments, const std::vector<Command>& commands);

/// The examples that end a command's help, or the program's if the name is empty.
std::string examples_for(const std::string& command);

}  // namespace harker::cli
