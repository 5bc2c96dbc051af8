// Small files of the formats that we do not write.
#pragma once

#include <string>
#include <vector>

namespace harker::test::sample {

struct Mrc {
  int width = 4, height = 3, frames = 2, mode = 1;
  bool is_big_endian = false;
  /// The fields of a Thermo Fisher extended header, which is left out if the voltage is 0.
  double volts = 200e3, per_metre = 1e8, tilt = -20, tilt_step = 0.5;
};
/// An MRC file's bytes. `pixels` has all frames, one after another.
std::string mrc(const Mrc& layout, const std::vector<double>& pixels);

extern const char* const kXdsInp;
extern const char* const kXparm;
extern const char* const kOldXparm;
extern const char* const kXdsAscii;
extern const char* const kIntegrateHkl;
extern const char* const kShelx;
extern const char* const kImgCif;
extern const char* const kGeom;
extern const char* const kPdb;
extern const char* const kAtomsCif;
extern const char* const kReflectionsCif;

}  // namespace harker::test::sample
