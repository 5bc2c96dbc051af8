// DECTRIS's Stream V2 (github.com/dectris/documentation, stream_v2), and Jungfraujoch's variant.
#pragma once

#include "harker/experiment/experiment.h"
#include "harker/formats/stream/messages.h"

namespace harker {

/// The tags of a CBOR message, of RFC 8746's arrays, and of DECTRIS's compression.
inline constexpr uint64_t kCborMessageTag = 55799, kRowMajorTag = 40, kCompressionTag = 56500;
inline constexpr uint64_t kUint16Tag = 69, kUint32Tag = 70;

/// An InputError gives the cause if the message cannot be used.
StreamMessage decode_stream_v2(ByteSpan message);

/// What a detector would say of an experiment whose one panel faces the beam, and of a frame.
SeriesStart start_message_of(const Experiment& experiment, const SeriesId& id);
PixelChunk chunk_of(const Frame& frame);

/// The messages that a DECTRIS detector would send. Pixels are unsigned, of 16 or 32 bits, and in
/// bitshuffle-LZ4.
Bytes encode_stream_v2(const SeriesStart& start);
Bytes encode_stream_v2(const StreamImage& image);
Bytes encode_stream_v2(const SeriesEnd& end);

}  // namespace harker
