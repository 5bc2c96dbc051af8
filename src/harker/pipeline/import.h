// The stage that reads headers and step files, and applies what the user says in their place.
#pragma once

#include "harker/formats/images/sweep_header.h"
#include "harker/pipeline/dataset.h"

namespace harker {

/// What the .refl files among a job's inputs hold.
enum class ReflRows : uint8_t { none, spots, integrated };

/// Whether the name is that of an .expt or a .refl file.
bool is_step_file(const std::filesystem::path& path);

/// The .expt files, the .refl files that go with them in order, and other programs' intensities.
struct StepInputs {
  std::vector<std::filesystem::path> expts, refls, foreign;
};
StepInputs sorted_inputs(const std::vector<std::filesystem::path>& inputs, ReflRows rows);

/// The warning for inputs that were left out, with the message of each one's InputError.
Warning unusable_files(std::span<const std::string> faults);

/// Reads the reference and the geometry file that the options name.
PriorKnowledge read_prior(const ImportOptions& options, Context& context);

/// The sweeps that images or .expt files describe, with the geometry file and the overrides
/// applied. No frame is read. An InputError if that leaves a geometry incomplete or impossible.
std::vector<SweepHeader> describe_sweeps(const std::vector<std::filesystem::path>& inputs,
                                         const ImportOptions& options,
                                         const GeometryFile* geometry);
/// Applies the geometry file and the overrides to one header, as describe_sweeps does.
SweepHeader corrected(SweepHeader header, const ImportOptions& options,
                      const GeometryFile* geometry);
/// Applies only the geometry file and the overrides, and notes each change. Errors name `source`.
void correct(SweepHeader& header, const std::filesystem::path& source, const ImportOptions& options,
             const GeometryFile* geometry);
/// Step files tie their rows to experiments by identifiers, which must therefore differ.
void make_identifiers_unique(std::vector<Sweep>& sweeps);
/// Makes a dataset of corrected headers, and logs their notes and faults.
Dataset dataset_of(std::vector<SweepHeader> headers, PriorKnowledge prior, Log& log);

/// The inputs are images or .expt files. Any crystal in those is ignored.
Dataset import_images(const std::vector<std::filesystem::path>& inputs,
                      const ImportOptions& options, Context& context);

/// The dataset of frames that are still to come, whose scan has all that may.
Dataset import_arriving(std::shared_ptr<ArrivingFrames> frames, const ImportOptions& options,
                        Context& context);

/// The inputs are .expt files, each with a .refl unless no rows are wanted. Integrated reflections
/// may also come from the unmerged files of other programs, and of those a file that cannot be
/// used is left out, unless no other can be.
Dataset import_step_files(const std::vector<std::filesystem::path>& inputs, ReflRows rows,
                          const ImportOptions& options, Context& context);

}  // namespace harker
