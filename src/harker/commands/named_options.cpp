#include "harker/commands/named_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace harker {
namespace {

void set_option(const Option& option, const std::string& value) {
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

}  // namespace

std::string long_name(const Option& option) {
  const size_t begin = option.names.find("--") + 2;
  return option.names.substr(begin, option.names.find(',', begin) - begin);
}

JobCommand named_command(const std::string& name, JobArguments& arguments) {
  std::vector<JobCommand> commands = job_commands(arguments.options);
  commands.push_back({live_syntax(arguments)});
  for (JobCommand& command : commands) {
    if (command.name != name) continue;
    std::vector<Option> all = common_options(arguments);
    std::erase_if(all, [](const Option& option) { return long_name(option) == "memory"; });
    for (const auto& group : command.options) all.insert(all.end(), group.begin(), group.end());
    command.options = {all};
    return std::move(command);
  }
  throw InputError("there is no command " + name);
}

void set_options(const JobCommand& command,
                 const std::vector<std::pair<std::string, std::string>>& values) {
  const std::vector<Option>& known = command.options.front();
  std::set<std::string> seen;
  for (const auto& [name, value] : values) {
    const auto option = std::ranges::find(known, name, long_name);
    if (option == known.end()) {
      throw InputError(fmt::format(
          "{0} has no option '{1}': see 'harker {0} --help', and leave out the leading dashes",
          command.name, name));
    }
    if (!seen.insert(name).second && !option->repeats) {
      throw InputError(fmt::format("--{} may be given only once", name));
    }
    set_option(*option, value);
  }
}

std::string command_line(const std::string& name, const std::vector<std::filesystem::path>& inputs,
                         const std::vector<std::pair<std::string, std::string>>& values,
                         const std::filesystem::path& output) {
  std::string line = "harker " + name;
  for (const std::filesystem::path& input : inputs) line.append(" ").append(input.string());
  for (const auto& [option, value] : values) {
    line.append(" --").append(option).append(value.empty() ? "" : " ").append(value);
  }
  return line.append(" -o ").append(output.string());
}

}  // namespace harker
