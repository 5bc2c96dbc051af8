#pragma once

#include <filesystem>
#include <string_view>

#include "harker/experiment/experiment.h"

namespace harker {

/// Whether a CBF's text describes its axes (International Tables G, chapter 3.7).
inline bool has_imgcif_axes(std::string_view text) {
  return text.find("_axis.vector") != std::string_view::npos;
}

/// Sets the wavelength, the panel's position, the goniometer and the scan from the text before a
/// CBF's binary section. Faults are InputErrors.
void read_imgcif_geometry(const std::filesystem::path& path, std::string_view text,
                          Experiment& experiment);

}  // namespace harker
