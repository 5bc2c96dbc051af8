#include "harker/formats/bytes/input_stream.h"

#include <bzlib.h>
#include <fmt/core.h>
#include <zlib.h>

#include <cstring>

#include "harker/core/error.h"

namespace harker {

Compression compression_of(ByteSpan start) {
  if (as_text(start).starts_with("\x1f\x8b")) return Compression::gzip;
  return as_text(start).starts_with("BZh") ? Compression::bzip2 : Compression::none;
}

InputStream::InputStream(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, std::ios::binary), buffer_(size_t{1} << 18) {
  if (!file_) throw InputError(path_, std::generic_category().message(errno));
  if (std::filesystem::is_directory(path_)) throw InputError(path_, "it is a folder");
  refill();
  compression_ = compression_of(pending_);
}

void InputStream::refill() {
  const size_t kept = pending_.size();
  if (kept >= 3) return;
  if (kept > 0) std::memmove(buffer_.data(), pending_.data(), kept);
  file_.read(reinterpret_cast<char*>(&buffer_[kept]), std::ssize(std::span(buffer_).subspan(kept)));
  if (file_.bad()) throw InputError(path_, "it cannot be read");
  pending_ = std::span(buffer_).first(kept + file_.gcount());
}

void InputStream::begin_stream() {
  if (compression_ == Compression::gzip) {
    stream_ = std::shared_ptr<z_stream>(new z_stream{}, [](z_stream* stream) {
      inflateEnd(stream);
      delete stream;
    });
    inflateInit2(static_cast<z_stream*>(stream_.get()), MAX_WBITS + 16);  // 16: a gzip header
  } else {
    stream_ = std::shared_ptr<bz_stream>(new bz_stream{}, [](bz_stream* stream) {
      BZ2_bzDecompressEnd(stream);
      delete stream;
    });
    BZ2_bzDecompressInit(static_cast<bz_stream*>(stream_.get()), 0, 0);
  }
}

size_t InputStream::decompress(std::span<uint8_t> out) {
  const auto run = [&](auto* stream, const auto& step, int end_status, const char* name) {
    stream->next_in = reinterpret_cast<decltype(stream->next_in)>(pending_.data());
    stream->avail_in = pending_.size();
    stream->next_out = reinterpret_cast<decltype(stream->next_out)>(out.data());
    stream->avail_out = out.size();
    const int status = step(stream);
    const size_t produced = out.size() - stream->avail_out;
    if (status < 0 ||
        (status != end_status && produced == 0 && stream->avail_in == pending_.size())) {
      throw InputError(path_, fmt::format("its {} compression is damaged or cut short", name));
    }
    pending_ = pending_.last(stream->avail_in);
    if (status == end_status) stream_.reset();
    return produced;
  };
  if (compression_ == Compression::bzip2) {
    return run(static_cast<bz_stream*>(stream_.get()), BZ2_bzDecompress, BZ_STREAM_END, "bzip2");
  }
  const auto inflate_some = [](z_stream* stream) { return inflate(stream, Z_NO_FLUSH); };
  return run(static_cast<z_stream*>(stream_.get()), inflate_some, Z_STREAM_END, "gzip");
}

size_t InputStream::read(std::span<uint8_t> out) {
  out = out.first(std::min(out.size(), size_t{1} << 30));  // both libraries count in 32 bits
  for (;;) {
    refill();
    if (compression_ == Compression::none) {
      const size_t count = as_text(pending_).copy(reinterpret_cast<char*>(out.data()), out.size());
      pending_ = pending_.subspan(count);
      return count;
    }
    // Parallel compressors such as pbzip2 write several streams, one after another.
    if (!stream_ && compression_of(pending_) != compression_) return 0;
    if (!stream_) begin_stream();
    if (const size_t count = decompress(out); count > 0) return count;
  }
}

}  // namespace harker
