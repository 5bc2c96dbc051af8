#include "harker/formats/images/nxmx_frames.h"

#include <fmt/core.h>

#include <array>
#include <map>

#include "harker/core/error.h"

#include "harker/formats/hdf5/hdf5_mask.h"

namespace harker {
namespace {

// The bits of an NXmx mask that say that a pixel is unusable; the higher ones only tag it.
constexpr uint32_t kBadPixelBits = 0xffff;

Hdf5Node group_in(const Hdf5Node& parent, const std::string& nx_class,
                  const std::string& usual_name) {
  if (Hdf5Node usual = parent / usual_name) return usual;
  const auto found = parent.children_of_class(nx_class);
  return found.empty() ? Hdf5Node() : found.front();
}

// The frames that a selection takes from a stack of this shape; empty unless it takes them whole.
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
  const hsize_t most = std::max<hsize_t>(shape[0], 1'000'000);
  if (count[0] > most || block[0] > most || count[0] * block[0] > most) return std::nullopt;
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
    : entry(group_in(Hdf5Node(master), "NXentry", "entry")),
      instrument(group_in(entry, "NXinstrument", "instrument")),
      detector(group_in(instrument, "NXdetector", "detector")),
      sample(group_in(entry, "NXsample", "sample")) {
  if (!detector) {
    throw InputError(master,
                     "this HDF5 file describes no detector: give the NXmx master file, not a data "
                     "file; or a CrystFEL geometry file (--geometry)");
  }
}

NxmxFrames::NxmxFrames(const NxmxEntry& nxmx) : detector_(nxmx.detector) {
  const Hdf5Node data = group_in(nxmx.entry, "NXdata", "data");
  const std::string signal = data.text("signal").empty() ? "data" : data.text("signal");
  Hdf5Node dataset = signal.starts_with("data_0") ? Hdf5Node() : data / signal;
  if (!dataset.is_dataset()) map_links(data);
  if (!parts_.empty()) return;
  if (!dataset.is_dataset()) dataset = detector_ / "data";
  if (!dataset.is_dataset() || map_virtual(dataset)) return;
  parts_.clear();
  places_.clear();
  const int part = add_part(dataset, dataset.path());
  if (!parts_[part].stack) throw InputError(parts_[part].fault);
  add_whole(part, parts_[part].stack->count());
}

int NxmxFrames::add_part(const Hdf5Node& dataset, const std::string& name) {
  Part& part = parts_.emplace_back();
  try {
    if (!dataset) throw InputError(name, "this data file is absent or damaged");
    const auto stack = std::make_shared<const Hdf5Stack>(dataset);
    if (width_ == 0) {
      width_ = stack->width();
      height_ = stack->height();
    }
    if (stack->width() != width_ || stack->height() != height_) {
      throw InputError(name, "its images are of another size than the rest");
    }
    part.stack = stack;
  } catch (const InputError& error) {
    part.fault = error.what();
  }
  return static_cast<int>(parts_.size()) - 1;
}

void NxmxFrames::add_whole(int part, size_t frames) {
  for (size_t i = 0; i < frames; ++i) places_.push_back({part, i});
}

// False unless it is a virtual dataset of whole frames; the library must read any other.
bool NxmxFrames::map_virtual(const Hdf5Node& dataset) {
  const Hdf5Id creation(H5Dget_create_plist(dataset.id()));
  size_t mappings = 0;
  if (H5Pget_layout(*creation) != H5D_VIRTUAL || H5Pget_virtual_count(*creation, &mappings) < 0) {
    return false;
  }
  const Hdf5Stack whole(dataset);
  width_ = whole.width();
  height_ = whole.height();
  places_.resize(whole.count());
  std::map<std::pair<std::string, std::string>, int> part_by_name;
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

    const auto [entry, is_new] = part_by_name.try_emplace({file, path});
    if (is_new) {
      const Hdf5Node root = dataset.linked_file(file);
      entry->second =
          add_part(root / path, file == "." ? root.link_target(path).value_or(path) : file);
    }
    for (size_t i = 0; i < targets->size(); ++i) {
      if ((*targets)[i] < places_.size()) places_[(*targets)[i]] = {entry->second, (*sources)[i]};
    }
  }
  return true;
}

void NxmxFrames::map_links(const Hdf5Node& data) {
  size_t usual_count = 0;
  for (const std::string& name : data.child_names()) {
    if (!name.starts_with("data_") ||
        name.find_first_not_of("0123456789", 5) != std::string::npos) {
      continue;
    }
    const Part& part = parts_[add_part(data / name, data.link_target(name).value_or(name))];
    if (part.stack) usual_count = std::max(usual_count, part.stack->count());
  }
  // Every file but the last is full, so an absent one held as many frames as the others.
  for (int i = 0; i < std::ssize(parts_); ++i) {
    add_whole(i, parts_[i].stack ? parts_[i].stack->count() : usual_count);
  }
}

PixelMask NxmxFrames::mask() const {
  const auto lock = hdf5_lock();
  if (width_ == 0) {
    throw InputError(detector_.file()->path(), parts_.empty()
                                                   ? "it holds no frames"
                                                   : "no frame can be read: " + parts_[0].fault);
  }
  PixelMask mask(width_, height_);
  Hdf5Node stored = detector_ / "pixel_mask";
  if (!stored) stored = detector_ / "detectorSpecific/pixel_mask";
  if (stored.is_dataset()) exclude_flagged(stored, kBadPixelBits, mask);
  return mask;
}

const NxmxFrames::Place& NxmxFrames::place_of(int number) const {
  if (number < 1 || number > std::ssize(places_) || places_[number - 1].part < 0) {
    throw FrameFault(
        FrameFault::Kind::missing,
        fmt::format("{}: no data file holds frame {}", detector_.file()->path().string(), number));
  }
  const Part& part = parts_[places_[number - 1].part];
  if (!part.stack) throw FrameFault(FrameFault::Kind::missing, part.fault);
  return places_[number - 1];
}

void NxmxFrames::read(int number, Frame& frame) const {
  const auto [part, index] = place_of(number);
  parts_[part].stack->read(index, frame);
}

std::unique_ptr<PixelStream> NxmxFrames::stream(int number, Bytes& scratch) const {
  const auto [part, index] = place_of(number);
  return parts_[part].stack->stream(index, scratch);
}

void NxmxFrames::send(int number, DeviceFrame& frame) const {
  const auto [part, index] = place_of(number);
  if (!parts_[part].stack->send_packed(index, frame)) FrameSource::send(number, frame);
}

}  // namespace harker
