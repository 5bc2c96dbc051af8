#include "harker/formats/xds/keywords.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

std::string_view without_separator(std::string_view value) {
  return trimmed(value.substr(0, value.find_last_not_of(" \t\r,;") + 1));
}

}  // namespace

XdsKeywords::XdsKeywords(std::filesystem::path path, std::string text, bool has_own_lines)
    : path_(std::move(path)), has_own_lines_(has_own_lines) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  // Text that is copied from a web page has no-break spaces.
  for (size_t at = 0; (at = text.find("\xc2\xa0", at)) != std::string::npos;) {
    text[at] = text[at + 1] = ' ';
  }
  std::istringstream lines(text);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    std::string_view rest = std::string_view(line).substr(0, line.find('!'));
    // '#' starts no comment in XDS, but whoever typed one before a word meant that.
    size_t hash = rest.find('#');
    if (hash != std::string_view::npos && !trimmed(rest.substr(0, hash)).empty() &&
        (std::isspace(static_cast<unsigned char>(rest[hash - 1])) == 0 ||
         trimmed(rest.substr(0, hash)).ends_with('='))) {
      hash = std::string_view::npos;
    }
    if (rest.substr(0, hash).find('=') == std::string_view::npos) hash = 0;
    if (hash < rest.size() && !trimmed(rest.substr(hash)).empty()) {
      other_text_.push_back(fmt::format("'{}' on line {}", trimmed(rest.substr(hash, 40)), number));
    }
    rest = rest.substr(0, hash);
    // A keyword is the word before each '='; its value runs up to the next keyword.
    bool has_keyword = false;
    for (size_t equals = rest.find('='); equals != std::string_view::npos;
         equals = rest.find('=')) {
      const std::string_view before = trimmed(rest.substr(0, equals));
      const size_t start = before.find_last_of(" \t,;") + 1;
      if (has_keyword) entries_.back().value = without_separator(before.substr(0, start));
      std::string keyword(before.substr(start));
      for (char& c : keyword) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
      entries_.push_back({keyword, "", number});
      has_keyword = true;
      rest = rest.substr(equals + 1);
    }
    if (has_keyword) entries_.back().value = without_separator(rest);
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.value.empty(); });
}

const XdsKeywords::Entry* XdsKeywords::find(const std::string& keyword) const {
  const auto found =
      std::ranges::find(entries_.rbegin(), entries_.rend(), keyword, &Entry::keyword);
  // The earlier entries that this one replaces count as read too.
  for (const Entry& entry : entries_) entry.is_read = entry.is_read || entry.keyword == keyword;
  return found == entries_.rend() ? nullptr : &*found;
}

const XdsKeywords::Entry& XdsKeywords::required(const std::string& keyword) const {
  if (const Entry* entry = find(keyword)) return *entry;
  throw InputError(path_, fmt::format("it has no {}=", keyword));
}

std::vector<double> XdsKeywords::numbers(const Entry& entry, size_t count) const {
  entry.is_read = true;
  const auto words = split(entry.value, count > 1 ? " \t," : " \t");
  std::vector<double> values;
  for (const std::string_view word : words) {
    if (const auto value = parse_number(word); value && std::abs(*value) < 1e12) {
      values.push_back(*value);
    }
  }
  if (values.size() != count || words.size() != count) {
    throw error(entry, count == 1 ? "needs one number, with a decimal point"
                                  : fmt::format("needs {} numbers, with decimal points", count));
  }
  return values;
}

std::optional<double> XdsKeywords::number(const std::string& keyword) const {
  const Entry* entry = find(keyword);
  return entry != nullptr ? std::optional(numbers(*entry, 1)[0]) : std::nullopt;
}

std::optional<double> XdsKeywords::number_if_any(const std::string& keyword) const {
  const Entry* entry = find(keyword);
  const bool has_digit =
      entry != nullptr && entry->value.find_first_of("0123456789") != std::string::npos;
  return has_digit ? number(keyword) : std::nullopt;
}

std::vector<std::string> XdsKeywords::unread() const {
  std::vector<std::string> all;
  for (const Entry& entry : entries_) {
    if (!entry.is_read && std::ranges::count(all, entry.keyword + "=") == 0) {
      all.push_back(entry.keyword + "=");
    }
  }
  all.insert(all.end(), other_text_.begin(), other_text_.end());
  return all;
}

InputError XdsKeywords::error(const Entry& entry, const std::string& cause) const {
  return {path_,
          fmt::format("{}{}= {}: {}", has_own_lines_ ? fmt::format("line {}: ", entry.line) : "",
                      entry.keyword, entry.value, cause)};
}

}  // namespace harker
