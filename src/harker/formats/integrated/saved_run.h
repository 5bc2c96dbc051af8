// The batches that `harker process` leaves in its output folder, as an input of their own.
#pragma once

#include "harker/formats/integrated/listed_stills.h"

namespace harker {

/// The file among the batches that names their indexed frames, which they know only by position.
inline constexpr const char* kFrameNamesFile = "frames.json";

void write_frame_names(const std::filesystem::path& batches, std::span<const StillSet> sets,
                       std::span<const StillCrystal> crystals);

bool is_saved_run(const std::filesystem::path& folder);
/// Without the file of names, as after a run that did not finish, the frames have no numbers.
void read_saved_run(const std::filesystem::path& folder, ListedStills& stills);

}  // namespace harker
