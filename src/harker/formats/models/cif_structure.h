// Coordinate mmCIF, read and written by gemmi. It is apart from the other model files because it
// must keep to C++17: gemmi 0.5's CIF header is not valid C++20 under clang.
#pragma once

#include <ostream>
#include <string>

namespace gemmi {
struct Structure;
}

namespace harker {

/// Reads the first block that has atoms, and returns an empty structure if none has. Throws
/// std::runtime_error if the text is not a CIF.
gemmi::Structure structure_from_cif(const std::string& text);

void write_structure_as_cif(const gemmi::Structure& structure, std::ostream& out);

/// A user's text as one value of a CIF.
std::string cif_quoted(const std::string& text);

}  // namespace harker
