// The first pixel is the upper left one as seen from the source, but the header counts y from the
// lowest row. Omega and 2 theta are right-handed about the vertical, which is y here.
#include "harker/formats/images/bruker.h"

#include <fmt/core.h>

#include <map>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_geometry.h"
#include "harker/formats/images/header_values.h"

namespace harker {
namespace {

constexpr const char* kBrukerCutShort = "its image, or a table of its overflows, is cut short";

// Lines of 80 characters, "KEY    :values". The lines of one key are joined.
class BrukerHeader {
 public:
  BrukerHeader(const std::filesystem::path& path, ByteSpan content) {
    constexpr size_t kLine = 80, kKey = 8;
    const std::string_view all = as_text(content).substr(0, 1 << 16);
    for (size_t at = 0; at + kLine <= all.size() && all[at + kKey - 1] == ':'; at += kLine) {
      fields_[std::string(trimmed(all.substr(at, kKey - 1)))]
          .append(all.substr(at + kKey, kLine - kKey))
          .append(" ");
    }
    if (number("FORMAT") != 86 && number("FORMAT") != 100) {
      throw InputError(path, fmt::format("it is of Bruker's format {}; only 86 and 100 can be read",
                                         text("FORMAT")));
    }
    if (!is_possible_frame_size(number("NCOLS").value_or(0), number("NROWS").value_or(0))) {
      throw InputError(path, "its Bruker header gives no size, or an impossible one");
    }
  }

  std::string text(const char* key) const {
    const auto field = fields_.find(key);
    return field == fields_.end() ? "" : std::string(trimmed(field->second));
  }
  std::optional<double> number(const char* key, size_t index = 0) const {
    const std::string value = text(key);
    const auto words = split(value);
    return index < words.size() ? parse_number(words[index]) : std::nullopt;
  }
  // A count, with 0 for one that is absent or negative.
  size_t count(const char* key, size_t index = 0) const {
    return static_cast<size_t>(std::clamp(number(key, index).value_or(0), 0.0, 2e9));
  }
  double angle(const char* key, size_t index) const {
    return radians(number(key, index).value_or(0));
  }
  int width() const { return static_cast<int>(count("NCOLS")); }
  int height() const { return static_cast<int>(count("NROWS")); }

 private:
  std::map<std::string, std::string> fields_;
};

void read_bruker_response(const BrukerHeader& bruker, bool is_counting, Panel& panel) {
  // CCDPARM has the read noise, the electrons for an ADU and for a photon, the bias and the full
  // scale. A frame that was taken again with an attenuator reaches AUTORNG's.
  const double per_adu = bruker.number("CCDPARM", 1).value_or(0),
               per_photon = bruker.number("CCDPARM", 2).value_or(0);
  const double full_scale =
      std::max(bruker.number("CCDPARM", 4).value_or(0), bruker.number("AUTORNG", 4).value_or(0));
  // A true value is the stored one times LINEAR's slope, plus its offset.
  const double slope = bruker.number("LINEAR").value_or(1),
               offset = bruker.number("LINEAR", 1).value_or(0);
  const auto stored = [&](double value) { return slope > 0 ? (value - offset) / slope : value; };
  const bool has_gain = per_adu > 0 && per_photon > 0;
  panel.gain_is_known = has_gain || is_counting;
  panel.gain = stored(has_gain ? per_photon / per_adu : 1) - stored(0);
  panel.pedestal = static_cast<double>(bruker.count("NEXP", 2)) + stored(0);
  panel.trusted_max = full_scale > 0 ? stored(full_scale) - 1 : kNoSaturationLimit;
}

void place_bruker_detector(const BrukerHeader& bruker, bool is_counting, SweepHeader& header) {
  Panel& panel = header.experiment.detector.panels.front();
  // DETTYPE has the pixels in a centimetre of a frame of 512 rows, and the centimetres from the
  // housing to the sensor. DECTRIS's detectors have one pixel size.
  const double per_cm = bruker.number("DETTYPE", 1).value_or(0);
  const double pixel = per_cm > 0 ? 10 / per_cm * 512 / panel.height : 0;
  panel.pixel_size = stated_pixel_size(is_counting ? 0.075 : pixel, {}, header);
  const double housing = bruker.number("DISTANC").value_or(0);
  const double centimetres =
      bruker.number("DISTANC", 1)
          .value_or(housing > 0 ? housing + bruker.number("DETTYPE", 2).value_or(0) : 0);
  const double distance = stated_distance(10 * centimetres, header);
  // DETPAR corrects the centre and the distance, and gives the pitch, roll and yaw.
  const double x = bruker.number("CENTER").value_or(NAN) + bruker.number("DETPAR").value_or(0),
               y = bruker.number("CENTER", 1).value_or(NAN) +
                   bruker.number("DETPAR", 1).value_or(0);
  const double corrected = distance + 10 * bruker.number("DETPAR", 2).value_or(0);
  face_the_beam(panel, stated_beam_centre(x + 0.5, panel.height - (y + 0.5), panel, header),
                corrected);
  Detector& detector = header.experiment.detector;
  detector.move(rotation({0, -1, 0}, bruker.angle("DETPAR", 5)) *
                    rotation({-1, 0, 0}, bruker.angle("DETPAR", 3)) *
                    rotation({0, 0, 1}, bruker.angle("DETPAR", 4)),
                {0, 0, -corrected}, {});
  detector.move(rotation({0, 1, 0}, bruker.angle("ANGLES", 0)), {}, {});
  const std::string warp = bruker.text("WARPFIL");
  if (!warp.empty() && warp != "LINEAR" && warp != "$NULL" &&
      lower_case(bruker.text("TYPE")).find("unwarp") == std::string::npos) {
    header.notes.push_back(fmt::format("The spatial correction {} is not applied.", warp));
  }
}

void read_bruker_scan(const std::filesystem::path& path, const BrukerHeader& bruker,
                      SweepHeader& header) {
  set_oscillation(bruker.number("START"), bruker.number("INCREME"), header);
  // ANGLES has 2 theta, omega, phi and chi, and AXIS counts them from 1.
  const size_t axis = bruker.count("AXIS");
  if (header.experiment.scan.width != 0 && (axis < 2 || axis > 4)) {
    throw InputError(path, "its scan is not of omega, phi or chi");
  }
  constexpr std::array<size_t, 3> kPlaceInStack{2, 0, 1};
  header.experiment.goniometer = stack_of_axes({{{0, -1, 0}, bruker.angle("ANGLES", 2)},
                                                {{0, 0, 1}, bruker.angle("ANGLES", 3)},
                                                {{0, 1, 0}, bruker.angle("ANGLES", 1)}},
                                               kPlaceInStack[std::clamp<size_t>(axis, 2, 4) - 2]);
}

// Takes little-endian unsigned numbers off the front of the bytes.
class BrukerTable {
 public:
  BrukerTable(const std::filesystem::path& path, ByteSpan& rest, size_t count, size_t size,
              size_t padding)
      : size_(size) {
    if (count > 0 && (size == 0 || size == 3 || size > 4)) {
      throw InputError(path, fmt::format("its pixels are of {} bytes", size));
    }
    if (count * size > rest.size()) throw InputError(path, kBrukerCutShort);
    bytes_ = rest.first(count * size);
    rest = rest.subspan(std::min((count * size + padding - 1) / padding * padding, rest.size()));
  }

  // Returns `otherwise` once the table is used up.
  uint32_t next(uint32_t otherwise) {
    if (bytes_.empty()) return otherwise;
    uint32_t value = 0;
    std::memcpy(&value, bytes_.data(), size_);
    bytes_ = bytes_.subspan(size_);
    return value;
  }

 private:
  size_t size_;
  ByteSpan bytes_;
};

// Format 100 has tables for the pixels under the baseline, and for those over 8 and over 16 bits.
void restore_format_100(const std::filesystem::path& path, const BrukerHeader& bruker,
                        ByteSpan rest, std::span<uint32_t> pixels) {
  constexpr size_t kPadding = 16;
  BrukerTable under(path, rest, bruker.count("NOVERFL"), bruker.count("NPIXELB", 1), kPadding);
  BrukerTable shorts(path, rest, bruker.count("NOVERFL", 1), 2, kPadding);
  BrukerTable longs(path, rest, bruker.count("NOVERFL", 2), 4, kPadding);
  const auto baseline =
      static_cast<uint32_t>(bruker.number("NOVERFL") == -1 ? 0 : bruker.count("NEXP", 2));
  const bool is_of_bytes = bruker.count("NPIXELB") == 1;
  for (uint32_t& pixel : pixels) {
    if (pixel == UINT8_MAX && is_of_bytes) pixel = shorts.next(pixel);
    if (pixel == UINT16_MAX) pixel = longs.next(pixel);
    pixel = pixel == 0 ? under.next(baseline) : pixel + baseline;
  }
}

// Format 86 lists its overflows as text: nine characters of value and seven of position.
void restore_format_86(const std::filesystem::path& path, const BrukerHeader& bruker, ByteSpan rest,
                       std::span<uint32_t> pixels) {
  constexpr size_t kEntry = 16, kValue = 9;
  const size_t count = bruker.count("NOVERFL");
  if (count * kEntry > rest.size()) throw InputError(path, kBrukerCutShort);
  for (size_t n = 0; n < count; ++n) {
    const std::string_view entry = as_text(rest).substr(n * kEntry, kEntry);
    const double value = parse_number(trimmed(entry.substr(0, kValue))).value_or(-1);
    const double at = parse_number(trimmed(entry.substr(kValue))).value_or(-1);
    if (value < 0 || value > 1e9 || at < 0 || at >= static_cast<double>(pixels.size())) {
      throw InputError(path, "its table of overflows is damaged");
    }
    pixels[static_cast<size_t>(at)] = static_cast<uint32_t>(value);
  }
}

}  // namespace

SweepHeader read_bruker_header(const std::filesystem::path& path, ByteSpan content) {
  const BrukerHeader bruker(path, content);
  SweepHeader header;
  header.experiment.beam.wavelength = bruker.number("WAVELEN").value_or(0);
  const std::string model = lower_case(bruker.text("DETTYPE"));
  const bool is_counting =
      model.starts_with("eiger") || model.starts_with("quadro") || model.starts_with("dectris");
  read_bruker_response(bruker, is_counting,
                       header.experiment.detector.panels.emplace_back(
                           Panel{.width = bruker.width(), .height = bruker.height()}));
  place_bruker_detector(bruker, is_counting, header);
  read_bruker_scan(path, bruker, header);
  return header;
}

PixelStorage read_bruker_pixels(const std::filesystem::path& path, ByteSpan content, int lowest,
                                Frame& frame) {
  const BrukerHeader bruker(path, content);
  ByteSpan rest = content.subspan(std::min(512 * bruker.count("HDRBLKS"), content.size()));
  BrukerTable stored(path, rest, size_t{1} * bruker.width() * bruker.height(),
                     bruker.count("NPIXELB"), 1);
  const std::span<uint32_t> pixels = frame.reset<uint32_t>(bruker.width(), bruker.height());
  for (uint32_t& pixel : pixels) pixel = stored.next(0);
  (bruker.number("FORMAT") == 100 ? restore_format_100 : restore_format_86)(path, bruker, rest,
                                                                            pixels);
  const PixelStorage storage{.size = 4, .lowest = lowest};
  storage.finish({reinterpret_cast<uint8_t*>(pixels.data()), pixels.size_bytes()});
  return storage;
}

}  // namespace harker
