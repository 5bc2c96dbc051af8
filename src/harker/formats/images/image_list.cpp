#include "harker/formats/images/image_list.h"

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {

namespace {

namespace fs = std::filesystem;

bool is_list(const fs::path& path) {
  const std::string name = plain_name(path);
  return name.ends_with(".lst") || name.ends_with(".list") || name.ends_with(".txt");
}

// A name may have spaces, so only a last word with two slashes, or of digits alone, is an event.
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

std::vector<ListedImage> expand_lists(const std::vector<std::filesystem::path>& inputs) {
  std::vector<ListedImage> images;
  for (const std::filesystem::path& input : inputs) {
    if (!is_list(input)) {
      images.push_back({std::make_shared<fs::path>(input)});
      continue;
    }
    const size_t before = images.size();
    std::string last_name;
    for (LineReader lines(input); lines.next_with_text();) {
      std::string_view name = trimmed(lines.line());
      if (name.starts_with('#') || name.starts_with(';')) continue;
      std::string event = take_event(name);
      const bool is_again = std::exchange(last_name, name) == name;
      images.push_back({is_again ? images.back().file
                                 : std::make_shared<const fs::path>(here_or_beside(name, input)),
                        std::move(event)});
    }
    if (images.size() == before) throw InputError(input, "this list names no file");
  }
  return images;
}

}  // namespace harker
