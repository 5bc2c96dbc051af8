#include <map>

#include "command.h"

namespace harker::cli {

std::string examples_for(const std::string& command) {
  static const std::map<std::string, std::vector<const char*>> kExamples{
      {"",
       {"process sweep_master.h5 -o out", "process frames/ --model search.pdb -o out",
        "mr data.mtz search.pdb -o out", "process --help"}},
      {"process",
       {"process sweep_master.h5 -o out", "process 'x_####.cbf' --space-group P43212 --anomalous",
        "process XDS.INP --model apo.pdb --reference apo.mtz",
        "process runs.lst --geometry detector.geom --cell 79,79,38,90,90,90",
        "process sweep_master.h5 --follow"}},
      {"import",
       {"import sweep_master.h5 -o steps", "import frames/ --beam 1231,1263 --distance 180"}},
      {"spots",
       {"spots steps/imported.expt -o steps", "spots frames/ --frames 1-50 --spot-sigma 4"}},
      {"index", {"index steps/imported.expt steps/strong.refl -o steps", "index vectors.txt"}},
      {"refine", {"refine steps/indexed.expt steps/indexed.refl -o steps"}},
      {"predict", {"predict steps/refined.expt --mosaicity 0.1 --partials -o steps"}},
      {"integrate", {"integrate steps/refined.expt steps/refined.refl --d-min 1.8 -o steps"}},
      {"symmetry", {"symmetry steps/integrated.expt steps/integrated.refl -o steps"}},
      {"scale",
       {"scale steps/integrated.expt steps/integrated.refl -o out",
        "scale a/XDS_ASCII.HKL b/XDS_ASCII.HKL --anomalous",
        "scale data.hkl --cell 10.5,20.9,20.5,90,94.1,90"}},
      {"difference",
       {"difference light.mtz dark.mtz dark.pdb -o out",
        "difference light.mtz dark.mtz dark.pdb --occupancy 0.2"}},
      {"validate",
       {"validate data.mtz apo.pdb -o out", "validate data.cif model.cif --labels FP,SIGFP"}},
      {"mr",
       {"mr data.mtz search.pdb -o out",
        "mr data.mtz heavy.pdb light.pdb --identity 0.6,0.9 --copies 2"}},
      {"refine-model",
       {"refine-model data.mtz placed.cif -o out",
        "refine-model data.mtz apo.pdb --ligand ligand.cif"}},
      {"solve",
       {"solve data.hkl --elements C,H,N,O -o out", "solve deposited.cif --elements C,H,Cl,Pd"}},
      {"phase",
       {"phase merged.mtz --scatterer Se --residues 400 -o out",
        "phase XDS_ASCII.HKL --scatterer S --sequence protein.fasta"}},
      {"live",
       {"live tcp://relay:31001 -o shift --serve 8470",
        "live tcp://jungfraujoch:5400 --subscribe --model apo.pdb --delete-frames"}},
      {"view", {"view shift", "view out --serve 9000"}},
      {"simulate",
       {"simulate --atoms 350 --frame-count 180 -o images",
        "simulate --width 0 --frame-count 500 -o stills",
        "simulate --send tcp://127.0.0.1:31001 --series 3"}},
      {"neighbors",
       {"neighbors water.xyz -k 12 --output pairs.tsv",
        "neighbors crystal.cif --cutoff 4 --output pairs.tsv"}},
      {"pme", {"pme water.xyz --tolerance 1e-5 --json", "pme protein.pqr --forces forces.txt"}},
      {"devices", {"devices", "devices --check"}},
      {"completion",
       {"completion bash >> ~/.bashrc",
        "completion fish > ~/.config/fish/completions/harker.fish"}}};
  std::string text = "Examples:";
  for (const char* example : kExamples.at(command)) text.append("\n  harker ").append(example);
  return text;
}

}  // namespace harker::cli
