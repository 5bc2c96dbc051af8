#include "harker/formats/stream/cbor.h"

#include <cbor.h>

#include <cmath>

#include "harker/core/error.h"

namespace harker {
namespace {

// A detector's messages nest under ten deep, and the longest lists are some thousands of spots.
constexpr int kMaxCborDepth = 64;
constexpr size_t kMaxCborItems = 1'000'000;
// The count of members of an item that a break ends.
constexpr uint64_t kUntilBreak = UINT64_MAX;

using Kind = CborItem::Kind;

// An item without its members.
struct CborHead {
  CborItem item;
  uint64_t members = 0;
  bool is_break = false;
};

CborHead& head_at(void* context) { return *static_cast<CborHead*>(context); }

cbor_callbacks head_callbacks() {
  cbor_callbacks on = cbor_empty_callbacks;
  const auto whole = [](void* to, auto value) { head_at(to).item = {Kind::whole, value}; };
  const auto real = [](void* to, auto value) { head_at(to).item = {Kind::real, 0, value}; };
  const auto negative = [](void* to, auto value) {
    head_at(to).item = {Kind::real, 0, -1 - static_cast<double>(value)};
  };
  on.uint8 = whole;
  on.uint16 = whole;
  on.uint32 = whole;
  on.uint64 = whole;
  on.negint8 = negative;
  on.negint16 = negative;
  on.negint32 = negative;
  on.negint64 = negative;
  on.float2 = on.float4 = real;
  on.float8 = real;
  on.string = [](void* to, cbor_data data, auto size) {
    head_at(to).item = {.kind = Kind::text, .bytes = {data, size}};
  };
  on.byte_string = [](void* to, cbor_data data, auto size) {
    head_at(to).item = {.kind = Kind::bytes, .bytes = {data, size}};
  };
  on.array_start = [](void* to, auto count) {
    head_at(to) = {{Kind::array}, std::min<uint64_t>(count, kMaxCborItems)};
  };
  on.map_start = [](void* to, auto pairs) {
    head_at(to) = {{Kind::map}, 2 * std::min<uint64_t>(pairs, kMaxCborItems)};
  };
  on.tag = [](void* to, uint64_t number) { head_at(to) = {{Kind::tag, number}, 1}; };
  on.indef_array_start = [](void* to) { head_at(to) = {{Kind::array}, kUntilBreak}; };
  on.indef_map_start = [](void* to) { head_at(to) = {{Kind::map}, kUntilBreak}; };
  on.string_start = on.byte_string_start = [](void* to) { head_at(to).members = kUntilBreak; };
  on.indef_break = [](void* to) { head_at(to).is_break = true; };
  return on;
}

class CborParser {
 public:
  explicit CborParser(ByteSpan message) : rest_(message) {}

  CborItem whole_message() {
    CborItem item = with_members(next_head(), 0);
    if (!rest_.empty()) throw InputError("it is not one CBOR item");
    return item;
  }

 private:
  CborHead next_head() {
    static const cbor_callbacks kCallbacks = head_callbacks();
    if (++count_ > kMaxCborItems) throw InputError("it has over a million items");
    if (rest_.empty()) throw InputError("it is cut short");
    CborHead head;
    const auto result = cbor_stream_decode(rest_.data(), rest_.size(), &kCallbacks, &head);
    if (result.status == CBOR_DECODER_NEDATA) throw InputError("it is cut short");
    if (result.status != CBOR_DECODER_FINISHED) throw InputError("it is not CBOR");
    rest_ = rest_.subspan(result.read);
    return head;
  }

  CborItem with_members(CborHead head, int depth) {
    if (head.is_break) throw InputError("it is not CBOR");
    if (depth > kMaxCborDepth) throw InputError("it is nested too deeply");
    for (uint64_t n = 0; n < head.members; ++n) {
      CborHead member = next_head();
      if (member.is_break && head.members == kUntilBreak) break;
      head.item.items.push_back(with_members(std::move(member), depth + 1));
    }
    return std::move(head.item);
  }

  ByteSpan rest_;
  size_t count_ = 0;
};

}  // namespace

const CborItem& CborItem::operator[](std::string_view key) const {
  for (size_t n = 0; kind == Kind::map && n < items.size(); n += 2) {
    if (items[n].text() == key) return at(n + 1);
  }
  return at(items.size());
}

const CborItem& CborItem::at(size_t index) const {
  static const CborItem kAbsent;
  return index < items.size() ? items[index] : kAbsent;
}

std::optional<double> CborItem::number() const {
  if (kind == Kind::whole) return static_cast<double>(whole);
  return kind == Kind::real && std::isfinite(real) ? std::optional(real) : std::nullopt;
}

CborItem parse_cbor(ByteSpan message) { return CborParser(message).whole_message(); }

template <class Encode, class Value>
CborWriter& CborWriter::head(Encode encode, Value value) {
  constexpr size_t kLongestHead = 9;
  const size_t start = out_.size();
  out_.resize(start + kLongestHead);
  out_.resize(start + encode(value, &out_[start], kLongestHead));
  return *this;
}

CborWriter& CborWriter::whole(uint64_t value) { return head(cbor_encode_uint, value); }
CborWriter& CborWriter::real(double value) { return head(cbor_encode_double, value); }
CborWriter& CborWriter::array(size_t count) { return head(cbor_encode_array_start, count); }
CborWriter& CborWriter::map(size_t pairs) { return head(cbor_encode_map_start, pairs); }
CborWriter& CborWriter::tag(uint64_t number) { return head(cbor_encode_tag, number); }

CborWriter& CborWriter::text(std::string_view value) {
  head(cbor_encode_string_start, value.size());
  out_.insert(out_.end(), value.begin(), value.end());
  return *this;
}

CborWriter& CborWriter::bytes(ByteSpan value) {
  head(cbor_encode_bytestring_start, value.size());
  out_.insert(out_.end(), value.begin(), value.end());
  return *this;
}

}  // namespace harker
