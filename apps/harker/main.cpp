#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "harker/core/instruction_sets.h"
#include "harker/core/memory.h"
#include "harker/core/parallel.h"
#include "harker/core/task_trace.h"
#include "harker/core/version.h"
#include "harker/formats/bytes/file_io.h"
#include "launch.h"
#include "suggestions.h"

namespace harker::cli {
namespace {

void add_option(CLI::App& parser, const Option& option) {
  const auto set = [option](const std::string& text) {
    try {
      option.set(text);
    } catch (const InputError& error) {
      throw InputError(option.names.substr(option.names.find("--")) + " '" + text +
                       "': " + error.what());
    }
  };
  if (option.value.empty()) {
    parser.add_flag_callback(option.names, [set] { set(""); }, option.help);
    return;
  }
  CLI::Option* added =
      parser.add_option(option.names)->description(option.help)->type_name(option.value)->each(set);
  if (option.repeats) added->take_all();
}

void add_command(CLI::App& program, const Command& command, Arguments& arguments) {
  CLI::App& parser = *program.add_subcommand(command.name, command.help);
  parser.footer(examples_for(command.name));
  if (!command.inputs.empty()) {
    const auto set_inputs = [&](const std::vector<std::string>& inputs) {
      arguments.options.inputs.assign(inputs.begin(), inputs.end());
    };
    parser
        .add_option_function<std::vector<std::string>>(command.inputs, set_inputs,
                                                       command.inputs_help)
        ->required()
        ->type_name("");
  }

  for (const auto& group : command.options) {
    for (const Option& option : group) add_option(parser, option);
  }
}

// Quotes a word if need be, so that the command in the log can be run again.
std::string for_a_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c > 127 ||
           std::string_view("_-+=.,:/%@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

void apply_memory_ceiling(const Arguments& arguments) {
  if (!arguments.gigabytes) return;
  // A driver's libraries count too, and so are loaded first.
  if (arguments.options.device.kind != DeviceRequest::Kind::cpu) {
    for (const Backend backend : {Backend::cuda, Backend::opencl}) survey_devices(backend);
  }
  const double needed =
      static_cast<double>(limit_memory(static_cast<size_t>(*arguments.gigabytes * 1e9))) / 1e9;
  if (needed >= *arguments.gigabytes) {
    throw InputError(
        fmt::format("--memory {:g} is less than the {:.2f} GB that the program needs to start",
                    *arguments.gigabytes, needed));
  }
}

// Ctrl-C is to leave no temporary file, and a limit on a file's size is to be an error like a full
// disk.
void handle_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto end = [](int received) {
      remove_unfinished_files();
      std::signal(received, SIG_DFL);
      std::raise(received);
    };
    if (std::signal(number, end) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);
  // FFTW aborts if it gets no memory, and TBB if it gets no thread.
  std::signal(SIGABRT, [](int) {
    if (errno != ENOMEM && errno != EAGAIN) return;
    constexpr std::string_view kMessage =
        "harker: out of memory or threads: try a higher limit, or -j 1\n";
    remove_unfinished_files();
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    std::_Exit(2);
  });
}

// With HARKER_TRACE=FILE, the tasks are run on one thread and recorded, cut up as for -j threads.
int run_and_trace(const Command& command) {
  const char* const file = std::getenv("HARKER_TRACE");
  if (file == nullptr) return command.run();
  TaskTrace trace(thread_count());
  const int status = command.run();
  trace.begin_step("end");
  write_whole(file, [&](std::ostream& out) { trace.write(out); });
  return status;
}

int run(int argc, char** argv, std::unique_ptr<Ranks>& ranks) {
  handle_signals();
  Arguments arguments;
  const std::vector<std::string> words(argv, argv + argc);
  for (const std::string& word : words) {
    arguments.options.command.append(arguments.options.command.empty() ? "" : " ")
        .append(for_a_shell(word));
  }
  CLI::App program("Harker takes diffraction images to merged intensities and maps.", "harker");
  program.set_version_flag("--version",
                           [] { return fmt::format("harker {}\n{}", version(), back_end_list()); });
  program.footer(examples_for(""));
  program.require_subcommand(0, 1);
  std::vector<Command> commands;
  for (const JobCommand& job : job_commands(arguments.options)) {
    commands.push_back({job, std::bind_front(run_on_terminal, std::cref(arguments), job.run)});
  }
  for (const auto describe : {live_command, view_command, simulate_command, neighbors_command,
                              pme_command, devices_command}) {
    commands.push_back(describe(arguments));
  }
  commands.push_back(completion_command(arguments, commands));
  const Option folder{"-o,--output", "DIR", "The folder for the results (default: harker-out)",
                      [&](const std::string& text) { arguments.options.output = text; }};
  for (Command& command : commands) {
    command.options.insert(command.options.begin(), common_options(arguments));
    if (command.writes_folder) command.options.insert(command.options.begin(), {folder});
    add_command(program, command, arguments);
  }
  check_spelling(std::span(words).subspan(1), commands);
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : 2;
  }
  arguments.hide_devices_if_asked();
  for (const Command& command : commands) {
    if (!program.got_subcommand(command.name)) continue;
    // Only `process` shares its work; any other command runs in each process on its own.
    if (command.name == "process") ranks = join_ranks();
    arguments.options.ranks = ranks.get();
    arguments.quiet = arguments.quiet || (ranks && ranks->rank() != 0);
    int status = 0;
    const int threads =
        threads_within_limits(arguments.threads > 0 ? arguments.threads : thread_count(),
                              static_cast<size_t>(arguments.gigabytes.value_or(1e6) * 1e9));
    with_threads(threads, [&] {
      apply_memory_ceiling(arguments);
      status = run_and_trace(command);
    });
    return status;
  }
  std::fputs(program.help().c_str(), stderr);
  return 2;
}

}  // namespace
}  // namespace harker::cli

int main(int argc, char** argv) {
  // The ranks outlive the handlers, so that an error is printed before it ends the other processes.
  std::unique_ptr<harker::Ranks> ranks;
  try {
    harker::limit_instruction_set();
    return harker::cli::run(argc, argv, ranks);
  } catch (const harker::InputError& error) {
    std::fprintf(stderr, "harker: %s\n", error.what());
  } catch (const std::bad_alloc&) {
    std::fputs(
        "harker: out of memory: try a higher --memory, fewer threads (-j), fewer frames or "
        "--d-min\n",
        stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "harker: internal error: %s\n", error.what());
  }
  return 2;
}
