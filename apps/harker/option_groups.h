#pragma once

#include "command.h"

namespace harker::cli {

inline constexpr const char* kImagesHelp =
    "NXmx masters, frames, a folder, a template (x_####.cbf), a list (.lst), an XDS.INP or an "
    ".expt";

inline constexpr const char* kIntensitiesHelp =
    "Pairs of integrated .expt and .refl files; XDS_ASCII.HKL, INTEGRATE.HKL, unmerged MTZ or "
    "SHELX HKLF 4 files";

Option folder_option(Options& options);
std::vector<Option> common_options(Arguments& arguments);
std::vector<Option> header_options(Options& options);
std::vector<Option> wavelength_option(Options& options);
std::vector<Option> frame_options(Options& options);
std::vector<Option> resolution_options(Options& options);
std::vector<Option> crystal_options(Options& options);
std::vector<Option> mask_options(Options& options);
std::vector<Option> spot_options(Options& options);
std::vector<Option> index_options(Options& options);
std::vector<Option> still_index_options(Options& options);
std::vector<Option> still_merge_options(Options& options);
std::vector<Option> repair_options(Options& options);
std::vector<Option> reference_options(Options& options);
std::vector<Option> refine_options(Options& options);
std::vector<Option> scale_options(Options& options);
std::vector<Option> merged_options(Options& options);
std::vector<Option> model_options(Options& options);
std::vector<Option> search_options(Options& options);

}  // namespace harker::cli
