#include "harker/core/task_trace.h"

#include <fmt/core.h>

namespace harker {
namespace {

thread_local TaskTrace* active_trace = nullptr;

}  // namespace

TaskTrace::TaskTrace(int workers) : workers_(workers) { active_trace = this; }
TaskTrace::~TaskTrace() { active_trace = nullptr; }
TaskTrace* TaskTrace::active() { return active_trace; }

void TaskTrace::add(Event event, const char* name, size_t limit) {
  entries_.push_back({event, Clock::now() - last_, limit, name});
  last_ = Clock::now();
}

void TaskTrace::write(std::ostream& out) const {
  out << "harker-task-trace 1\n";
  for (const auto& [event, work, limit, name] : entries_) {
    out << fmt::format("{} {} {} {}\n", static_cast<char>(event),
                       std::chrono::nanoseconds(work).count(), limit, name);
  }
}

}  // namespace harker
