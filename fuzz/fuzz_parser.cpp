// libFuzzer's way into the parser that HARKER_PARSER names. scripts/fuzz builds and runs it.
#include <fmt/core.h>

#include <fstream>

#include "harker/core/error.h"
#include "support/parsers.h"

namespace {

// Without a name it writes each parser's sample into a folder of its own, and lists the names.
const harker::test::Parser& chosen_parser() {
  static const auto kAll = harker::test::all_parsers(".");
  const char* name = std::getenv("HARKER_PARSER");
  for (const auto& parser : kAll) {
    if (name != nullptr && parser.name() == name) return parser;
    if (name != nullptr) continue;
    std::filesystem::create_directories("corpus/" + parser.name());
    std::ofstream("corpus/" + parser.name() + "/sample", std::ios::binary) << parser.sample;
    fmt::print("{}\n", parser.name());
  }
  std::fflush(stdout);
  std::_Exit(name == nullptr ? 0 : 2);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const harker::test::Parser& parser = chosen_parser();
  std::ofstream(parser.file, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  try {
    parser.read(parser.file);
  } catch (const harker::InputError&) {
    return 0;
  }
  return 0;
}
