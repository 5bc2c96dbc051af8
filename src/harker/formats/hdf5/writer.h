#pragma once

#include <span>
#include <string>
#include <vector>

#include "harker/core/vector.h"
#include "harker/formats/hdf5/node.h"

namespace harker {

/// A group or dataset being written. Hold the HDF5 lock. Any failure is an InputError.
class Hdf5Writer {
 public:
  /// Creates the file, and stands for its root group.
  explicit Hdf5Writer(const std::filesystem::path& file);
  /// Opens a file that exists, and stands for one of its datasets.
  Hdf5Writer(const std::filesystem::path& file, const std::string& dataset);

  hid_t id() const { return *id_; }
  Hdf5Writer group(const std::string& name, const std::string& nx_class) const;
  /// Leaves the dataset unwritten unless `values` are given. An empty shape is a scalar.
  Hdf5Writer dataset(const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                     const void* values = nullptr, hid_t creation = H5P_DEFAULT) const;
  Hdf5Writer field(const std::string& name, const std::string& text) const;
  Hdf5Writer field(const std::string& name, double value, const std::string& units = "") const;
  Hdf5Writer field(const std::string& name, const std::vector<int>& values) const;
  void attribute(const std::string& name, const std::string& text) const;
  void attribute(const std::string& name, std::span<const double> values) const;
  /// Gives the attributes of a NeXus transformation. The vector is in NeXus's frame.
  void describe_axis(const std::string& type, const Vec3& vector,
                     const std::string& depends_on) const;
  /// Throws if the status of a call into the library is negative.
  void check(int64_t status) const;

 private:
  Hdf5Writer adopt(hid_t id) const;
  void attribute(const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                 const void* values) const;

  std::filesystem::path file_;
  Hdf5Id id_;
};

}  // namespace harker
