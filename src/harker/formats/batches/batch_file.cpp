#include "harker/formats/batches/batch_file.h"

#include <zlib.h>

#include <cstring>

#include "harker/formats/bytes/byte_order.h"

namespace harker {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr std::string_view kSignature = "HARKERST";
constexpr size_t kHeaderBytes = 8 + 4 + 8, kChecksumBytes = 8;

// The layout is stated once, by the overloads of transfer(), which serve both writing and reading.
class BatchWriter {
 public:
  static constexpr bool kReads = false;

  void raw(const void* data, size_t size) {
    bytes.resize(bytes.size() + size);
    std::memcpy(&bytes[bytes.size() - size], data, size);
  }
  size_t count(uint64_t value) {
    raw(&value, sizeof(value));
    return value;
  }

  Bytes bytes;
  uint32_t version = kBatchVersion;
};

class BatchReader {
 public:
  static constexpr bool kReads = true;

  explicit BatchReader(ByteSpan file)
      : version(batch_version(file)), rest_(file.subspan(kHeaderBytes)) {}

  uint32_t version;
  void raw(void* data, size_t size) {
    require(size <= rest_.size());
    std::memcpy(data, rest_.data(), size);
    rest_ = rest_.subspan(size);
  }
  size_t count(uint64_t value) {
    raw(&value, sizeof(value));
    require(value <= rest_.size());
    return value;
  }
  static void require(bool holds) {
    if (!holds) throw InputError("a saved batch does not have the layout of its version");
  }

 private:
  ByteSpan rest_;
};

template <class Archive, class... Values>
void each(Archive& archive, Values&... values);

template <class Archive, class Number>
  requires std::is_arithmetic_v<Number>
void transfer(Archive& archive, Number& number) {
  archive.raw(&number, sizeof(number));
}

template <class Archive, class Items>
  requires requires(Items items) { items.resize(0); }
void transfer(Archive& archive, Items& items) {
  const size_t count = archive.count(items.size());
  if constexpr (Archive::kReads) items.resize(count);
  for (auto& item : items) each(archive, item);
}

template <class Archive, class Frame>
void transfer(Archive& archive, Vector<Frame>& v) {
  each(archive, v.x, v.y, v.z);
}

void transfer(auto& archive, Miller& m) { each(archive, m.h, m.k, m.l); }
void transfer(auto& archive, IntMatrix& m) { each(archive, m.rows[0], m.rows[1], m.rows[2]); }
void transfer(auto& archive, Rocking& r) { each(archive, r.size, r.mosaicity, r.bandwidth); }

void transfer(auto& archive, StillSpot& s) { each(archive, s.panel, s.x, s.y, s.intensity); }

void transfer(auto& archive, StillObservation& o) {
  each(archive, o.h, o.k, o.l, o.panel, o.x, o.y, o.counts, o.background_variance, o.background,
       o.correction);
}

void transfer(auto& archive, StillCrystal& c) {
  each(archive, c.set, c.frame, c.s0, c.basis.rows[0], c.basis.rows[1], c.basis.rows[2], c.rocking,
       c.spots, c.rmsd, c.observations);
}

void transfer(auto& archive, Hit& h) {
  each(archive, h.set, h.frame, h.wavelength, h.spots, h.indexer);
}

void transfer(auto& archive, IntegratedStills& h) {
  each(archive, h.frames, h.hits, h.crystals, h.unreadable, h.faults);
  if (archive.version > 1) each(archive, h.frame_marks, h.file_mark);
}

void transfer(auto& archive, LatticeModel& l) {
  std::vector<IntMatrix> rotations = l.laue.rotations();
  each(archive, l.cell.a, l.cell.b, l.cell.c, l.cell.alpha, l.cell.beta, l.cell.gamma, rotations,
       l.rocking, l.spread, l.breaking_spread);
  l.laue = LaueGroup::generated_by(rotations).value_or(LaueGroup());
}

// A mask is stored as the indices at which usable pixels give way to masked ones, and back.
template <class Archive>
void transfer(Archive& archive, PixelMask& mask) {
  int32_t width = mask.width(), height = mask.height();
  std::vector<uint32_t> changes;
  for (uint32_t at = 0; at <= mask.size(); ++at) {
    const bool is_masked = at < mask.size() && !mask.usable(at);
    if (is_masked == (changes.size() % 2 == 0)) changes.push_back(at);
  }
  each(archive, width, height, changes);
  if constexpr (Archive::kReads) {
    mask = {width, height};
    BatchReader::require(
        std::ranges::all_of(changes, [&](uint32_t at) { return at <= mask.size(); }));
    for (size_t i = 0; i + 1 < changes.size(); i += 2) {
      for (size_t at = changes[i]; at < changes[i + 1]; ++at) mask.exclude(at);
    }
  }
}

void transfer(auto& archive, Calibration& c) {
  for (Panel& p : c.detector.panels) {
    each(archive, p.origin, p.fast, p.slow, p.pixel_size.x, p.pixel_size.y, p.gain, p.pedestal);
    p.gain_is_known = true;
  }
  std::vector<LatticeModel> lattices;
  if (c.lattice) lattices.push_back(*c.lattice);
  SpotSize& size = c.spot_size;
  each(archive, c.mask, lattices, size.constants[0], size.constants[1], size.slopes[0],
       size.slopes[1], c.frames, c.hits, c.indexed, c.initial_rmsd, c.rmsd, c.notes);
  if (!lattices.empty()) c.lattice = lattices.front();
}

template <class Archive, class... Values>
void each(Archive& archive, Values&... values) {
  (transfer(archive, values), ...);
}

template <class Item>
Bytes with_header_and_checksum(std::span<Item> items, uint64_t fingerprint) {
  BatchWriter writer;
  writer.raw(kSignature.data(), kSignature.size());
  writer.raw(&kBatchVersion, sizeof(kBatchVersion));
  writer.count(fingerprint);
  for (Item& item : items) transfer(writer, item);
  writer.count(checksum_of(writer.bytes));
  return std::move(writer.bytes);
}

}  // namespace

uint64_t checksum_of(ByteSpan bytes) {
  return crc32_z(0, bytes.data(), bytes.size()) << 32 | adler32_z(1, bytes.data(), bytes.size());
}

Bytes encode_calibrations(std::vector<Calibration> calibrations, uint64_t fingerprint) {
  return with_header_and_checksum(std::span(calibrations), fingerprint);
}

Bytes encode_batch(IntegratedStills integrated, uint64_t fingerprint) {
  return with_header_and_checksum(std::span(&integrated, 1), fingerprint);
}

uint32_t batch_version(ByteSpan bytes) { return number_at<uint32_t>(bytes, kSignature.size()); }

std::optional<uint64_t> batch_fingerprint(const std::filesystem::path& path, ByteSpan bytes) {
  if (bytes.size() < kHeaderBytes + kChecksumBytes || !as_text(bytes).starts_with(kSignature)) {
    return std::nullopt;
  }
  const auto version = batch_version(bytes);
  const auto checksum = number_at<uint64_t>(bytes, bytes.size() - kChecksumBytes);
  if (checksum != checksum_of(bytes.first(bytes.size() - kChecksumBytes))) return std::nullopt;
  if (version > kBatchVersion) {
    throw InputError(path, "it was written by a later version of Harker");
  }
  return number_at<uint64_t>(bytes, kSignature.size() + sizeof(version));
}

std::vector<Calibration> decode_calibrations(ByteSpan bytes, std::span<const Detector> detectors) {
  BatchReader reader(bytes);
  std::vector<Calibration> calibrations;
  for (const Detector& detector : detectors) transfer(reader, calibrations.emplace_back(detector));
  return calibrations;
}

IntegratedStills decode_batch(ByteSpan bytes) {
  BatchReader reader(bytes);
  IntegratedStills integrated;
  transfer(reader, integrated);
  return integrated;
}

}  // namespace harker
