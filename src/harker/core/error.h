// This header is installed.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

namespace harker {

/// Bad usage, or a file that cannot be read or written. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause) : std::runtime_error(cause) {}
  InputError(const std::filesystem::path& file, const std::string& cause)
      : std::runtime_error(file.string() + ": " + cause) {}
};

/// Bad input in one of several frames of atoms, which count from 0.
class FrameError : public InputError {
 public:
  FrameError(size_t frame, const std::string& cause)
      : InputError(std::string("frame ").append(std::to_string(frame)).append(": ").append(cause)),
        frame_(frame),
        cause_(cause) {}
  size_t frame() const { return frame_; }
  const std::string& cause() const { return cause_; }

 private:
  size_t frame_;
  std::string cause_;
};

/// A device ran out of memory or failed. The input is not to blame, so the CPU can take over.
class DeviceFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Readable data that give no result. The message has the likely reasons and what to try.
/// The program exits with status 1.
class NoResult : public std::runtime_error {
 public:
  NoResult(std::string code, const std::string& message)
      : std::runtime_error(message), code_(std::move(code)) {}
  const std::string& code() const { return code_; }

 private:
  std::string code_;
};

/// Something that the user should know about a result. The code is stable; the message is not.
struct Warning {
  std::string code;
  std::string message;
};

}  // namespace harker
