#include "harker/restraints/ramachandran.h"

#include <cmath>
#include <sstream>
#include <vector>

#include "harker/restraints/ramachandran_table.h"

namespace harker {

RamachandranRegion ramachandran_region(std::string_view residue, std::string_view next, bool is_cis,
                                       double phi, double psi) {
  constexpr int kCells = 360 / kRamachandranStep;
  static const std::vector<RamachandranRegion> kRegions = [] {
    std::vector<RamachandranRegion> regions;
    for (const char* text : kRamachandranRuns) {
      std::istringstream runs(text);
      size_t count = 0;
      for (char letter = 0; runs >> count >> letter;) {
        regions.insert(regions.end(), count,
                       static_cast<RamachandranRegion>(std::string_view("fao").find(letter)));
      }
    }
    return regions;
  }();
  int kind = residue == "ILE" || residue == "VAL" ? 5 : 0;
  if (next == "PRO") kind = 4;
  if (residue == "PRO") kind = is_cis ? 2 : 3;
  if (residue == "GLY") kind = 1;
  const auto cell = [](double angle) {
    return static_cast<int>(std::floor((angle + 540) / kRamachandranStep)) % kCells;
  };
  return kRegions[(kind * kCells + cell(phi)) * kCells + cell(psi)];
}

}  // namespace harker
