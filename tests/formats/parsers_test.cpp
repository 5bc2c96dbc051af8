// What holds for every reader of files.
#include "support/parsers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>
#include <set>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"
#include "support/files.h"

namespace harker::test {
namespace {

std::string read_with(const Parser& parser, const TempFolder& folder, const std::string& content) {
  write_whole(folder / parser.file, content);
  return parser.read(folder / parser.file);
}

// A clear error is as good as a result; any other exception, or a crash, fails the test.
void expect_result_or_error(const Parser& parser, const TempFolder& folder,
                            const std::string& content) {
  try {
    read_with(parser, folder, content);
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find(folder.path().filename().string()), std::string::npos)
        << error.what();
  }
}

std::vector<std::pair<const char*, std::string>> retyped(const Parser& parser) {
  const auto with = [&](const char* from, const char* to) {
    return std::regex_replace(parser.sample, std::regex(from), to);
  };
  std::vector<std::pair<const char*, std::string>> texts{
      {"CRLF", with("\n", "\r\n")},
      {"a byte-order mark", "\xef\xbb\xbf" + parser.sample},
      {"blank lines at the end", parser.sample + "\n \n"},
      {"blanks at the lines' ends", with("\n", "  \n")},
      {"no last line end", parser.sample.substr(0, parser.sample.size() - 1)}};
  // Only programs write these, and nobody copies them from a web page.
  if (!std::set<std::string>{"experiments", "reflections", "scalepack", "xparm"}.contains(
          parser.name())) {
    texts.emplace_back("no-break spaces", with(" ", "\xc2\xa0"));
  }
  // These count their lines.
  if (parser.name() != "xyz" && parser.name() != "gro") {
    texts.emplace_back("blank lines", with("\n", "\n\n"));
  }
  if (parser.text != Parser::Text::in_columns) {
    texts.emplace_back("tabs", with(" (?![^'\"\n]*['\"](\n| [a-zP]))", "\t"));
  }
  if (parser.text == Parser::Text::free_with_case) return texts;
  std::string capitals = parser.sample;
  std::ranges::transform(capitals, capitals.begin(),
                         [](char c) { return static_cast<char>(std::toupper(c)); });
  texts.insert(texts.end(), {{"small letters", lower_case(parser.sample)}, {"capitals", capitals}});
  return texts;
}

TEST(Parsers, TextMeansTheSameHoweverItIsTypedAndAnyFileMayBeCompressed) {
  const TempFolder folder;
  for (const Parser& parser : all_parsers(folder.path())) {
    SCOPED_TRACE(parser.file);
    const std::string meaning = read_with(parser, folder, parser.sample);
    EXPECT_EQ(parser.read(gzip_file(folder / parser.file)), meaning);
    if (parser.text == Parser::Text::binary) continue;
    for (const auto& [change, text] : retyped(parser)) {
      try {
        EXPECT_EQ(read_with(parser, folder, text), meaning) << change;
      } catch (const InputError& error) {
        ADD_FAILURE() << change << ": " << error.what();
      }
    }
  }
}

TEST(Parsers, AFileCutAnywhereGivesAResultOrAnErrorWithItsName) {
  const TempFolder folder;
  for (const Parser& parser : all_parsers(folder.path())) {
    SCOPED_TRACE(parser.file);
    for (size_t size = 0; size < parser.sample.size(); size += 1 + parser.sample.size() / 60) {
      expect_result_or_error(parser, folder, parser.sample.substr(0, size));
    }
  }
}

// Each is named for its parser.
TEST(Parsers, WhatTheFuzzerFoundGivesAResultOrAnError) {
  const TempFolder folder;
  const std::vector<Parser> parsers = all_parsers(folder.path());
  for (const auto& entry : fs::directory_iterator(source_file("tests/fuzzed"))) {
    const std::string name = entry.path().filename().string();
    SCOPED_TRACE(name);
    const auto parser = std::ranges::find(parsers, name.substr(0, name.find('-')), &Parser::name);
    ASSERT_NE(parser, parsers.end());
    expect_result_or_error(*parser, folder, contents(entry.path()));
  }
}

}  // namespace
}  // namespace harker::test
