#include "harker/formats/crystfel/cell_file.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {

Cell read_cell_file(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 6> kKeys{"a", "b", "c", "al", "be", "ga"};
  std::array<double, 6> values{};
  for (LineReader lines(path); lines.next_with_text();) {
    const std::string line = lower_case(lines.line().substr(0, lines.line().find_first_of(";#")));
    const auto words = split(line, " \t=");
    const size_t n =
        words.empty() ? kKeys.size() : std::ranges::find(kKeys, words[0]) - kKeys.begin();
    if (n == kKeys.size() || line.find('=') == std::string::npos) continue;
    const std::string_view unit = words.size() == 3 ? words[2] : "";
    const bool is_plain = unit == (n < 3 ? "a" : "deg");
    if (!is_plain && unit != (n < 3 ? "nm" : "rad")) {
      lines.fail(
          fmt::format("{} needs a number and then {}", kKeys[n], n < 3 ? "A or nm" : "deg or rad"));
    }
    values[n] = lines.number(words[1], "the value") * (is_plain ? 1 : (n < 3 ? 10 : degrees(1)));
  }
  const Cell cell{values[0], values[1], values[2], values[3], values[4], values[5]};
  if (!is_possible_cell(cell)) {
    throw InputError(path, fmt::format("it has no cell as a, b, c, al, be and ga; {}", kCellLimit));
  }
  return cell;
}

}  // namespace harker
