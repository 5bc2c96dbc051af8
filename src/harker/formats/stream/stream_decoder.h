#pragma once

#include "harker/formats/stream/messages.h"

namespace harker {

/// Decodes a stream of either protocol, one part of a ZeroMQ message at a time. A message of Stream
/// V2 is one part. One of Stream V1 (DECTRIS's SIMPLON 1.8 manual) is several, which some senders
/// send as separate messages. Its header is given again with each part that adds to it.
class StreamDecoder {
 public:
  /// The result may refer to the part's bytes. After an InputError, which gives the cause, the next
  /// message is decoded as usual.
  StreamMessage decode(ByteSpan part, bool is_first_part = true);

 private:
  /// What the part before has announced.
  enum class Next : uint8_t { anything, configuration, mask, table, pixels };

  StreamMessage decode_json(std::string_view text, Next expected, bool is_first_part);
  StreamMessage with_pixels(ByteSpan part);

  Next next_ = Next::anything;
  /// Whether the ZeroMQ message so far is of Stream V1, whose last part may be any text.
  bool may_have_appendix_ = false;
  SeriesStart start_;
  std::optional<StreamImage> image_;
  PixelChunk announced_;
  size_t announced_size_ = 0;
};

}  // namespace harker
