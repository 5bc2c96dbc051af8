// CrystFEL's geometry files, after its manual page crystfel_geometry(5).
#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "harker/experiment/experiment.h"

namespace harker {

/// Converts a vector either way between CrystFEL's frame, whose z runs along the beam, and
/// imgCIF's.
inline Vec3 swap_crystfel_and_imgcif(const Vec3& v) { return {-v.x, v.y, -v.z}; }

/// A number, or the HDF5 path at which each data file has one. Either is multiplied by `unit`.
struct GeomValue {
  std::optional<double> number;
  std::string location;
  double unit = 1;

  bool is_given() const { return number || !location.empty(); }
};

/// A dataset of flags: in a file of its own or, if `file` is empty, in each data file.
struct GeomMask {
  std::string data, file;
  uint32_t good_bits = 0, bad_bits = 0;

  bool is_bad(uint32_t bits) const {
    return (bits & good_bits) != good_bits || (bits & bad_bits) != 0;
  }
};

/// A two-dimensional part of a dataset, in which panels lie. Each of the dataset's dimensions is a
/// fixed index, or kEvent, kSlow or kFast ('%', ss and fs).
struct GeomSlab {
  static constexpr int kEvent = -1, kSlow = -2, kFast = -3;

  std::string data = "/data/data";
  std::vector<int> dimensions{kSlow, kFast};

  auto operator<=>(const GeomSlab&) const = default;
};

struct GeomPanel {
  std::string name;
  GeomSlab slab;
  /// The panel's pixels in its slab.
  Rectangle area{-1, -1, -1, -1};
  /// The corner in pixels, and the directions fs and ss, in CrystFEL's frame.
  std::optional<double> corner_x, corner_y;
  std::optional<Vec3> fast, slow;
  /// The pixel size, and the offset that is added to the camera length, in millimetres.
  double pixel = 0, coffset = 0;
  GeomValue clen;
  std::optional<double> adu_per_photon, adu_per_ev, max_adu;
  /// A pixel is bad if its value is below, above or equal to these.
  double flag_below = -HUGE_VAL, flag_above = HUGE_VAL;
  std::vector<double> flag_equal;
  std::map<int, GeomMask> masks;
  int mask_edge_pixels = 0;
  bool no_index = false;
};

/// A bad region, from `low` to `high` inclusive: in fs and ss of a slab, or in the laboratory's x
/// and y. Both are in pixels.
struct GeomRegion {
  std::string panel;
  bool is_in_laboratory = false;
  std::array<double, 2> low{-1e9, -1e9}, high{1e9, 1e9};
};

struct CrystfelGeom {
  /// Reads the file. An InputError names the line or the panel that is at fault.
  explicit CrystfelGeom(std::filesystem::path file);

  /// A copy with the user's gain and wavelength, where given, in place of the file's.
  CrystfelGeom overridden(std::optional<double> gain, std::optional<double> wavelength) const;
  /// The wavelength in angstroms, from a value of the kind and unit of `beam`.
  double wavelength_of(double value) const;
  /// The distinct slabs. A frame has them one under another, each of the size of extent().
  std::vector<GeomSlab> slabs() const;
  Rectangle extent() const;
  /// The detector, with bad regions and edges masked. `length_of` gives each panel's camera length
  /// in millimetres.
  Detector detector(const std::function<double(const GeomPanel&)>& length_of,
                    double wavelength) const;

  std::filesystem::path path;
  /// The file as it was read, for the header of a stream.
  std::string text;
  enum class BeamKind : uint8_t { wavelength, photon_energy, electron_voltage };
  BeamKind beam_kind = BeamKind::wavelength;
  /// The wavelength, photon energy or voltage; in angstroms, electronvolts or volts after its unit.
  GeomValue beam;
  std::optional<double> bandwidth;
  /// detector_shift_x and detector_shift_y, in millimetres in CrystFEL's frame.
  Vec3 shift;
  /// Where the two are found instead, if each event has its own.
  std::array<GeomValue, 2> event_shifts;
  std::vector<GeomPanel> panels;
  std::map<std::string, GeomRegion> regions;
  std::vector<std::string> notes;
};

}  // namespace harker
