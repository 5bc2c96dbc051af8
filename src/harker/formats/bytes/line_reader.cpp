#include "harker/formats/bytes/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "harker/core/error.h"
#include "harker/formats/bytes/input_stream.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

constexpr size_t kReadSize = 1 << 18;
// A file with a longer line is taken to be binary.
constexpr size_t kMaxLineLength = 1 << 24;
// U+00A0 in UTF-8, which comes with text that is copied from a web page.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

// Replaces no-break spaces by plain ones in place, and returns the new length.
size_t make_spaces_plain(std::span<char> line) {
  const std::string_view text(line.data(), line.size());
  size_t length = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const bool is_space = text.substr(at).starts_with(kNoBreakSpace);
    line[length++] = is_space ? ' ' : line[at];
    if (is_space) ++at;
  }
  return length;
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path)
    : path_(path), stream_(std::make_shared<InputStream>(path)) {
  read_more();
  if (buffer_.starts_with("\xff\xfe") || buffer_.starts_with("\xfe\xff")) {
    throw InputError(path, "it is in UTF-16: save it as UTF-8");
  }
}

void LineReader::read_more() {
  buffer_.erase(0, std::exchange(begin_, 0));
  const size_t held = buffer_.size();
  if (held > kMaxLineLength) throw InputError(path_, "it is not a text file");
  buffer_.resize(held + kReadSize);
  buffer_.resize(held + stream_->read({reinterpret_cast<uint8_t*>(&buffer_[held]), kReadSize}));
  has_ended_ = buffer_.size() == held;
}

bool LineReader::next() {
  if (std::exchange(is_put_back_, false)) return true;
  const auto is_end = [](char c) { return c == '\n' || c == '\r'; };
  size_t end = 0;
  for (;;) {
    end = std::find_if(buffer_.data() + begin_, buffer_.data() + buffer_.size(), is_end) -
          buffer_.data();
    // A carriage return may have its line feed in the next piece.
    if (end + 1 < buffer_.size() || has_ended_) break;
    read_more();
  }
  if (begin_ == buffer_.size()) return false;
  line_ = std::string_view(buffer_).substr(begin_, end - begin_);
  begin_ = std::min(end + (buffer_.compare(end, 2, "\r\n") == 0 ? 2 : 1), buffer_.size());
  if (++number_ == 1 && line_.starts_with("\xef\xbb\xbf")) line_.remove_prefix(3);
  if (line_.find(kNoBreakSpace) != std::string_view::npos) {
    line_ =
        line_.substr(0, make_spaces_plain({&buffer_[line_.data() - buffer_.data()], line_.size()}));
  }
  return true;
}

bool LineReader::may_end_in_cut_number() const {
  return has_ended_ && begin_ == buffer_.size() && !buffer_.empty() &&
         std::string_view("0123456789.").find(buffer_.back()) != std::string_view::npos;
}

bool LineReader::next_with_text() {
  while (next()) {
    if (!trimmed(line_).empty()) return true;
  }
  return false;
}

void LineReader::require(const std::string& what) {
  if (!next()) {
    throw InputError(path_, fmt::format("it is cut short after line {}, before {}", number_, what));
  }
}

void LineReader::fail(const std::string& cause) const {
  throw InputError(path_, fmt::format("line {}: {}", number_, cause));
}

double LineReader::number(std::string_view text, const char* what) const {
  const auto value = parse_number(trimmed(text));
  if (!value) {
    fail(
        fmt::format("{} is '{}', which is not a finite number", what, trimmed(text).substr(0, 40)));
  }
  return *value;
}

size_t LineReader::count(std::string_view text, const char* what) const {
  const double value = number(text, what);
  if (value < 0 || value > 1e9 || value != std::floor(value)) {
    fail(fmt::format("{} is {}, which is not a whole number from 0 to a billion", what, value));
  }
  return static_cast<size_t>(value);
}

std::string read_typed_text(const std::filesystem::path& path) {
  std::string text;
  for (LineReader lines(path); lines.next();) text.append(lines.line()).append("\n");
  return text;
}

}  // namespace harker
