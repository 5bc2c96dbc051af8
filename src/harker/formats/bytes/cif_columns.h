// CIF text, parsed by gemmi. Its grammar is slow to compile, so only cif_columns.cpp includes it.
// Both files keep to C++17: gemmi 0.5's CIF header is not valid C++20 under clang.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gemmi::cif {
struct Document;
}

namespace harker {

/// Whether the text's first word, comments aside, opens a data block.
bool looks_like_cif(const std::string& text);
/// Throws std::runtime_error if the text is not a CIF.
gemmi::cif::Document parse_cif(const std::string& text);

/// A block's values by tag, with the tags in lower case. Quotes are removed, and the nulls "." and
/// "?" become empty strings.
using CifColumns = std::map<std::string, std::vector<std::string>>;

/// The first block with a tag that begins with `tag_start`, or else the file's first block. Throws
/// std::runtime_error if the text is not a CIF.
CifColumns read_cif_columns(const std::string& text, const std::string& tag_start = "");

/// Every block, with its name. Throws std::runtime_error if the text is not a CIF.
std::vector<std::pair<std::string, CifColumns>> read_cif_blocks(const std::string& text);

}  // namespace harker
