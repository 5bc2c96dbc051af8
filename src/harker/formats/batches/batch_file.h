// What a run of stills saves as it goes, and what its processes send each other. docs/stills.md has
// the layout.
#pragma once

#include "harker/formats/bytes/file_io.h"
#include "harker/stills/calibrate.h"

namespace harker {

inline constexpr uint32_t kBatchVersion = 2;
inline constexpr int kFramesPerBatch = 200;

/// CRC-32 in the high half, and Adler-32 in the low.
uint64_t checksum_of(ByteSpan bytes);

/// The fingerprint is a checksum of the inputs and options, by which a resumed run knows its files.
Bytes encode_calibrations(std::vector<Calibration> calibrations, uint64_t fingerprint);
Bytes encode_batch(IntegratedStills integrated, uint64_t fingerprint);

/// Checks the bytes and returns their fingerprint; nothing if they are damaged. Throws an
/// InputError that names the path if they are of a later version.
std::optional<uint64_t> batch_fingerprint(const std::filesystem::path& path, ByteSpan bytes);

uint32_t batch_version(ByteSpan bytes);

/// The decoders take only bytes whose fingerprint could be read. The file stores just what
/// calibration changes, so the uncalibrated detectors must be given.
std::vector<Calibration> decode_calibrations(ByteSpan bytes, std::span<const Detector> detectors);
/// A batch of version 1 has no marks.
IntegratedStills decode_batch(ByteSpan bytes);

}  // namespace harker
