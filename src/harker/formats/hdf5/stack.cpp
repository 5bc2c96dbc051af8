#include "harker/formats/hdf5/stack.h"

#include <fmt/core.h>

#include <array>

#include "harker/core/error.h"
#include "harker/experiment/device_frame.h"
#include "harker/formats/codecs/chunk_stream.h"
#include "harker/formats/codecs/device_chunk.h"

namespace harker {
namespace {

// To give a chunk's address HDF5 walks through all earlier chunks, so locating n chunks costs n^2.
// Longer stacks are read with H5Dread_chunk, under the lock.
constexpr hsize_t kMaxLocatedChunks = 5000;
constexpr const char* kDamagedChunk = "is damaged or cut short";

template <class Stored>
void to_floats(std::span<const uint8_t> stored, std::span<float> values) {
  for (size_t at = 0; at < values.size(); ++at) {
    Stored value{};
    std::memcpy(&value, &stored[at * sizeof(Stored)], sizeof(Stored));
    values[at] = static_cast<float>(value);
  }
}

}  // namespace

Hdf5Stack::Hdf5Stack(Hdf5Node dataset, std::optional<size_t> channel)
    : dataset_(std::move(dataset)), shape_(dataset_.shape()) {
  if (channel && shape_.size() == 4 && *channel < shape_[1]) {
    channel_ = *channel;
    shape_[1] = 1;
  }
  const Hdf5Id type(H5Dget_type(dataset_.id()));
  const H5T_class_t kind = H5Tget_class(*type);
  const bool is_stack = shape_.size() == 3 || shape_.size() == 4;
  const double rows = is_stack ? static_cast<double>(shape_[1]) *
                                     static_cast<double>(shape_.size() == 4 ? shape_[2] : 1)
                               : 0;
  if (!is_stack || (kind != H5T_INTEGER && kind != H5T_FLOAT) || count() > kMaxFrames ||
      !is_possible_frame_size(static_cast<double>(shape_.back()), rows)) {
    throw InputError(dataset_.file()->path(), dataset_.path() + " is not a stack of images");
  }
  height_ = static_cast<int>(rows);
  storage_ = {H5Tget_size(*type), H5Tget_sign(*type) == H5T_SGN_2, kind == H5T_FLOAT};
  memory_type_ = Hdf5Id(H5Tget_native_type(*type, H5T_DIR_DEFAULT));
  if (!storage_.is_supported()) {
    storage_.size = 4;
    memory_type_ = Hdf5Id(H5Tcopy(storage_.is_float ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT32));
  }
  if (H5Tequal(*type, *memory_type_) > 0 && dataset_.file()->has_plain_addresses()) locate_chunks();
}

void Hdf5Stack::locate_chunks() {
  const Hdf5Id creation(H5Dget_create_plist(dataset_.id()));
  std::vector<hsize_t> chunk(shape_.size());
  if (H5Pget_layout(*creation) != H5D_CHUNKED) return;
  H5Pget_chunk(*creation, static_cast<int>(chunk.size()), chunk.data());
  if (chunk[0] != 1 || !std::equal(chunk.begin() + 1, chunk.end(), shape_.begin() + 1)) return;
  codec_ = codec_of(*creation);
  if (count() > kMaxLocatedChunks) return;
  chunks_.resize(count());
  for (auto corner = corner_of(0); corner[0] < count(); ++corner[0]) {
    Chunk& c = chunks_[corner[0]];
    H5Dget_chunk_info_by_coord(dataset_.id(), corner.data(), &c.skipped_filters, &c.address,
                               &c.size);
  }
}

bool Hdf5Stack::is_written(size_t index) const {
  if (index >= count()) return false;
  if (!chunks_.empty()) return chunks_[index].address != HADDR_UNDEF;
  if (!codec_) return true;
  const auto lock = hdf5_lock();
  hsize_t size = 0;
  return H5Dget_chunk_storage_size(dataset_.id(), corner_of(index).data(), &size) >= 0 && size > 0;
}

bool Hdf5Stack::send_packed(size_t index, DeviceFrame& frame) const {
  if (codec_ != ChunkCodec::bitshuffle_lz4 || index >= chunks_.size()) return false;
  const Chunk& chunk = chunks_[index];
  if (chunk.address == HADDR_UNDEF || chunk.skipped_filters != 0 || !is_plausible(chunk)) {
    return false;
  }
  const std::span<uint8_t> stored = frame.stored.write(chunk.size);
  return dataset_.file()->read_bytes(chunk.address, stored) &&
         unpack_on_device(stored, storage_, width(), height(), frame);
}

Hdf5Stack::Chunk Hdf5Stack::fetch_chunk(size_t index, Bytes& buffer) const {
  Chunk chunk = chunks_.empty() ? Chunk() : chunks_[index];
  const auto corner = corner_of(index);
  std::unique_lock<std::recursive_mutex> lock;
  if (chunks_.empty()) {
    lock = hdf5_lock();
    if (H5Dget_chunk_storage_size(dataset_.id(), corner.data(), &chunk.size) >= 0 &&
        chunk.size > 0) {
      chunk.address = 0;
    }
  }
  if (chunk.address == HADDR_UNDEF) return chunk;
  if (!is_plausible(chunk)) return {chunk.address};
  if (buffer.size() < chunk.size) buffer.resize(chunk.size);
  const bool is_read = chunks_.empty() ? H5Dread_chunk(dataset_.id(), H5P_DEFAULT, corner.data(),
                                                       &chunk.skipped_filters, buffer.data()) >= 0
                                       : dataset_.file()->read_bytes(
                                             chunk.address, std::span(buffer).first(chunk.size));
  return is_read ? chunk : Chunk{chunk.address};
}

std::string Hdf5Stack::fault_text(size_t index, const char* cause) const {
  return fmt::format("{}: image {} {}", dataset_.file()->path().string(), index + 1, cause);
}

std::unique_ptr<PixelStream> Hdf5Stack::stream(size_t index, Bytes& scratch, int lowest) const {
  if (!codec_ || !is_bitshuffle(*codec_) || index >= count()) return nullptr;
  const Chunk chunk = fetch_chunk(index, scratch);
  if (chunk.address == HADDR_UNDEF || chunk.skipped_filters != 0) return nullptr;
  return stream_chunk(*codec_, std::span(scratch).first(chunk.size), storage_.with_lowest(lowest),
                      width(), height(), fault_text(index, kDamagedChunk));
}

std::span<uint8_t> Hdf5Stack::read_stored(size_t index, Frame& frame) const {
  const auto fault = [&](FrameFault::Kind kind, const char* cause) {
    return FrameFault(kind, fault_text(index, cause));
  };
  const bool is_by_chunk = index < count() && (codec_ || !chunks_.empty());
  const Chunk chunk = is_by_chunk ? fetch_chunk(index, frame.scratch()) : Chunk();
  if (index >= count() || (is_by_chunk && chunk.address == HADDR_UNDEF)) {
    throw fault(FrameFault::Kind::missing, "was never written");
  }
  const std::span<uint8_t> out = storage_.prepare(frame, width(), height());
  if (codec_ && chunk.skipped_filters == 0) {
    if (!decode_chunk(*codec_, std::span(frame.scratch()).first(chunk.size), storage_.size, out)) {
      throw fault(FrameFault::Kind::unreadable, kDamagedChunk);
    }
    return out;
  }
  const auto lock = hdf5_lock();
  std::vector<hsize_t> sides = shape_;
  sides[0] = 1;
  if (!dataset_.read_hyperslab(corner_of(index), sides, *memory_type_, out.data())) {
    throw fault(FrameFault::Kind::unreadable, "is damaged, or compressed in an unknown way");
  }
  return out;
}

void Hdf5Stack::read_values(size_t index, Frame& frame, std::span<float> values) const {
  // The converters are ordered by size, with unsigned before signed.
  constexpr std::array kIntegers{to_floats<uint8_t>, to_floats<int8_t>,   to_floats<uint16_t>,
                                 to_floats<int16_t>, to_floats<uint32_t>, to_floats<int32_t>};
  const auto convert = storage_.is_float
                           ? to_floats<float>
                           : kIntegers[storage_.size / 2 * 2 + (storage_.is_signed ? 1 : 0)];
  convert(read_stored(index, frame), values);
}

}  // namespace harker
