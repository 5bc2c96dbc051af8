// CrystFEL's lists of files and of events.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace harker {

struct ListedImage {
  /// The path is shared, since a list may name millions of events in a few files.
  std::shared_ptr<const std::filesystem::path> file;
  /// The event, such as "//12"; empty for the whole file.
  std::string event;
};

/// A name that is not found from the working folder is looked for beside the list. Throws an
/// InputError if the list is empty.
std::vector<ListedImage> read_image_list(const std::filesystem::path& list);

}  // namespace harker
