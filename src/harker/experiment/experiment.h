#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harker/crystal/space_group.h"
#include "harker/experiment/beam.h"
#include "harker/experiment/detector.h"

namespace harker {

/// During one scan, any stack of axes is a fixed rotation followed by a rotation about one axis.
struct Goniometer {
  /// The rotation axis, as a unit vector in the laboratory.
  Vec3 axis{1, 0, 0};
  /// The rotation from the crystal's mount to the laboratory, with the scan's angle at zero.
  Mat3 datum = Mat3::identity();

  Mat3 at(double angle) const { return rotation(axis, angle) * datum; }
};

/// One axis of a goniometer, as it lies with all the angles at zero.
struct GoniometerAxis {
  Vec3 direction;
  double angle = 0;
};

/// The axes run from the crystal to the base. The scanned axis's own angle is ignored.
Goniometer stack_of_axes(const std::vector<GoniometerAxis>& axes, size_t scanned);

/// Frame numbers, counted from 1, both ends included.
struct FrameRange {
  int first = 1, last = 0;

  int count() const { return last - first + 1; }
  bool contains(int number) const { return number >= first && number <= last; }
};

/// The ranges as a text such as "7, 20-25", cut short after the first six.
std::string ranges_text(const std::vector<FrameRange>& ranges);

/// Ascending frame numbers as ranges.
std::vector<FrameRange> runs_of(const std::vector<int>& numbers);

/// Positions in a scan are given as z, in frames: frame number n spans z from n - 1 to n.
struct Scan {
  FrameRange frames;
  /// The starting angle and the oscillation width, in radians. The width is never negative: a
  /// backward scan has the opposite axis.
  double start = 0, width = 0;
  /// Frames that the user left out.
  std::vector<FrameRange> excluded;
  /// Whether the angle ran backwards in the header.
  bool was_backward = false;

  double z_begin() const { return frames.first - 1; }
  double z_end() const { return frames.last; }
  double angle_at(double z) const { return start + (z - z_begin()) * width; }
  double z_at(double angle) const { return z_begin() + (angle - start) / width; }
  double span() const { return frames.count() * width; }
  bool is_excluded(int number) const {
    return std::ranges::any_of(excluded, [&](const FrameRange& r) { return r.contains(number); });
  }
};

/// One of the blocks of a cracked crystal.
struct Domain {
  /// Its rotation from the crystal's orientation, in the frame of the mount and in radians.
  Vec3 rotation;
  /// Its fraction of the diffracted intensity.
  double fraction = 1;
};

struct Crystal {
  /// The UB matrix in the frame of the mount; for a scan-varying model, its mean over the scan.
  ReciprocalBasis basis;
  SpaceGroup group;
  /// A scan-varying model's UB at each frame's start and at the scan's end; otherwise empty.
  std::vector<ReciprocalBasis> scan_points;
  /// Empty unless the crystal is split. The first is the strongest, and has no rotation.
  std::vector<Domain> domains;

  Cell cell() const { return Cell::of(basis); }
  ReciprocalBasis basis_at(const Scan& scan, double z) const;
  void change_basis(const BasisChange& change, const SpaceGroup& new_group);
  /// The crystal rotated in the frame of the mount, as a whole one.
  Crystal rotated(const Vec3& by) const;
};

/// A sudden movement of the crystal. The scan points hold it too.
struct Slip {
  /// The frame during which it happened.
  int frame = 0;
  /// In the frame of the mount, and in radians.
  Vec3 rotation;
};

/// A weaker crystal that shares the beam.
struct OtherLattice {
  Crystal crystal;
  /// Its spots' summed intensity, over that of the sweep's own crystal.
  double strength = 1;
  /// Whether another experiment of the job has it as its crystal, and so integrates it.
  bool has_own_experiment = false;
};

/// A Gaussian profile model, in radians: the beam divergence and the mosaicity, which are sigma_D
/// and sigma_M of Kabsch (2010), Acta Cryst. D66, 133.
struct SpotWidths {
  double divergence = 0, mosaicity = 0;
};

/// Where a sweep's frames are stored.
struct ImageLocation {
  /// A file of all the frames, or a template in which a run of '#' stands for the frame number.
  std::filesystem::path path;
  bool is_stack = false;
  /// A mask that DIALS keeps beside its step files; it matters only once frames are read.
  std::filesystem::path mask;
};

/// One sweep of one crystal.
struct Experiment {
  std::string identifier;
  ImageLocation images;
  Beam beam;
  Detector detector;
  Goniometer goniometer;
  Scan scan;
  std::optional<Crystal> crystal;
  std::optional<SpotWidths> widths;
  std::vector<OtherLattice> other_lattices;
  /// False for intensities that came without a geometry: only the cell, the scan and any wavelength
  /// are then real.
  bool has_geometry = true;
  /// Where the diffracting part of the crystal is at each scan point, in millimetres in the
  /// laboratory; empty if it stays at the origin. It also takes up a drift of the beam.
  std::vector<Vec3> crystal_positions;
  std::vector<Slip> slips;
  /// Each frame's flux as its background shows it, over the smooth trend along the scan. Empty
  /// before integration.
  std::vector<double> flux;
  /// The wavelength of each still, from frame 1 on; null if all have the beam's.
  std::shared_ptr<const std::vector<double>> frame_wavelengths;

  /// The crystal; an InputError if the sweep has not been indexed.
  const Crystal& indexed_crystal() const;
  Crystal& indexed_crystal();
  /// The crystal for 0, and the other lattices' from 1 on.
  const Crystal& lattice(int n) const {
    return n == 0 ? indexed_crystal() : other_lattices[n - 1].crystal;
  }
  Crystal& lattice(int n) { return n == 0 ? indexed_crystal() : other_lattices[n - 1].crystal; }
  /// The experiment with that lattice as its crystal, and its own crystal among the others.
  Experiment seen_from(int lattice) const;
  /// Headers seldom name the probe, but no diffraction is done with X-rays above 150 keV. Electrons
  /// travel in vacuum, stop at the sensor's face, and often give several counts each.
  void infer_probe();
  /// Throws an InputError that names the file, if no real experiment could have this geometry.
  void check(const std::filesystem::path& source) const;
  /// Rewrites a backward scan as a forward one about the opposite axis.
  void make_scan_forward();
  /// Narrows the scan to the frames that it shares with the range.
  void keep_frames(const FrameRange& range);
  /// Widens the scan to a range that holds it. What varies along it keeps its values at the ends.
  void extend_frames(const FrameRange& range);
  /// The distance of the panel that faces the beam.
  double distance() const { return detector.facing(beam.direction).distance(); }
  /// Where the direct beam meets that panel's plane, in pixels of the frame.
  std::optional<Pixels> beam_centre() const;
  /// Shifts the detector in that plane, so that the beam centre moves by so many pixels.
  void shift_beam_centre(const Pixels& by);
  /// Whether displacement() is ever other than zero.
  bool displaces_spots() const;
  /// How far the crystal's position and its module's shift move a spot on the panel.
  Pixels displacement(int panel, const Pixels& at, double z) const;
  /// The reciprocal vector, in the mount's frame and in 1/A, that diffracts to this position.
  Vec3 reciprocal_vector(int panel, const Pixels& at, double z) const;
};

}  // namespace harker
