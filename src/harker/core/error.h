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
