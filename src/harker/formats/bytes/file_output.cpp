// Whole-or-nothing writes, through a temporary file beside the real one.
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// The temporary files that are being written. A signal handler reads this list, so it is fixed in
// size and takes no lock; files beyond it go unlisted.
std::array<std::atomic<const char*>, 64> unfinished;

// A temporary name ends with the process id and then this hash of the host name, since an id means
// nothing on another machine that shares the folder.
std::string temporary_ending() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format(".{:x}.part", std::hash<std::string_view>()(host.data()) % 0x1000000);
}

// Removes the temporary files of processes on this host that no longer exist.
void remove_abandoned(const fs::path& folder) {
  const std::string ending = temporary_ending();
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    std::string name = entry.path().filename().string();
    if (!name.starts_with('.') || !name.ends_with(ending)) continue;
    name.resize(name.size() - ending.size());
    const double process = parse_number(name.substr(name.rfind('.') + 1)).value_or(0);
    if (process > 0 && process < 1e9 && kill(static_cast<pid_t>(process), 0) != 0 &&
        errno == ESRCH) {
      fs::remove(entry.path(), error);
    }
  }
}

// A file buffer that remembers why a write failed. Rows are written from many threads, and errno is
// that of the failing thread only.
class OutputBuffer : public std::filebuf {
 public:
  std::string failure() const {
    return std::generic_category().message(cause_ != 0 ? cause_ : errno);
  }

 protected:
  std::streamsize xsputn(const char* text, std::streamsize count) override {
    const std::streamsize written = std::filebuf::xsputn(text, count);
    if (written < count) cause_ = errno;
    return written;
  }

 private:
  int cause_ = 0;
};

}  // namespace

Unfinished::Unfinished(fs::path path) : path_(std::move(path)) {
  for (auto& place : unfinished) {
    const char* vacant = nullptr;
    if (!place.compare_exchange_strong(vacant, path_.c_str())) continue;
    place_ = &place;
    break;
  }
}

Unfinished::~Unfinished() {
  if (place_ != nullptr) *place_ = nullptr;
}

bool is_special_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  return fs::exists(status) && !fs::is_regular_file(status) && !fs::is_directory(status);
}

void create_whole(const fs::path& path, const std::function<void(const fs::path&)>& make) {
  std::error_code error;
  if (is_special_file(path)) {
    // /dev/stdout leads to whatever file the shell has opened, which must stay that file.
    const std::string full = fs::absolute(path).lexically_normal();
    const fs::path target = fs::canonical(path, error);
    const bool leads_to_file = !error && fs::is_regular_file(target, error) &&
                               !full.starts_with("/dev/std") && !full.starts_with("/dev/fd/") &&
                               !full.starts_with("/proc/");
    leads_to_file ? create_whole(target, make) : make(path);
    return;
  }
  const fs::path temporary = path.parent_path() / fmt::format(".{}.{}{}", path.filename().string(),
                                                              getpid(), temporary_ending());
  const Unfinished listed(temporary);
  try {
    make(temporary);
    fs::rename(temporary, path, error);
    if (error) throw InputError(path, "cannot be written: " + error.message());
  } catch (...) {
    fs::remove(temporary, error);
    throw;
  }
}

void write_whole(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  create_whole(path, [&](const fs::path& temporary) {
    OutputBuffer buffer;
    std::ostream file(buffer.open(
        temporary,
        std::ios::binary | (is_special_file(temporary) ? std::ios::app : std::ios::out)));
    if (file) write(file);
    if (buffer.close() == nullptr || !file) {
      throw InputError(path, "cannot be written: " + buffer.failure());
    }
  });
}

void write_whole(const fs::path& path, std::string_view content) {
  write_whole(path, [&](std::ostream& out) { out << content; });
}

void remove_unfinished_files() {
  for (const auto& place : unfinished) {
    if (const char* path = place) unlink(path);
  }
  for (const auto& place : unfinished) {
    if (const char* path = place) rmdir(path);
  }
}

void prepare_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError(folder, "cannot be made a folder: " + error.message());
  if (access(folder.c_str(), W_OK) != 0) {
    throw InputError(folder, "cannot be written to: " + std::generic_category().message(errno));
  }
  remove_abandoned(folder);
}

}  // namespace harker
