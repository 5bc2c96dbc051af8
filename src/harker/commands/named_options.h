// A job's options by their long names, for callers that have no command line.
#pragma once

#include "harker/commands/command.h"

namespace harker {

/// Returns "threads" for the option "-j,--threads".
std::string long_name(const Option& option);

/// The job of this name, whose options fill in `arguments`. Its one group has all that a library's
/// caller may set: not the output folder, and not --memory, which would limit the whole process.
JobCommand named_command(const std::string& name, JobArguments& arguments);

/// Sets the options from names and values. An InputError names one that is wrong.
void set_options(const JobCommand& command,
                 const std::vector<std::pair<std::string, std::string>>& values);

/// The command line that would run the same job, for the report.
std::string command_line(const std::string& name, const std::vector<std::filesystem::path>& inputs,
                         const std::vector<std::pair<std::string, std::string>>& values,
                         const std::filesystem::path& output);

}  // namespace harker
