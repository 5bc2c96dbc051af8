#include "harker/formats/bytes/file_io.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <memory>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/decompressors.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPiece = size_t{1} << 30;  // both libraries count in 32 bits

// The temporary files that are being written; any more go unlisted.
std::array<std::atomic<const char*>, 64> unfinished;

class Unfinished {
 public:
  explicit Unfinished(const fs::path& path) {
    for (auto& place : unfinished) {
      if (const char* vacant = nullptr; !place.compare_exchange_strong(vacant, path.c_str())) {
        continue;
      }
      place_ = &place;
      break;
    }
  }
  Unfinished(const Unfinished&) = delete;
  Unfinished& operator=(const Unfinished&) = delete;
  ~Unfinished() {
    if (place_ != nullptr) *place_ = nullptr;
  }

 private:
  std::atomic<const char*>* place_ = nullptr;
};

// It follows a process's number, which means nothing on another machine that shares the folder.
std::string temporary_ending() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format(".{:x}.part", std::hash<std::string_view>()(host.data()) % 0x1000000);
}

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

std::string system_message() { return std::generic_category().message(errno); }

// Keeps why a write failed, since errno belongs to whichever thread had its turn.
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

// Parallel compressors write several streams, one after another.
template <class Codec>
Bytes unpack(const fs::path& path, std::span<uint8_t> in, size_t enough) {
  Bytes out;
  size_t used = 0;
  while (as_text(in).starts_with(Codec::kMagic) && used < enough) {
    Codec codec;
    for (UnpackStep step; !step.ended && used < enough;) {
      if (used > kLargestUnpacked) {
        throw InputError(path, "it unpacks to more than 4 GB: unpack it first");
      }
      if (used == out.size()) {
        out.resize(std::min({2 * used + 4 * in.size() + 4096, enough, kLargestUnpacked + 1}));
      }
      step = codec.step(in.first(std::min(in.size(), kPiece)),
                        std::span(out).subspan(used, std::min(out.size() - used, kPiece)));
      if (step.failed || (!step.ended && step.taken + step.given == 0)) {
        throw InputError(path,
                         fmt::format("its {} compression is damaged or cut short", Codec::kName));
      }
      in = in.subspan(step.taken);
      used += step.given;
    }
  }
  out.resize(used);
  return out;
}

}  // namespace

bool read_file(const fs::path& path, Bytes& content, size_t enough) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) throw InputError(path, error.message());
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](size_t count) {
    content.resize(count);
    if (!file.seekg(0).read(reinterpret_cast<char*>(content.data()),
                            static_cast<std::streamsize>(count))) {
      throw InputError(path, "cannot be read: " + system_message());
    }
  };
  read(std::min(size, std::max<size_t>(enough, 4)));
  const bool gzip = as_text(content).starts_with(Gzip::kMagic);
  if (!gzip && !as_text(content).starts_with(Bzip2::kMagic)) return false;
  // A bzip2 block, which is under a megabyte, gives nothing until all of it is read.
  if (content.size() < size) read(std::min(size, enough + (size_t{2} << 20)));
  content = gzip ? unpack<Gzip>(path, content, enough) : unpack<Bzip2>(path, content, enough);
  return true;
}

std::string read_text(const fs::path& path) {
  Bytes bytes;
  read_file(path, bytes);
  const std::string_view text = as_text(bytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw InputError(path, "it is UTF-16 text: save it as UTF-8");
  }
  return std::string(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

fs::path maybe_compressed(const fs::path& path) {
  for (const char* suffix : {"", ".gz", ".bz2"}) {
    std::error_code error;
    if (fs::exists(path.string() + suffix, error)) return path.string() + suffix;
  }
  return path;
}

fs::path here_or_beside(const fs::path& named, const fs::path& other) {
  for (const fs::path& path :
       {named, other.parent_path() / named, other.parent_path() / named.filename()}) {
    if (std::error_code error; fs::exists(path, error)) return path;
  }
  return named;
}

fs::path without_compression(fs::path path) {
  return path.extension() == ".gz" || path.extension() == ".bz2" ? path.replace_extension() : path;
}

std::string plain_name(const fs::path& path) {
  return lower_case(without_compression(path).filename().string());
}

void create_whole(const fs::path& path, const std::function<void(const fs::path&)>& make) {
  const fs::path temporary = path.parent_path() / fmt::format(".{}.{}{}", path.filename().string(),
                                                              getpid(), temporary_ending());
  const Unfinished listed(temporary);
  std::error_code error;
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
    std::ostream file(buffer.open(temporary, std::ios::out | std::ios::binary));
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
}

void prepare_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError(folder, "cannot be made a folder: " + error.message());
  if (access(folder.c_str(), W_OK) != 0) {
    throw InputError(folder, "cannot be written to: " + system_message());
  }
  remove_abandoned(folder);
}

}  // namespace harker
