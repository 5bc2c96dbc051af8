#include "harker/formats/bytes/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harker/core/error.h"

namespace harker {

FolderLock::FolderLock(const std::filesystem::path& folder) : path_(folder / ".harker-lock") {
  // A run that ends removes the file, so the one that was locked may no longer be the folder's.
  for (struct stat held{}, named{}; held.st_ino == 0 || held.st_ino != named.st_ino;) {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
      throw InputError(path_, "cannot be written: " + std::generic_category().message(errno));
    }
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor_);
      throw InputError(folder,
                       "another run is writing to this folder: wait, or choose another with -o");
    }
    if (fstat(descriptor_, &held) != 0 || held.st_ino == 0) break;
    if (stat(path_.c_str(), &named) != 0) named = {};
  }
  listed_.emplace(path_);
}

FolderLock::~FolderLock() {
  listed_.reset();
  unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace harker
