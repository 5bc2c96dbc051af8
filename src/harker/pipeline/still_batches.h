// Stills go in batches of fixed frames, each saved when it is whole. So no result depends on which
// process, or which of several attempts, worked on a batch.
#pragma once

#include "harker/formats/batches/batch_file.h"
#include "harker/pipeline/ranks.h"
#include "harker/stills/calibrate.h"

namespace harker {

/// Batches count from 0.
std::string batch_file_name(size_t batch);

/// Batches of version 1 had the default polarization where it now comes from the header or the
/// wavelength. If the folder's are such, this gives it to the sets too, and returns true.
bool adopt_saved_polarization(const std::filesystem::path& folder, std::span<StillSet> sets,
                              const StillOptions& options);

class StillBatches {
 public:
  /// The sets and the options must outlive this object. Without `resumes`, the batches in the
  /// folder are replaced.
  StillBatches(std::filesystem::path folder, std::span<const StillSet> sets,
               const StillOptions& options, bool resumes, Ranks* ranks);

  /// The leader calibrates, or reads what an earlier run saved, and tells the others. An InputError
  /// if that run had other frames or options.
  const std::vector<Calibration>& calibrate(const Progress& progress);
  /// Takes in the frames that the last set has gained. Until that is complete, those that do not
  /// fill a batch are left for later.
  void plan(bool is_complete);
  /// Processes and saves this rank's batches, except those that are saved already.
  void process(const Progress& progress);
  /// Hands every new batch, in order, to the leader's `take`. The other ranks send theirs.
  void gather(const std::function<void(IntegratedStills&&)>& take);

  /// How many of this rank's frames came from saved batches.
  size_t resumed_frames() const { return resumed_frames_; }

 private:
  struct Batch {
    int32_t set = 0;
    FrameRange frames;
  };

  int rank() const { return ranks_ != nullptr ? ranks_->rank() : 0; }
  int owner_of(size_t batch) const {
    return ranks_ != nullptr ? static_cast<int>(batch % ranks_->count()) : 0;
  }
  std::filesystem::path file_of(size_t batch) const;
  /// The batch's file. Empty if that is absent, damaged or of another run.
  Bytes saved(size_t batch) const;
  Bytes leaders_calibration(const Progress& progress) const;

  std::filesystem::path folder_;
  std::span<const StillSet> sets_;
  const StillOptions& options_;
  bool resumes_;
  Ranks* ranks_;
  std::vector<Batch> batches_;
  std::vector<Calibration> calibrations_;
  /// The calibration's checksum, to which each batch adds its number.
  uint64_t origin_ = 0;
  size_t resumed_frames_ = 0, gathered_ = 0;
};

}  // namespace harker
