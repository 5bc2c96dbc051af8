// Unpacks a bitshuffle-LZ4 chunk, with a team to each block. All of a team read the tokens alike,
// and share the copying.
#include "harker/formats/codecs/chunk_math.h"

// A length of 15 goes on in the following bytes, for as long as they are 255.
HK_FUNCTION uint32_t read_length(uint32_t length, HK_GLOBAL const uint8_t* chunk, uint32_t* at,
                                 uint32_t end) {
  uint32_t more = length == 15 ? 255 : 0;
  while (more == 255 && *at < end && length <= kLargestDeviceBlock) {
    more = chunk[(*at)++];
    length += more;
  }
  return length;
}

HK_FUNCTION void store_pixel(HK_GLOBAL uint8_t* pixels, ChunkLayout layout, uint32_t i,
                             uint32_t value) {
  if (layout.stored_size == 4) {
    ((HK_GLOBAL uint32_t*)pixels)[i] = value;
  } else {
    ((HK_GLOBAL uint16_t*)pixels)[i] = (uint16_t)(value >= layout.first_marker ? 0xffff : value);
  }
}

// Each block starts with four bytes of length; `starts` ends with the place of the plain pixels.
HK_KERNEL void unpack_blocks(ChunkLayout layout, HK_GLOBAL const uint8_t* chunk,
                             HK_GLOBAL const uint32_t* starts, HK_GLOBAL uint8_t* pixels,
                             HK_GLOBAL uint32_t* damage) {
  HK_SHARED uint8_t planes[kLargestDeviceBlock];
  const uint32_t lane = HK_LOCAL_ID;
  const uint32_t lanes = HK_LOCAL_SIZE;
  const uint32_t first = HK_GROUP_ID * layout.per_block;
  const uint32_t count = min(layout.per_block, layout.shuffled - first);
  const uint32_t size = count * layout.stored_size;
  const uint32_t end = starts[HK_GROUP_ID + 1];
  uint32_t at = starts[HK_GROUP_ID] + 4;
  uint32_t filled = 0;
  bool is_sound = true;
  do {
    const uint32_t token = chunk[at++];
    uint32_t literals = read_length(token >> 4, chunk, &at, end);
    is_sound = literals <= end - at && literals <= size - filled;
    if (!is_sound) literals = 0;
    for (uint32_t i = lane; i < literals; i += lanes) planes[filled + i] = chunk[at + i];
    at += literals;
    filled += literals;

    uint32_t back = 1;
    uint32_t repeats = 0;
    if (is_sound && at + 2 < end) {
      back = chunk[at] | (uint32_t)chunk[at + 1] << 8;
      at += 2;
      repeats = read_length(token & 15, chunk, &at, end) + 4;
      is_sound = back > 0 && back <= filled && repeats <= size - filled && at < end;
    } else {
      is_sound = is_sound && at == end;
    }
    if (!is_sound) repeats = 0;
    HK_BARRIER();
    // A match that overlaps itself repeats its first `back` bytes, which are all written by now.
    for (uint32_t i = lane; i < repeats; i += lanes) {
      planes[filled + i] = planes[filled - back + (i < back ? i : i % back)];
    }
    filled += repeats;
  } while (is_sound && at < end);
  HK_BARRIER();

  is_sound = is_sound && filled == size;
  if (!is_sound && lane == 0) atomic_add_u32(damage, 1);
  const uint32_t plane = count / 8;
  for (uint32_t column = lane; column < plane; column += lanes) {
    uint32_t values[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    for (uint32_t byte = 0; is_sound && byte < layout.stored_size; ++byte) {
      uint64_t bits = 0;
      for (uint32_t i = 0; i < 8; ++i) {
        bits |= (uint64_t)planes[byte * count + i * plane + column] << (8 * i);
      }
      bits = transposed_bits(bits);
      for (uint32_t i = 0; i < 8; ++i) values[i] |= (uint32_t)(bits >> (8 * i) & 255) << (8 * byte);
    }
    for (uint32_t i = 0; i < 8; ++i) store_pixel(pixels, layout, first + 8 * column + i, values[i]);
  }

  if (first + count == layout.shuffled) {
    for (uint32_t i = lane; i < layout.pixels - layout.shuffled; i += lanes) {
      uint32_t value = 0;
      for (uint32_t byte = 0; byte < layout.stored_size; ++byte) {
        value |= (uint32_t)chunk[end + i * layout.stored_size + byte] << (8 * byte);
      }
      store_pixel(pixels, layout, layout.shuffled + i, value);
    }
  }
}
