// Kept to C++17, like its source file: gemmi 0.5's CIF header is not valid C++20 under clang.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gemmi::cif {
struct Document;
}

namespace harker {

/// Whether its first word, comments aside, opens a data block.
bool looks_like_cif(const std::string& text);
/// A std::runtime_error if the text is not a CIF.
gemmi::cif::Document parse_cif(const std::string& text);

/// Values by their tags, in lower case. Quotes are taken off, and "." and "?" are empty.
using CifColumns = std::map<std::string, std::vector<std::string>>;

/// The first block of a CIF that has a tag which starts so, or else the first of all. A
/// std::runtime_error if the text is not a CIF.
CifColumns read_cif_columns(const std::string& text, const std::string& tag_start = "");

}  // namespace harker
