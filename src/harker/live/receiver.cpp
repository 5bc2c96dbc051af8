#include "harker/live/receiver.h"

#include <fmt/core.h>

#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// Images that come by another path may follow their series' end by this many seconds.
constexpr double kEndGrace = 0.25;
constexpr double kFlushInterval = 1;
// So many closed series are remembered, to tell a late image from one whose start was missed.
constexpr size_t kRememberedSeries = 16;

int last_folder_number(const std::filesystem::path& folder) {
  double last = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    const size_t end = name.find("_series_");
    if (end != std::string::npos) {
      last = std::max(last, parse_number(name.substr(0, end)).value_or(0));
    }
  }
  return static_cast<int>(std::min(last, 1e9));
}

}  // namespace

Receiver::Receiver(std::filesystem::path folder, const ReceiverOptions& options, EventLog& log,
                   std::function<void(std::shared_ptr<LiveSeries>)> on_series)
    : folder_(std::move(folder)),
      options_(options),
      log_(log),
      on_series_(std::move(on_series)),
      last_folder_(last_folder_number(folder_)) {}

void Receiver::take(ByteSpan part, bool is_first_part) {
  try {
    StreamMessage message = decoder_.decode(part, is_first_part);
    if (auto* const start = std::get_if<SeriesStart>(&message)) on_start(std::move(*start));
    if (const auto* image = std::get_if<StreamImage>(&message)) on_image(*image);
    if (const auto* end = std::get_if<SeriesEnd>(&message)) on_end(end->series);
  } catch (const std::exception& error) {
    log_.count(fmt::format("A message was left out: {}.", error.what()));
    // A damaged message does not say whose it is, and the newest series is the likeliest.
    if (!armed_.empty() && armed_.front().series) armed_.front().series->add_fault(error.what());
  }
}

// A start with a known id is a new series too: a detector that restarts counts from 1 again.
void Receiver::on_start(SeriesStart start) {
  for (Armed& armed : armed_) {
    if (!armed.series && armed.start.id != start.id && !armed.is_refused && armed.ending.empty()) {
      log_.tell(fmt::format("Series {} had no more images, and no end.", armed.start.id.number));
    }
    if (armed.ending.empty()) armed.ending = "the next series began before its end message";
    if (armed.series && armed.start.id == start.id) close(armed, armed.ending);
  }
  std::erase_if(armed_, [](const Armed& armed) { return !armed.series; });
  armed_.push_front({std::move(start)});
}

void Receiver::begin_series(Armed& armed, const PixelChunk& first) {
  const uint64_t number = armed.start.id.number;
  armed.is_refused = true;
  if (begun_ == options_.max_series) {
    log_.tell(fmt::format("Series {} is left out, since --series is {}.", number, begun_));
    return;
  }
  ++begun_;
  const std::string name = fmt::format("{:06}_series_{}", ++last_folder_, number);
  try {
    armed.series = std::make_shared<LiveSeries>(folder_ / name, armed.start, first,
                                                static_cast<uint64_t>(1e9 * options_.keep_free));
  } catch (const InputError& error) {
    ++lost_;
    log_.tell(fmt::format("Series {} is lost: {}.", number, error.what()));
    return;
  }
  armed.is_refused = false;
  log_.tell(fmt::format("{}: collecting.", name));
  on_series_(armed.series);
}

void Receiver::on_image(const StreamImage& image) {
  const auto armed =
      std::ranges::find(armed_, image.series, [](const Armed& a) { return a.start.id; });
  if (armed == armed_.end()) {
    log_.count(fmt::format("An image of series {} was left out: {}.", image.series.number,
                           std::ranges::count(closed_, image.series) > 0
                               ? "the series had ended"
                               : "its start message did not come, and it has no geometry"));
    return;
  }
  if (!armed->series && !armed->is_refused) begin_series(*armed, image.pixels);
  if (!armed->series) return;
  armed->since_message = {};
  try {
    armed->series->add(image);
  } catch (const InputError& error) {
    log_.count(
        fmt::format("An image of series {} was left out: {}.", image.series.number, error.what()));
    armed->series->add_fault(error.what());
  }
  if (!armed->series->is_complete()) return;
  close(*armed, "");
  armed_.erase(armed);
}

void Receiver::on_end(const SeriesId& id) {
  const auto armed = std::ranges::find(armed_, id, [](const Armed& a) { return a.start.id; });
  if (armed == armed_.end()) return;
  if (armed->series) {
    armed->ending = "its end message came";
    armed->since_message = {};
    return;
  }
  if (!armed->is_refused) log_.tell(fmt::format("Series {} ended with no more images.", id.number));
  armed_.erase(armed);
}

void Receiver::close(Armed& armed, const std::string& reason) {
  const std::shared_ptr<LiveSeries> series = std::move(armed.series);
  closed_.push_front(armed.start.id);
  closed_.resize(std::min(closed_.size(), kRememberedSeries));
  const std::string counts = series->close();
  log_.tell(fmt::format("{}: {}{}{}.", series->folder().filename().string(), counts,
                        reason.empty() ? "" : "; ", reason));
}

void Receiver::tend() {
  const bool flushes = since_flush_.seconds() > kFlushInterval;
  for (Armed& armed : armed_) {
    if (!armed.series) continue;
    const double silence = armed.since_message.seconds();
    if (!armed.ending.empty() && silence > kEndGrace) {
      close(armed, armed.ending);
    } else if (silence > options_.patience) {
      close(armed, fmt::format("nothing more came for {:g} s (--wait)", options_.patience));
    } else if (flushes) {
      armed.series->flush();
    }
  }
  std::erase_if(armed_, [](const Armed& armed) { return !armed.series && !armed.ending.empty(); });
  if (!flushes) return;
  log_.flush();
  since_flush_ = {};
}

void Receiver::close_all(const std::string& reason) {
  for (Armed& armed : std::exchange(armed_, {})) {
    if (armed.series) close(armed, armed.ending.empty() ? reason : armed.ending);
  }
  log_.flush();
}

bool Receiver::is_done() const {
  return begun_ == options_.max_series &&
         std::ranges::none_of(armed_, [](const Armed& armed) { return armed.series != nullptr; });
}

}  // namespace harker
