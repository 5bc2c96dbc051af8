#pragma once

#include <optional>

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// Keeps other runs out of a folder. The system lifts the lock if the process dies. On a file
/// system without locks it keeps nobody out.
class FolderLock {
 public:
  /// Throws an InputError if another run holds the folder.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::optional<Unfinished> listed_;
};

}  // namespace harker
