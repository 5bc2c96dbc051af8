#include "named_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "option_groups.h"

namespace harker::api {
namespace {

void set(const cli::Option& option, const std::string& value) {
  const std::string name = long_name(option);
  if (option.value.empty() && !value.empty()) {
    throw InputError(fmt::format("--{} '{}': is a flag, and takes no value", name, value));
  }
  if (!option.value.empty() && value.empty()) {
    throw InputError(fmt::format("--{} needs a value: {}", name, option.value));
  }
  try {
    option.set(value);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--{} '{}': {}", name, value, error.what()));
  }
}

std::string command_line(const Job& job, const std::string& name) {
  std::string line = "harker " + name;
  for (const std::filesystem::path& input : job.inputs) line.append(" ").append(input.string());
  for (const auto& [option, value] : job.options) {
    line.append(" --").append(option).append(value.empty() ? "" : " ").append(value);
  }
  return line.append(" -o ").append(job.output.string());
}

}  // namespace

std::string long_name(const cli::Option& option) {
  const size_t begin = option.names.find("--") + 2;
  return option.names.substr(begin, option.names.find(',', begin) - begin);
}

std::vector<cli::Option> options_of(const cli::Command& command, cli::Arguments& arguments) {
  std::vector<cli::Option> all = cli::common_options(arguments);
  // It limits the whole process, which here is the caller's.
  std::erase_if(all, [](const cli::Option& option) { return long_name(option) == "memory"; });
  for (const auto& group : command.options) all.insert(all.end(), group.begin(), group.end());
  return all;
}

void take_job(const Job& job, const cli::Command& command, cli::Arguments& arguments) {
  if (job.inputs.empty()) {
    throw InputError(fmt::format("{} needs inputs: {}", command.name, command.inputs_help));
  }
  const std::vector<cli::Option> known = options_of(command, arguments);
  std::set<std::string> seen;
  for (const auto& [name, value] : job.options) {
    const auto option = std::ranges::find(known, name, long_name);
    if (option == known.end()) {
      throw InputError(
          fmt::format("{0} has no option '{1}': see 'harker {0} --help', and leave "
                      "out the leading dashes",
                      command.name, name));
    }
    if (!seen.insert(name).second && !option->repeats) {
      throw InputError(fmt::format("--{} may be given only once", name));
    }
    set(*option, value);
  }

  Options& options = arguments.options;
  if (arguments.hides_devices) {
    if (options.device.kind == DeviceRequest::Kind::named) {
      throw InputError("--no-gpu hides the device " + options.device.text());
    }
    options.device.kind = DeviceRequest::Kind::cpu;
  }
  options.inputs = job.inputs;
  options.output = job.output;
  options.command = command_line(job, command.name);
  options.progress = job.progress;
}

}  // namespace harker::api
