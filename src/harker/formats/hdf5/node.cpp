#include "harker/formats/hdf5/node.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/hdf5/filters.h"

namespace harker {
namespace {

// A field with more values is not metadata, and is read as absent.
constexpr hssize_t kMaxMetadataValues = 10'000'000;

// A dataset's own values or an attribute's, which the library reads through different calls.
class StoredValues {
 public:
  StoredValues(const Hdf5Node& node, const char* attribute) : dataset_(node.id()) {
    if (attribute != nullptr) {
      if (!node || H5Aexists(node.id(), attribute) <= 0) return;
      attribute_ = Hdf5Id(H5Aopen(node.id(), attribute, H5P_DEFAULT));
    } else if (!node.is_dataset()) {
      return;
    }
    type = Hdf5Id(attribute_ ? H5Aget_type(*attribute_) : H5Dget_type(dataset_));
    const Hdf5Id space(attribute_ ? H5Aget_space(*attribute_) : H5Dget_space(dataset_));
    const hssize_t points = H5Sget_simple_extent_npoints(*space);
    count = points > 0 && points <= kMaxMetadataValues ? points : 0;
  }
  bool read(hid_t as, void* out) const {
    return (attribute_ ? H5Aread(*attribute_, as, out)
                       : H5Dread(dataset_, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, out)) >= 0;
  }

  Hdf5Id type;
  size_t count = 0;

 private:
  hid_t dataset_;
  Hdf5Id attribute_;
};

struct ExternalLink {
  std::string file, object;
};

std::optional<ExternalLink> external_link(hid_t group, const std::string& name) {
  H5L_info_t info{};
  if (H5Lget_info(group, name.c_str(), &info, H5P_DEFAULT) < 0 || info.type != H5L_TYPE_EXTERNAL) {
    return std::nullopt;
  }
  std::vector<char> value(info.u.val_size);
  const char* file = nullptr;
  const char* object = nullptr;
  if (H5Lget_val(group, name.c_str(), value.data(), value.size(), H5P_DEFAULT) < 0 ||
      H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &object) < 0) {
    return std::nullopt;
  }
  return ExternalLink{file, object};
}

}  // namespace

std::unique_lock<std::recursive_mutex> hdf5_lock() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // The library's own clean-up at exit crashes on a file that a full disk kept it from closing.
  [[maybe_unused]] static const herr_t kNoCleanUp = H5dont_atexit();
  // A thread-safe build of the library keeps this setting for each thread.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  static std::once_flag once;
  std::call_once(once, register_hdf5_filters);
  return lock;
}

bool is_hdf5(ByteSpan start) {
  // The signature may follow a user block of 512 bytes, or of any greater power of two.
  for (size_t at = 0; at < start.size(); at = std::max<size_t>(512, 2 * at)) {
    if (as_text(start).substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

Hdf5Id::Hdf5Id(hid_t id) {
  if (id < 0) return;
  id_ = std::shared_ptr<const hid_t>(new hid_t(id), [](const hid_t* owned) {
    const auto lock = hdf5_lock();
    H5Idec_ref(*owned);
    delete owned;
  });
}

Hdf5File::Hdf5File(std::filesystem::path path) : path_(std::move(path)) {
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  std::string name = path_.string();
  if (read_file(path_, image_, 8)) {
    read_file(path_, image_);
    H5Pset_fapl_core(*access, 1 << 20, false);
    H5Pset_file_image(*access, image_.data(), image_.size());
    name += ".unpacked";  // the library refuses an image under the name of a real file
  } else {
    image_.clear();
#if H5_VERSION_GE(1, 10, 7)
    // Network file systems often have no locks, and nothing is written.
    H5Pset_file_locking(*access, false, true);
#endif
  }
  id_ = Hdf5Id(H5Fopen(name.c_str(), H5F_ACC_RDONLY, *access));
  if (!id_) {
    throw InputError(path_,
                     "it is a damaged HDF5 file, or one that is cut short or still being written");
  }
  hsize_t user_block = 0;
  H5Pget_userblock(*Hdf5Id(H5Fget_create_plist(*id_)), &user_block);
  if (image_.empty()) descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  has_plain_addresses_ = user_block == 0 && (descriptor_ >= 0 || !image_.empty());
}

Hdf5File::~Hdf5File() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Hdf5File::read_bytes(uint64_t address, std::span<uint8_t> out) const {
  if (descriptor_ < 0) {
    if (address > image_.size() || out.size() > image_.size() - address) return false;
    std::copy_n(image_.data() + address, out.size(), out.begin());
    return true;
  }
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(address));
    if (count <= 0) return false;
    address += count;
    out = out.subspan(count);
  }
  return true;
}

Hdf5Node::Hdf5Node(const std::filesystem::path& file)
    : file_(std::make_shared<const Hdf5File>(file)), id_(H5Oopen(file_->id(), "/", H5P_DEFAULT)) {}

Hdf5Node Hdf5Node::operator/(const std::string& name) const {
  Hdf5Node node = *this;
  if (node && name.starts_with('/')) {
    node.id_ = Hdf5Id(H5Oopen(file_->id(), "/", H5P_DEFAULT));
    node.path_.clear();
  }
  for (const std::string_view part : split(name, "/")) {
    if (part != ".") node = part == ".." ? node.parent() : node.child(std::string(part));
  }
  return node;
}

Hdf5Node Hdf5Node::parent() const { return *this / (path_.substr(0, path_.rfind('/')) + "/"); }

Hdf5Node Hdf5Node::child(const std::string& name) const {
  if (!id_ || H5Lexists(*id_, name.c_str(), H5P_DEFAULT) <= 0) return {};
  if (const auto link = external_link(*id_, name)) {
    // The library follows any further links, and gives up on a circle of them.
    Hdf5Node target = linked_file(link->file);
    target.id_ = Hdf5Id(H5Oopen(target.id(), link->object.c_str(), H5P_DEFAULT));
    target.path_ = link->object;
    return target;
  }
  Hdf5Node node = *this;
  node.id_ = Hdf5Id(H5Oopen(*id_, name.c_str(), H5P_DEFAULT));
  node.path_ = path_ + "/" + name;
  return node;
}

Hdf5Node Hdf5Node::linked_file(const std::filesystem::path& name) const {
  if (name == ".") return *this / "/";
  const std::filesystem::path folder = file_->path().parent_path();
  for (const auto& place : {folder / name, folder / name.filename()}) {
    try {
      return Hdf5Node(maybe_compressed(place));
    } catch (const InputError&) {
      continue;  // the caller reports what is missing
    }
  }
  return {};
}

std::optional<std::string> Hdf5Node::link_target(const std::string& name) const {
  const auto link = external_link(id(), name);
  return link ? std::optional(link->file) : std::nullopt;
}

std::vector<std::string> Hdf5Node::child_names() const {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  if (id_ && !is_dataset()) H5Literate(*id_, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names);
  return names;
}

std::vector<Hdf5Node> Hdf5Node::children_of_class(const std::string& nx_class) const {
  std::vector<Hdf5Node> children;
  for (const std::string& name : child_names()) {
    if (Hdf5Node node = child(name); node.text("NX_class") == nx_class) {
      children.push_back(std::move(node));
    }
  }
  return children;
}

std::vector<hsize_t> Hdf5Node::shape() const {
  if (!is_dataset()) return {};
  const Hdf5Id space(H5Dget_space(*id_));
  std::vector<hsize_t> sides(std::max(H5Sget_simple_extent_ndims(*space), 0));
  H5Sget_simple_extent_dims(*space, sides.data(), nullptr);
  return sides;
}

bool Hdf5Node::read_hyperslab(std::span<const hsize_t> start, std::span<const hsize_t> sides,
                              hid_t type, void* out) const {
  const Hdf5Id in_file(H5Dget_space(*id_));
  const Hdf5Id in_memory(H5Screate_simple(static_cast<int>(sides.size()), sides.data(), nullptr));
  H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, start.data(), nullptr, sides.data(), nullptr);
  return H5Dread(*id_, type, *in_memory, *in_file, H5P_DEFAULT, out) >= 0;
}

std::vector<double> Hdf5Node::numbers(const char* attribute) const {
  const StoredValues values(*this, attribute);
  std::vector<double> out(values.count);
  if (out.empty() || !values.read(H5T_NATIVE_DOUBLE, out.data())) return {};
  return out;
}

std::vector<std::string> Hdf5Node::texts(const char* attribute) const {
  const StoredValues values(*this, attribute);
  if (values.count == 0 || H5Tget_class(*values.type) != H5T_STRING) return {};
  std::vector<std::string> all;
  if (H5Tis_variable_str(*values.type) > 0) {
    std::vector<char*> strings(values.count);
    if (!values.read(*values.type, static_cast<void*>(strings.data()))) return {};
    for (char* letters : strings) {
      all.emplace_back(trimmed(letters != nullptr ? letters : ""));
      H5free_memory(letters);
    }
    return all;
  }
  const size_t size = H5Tget_size(*values.type);
  if (size >= kMaxMetadataValues / values.count) return {};
  std::string letters(size * values.count, '\0');
  if (!values.read(*values.type, letters.data())) return {};
  for (size_t at = 0; at < letters.size(); at += size) {
    const std::string_view own = std::string_view(letters).substr(at, size);
    all.emplace_back(trimmed(own.substr(0, own.find('\0'))));
  }
  return all;
}

std::string Hdf5Node::text(const char* attribute) const {
  const std::vector<std::string> all = texts(attribute);
  return all.size() == 1 ? all.front() : "";
}

}  // namespace harker
