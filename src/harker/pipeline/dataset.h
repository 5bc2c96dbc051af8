// The value that the stages hand on, from import to scaling.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "harker/formats/import/arriving_frames.h"
#include "harker/formats/import/geometry_file.h"
#include "harker/pipeline/context.h"
#include "harker/scale/merged_data.h"
#include "harker/spots/survey.h"

namespace harker {

/// What is known before the data are looked at: from the user, a reference or an XDS.INP.
struct PriorKnowledge {
  KnownCrystal crystal;
  ResolutionRange range;
  /// The user's high-resolution limit, which unlike that of an XDS.INP is also where merging ends.
  std::optional<double> given_d_min;
  /// Whether the intensities came in a setting that someone chose, which is then kept if it can be.
  bool has_own_setting = false;
  /// The cell that most of the sweeps have, which is tried first on each.
  std::optional<Cell> likely_cell;
  /// These are null unless --reference and --geometry were given.
  std::shared_ptr<const MergedData> reference;
  std::shared_ptr<const GeometryFile> geometry;

  const CrystfelGeom* crystfel_geom() const { return geometry ? geometry->crystfel() : nullptr; }
};

/// A sweep's open frames, with the mask and background that a survey of some of them gave.
struct SweepImages {
  /// The survey also gives the experiment's panels a gain, where they had none.
  SweepImages(std::shared_ptr<const FrameSource> opened, Experiment& experiment, bool find_shadows)
      : source(std::move(opened)),
        frames(*source, experiment.scan),
        survey(survey_frames(experiment, frames, find_shadows)) {}

  std::shared_ptr<const FrameSource> source;
  SweepFrames frames;
  Survey survey;
};

/// What goes with a sweep, beside its experiment and its reflections.
struct SweepRecord {
  /// The sweep's position among all that were given, from 0.
  size_t position = 0;
  /// The frames of event files, which only a CrystFEL geometry can open. Null for other formats.
  std::shared_ptr<const StillSource> events;
  /// Null until a step has needed the frames.
  std::shared_ptr<SweepImages> images;
  SweepStatistics statistics;
  /// The operator from the indices as they were integrated to the present ones.
  BasisChange reindexing;
  /// From integration on, each further lattice of a sweep is a sweep of its own, with the same
  /// position. This counts them from 1.
  int lattice = 0;
  /// Null unless the frames were still being collected when the job began.
  std::shared_ptr<ArrivingFrames> arriving;
};

struct Dataset {
  PriorKnowledge prior;
  /// The sweeps in use, each with the record of the same index. Both are empty once the last sweep
  /// has failed, and the log then has the reason.
  std::vector<Sweep> sweeps;
  std::vector<SweepRecord> records;
  /// The sweeps that failed or were rejected, for the report.
  std::vector<std::pair<Experiment, SweepRecord>> left_out;
  std::optional<FramePicture> picture;
  /// Whether the sweeps are of one cluster, whose outliers are gone and whose indexing is to stay.
  bool is_sorted = false;
};

using SweepStep = std::function<void(Sweep&, SweepRecord&, const Progress&)>;

/// Runs and times a step on each sweep in turn. A sweep on which it throws NoResult is left out.
Dataset for_each_sweep(Dataset dataset, const std::string& name, const SweepStep& step,
                       Context& context);

/// How many sweeps of this detector there is memory to process at once, with a thread each.
int sweeps_that_fit(const Detector& detector);

/// Logs that a sweep, of so many that were in use, is left out, and keeps the reason in its record.
void log_left_out(SweepRecord& record, size_t in_use, const std::string& why, Log& log);

/// Leaves out the sweep of this index, and logs that as a repair.
Dataset without_sweep(Dataset dataset, size_t index, const std::string& why, Log& log);

/// Excludes frames from the sweep's scan, and logs that as a repair under the warning's code.
Sweep without_frames(Sweep sweep, const SweepRecord& record, const std::vector<FrameRange>& ranges,
                     const Warning& why, Log& log);

/// An InputError if the dataset mixes stills with rotation sweeps.
bool has_stills(const Dataset& dataset);

}  // namespace harker
