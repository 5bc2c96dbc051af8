#include "harker/formats/images/frame_template.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "harker/formats/bytes/file_io.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDigits = "0123456789";
// Frame numbers end at ten million. Any earlier digits of a longer run belong to the name.
constexpr size_t kMaxDigits = 8;

// The last run of these characters in a path's file name, as a start and a length.
std::pair<size_t, size_t> last_run(const fs::path& path, const char* characters) {
  const std::string text = path.string();
  const size_t name = text.size() - path.filename().string().size();
  const size_t last = text.find_last_of(characters);
  if (last == std::string::npos || last < name) return {text.size(), 0};
  const size_t first = text.find_last_not_of(characters, last) + 1;
  return {first, last + 1 - first};
}

// A name as its runs of digits, with the text before each and, last, the text after them all.
struct DigitRuns {
  std::vector<std::string> between, digits;

  explicit DigitRuns(const fs::path& frame) {
    const std::string text = frame.string();
    size_t done = 0, at = text.size() - frame.filename().string().size();
    while ((at = text.find_first_of(kDigits, at)) != std::string::npos) {
      const size_t end = std::min(text.find_first_not_of(kDigits, at), text.size());
      at = std::max(at + kMaxDigits, end) - kMaxDigits;
      between.push_back(text.substr(done, at - done));
      digits.push_back(text.substr(at, end - at));
      done = at = end;
    }
    between.push_back(text.substr(done));
  }

  std::pair<std::string, std::string> around(size_t run) const {
    std::pair<std::string, std::string> parts{between[0], ""};
    for (size_t i = 0; i < digits.size(); ++i) {
      if (i != run) (i < run ? parts.first : parts.second) += digits[i];
      (i < run ? parts.first : parts.second) += between[i + 1];
    }
    return parts;
  }
};

// Which run of digits is the frame number, among names with the same text between their runs.
size_t counting_run(const std::vector<const DigitRuns*>& names) {
  const size_t runs = names.front()->digits.size();
  std::vector<size_t> successors(runs);
  size_t last_varying = runs - 1;
  for (size_t run = 0; run < runs; ++run) {
    const auto differs = [&](const DigitRuns* n) {
      return n->digits[run] != names[0]->digits[run];
    };
    if (std::ranges::none_of(names, differs)) continue;
    last_varying = run;
    std::set<std::pair<std::pair<std::string, std::string>, int>> all;
    for (const DigitRuns* name : names) {
      all.emplace(name->around(run), std::stoi(name->digits[run]));
    }
    for (const auto& [text, number] : all) successors[run] += all.count({text, number + 1});
  }
  // Wedges of two frames each have half as many successors in the frame number as in the wedge's.
  const size_t best = std::ranges::max(successors);
  for (size_t run = runs; best > 0 && run-- > 0;) {
    if (4 * successors[run] >= best) return run;
  }
  return last_varying;
}

}  // namespace

FrameTemplate::FrameTemplate(const fs::path& any_pattern) {
  const fs::path pattern = without_compression(any_pattern);
  const auto [first, count] = last_run(pattern, "#?");
  before_ = pattern.string().substr(0, first);
  digits_ = count;
  after_ = pattern.string().substr(first + count);
}

std::vector<std::pair<FrameTemplate, int>> FrameTemplate::of_frames(
    const std::vector<fs::path>& frames) {
  std::vector<DigitRuns> names;
  names.reserve(frames.size());
  std::map<std::vector<std::string>, std::vector<const DigitRuns*>> families;
  for (const fs::path& frame : frames) {
    const DigitRuns& name = names.emplace_back(without_compression(frame));
    families[name.between].push_back(&name);
  }
  std::vector<std::pair<FrameTemplate, int>> found(frames.size(), {{"", 0, ""}, 1});
  for (const auto& [between, family] : families) {
    if (between.size() == 1) {
      for (const DigitRuns* name : family) found[name - names.data()].first = {between[0], 0, ""};
      continue;
    }
    const size_t run = counting_run(family);
    std::map<std::pair<std::string, std::string>, size_t> narrowest;
    for (const DigitRuns* name : family) {
      size_t& width = narrowest.try_emplace(name->around(run), kMaxDigits).first->second;
      width = std::min(width, name->digits[run].size());
    }
    for (const DigitRuns* name : family) {
      const std::string& digits = name->digits[run];
      const auto& [text, width] = *narrowest.find(name->around(run));
      found[name - names.data()] = {
          {text.first, digits[0] == '0' ? digits.size() : width, text.second}, std::stoi(digits)};
    }
  }
  return found;
}

fs::path FrameTemplate::pattern_like(int number) const {
  const fs::path frame = file(number);
  return pattern().string() + frame.string().substr(without_compression(frame).string().size());
}

fs::path FrameTemplate::file(int number) const {
  return maybe_compressed(has_number() ? fmt::format("{}{:0{}}{}", before_, number, digits_, after_)
                                       : before_);
}

std::vector<int> FrameTemplate::numbers_on_disk() const {
  const fs::path folder = pattern().parent_path();
  const std::string prefix = fs::path(before_).filename().string();
  std::set<int> numbers;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix)) continue;
    const std::string digits =
        name.substr(prefix.size(), name.find_first_not_of(kDigits, prefix.size()) - prefix.size());
    if (digits.empty() || digits.size() > kMaxDigits) continue;
    if (file(std::stoi(digits)).filename() == name) numbers.insert(std::stoi(digits));
  }
  return {numbers.begin(), numbers.end()};
}

}  // namespace harker
