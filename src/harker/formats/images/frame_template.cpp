#include "harker/formats/images/frame_template.h"

#include <fmt/core.h>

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

}  // namespace

FrameTemplate::FrameTemplate(const fs::path& any_pattern) {
  const fs::path pattern = without_compression(any_pattern);
  const auto [first, count] = last_run(pattern, "#?");
  before_ = pattern.string().substr(0, first);
  digits_ = count;
  after_ = pattern.string().substr(first + count);
}

std::pair<FrameTemplate, int> FrameTemplate::of_frame(const fs::path& any_frame) {
  const fs::path frame = without_compression(any_frame);
  const std::string text = frame.string();
  const auto [start, length] = last_run(frame, kDigits);
  if (length == 0) return {{text, 0, ""}, 1};
  const size_t count = std::min(length, kMaxDigits);
  const size_t first = start + length - count;
  return {{text.substr(0, first), count, text.substr(first + count)},
          std::stoi(text.substr(first, count))};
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
