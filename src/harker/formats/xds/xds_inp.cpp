#include "harker/formats/xds/xds_inp.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

// For an Eiger, XDS takes name_??????.h5 to mean name_master.h5.
fs::path stack_path(const fs::path& pattern) {
  std::string text = pattern.string();
  if (const size_t marks = text.rfind("######"); marks != std::string::npos) {
    text.replace(marks, 6, "master");
  }
  return maybe_compressed(text);
}

// A file that was carried to another machine with its frames still names their old folder.
fs::path where_frames_are(const fs::path& file, const fs::path& named, SweepHeader& header) {
  std::error_code error;
  if (fs::is_directory(named.parent_path(), error)) return named;
  const fs::path here = fs::absolute(file).parent_path();
  for (const fs::path& folder : {here / named.parent_path().filename(), here, here.parent_path()}) {
    const FrameTemplate names(folder / named.filename());
    if (!fs::exists(stack_path(names.pattern()), error) && names.numbers_on_disk().empty()) {
      continue;
    }
    header.notes.push_back(fmt::format("There is no folder {}, so the frames in {} are used.",
                                       named.parent_path().string(), folder.string()));
    return folder / named.filename();
  }
  return named;
}

void read_frame_names_and_scan(const fs::path& path, const XdsKeywords& keys, SweepHeader& header) {
  Experiment& experiment = header.experiment;
  const Entry& entry = keys.required("NAME_TEMPLATE_OF_DATA_FRAMES");
  const fs::path named = where_frames_are(path, template_path(path, entry), header);
  const FrameTemplate names(named);
  const Entry* data_range = keys.find("DATA_RANGE");
  if (plain_name(named).ends_with(".h5") || !names.has_number()) {
    experiment.images = {stack_path(names.pattern()), true};
    experiment.scan = read_xds_scan(keys, range_of(keys, keys.required("DATA_RANGE")));
  } else {
    const std::vector<int> numbers = names.numbers_on_disk();
    if (numbers.empty()) {
      throw keys.error(entry, "no such frames exist: " + named.lexically_normal().string());
    }
    header.on_disk = {numbers.front(), numbers.back()};
    experiment.images.path = names.pattern_like(numbers[0]);
    experiment.scan =
        read_xds_scan(keys, data_range != nullptr ? range_of(keys, *data_range)
                                                  : FrameRange{numbers.front(), numbers.back()});
  }
  if (data_range != nullptr) header.planned_last = experiment.scan.frames.last;
  if (!keys.number_if_any("OSCILLATION_RANGE")) {
    header.missing.push_back({"--oscillation", "it has no OSCILLATION_RANGE="});
  }
  for (const Entry& other : keys.entries()) {
    if (other.keyword == "EXCLUDE_DATA_RANGE") {
      experiment.scan.excluded.push_back(range_of(keys, other));
    }
  }
}

void read_resolution_range(const XdsKeywords& keys, SweepHeader& header) {
  if (const Entry* limits = keys.find("INCLUDE_RESOLUTION_RANGE")) {
    const auto d = keys.numbers(*limits, 2);
    if (std::min(d[0], d[1]) > 0) header.range.d_min = std::min(d[0], d[1]);
    if (std::max(d[0], d[1]) > 0) header.range.d_max = std::max(d[0], d[1]);
    header.notes.push_back(
        fmt::format("The resolution range {} is taken from the XDS.INP.", limits->value));
  }
  for (const Entry& entry : keys.entries()) {
    // Only the indexing and the scaling of sweeps can leave a shell out.
    if (entry.keyword != "EXCLUDE_RESOLUTION_RANGE" || header.experiment.scan.width == 0) continue;
    const auto d = keys.numbers(entry, 2);
    header.range.excluded.emplace_back(std::min(d[0], d[1]), std::max(d[0], d[1]));
    header.notes.push_back(
        fmt::format("The shell from {:g} to {:g} A is left out, as the XDS.INP says.", d[0], d[1]));
  }
}

}  // namespace

SweepHeader read_xds_inp(const fs::path& path) {
  const XdsKeywords keys(path, read_text(path));
  XdsGeometry geometry = read_xds_input_geometry(keys);
  SweepHeader& header = geometry;
  header.known = read_xds_crystal(keys);
  read_frame_names_and_scan(path, keys, header);
  read_resolution_range(keys, header);
  if (const Entry* reference = keys.find("REFERENCE_DATA_SET")) {
    header.reference = fs::absolute(path).parent_path() / unquoted(reference->value);
  }
  if (header.known.group) {
    header.notes.push_back(
        fmt::format("Space group {} is taken from the XDS.INP, with any cell given there.",
                    header.known.group->number()));
  }
  if (const std::vector<std::string> unread = keys.unread(); !unread.empty()) {
    header.notes.push_back(fmt::format("These parts of {} are not applied: {}.",
                                       path.filename().string(), fmt::join(unread, ", ")));
  }
  return std::move(header);
}

}  // namespace harker
