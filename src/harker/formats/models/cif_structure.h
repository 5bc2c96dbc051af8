// Kept to C++17, for the reason in cif_columns.h.
#pragma once

#include <ostream>
#include <string>

namespace gemmi {
struct Structure;
}

namespace harker {

/// From the first block that has atoms; empty if none has. A std::runtime_error if the text is not
/// a CIF.
gemmi::Structure structure_from_cif(const std::string& text);

void write_structure_as_cif(const gemmi::Structure& structure, std::ostream& out);

}  // namespace harker
