#pragma once

#include <condition_variable>

#include "harker/formats/import/arriving_frames.h"
#include "harker/formats/stream/series_archive.h"
#include "harker/pipeline/series_status.h"

namespace harker {

/// One series of a stream, between the thread that receives it and the job that processes it. Its
/// frames are on disk, so it takes little memory however long it waits.
class LiveSeries : public ArrivingFrames {
 public:
  /// Makes the folder and its master file. An InputError if that cannot be done.
  LiveSeries(const std::filesystem::path& folder, const SeriesStart& start, const PixelChunk& first,
             uint64_t spare_bytes);

  const std::filesystem::path& folder() const { return folder_; }
  SeriesStatus& status() { return status_; }

  // For the receiving thread.

  /// An InputError with the cause if the image is left out.
  void add(const StreamImage& image);
  /// Counts a message that was left out while the series was being collected.
  void add_fault(const std::string& cause);
  bool is_complete() const;
  void flush();
  /// Finishes the files, and returns a sentence on what came.
  std::string close();

  // For the job.

  SweepHeader header() const override { return archive_->header(); }
  Arrival await(int number, const std::function<void()>& poll) override;
  int newest() const override;
  std::shared_ptr<const FrameSource> open(Experiment& experiment) override;
  bool was_overtaken(const std::function<void()>& poll) override;
  std::vector<Warning> warnings() const override;
  void await_close(const std::function<void()>& poll);
  /// The series must be closed.
  void delete_frames() { archive_->remove_files(); }

 private:
  /// Returns with the lock held.
  std::unique_lock<std::mutex> wait_until(const std::function<bool()>& holds,
                                          const std::function<void()>& poll);

  std::filesystem::path folder_;
  std::optional<int> planned_;
  bool rotates_;
  std::shared_ptr<SeriesArchive> archive_;
  SeriesStatus status_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  /// The counts of the frames that are saved, that came after a later one, and that came again.
  int received_ = 0, out_of_order_ = 0, repeated_ = 0;
  /// The newest frame, the last before the first gap, and the last that the job has awaited.
  int newest_ = 0, unbroken_ = 0, awaited_ = 0;
  /// The most frames by which any has been overtaken.
  int max_lateness_ = 0;
  bool is_closed_ = false, is_overtaken_ = false;
  std::map<std::string, int> faults_;
};

}  // namespace harker
