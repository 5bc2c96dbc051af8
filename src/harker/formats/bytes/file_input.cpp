// Reading whole files, and finding them under their compressed names.
#include <cerrno>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/deflate.h"
#include "harker/formats/bytes/input_stream.h"
#include "harker/formats/bytes/text.h"

namespace harker {

namespace {

namespace fs = std::filesystem;

constexpr const char* kUnpacksTooLarge = "it unpacks to more than 4 GB: unpack it first";

void unpack_gzip(const fs::path& path, Bytes& content) {
  const Inflated result = inflate_gzip(Bytes(content), kLargestUnpacked, content);
  if (result == Inflated::too_large) throw InputError(path, kUnpacksTooLarge);
  if (result == Inflated::damaged) {
    throw InputError(path, "its gzip compression is damaged or cut short");
  }
}

}  // namespace

bool read_file(const fs::path& path, Bytes& content, size_t enough) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) throw InputError(path, error.message());
  // A plain file is read straight into its place, with no buffer between.
  content.resize(std::min(size, std::max<size_t>(enough, 4)));
  if (!std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(content.data()), std::ssize(content))) {
    throw InputError(path, "cannot be read: " + std::generic_category().message(errno));
  }
  if (compression_of(content) == Compression::none) return false;
  if (compression_of(content) == Compression::gzip && enough > kLargestUnpacked) {
    unpack_gzip(path, content);
    return true;
  }
  InputStream stream(path);
  size_t used = 0;
  for (size_t count = 1; count > 0 && used < enough; used += count) {
    if (used > kLargestUnpacked) {
      throw InputError(path, kUnpacksTooLarge);
    }
    if (used == 0 || used == content.size()) {
      content.resize(std::min({2 * used + 4 * size + 4096, enough, kLargestUnpacked + 1}));
    }
    count = stream.read(std::span(content).subspan(used));
  }
  content.resize(used);
  return true;
}

std::string read_text(const fs::path& path) {
  const Bytes bytes = read_bytes(path);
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

}  // namespace harker
