// What a command shows while it runs and when it ends, and its log.
#include <fmt/chrono.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "command.h"
#include "harker/core/progress.h"
#include "harker/core/version.h"
#include "harker/formats/bytes/file_io.h"

namespace harker::cli {
namespace {

namespace fs = std::filesystem;

bool is_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

// One line on standard error, redrawn in place and wiped at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (!shown_.empty()) std::fputs(kWipe, stderr);
  }

  void show(const std::string& step, double done) {
    constexpr int kBar = 40;
    if (done == 0) step_time_ = {};
    std::string line = step;
    if (done > 0) {
      line = fmt::format("{:<12} [{:<{}}] {:3.0f}%{}", step,
                         std::string(static_cast<size_t>(done * kBar), '#'), kBar, 100 * done,
                         time_left(done));
    }
    if (line != shown_) fmt::print(stderr, "{}{}", kWipe, line);
    shown_ = line;
  }

 private:
  // Estimates the rest of this step from its pace so far.
  std::string time_left(double done) const {
    const double seconds = std::ceil(step_time_.seconds() * (1 - done) / done);
    if (step_time_.seconds() < 0.3 || done < 0.02) return "";
    return seconds < 100 ? fmt::format(", {:.0f} s left", seconds)
                         : fmt::format(", {:.0f} min left", seconds / 60);
  }

  static constexpr const char* kWipe = "\r\033[K";
  std::string shown_;
  Stopwatch step_time_;
};

Report run_with_progress(Options options, bool quiet, Report (*job)(const Options&)) {
  ProgressLine line;
  if (!quiet && is_terminal(STDERR_FILENO)) {
    options.progress = std::bind_front(&ProgressLine::show, &line);
  }
  return job(options);
}

std::string coloured(std::string summary, const Report& report) {
  const char* plain = std::getenv("NO_COLOR");
  if (!is_terminal(STDOUT_FILENO) || (plain != nullptr && *plain != '\0')) return summary;
  for (const auto& [label, code] :
       {std::pair<std::string, const char*>{"\nVerdict", report.warnings.empty() ? "1;32" : "1"},
        {"\nWarning", "1;33"}}) {
    for (size_t at = summary.find(label); at != std::string::npos;
         at = summary.find(label, at + 1)) {
      summary.replace(at + 1, label.size() - 1,
                      fmt::format("\033[{}m{}\033[0m", code, label.substr(1)));
    }
  }
  return summary;
}

// Appends to harker.log. A failure to write it is only mentioned, so that the result still counts.
void add_to_log(const Options& options, const std::string& text) {
  if (options.ranks != nullptr && options.ranks->rank() != 0) return;
  const fs::path path = options.output / "harker.log";
  std::error_code error;
  if (!fs::is_directory(options.output, error)) return;
  try {
    const std::string earlier = fs::exists(path, error) ? read_text(path) + "\n" : "";
    write_whole(path, fmt::format("{}# Harker {}, {:%F %T} UTC, in {}\n{}\n\n{}", earlier,
                                  version(), fmt::gmtime(std::time(nullptr)),
                                  fs::current_path(error).string(), options.command, text));
  } catch (const InputError& fault) {
    fmt::print(stderr, "harker: {}\n", fault.what());
  }
}

std::string failure_line(const Report& report) {
  return report.failure ? fmt::format("harker: no result: {}\n", report.failure->message) : "";
}

}  // namespace

void log_report(const Options& options, const Report& report) {
  add_to_log(options, report_summary(report) + failure_line(report));
}

int run_on_terminal(const Arguments& arguments, Report (*job)(const Options&)) {
  Report report;
  try {
    report = run_with_progress(arguments.options, arguments.quiet, job);
  } catch (const InputError& error) {
    add_to_log(arguments.options, fmt::format("harker: {}\n", error.what()));
    throw;
  }
  log_report(arguments.options, report);
  if (!arguments.quiet) fmt::print("{}", coloured(report_summary(report), report));
  std::fflush(stdout);
  std::fputs(failure_line(report).c_str(), stderr);
  return report.failure ? 1 : 0;
}

}  // namespace harker::cli
