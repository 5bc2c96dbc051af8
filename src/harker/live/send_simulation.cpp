#include "harker/live/send_simulation.h"

#include <fmt/core.h>

#include <thread>

#include "harker/core/parallel.h"
#include "harker/core/progress.h"
#include "harker/formats/stream/stream_v2.h"
#include "harker/live/socket.h"
#include "harker/pipeline/simulate_command.h"

namespace harker {
namespace {

void send_series(const SimulatedSweep& sweep, const SeriesId& id, double rate,
                 StreamSender& sender) {
  const Experiment header = sweep.header();
  SeriesStart start = start_message_of(header, id);
  start.description = "simulated";
  start.count_time = start.frame_time = 1 / rate;
  sender.send(encode_stream_v2(start));
  std::vector<Bytes> messages(header.scan.frames.count());
  const auto encode = [&](size_t i) {
    Frame frame;
    sweep.read(static_cast<int>(i) + 1, frame);
    messages[i] = encode_stream_v2(StreamImage{id, static_cast<int>(i) + 1, {}, chunk_of(frame)});
  };
  const Stopwatch stopwatch;
  parallel_stream(messages.size(), {}, encode, [&](size_t i) {
    std::this_thread::sleep_for(
        std::chrono::duration<double>(static_cast<double>(i) / rate - stopwatch.seconds()));
    sender.send(std::exchange(messages[i], {}));
  });
  sender.send(encode_stream_v2(SeriesEnd{id}));
}

}  // namespace

void send_simulation(const SimulationOptions& simulation, const SendOptions& options,
                     const std::filesystem::path& folder,
                     const std::function<void(const std::string&)>& tell) {
  StreamSender sender(options.endpoint);
  SimulationOptions crystal = with_structure(simulation, false, folder);
  for (int n = 1; n <= options.series; ++n, ++crystal.seed) {
    const SimulatedSweep sweep(crystal);
    if (n == 1) {
      write_truth(sweep, crystal, folder);
      tell(
          fmt::format("Sending on {}: run `harker live {}`", sender.endpoint(), sender.endpoint()));
    }
    send_series(sweep, {static_cast<uint64_t>(n), fmt::format("simulated-{}", crystal.seed)},
                options.rate, sender);
    tell(fmt::format("Sent series {}, of {} frames", n, crystal.frames));
  }
}

}  // namespace harker
