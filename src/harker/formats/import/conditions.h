// The conditions under which stills were taken, such as light and dark.
#pragma once

#include <map>

#include "harker/experiment/still_source.h"

namespace harker {

class Conditions {
 public:
  static constexpr size_t kMaxConditions = 200;

  /// Each line has a frame number or a range of them, or a file and perhaps an event; and then a
  /// label. An InputError names the line at fault.
  static Conditions read(const std::filesystem::path& path);
  /// Labels that repeat from frame 1 on.
  static Conditions repeating(const std::vector<std::string>& labels);

  /// The labels, in the order in which they first appear.
  const std::vector<std::string>& names() const { return names_; }
  /// The index of a still's condition; empty if it has none.
  std::optional<uint8_t> of(const StillSource& source, int number) const;

 private:
  uint8_t index_of(const std::string& label);
  std::optional<uint8_t> by_name(const StillName& name) const;
  void add_line(std::string_view line);

  std::vector<std::string> names_;
  std::vector<uint8_t> pattern_;
  /// By first frame: the last frame, and the condition.
  std::map<int, std::pair<int, uint8_t>> ranges_;
  /// By file name and event: the path as it was listed, and the condition.
  std::multimap<std::pair<std::string, std::string>, std::pair<std::string, uint8_t>> files_;
};

}  // namespace harker
