#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace harker {

/// Appends what happens during a shift to a file, a line each with the time, and tells a listener.
/// Any thread may call it.
class EventLog {
 public:
  using Listener = std::function<void(const std::string&)>;
  EventLog(std::filesystem::path file, Listener listener)
      : file_(std::move(file)), listener_(std::move(listener)) {}

  void tell(const std::string& text);
  /// For what may happen thousands of times a second: equal texts are told together, with their
  /// count, by the next tell() or flush().
  void count(const std::string& text);
  void flush();

 private:
  void write(std::string text);
  void write_counted();

  std::filesystem::path file_;
  Listener listener_;
  std::mutex mutex_;
  std::map<std::string, size_t> counted_;
};

}  // namespace harker
