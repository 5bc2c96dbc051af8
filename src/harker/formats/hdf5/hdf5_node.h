// A thin layer over HDF5's C library, which only one thread may be in at a time: hold hdf5_lock()
// around any use of what is declared here.
#pragma once

#include <hdf5.h>

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harker/formats/codecs/chunk_codecs.h"

namespace harker {

inline constexpr H5Z_filter_t kBitshuffleFilter = 32008;
inline constexpr H5Z_filter_t kLz4Filter = 32004;

/// The first call also silences the library's own messages, and gives it our decoders in place of
/// plug-ins.
std::unique_lock<std::recursive_mutex> hdf5_lock();

/// What the bitshuffle filter's parameters say follows the shuffle.
ChunkCodec bitshuffle_codec(std::span<const unsigned> parameters);

/// From a dataset's creation properties; nothing if only the library can undo its filters.
std::optional<ChunkCodec> codec_of(hid_t creation);

/// Owns any kind of identifier. It converts to false if the call that gave it failed.
class Hdf5Id {
 public:
  Hdf5Id() = default;
  explicit Hdf5Id(hid_t id);
  hid_t operator*() const { return id_ ? *id_ : H5I_INVALID_HID; }
  explicit operator bool() const { return id_ != nullptr; }

 private:
  std::shared_ptr<const hid_t> id_;
};

class Hdf5File {
 public:
  /// A compressed file is unpacked into memory. An InputError if it cannot be opened.
  explicit Hdf5File(std::filesystem::path path);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  const std::filesystem::path& path() const { return path_; }
  hid_t id() const { return *id_; }
  /// Whether the addresses that the library gives are places in the file.
  bool has_plain_addresses() const { return has_plain_addresses_; }
  /// Needs no lock. False if the file is too short.
  bool read_bytes(uint64_t address, std::span<uint8_t> out) const;

 private:
  std::filesystem::path path_;
  Bytes image_;
  int descriptor_ = -1;
  Hdf5Id id_;
  bool has_plain_addresses_ = true;
};

/// A group or a dataset, or nothing: then it converts to false and has no children or values.
class Hdf5Node {
 public:
  Hdf5Node() = default;
  /// The file's root.
  explicit Hdf5Node(const std::filesystem::path& file);

  explicit operator bool() const { return static_cast<bool>(id_); }
  hid_t id() const { return *id_; }
  const std::shared_ptr<const Hdf5File>& file() const { return file_; }
  const std::string& path() const { return path_; }

  /// By a relative or absolute path. A link to another file is followed to where it points, or
  /// else to a file of that name beside this one.
  Hdf5Node operator/(const std::string& name) const;
  Hdf5Node parent() const;
  /// The root of a file that this one names; nothing if it cannot be opened.
  Hdf5Node linked_file(const std::filesystem::path& name) const;
  /// The file that a child is a link to, if it is one.
  std::optional<std::string> link_target(const std::string& name) const;
  /// In alphabetical order.
  std::vector<std::string> child_names() const;
  std::vector<Hdf5Node> children_of_class(const std::string& nx_class) const;

  bool is_dataset() const { return id_ && H5Iget_type(*id_) == H5I_DATASET; }
  std::vector<hsize_t> shape() const;
  /// Of the dataset, or of one of its attributes; empty if absent or of another kind.
  std::vector<double> numbers(const char* attribute = nullptr) const;
  std::string text(const char* attribute = nullptr) const;

 private:
  Hdf5Node child(const std::string& name) const;

  std::shared_ptr<const Hdf5File> file_;
  Hdf5Id id_;
  std::string path_;
};

}  // namespace harker
