#include "harker/rebuild/ligands.h"
namespace harker {
std::optional<std::string> why_unfit_for_search(const Monomer&) { return {}; }
std::vector<LigandPose> fit_ligands(Refiner&, std::span<const std::string>) { return {}; }
}  // namespace harker
