// XPARM.XDS is a fixed sequence of numbers, which are given their keywords here.
#include <fmt/core.h>

#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/xds/geometry.h"

namespace harker {
namespace {

// The layouts list each keyword with its count of numbers. Numbers under '!' are skipped.
constexpr std::string_view kLayout =
    "! 3 ROTATION_AXIS 3 X-RAY_WAVELENGTH 1 INCIDENT_BEAM_DIRECTION 3 ! 17 NX 1 NY 1 QX 1 QY 1 "
    "ORGX 1 ORGY 1 DETECTOR_DISTANCE 1 "
    "DIRECTION_OF_DETECTOR_X-AXIS 3 DIRECTION_OF_DETECTOR_Y-AXIS 3 ! 3";
constexpr std::string_view kSegment =
    "! 1 SEGMENT 4 SEGMENT_ORGX 1 SEGMENT_ORGY 1 SEGMENT_DISTANCE 1 DIRECTION_OF_SEGMENT_X-AXIS 3 "
    "DIRECTION_OF_SEGMENT_Y-AXIS 3";
// The layout from before 2013, which has no title line and no segments.
constexpr std::string_view kOldLayout =
    "! 3 ROTATION_AXIS 3 X-RAY_WAVELENGTH 1 INCIDENT_BEAM_DIRECTION 3 NX 1 NY 1 QX 1 QY 1 "
    "DETECTOR_DISTANCE 1 ORGX 1 ORGY 1 "
    "DIRECTION_OF_DETECTOR_X-AXIS 3 DIRECTION_OF_DETECTOR_Y-AXIS 3 ! 19";
constexpr size_t kOldNumbers = 42;

bool has_title(std::string_view text) {
  return lower_case(trimmed(text).substr(0, 9)) == "xparm.xds";
}

}  // namespace

bool is_xparm(std::string_view text) {
  const auto words = split(text.substr(0, 4096));
  return has_title(text) ||
         (words.size() == kOldNumbers &&
          std::ranges::all_of(words, [](auto word) { return parse_number(word).has_value(); }));
}

XdsGeometry read_xparm(const std::filesystem::path& path) {
  LineReader lines(path);
  const bool is_new = lines.next_with_text() && has_title(lines.line());
  if (!is_new) lines.put_back();
  std::vector<double> numbers;
  while (lines.next()) {
    for (const std::string_view word : split(lines.line())) {
      numbers.push_back(lines.number(word, "a parameter"));
    }
  }
  std::string text;
  size_t next = 0;
  const auto label = [&](std::string_view layout) {
    const auto words = split(layout);
    for (size_t i = 0; i < words.size(); i += 2) {
      text += fmt::format("{}=", words[i]);
      for (auto n = static_cast<int>(parse_number(words[i + 1]).value_or(0)); n > 0; --n) {
        if (next == numbers.size()) throw InputError(path, "it is cut short");
        text += fmt::format(" {}", numbers[next++]);
      }
      text += '\n';
    }
  };
  label(is_new ? kLayout : kOldLayout);
  while (next < numbers.size()) label(kSegment);
  return read_xds_geometry(XdsKeywords(path, text, false));
}

}  // namespace harker
