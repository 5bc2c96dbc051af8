#include "harker/commands/option_values.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/crystfel/cell_file.h"

namespace harker {

double number_from(const std::string& text, double min, double max) {
  const auto value = parse_number(trimmed(text));
  if (!value || *value < min || *value > max) {
    throw InputError(fmt::format("needs a number from {:g} to {:g}", min, max));
  }
  return *value;
}

int integer_from(const std::string& text, int min, int max) {
  const double value = number_from(text, min, max);
  if (value != std::floor(value)) throw InputError("needs a whole number");
  return static_cast<int>(value);
}

std::vector<double> numbers_from(const std::string& text, size_t count) {
  const auto words = split(text, ", \t");
  std::vector<double> values;
  for (const std::string_view word : words) {
    if (const auto value = parse_number(word)) values.push_back(*value);
  }
  if (values.size() != count || words.size() != count) {
    throw InputError(fmt::format("needs {} numbers with commas between them", count));
  }
  return values;
}

Cell cell_from(const std::string& text) {
  if (std::error_code error; std::filesystem::is_regular_file(text, error)) {
    return read_cell_file(text);
  }
  const std::vector<double> p = numbers_from(text, 6);
  const Cell cell{p[0], p[1], p[2], p[3], p[4], p[5]};
  if (!is_possible_cell(cell)) {
    throw InputError(fmt::format(
        "is no crystal's cell: give a,b,c in angstroms and alpha,beta,gamma in degrees; {}",
        kCellLimit));
  }
  return cell;
}

SpaceGroup group_from(const std::string& text) {
  if (const auto group = SpaceGroup::named(std::string(trimmed(text)))) return *group;
  throw InputError("is no space group: write it like P43212, 'P 43 21 2' or 96");
}

FrameRange frames_from(const std::string& text) {
  constexpr int kMaxFrameNumber = 100'000'000;
  const size_t dash = text.find('-');
  const int first = integer_from(text.substr(0, dash), 0, kMaxFrameNumber);
  return {first, dash == std::string::npos
                     ? first
                     : integer_from(text.substr(dash + 1), first, kMaxFrameNumber)};
}

}  // namespace harker
