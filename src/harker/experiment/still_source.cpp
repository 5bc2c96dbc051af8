#include "harker/experiment/still_source.h"

#include <regex>

namespace harker {
namespace {

std::optional<int> last_number_in(const std::string& text) {
  static const std::regex kLastNumber(R"((\d{1,9})(?:\.[A-Za-z][^.]*)*$)");
  std::smatch match;
  return std::regex_search(text, match, kLastNumber) ? std::optional(std::stoi(match[1]))
                                                     : std::nullopt;
}

}  // namespace

int StillSource::number_in_run(int number) const {
  const StillName own = name(number);
  if (!own.event.empty()) return last_number_in(own.event).value_or(number - 1) + 1;
  return last_number_in(own.file.filename().string()).value_or(number);
}

}  // namespace harker
