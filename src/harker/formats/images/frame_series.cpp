#include "harker/formats/images/frame_series.h"

#include <fmt/core.h>

#include "harker/core/memory.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/mrc.h"
#include "harker/formats/images/smv.h"
#include "harker/formats/images/tiff.h"

namespace harker {
namespace {

constexpr size_t kMostUnpacked = size_t{384} << 20;

}  // namespace

FileKind kind_of(ByteSpan start) {
  using namespace std::string_view_literals;
  const std::string_view text = as_text(start);
  // HDF5's signature may follow a user block of 512 bytes, or a power of two more.
  for (size_t at = 0; at < text.size(); at = std::max<size_t>(512, 2 * at)) {
    if (text.substr(at).starts_with("\x89HDF\r\n\x1a\n")) return FileKind::hdf5;
  }
  if (is_smv(start)) return FileKind::smv;
  if (text.starts_with("###CBF")) return FileKind::cbf;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (text.starts_with(magic)) return FileKind::tiff;
  }
  return is_mrc(start) ? FileKind::mrc : FileKind::other;
}

void decode_image(const std::filesystem::path& path, ByteSpan content, Frame& frame) {
  const FileKind kind = kind_of(content.first(std::min<size_t>(content.size(), 256)));
  if (kind == FileKind::cbf) {
    read_cbf_pixels(path, content, frame);
  } else if (kind == FileKind::tiff) {
    read_tiff_pixels(path, content, frame);
  } else if (kind == FileKind::smv) {
    read_smv_pixels(path, content, frame);
  } else if (kind == FileKind::mrc) {
    read_mrc_pixels(path, content, frame);
  } else {
    throw InputError(
        path, content.empty() ? "the file is empty" : "it is not a CBF, TIFF, SMV or MRC image");
  }
}

FrameSeries::FrameSeries(FrameTemplate names, const FrameRange& range)
    : names_(std::move(names)), most_unpacked_(std::min(kMostUnpacked, available_memory() / 8)) {
  std::string first_fault;
  Frame frame;
  for (int number = range.first; number <= range.last; ++number) {
    try {
      const ByteSpan content = content_of(number, frame.scratch());
      decode_image(names_.file(number), content, frame);
      is_cbf_ = kind_of(content) == FileKind::cbf;
      first_file_ = names_.file(number);
      width_ = frame.width();
      height_ = frame.height();
      return;
    } catch (const InputError& error) {
      if (first_fault.empty()) first_fault = error.what();
    }
  }
  throw InputError(names_.pattern(), "no frame can be read: " + first_fault);
}

ByteSpan FrameSeries::content_of(int number, Bytes& scratch) const {
  ByteSpan content;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto kept = unpacked_.find(number); kept != unpacked_.end()) content = kept->second;
  }
  if (content.empty()) {
    const bool was_compressed = read_file(names_.file(number), scratch);
    content = scratch;
    const std::scoped_lock lock(mutex_);
    if (was_compressed && unpacked_size_ + content.size() <= most_unpacked_) {
      unpacked_.try_emplace(number, scratch);
      unpacked_size_ += content.size();
    }
  }
  return content;
}

std::unique_ptr<PixelStream> FrameSeries::stream(int number, Bytes& scratch) const {
  if (!is_cbf_) return nullptr;
  try {
    auto stream = stream_cbf_pixels(names_.file(number), content_of(number, scratch));
    if (stream && stream->shape().width == width_ && stream->shape().height == height_) {
      return stream;
    }
    return nullptr;
  } catch (const InputError&) {
    return nullptr;  // read() tells what is wrong
  }
}

void FrameSeries::read(int number, Frame& frame) const {
  try {
    decode_image(names_.file(number), content_of(number, frame.scratch()), frame);
    if (frame.width() != width_ || frame.height() != height_) {
      throw InputError(names_.file(number),
                       fmt::format("it has {} x {} pixels, and the other frames {} x {}",
                                   frame.width(), frame.height(), width_, height_));
    }
  } catch (const InputError& error) {
    std::error_code ignored;
    const bool exists = std::filesystem::exists(names_.file(number), ignored);
    throw FrameFault(exists ? FrameFault::Kind::unreadable : FrameFault::Kind::missing,
                     error.what());
  }
}

}  // namespace harker
