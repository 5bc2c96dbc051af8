#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"

namespace harker {

/// The "KEYWORD= values" of an XDS input file. Faults are InputErrors with the line.
class XdsKeywords {
 public:
  struct Entry {
    std::string keyword, value;
    int line = 0;
  };

  /// The path is for messages. They give line numbers only if the text has the lines of that file.
  XdsKeywords(std::filesystem::path path, std::string text, bool has_own_lines = true);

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
  InputError error(const Entry& entry, const std::string& cause) const;

 private:
  std::filesystem::path path_;
  bool has_own_lines_;
  std::vector<Entry> entries_;
};

}  // namespace harker
