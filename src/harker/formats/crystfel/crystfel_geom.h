// CrystFEL's geometry files, after its manual page crystfel_geometry(5).
#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "harker/experiment/experiment.h"

namespace harker {

/// A photon's energy in electronvolts, times its wavelength in angstroms.
inline constexpr double kPlanckLight = 12398.41984;

/// CrystFEL's z runs along the beam; this turns its vectors into imgCIF's, and back.
inline Vec3 swap_crystfel_and_imgcif(const Vec3& v) { return {-v.x, v.y, -v.z}; }

/// A number, or the place in each data file where one is. Either is to be multiplied by the unit.
struct GeomValue {
  std::optional<double> number;
  std::string location;
  double unit = 1;

  bool is_given() const { return number || !location.empty(); }
};

struct GeomMask {
  std::string data, file;
  uint32_t good_bits = 0, bad_bits = 0;

  bool is_bad(uint32_t bits) const {
    return (bits & good_bits) != good_bits || (bits & bad_bits) != 0;
  }
};

/// A two-dimensional part of a dataset. Each dimension is a fixed index, or one of these.
struct GeomSlab {
  static constexpr int kEvent = -1, kSlow = -2, kFast = -3;

  std::string data = "/data/data";
  std::vector<int> dimensions{kSlow, kFast};

  auto operator<=>(const GeomSlab&) const = default;
};

struct GeomPanel {
  std::string name;
  GeomSlab slab;
  /// In its slab.
  Rectangle area{-1, -1, -1, -1};
  /// In pixels, in CrystFEL's frame.
  std::optional<double> corner_x, corner_y;
  std::optional<Vec3> fast, slow;
  /// In millimetres.
  double pixel = 0, offset = 0;
  GeomValue length;
  std::optional<double> per_photon, per_ev, most;
  /// The values that mark a pixel as bad.
  double flag_below = -HUGE_VAL, flag_above = HUGE_VAL;
  std::vector<double> flag_equal;
  std::map<int, GeomMask> masks;
  int edge = 0;
  bool is_ignored = false;
};

/// In a panel's slab; or, if it names no panel, in pixels of the laboratory's x and y.
struct GeomRegion {
  std::string panel;
  bool is_in_laboratory = false;
  std::array<double, 2> least{-1e9, -1e9}, most{1e9, 1e9};
};

struct CrystfelGeom {
  /// An InputError names the line, or the panel, that is at fault.
  explicit CrystfelGeom(std::filesystem::path file);

  /// With the user's values in place of the file's.
  CrystfelGeom overridden(std::optional<double> gain, std::optional<double> wavelength) const;
  /// In angstroms, from what `beam` gives.
  double wavelength_of(double value) const;
  /// A frame is its slabs, one under another in this order, each of the size of `extent`.
  std::vector<GeomSlab> slabs() const;
  Rectangle extent() const;
  /// With the bad regions and edges masked. Takes each panel's camera length in millimetres.
  Detector detector(const std::function<double(const GeomPanel&)>& length_of,
                    double wavelength) const;

  std::filesystem::path path;
  std::string text;
  enum class BeamKind : uint8_t { wavelength, photon_energy, electron_voltage };
  BeamKind beam_kind = BeamKind::wavelength;
  /// In angstroms, electronvolts or volts.
  GeomValue beam;
  std::optional<double> bandwidth;
  /// In millimetres, in CrystFEL's frame.
  Vec3 shift;
  std::vector<GeomPanel> panels;
  std::map<std::string, GeomRegion> regions;
  std::vector<std::string> notes;
};

}  // namespace harker
