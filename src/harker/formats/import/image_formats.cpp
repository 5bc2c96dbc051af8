#include "harker/formats/import/image_formats.h"

#include <fmt/core.h>

#include "harker/formats/crystfel/events.h"
#include "harker/formats/hdf5/node.h"
#include "harker/formats/images/bruker.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/images/crysalis.h"
#include "harker/formats/images/header_values.h"
#include "harker/formats/images/marccd.h"
#include "harker/formats/images/mrc.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/images/smv.h"
#include "harker/formats/images/tiff.h"
#include "harker/formats/xds/xds_inp.h"

namespace harker {

// The order matters twice: for what a folder stands for, and because the first row whose tests pass
// takes a file. Once a row has a file, its reader's error is final.
const std::vector<ImageFormat>& image_formats() {
  static const std::vector<ImageFormat> kFormats{
      {.name = "NXmx",
       .folder_endings = {"master.h5", ".nxs"},  // a .nxs is often a second master of the same data
       .has_signature = is_hdf5,
       .has_structure = is_nxmx,
       .read_sweep_header = read_nxmx_header,
       .open_stack = open_nxmx_frames},
      {.name = "CBF",
       .folder_endings = {".cbf"},
       .own_endings = {".cbf"},
       .has_signature = is_cbf,
       .read_frame_header = read_cbf_header,
       .read_pixels = read_cbf_pixels,
       .stream_pixels = stream_cbf_pixels},
      {.name = "XDS.INP",
       .folder_endings = {"xds.inp"},
       .own_endings = {".inp"},
       .read_sweep_header = [](ImageFormat::Path path) { return std::vector{read_xds_inp(path)}; }},
      {.name = "Bruker",
       .folder_endings = {".sfrm"},
       .own_endings = {".sfrm"},
       .has_signature = is_bruker,
       .read_frame_header = read_bruker_header,
       .read_pixels = read_bruker_pixels},
      {.name = "CrysAlis",
       .folder_endings = {".rodhypix"},
       .own_endings = {".rodhypix"},
       .has_signature = is_crysalis,
       .read_frame_header = read_crysalis_header,
       .read_pixels = read_crysalis_pixels},
      {.name = "SMV or d*TREK",
       .folder_endings = {".img", ".smv"},
       .own_endings = {".img", ".smv"},
       .has_signature = is_smv,
       .read_frame_header = read_smv_header,
       .read_pixels = read_smv_pixels},
      {.name = "MarCCD",
       .folder_endings = {".mccd"},
       .own_endings = {".mccd"},
       .has_signature = is_marccd,
       .read_frame_header = read_marccd_header,
       .read_pixels = read_marccd_pixels},
      {.name = "MRC",
       .folder_endings = {".mrc", ".mrcs"},
       .has_signature = is_mrc,
       .read_frame_header = [](ImageFormat::Path path, ByteSpan) { return read_mrc_header(path); },
       .read_pixels = read_mrc_pixels,
       .read_sweep_header =
           [](ImageFormat::Path path) { return std::vector{read_mrc_header(path)}; },
       .open_stack = open_mrc_stack,
       .is_stack = is_mrc_stack},
      // Any other HDF5 file. Without a geometry file the NXmx reader says what it lacks; and it
      // finds the frames of a NeXus file whose geometry is in an XDS.INP.
      {.name = "CXI or HDF5 events",
       .folder_endings = {".cxi", ".h5"},
       .own_endings = {".cxi"},
       .has_signature = is_hdf5,
       .read_sweep_header = read_nxmx_header,
       .open_stack = open_nxmx_frames,
       .read_events = read_event_headers},
      {.name = "TIFF",
       .folder_endings = {".tif", ".tiff"},
       .own_endings = {".tif", ".tiff"},
       .has_signature = is_tiff,
       .read_frame_header = [](ImageFormat::Path path, ByteSpan) { return read_tiff_header(path); },
       .read_pixels = read_tiff_pixels},
      {.name = "CrystFEL list",
       .own_endings = {".lst", ".list", ".txt"},
       .read_list = read_image_list}};
  return kFormats;
}

namespace {

// The error for a file that no reader takes. It lists the formats that would have done.
InputError unknown_format(const std::filesystem::path& path, ByteSpan start, bool must_be_frame) {
  if (start.empty()) return {path, "the file is empty"};
  std::string names;
  for (const ImageFormat& format : image_formats()) {
    if (must_be_frame && format.read_pixels == nullptr) continue;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", format.name);
  }
  return {path, fmt::format("it is in none of these formats: {}", names)};
}

}  // namespace

const ImageFormat* format_by_name(const std::filesystem::path& path) {
  const std::string name = plain_name(path);
  for (const ImageFormat& format : image_formats()) {
    for (const std::string_view ending : format.own_endings) {
      if (name.ends_with(ending)) return &format;
    }
  }
  return nullptr;
}

IdentifiedFile::IdentifiedFile(const std::filesystem::path& path)
    : start(read_bytes(path, size_t{1} << 16)) {
  const auto found = std::ranges::find_if(image_formats(), [&](const ImageFormat& row) {
    return row.has_signature != nullptr && row.has_signature(start) &&
           (row.has_structure == nullptr || row.has_structure(path));
  });
  if (found != image_formats().end()) format = &*found;
}

SweepHeader read_frame_header(const std::filesystem::path& path) {
  const auto [start, format] = IdentifiedFile(path);
  if (format == nullptr || format->read_pixels == nullptr) {
    throw unknown_format(path, start, format != nullptr);
  }
  SweepHeader header = format->read_frame_header(path, start);
  replace_impossible_values(header);
  return header;
}

const ImageFormat& frame_format_of(const std::filesystem::path& path, ByteSpan content) {
  for (const ImageFormat& format : image_formats()) {
    if (format.read_pixels != nullptr && format.has_signature(content)) return format;
  }
  throw unknown_format(path, content, true);
}

}  // namespace harker
