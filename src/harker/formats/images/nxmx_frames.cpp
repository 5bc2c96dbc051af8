#include "harker/formats/images/nxmx_frames.h"

#include <fmt/core.h>

#include <array>
#include <map>

#include "harker/core/error.h"
#include "harker/formats/hdf5/mask.h"

namespace harker {
namespace {

// The low 16 bits of an NXmx pixel_mask make a pixel unusable; the higher ones only tag it.
constexpr uint32_t kBadPixelBits = 0xffff;

// The child with the usual name, or else the first of the NeXus class.
Hdf5Node group_in(const Hdf5Node& parent, const std::string& nx_class,
                  const std::string& usual_name) {
  if (Hdf5Node usual = parent / usual_name) return usual;
  const auto found = parent.children_of_class(nx_class);
  return found.empty() ? Hdf5Node() : found.front();
}

// The frames that a selection takes from a stack of this shape; nothing unless it takes them whole.
std::optional<std::vector<size_t>> whole_frames(hid_t space, const std::vector<hsize_t>& shape) {
  std::array<hsize_t, H5S_MAX_RANK> start{}, stride{}, count{}, block{};
  if (H5Sget_select_type(space) == H5S_SEL_ALL) {
    count.fill(1);
    std::ranges::copy(shape, block.begin());
  } else if (H5Sget_simple_extent_ndims(space) != std::ssize(shape) ||
             H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(),
                                      block.data()) < 0) {
    return std::nullopt;
  }
  for (size_t i = 1; i < shape.size(); ++i) {
    if (start[i] != 0 || count[i] * block[i] != shape[i]) return std::nullopt;
  }
  const hsize_t limit = std::max<hsize_t>(shape[0], 1'000'000);
  if (count[0] > limit || block[0] > limit || count[0] * block[0] > limit) return std::nullopt;
  std::vector<size_t> frames(count[0] * block[0]);
  for (size_t i = 0; i < frames.size(); ++i) {
    frames[i] = start[0] + i / block[0] * stride[0] + i % block[0];
  }
  return frames;
}

template <class Getter>
std::string mapping_name(Getter get, hid_t creation, size_t mapping) {
  std::string name(std::max<ssize_t>(get(creation, mapping, nullptr, 0), 0), '\0');
  get(creation, mapping, name.data(), name.size() + 1);
  return name;
}

}  // namespace

NxmxEntry::NxmxEntry(const std::filesystem::path& master)
    : root(master),
      entry(group_in(root, "NXentry", "entry")),
      instrument(group_in(entry, "NXinstrument", "instrument")),
      detector(group_in(instrument, "NXdetector", "detector")),
      sample(group_in(entry, "NXsample", "sample")),
      data(group_in(entry, "NXdata", "data")),
      channels((data / "channel").texts()) {
  for (const std::string& name :
       channels.empty() ? detector.child_names() : std::vector<std::string>()) {
    if ((detector / name).text("NX_class") != "NXdetector_channel") continue;
    channels.push_back(name.substr(0, name.rfind("_channel")));
  }
  if (channels.empty()) return;
  const std::vector<std::string> slice = data.texts("default_slice");
  const auto chosen = std::ranges::find_first_of(channels, slice);
  channel = chosen != channels.end() ? chosen - channels.begin() : 0;
}

Hdf5Node NxmxEntry::detector_field(const std::string& name) const {
  const Hdf5Node own = channel ? detector / (channels[*channel] + "_channel") : Hdf5Node();
  for (const Hdf5Node& group : {own, detector, detector / "detectorSpecific"}) {
    if (Hdf5Node field = group / name; field.is_dataset()) return field;
  }
  return {};
}

std::optional<double> NxmxEntry::saturation() const {
  for (const char* name : {"saturation_value", "countrate_correction_count_cutoff"}) {
    const std::vector<double> values = detector_field(name).numbers();
    if (!values.empty() && values[0] > 0) return values[0];
  }
  return std::nullopt;
}

NxmxFrames::NxmxFrames(NxmxEntry nxmx)
    : nxmx_(std::move(nxmx)), saturation_(nxmx_.saturation().value_or(HUGE_VAL)) {
  if (!nxmx_.detector) {
    throw InputError(nxmx_.root.file()->path(),
                     "this HDF5 file describes no detector: give the NXmx master file, not a data "
                     "file; or a CrystFEL geometry file (--geometry)");
  }
  map_frames();
  if (width_ > 0) scaling_ = {nxmx_.data, width_, height_};
}

void NxmxFrames::map_frames() {
  const Hdf5Node& data = nxmx_.data;
  const std::string signal = data.text("signal").empty() ? "data" : data.text("signal");
  Hdf5Node dataset = signal.starts_with("data_0") ? Hdf5Node() : data / signal;
  if (!dataset.is_dataset()) map_links(data);
  if (!files_.empty()) return;
  if (!dataset.is_dataset()) dataset = nxmx_.detector / "data";
  if (!dataset.is_dataset()) map_files_beside_master();
  if (!dataset.is_dataset() || map_virtual(dataset)) return;
  files_.clear();
  addresses_.clear();
  const int file_index = add_data_file(dataset, dataset.path());
  if (!files_[file_index].stack) throw InputError(files_[file_index].fault);
  append_frames(file_index, files_[file_index].stack->count());
}

// A master that has lost its links still has DECTRIS's names: x_master.h5 and x_data_000001.h5.
void NxmxFrames::map_files_beside_master() {
  const std::string master = nxmx_.root.file()->path().filename().string();
  const size_t stem = master.rfind("master.h5");
  for (int number = 1; stem != std::string::npos; ++number) {
    const std::string name = fmt::format("{}data_{:06}.h5", master.substr(0, stem), number);
    const Hdf5Node dataset = nxmx_.root.linked_file(name) / "entry/data/data";
    if (!dataset.is_dataset()) return;
    const int file_index = add_data_file(dataset, name);
    if (files_[file_index].stack) append_frames(file_index, files_[file_index].stack->count());
  }
}

int NxmxFrames::add_data_file(const Hdf5Node& dataset, const std::string& name) {
  DataFile& data_file = files_.emplace_back();
  try {
    if (!dataset) throw InputError(name, "this data file is absent or damaged");
    const auto stack = std::make_shared<const Hdf5Stack>(dataset, nxmx_.channel);
    if (width_ == 0) {
      width_ = stack->width();
      height_ = stack->height();
    }
    if (stack->width() != width_ || stack->height() != height_) {
      throw InputError(name, "its images are of another size than the rest");
    }
    data_file.stack = stack;
  } catch (const InputError& error) {
    data_file.fault = error.what();
  }
  return static_cast<int>(files_.size()) - 1;
}

void NxmxFrames::append_frames(int file_index, size_t frames) {
  for (size_t i = 0; i < frames; ++i) addresses_.push_back({file_index, i});
}

// Follows a virtual dataset to its source files, so that their chunks can be read directly. Returns
// false unless it maps whole frames: the library must read any other dataset.
bool NxmxFrames::map_virtual(const Hdf5Node& dataset) {
  const Hdf5Id creation(H5Dget_create_plist(dataset.id()));
  size_t mappings = 0;
  if (H5Pget_layout(*creation) != H5D_VIRTUAL || H5Pget_virtual_count(*creation, &mappings) < 0) {
    return false;
  }
  const Hdf5Stack whole(dataset, nxmx_.channel);
  width_ = whole.width();
  height_ = whole.height();
  addresses_.resize(whole.count());
  std::map<std::pair<std::string, std::string>, int> file_by_name;
  for (size_t m = 0; m < mappings; ++m) {
    const std::string file = mapping_name(H5Pget_virtual_filename, *creation, m);
    const std::string path = mapping_name(H5Pget_virtual_dsetname, *creation, m);
    const auto targets =
        whole_frames(*Hdf5Id(H5Pget_virtual_vspace(*creation, m)), dataset.shape());
    if (!targets || file.find('%') != std::string::npos) return false;
    std::vector<hsize_t> source_shape = dataset.shape();
    source_shape[0] = targets->size();
    const auto sources = whole_frames(*Hdf5Id(H5Pget_virtual_srcspace(*creation, m)), source_shape);
    if (!sources || sources->size() != targets->size()) return false;

    const auto [entry, is_new] = file_by_name.try_emplace({file, path});
    if (is_new) {
      const Hdf5Node root = dataset.linked_file(file);
      entry->second =
          add_data_file(root / path, file == "." ? root.link_target(path).value_or(path) : file);
    }
    for (size_t i = 0; i < targets->size(); ++i) {
      if ((*targets)[i] < addresses_.size()) {
        addresses_[(*targets)[i]] = {entry->second, (*sources)[i]};
      }
    }
  }
  return true;
}

// Follows DECTRIS's links data_000001, data_000002 and so on.
void NxmxFrames::map_links(const Hdf5Node& data) {
  size_t frames_per_file = 0;
  for (const std::string& name : data.child_names()) {
    if (!name.starts_with("data_") ||
        name.find_first_not_of("0123456789", 5) != std::string::npos) {
      continue;
    }
    const DataFile& data_file =
        files_[add_data_file(data / name, data.link_target(name).value_or(name))];
    if (data_file.stack) frames_per_file = std::max(frames_per_file, data_file.stack->count());
  }
  // Every file but the last is full, so an absent one held as many frames as the others.
  for (int i = 0; i < std::ssize(files_); ++i) {
    append_frames(i, files_[i].stack ? files_[i].stack->count() : frames_per_file);
  }
}

std::vector<NxmxAddress> NxmxFrames::locations() const {
  std::vector<NxmxAddress> all(count());
  for (size_t n = 0; n < all.size(); ++n) {
    const auto [file_index, index] = addresses_[n];
    if (file_index < 0 || !files_[file_index].stack) continue;
    const Hdf5Node& dataset = files_[file_index].stack->dataset();
    all[n] = {dataset.file()->path(), dataset.path(), index,
              dataset.shape().size() == 4 ? nxmx_.channel : std::nullopt};
  }
  return all;
}

bool NxmxFrames::may_be_negative() const {
  return std::ranges::any_of(
      files_, [](const DataFile& f) { return f.stack && f.stack->may_be_negative(); });
}

FrameRange NxmxFrames::on_disk() const {
  const auto exists = [&](int number) {
    const auto [file_index, index] = addresses_[number - 1];
    return file_index >= 0 && files_[file_index].stack &&
           files_[file_index].stack->is_written(index);
  };
  FrameRange range{1, static_cast<int>(count())};
  while (range.count() > 0 && !exists(range.last)) --range.last;
  while (range.count() > 0 && !exists(range.first)) ++range.first;
  return range;
}

PixelMask NxmxFrames::mask() const {
  const auto lock = hdf5_lock();
  if (width_ == 0) {
    throw InputError(nxmx_.root.file()->path(), files_.empty()
                                                    ? "it holds no frames"
                                                    : "no frame can be read: " + files_[0].fault);
  }
  PixelMask mask(width_, height_);
  // The masks of the detector and of the channel all count, numbered ones too.
  std::vector groups{nxmx_.detector, nxmx_.detector_field("pixel_mask").parent()};
  if (groups[1].path() == groups[0].path()) groups.pop_back();
  for (const Hdf5Node& group : groups) {
    for (const std::string& name : group.child_names()) {
      const bool is_mask =
          name == "pixel_mask" || (name.starts_with("pixel_mask_") &&
                                   name.find_first_not_of("0123456789", 11) == std::string::npos);
      if (!is_mask) continue;
      if (const Hdf5Node stored = group / name; stored.is_dataset()) {
        exclude_flagged(stored, kBadPixelBits, mask);
      }
    }
  }
  return mask;
}

const NxmxFrames::FrameAddress& NxmxFrames::address_of(int number) const {
  if (number < 1 || number > std::ssize(addresses_) || addresses_[number - 1].file_index < 0) {
    throw FrameFault(
        FrameFault::Kind::missing,
        fmt::format("{}: no data file holds frame {}", nxmx_.root.file()->path().string(), number));
  }
  const DataFile& data_file = files_[addresses_[number - 1].file_index];
  if (!data_file.stack) throw FrameFault(FrameFault::Kind::missing, data_file.fault);
  return addresses_[number - 1];
}

void NxmxFrames::read(int number, Frame& frame) const {
  const auto [file_index, index] = address_of(number);
  files_[file_index].stack->read(index, frame, lowest());
  if (scaling_.is_uniform()) return;
  scaling_.apply(number - 1, lowest() < 0 ? kSignedPedestal : 0, saturation_, frame);
}

std::unique_ptr<PixelStream> NxmxFrames::stream(int number, Bytes& scratch) const {
  const auto [file_index, index] = address_of(number);
  return scaling_.is_uniform() ? files_[file_index].stack->stream(index, scratch, lowest())
                               : nullptr;
}

void NxmxFrames::send(int number, DeviceFrame& frame) const {
  const auto [file_index, index] = address_of(number);
  if (lowest() != 0 || !scaling_.is_uniform() ||
      !files_[file_index].stack->send_packed(index, frame)) {
    FrameSource::send(number, frame);
  }
}

}  // namespace harker
