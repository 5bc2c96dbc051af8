#include <fmt/core.h>

#include <array>

#include "harker/core/parallel.h"
#include "harker/formats/hdf5/filters.h"
#include "harker/formats/hdf5/writer.h"
#include "harker/formats/images/nexus_axes.h"
#include "harker/formats/images/nxmx.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

void describe_axis(const Hdf5Writer& axis, const char* type, const Vec3& direction,
                   const std::string& depends_on) {
  axis.describe_axis(type, swap_nexus_and_imgcif(direction), depends_on);
}

void write_detector(const Hdf5Writer& group, const Detector& detector, const PixelMask& mask) {
  const Panel& first = detector.panels.front();
  group.field("description", "simulated");
  if (first.parallax) {
    group.field("sensor_material", first.material);
    group.field("sensor_thickness", first.thickness, "mm");
  }
  group.field("saturation_value", std::vector{static_cast<int>(first.trusted_max)});
  std::vector<int> bits(mask.size());
  for (size_t at = 0; at < bits.size(); ++at) bits[at] = mask.usable(at) ? 0 : 1;
  const std::vector<hsize_t> shape{static_cast<hsize_t>(mask.height()),
                                   static_cast<hsize_t>(mask.width())};
  const Hdf5Id packed(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(*packed, 2, shape.data());
  H5Pset_deflate(*packed, 1);
  group.dataset("pixel_mask", H5T_NATIVE_INT, shape, bits.data(), *packed);
  for (size_t i = 0; i < detector.panels.size(); ++i) {
    const Panel& panel = detector.panels[i];
    const std::string name = fmt::format("module_{:03}", i);
    const Hdf5Writer module = group.group(name, "NXdetector_module");
    module.field("data_origin", std::vector{panel.frame_y, panel.frame_x});
    module.field("data_size", std::vector{panel.height, panel.width});
    const std::string offset = fmt::format("/entry/instrument/detector/{}/module_offset", name);
    describe_axis(module.field("module_offset", panel.origin.length(), "mm"), "translation",
                  panel.origin.unit(), ".");
    describe_axis(module.field("fast_pixel_direction", panel.pixel_size.x, "mm"), "translation",
                  panel.fast, offset);
    describe_axis(module.field("slow_pixel_direction", panel.pixel_size.y, "mm"), "translation",
                  panel.slow, offset);
  }
}

void write_sample(const Hdf5Writer& sample, const Experiment& experiment) {
  const Scan& scan = experiment.scan;
  sample.field("name", "crystal");
  sample.field("depends_on", "/entry/sample/transformations/omega");
  std::vector<double> angles;
  for (int n = scan.frames.first; n <= scan.frames.last; ++n) {
    angles.push_back(degrees(scan.angle_at(n - 1)));
  }
  const Hdf5Writer axes = sample.group("transformations", "NXtransformations");
  const Hdf5Writer omega = axes.dataset("omega", H5T_NATIVE_DOUBLE, {angles.size()}, angles.data());
  omega.attribute("units", "deg");
  describe_axis(omega, "rotation", experiment.goniometer.axis, ".");
  axes.field("omega_increment_set", degrees(scan.width), "deg");
}

void write_frames(const fs::path& path, const FrameRange& range, const FrameSource& frames) {
  Frame first;
  frames.read(range.first, first);
  const unsigned size = first.visit([](const auto* pixels) { return sizeof(*pixels); });
  const std::array<hsize_t, 3> chunk{1, static_cast<hsize_t>(first.height()),
                                     static_cast<hsize_t>(first.width())};
  auto lock = hdf5_lock();
  const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(*creation, 3, chunk.data());
  set_codec(*creation, ChunkCodec::bitshuffle_lz4, size);
  const Hdf5Writer file(path);
  const Hdf5Writer data =
      file.dataset("data", size == 2 ? H5T_NATIVE_UINT16 : H5T_NATIVE_UINT32,
                   {static_cast<hsize_t>(range.count()), chunk[1], chunk[2]}, nullptr, *creation);
  lock.unlock();

  std::vector<Bytes> chunks(range.count());
  const auto encode = [&](size_t i) {
    Frame frame;
    frames.read(range.first + static_cast<int>(i), frame);
    frame.visit([&](const auto* pixels) {
      chunks[i] = encode_bitshuffle_lz4(
          {reinterpret_cast<const uint8_t*>(pixels), frame.size() * size}, size);
    });
  };
  parallel_stream(chunks.size(), {}, encode, [&](size_t i) {
    const auto relock = hdf5_lock();
    const Bytes bytes = std::move(chunks[i]);
    const std::array<hsize_t, 3> corner{i, 0, 0};
    data.check(
        H5Dwrite_chunk(data.id(), H5P_DEFAULT, 0, corner.data(), bytes.size(), bytes.data()));
  });
  lock.lock();
  file.check(H5Fflush(file.id(), H5F_SCOPE_LOCAL));
}

}  // namespace

void write_nxmx(const fs::path& master, const Experiment& experiment, const FrameSource& frames) {
  std::string stem = master.stem().string();
  if (stem.ends_with("_master")) stem.resize(stem.rfind('_'));
  const std::string data_name = stem + "_data_000001.h5";
  create_whole(master.parent_path() / data_name,
               [&](const fs::path& path) { write_frames(path, experiment.scan.frames, frames); });
  create_whole(master, [&](const fs::path& path) {
    const auto lock = hdf5_lock();
    const Hdf5Writer file(path);
    const Hdf5Writer entry = file.group("entry", "NXentry");
    entry.field("definition", "NXmx");
    const Hdf5Writer instrument = entry.group("instrument", "NXinstrument");
    instrument.field("name", "simulated");
    const Hdf5Writer beam = instrument.group("beam", "NXbeam");
    beam.field("incident_wavelength", experiment.beam.wavelength, "angstrom");
    const std::array<double, 4> stokes{1, 2 * experiment.beam.polarization_fraction - 1, 0, 0};
    beam.dataset("incident_polarization_stokes", H5T_NATIVE_DOUBLE, {4}, stokes.data());
    write_detector(instrument.group("detector", "NXdetector"), experiment.detector, frames.mask());
    write_sample(entry.group("sample", "NXsample"), experiment);
    const Hdf5Writer data = entry.group("data", "NXdata");
    data.check(H5Lcreate_external(data_name.c_str(), "/data", data.id(), "data_000001", H5P_DEFAULT,
                                  H5P_DEFAULT));
    file.check(H5Fflush(file.id(), H5F_SCOPE_LOCAL));
  });
}

}  // namespace harker
