// Commands and their options as data, so that the program's parser, the C++ library and Python all
// work from one table.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harker/live/service.h"
#include "harker/pipeline/jobs.h"

namespace harker {

struct Option {
  /// The names on the command line, such as "-j,--threads".
  std::string names;
  /// What the value looks like, such as "A-B". It is empty for a flag.
  std::string value;
  std::string help;
  /// Takes the value. Throws an InputError with the cause if that is bad.
  std::function<void(const std::string&)> set;
  bool repeats = false;
};

struct CommandSyntax {
  std::string name, help;
  /// The name and the help of the positional arguments. They are empty if there are none.
  std::string inputs, inputs_help;
  /// Groups of options, beside those that every command has.
  std::vector<std::vector<Option>> options;
};

/// A command that writes a report into an output folder.
struct JobCommand : CommandSyntax {
  Report (*run)(const Options&) = nullptr;
};

/// What the options fill in: those of the job, and those that its caller applies around it.
struct JobArguments {
  Options options;
  LiveOptions live;
  int threads = 0;
  std::optional<double> gigabytes;
  bool quiet = false, hides_devices = false;

  /// Applies --no-gpu, once all options are set. An InputError if --device names a device.
  void hide_devices_if_asked();
  /// Moves the one input of `live` into its address.
  void take_stream_address();
};

/// The options that every command has.
std::vector<Option> common_options(JobArguments& arguments);

/// All jobs, in the order of the help. Their options fill in `options`, which must outlive them.
std::vector<JobCommand> job_commands(Options& options);

/// `live` takes the options of `process`, but for those about files, and some of its own.
CommandSyntax live_syntax(JobArguments& arguments);
Option serve_option(LiveOptions& live);

}  // namespace harker
