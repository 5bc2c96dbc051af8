#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"

namespace harker {

inline int nearest_int(double value) {
  return static_cast<int>(std::clamp(std::round(value), -1e9, 1e9));
}

/// The "KEYWORD= values" of an XDS input file. Faults are InputErrors with the line.
class XdsKeywords {
 public:
  struct Entry {
    std::string keyword, value;
    int line = 0;
    /// Set once a reader has asked for it.
    mutable bool is_read = false;
  };

  /// The path is for messages. They give line numbers only if the text has the lines of that file.
  XdsKeywords(std::filesystem::path path, std::string text, bool has_own_lines = true);

  const std::filesystem::path& path() const { return path_; }
  const std::vector<Entry>& entries() const { return entries_; }
  /// The last entry with this keyword, which is the one that XDS uses; null if there is none. Give
  /// the keyword in capitals.
  const Entry* find(const std::string& keyword) const;
  const Entry& required(const std::string& keyword) const;
  /// The entry's values, of which there must be exactly `count`.
  std::vector<double> numbers(const Entry& entry, size_t count) const;
  std::optional<double> number(const std::string& keyword) const;
  double required_number(const std::string& keyword) const {
    return numbers(required(keyword), 1)[0];
  }
  /// As number(), but a value that is none, such as a template's XXX, counts as absent.
  std::optional<double> number_if_any(const std::string& keyword) const;
  /// The keywords that were not read, and the starts of the lines that are not keywords.
  std::vector<std::string> unread() const;

  InputError error(const Entry& entry, const std::string& cause) const;

 private:
  std::filesystem::path path_;
  bool has_own_lines_;
  std::vector<Entry> entries_;
  std::vector<std::string> other_text_;
};

}  // namespace harker
