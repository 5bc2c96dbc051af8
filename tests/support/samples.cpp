#include "support/samples.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace harker::test::sample {

std::string mrc(const Mrc& layout, const std::vector<double>& pixels) {
  constexpr int kRecord = 888;
  const int extension = layout.volts > 0 ? kRecord * layout.frames : 0;
  std::string file(1024 + extension, '\0');
  const auto put = [&](size_t at, auto value, bool is_swapped = false) {
    file.resize(std::max(file.size(), at + sizeof(value)));
    std::memcpy(&file[at], &value, sizeof(value));
    if (is_swapped) std::reverse(&file[at], &file[at] + sizeof(value));
  };
  for (const auto& [at, value] : {std::pair{0, layout.width},
                                  {4, layout.height},
                                  {8, layout.frames},
                                  {12, layout.mode},
                                  {92, extension}}) {
    put(at, value, layout.is_big_endian);
  }
  file.replace(208, 6, layout.is_big_endian ? "MAP \x11\x11" : "MAP DD");
  for (int n = 0; n < extension / kRecord; ++n) {
    const size_t record = 1024 + static_cast<size_t>(n) * kRecord;
    file.replace(104, 4, "FEI2");
    put(record, kRecord);
    put(record + 84, layout.volts);
    put(record + 100, layout.tilt + n * layout.tilt_step);
    put(record + 156, layout.per_metre);
    put(record + 427, 2);
  }
  for (const double pixel : pixels) {
    if (layout.mode == 0) put(file.size(), static_cast<uint8_t>(pixel));
    if (layout.mode == 1) put(file.size(), static_cast<int16_t>(pixel), layout.is_big_endian);
    if (layout.mode == 2) put(file.size(), static_cast<float>(pixel), layout.is_big_endian);
    if (layout.mode == 6) put(file.size(), static_cast<uint16_t>(pixel), layout.is_big_endian);
  }
  return file;
}

}  // namespace harker::test::sample
