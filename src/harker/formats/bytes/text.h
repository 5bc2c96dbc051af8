#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace harker {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
/// The text without a pair of quotes around it.
std::string_view unquoted(std::string_view text);

/// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\r\n");
/// Parses a finite number that is the whole of the text. The locale has no effect, and
/// Fortran's 1.0D-01 is read too.
std::optional<double> parse_number(std::string_view text);

/// The numbers that a text's words begin with, up to the first word that is none.
std::vector<double> leading_numbers(std::string_view text);

}  // namespace harker
