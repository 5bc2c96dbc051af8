#include "harker/formats/import/frame_series.h"

#include <fmt/core.h>

#include "harker/core/memory.h"

namespace harker {
namespace {

// Decompressing gzip or bzip2 costs more than all else, and many frames are read twice. So
// decompressed files are cached, up to this size and to an eighth of the available memory.
constexpr size_t kMaxCacheBytes = size_t{384} << 20;

}  // namespace

FrameSeries::FrameSeries(FrameTemplate names, const FrameRange& range)
    : names_(std::move(names)), cache_limit_(std::min(kMaxCacheBytes, available_memory() / 8)) {
  std::string first_fault;
  Frame frame;
  for (int number = range.first; number <= range.last; ++number) {
    try {
      const ByteSpan content = content_of(number, frame.scratch());
      format_ = &decode_image(names_.file(number), content, frame);
      if (format_->added_pedestal != nullptr) {
        added_pedestal_ = format_->added_pedestal(names_.file(number), content);
      }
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
    if (const auto kept = cache_.find(number); kept != cache_.end()) content = kept->second;
  }
  if (content.empty()) {
    const bool was_compressed = read_file(names_.file(number), scratch);
    content = scratch;
    const std::scoped_lock lock(mutex_);
    if (was_compressed && cache_size_ + content.size() <= cache_limit_) {
      cache_.try_emplace(number, scratch);
      cache_size_ += content.size();
    }
  }
  return content;
}

std::unique_ptr<PixelStream> FrameSeries::stream(int number, Bytes& scratch) const {
  if (format_->stream_pixels == nullptr) return nullptr;
  try {
    auto stream = format_->stream_pixels(names_.file(number), content_of(number, scratch));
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
