#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/bytes/text.h"
#include "suggestions.h"

namespace harker::cli {
namespace {

// The words that an option takes, if they are few: "auto|cuda[:N]" gives "auto cuda".
std::string choices_of(const Option& option) {
  std::string words;
  for (const std::string_view choice : split(option.value, "|")) {
    words.append(choice.substr(0, choice.find('['))).push_back(' ');
  }
  return option.value.find('|') == std::string::npos ? "" : std::string(trimmed(words));
}

std::string for_bash(const std::vector<Command>& commands) {
  std::string names, options, choices;
  for (const Command& command : commands) {
    names += command.name + " ";
    options +=
        fmt::format("      {}) words='{}' ;;\n", command.name, fmt::join(names_of(command), " "));
    for (const auto& group : command.options) {
      for (const Option& option : group) {
        const std::string line =
            fmt::format("    {}) words='{}' ;;\n", option.names, choices_of(option));
        if (!choices_of(option).empty() && choices.find(line) == std::string::npos) choices += line;
      }
    }
  }
  return fmt::format(R"(_harker() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
{}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _harker harker
)",
                     names, options, choices);
}

std::string for_fish(const std::vector<Command>& commands) {
  const auto quoted = [](std::string text) {
    std::erase_if(text, [](char c) { return c == '\'' || c == '\\'; });
    return "'" + text + "'";
  };
  std::string text;
  for (const Command& command : commands) {
    text += fmt::format("complete -c harker -f -n __fish_use_subcommand -a {} -d {}\n",
                        command.name, quoted(command.help));
    for (const auto& group : command.options) {
      for (const Option& option : group) {
        const std::string takes =
            choices_of(option).empty() ? " -r" : " -x -a " + quoted(choices_of(option));
        text +=
            fmt::format("complete -c harker -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                        command.name, option.names.substr(option.names.find("--") + 2),
                        option.value.empty() ? "" : takes, quoted(option.help));
      }
    }
  }
  return text;
}

}  // namespace

Command completion_command(Arguments& arguments, const std::vector<Command>& commands) {
  const auto run = [&] {
    const std::string shell = arguments.options.inputs.front().string();
    if (shell != "bash" && shell != "zsh" && shell != "fish") {
      throw InputError("the shell must be bash, zsh or fish");
    }
    if (shell == "zsh") fmt::print("autoload -U +X bashcompinit && bashcompinit\n");
    fmt::print("{}", shell == "fish" ? for_fish(commands) : for_bash(commands));
    return 0;
  };
  return {{"completion", "Print the script with which a shell completes commands and options",
           "SHELL", "bash, zsh or fish"},
          run,
          false};
}

}  // namespace harker::cli
