// Small files of the formats that we do not write.
#pragma once

#include <string>
#include <vector>

namespace harker::test::sample {

struct Mrc {
  int width = 4, height = 3, frames = 2, mode = 1;
  bool is_big_endian = false;
  /// Those of a Thermo Fisher extended header, which is left out if the voltage is 0.
  double volts = 200e3, per_metre = 1e8, tilt = -20, tilt_step = 0.5;
};
/// The pixels are those of all frames.
std::string mrc(const Mrc& layout, const std::vector<double>& pixels);

extern const char *const kXdsInp,
    *const kXparm, *const kOldXparm, *const kXdsAscii,
                                         *const kIntegrateHkl,
                                             *const kShelx, *const kImgCif,
                                                                *const kGeom,
                                                                    *const kPdb,
                                                                        *const kAtomsCif,
                                                                            *const kReflectionsCif;

}  // namespace harker::test::sample
