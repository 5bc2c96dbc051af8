#pragma once

#include <mutex>

#include "harker/core/progress.h"
#include "harker/pipeline/background_merge.h"

namespace harker {

/// The format_version of status.json, whose keys docs/live.md lists.
inline constexpr int kStatusVersion = 1;

/// Keeps status.json in the folder of a series that is being collected or processed. Until there is
/// a result, running.json and the viewer's files there show the provisional one. Any thread may
/// call it. A file that cannot be written is passed over, since the result matters more.
class SeriesStatus {
 public:
  SeriesStatus(std::filesystem::path folder, std::optional<int> planned);
  SeriesStatus(const SeriesStatus&) = delete;
  SeriesStatus& operator=(const SeriesStatus&) = delete;
  /// A series that has no report by now is marked as unfinished.
  ~SeriesStatus();

  /// The file is written only a few times a second, unless the count is final. Without this count,
  /// all frames up to the newest are taken to be there.
  void set_received(int received, bool is_final = false);
  void set_newest(int number);
  void begin();
  /// Takes a provisional report, which has no merged data.
  void add(Report so_far);
  void add_idle_time(double seconds) { background_.add_idle_time(seconds); }
  /// Calls `prepare` if running statistics are due, and takes them from the work that it returns.
  void add_merged(double amount, const std::function<BackgroundMerge::Work()>& prepare);
  void finish(const Report& report);
  void abandon(const std::string& reason);

 private:
  /// The figures of the first `frames` frames. Those that are not known yet are kNotMeasured.
  struct Point {
    int frames = 0;
    double seconds = 0, d_min = 0, completeness = 0, cc_half = 0, i_over_sigma = 0;
  };

  void take(const Report& report);
  void write();

  std::mutex mutex_;
  std::filesystem::path folder_;
  std::optional<int> planned_, received_, first_cell_frames_;
  int newest_ = 0;
  std::string state_ = "waiting", status_, verdict_, lattice_, space_group_;
  std::optional<Cell> cell_;
  std::vector<Point> history_;
  Stopwatch since_start_, since_written_;
  std::optional<Stopwatch> since_view_;
  bool has_shown_lattice_ = false;
  std::optional<MergingReport> merging_;
  // It comes last, so that its thread ends first.
  BackgroundMerge background_;
};

}  // namespace harker
