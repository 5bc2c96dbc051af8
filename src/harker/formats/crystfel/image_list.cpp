#include "harker/formats/crystfel/image_list.h"

#include <utility>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// Removes the event from the end of a line, and returns it. A file name may have spaces, so only a
// last word with two slashes, or of digits alone, is an event.
std::string take_event(std::string_view& line) {
  const size_t space = line.find_last_of(" \t");
  if (space == std::string_view::npos) return "";
  const std::string word(line.substr(space + 1));
  const bool is_number = word.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number && word.find("//") == std::string::npos) return "";
  line = trimmed(line.substr(0, space));
  return is_number ? "//" + word : word;
}

}  // namespace

std::vector<ListedImage> read_image_list(const fs::path& list) {
  std::vector<ListedImage> images;
  std::string last_name;
  for (LineReader lines(list); lines.next_with_text();) {
    std::string_view name = trimmed(lines.line());
    if (name.starts_with('#') || name.starts_with(';')) continue;
    std::string event = take_event(name);
    name = unquoted(name);
    if (name.empty()) lines.fail("a file's name is empty");
    const bool is_same_file = std::exchange(last_name, name) == name;
    images.push_back({is_same_file ? images.back().file
                                   : std::make_shared<const fs::path>(here_or_beside(name, list)),
                      std::move(event)});
  }
  if (images.empty()) throw InputError(list, "this list names no file");
  return images;
}

}  // namespace harker
