#include "harker/formats/image_list.h"

#include "harker/core/error.h"
#include "harker/formats/file_io.h"
#include "harker/formats/line_reader.h"
#include "harker/formats/text.h"

namespace harker {

std::vector<ListedImage> expand_lists(const std::vector<std::filesystem::path>& inputs) {
  std::vector<ListedImage> images;
  for (const std::filesystem::path& input : inputs) {
    if (!plain_name(input).ends_with(".lst")) {
      images.push_back({input});
      continue;
    }
    const size_t before = images.size();
    std::string last_name;
    for (LineReader lines(input); lines.next_with_text();) {
      std::string_view name = trimmed(lines.line()), event;
      if (name.starts_with('#') || name.starts_with(';')) continue;
      // A name may have spaces, so only a last word with two slashes is an event.
      const size_t space = name.find_last_of(" \t");
      if (space != std::string_view::npos && name.find("//", space) != std::string_view::npos) {
        event = name.substr(space + 1);
        name = trimmed(name.substr(0, space));
      }
      const bool is_again = std::exchange(last_name, name) == name;
      images.push_back(
          {is_again ? images.back().file : here_or_beside(name, input), std::string(event)});
    }
    if (images.size() == before) throw InputError(input, "this list names no file");
  }
  return images;
}

}  // namespace harker
