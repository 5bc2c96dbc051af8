#pragma once

#include "harker/simulate/simulated_sweep.h"

namespace harker {

struct SendOptions {
  /// The address to bind, such as tcp://127.0.0.1:31001.
  std::string endpoint;
  /// In frames a second.
  double rate = 100;
  /// Each series is of another crystal of the same structure.
  int series = 1;
};

/// Sends simulated series as a DECTRIS detector would, in Stream V2, and writes the truth into the
/// folder. It waits for a receiver. `tell` gets a sentence as it binds, and after each series.
void send_simulation(const SimulationOptions& simulation, const SendOptions& options,
                     const std::filesystem::path& folder,
                     const std::function<void(const std::string&)>& tell);

}  // namespace harker
