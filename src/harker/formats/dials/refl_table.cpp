#include "harker/formats/dials/refl_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "harker/core/error.h"
#include "harker/formats/bytes/byte_order.h"

namespace harker {
namespace {

constexpr std::string_view kReflSignature = "dials::af::reflection_table";

// A MessagePack family: small sizes lie in the first byte, and larger ones follow it in 1, 2, 4 or
// 8 bytes, each width with a first byte of its own (0 if the family lacks that width).
struct MsgpackFamily {
  uint8_t fixed_first, fixed_count;
  std::array<uint8_t, 4> sized;
};
constexpr MsgpackFamily kUnsigned{0x00, 128, {0xcc, 0xcd, 0xce, 0xcf}};
constexpr MsgpackFamily kString{0xa0, 32, {0xd9, 0xda, 0xdb, 0}};
constexpr MsgpackFamily kBinary{0, 0, {0xc4, 0xc5, 0xc6, 0}};
constexpr MsgpackFamily kArray{0x90, 16, {0, 0xdc, 0xdd, 0}};
constexpr MsgpackFamily kMap{0x80, 16, {0, 0xde, 0xdf, 0}};

class MsgpackReader {
 public:
  MsgpackReader(const std::filesystem::path& path, ByteSpan bytes) : path_(path), rest_(bytes) {}

  void expect(bool holds) const {
    if (!holds) {
      throw InputError(path_, "it is not a DIALS reflection table in MessagePack, or is cut short");
    }
  }
  uint64_t size(const MsgpackFamily& family) {
    const uint8_t first = take(1)[0];
    if (first >= family.fixed_first && first - family.fixed_first < family.fixed_count) {
      return first - family.fixed_first;
    }
    const auto width = std::ranges::find(family.sized, first) - family.sized.begin();
    expect(first != 0 && width < 4);
    return read_big_endian(take(size_t{1} << width));
  }
  std::string text() { return std::string(as_text(take(size(kString)))); }
  ByteSpan binary() { return take(size(kBinary)); }

 private:
  ByteSpan take(uint64_t count) {
    expect(count <= rest_.size());
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  const std::filesystem::path& path_;
  ByteSpan rest_;
};

void pack(std::ostream& out, const MsgpackFamily& family, uint64_t size) {
  if (size < family.fixed_count) {
    out.put(static_cast<char>(family.fixed_first + size));
    return;
  }
  out.put(static_cast<char>(family.sized[2]));
  for (int shift = 24; shift >= 0; shift -= 8) out.put(static_cast<char>(size >> shift));
}

void pack(std::ostream& out, std::string_view text, const MsgpackFamily& family = kString) {
  pack(out, family, text.size());
  out << text;
}

}  // namespace

ReflReader::ReflReader(std::filesystem::path path) : path_(std::move(path)) {
  read_file(path_, content_);
  MsgpackReader in(path_, content_);
  in.expect(in.size(kArray) == 3 && in.text() == kReflSignature);
  in.size(kUnsigned);  // the version, which changes only how shoeboxes are stored; each says how
  for (uint64_t keys = in.size(kMap); keys > 0; --keys) {
    const std::string key = in.text();
    if (key == "nrows") {
      rows_ = in.size(kUnsigned);
      continue;
    }
    in.expect(key == "identifiers" || key == "data");
    for (uint64_t entries = in.size(kMap); entries > 0; --entries) {
      if (key == "identifiers") {
        const auto id = static_cast<int>(in.size(kUnsigned));
        identifiers_[id] = in.text();
        continue;
      }
      auto& [type, bytes] = columns_[in.text()];
      in.expect(in.size(kArray) == 2);
      type = in.text();
      in.expect(in.size(kArray) == 2);
      in.size(kUnsigned);
      bytes = in.binary();
    }
  }
  in.expect(rows_ <= content_.size());
}

ByteSpan ReflReader::bytes(const std::string& name, const char* type, size_t row_size,
                           bool required) const {
  const auto column = columns_.find(name);
  if (column == columns_.end()) {
    if (required) {
      throw InputError(
          path_,
          fmt::format("it has no column '{}', so it is not the file that this step needs", name));
    }
    return {};
  }
  const auto& [stored_type, bytes] = column->second;
  if (stored_type != type || (row_size > 0 && bytes.size() != rows_ * row_size)) {
    throw InputError(path_,
                     fmt::format("its column '{}' is not {} values of type {}", name, rows_, type));
  }
  return bytes;
}

void ReflWriter::write(const std::filesystem::path& path) const {
  write_whole(path, [&](std::ostream& out) {
    pack(out, kArray, 3);
    pack(out, kReflSignature);
    pack(out, kUnsigned, 1);
    pack(out, kMap, 3);
    pack(out, "identifiers");
    pack(out, kMap, identifiers_.size());
    for (size_t id = 0; id < identifiers_.size(); ++id) {
      pack(out, kUnsigned, id);
      pack(out, identifiers_[id]);
    }
    pack(out, "nrows");
    pack(out, kUnsigned, rows_);
    pack(out, "data");
    pack(out, kMap, columns_.size());
    Bytes bytes;
    for (const auto& [name, column] : columns_) {
      bytes.clear();
      column.second(bytes);
      if (bytes.size() > UINT32_MAX) {
        throw InputError(path, fmt::format("the column '{}' would pass the format's 4 GB", name));
      }
      pack(out, name);
      pack(out, kArray, 2);
      pack(out, column.first);
      pack(out, kArray, 2);
      pack(out, kUnsigned, rows_);
      pack(out, as_text(bytes), kBinary);
    }
  });
}

}  // namespace harker
