// Small frames of the formats that we do not write, encoded here from the formats' descriptions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace harker::test::sample {

inline constexpr int kFrameWidth = 20, kFrameHeight = 3;
/// Pixels of at least 70, whose differences need 0, 8, 16 and 32 bits.
std::vector<int32_t> rough_pixels();

/// An omega scan from 20 degrees by -0.5 at chi 90, with the detector at 2 theta 30 and 60 mm.
/// Format 100 has a baseline of 71.
std::string bruker(int format);
/// A phi scan from 10 degrees by 0.5 at kappa 0, with the detector at 40 mm. The compression is
/// "TY1", "TY5", "TY6" or "NO ".
std::string crysalis(const std::string& compression);
/// An omega scan from 5 degrees by 0.25, with the detector at 2 theta 90 and 50 mm. The pixels are
/// those of an R-AXIS, of which the last is 8 x 5000.
std::string dtrek();
/// A scan from 30 degrees by 1 at 120 mm, whose 16-bit pixels count from 1000.
std::string marccd(bool is_big_endian);
/// An uncompressed TIFF of rough_pixels().
std::string tiff(const std::string& description);

inline constexpr const char* kMiniCbfLines =
    "# Detector: PILATUS 100K\n# Pixel_size 172e-6 m x 172e-6 m\n# Silicon sensor, thickness "
    "0.00032 m\n"
    "# Wavelength 0.98 A\n# Detector_distance 0.1 m\n# Beam_xy (3, 2) pixels\n# Start_angle 0 "
    "deg.\n"
    "# Angle_increment 1 deg.\n";
/// A miniCBF of 7 x 5 pixels, from its conversions, its element type and its stored bytes.
std::string cbf(const std::string& conversions, const std::string& type, const std::string& bytes);

/// The same 7 x 5 pixels, as CBFlib 0.9 packs them: plain, version 2, flat, and flat version 2.
std::vector<std::string> packed_cbfs();
std::vector<int32_t> packed_pixels();

}  // namespace harker::test::sample
