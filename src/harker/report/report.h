// What a command found, for programs and for people. docs/report.md lists the keys.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/device/device.h"
#include "harker/diagnose/diagnosis.h"
#include "harker/experiment/reflections.h"
#include "harker/index/bravais.h"
#include "harker/integrate/mosaicity_by_frame.h"
#include "harker/report/model_report.h"
#include "harker/report/pictures.h"
#include "harker/report/stills_report.h"
#include "harker/scale/merging_statistics.h"
#include "harker/spots/powder_rings.h"
#include "harker/symmetry/symmetry.h"

namespace harker {

inline constexpr int kReportVersion = 1;

struct IndexingReport {
  size_t spots = 0, indexed = 0;
  Crystal crystal;
  std::array<double, 3> rmsd{};
  std::string indexer, reason;
  std::vector<BravaisCandidate> bravais;
  /// The spots that were taken for ice, and those of each of the sweep's other lattices.
  size_t ice_spots = 0;
  std::vector<size_t> others_indexed;
  std::vector<OtherLattice> others;
};

struct RefinementReport {
  size_t indexed = 0, used = 0, outliers = 0;
  std::array<double, 3> rmsd{};
  bool scan_varying = false;
};

struct IntegrationReport {
  size_t predicted = 0, integrated = 0, references = 0;
  /// By Failure.
  std::array<size_t, kFailureNames.size()> failures{};
  SpotWidths widths;
  std::vector<PowderRing> rings;
  std::vector<MosaicityPoint> mosaicities;
};

struct SweepReport {
  /// As the last step left it.
  Experiment experiment;
  std::optional<size_t> shadowed_pixels, hot_pixels, spots, predictions;
  std::vector<uint32_t> spots_by_frame;
  /// As the Sweep's.
  std::vector<FrameRange> wedges;
  std::optional<IndexingReport> indexing;
  std::optional<RefinementReport> refinement;
  std::optional<IntegrationReport> integration;
  FrameScales scales;
  /// From the indices as they were integrated to those of the results.
  BasisChange reindex;
};

/// Something that was put right.
struct Repair {
  std::string code;
  /// Its place among the sweeps, if it concerns one.
  std::optional<size_t> sweep;
  /// What the numbers are.
  std::string quantity;
  std::vector<double> before, after;
};

struct CrystalReport {
  Cell cell;
  SpaceGroup group;
  std::vector<SpaceGroup> candidates;
};

struct MergingReport {
  MergingStatistics statistics;
  ResolutionLimit limit;
  std::optional<ErrorModel> errors;
  bool anomalous = false;
};

struct StepTime {
  std::string name;
  double seconds = 0;
  /// Of all threads together, and those in which only one could work.
  double cpu_seconds = 0, serial_seconds = 0;
};

struct Report {
  std::string command;
  /// Why the data gave no result.
  std::optional<Warning> failure;
  std::vector<Warning> warnings;
  std::vector<Repair> repairs;
  /// What was assumed or overridden.
  std::vector<std::string> notes;
  std::vector<SweepReport> sweeps;
  std::optional<StillsReport> stills;
  /// Where stills were indexed and no more: their spots, and their crystals.
  size_t spots = 0;
  std::vector<LatticeReport> lattices;
  std::optional<CrystalReport> crystal;
  std::optional<SymmetryResult> symmetry;
  std::optional<MergingReport> merging;
  std::optional<Diagnosis> diagnosis;
  std::optional<DataReport> data;
  std::optional<ModelReport> model;
  /// In the order in which they first ran.
  std::vector<StepTime> steps;
  /// Where each step ran, and the device if the run had one.
  std::map<std::string, std::string> devices;
  std::optional<DeviceInfo> device;
  std::vector<std::string> files;
  Pictures pictures;

  double seconds() const {
    double sum = 0;
    for (const StepTime& step : steps) sum += step.seconds;
    return sum;
  }
};

/// One sentence.
std::string verdict_of(const Report& report);

std::string report_json(const Report& report);
/// A page that needs no other file.
std::string report_html(const Report& report);
/// For a terminal: a single sweep's fits 80 columns and about 40 lines.
std::string report_summary(const Report& report);

}  // namespace harker
