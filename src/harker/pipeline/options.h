#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harker/crystal/known_crystal.h"
#include "harker/device/accelerator.h"
#include "harker/experiment/experiment.h"
#include "harker/pipeline/ranks.h"
#include "harker/scale/observations.h"

namespace harker {

/// What the user says in place of the headers. docs/commands.md gives the units.
struct Overrides {
  std::optional<Pixels> beam_centre;
  std::optional<double> distance, wavelength, bandwidth, gain, oscillation, pixel_size;
  std::optional<Vec3> axis;
  std::optional<Medium> medium;
  std::optional<std::filesystem::path> mask;
  std::optional<FrameRange> frames;
  std::vector<FrameRange> excluded_frames;

  /// Returns a sentence for each change to the geometry.
  std::vector<std::string> apply(Experiment& experiment) const;
  /// Those of the options, named as on the command line, that were not given.
  std::vector<std::string> absent_of(std::vector<std::string> names) const;
};

struct PredictionRequest {
  /// In degrees; by default the file's, or else a sharp curve.
  std::optional<double> mosaicity;
  double cutoff = 3, least_zeta = 0.05;
  bool write_partials = false;
  std::optional<size_t> most_per_frame;
};

struct StillRequest {
  /// Whether frames are stills whatever their headers say.
  bool is_forced = false;
  size_t least_spots = 12, most_crystals = 4;
  bool refines_geometry = true, post_refines = true;
  bool writes_stream = false, resumes = false;
};

struct ModelOptions {
  /// The parts of one crystal, and what may stand in for the first of them.
  std::vector<std::filesystem::path> models, alternatives;
  /// What is placed already.
  std::optional<std::filesystem::path> fixed;
  /// One for all the models, or one for each.
  std::vector<double> identities;
  std::vector<int> copies;
  /// The columns of the merged data; by default the best that there are.
  std::vector<std::string> labels;
  std::optional<Probe> probe;

  bool is_given() const { return !models.empty() || !alternatives.empty() || fixed; }
  std::vector<std::filesystem::path> files() const {
    std::vector<std::filesystem::path> all = models;
    all.insert(all.end(), alternatives.begin(), alternatives.end());
    if (fixed) all.push_back(*fixed);
    return all;
  }
};

/// The options of all commands; each reads those that concern it.
struct Options {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output = "harker-out";
  /// The command line, for the report.
  std::string command;

  DeviceRequest device;
  /// An open device, in place of the one that is requested.
  std::optional<Device> open_device;

  /// Null for a process that works alone.
  Ranks* ranks = nullptr;

  Overrides overrides;
  /// A detector and beam that replace the headers', and merged data whose indexing is adopted.
  std::optional<std::filesystem::path> geometry, reference;
  KnownCrystal known;
  ResolutionRange range;
  bool anomalous = false;

  bool find_shadows = true;
  /// Whether what is clearly wrong with a sweep is put right.
  bool repairs = true;
  /// In seconds: how long to wait for a frame that is still to be written. Empty not to wait.
  std::optional<double> follow;
  double spot_sigma = 3;
  /// By default fewer on stills, where a spot has only one frame.
  std::optional<int> least_spot_pixels;
  std::string indexer = "auto";
  std::optional<double> max_cell;
  bool scan_varying = true;
  PredictionRequest prediction;
  StillRequest stills;
  ModelOptions model;
  /// Whether `process` also writes each step's files.
  bool step_files = false;
  /// Whether it looks for spots on every frame of a long sweep.
  bool all_frames = false;

  /// Told the running step's name, and the share of it that is done.
  std::function<void(const std::string&, double)> progress;
};

}  // namespace harker
