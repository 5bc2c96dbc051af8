// The stage from intensities to a structure with no search model: a small molecule's atoms, or a
// protein's anomalous scatterers and map.
#pragma once

#include "harker/pipeline/output_folder.h"
#include "harker/pipeline/structure.h"

namespace harker {

/// The options, with the sequence's file read.
struct AbInitioInputs {
  AbInitioOptions options;
  std::string sequence;
};

/// Empty if neither elements nor a scatterer are given.
std::optional<AbInitioInputs> read_ab_initio(const Options& options);

struct AbInitioResult {
  CrystalReport crystal;
  std::optional<SolvedMolecule> molecule;
  std::optional<SadSummary> phasing;
};

/// Solves or phases, and writes the files. If there is no solution, the log has the reason.
/// `reduced` is null for data that came merged.
AbInitioResult solve_ab_initio(ModelData data, const ReducedData* reduced,
                               const AbInitioInputs& inputs, OutputFolder& folder,
                               Context& context);

}  // namespace harker
