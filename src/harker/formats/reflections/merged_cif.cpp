#include <fmt/format.h>

#include "harker/core/version.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/table_text.h"
#include "harker/formats/reflections/writers.h"

namespace harker {
namespace {

std::string cif_decimal(double value, int decimals) {
  std::string text;
  append_fixed(text, value, 0, decimals);
  return text;
}

std::string shell_row(const ShellStatistics& s, size_t ordinal) {
  return fmt::format("{} 1 {:.3f} {:.3f} {} {} {} {} {} {} {} {} {}", ordinal, s.d_max, s.d_min,
                     s.observations, s.unique, cif_decimal(100 * s.completeness, 1),
                     cif_decimal(s.multiplicity, 1), cif_decimal(s.i_over_sigma, 1),
                     cif_decimal(s.r_merge, 4), cif_decimal(s.r_meas, 4), cif_decimal(s.r_pim, 4),
                     cif_decimal(s.cc_half, 4));
}

std::string merged_cif_head(const MergedData& data, const MergingStatistics& statistics) {
  const Cell& c = data.cell;
  const std::string text = fmt::format(
      "data_merged\n_entry.id merged\n\n_software.pdbx_ordinal 1\n_software.name "
      "Harker\n_software.version '{}'\n_software.classification 'data scaling'\n\n"
      "_cell.entry_id merged\n_cell.length_a {:.4f}\n_cell.length_b {:.4f}\n_cell.length_c "
      "{:.4f}\n_cell.angle_alpha {:.4f}\n_cell.angle_beta {:.4f}\n_cell.angle_gamma {:.4f}\n\n"
      "_symmetry.entry_id merged\n_symmetry.space_group_name_H-M '{}'\n_symmetry.Int_Tables_number "
      "{}\n\n"
      "_exptl_crystal.id 1\n\n_diffrn.id 1\n_diffrn.crystal_id "
      "1\n\n_diffrn_radiation_wavelength.id 1\n_diffrn_radiation_wavelength.wavelength "
      "{}\n\n_reflns_scale.group_code 1\n",
      version(), c.a, c.b, c.c, c.alpha, c.beta, c.gamma, data.group.name(), data.group.number(),
      cif_decimal(data.wavelength > 0 ? data.wavelength : kNotMeasured, 6));
  return text + merging_cif(statistics, "merged") +
         cif_loop_head(
             "refln",
             "crystal_id wavelength_id scale_group_code index_h index_k index_l status "
             "pdbx_r_free_flag intensity_meas intensity_sigma pdbx_I_plus pdbx_I_plus_sigma "
             "pdbx_I_minus pdbx_I_minus_sigma F_meas_au F_meas_sigma_au pdbx_F_plus "
             "pdbx_F_plus_sigma pdbx_F_minus pdbx_F_minus_sigma");
}

}  // namespace

std::string merging_cif(const MergingStatistics& statistics, const std::string& entry) {
  std::string text = cif_loop_head(
      "reflns",
      "pdbx_ordinal pdbx_diffrn_id d_resolution_low d_resolution_high pdbx_number_measured_all "
      "number_obs percent_possible_obs pdbx_redundancy pdbx_netI_over_sigmaI pdbx_Rmerge_I_obs "
      "pdbx_Rrim_I_all pdbx_Rpim_I_all pdbx_CC_half entry_id");
  text += shell_row(statistics.overall, 1) + " " + entry + "\n";
  text +=
      cif_loop_head("reflns_shell",
                    "pdbx_ordinal pdbx_diffrn_id d_res_low d_res_high number_measured_all "
                    "number_unique_obs percent_possible_all pdbx_redundancy meanI_over_sigI_obs "
                    "Rmerge_I_obs pdbx_Rrim_I_all pdbx_Rpim_I_all pdbx_CC_half");
  for (size_t i = 0; i < statistics.shells.size(); ++i) {
    text += shell_row(statistics.shells[i], i + 1) + "\n";
  }
  return text;
}

void write_merged_cif(const std::filesystem::path& path, const MergedData& data,
                      const MergingStatistics& statistics) {
  std::array<std::vector<double>, 2> sigmas;
  for (const size_t i : spread_indices(data.reflections.size(), 1000)) {
    sigmas[0].push_back(data.reflections[i].intensity.sigma);
    sigmas[1].push_back(data.reflections[i].amplitude.sigma);
  }
  const std::array decimals{decimals_for(median(sigmas[0])), decimals_for(median(sigmas[1]))};
  const auto add = [&](std::string& text, size_t row) {
    const MergedReflection& r = data.reflections[row];
    const auto put = [&](double value, int places) { append_fixed(text += ' ', value, 0, places); };
    text += "1 1 1";
    for (int i = 0; i < 3; ++i) put(r.hkl[i], 0);
    text += r.free_flag == 0 ? " f" : " o";
    put(r.free_flag, 0);
    const std::array all{r.intensity, r.intensity_plus, r.intensity_minus,
                         r.amplitude, r.amplitude_plus, r.amplitude_minus};
    for (size_t i = 0; i < all.size(); ++i) {
      put(all[i].value, decimals[i / 3]);
      put(all[i].sigma, decimals[i / 3]);
    }
    text += '\n';
  };
  write_whole(path, [&](std::ostream& out) {
    write_rows(out << merged_cif_head(data, statistics), data.reflections.size(), add);
  });
}

}  // namespace harker
