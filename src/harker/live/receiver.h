#pragma once

#include <deque>
#include <list>

#include "harker/formats/stream/stream_decoder.h"
#include "harker/live/event_log.h"
#include "harker/live/series.h"

namespace harker {

struct ReceiverOptions {
  /// Series after this many are left out.
  std::optional<int> max_series;
  /// A series ends when no image has come for so many seconds. Later ones begin another.
  double patience = 60;
  /// The gigabytes of the disk that saved frames must leave for the results.
  double keep_free = 0.5;
};

/// Sorts a stream's messages into series, each with a folder. No message makes it throw: whatever
/// is left out is logged.
class Receiver {
 public:
  /// `on_series` gets each series as its first image comes. Folders are numbered on from those
  /// there.
  Receiver(std::filesystem::path folder, const ReceiverOptions& options, EventLog& log,
           std::function<void(std::shared_ptr<LiveSeries>)> on_series);

  void take(ByteSpan part, bool is_first_part = true);
  /// Closes the series whose time is up. Call it several times a second.
  void tend();
  void close_all(const std::string& reason);
  /// Whether the wanted number of series have come and ended.
  bool is_done() const;
  /// The number of series whose folder could not be made.
  int lost_series() const { return lost_; }

 private:
  struct Armed {
    SeriesStart start;
    /// Null until an image comes.
    std::shared_ptr<LiveSeries> series;
    /// Why no more images are expected; empty while they are.
    std::string ending;
    Stopwatch since_message;
    bool is_refused = false;
  };

  void on_start(SeriesStart start);
  void on_image(const StreamImage& image);
  void on_end(const SeriesId& id);
  void begin_series(Armed& armed, const PixelChunk& first);
  void close(Armed& armed, const std::string& reason);

  std::filesystem::path folder_;
  ReceiverOptions options_;
  EventLog& log_;
  std::function<void(std::shared_ptr<LiveSeries>)> on_series_;
  StreamDecoder decoder_;
  /// The newest first.
  std::list<Armed> armed_;
  std::deque<SeriesId> closed_;
  int last_folder_ = 0, begun_ = 0, lost_ = 0;
  Stopwatch since_flush_;
};

}  // namespace harker
