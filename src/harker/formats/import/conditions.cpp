#include "harker/formats/import/conditions.h"

#include <fmt/core.h>

#include <regex>
#include <set>

#include "harker/core/error.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

constexpr std::string_view kFieldSeparators = " \t,;";

// Takes the last field off the line.
std::string take_last_field(std::string_view& line) {
  const size_t start = line.find_last_of(kFieldSeparators) + 1;
  const std::string_view field = unquoted(line.substr(start));
  line = line.substr(0, start);
  line = line.substr(0, line.find_last_not_of(kFieldSeparators) + 1);
  return std::string(field);
}

// The path with a leading slash and without leading dots, so that one may be the end of another.
std::string comparable_path(const std::filesystem::path& path) {
  std::string text;
  for (const auto& part : path.lexically_normal().relative_path()) {
    if (part != "..") text += "/" + part.string();
  }
  return text;
}

}  // namespace

uint8_t Conditions::index_of(const std::string& label) {
  if (label.empty() || label.size() > 100 || label.find_first_of("/\\") != std::string::npos) {
    throw InputError("a label names a folder, so it has 1 to 100 characters and no slash");
  }
  const size_t index = std::ranges::find(names_, label) - names_.begin();
  if (index == kMaxConditions) {
    throw InputError(fmt::format("there are more than {} conditions", kMaxConditions));
  }
  if (index == names_.size()) names_.push_back(label);
  return static_cast<uint8_t>(index);
}

void Conditions::add_line(std::string_view line) {
  static const std::regex kRange(R"re("?(\d{1,9})(?:\s*-\s*(\d{1,9}))?"?)re"),
      kEvent(R"(.*//\d*|\d{1,9})");
  const std::string label = take_last_field(line);
  if (line.empty()) throw InputError("it needs frames or a file, and then a label");
  if (line.size() > 4096) throw InputError("it is longer than any path");
  // A spreadsheet's first row may name its columns.
  static const std::regex kHeading(R"re("?(frames?|files?|file_?name|images?)"?(\W+event"?)?)re",
                                   std::regex::icase);
  if (names_.empty() && std::regex_match(line.begin(), line.end(), kHeading)) return;
  const uint8_t condition = index_of(label);
  if (std::cmatch match; std::regex_match(line.data(), line.data() + line.size(), match, kRange)) {
    const int first = std::stoi(match[1]), last = match[2].matched ? std::stoi(match[2]) : first;
    if (last < first) throw InputError("the range runs backwards");
    const auto after = ranges_.upper_bound(last);
    if (after != ranges_.begin() && std::prev(after)->second.first >= first) {
      throw InputError("an earlier line has some of these frames");
    }
    ranges_[first] = {last, condition};
    return;
  }
  const std::string first_field(line.substr(0, line.find_first_of(kFieldSeparators)));
  if (std::regex_match(first_field, kRange)) {
    throw InputError("frames take one label, which has no space or comma");
  }
  std::string_view file = line;
  std::string event = take_last_field(file);
  if (file.empty() || !std::regex_match(event, kEvent)) std::tie(file, event) = std::pair(line, "");
  if (!event.empty() && event.find("//") == std::string::npos) event = "//" + event;
  const std::filesystem::path path(unquoted(file));
  const std::pair key(path.filename().string(), event == "//" ? "" : event);
  for (auto [entry, end] = files_.equal_range(key); entry != end; ++entry) {
    if (entry->second.first == comparable_path(path) && entry->second.second != condition) {
      throw InputError("an earlier line gives this frame another label");
    }
  }
  files_.insert({key, {comparable_path(path), condition}});
}

Conditions Conditions::read(const std::filesystem::path& path) {
  Conditions conditions;
  for (LineReader reader(path); reader.next_with_text();) {
    const std::string_view whole = trimmed(reader.line());
    if (whole.starts_with('#')) continue;
    std::string_view line = whole.substr(0, std::min(whole.find(" #"), whole.find("\t#")));
    line = line.substr(0, line.find_last_not_of(kFieldSeparators) + 1);
    try {
      if (!line.empty()) conditions.add_line(line);
    } catch (const InputError& error) {
      reader.fail(error.what());
    }
  }
  if (conditions.names_.empty()) throw InputError(path, "it labels no frames");
  return conditions;
}

Conditions Conditions::repeating(const std::vector<std::string>& labels) {
  Conditions conditions;
  for (const std::string& label : labels) conditions.pattern_.push_back(conditions.index_of(label));
  return conditions;
}

std::optional<uint8_t> Conditions::by_name(const StillName& name) const {
  const std::string own = comparable_path(name.file);
  for (const std::string& event : {name.event, std::string()}) {
    // The conditions of the lines whose paths have most in common with the frame's.
    std::map<size_t, std::set<uint8_t>> by_length;
    for (auto [entry, end] = files_.equal_range({name.file.filename().string(), event});
         entry != end; ++entry) {
      const auto& [listed, condition] = entry->second;
      if (!own.ends_with(listed) && !listed.ends_with(own)) continue;
      by_length[own == listed ? SIZE_MAX : std::min(own.size(), listed.size())].insert(condition);
    }
    if (by_length.empty()) continue;
    const std::set<uint8_t>& best = by_length.rbegin()->second;
    if (best.size() > 1) {
      throw InputError(name.file,
                       "--conditions has several files that this may be, with different labels");
    }
    return *best.begin();
  }
  return std::nullopt;
}

std::optional<uint8_t> Conditions::of(const StillSource& source, int number) const {
  if (!pattern_.empty()) {
    return pattern_[(source.number_in_run(number) + pattern_.size() - 1) % pattern_.size()];
  }
  for (const auto& name : {std::optional(source.name(number)), source.master_name(number)}) {
    if (const auto condition = name ? by_name(*name) : std::nullopt) return condition;
  }
  if (ranges_.empty()) return std::nullopt;
  const int frame = source.number_in_run(number);
  const auto after = ranges_.upper_bound(frame);
  if (after == ranges_.begin() || std::prev(after)->second.first < frame) return std::nullopt;
  return std::prev(after)->second.second;
}

}  // namespace harker
