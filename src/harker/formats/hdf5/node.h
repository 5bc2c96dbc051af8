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

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// Takes the lock on the library, silences the library's own messages, and registers our filters.
std::unique_lock<std::recursive_mutex> hdf5_lock();

/// Tests the first bytes of a file for the HDF5 signature. Needs no lock.
bool is_hdf5(ByteSpan start);

/// Owns an HDF5 identifier of any kind. It converts to false if the call that gave it failed.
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
  /// A gzip or bzip2 file is decompressed into memory. Throws an InputError if it cannot be opened.
  explicit Hdf5File(std::filesystem::path path);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  const std::filesystem::path& path() const { return path_; }
  hid_t id() const { return *id_; }
  /// Whether the library's chunk addresses are offsets for read_bytes(); not so after a user block.
  bool has_plain_addresses() const { return has_plain_addresses_; }
  /// Reads raw bytes, without the lock. Returns false if the file is too short.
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
  /// Opens the file, and stands for its root group.
  explicit Hdf5Node(const std::filesystem::path& file);

  explicit operator bool() const { return static_cast<bool>(id_); }
  hid_t id() const { return *id_; }
  const std::shared_ptr<const Hdf5File>& file() const { return file_; }
  const std::string& path() const { return path_; }

  /// The node at a relative or absolute path. An external link is followed to the file that it
  /// names, or else to a file of that name beside this one.
  Hdf5Node operator/(const std::string& name) const;
  Hdf5Node parent() const;
  /// The root of a file that this one names; nothing if it cannot be opened.
  Hdf5Node linked_file(const std::filesystem::path& name) const;
  /// The file that a child links to, if the child is an external link.
  std::optional<std::string> link_target(const std::string& name) const;
  /// The names of a group's members, in alphabetical order.
  std::vector<std::string> child_names() const;
  std::vector<Hdf5Node> children_of_class(const std::string& nx_class) const;

  bool is_dataset() const { return id_ && H5Iget_type(*id_) == H5I_DATASET; }
  std::vector<hsize_t> shape() const;
  /// Reads a box of the dataset, converted to the type. Returns false if the library cannot.
  bool read_hyperslab(std::span<const hsize_t> start, std::span<const hsize_t> sides, hid_t type,
                      void* out) const;
  /// The dataset's values, or the named attribute's; empty if absent or not numeric.
  std::vector<double> numbers(const char* attribute = nullptr) const;
  /// The dataset's string, or the named attribute's, trimmed; empty if there is none.
  std::string text(const char* attribute = nullptr) const;
  /// Likewise, for an array of strings.
  std::vector<std::string> texts(const char* attribute = nullptr) const;

 private:
  Hdf5Node child(const std::string& name) const;

  std::shared_ptr<const Hdf5File> file_;
  Hdf5Id id_;
  std::string path_;
};

}  // namespace harker
