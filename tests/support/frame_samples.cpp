#include "support/frame_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "harker/core/vector.h"

namespace harker::test::sample {
namespace {

template <class T>
void put_at(std::string& file, size_t at, T value, bool is_swapped = false) {
  file.resize(std::max(file.size(), at + sizeof(T)));
  std::memcpy(&file[at], &value, sizeof(T));
  if (is_swapped) std::reverse(&file[at], &file[at] + sizeof(T));
}

template <class T>
void put_last(std::string& file, auto value) {
  put_at(file, file.size(), static_cast<T>(value));
}

// Returns CrysAlis's code for a difference, and appends a wide one to the table of its width.
int oxford_code(int32_t difference, std::string& shorts, std::string& longs) {
  if (std::abs(difference) < 127) return difference;
  const bool is_short = std::abs(difference) < 32768;
  is_short ? put_last<int16_t>(shorts, difference) : put_last<int32_t>(longs, difference);
  return is_short ? 127 : 128;
}

void put_oxford_difference(int32_t difference, std::string& out) {
  std::string wide;
  put_last<uint8_t>(out, 127 + oxford_code(difference, wide, wide));
  out += wide;
}

// The first pixel, one block of 16, and then the rest.
std::string ty6_row(std::span<const int32_t> row) {
  std::string out, packed, wide;
  put_oxford_difference(row[0], out);
  int widths = 0;
  for (const size_t half : {0, 1}) {
    std::vector<int> codes;
    for (size_t x = 1 + 8 * half; x < 9 + 8 * half; ++x) {
      codes.push_back(oxford_code(row[x] - row[x - 1], wide, wide));
    }
    const auto [low, high] = std::ranges::minmax(codes);
    int bits = 1;
    while (low < 1 - (1 << (bits - 1)) || high > 1 << (bits - 1)) ++bits;
    uint64_t group = 0;
    for (int i = 0; i < 8; ++i) {
      group |= static_cast<uint64_t>(codes[i] + (1 << (bits - 1)) - 1) << (bits * i);
    }
    for (int i = 0; i < bits; ++i) put_last<uint8_t>(packed, group >> (8 * i));
    widths |= bits << (4 * half);
  }
  put_last<uint8_t>(out, widths);
  out += packed + wide;
  for (size_t x = 17; x < row.size(); ++x) put_oxford_difference(row[x] - row[x - 1], out);
  return out;
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    put_last<uint8_t>(bytes, std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

}  // namespace

std::vector<int32_t> rough_pixels() {
  std::vector<int32_t> pixels(size_t{kFrameWidth} * kFrameHeight);
  for (int i = 0; i < std::ssize(pixels); ++i) pixels[i] = 70 + i * i % 7;
  pixels[3] = 900;
  pixels[30] = 200000;
  pixels[58] = 40000;
  return pixels;
}

std::string bruker(int format) {
  std::string image, under, shorts, longs, listed;
  const std::vector<int32_t> pixels = rough_pixels();
  for (size_t at = 0; at < pixels.size(); ++at) {
    const int32_t value = pixels[at] - (format == 100 ? 71 : 0);
    put_last<uint8_t>(image, std::clamp(value, 0, 255));
    if (value <= 0) put_last<uint8_t>(under, pixels[at]);
    if (value >= 255) put_last<uint16_t>(shorts, std::min(value, 65535));
    if (value >= 65535) put_last<uint32_t>(longs, value);
    if (value >= 255) listed += fmt::format("{:9}{:7}", value, at);
  }
  std::string file;
  for (const auto& [key, value] : std::vector<std::pair<const char*, std::string>>{
           {"FORMAT", std::to_string(format)},
           {"HDRBLKS", "3"},
           {"NOVERFL", format == 100 ? fmt::format("{} {} {}", under.size(), shorts.size() / 2,
                                                   longs.size() / 4)
                                     : "3"},
           {"NROWS", "3"},
           {"NCOLS", "20"},
           {"NPIXELB", "1 1"},
           {"WAVELEN", "0.71073 0.7093 0.71359"},
           {"START", "20"},
           {"INCREME", "-0.5"},
           {"ANGLES", "30 20 0 90"},
           {"AXIS", "2"},
           {"CENTER", "9.5 0.5"},
           {"DISTANC", "5.7 6.0"},
           {"DETTYPE", "CMOS-PHOTONII 17066.6667 0.3"},
           {"CCDPARM", "1.5 10 250 0 960000"},
           {"NEXP", format == 100 ? "1 0 71" : "1"}}) {
    file += fmt::format("{:7}:{:72}", key, value);
  }
  file.resize(size_t{3} * 512, '.');
  for (std::string* table : {&under, &shorts, &longs}) {
    table->resize((table->size() + 15) / 16 * 16);
  }
  return file + image + (format == 100 ? under + shorts + longs : listed);
}

std::string crysalis(const std::string& compression) {
  const std::vector<int32_t> pixels = rough_pixels();
  std::string image, shorts, longs;
  for (size_t at = 0; at < pixels.size(); ++at) {
    const bool starts_row = at % kFrameWidth == 0;
    const int32_t difference = pixels[at] - (at == 0 ? 0 : pixels[at - 1]);
    if (compression == "NO ") put_last<int32_t>(image, pixels[at]);
    if (compression == "TY1") {
      put_last<uint8_t>(image, 127 + oxford_code(difference, shorts, longs));
    }
    if (compression == "TY5") put_oxford_difference(starts_row ? pixels[at] : difference, image);
    if (compression != "TY6" || !starts_row) continue;
    put_last<uint32_t>(longs, image.size());
    image += ty6_row(std::span(pixels).subspan(at, kFrameWidth));
  }
  std::string file = fmt::format(
      "OD SAPPHIRE  4.0\r\nCOMPRESSION={}(  1.0)\r\nNX=  20 NY=   3 OI={:7} OL={:7} \r\nNHEADER=   "
      "2560 "
      "NG=    512 NS=    768 NK=   1024 NS=      0 NH=      0\r\nNSUPPLEMENT=      0\r\n",
      compression, shorts.size() / 2, longs.size() / 4);
  file.resize(2560);
  put_at<int16_t>(file, 256, 2);
  put_at<int16_t>(file, 258, 2);
  put_at(file, 768 + 472, 1000000);
  put_at(file, 1536 + 284 + 12, 1000);
  put_at(file, 1536 + 324 + 12, 1050);
  for (const auto& [at, value] : {std::pair{768 + 56, 1.0},
                                  {768 + 568, 0.1},
                                  {768 + 576, 0.1},
                                  {1536 + 368 + 24, radians(0.01)},
                                  {1536 + 584, 1.54184},
                                  {1536 + 664, 16},
                                  {1536 + 672, 2},
                                  {1536 + 680, 50},
                                  {1536 + 712, 40}}) {
    put_at(file, at, value);
  }
  if (compression == "TY6") put_last<uint32_t>(file, image.size());
  return file + image + shorts + longs;
}

std::string dtrek() {
  std::string file =
      "{\nHEADER_BYTES= 1024;\nBYTE_ORDER=big_endian;\nData_type=unsigned short "
      "int;\nSIZE1=20;\nSIZE2=3;\n"
      "RAXIS_COMPRESSION_RATIO=8;\nSATURATED_VALUE=262136;\nDETECTOR_NAMES=RX_;\n"
      "RX_DETECTOR_VECTORS=1 0 0 0 1 0;\nRX_GONIO_NAMES=RotZ RotX TransZ;\nRX_GONIO_UNITS=deg deg "
      "mm;\n"
      "RX_GONIO_VALUES=0 90 50;\nRX_GONIO_VECTORS=0 0 1\n1 0 0\n0 0 -1;\n"
      "RX_SPATIAL_DISTORTION_INFO=10 1 0.1 0.2;\nRX_SPATIAL_DISTORTION_VECTORS=1 0 0 -1;\n"
      "CRYSTAL_GONIO_NAMES=Omega Chi;\nCRYSTAL_GONIO_UNITS=deg deg;\nCRYSTAL_GONIO_VALUES=0 45;\n"
      "CRYSTAL_GONIO_VECTORS=1 0 0 0 0 1;\nROTATION=5 5.25 0.25 60;\nROTATION_AXIS_NAME=Omega;\n"
      "SOURCE_WAVELENGTH=1 1.5418;\nSOURCE_POLARZ=0.52 1 0 0;\n}";
  file.resize(1024, ' ');
  for (int i = 0; i < 60; ++i) {
    put_at(file, file.size(), static_cast<uint16_t>(i < 59 ? i : 0x8000 + 5000), true);
  }
  return file;
}

std::string marccd(bool is_big_endian) {
  std::string file = is_big_endian ? std::string("MM\0*", 4) : std::string("II*\0", 4);
  file.resize(4096);
  const int order = is_big_endian ? 4321 : 1234;
  for (const auto& [at, value] : {std::pair{28, order},
                                  {32, order},
                                  {80, 20},
                                  {84, 3},
                                  {88, 2},
                                  {104, 65535},
                                  {640, 120000},
                                  {644, 9500},
                                  {648, 1500},
                                  {684, 30000},
                                  {732, 4},
                                  {736, 1000},
                                  {772, 79000},
                                  {776, 79000},
                                  {780, 10000},
                                  {908, 97950}}) {
    put_at(file, 1024 + at, value, is_big_endian);
  }
  for (int i = 0; i < 60; ++i) {
    put_at(file, file.size(), static_cast<uint16_t>(1000 + i), is_big_endian);
  }
  return file;
}

std::string tiff(const std::string& description) {
  constexpr int kShort = 3, kLong = 4, kText = 2, kPixelBytes = 4 * kFrameWidth * kFrameHeight;
  const std::string text = description + std::string(6 - description.size() % 2, '\0');
  const int size = static_cast<int>(text.size());
  std::string file("II*\0", 4);
  put_last<uint32_t>(file, 8 + kPixelBytes + size);
  for (const int32_t pixel : rough_pixels()) put_last<int32_t>(file, pixel);
  file += text;
  const std::vector<std::array<int, 4>> tags{{256, kLong, 1, kFrameWidth},
                                             {257, kLong, 1, kFrameHeight},
                                             {258, kShort, 1, 32},
                                             {262, kShort, 1, 1},
                                             {270, kText, size, 8 + kPixelBytes},
                                             {273, kLong, 1, 8},
                                             {279, kLong, 1, kPixelBytes},
                                             {339, kShort, 1, 2}};
  put_last<uint16_t>(file, tags.size());
  for (const auto& [tag, type, count, value] : tags) {
    put_last<uint32_t>(file, tag + (type << 16));
    put_last<uint32_t>(file, count);
    put_last<uint32_t>(file, value);
  }
  put_last<uint32_t>(file, 0);
  return file;
}

std::string cbf(const std::string& conversions, const std::string& type, const std::string& bytes) {
  return fmt::format(
      "###CBF: VERSION 1.5\ndata_x\n_array_data.header_contents\n;\n{};\n_array_data.data\n;\n"
      "--CIF-BINARY-FORMAT-SECTION--\nContent-Type: application/octet-stream;\n conversions={}\n"
      "X-Binary-Element-Type: \"{} integer\"\nX-Binary-Size-Fastest-Dimension: 7\n"
      "X-Binary-Size-Second-Dimension: 5\n\n\x0c\x1a\x04\xd5{}",
      kMiniCbfLines, conversions, type, bytes);
}

std::vector<int32_t> packed_pixels() {
  std::vector<int32_t> pixels(35);
  for (int i = 0; i < 35; ++i) {
    pixels[i] = i * i * 37 % 29 + (i == 9 ? 70000 : 0) + (i == 20 ? 0 : 300);
  }
  return pixels;
}

std::vector<std::string> packed_cbfs() {
  const auto file = [](const char* conversions, const char* hex) {
    return cbf(conversions, "signed 32-bit", from_hex(fmt::format("{:0<64}{}", "23", hex)));
  };
  return {
      file(
          R"("x-CBF_PACKED")",
          "304bc084f6f22e2c86bf450400c0abbb92163ad29abbaabbabbbf9ff0200ccfe110005000d000700f9ff4c00"
          "8d00f7ffeffff7ff5a0c0412"),
      file(
          R"("x-CBF_PACKED_V2")",
          "419610d0ece55d262c0cc3bf450400c05777355ae828d7dc55dd5dddcdff0f0ac0ac282a9a43979f49a3fba2"
          "f78e81502001"),
      file(
          R"("x-CBF_PACKED"; "flat")",
          "304bc084f6f22e50929f45040000000000b874f7ff07000000b0e94a0f03d060231637fbd7044c9c7d296ac1"
          "12dacb430e"),
      file(
          R"("x-CBF_PACKED_V2"; "flat")",
          "419610d0ece55d265008e5cf220200000000005cbafbff0300000018e94a0f03d0600b0d68b626fe37ec4b51"
          "0b469abdbc03")};
}

}  // namespace harker::test::sample
