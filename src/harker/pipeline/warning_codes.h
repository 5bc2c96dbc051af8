// Every code that a report can hold. The codes are stable; docs/warnings.md explains each.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace harker {

struct WarningCode {
  /// What the report does with a second warning of this code, for the same sweep.
  enum class Repeat : uint8_t { joined, listed, dropped };

  std::string_view code;
  Repeat repeat = Repeat::listed;
};

inline constexpr auto kWarningCodes = [] {
  using enum WarningCode::Repeat;
  return std::to_array<WarningCode>({
      // Repairs.
      {"axis_changed"},
      {"beam_centre_moved"},
      {"beam_fluctuations"},
      {"blank_frames"},
      {"crystal_moved", joined},
      {"duplicate_data"},
      {"extra_lattice", joined},
      {"files_left_out"},
      {"frames_missing", joined},
      {"frames_unreadable"},
      {"hot_pixels_masked"},
      {"ice_rings", joined},
      {"moving_shadow"},
      {"outlier_frames"},
      {"powder_rings"},
      {"radiation_damage", joined},
      {"shadow_masked"},
      {"split_crystal", joined},
      {"sweep_left_out"},
      // Warnings about the data.
      {"anisotropy"},
      {"cell_not_applied"},
      {"device_failed"},
      {"device_refused"},
      {"few_hits_indexed"},
      {"few_spots_indexed"},
      {"indexing_ambiguity"},
      {"laue_group_uncertain"},
      {"low_completeness"},
      {"not_isomorphous"},
      {"overlaps"},
      {"overloads"},
      {"possible_supercell"},
      {"pseudotranslation", dropped},
      {"reference_disagrees"},
      {"refinement_not_converged"},
      {"scaling_not_converged"},
      {"scan_too_short"},
      {"several_forms"},
      {"space_group_doubtful"},
      {"stream_faults"},
      {"sweeps_disagree"},
      {"systematic_errors"},
      {"too_few_repeats"},
      {"twinning"},
      {"wavelengths_differ"},
      // Warnings about the model.
      {"copies_missing"},
      {"model_clashes"},
      {"model_doubtful"},
      {"model_overfitted"},
      {"model_strained"},
      {"no_restraints"},
      {"ligand_not_found"},
      {"ligand_doubtful"},
      {"phasing_doubtful"},
      {"structure_doubtful"},
      // Reasons for no result.
      {"cell_mismatch"},
      {"model_does_not_pack"},
      {"model_too_large"},
      {"model_wrong"},
      {"no_calibration"},
      {"no_hits"},
      {"no_intensities"},
      {"no_lattice"},
      {"no_profile"},
      {"none_indexed"},
      {"phasing_unsolved"},
      {"refinement_failed"},
      {"space_group_mismatch"},
      {"structure_unsolved"},
      {"sweeps_differ"},
      {"too_few_reflections"},
  });
}();

}  // namespace harker
