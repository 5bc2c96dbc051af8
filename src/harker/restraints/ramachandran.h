#pragma once

#include <cstdint>
#include <string_view>

namespace harker {

enum class RamachandranRegion : uint8_t { favoured, allowed, outlier };

/// The region of a residue's phi and psi, in degrees. `is_cis` is for the peptide before it.
RamachandranRegion ramachandran_region(std::string_view residue, std::string_view next, bool is_cis,
                                       double phi, double psi);

}  // namespace harker
