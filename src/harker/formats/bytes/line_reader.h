#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace harker {

class InputStream;

/// Reads a text file of any size one line at a time. It may be gzip or bzip2, or a pipe, and have
/// any kind of line end. No-break spaces become plain ones.
class LineReader {
 public:
  /// Throws an InputError if the file cannot be opened.
  explicit LineReader(const std::filesystem::path& path);

  /// Moves to the next line. Returns false at the end of the file.
  bool next();
  /// Moves to the next line that is not blank. Returns false at the end of the file.
  bool next_with_text();
  /// Moves to the next line, or throws an InputError that the file is cut short before `what`.
  void require(const std::string& what);
  /// Makes next() give this line again.
  void put_back() { is_put_back_ = true; }

  /// The current line, without its line end or a byte-order mark. The view lasts until the next
  /// move.
  std::string_view line() const { return line_; }
  /// Whether this line is the last, has no line end, and might be the start of a longer number.
  bool may_end_in_cut_number() const;
  const std::filesystem::path& path() const { return path_; }

  /// Throws an InputError that names the file and the line.
  [[noreturn]] void fail(const std::string& cause) const;
  /// Parses a finite number, or fails with a message about `what`.
  double number(std::string_view text, const char* what) const;
  /// Parses a whole number from 0 to 10^9, or fails with a message about `what`.
  size_t count(std::string_view text, const char* what) const;

 private:
  void read_more();

  std::filesystem::path path_;
  std::shared_ptr<InputStream> stream_;
  std::string buffer_;
  size_t begin_ = 0, number_ = 0;
  std::string_view line_;
  bool is_put_back_ = false, has_ended_ = false;
};

/// A whole file as LineReader gives it, for a parser that would not take it as it was typed.
std::string read_typed_text(const std::filesystem::path& path);

}  // namespace harker
