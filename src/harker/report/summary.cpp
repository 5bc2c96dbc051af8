#include "harker/report/summary.h"

#include <fmt/core.h>

#include "harker/formats/bytes/text.h"

namespace harker {

void Summary::line(std::string_view label, const std::string& text) {
  constexpr size_t kColumns = 80, kLabelColumns = 13;
  std::string row = fmt::format("{:<{}}", label, kLabelColumns - 1);
  for (const std::string_view word : split(text, " ")) {
    if (row.size() > kLabelColumns && row.size() + 1 + word.size() > kColumns) {
      out += row + "\n";
      row.assign(kLabelColumns - 1, ' ');
    }
    row.append(" ").append(word);
  }
  out += row + "\n";
}

std::string figure(double value, int width, int decimals) {
  if (!std::isfinite(value) || std::abs(value) >= 1e4) return fmt::format("{:>{}}", "-", width);
  return fmt::format("{:{}.{}f}", value, width, decimals);
}

}  // namespace harker
