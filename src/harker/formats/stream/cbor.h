// CBOR (RFC 8949) through libcbor's streaming interface. Its tree interface would copy every
// frame's pixels, and allocates whatever length a damaged message declares.
#pragma once

#include <optional>

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// A view of one item, valid for as long as its message.
struct CborItem {
  /// Booleans, nulls and strings that come in pieces are `other`.
  enum class Kind : uint8_t { other, whole, real, text, bytes, array, map, tag };

  Kind kind = Kind::other;
  /// An unsigned integer's value, or a tag's number.
  uint64_t whole = 0;
  double real = 0;
  ByteSpan bytes;
  /// An array's items, a map's keys and values in turn, or the one item that a tag encloses.
  std::vector<CborItem> items;

  /// These give an item of the kind `other` if there is no such member.
  const CborItem& operator[](std::string_view key) const;
  const CborItem& at(size_t index) const;

  bool is_tag(uint64_t number) const { return kind == Kind::tag && whole == number; }
  /// An integer or a finite float.
  std::optional<double> number() const;
  std::string_view text() const { return kind == Kind::text ? as_text(bytes) : ""; }
};

/// An InputError unless the bytes are exactly one item.
CborItem parse_cbor(ByteSpan message);

/// Appends items in the order of the calls. Arrays, maps and tags are followed by their members.
class CborWriter {
 public:
  CborWriter& whole(uint64_t value);
  CborWriter& real(double value);
  CborWriter& text(std::string_view value);
  CborWriter& bytes(ByteSpan value);
  CborWriter& array(size_t count);
  CborWriter& map(size_t pairs);
  CborWriter& tag(uint64_t number);

  Bytes take() { return std::move(out_); }

 private:
  template <class Encode, class Value>
  CborWriter& head(Encode encode, Value value);

  Bytes out_;
};

}  // namespace harker
