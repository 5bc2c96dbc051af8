// Every reader of files behind one interface, with a small sound sample, for tests and the fuzzer.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace harker::test {

struct Parser {
  /// The name to give a file for this parser. The part before the dot is the parser's name.
  std::string file;
  /// Returns some of what it read, as text. A bad file is an InputError.
  std::function<std::string(const std::filesystem::path&)> read;
  std::string sample;
  /// Which retypings (spacing, case) must leave a file's meaning unchanged.
  enum class Text : uint8_t { binary, in_columns, free_with_case, free };
  Text text = Text::binary;

  std::string name() const { return file.substr(0, file.find('.')); }
};

/// The folder is scratch space.
std::vector<Parser> all_parsers(const std::filesystem::path& folder);

}  // namespace harker::test
