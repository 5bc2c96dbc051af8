#include "harker/formats/hdf5/writer.h"

#include "harker/core/error.h"

namespace harker {
namespace {

Hdf5Id space_of(const std::vector<hsize_t>& shape) {
  return Hdf5Id(shape.empty()
                    ? H5Screate(H5S_SCALAR)
                    : H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

Hdf5Id type_of(const std::string& text) {
  Hdf5Id type(H5Tcopy(H5T_C_S1));
  H5Tset_size(*type, text.size() + 1);
  return type;
}

}  // namespace

Hdf5Writer::Hdf5Writer(const std::filesystem::path& file)
    : file_(file), id_(H5Fcreate(file.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)) {
  check(*id_);
}

Hdf5Writer::Hdf5Writer(const std::filesystem::path& file, const std::string& dataset)
    : file_(file),
      id_(H5Dopen2(*Hdf5Id(H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)), dataset.c_str(),
                   H5P_DEFAULT)) {
  check(*id_);
}

void Hdf5Writer::describe_axis(const std::string& type, const Vec3& vector,
                               const std::string& depends_on) const {
  attribute("transformation_type", type);
  attribute("vector", std::array{vector.x, vector.y, vector.z});
  attribute("depends_on", depends_on);
}

void Hdf5Writer::check(int64_t status) const {
  if (status < 0) throw InputError(file_, "cannot be written: the disk may be full");
}

Hdf5Writer Hdf5Writer::adopt(hid_t id) const {
  check(id);
  Hdf5Writer child = *this;
  child.id_ = Hdf5Id(id);
  return child;
}

Hdf5Writer Hdf5Writer::group(const std::string& name, const std::string& nx_class) const {
  Hdf5Writer child = adopt(H5Gcreate2(id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  child.attribute("NX_class", nx_class);
  return child;
}

Hdf5Writer Hdf5Writer::dataset(const std::string& name, hid_t type,
                               const std::vector<hsize_t>& shape, const void* values,
                               hid_t creation) const {
  // Without the time of writing, the same data give the same bytes.
  const Hdf5Id timeless(creation == H5P_DEFAULT ? H5Pcreate(H5P_DATASET_CREATE)
                                                : H5Pcopy(creation));
  H5Pset_obj_track_times(*timeless, false);
  Hdf5Writer child = adopt(
      H5Dcreate2(id(), name.c_str(), type, *space_of(shape), H5P_DEFAULT, *timeless, H5P_DEFAULT));
  if (values != nullptr) check(H5Dwrite(child.id(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  return child;
}

Hdf5Writer Hdf5Writer::field(const std::string& name, const std::string& text) const {
  return dataset(name, *type_of(text), {}, text.c_str());
}

Hdf5Writer Hdf5Writer::field(const std::string& name, double value,
                             const std::string& units) const {
  Hdf5Writer child = dataset(name, H5T_NATIVE_DOUBLE, {}, &value);
  if (!units.empty()) child.attribute("units", units);
  return child;
}

Hdf5Writer Hdf5Writer::field(const std::string& name, const std::vector<int>& values) const {
  return dataset(name, H5T_NATIVE_INT,
                 values.size() == 1 ? std::vector<hsize_t>() : std::vector<hsize_t>{values.size()},
                 values.data());
}

void Hdf5Writer::attribute(const std::string& name, const std::string& text) const {
  attribute(name, *type_of(text), {}, text.c_str());
}

void Hdf5Writer::attribute(const std::string& name, std::span<const double> values) const {
  attribute(name, H5T_NATIVE_DOUBLE, {values.size()}, values.data());
}

void Hdf5Writer::attribute(const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                           const void* values) const {
  const Hdf5Id created(
      H5Acreate2(id(), name.c_str(), type, *space_of(shape), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(*created, type, values));
}

}  // namespace harker
