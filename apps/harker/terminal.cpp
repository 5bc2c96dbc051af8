#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "command.h"

namespace harker::cli {
namespace {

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
    const auto filled = static_cast<size_t>(done * kBar);
    const std::string line = done > 0 ? fmt::format("{:<10} [{:<{}}] {:3.0f}%", step,
                                                    std::string(filled, '#'), kBar, 100 * done)
                                      : step;
    if (line != shown_) fmt::print(stderr, "{}{}", kWipe, line);
    shown_ = line;
  }

 private:
  static constexpr const char* kWipe = "\r\033[K";
  std::string shown_;
};

Report run_with_progress(Options options, bool quiet, Report (*step)(const Options&)) {
  ProgressLine line;
  if (!quiet && isatty(STDERR_FILENO) != 0) {
    options.progress = std::bind_front(&ProgressLine::show, &line);
  }
  return step(options);
}

}  // namespace

std::function<int()> reporting(Arguments& arguments, Report (*step)(const Options&)) {
  return [&arguments, step] {
    const Report report = run_with_progress(arguments.options, arguments.quiet, step);
    if (!arguments.quiet) fmt::print("{}", report_summary(report));
    if (!report.failure) return 0;
    std::fflush(stdout);
    fmt::print(stderr, "harker: no result: {}\n", report.failure->message);
    return 1;
  };
}

}  // namespace harker::cli
