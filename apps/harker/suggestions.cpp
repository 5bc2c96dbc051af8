#include "suggestions.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "harker/formats/bytes/text.h"

namespace harker::cli {
namespace {

// Without what habits from other programs add: capitals, dashes and underscores.
std::string bare(std::string_view word) {
  std::string text = lower_case(word);
  std::erase_if(text, [](char c) { return c == '-' || c == '_'; });
  return text;
}

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

std::optional<std::string> nearest(const std::string& word, const std::vector<std::string>& known) {
  const std::string typed = bare(word);
  const auto distance = [&](const std::string& other) {
    const std::string name = bare(other);
    const bool is_part =
        std::min(name.size(), typed.size()) >= 3 &&
        (name.find(typed) != std::string::npos || typed.find(name) != std::string::npos);
    return std::min(edit_distance(typed, name), is_part ? 2 : SIZE_MAX);
  };
  const auto best = std::ranges::min_element(known, {}, distance);
  return distance(*best) <= std::min<size_t>(typed.size() / 2, 3) ? std::optional(*best)
                                                                  : std::nullopt;
}

void check_option(const std::string& word, const Command& command,
                  const std::vector<Command>& commands) {
  const std::string name = word.substr(0, word.find('='));
  const std::vector<std::string> names = names_of(command);
  if (std::error_code error;
      !word.starts_with("--") && (name == word || std::filesystem::exists(word, error))) {
    return;
  }
  if (std::ranges::count(names, name) > 0) return;
  const auto other = std::ranges::find_if(
      commands, [&](const Command& c) { return std::ranges::count(names_of(c), name) > 0; });
  if (other != commands.end()) {
    throw InputError(
        fmt::format("{} has no option {}, but `harker {}` has", command.name, name, other->name));
  }
  const auto guess = nearest(name, names);
  if (guess) {
    throw InputError(
        fmt::format("{} has no option {}: did you mean {}?", command.name, name, *guess));
  }
  if (word.starts_with("--")) {
    throw InputError(
        fmt::format("{0} has no option {1}: see `harker {0} --help`", command.name, name));
  }
}

}  // namespace

std::vector<std::string> names_of(const Command& command) {
  std::vector<std::string> names{"--help"};
  for (const auto& group : command.options) {
    for (const Option& option : group) {
      for (const std::string_view name : split(option.names, ",")) names.emplace_back(name);
    }
  }
  return names;
}

void check_spelling(std::span<const std::string> words, const std::vector<Command>& commands) {
  if (words.empty() || words[0].starts_with('-')) return;
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) {
    std::vector<std::string> names(commands.size());
    std::ranges::transform(commands, names.begin(), &Command::name);
    std::error_code error;
    const auto guess =
        std::filesystem::exists(words[0], error) ? "process " + words[0] : nearest(words[0], names);
    throw InputError(fmt::format(
        "there is no command '{}': {}", words[0],
        guess ? fmt::format("did you mean `harker {}`?", *guess) : "see `harker --help`"));
  }
  for (size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
    // A value may hold '=' too.
    if (words[i].starts_with("--") || !words[i - 1].starts_with('-')) {
      check_option(words[i], *command, commands);
    }
  }
}

}  // namespace harker::cli
