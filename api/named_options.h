// A command's options by name, from the same descriptions as the program's.
#pragma once

#include "command.h"
#include "harker/harker.h"

namespace harker::api {

/// Such as "threads", for "-j,--threads".
std::string long_name(const cli::Option& option);

/// All that the command takes, but the output folder and --memory. They fill in `arguments`.
std::vector<cli::Option> options_of(const cli::Command& command, cli::Arguments& arguments);

/// As if the job had been given on a command line. An InputError names an option that is wrong.
void take_job(const Job& job, const cli::Command& command, cli::Arguments& arguments);

}  // namespace harker::api
