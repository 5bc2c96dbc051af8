// A record of a run's tasks, their times and their nesting, from which bench/scaling.py projects
// the run's time on more cores than the machine has.
#pragma once

#include <chrono>
#include <deque>
#include <ostream>
#include <string>
#include <vector>

namespace harker {

/// While one lives, its thread runs all tasks itself, cut up as for `workers` threads.
class TaskTrace {
 public:
  enum class Event : char { step = '#', loop = '[', stream = '<', task_end = '.', loop_end = ']' };

  explicit TaskTrace(int workers);
  TaskTrace(const TaskTrace&) = delete;
  TaskTrace& operator=(const TaskTrace&) = delete;
  ~TaskTrace();

  /// The calling thread's trace, or null.
  static TaskTrace* active();

  int workers() const { return workers_; }
  /// `name` must outlive the trace. A stream's `limit` is the number of indices that may be open.
  void add(Event event, const char* name = "", size_t limit = 0);
  void begin_step(const std::string& name) { add(Event::step, steps_.emplace_back(name).c_str()); }

  /// After a heading, a line for each event: its symbol, the nanoseconds of work since the event
  /// before, the limit and the name. Each index of a stream is three tasks: start, work and finish.
  void write(std::ostream& out) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry {
    Event event;
    Clock::duration work;
    size_t limit;
    const char* name;
  };

  int workers_;
  std::deque<Entry> entries_;
  std::deque<std::string> steps_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace harker
