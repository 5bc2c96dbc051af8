#include "harker/live/service.h"

#include <fmt/core.h>

#include <future>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "harker/formats/bytes/folder_lock.h"
#include "harker/pipeline/import.h"
#include "harker/pipeline/jobs.h"
#include "harker/pipeline/structure.h"

namespace harker {
namespace {

constexpr double kReceiveWait = 0.05;
// A stream that never pauses is tended after so many messages.
constexpr int kMessagesBetweenTending = 256;
// After a request to stop, messages that have come already are still taken for so many seconds.
constexpr double kDrainSeconds = 1;
constexpr auto kIdleInterval = std::chrono::milliseconds(100);

// Ends a job from within its progress listener. No handler of std::exception may keep it.
struct JobAbandoned {};

// The series that have no report yet, the oldest first.
class SeriesQueue {
 public:
  void push(std::shared_ptr<LiveSeries> series) {
    change([&] { waiting_.push_back(std::move(series)); });
  }
  void pop() {
    change([&] { waiting_.pop_front(); });
  }
  void end() {
    change([&] { has_ended_ = true; });
  }

  // Null once the queue has ended and is empty.
  std::shared_ptr<LiveSeries> await_front(const std::function<void()>& poll) {
    for (;; poll()) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, kIdleInterval, [&] { return has_ended_ || !waiting_.empty(); })) {
        return waiting_.empty() ? nullptr : waiting_.front();
      }
    }
  }
  std::vector<std::shared_ptr<LiveSeries>> all() {
    const std::scoped_lock lock(mutex_);
    return {waiting_.begin(), waiting_.end()};
  }

 private:
  void change(const std::function<void()>& how) {
    const std::scoped_lock lock(mutex_);
    how();
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<LiveSeries>> waiting_;
  bool has_ended_ = false;
};

// The allocator would otherwise keep the largest series' memory through the rest of the shift.
void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

class Service {
 public:
  Service(const Options& options, const LiveOptions& live, const LiveListeners& listeners)
      : options_(options),
        live_(live),
        listeners_(listeners),
        log_(options.output / "live.log", listeners.on_event) {}

  LiveOutcome run(StreamSocket& socket) {
    std::optional<ViewServer> server;
    if (live_.serve) {
      server.emplace(options_.output, *live_.serve, std::bind_front(&Service::open_frames, this));
      log_.tell(fmt::format("The page is at {}", server->url()));
    }
    log_.tell(fmt::format("Waiting for series from {}", socket.endpoint()));
    std::future<int> lost = std::async(std::launch::async, [&] { return receive(socket); });
    try {
      while (const auto series = queue_.await_front([&] { tell_progress("wait", 0); })) {
        process(series);
        release_free_memory();
      }
    } catch (const JobAbandoned&) {
      is_abandoned_ = true;
    } catch (...) {
      listener_error_ = std::current_exception();
      is_abandoned_ = true;
    }
    outcome_.unfinished += lost.get();
    for (const auto& series : queue_.all()) give_up(*series, "Harker was stopped");
    if (listener_error_) std::rethrow_exception(listener_error_);
    return outcome_;
  }

 private:
  Stopping stopping() const {
    if (is_abandoned_) return Stopping::at_once;
    return listeners_.stopping ? listeners_.stopping() : Stopping::no;
  }

  void take_messages(StreamSocket& socket, Receiver& receiver) {
    std::optional<Stopwatch> since_stop;
    for (int count = 1; !receiver.is_done(); ++count) {
      if (!since_stop && stopping() != Stopping::no) since_stop.emplace();
      const auto part = socket.receive(kReceiveWait);
      if (part) receiver.take(part->bytes, part->is_first);
      if (since_stop && (!part || since_stop->seconds() > kDrainSeconds)) return;
      if (part && count < kMessagesBetweenTending) continue;
      count = 0;
      receiver.tend();
      if (part) continue;
      for (const std::string& text : socket.news()) log_.count(text);
    }
  }

  // Returns the number of series that could not be saved.
  int receive(StreamSocket& socket) {
    Receiver receiver(options_.output, live_.receiver, log_,
                      std::bind_front(&SeriesQueue::push, &queue_));
    std::exception_ptr error;
    try {
      take_messages(socket, receiver);
    } catch (...) {
      error = std::current_exception();
    }
    receiver.close_all("Harker was stopped");
    if (stopping() == Stopping::after_series) {
      log_.tell(
          fmt::format("Stopping, after {} series that have come. A second signal stops at once.",
                      queue_.all().size()));
    }
    queue_.end();
    if (error) std::rethrow_exception(error);
    return receiver.lost_series();
  }

  void tell_progress(const std::string& step, double done) {
    try {
      if (options_.progress) options_.progress(step, done);
    } catch (...) {
      listener_error_ = std::current_exception();
      is_abandoned_ = true;
    }
    // NOLINTNEXTLINE(bugprone-std-exception-baseclass): see the type
    if (stopping() == Stopping::at_once) throw JobAbandoned();
  }

  void give_up(LiveSeries& series, const std::string& cause) {
    ++outcome_.unfinished;
    const std::string text =
        series.newest() == 0
            ? fmt::format("Not processed: {}. None of its frames could be saved.", cause)
            : fmt::format("Not processed: {}. Its frames are saved, for `harker process {}`.",
                          cause, (series.folder() / kStreamMasterName).string());
    series.status().abandon(text);
    log_.tell(fmt::format("{}: {}", series.folder().filename().string(), text));
  }

  void process(const std::shared_ptr<LiveSeries>& series) {
    Options own = options_;
    own.inputs = {series->folder() / kStreamMasterName};
    own.output = series->folder();
    own.arriving = series;
    own.progress = std::bind_front(&Service::tell_progress, this);
    own.status = &series->status();
    series->status().begin();
    std::optional<Report> report;
    std::string fault;
    try {
      report = run_process(own);
    } catch (const std::bad_alloc&) {
      fault = "out of memory (--memory, -j)";
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (report) {
      ++(report->failure ? outcome_.failed : outcome_.solved);
      series->status().finish(*report);
      log_.tell(fmt::format("{}: {}", series->folder().filename().string(), verdict_of(*report)));
    }
    // A job may end before its series does, as with --frames.
    series->await_close([&] { tell_progress("wait", 0); });
    if (!report) give_up(*series, fault);
    if (report && live_.deletes_frames) series->delete_frames();
    queue_.pop();
    if (report && listeners_.on_report) listeners_.on_report(own, *report);
  }

  std::shared_ptr<const FrameSource> open_frames(const std::filesystem::path& folder,
                                                 Experiment& experiment) {
    for (const auto& series : queue_.all()) {
      if (series->folder().filename() == folder.filename()) return series->open(experiment);
    }
    return nullptr;
  }

  const Options& options_;
  const LiveOptions& live_;
  const LiveListeners& listeners_;
  EventLog log_;
  SeriesQueue queue_;
  LiveOutcome outcome_;
  std::atomic<bool> is_abandoned_ = false;
  std::exception_ptr listener_error_;
};

}  // namespace

LiveOutcome run_live(const Options& options, const LiveOptions& live,
                     const LiveListeners& listeners) {
  // This context keeps the device's driver started between the series.
  Context context(options);
  context.prepare_device();
  if (!options.model.files().empty()) read_models(options.model, context);
  read_prior(options.import, context);
  StreamSocket socket(live.address);
  prepare_folder(options.output);
  const FolderLock lock(options.output);
  return Service(options, live, listeners).run(socket);
}

}  // namespace harker
