#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace harker {

/// A text file of any size, perhaps in gzip or bzip2, one line at a time.
class LineReader {
 public:
  /// An InputError if it cannot be opened.
  explicit LineReader(const std::filesystem::path& path);

  /// False at the end.
  bool next();
  /// Passes over blank lines.
  bool next_with_text();
  /// An InputError that the file is cut short, if there is no next line.
  void require(const std::string& what);
  /// Makes next() give this line again.
  void put_back() { is_put_back_ = true; }

  /// Without its line end or a byte-order mark. It lasts until the next call.
  std::string_view line() const { return line_; }
  /// Whether this line is the last, has no line end, and might be the start of a longer number.
  bool may_end_in_cut_number() const;
  const std::filesystem::path& path() const { return path_; }

  /// An InputError that names the file and the line.
  [[noreturn]] void fail(const std::string& cause) const;
  /// Or else fails.
  double number(std::string_view text, const char* what) const;
  size_t count(std::string_view text, const char* what) const;

 private:
  std::filesystem::path path_;
  /// Fills the front of the span, and returns how much; 0 at the end.
  std::function<size_t(std::span<char>)> source_;
  std::string buffer_;
  size_t begin_ = 0, number_ = 0;
  std::string_view line_;
  bool is_put_back_ = false, has_ended_ = false;
};

}  // namespace harker
