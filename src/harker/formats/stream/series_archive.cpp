#include "harker/formats/stream/series_archive.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "harker/experiment/device_frame.h"
#include "harker/formats/bytes/recently_opened.h"
#include "harker/formats/codecs/chunk_stream.h"
#include "harker/formats/codecs/device_chunk.h"
#include "harker/formats/hdf5/writer.h"
#include "harker/formats/import/images.h"

namespace harker {
namespace {

// The first master is what is left if the process is killed. It has room for this many frames.
constexpr int kMaxFramesInFirstMaster = 20'000;
// Frames may come out of order across the end of a file.
constexpr size_t kOpenDataFiles = 2;

}  // namespace

class SeriesArchive::Reader : public StoredFrames {
 public:
  explicit Reader(const SeriesArchive& archive, std::shared_ptr<const void> owner = nullptr)
      : archive_(archive), like_(archive.like_), owner_(std::move(owner)) {}

  bool may_be_negative() const override { return like_.storage.may_be_negative(); }
  FrameRange on_disk() const override {
    const std::scoped_lock lock(archive_.mutex_);
    const std::vector<Place>& places = archive_.places_;
    const auto first = std::ranges::find_if(places, [](const Place& p) { return p.size > 0; });
    return {static_cast<int>(first - places.begin()) + 1, static_cast<int>(places.size())};
  }

  PixelMask mask() const override {
    PixelMask mask(like_.width, like_.height);
    const auto& stated = archive_.start_.mask;
    const Bytes flags = (stated ? stated->unpacked() : std::nullopt).value_or(Bytes());
    // The low 16 bits of an NXmx pixel_mask make a pixel unusable; the higher ones only tag it.
    for (size_t at = 0; at < flags.size(); at += 4) {
      if ((flags[at] | flags[at + 1]) != 0) mask.exclude(at / 4);
    }
    return mask;
  }

  /// The chunk as it was saved, in the buffer.
  PixelChunk chunk(int number, Bytes& buffer) const {
    const Place place = locate(number);
    if (buffer.size() < place.size) buffer.resize(place.size);
    PixelChunk saved = like_;
    saved.bytes = fetch(number, place, buffer);
    if (place.is_plain) saved.codec = ChunkCodec::none;
    return saved;
  }

  void read(int number, Frame& frame) const override {
    const PixelChunk saved = chunk(number, frame.scratch());
    const std::span<uint8_t> stored = like_.storage.prepare(frame, like_.width, like_.height);
    if (!decode_chunk(saved.codec, saved.bytes, like_.storage.size, stored)) {
      throw FrameFault(FrameFault::Kind::unreadable, damage_text(number));
    }
    like_.storage.with_lowest(lowest()).finish(stored);
  }

  std::unique_ptr<PixelStream> stream(int number, Bytes& scratch) const override {
    if (!is_bitshuffle(like_.codec) || locate(number).is_plain) return nullptr;
    return stream_chunk(like_.codec, chunk(number, scratch).bytes,
                        like_.storage.with_lowest(lowest()), like_.width, like_.height,
                        damage_text(number));
  }

  void send(int number, DeviceFrame& frame) const override {
    const Place place = locate(number);
    if (like_.codec != ChunkCodec::bitshuffle_lz4 || place.is_plain || lowest() != 0 ||
        !unpack_on_device(fetch(number, place, frame.stored.write(place.size)), like_.storage,
                          like_.width, like_.height, frame)) {
      FrameSource::send(number, frame);
    }
  }

 private:
  static std::string damage_text(int number) { return fmt::format("image {} is damaged", number); }

  Place locate(int number) const {
    const Place place = archive_.place_of(number);
    if (place.size > 0 && !place.is_void) return place;
    throw FrameFault(FrameFault::Kind::missing,
                     fmt::format("image {} {}", number,
                                 place.is_void ? "came twice, with other pixels"
                                               : "did not come, or could not be saved"));
  }

  ByteSpan fetch(int number, const Place& place, std::span<uint8_t> buffer) const {
    const std::string name = stream_data_name(number);
    const auto file = files_.get(name, [&] {
      return std::shared_ptr<const int>(
          new int(::open((archive_.folder_ / name).c_str(), O_RDONLY | O_CLOEXEC)),
          [](const int* descriptor) {
            ::close(*descriptor);
            delete descriptor;
          });
    });
    if (pread(*file, buffer.data(), place.size, static_cast<off_t>(place.address)) != place.size) {
      throw FrameFault(FrameFault::Kind::unreadable, name + " cannot be read");
    }
    return buffer.first(place.size);
  }

  const SeriesArchive& archive_;
  const PixelChunk& like_;
  std::shared_ptr<const void> owner_;
  mutable RecentlyOpened<std::string, const int> files_;
};

SeriesArchive::SeriesArchive(std::filesystem::path folder, SeriesStart start,
                             const PixelChunk& first, uint64_t spare_bytes)
    : folder_(std::move(folder)),
      start_(std::move(start)),
      like_{first.width, first.height, first.storage, first.codec},
      spare_bytes_(spare_bytes) {
  if (start_.mask && (start_.mask->width != first.width || start_.mask->height != first.height)) {
    start_.mask.reset();
    start_.notes.emplace_back(
        "The stream's pixel mask is not of the frames' size, and is not applied (--mask).");
  }
  const int planned = start_.planned.value_or(kMaxFrames);
  write_stream_master(folder_, start_, like_, std::min(planned, kMaxFramesInFirstMaster));
  std::vector<SweepHeader> headers = read_headers({folder_ / kStreamMasterName});
  if (headers.size() > 1) throw InputError("its start message has impossible angles");
  header_ = std::move(headers.front());
  header_.experiment.scan.frames.last = planned;
  header_.planned_last = start_.planned;
  header_.notes.insert(header_.notes.end(), start_.notes.begin(), start_.notes.end());
  if (start_.increment != 0 && !start_.axis) {
    header_.notes.emplace_back("The stream has no rotation axis; 1,0,0 is assumed (--axis).");
  }
  if (start_.two_theta != 0) {
    header_.notes.push_back(fmt::format(
        "The detector is taken to be swung by {} degrees about 1,0,0.", start_.two_theta));
  }
}

SeriesArchive::Place SeriesArchive::place_of(int number) const {
  const std::scoped_lock lock(mutex_);
  return number >= 1 && number <= std::ssize(places_) ? places_[number - 1] : Place();
}

bool SeriesArchive::has(int number) const { return place_of(number).size > 0; }

std::unique_ptr<StoredFrames> SeriesArchive::open() const {
  return std::make_unique<Reader>(*this, shared_from_this());
}

const Hdf5Writer& SeriesArchive::data_file_of(int number) {
  const std::string name = stream_data_name(number);
  for (const auto& [open_name, data] : open_files_) {
    if (open_name == name) return *data;
  }
  if (open_files_.size() == kOpenDataFiles) open_files_.pop_front();
  auto opened = std::make_shared<const Hdf5Writer>(open_stream_data(folder_, like_, number));
  return *open_files_.emplace_back(name, std::move(opened)).second;
}

void SeriesArchive::write(int number, const PixelChunk& pixels, bool is_void) {
  const bool is_plain = pixels.codec != like_.codec;
  const std::optional<Bytes> plain = is_plain ? pixels.unpacked() : std::nullopt;
  if (is_plain && !plain) throw InputError("its pixels are damaged");
  const ByteSpan bytes = plain ? *plain : pixels.bytes;
  if (std::error_code error;
      std::filesystem::space(folder_, error).available < spare_bytes_ + bytes.size()) {
    throw InputError("the disk is full (--keep-free)");
  }
  const auto lock = hdf5_lock();
  const Hdf5Writer& data = data_file_of(number);
  const std::array<hsize_t, 3> corner{static_cast<hsize_t>((number - 1) % kFramesPerDataFile)};
  // The lowest bit of a chunk's mask says that the dataset's filter was not applied to it.
  unsigned skipped_filters = is_plain ? 1 : 0;
  data.check(H5Dwrite_chunk(data.id(), H5P_DEFAULT, skipped_filters, corner.data(), bytes.size(),
                            bytes.data()));
  haddr_t address = 0;
  hsize_t size = 0;
  data.check(
      H5Dget_chunk_info_by_coord(data.id(), corner.data(), &skipped_filters, &address, &size));
  const std::scoped_lock table_lock(mutex_);
  places_.resize(std::max<size_t>(places_.size(), number));
  places_[number - 1] = {address, static_cast<uint32_t>(size), is_plain, is_void};
}

// The outcome is the same whichever copy came first.
SeriesArchive::Saved SeriesArchive::save_again(int number, const PixelChunk& pixels) {
  if (place_of(number).is_void) return Saved::repeated;
  Bytes buffer;
  const PixelChunk earlier = Reader(*this).chunk(number, buffer);
  if (std::ranges::equal(earlier.bytes, pixels.bytes)) return Saved::repeated;
  const std::optional<Bytes> first = earlier.unpacked(), second = pixels.unpacked();
  if (!second || first == second) return Saved::repeated;
  if (!first) {
    write(number, pixels, false);
    return Saved::replaced;
  }
  PixelChunk masked{like_.width, like_.height, like_.storage};
  masked.own(masked_pixels(like_.storage, static_cast<size_t>(like_.width) * like_.height));
  write(number, masked, true);
  return Saved::voided;
}

SeriesArchive::Saved SeriesArchive::save(int number, const PixelChunk& pixels) {
  const auto kind_of = [](const PixelChunk& c) {
    return std::tuple(c.width, c.height, c.storage.size, c.storage.is_signed, c.storage.is_float);
  };
  if (kind_of(pixels) != kind_of(like_)) {
    throw InputError("its size or its type of pixel is not that of the series");
  }
  if (has(number)) return save_again(number, pixels);
  write(number, pixels, false);
  return Saved::added;
}

void SeriesArchive::flush() {
  const auto lock = hdf5_lock();
  for (const auto& [name, data] : open_files_) data->check(H5Fflush(data->id(), H5F_SCOPE_LOCAL));
}

void SeriesArchive::close() {
  {
    const auto lock = hdf5_lock();
    for (const auto& [name, data] : std::exchange(open_files_, {})) {
      data->check(H5Fflush(data->id(), H5F_SCOPE_LOCAL));
    }
  }
  if (!places_.empty()) {
    write_stream_master(folder_, start_, like_, static_cast<int>(places_.size()));
  }
}

void SeriesArchive::remove_files() {
  std::error_code error;
  std::filesystem::remove(folder_ / kStreamMasterName, error);
  for (int number = 1; number <= std::ssize(places_); number += kFramesPerDataFile) {
    std::filesystem::remove(folder_ / stream_data_name(number), error);
  }
}

}  // namespace harker
