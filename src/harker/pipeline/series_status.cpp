#include "harker/pipeline/series_status.h"

#include "harker/pipeline/result_files.h"
#include "harker/report/json_values.h"

namespace harker {
namespace {

// A page looks about once a second, and the viewer's files take some milliseconds to write.
constexpr double kStatusInterval = 0.25, kViewInterval = 1;
constexpr size_t kMaxHistory = 400;

void write_if_possible(const std::function<void()>& write) {
  try {
    write();
  } catch (const InputError&) {
    return;  // whatever writes the results says that the disk is full
  }
}

}  // namespace

SeriesStatus::SeriesStatus(std::filesystem::path folder, std::optional<int> planned)
    : folder_(std::move(folder)), planned_(planned) {}

SeriesStatus::~SeriesStatus() {
  try {
    if (state_ == "processing") abandon("The job ended without a report.");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job's own error follows
  }
}

void SeriesStatus::write() {
  const auto text = [](const std::string& t) { return t.empty() ? ReportJson() : ReportJson(t); };
  const auto count = [](std::optional<int> n) { return n ? ReportJson(*n) : ReportJson(); };
  const ReportJson json{{"format_version", kStatusVersion},
                        {"state", state_},
                        {"status", text(status_)},
                        {"verdict", text(verdict_)},
                        {"frames",
                         {{"planned", count(planned_)},
                          {"received", received_.value_or(newest_)},
                          {"newest", newest_}}},
                        {"first_cell_frames", count(first_cell_frames_)},
                        {"cell", cell_ ? ReportJson(cell_->parameters()) : ReportJson()},
                        {"lattice", text(lattice_)},
                        {"space_group", text(space_group_)},
                        {"history", list_of(history_, [](const Point& p) {
                           return ReportJson{
                               {"frames", p.frames},   {"seconds", p.seconds},
                               {"d_min", p.d_min},     {"completeness", p.completeness},
                               {"cc_half", p.cc_half}, {"i_over_sigma", p.i_over_sigma}};
                         })}};
  write_if_possible([&] {
    write_whole(folder_ / "status.json",
                json.dump(1, ' ', false, ReportJson::error_handler_t::replace) + "\n");
  });
  since_written_ = {};
}

void SeriesStatus::set_received(int received, bool is_final) {
  const std::scoped_lock lock(mutex_);
  const bool is_first = !std::exchange(received_, received);
  if (is_first || is_final || since_written_.seconds() > kStatusInterval) write();
}

void SeriesStatus::set_newest(int number) {
  const std::scoped_lock lock(mutex_);
  newest_ = number;
}

void SeriesStatus::begin() {
  const std::scoped_lock lock(mutex_);
  state_ = "processing";
  write();
}

void SeriesStatus::take(const Report& report) {
  if (report.sweeps.empty()) return;
  const SweepReport& sweep = report.sweeps.front();
  const int frames = sweep.experiment.scan.frames.count();
  if (const auto& indexing = sweep.indexing;
      indexing && !indexing->bravais.empty() && indexing->bravais.back().fits) {
    lattice_ = indexing->bravais.back().setting.group.bravais_symbol();
    if (space_group_.empty()) cell_ = indexing->bravais.back().cell;
  }
  if (report.crystal && (report.merging || !cell_)) cell_ = report.crystal->cell;
  if (cell_ && !first_cell_frames_) first_cell_frames_ = frames;
  if (!report.merging || !report.crystal) return;
  space_group_ = report.crystal->group.name();
  // A job that starts again goes back to earlier frames.
  std::erase_if(history_, [&](const Point& p) { return p.frames >= frames; });
  if (history_.size() >= kMaxHistory) {
    std::erase_if(history_, [n = 0](const Point&) mutable { return n++ % 2 == 1; });
  }
  const ShellStatistics& s = report.merging->statistics.overall;
  history_.push_back(
      {frames, since_start_.seconds(), s.d_min, s.completeness, s.cc_half, s.i_over_sigma});
}

void SeriesStatus::add(Report so_far) {
  {
    const std::scoped_lock lock(mutex_);
    state_ = "processing";
    take(so_far);
    write();
    so_far.merging = merging_;
  }
  const bool shows_lattice = so_far.crystal && !std::exchange(has_shown_lattice_, true);
  if (since_view_ && since_view_->seconds() < kViewInterval && !shows_lattice) return;
  write_if_possible([&] {
    write_whole(folder_ / "running.json", report_json(so_far));
    if (!has_view(so_far)) return;
    for (const OutputFile& file : view_files(so_far)) file.write(folder_ / file.name);
  });
  since_view_.emplace();
}

void SeriesStatus::add_merged(double amount,
                              const std::function<BackgroundMerge::Work()>& prepare) {
  if (!background_.is_due(amount)) return;
  background_.start(amount, prepare(), [this](const Report& so_far) {
    const std::scoped_lock lock(mutex_);
    if (state_ != "processing") return;
    merging_ = so_far.merging;
    take(so_far);
    write();
  });
}

void SeriesStatus::finish(const Report& report) {
  const std::scoped_lock lock(mutex_);
  background_.cancel();
  cell_.reset();
  lattice_ = space_group_ = "";
  take(report);
  state_ = "done";
  status_ = report.status();
  verdict_ = verdict_of(report);
  write();
  std::error_code error;
  std::filesystem::remove(folder_ / "running.json", error);
}

void SeriesStatus::abandon(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  state_ = "unfinished";
  verdict_ = reason;
  write();
}

}  // namespace harker
