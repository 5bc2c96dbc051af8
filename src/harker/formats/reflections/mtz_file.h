// The MTZ container as plain values, read and written by gemmi.
#pragma once

#include "harker/formats/reflections/reflection_columns.h"

namespace harker {

/// A batch header. Angles are in degrees, and vectors in the Cambridge frame: z along the rotation
/// axis, x along the beam. What a file does not give is zero.
struct MtzBatch {
  int number = 0, dataset = 0;
  double phi_start = 0, phi_end = 0;
  double wavelength = 0;
  /// The orientation matrix U at phi = 0.
  Mat3 orientation;
  Vec3 axis, to_source;

  // These are written for other programs, and never read.
  Cell cell;
  double phi_range = 0, mosaicity = 0;
  /// The detector's distance in mm, and its size in pixels.
  double distance = 0, width = 0, height = 0;
};

struct UnmergedMtz {
  /// The indices are the measured ones: M/ISYM has been undone.
  ReflectionColumns table;
  std::vector<MtzBatch> batches;
};

/// Each throws an InputError for a damaged file, and for one of the other kind.
ReflectionColumns read_mtz_columns(const std::filesystem::path& path, ByteSpan content);
UnmergedMtz read_mtz_batches(const std::filesystem::path& path, ByteSpan content);

struct MtzHeader {
  SpaceGroup group;
  Cell cell;
  double wavelength = 0;
  /// The labels and types of the columns after H, K and L, as in "IMEAN:J SIGIMEAN:Q".
  std::string columns;
  bool is_sorted = true;
  std::vector<MtzBatch> batches;
  /// Further data sets, whose columns follow.
  struct Dataset {
    std::string name;
    double wavelength = 0;
    std::string columns;
  };
  std::vector<Dataset> others;
};

/// `rows` holds one reflection after another, each starting with H, K and L.
void write_mtz(const std::filesystem::path& path, const MtzHeader& header, std::vector<float> rows);

/// Writes a table that is too long to hold. fill(rows, n) appends the rows of block n, and is
/// called on all threads.
void write_mtz_in_blocks(const std::filesystem::path& path, const MtzHeader& header, size_t blocks,
                         const std::function<void(std::vector<float>&, size_t)>& fill);

}  // namespace harker
