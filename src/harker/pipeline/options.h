// The options of the jobs, with one struct for each stage. None changes while a job runs.
// commands/job_commands.cpp gives them their names, for the program, the library and Python alike.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harker/crystal/known_crystal.h"
#include "harker/device/accelerator.h"
#include "harker/pipeline/overrides.h"
#include "harker/pipeline/ranks.h"
#include "harker/scale/observations.h"

namespace harker {

class ArrivingFrames;
class SeriesStatus;

struct ImportOptions {
  Overrides overrides;
  /// A file whose detector and beam replace those of the headers.
  std::optional<std::filesystem::path> geometry;
  /// Merged data whose cell, space group, indexing and free flags are adopted.
  std::optional<std::filesystem::path> reference;
  KnownCrystal known;
  ResolutionRange range;
  /// Takes each frame as a still, whatever its header says.
  bool as_stills = false;
};

struct SpotFindingOptions {
  double sigma_strong = 3;
  /// The default is smaller on stills, where a spot has only one frame.
  std::optional<int> min_pixels;
  bool find_shadows = true;
};

struct SerialOptions {
  /// A frame with at least min_spots spots is a hit, and up to max_crystals are indexed on it.
  size_t min_spots = 12, max_crystals = 4;
  bool refines_geometry = true, writes_stream = false, resumes = false;
};

/// The options of the steps from frames to integrated reflections.
struct IntegrationOptions {
  SpotFindingOptions spots;
  std::string indexer = "auto";
  std::optional<double> max_cell;
  bool scan_varying = true;
  /// Corrects the axis and beam centre, drops blank frames and models powder rings.
  bool repairs = true;
  /// Finds spots on every frame of a long sweep, without trying wedges first.
  bool all_frames = false;
  /// Writes each step's .expt and .refl files.
  bool step_files = false;
  /// Seconds to wait for a frame that is still to be written. If empty, all frames must be there.
  std::optional<double> follow;
  SerialOptions stills;
};

struct PredictionOptions {
  /// In degrees. The default is the .expt file's mosaicity, or else a sharp rocking curve.
  std::optional<double> mosaicity;
  double cutoff = 3, min_zeta = 0.05;
  bool write_partials = false;
  std::optional<size_t> max_per_frame;
};

struct MergeOptions {
  bool anomalous = false;
  /// Drops outlier sweeps, damaged frames and reflections spoilt by ice.
  bool repairs = true;
  /// Refines the partialities of stills. Otherwise their partials are averaged as measured.
  bool post_refines = true;
  /// The stills' conditions: a file of labels, or labels that repeat.
  std::optional<std::filesystem::path> conditions;
  std::vector<std::string> pattern;
};

/// The options of restrained refinement.
struct RefinementOptions {
  bool is_asked_for = false;
  /// The dictionaries of ligands to look for, and of what the model holds already.
  std::vector<std::filesystem::path> ligands, restraints;
  bool builds_waters = true, rebuilds = true, allows_twin = true;

  bool is_wanted() const { return is_asked_for || !ligands.empty(); }
};

struct ModelOptions {
  /// The search models, one for each component of the crystal.
  std::vector<std::filesystem::path> models;
  /// Other search models for the first component.
  std::vector<std::filesystem::path> alternatives;
  /// A component that is placed already.
  std::optional<std::filesystem::path> fixed;
  /// Each list has one value for all the models, or one for each.
  std::vector<double> identities;
  std::vector<int> copies;
  /// The columns of the merged data. By default the best that the file has are used.
  std::vector<std::string> labels;
  /// The columns of the reference of a difference, if they are others.
  std::vector<std::string> reference_labels;
  std::optional<Probe> probe;
  /// The fraction of the molecules that have changed, for extrapolated amplitudes.
  std::optional<double> occupancy;
  RefinementOptions refinement;

  std::vector<std::filesystem::path> files() const {
    std::vector<std::filesystem::path> all = models;
    all.insert(all.end(), alternatives.begin(), alternatives.end());
    if (fixed) all.push_back(*fixed);
    return all;
  }
};

/// The options of solving with no search model.
struct AbInitioOptions {
  /// A small molecule's elements, by atomic number.
  std::vector<int> elements;
  /// A protein's anomalous scatterer; 0 if it is not to be phased.
  int scatterer = 0;
  /// What the asymmetric unit holds.
  std::optional<size_t> residues;
  std::optional<std::filesystem::path> sequence;

  bool is_wanted() const { return !elements.empty() || scatterer != 0; }
};

/// Receives the name of the running step, and the fraction of it that is done.
using StepProgress = std::function<void(const std::string&, double)>;

struct Options {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output = "harker-out";
  /// The command line, for the report.
  std::string command;

  DeviceRequest device;
  /// An open device, to use in place of the requested one. With `auto` it must pass its trials.
  std::optional<Device> open_device;
  /// Null for a process that runs without MPI.
  Ranks* ranks = nullptr;
  StepProgress progress;
  /// A series of a stream, which `process` then takes in place of the inputs.
  std::shared_ptr<ArrivingFrames> arriving;
  /// Gets the provisional results of frames that are still arriving, unless it is null.
  SeriesStatus* status = nullptr;

  ImportOptions import;
  IntegrationOptions integration;
  PredictionOptions prediction;
  MergeOptions merge;
  ModelOptions model;
  AbInitioOptions ab_initio;
};

}  // namespace harker
