#include "harker/live/event_log.h"

#include <fmt/chrono.h>

#include <fstream>

namespace harker {

void EventLog::write(std::string text) {
  // Text from a stream must not start a line of its own, or steer the terminal.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 127; }, ' ');
  const std::string line = fmt::format("{:%F %T} {}", fmt::gmtime(std::time(nullptr)), text);
  std::ofstream(file_, std::ios::app) << line << '\n';
  if (listener_) listener_(line);
}

void EventLog::write_counted() {
  for (const auto& [text, count] : std::exchange(counted_, {})) {
    write(count > 1 ? fmt::format("{} ({} times)", text, count) : text);
  }
}

void EventLog::tell(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  write_counted();
  write(text);
}

void EventLog::count(const std::string& text) {
  constexpr size_t kMaxKinds = 20;
  const std::scoped_lock lock(mutex_);
  ++counted_[counted_.size() < kMaxKinds || counted_.contains(text)
                 ? text
                 : "Other messages were left out."];
}

void EventLog::flush() {
  const std::scoped_lock lock(mutex_);
  write_counted();
}

}  // namespace harker
