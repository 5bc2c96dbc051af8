// Reading files that may be compressed, and writing files whole or not at all.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace harker {

using Bytes = std::vector<uint8_t>;
using ByteSpan = std::span<const uint8_t>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Reads a file, or about its first `enough` bytes, undoing gzip or bzip2 compression. Returns
/// whether it was compressed. Throws an InputError if it cannot be read.
bool read_file(const std::filesystem::path& path, Bytes& content,
               size_t enough = std::numeric_limits<size_t>::max());
/// As read_file, for a caller that has no buffer to reuse.
inline Bytes read_bytes(const std::filesystem::path& path,
                        size_t enough = std::numeric_limits<size_t>::max()) {
  Bytes content;
  read_file(path, content, enough);
  return content;
}
/// A UTF-8 file's text, decompressed and without a byte-order mark.
std::string read_text(const std::filesystem::path& path);

/// The path itself, or with ".gz" or ".bz2" added if only that exists.
std::filesystem::path maybe_compressed(const std::filesystem::path& path);
/// Finds a file that `other` names: from the working folder, or else beside `other`.
std::filesystem::path here_or_beside(const std::filesystem::path& named,
                                     const std::filesystem::path& other);
/// The path without ".gz" or ".bz2".
std::filesystem::path without_compression(std::filesystem::path path);
/// The file name in lower case, without its folder and without ".gz" or ".bz2".
std::string plain_name(const std::filesystem::path& path);

/// Whether the path is a pipe, a device or a symbolic link, which is written to and not replaced.
bool is_special_file(const std::filesystem::path& path);

/// Has `make` write a file under a temporary name, which is renamed only when the file is complete.
/// A failure is an InputError, and leaves any earlier file of the name untouched.
void create_whole(const std::filesystem::path& path,
                  const std::function<void(const std::filesystem::path&)>& make);
void write_whole(const std::filesystem::path& path,
                 const std::function<void(std::ostream&)>& write);
void write_whole(const std::filesystem::path& path, std::string_view content);

/// Lists a temporary file or folder for remove_unfinished_files, for as long as this object lives.
class Unfinished {
 public:
  explicit Unfinished(std::filesystem::path path);
  Unfinished(const Unfinished&) = delete;
  Unfinished& operator=(const Unfinished&) = delete;
  ~Unfinished();

 private:
  std::filesystem::path path_;
  std::atomic<const char*>* place_ = nullptr;
};

/// Removes the temporary files that are being written. It is safe to call from a signal handler.
void remove_unfinished_files();

/// Makes the folder if need be, checks that it can be written to, and removes the temporary files
/// of runs on this machine that were killed.
void prepare_folder(const std::filesystem::path& folder);

}  // namespace harker
