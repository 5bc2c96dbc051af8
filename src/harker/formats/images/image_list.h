// CrystFEL's lists of files and of events.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace harker {

struct ListedImage {
  /// Shared among the millions of events that a list may name.
  std::shared_ptr<const std::filesystem::path> file;
  /// Such as "//12"; empty for all of the file.
  std::string event;
};

/// The inputs, with each .lst, .list or .txt file replaced by its lines. A name that is not found
/// from here is looked for beside its list. An InputError if a list is empty.
std::vector<ListedImage> expand_lists(const std::vector<std::filesystem::path>& inputs);

}  // namespace harker
