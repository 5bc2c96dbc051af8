#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harker/crystal/known_crystal.h"
#include "harker/device/accelerator.h"
#include "harker/experiment/experiment.h"
#include "harker/scale/observations.h"

namespace harker {

/// What the user says in place of the headers. docs/commands.md gives the units.
struct Overrides {
  std::optional<Pixels> beam_centre;
  std::optional<double> distance, wavelength, bandwidth, gain;
  std::optional<Vec3> axis;
  std::optional<Medium> medium;
  std::optional<std::filesystem::path> mask;
  std::optional<FrameRange> frames;
  std::vector<FrameRange> excluded_frames;

  /// Returns a sentence for each change to the geometry.
  std::vector<std::string> apply(Experiment& experiment) const;
};

struct PredictionRequest {
  /// In degrees; by default the file's, or else a sharp curve.
  std::optional<double> mosaicity;
  double cutoff = 3, least_zeta = 0.05;
  bool write_partials = false;
  std::optional<size_t> most_per_frame;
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

  Overrides overrides;
  KnownCrystal known;
  ResolutionRange range;
  bool anomalous = false;

  bool find_shadows = true;
  double spot_sigma = 3;
  int least_spot_pixels = 3;
  std::string indexer = "auto";
  std::optional<double> max_cell;
  bool scan_varying = true;
  PredictionRequest prediction;
  /// Whether `process` also writes each step's files.
  bool step_files = false;

  /// Told the running step's name, and the share of it that is done.
  std::function<void(const std::string&, double)> progress;
};

}  // namespace harker
