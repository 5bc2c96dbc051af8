#include "harker/formats/xds/xds_inp.h"

#include <fmt/core.h>

#include "harker/core/limits.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/images/frame_template.h"
#include "harker/formats/xds/geometry.h"

namespace harker {
namespace {

namespace fs = std::filesystem;
using Entry = XdsKeywords::Entry;

FrameRange range_of(const XdsKeywords& keys, const Entry& entry) {
  const auto ends = keys.numbers(entry, 2);
  if (ends[0] < 0 || ends[1] < ends[0] || ends[1] > kMaxFrames) {
    throw keys.error(entry, "is no range of frames, which end by ten million");
  }
  return {static_cast<int>(std::lround(ends[0])), static_cast<int>(std::lround(ends[1]))};
}

// The path in NAME_TEMPLATE_OF_DATA_FRAMES, which may have spaces, and may be followed by a format
// and an access mode.
fs::path template_path(const fs::path& file, const Entry& entry) {
  const size_t last = entry.value.rfind(entry.value.find('?') != std::string::npos ? '?' : '.');
  std::string name = entry.value.substr(0, entry.value.find_first_of(" \t", last));
  std::erase(name, '"');
  std::ranges::replace(name, '\\', '/');
  return fs::absolute(file).parent_path() / name;
}

void read_frame_names_and_scan(const fs::path& path, const XdsKeywords& keys,
                               Experiment& experiment) {
  const Entry& entry = keys.required("NAME_TEMPLATE_OF_DATA_FRAMES");
  const fs::path named = template_path(path, entry);
  const FrameTemplate names(named);
  const Entry* data_range = keys.find("DATA_RANGE");
  if (std::string text = named.string();
      plain_name(named).ends_with(".h5") || !names.has_number()) {
    // For an Eiger, XDS takes name_??????.h5 to mean name_master.h5.
    if (const size_t marks = text.rfind("??????"); marks != std::string::npos) {
      text.replace(marks, 6, "master");
    }
    experiment.images = {maybe_compressed(text), true};
    experiment.scan = read_xds_scan(keys, range_of(keys, keys.required("DATA_RANGE")));
  } else {
    const std::vector<int> numbers = names.numbers_on_disk();
    if (numbers.empty()) {
      throw keys.error(entry, "no such frames exist: " + named.lexically_normal().string());
    }
    experiment.images.path = names.pattern_like(numbers[0]);
    experiment.scan =
        read_xds_scan(keys, data_range != nullptr ? range_of(keys, *data_range)
                                                  : FrameRange{numbers.front(), numbers.back()});
  }
  for (const Entry& other : keys.entries()) {
    if (other.keyword == "EXCLUDE_DATA_RANGE") {
      experiment.scan.excluded.push_back(range_of(keys, other));
    }
  }
}

}  // namespace

SweepHeader read_xds_inp(const fs::path& path) {
  const XdsKeywords keys(path, read_text(path));
  XdsGeometry geometry = read_xds_geometry(keys);
  SweepHeader header{.experiment = std::move(geometry.experiment),
                     .notes = std::move(geometry.notes),
                     .known = read_xds_crystal(keys)};
  read_frame_names_and_scan(path, keys, header.experiment);
  if (keys.find("DATA_RANGE") != nullptr) header.planned_last = header.experiment.scan.frames.last;
  if (const Entry* limits = keys.find("INCLUDE_RESOLUTION_RANGE")) {
    const auto d = keys.numbers(*limits, 2);
    if (std::min(d[0], d[1]) > 0) header.d_min = std::min(d[0], d[1]);
    if (std::max(d[0], d[1]) > 0) header.d_max = std::max(d[0], d[1]);
    header.notes.push_back(
        fmt::format("The resolution range {} is taken from the XDS.INP.", limits->value));
  }
  if (header.known.group) {
    header.notes.push_back(
        fmt::format("Space group {} is taken from the XDS.INP, with any cell given there.",
                    header.known.group->number()));
  }
  return header;
}

}  // namespace harker
