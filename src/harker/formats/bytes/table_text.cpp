#include "harker/formats/bytes/table_text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/text.h"

namespace harker {

void append_fixed(std::string& text, double value, int width, int decimals) {
  static constexpr std::array kPowers{1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
  std::array<char, 48> field{};
  field.fill(' ');
  char* const end = field.data() + field.size();
  char* first = end;
  if (std::isfinite(value)) {
    const auto whole =
        static_cast<uint64_t>(std::min(std::abs(value) * kPowers.at(decimals) + 0.5, 1e19));
    uint64_t rest = whole;
    const auto put_digit = [&] {
      *--first = static_cast<char>('0' + std::exchange(rest, rest / 10) % 10);
    };
    for (int place = 0; place < decimals; ++place) put_digit();
    if (decimals > 0) *--first = '.';
    put_digit();
    while (rest > 0) put_digit();
    if (value < 0 && whole > 0) *--first = '-';
  } else {
    *--first = '?';
  }
  first = std::min(first, end - width);
  text.append(first, end - first);
}

void write_rows(std::ostream& out, size_t count,
                const std::function<void(std::string&, size_t)>& add) {
  constexpr size_t kBlock = 512;
  std::vector<std::string> blocks((count + kBlock - 1) / kBlock);
  const auto make = [&](size_t n) {
    std::string text;
    for (size_t row = n * kBlock; row < std::min(count, (n + 1) * kBlock); ++row) add(text, row);
    blocks[n] = std::move(text);
  };
  parallel_stream(blocks.size(), {}, make,
                  [&](size_t n) { out << std::exchange(blocks[n], std::string()); });
}

int decimals_for(double sigma) {
  return sigma > 0 ? static_cast<int>(std::clamp(3 - std::floor(std::log10(sigma)), 1.0, 9.0)) : 3;
}

std::string cif_loop_head(const char* category, std::string_view names) {
  std::string text = "\nloop_\n";
  for (const std::string_view name : split(names)) text += fmt::format("_{}.{}\n", category, name);
  return text;
}

}  // namespace harker
