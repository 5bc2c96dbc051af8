// From a placed model to a finished one: restrained refinement, with rebuilding between its cycles.
#pragma once

#include "harker/core/progress.h"
#include "harker/rebuild/ligands.h"
#include "harker/restraints/geometry_check.h"

namespace harker {

struct FinishRequest {
  /// The dictionaries of the model's residues and of the ligands.
  MonomerLibrary library = standard_monomers();
  /// The names of the ligands to look for.
  std::vector<std::string> ligands;
  bool builds_waters = true, rebuilds = true, allows_twin = true;
};

/// What restrained refinement did, and how the result stands.
struct Finishing {
  GeometryCheck geometry;
  AdpModel adp_model = AdpModel::isotropic;
  std::vector<TlsGroup> tls_groups;
  std::vector<TwinDomain> twin_domains;
  std::vector<std::vector<std::string>> ncs_groups;
  /// The factor on the log-likelihood, beside the geometric restraints.
  double weight = 1;
  bool is_on_intensities = false;
  /// The wavelength for which f' and f'' were applied; 0 if they were not.
  double wavelength = 0;
  size_t cycles = 0, waters_given = 0, waters = 0, links_added = 0;
  /// The labels of residues.
  std::vector<std::string> rotamers, flips, undescribed;
  std::vector<LigandPose> ligands;
};

struct FinishedModel {
  Model model;
  Agreement agreement;
  MapCoefficients coefficients;
  Finishing summary;
};

FinishedModel finish_model(Model model, const Observed& observed, TargetOptions options,
                           const FinishRequest& request, const Progress& progress = {});

}  // namespace harker
