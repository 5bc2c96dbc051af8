#include "harker/live/series.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/import/signed_noise.h"

namespace harker {
namespace {

// A frame is given up once the stream is this many frames past it, and twice as many as any has
// been late by; or, in a slow stream, after this many seconds. If it comes after all, the only cost
// is that the job starts again.
constexpr int kMinLead = 32;
constexpr double kGiveUpSeconds = 0.5;
// A detector drops some seconds of frames at most. A longer jump is a damaged number.
constexpr int kMaxFrameJump = 100'000;
constexpr auto kSeriesPollInterval = std::chrono::milliseconds(100);

std::shared_ptr<SeriesArchive> new_archive(const std::filesystem::path& folder,
                                           const SeriesStart& start, const PixelChunk& first,
                                           uint64_t spare_bytes) {
  prepare_folder(folder);
  return std::make_shared<SeriesArchive>(folder, start, first, spare_bytes);
}

}  // namespace

LiveSeries::LiveSeries(const std::filesystem::path& folder, const SeriesStart& start,
                       const PixelChunk& first, uint64_t spare_bytes)
    : folder_(folder),
      planned_(start.planned),
      rotates_(start.increment != 0),
      archive_(new_archive(folder, start, first, spare_bytes)),
      status_(folder, start.planned) {}

void LiveSeries::add(const StreamImage& image) {
  // A frame's angle follows from its place among all that were exposed.
  const int number = rotates_ ? image.exposed_number.value_or(image.number) : image.number;
  if (number > planned_.value_or(number) || (newest_ > 0 && number > newest_ + kMaxFrameJump)) {
    throw InputError("its number is beyond the series");
  }
  using Saved = SeriesArchive::Saved;
  const Saved saved = archive_->save(number, image.pixels);
  {
    const std::scoped_lock lock(mutex_);
    ++(saved == Saved::added ? received_ : repeated_);
    is_overtaken_ = is_overtaken_ || (saved != Saved::repeated && number <= awaited_);
    if (saved == Saved::added && number < newest_) {
      ++out_of_order_;
      max_lateness_ = std::max(max_lateness_, newest_ - number);
    }
    newest_ = std::max(newest_, number);
    while (archive_->has(unbroken_ + 1)) ++unbroken_;
  }
  changed_.notify_all();
  status_.set_newest(newest_);
  status_.set_received(received_);
  if (saved == Saved::voided) {
    throw InputError("another image had its number, with other pixels, and neither is used");
  }
}

void LiveSeries::add_fault(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  ++faults_[cause];
}

bool LiveSeries::is_complete() const { return received_ == planned_; }

void LiveSeries::flush() {
  try {
    archive_->flush();
  } catch (const InputError&) {
    return;  // close() tells if the fault lasts
  }
}

std::string LiveSeries::close() {
  std::string text =
      fmt::format("{}{} frames came", received_, planned_ ? fmt::format(" of {}", *planned_) : "");
  if (out_of_order_ > 0) text += fmt::format(", {} out of order", out_of_order_);
  if (repeated_ > 0) text += fmt::format(", {} twice", repeated_);
  try {
    archive_->close();
  } catch (const InputError& error) {
    text += fmt::format("; {}, so the saved frames may not open", error.what());
    add_fault(error.what());
  }
  status_.set_received(received_, /*is_final=*/true);
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_all();
  return text;
}

std::unique_lock<std::mutex> LiveSeries::wait_until(const std::function<bool()>& holds,
                                                    const std::function<void()>& poll) {
  for (;; poll()) {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, kSeriesPollInterval, [&] { return is_closed_ || holds(); })) {
      return lock;
    }
  }
}

Arrival LiveSeries::await(int number, const std::function<void()>& poll) {
  std::optional<Stopwatch> since_passed;
  const auto is_settled = [&] {
    if (number <= awaited_ || number <= unbroken_) return true;
    if (newest_ < number) return false;
    if (!since_passed) since_passed.emplace();
    int first_gap = std::max(awaited_, unbroken_) + 1;
    while (first_gap <= number && archive_->has(first_gap)) ++first_gap;
    return first_gap > number || newest_ - number >= std::max(kMinLead, 2 * max_lateness_) ||
           since_passed->seconds() > kGiveUpSeconds;
  };
  const auto lock = wait_until(is_settled, poll);
  awaited_ = std::max(awaited_, std::min(number, newest_));
  return {std::min(number, newest_), newest_ < number};
}

int LiveSeries::newest() const {
  const std::scoped_lock lock(mutex_);
  return newest_;
}

std::shared_ptr<const FrameSource> LiveSeries::open(Experiment& experiment) {
  std::unique_ptr<StoredFrames> frames = archive_->open();
  set_valid_range(*frames, experiment);
  return frames;
}

bool LiveSeries::was_overtaken(const std::function<void()>& poll) {
  const auto lock = wait_until([&] { return unbroken_ >= awaited_; }, poll);
  awaited_ = 0;
  return std::exchange(is_overtaken_, false);
}

void LiveSeries::await_close(const std::function<void()>& poll) {
  wait_until([] { return false; }, poll);
}

std::vector<Warning> LiveSeries::warnings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Warning> warnings;
  if (is_closed_ && planned_ && newest_ < *planned_) {
    warnings.push_back(
        {"frames_missing",
         fmt::format("The series ended after frame {}, of the {} that the detector was armed for.",
                     newest_, *planned_)});
  }
  std::vector<std::string> causes;
  causes.reserve(faults_.size());
  for (const auto& [cause, count] : faults_) causes.push_back(fmt::format("{} ({})", cause, count));
  if (!causes.empty()) {
    warnings.push_back(
        {"stream_faults", fmt::format("Messages were left out while the series was collected: {}.",
                                      fmt::join(causes, "; "))});
  }
  return warnings;
}

}  // namespace harker
