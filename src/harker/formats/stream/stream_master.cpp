#include "harker/formats/stream/stream_master.h"

#include <fmt/core.h>

#include "harker/formats/hdf5/filters.h"
#include "harker/formats/hdf5/writer.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDataPath = "/entry/data/data";
constexpr const char* kDetectorPath = "/entry/instrument/detector";

hid_t hdf5_type_of(const PixelStorage& storage) {
  if (storage.is_float) return H5T_NATIVE_FLOAT;
  if (storage.size == 1) return storage.is_signed ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
  if (storage.size == 2) return storage.is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
  return storage.is_signed ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
}

std::vector<hsize_t> stack_shape(int count, const PixelChunk& like) {
  return {static_cast<hsize_t>(count), static_cast<hsize_t>(like.height),
          static_cast<hsize_t>(like.width)};
}

Hdf5Id filled_with_masked(const PixelStorage& storage) {
  Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_fill_value(*creation, hdf5_type_of(storage), masked_pixels(storage, 1).data());
  return creation;
}

void write_stream_mask(const Hdf5Writer& detector, const PixelChunk& mask) {
  const std::vector<hsize_t> shape{static_cast<hsize_t>(mask.height),
                                   static_cast<hsize_t>(mask.width)},
      corner(2);
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(*creation, 2, shape.data());
  set_codec(*creation, mask.codec, 4);
  const Hdf5Writer flags =
      detector.dataset("pixel_mask", H5T_NATIVE_UINT32, shape, nullptr, *creation);
  flags.check(H5Dwrite_chunk(flags.id(), H5P_DEFAULT, 0, corner.data(), mask.bytes.size(),
                             mask.bytes.data()));
}

// The stream does not give the detector's orientation. It is taken to face the beam, with its fast
// axis along -x and its slow axis along -y of NeXus's frame, as DECTRIS's own files have it.
void write_stream_module(const Hdf5Writer& detector, const SeriesStart& start,
                         const PixelChunk& first) {
  const Hdf5Writer axes = detector.group("transformations", "NXtransformations");
  const std::string arm = fmt::format("{}/transformations/two_theta", kDetectorPath),
                    translation = fmt::format("{}/transformations/translation", kDetectorPath),
                    offset = fmt::format("{}/module/module_offset", kDetectorPath);
  axes.field("two_theta", start.two_theta, "deg").describe_axis("rotation", {-1, 0, 0}, ".");
  axes.field("translation", std::abs(start.distance.value_or(0)), "m")
      .describe_axis("translation", {0, 0, 1}, arm);
  detector.field("depends_on", translation);
  const Hdf5Writer module = detector.group("module", "NXdetector_module");
  module.field("data_origin", std::vector{0, 0});
  module.field("data_size", std::vector{first.height, first.width});
  const double pixel_x = start.pixel_x.value_or(0), pixel_y = start.pixel_y.value_or(pixel_x);
  const Vec3 corner{start.beam_x.value_or(0) * pixel_x, start.beam_y.value_or(0) * pixel_y, 0};
  module.field("module_offset", corner.length(), "m")
      .describe_axis("translation", corner.length() > 0 ? corner.unit() : Vec3{1, 0, 0},
                     translation);
  module.field("fast_pixel_direction", pixel_x, "m")
      .describe_axis("translation", {-1, 0, 0}, offset);
  module.field("slow_pixel_direction", pixel_y, "m")
      .describe_axis("translation", {0, -1, 0}, offset);
}

void write_stream_detector(const Hdf5Writer& detector, const SeriesStart& start,
                           const PixelChunk& first) {
  detector.field("description", start.description);
  detector.field("serial_number", start.serial_number);
  detector.field("sensor_material", start.sensor_material);
  detector.field("bit_depth_readout", std::vector{static_cast<int>(8 * first.storage.size)});
  const auto write = [&](const char* name, std::optional<double> value, const char* units) {
    if (value) detector.field(name, *value, units);
  };
  write("sensor_thickness", start.sensor_thickness, "m");
  write("count_time", start.count_time, "s");
  write("frame_time", start.frame_time, "s");
  write("x_pixel_size", start.pixel_x, "m");
  write("y_pixel_size", start.pixel_y, "m");
  write("beam_center_x", start.beam_x.value_or(0), "pixel");
  write("beam_center_y", start.beam_y.value_or(0), "pixel");
  write("distance", std::abs(start.distance.value_or(0)), "m");
  if (start.saturation) {
    detector.field("saturation_value",
                   std::vector{static_cast<int>(std::clamp(*start.saturation, 0., 2147483645.))});
  }
  if (start.mask) write_stream_mask(detector, *start.mask);
  write_stream_module(detector, start, first);
}

void write_stream_sample(const Hdf5Writer& sample, const SeriesStart& start, int count) {
  sample.field("name", "crystal");
  sample.field("depends_on", "/entry/sample/transformations/omega");
  std::vector<double> angles(count);
  for (int n = 0; n < count; ++n) angles[n] = start.start_angle + n * start.increment;
  const Hdf5Writer axes = sample.group("transformations", "NXtransformations");
  const Hdf5Writer omega = axes.dataset("omega", H5T_NATIVE_DOUBLE, {angles.size()}, angles.data());
  omega.attribute("units", "deg");
  omega.describe_axis("rotation", start.axis.value_or(Vec3{-1, 0, 0}), ".");
  axes.field("omega_increment_set", start.increment, "deg");
}

void write_virtual_frames(const Hdf5Writer& data, const PixelChunk& first, int count) {
  const Hdf5Id creation = filled_with_masked(first.storage);
  const auto part_of = [&](int whole, int skipped, int taken) {
    Hdf5Id space(H5Screate_simple(3, stack_shape(whole, first).data(), nullptr));
    const std::array<hsize_t, 3> corner{static_cast<hsize_t>(skipped)}, once{1, 1, 1};
    H5Sselect_hyperslab(*space, H5S_SELECT_SET, corner.data(), nullptr, once.data(),
                        stack_shape(taken, first).data());
    return space;
  };
  for (int done = 0; done < count; done += kFramesPerDataFile) {
    const int taken = std::min(kFramesPerDataFile, count - done);
    data.check(H5Pset_virtual(*creation, *part_of(count, done, taken),
                              stream_data_name(done + 1).c_str(), kDataPath,
                              *part_of(kFramesPerDataFile, 0, taken)));
  }
  data.attribute("signal", "data");
  data.dataset("data", hdf5_type_of(first.storage), stack_shape(count, first), nullptr, *creation);
}

}  // namespace

std::string stream_data_name(int number) {
  return fmt::format("frames_data_{:06}.h5", (number - 1) / kFramesPerDataFile + 1);
}

void write_stream_master(const fs::path& folder, const SeriesStart& start, const PixelChunk& first,
                         int count) {
  create_whole(folder / kStreamMasterName, [&](const fs::path& path) {
    const auto lock = hdf5_lock();
    const Hdf5Writer file(path);
    const Hdf5Writer entry = file.group("entry", "NXentry");
    entry.field("definition", "NXmx");
    if (!start.date.empty()) entry.field("start_time", start.date);
    const Hdf5Writer instrument = entry.group("instrument", "NXinstrument");
    instrument.field("name", "stream");
    instrument.group("beam", "NXbeam")
        .field("incident_wavelength", start.wavelength.value_or(0), "angstrom");
    write_stream_detector(instrument.group("detector", "NXdetector"), start, first);
    write_stream_sample(entry.group("sample", "NXsample"), start, count);
    write_virtual_frames(entry.group("data", "NXdata"), first, count);
    file.check(H5Fflush(file.id(), H5F_SCOPE_LOCAL));
  });
}

Hdf5Writer open_stream_data(const fs::path& folder, const PixelChunk& first, int number) {
  const fs::path path = folder / stream_data_name(number);
  if (std::error_code error; fs::exists(path, error)) return {path, kDataPath};
  const Hdf5Id creation = filled_with_masked(first.storage);
  H5Pset_chunk(*creation, 3, stack_shape(1, first).data());
  set_codec(*creation, first.codec, first.storage.size);
  return Hdf5Writer(path)
      .group("entry", "NXentry")
      .group("data", "NXdata")
      .dataset("data", hdf5_type_of(first.storage), stack_shape(kFramesPerDataFile, first), nullptr,
               *creation);
}

Bytes masked_pixels(const PixelStorage& storage, size_t count) {
  Bytes pixels;
  pixels.reserve(count * storage.size);
  // DECTRIS marks with an unsigned type's highest value, and Jungfraujoch with a signed one's
  // lowest.
  const uint32_t bits = storage.is_float    ? std::bit_cast<uint32_t>(-1e9F)
                        : storage.is_signed ? 1U << (8 * storage.size - 1)
                                            : UINT32_MAX;
  for (size_t at = 0; at < count * storage.size; ++at) {
    pixels.push_back(static_cast<uint8_t>(bits >> (8 * (at % storage.size))));
  }
  return pixels;
}

}  // namespace harker
