// The commands that run until they are stopped.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <thread>

#include "command.h"

namespace harker::cli {
namespace {

std::atomic<int> signals_received = 0;

// The third signal has its usual effect.
void count_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto count = [](int received) {
      if (++signals_received == 2) std::signal(received, SIG_DFL);
    };
    if (std::signal(number, count) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // A shift must outlast the program that reads its output.
  std::signal(SIGPIPE, SIG_IGN);
}

void print_line(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

int run_service(Arguments& arguments) {
  arguments.take_stream_address();
  count_signals();
  const LiveListeners listeners{
      .on_event = arguments.quiet ? EventLog::Listener() : print_line,
      .on_report = log_report,
      .stopping = [] { return static_cast<Stopping>(std::min<int>(signals_received, 2)); }};
  const LiveOutcome outcome = run_live(arguments.options, arguments.live, listeners);
  if (outcome.unfinished > 0) {
    std::fprintf(stderr, "harker: %d series could not be processed: see %s\n", outcome.unfinished,
                 (arguments.options.output / "live.log").c_str());
    return 2;
  }
  // A crystal that gives nothing is an ordinary part of a shift.
  if (outcome.failed == 0 || !arguments.live.receiver.max_series) return 0;
  std::fprintf(stderr, "harker: %d series gave no result\n", outcome.failed);
  return 1;
}

}  // namespace

Command live_command(Arguments& arguments) {
  return {live_syntax(arguments), [&arguments] { return run_service(arguments); }};
}

Command view_command(Arguments& arguments) {
  const auto run = [&arguments] {
    const auto& folders = arguments.options.inputs;
    if (folders.size() > 1) throw InputError("view takes one folder, which may hold many results");
    count_signals();
    const ViewServer server(folders.front(), arguments.live.serve.value_or(ServerAddress()));
    if (!arguments.quiet) print_line("The page is at " + server.url());
    while (signals_received == 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return 0;
  };
  return {{"view",
           "Serve a page that shows results with their frames",
           "DIR",
           "The folder of a job, or one that holds such folders",
           {{serve_option(arguments.live)}}},
          run,
          false};
}

}  // namespace harker::cli
