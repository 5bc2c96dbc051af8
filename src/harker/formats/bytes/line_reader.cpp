#include "harker/formats/bytes/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <utility>

#include "harker/core/error.h"
#include "harker/formats/bytes/decompressors.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

constexpr size_t kPiece = 1 << 18;
constexpr size_t kLongestLine = 1 << 24;
// Text that is copied from a web page has these.
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

// Returns the length that is left.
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

// It never seeks, so that a pipe will do.
class RawFile {
 public:
  explicit RawFile(const std::filesystem::path& path) : path_(path), file_(path, std::ios::binary) {
    if (!file_) throw InputError(path, std::generic_category().message(errno));
    if (std::filesystem::is_directory(path)) throw InputError(path, "it is a folder");
  }

  /// What has been read and not yet taken; empty only at the end.
  std::span<uint8_t> pending() {
    if (rest_.empty()) {
      file_.read(reinterpret_cast<char*>(piece_.data()), kPiece);
      if (file_.bad()) throw InputError(path_, "it cannot be read");
      rest_ = std::span(piece_).first(file_.gcount());
    }
    return rest_;
  }
  void take(size_t count) { rest_ = rest_.subspan(count); }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::ifstream file_;
  Bytes piece_ = Bytes(kPiece);
  std::span<uint8_t> rest_;
};

// Parallel compressors write several streams, one after another.
template <class Codec>
auto unpacking(const std::shared_ptr<RawFile>& file) {
  return [file, codec = std::shared_ptr<Codec>()](std::span<char> out) mutable -> size_t {
    for (;;) {
      if (!codec && !as_text(file->pending()).starts_with(Codec::kMagic[0])) return 0;
      if (!codec) codec = std::make_shared<Codec>();
      const UnpackStep step =
          codec->step(file->pending(), {reinterpret_cast<uint8_t*>(out.data()), out.size()});
      if (step.failed || (!step.ended && step.taken + step.given == 0)) {
        throw InputError(file->path(),
                         fmt::format("its {} compression is damaged or cut short", Codec::kName));
      }
      file->take(step.taken);
      if (step.ended) codec.reset();
      if (step.given > 0) return step.given;
    }
  };
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path) : path_(path) {
  const auto file = std::make_shared<RawFile>(path);
  const std::string_view start = as_text(file->pending());
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw InputError(path, "it is in UTF-16: save it as UTF-8");
  }
  if (start.starts_with(Gzip::kMagic)) {
    source_ = unpacking<Gzip>(file);
  } else if (start.starts_with(Bzip2::kMagic)) {
    source_ = unpacking<Bzip2>(file);
  } else {
    source_ = [file](std::span<char> out) {
      const size_t count = as_text(file->pending()).copy(out.data(), out.size());
      file->take(count);
      return count;
    };
  }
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
    buffer_.erase(0, std::exchange(begin_, 0));
    const size_t held = buffer_.size();
    if (held > kLongestLine) throw InputError(path_, "it is not a text file");
    buffer_.resize(held + kPiece);
    buffer_.resize(held + source_(std::span(buffer_).subspan(held)));
    has_ended_ = buffer_.size() == held;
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

}  // namespace harker
