// Numbers that files store in a stated byte order.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// The unsigned integer that up to 8 bytes hold, most significant byte first.
inline uint64_t read_big_endian(ByteSpan bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

/// Appends the low `size` bytes of the value, most significant byte first.
inline void append_big_endian(uint64_t value, int size, Bytes& out) {
  while (size-- > 0) out.push_back(static_cast<uint8_t>(value >> (8 * size)));
}

/// The number at a byte offset; zero if it would reach past the end.
template <class T>
T number_at(ByteSpan bytes, size_t offset, bool is_big_endian = false) {
  std::array<uint8_t, sizeof(T)> own{};
  if (offset + sizeof(T) <= bytes.size()) std::memcpy(own.data(), &bytes[offset], sizeof(T));
  if (is_big_endian != (std::endian::native == std::endian::big)) std::ranges::reverse(own);
  return std::bit_cast<T>(own);
}

/// Appends the value's bytes as they lie in memory.
template <class T>
void append_bytes(const T& value, Bytes& out) {
  out.resize(out.size() + sizeof(T));
  std::memcpy(&out[out.size() - sizeof(T)], &value, sizeof(T));
}

}  // namespace harker
