// What a run of stills saves as it goes, and what its processes send each other. docs/stills.md has
// the layout.
#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/stills/calibrate.h"

namespace harker {

inline constexpr uint32_t kBatchVersion = 1;

uint64_t checksum_of(ByteSpan bytes);

/// The origin ties the bytes to what they were made from.
Bytes encode_calibrations(std::vector<Calibration> calibrations, uint64_t origin);
Bytes encode_harvest(Harvest harvest, uint64_t origin);

/// Empty if the bytes are damaged. An InputError that names the path, if they are of a later
/// version.
std::optional<uint64_t> origin_of(const std::filesystem::path& path, ByteSpan bytes);

/// The bytes must have an origin. The detectors are those that were calibrated, of which only what
/// calibration changes is stored.
std::vector<Calibration> decode_calibrations(ByteSpan bytes, std::span<const Detector> detectors);
Harvest decode_harvest(ByteSpan bytes);

}  // namespace harker
