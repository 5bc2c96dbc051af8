// What a command found, for programs and for people. docs/report.md lists the keys.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harker/core/error.h"
#include "harker/device/device.h"
#include "harker/diagnose/diagnosis.h"
#include "harker/molecule/solve_molecule.h"
#include "harker/phasing/sad.h"
#include "harker/report/model_report.h"
#include "harker/report/pictures.h"
#include "harker/report/stills_report.h"
#include "harker/report/sweep_report.h"
#include "harker/scale/merging_statistics.h"
#include "harker/symmetry/symmetry.h"

namespace harker {

inline constexpr int kReportVersion = 1;

/// Something that was put right.
struct Repair {
  std::string code;
  /// The sweep's position among all that were given, if the repair concerns one sweep.
  std::optional<size_t> sweep;
  /// What `before` and `after` measure, such as "beam centre in pixels".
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
  /// Not measured without an error model, or if the input's sigmas hold one already.
  double isa = kNotMeasured;
  /// As in ResidualScales.
  std::vector<double> module_scales, detector_surface;
};

struct StepTime {
  std::string name;
  double seconds = 0;
  /// The CPU time of all threads together, and the wall time in which only one thread could work.
  double cpu_seconds = 0, serial_seconds = 0;

  void operator+=(const StepTime& more) {
    seconds += more.seconds;
    cpu_seconds += more.cpu_seconds;
    serial_seconds += more.serial_seconds;
  }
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
  /// The spots and the crystals of stills or of a vector list, from `harker index`.
  size_t spots = 0;
  std::vector<LatticeReport> lattices;
  std::optional<CrystalReport> crystal;
  std::optional<SymmetryResult> symmetry;
  std::optional<MergingReport> merging;
  std::optional<Diagnosis> diagnosis;
  std::optional<DataReport> data;
  std::optional<ModelReport> model;
  std::optional<SolvedMolecule> molecule;
  std::optional<SadSummary> phasing;
  /// From several sweeps, the largest cluster first.
  std::vector<ClusterReport> clusters;
  std::vector<PartReport> wavelengths, conditions;
  std::optional<DifferenceReport> difference;
  /// The steps' times, in the order in which the steps first ran.
  std::vector<StepTime> steps;
  /// Where each step ran, and the device if the run had one.
  std::map<std::string, std::string> devices;
  std::optional<DeviceInfo> device;
  std::vector<std::string> files;
  Pictures pictures;

  const char* status() const { return failure ? "failed" : (warnings.empty() ? "ok" : "warnings"); }
  std::vector<Warning> failure_and_warnings() const {
    std::vector<Warning> all = warnings;
    if (failure) all.insert(all.begin(), *failure);
    return all;
  }
  double seconds() const {
    double sum = 0;
    for (const StepTime& step : steps) sum += step.seconds;
    return sum;
  }
};

/// The outcome in one sentence, which heads the page and ends the summary.
std::string verdict_of(const Report& report);

/// The resolution to which a macromolecule's anomalous signal is worth phasing, if it is.
std::optional<double> anomalous_limit(const Report& report);

/// Fills in what a cluster's own report says of it.
void describe_cluster(const Report& own, ClusterReport& cluster);

std::string report_json(const Report& report);
/// What `harker view` shows of the first sweep, beside its experiment. There must be one.
std::string view_json(const Report& report);
/// A page that needs no other file.
std::string report_html(const Report& report);
/// The summary for a terminal. That of a single sweep fits 80 columns and about 40 lines.
std::string report_summary(const Report& report);

}  // namespace harker
