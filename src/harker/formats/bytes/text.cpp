#include "harker/formats/bytes/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

namespace harker {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks(" \t\r\n\0", 5);
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string_view unquoted(std::string_view text) {
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::vector<double> leading_numbers(std::string_view text) {
  std::vector<double> values;
  for (const std::string_view word : split(text)) {
    const auto value = parse_number(word);
    if (!value) break;
    values.push_back(*value);
  }
  return values;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, at), text.size());
    if (end > at) pieces.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return pieces;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const char* const last = std::to_address(text.end());
  double value = 0;
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error == std::errc() && end != last && (*end == 'D' || *end == 'd') &&
      text.find('.') < static_cast<size_t>(end - text.data())) {
    std::string plain(text);
    plain[end - text.data()] = 'e';
    return parse_number(plain);
  }
  if (error != std::errc() || end != last || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace harker
