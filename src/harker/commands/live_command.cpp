#include "harker/commands/command.h"
#include "harker/commands/option_values.h"

namespace harker {

void JobArguments::take_stream_address() {
  if (options.inputs.size() != 1) {
    throw InputError("live takes one stream's address, such as tcp://HOST:31001");
  }
  live.address.endpoint = std::exchange(options.inputs, {}).front().string();
}

Option serve_option(LiveOptions& live) {
  const auto set = [&live](const std::string& text) {
    const size_t colon = text.rfind(':');
    ServerAddress& address = live.serve.emplace();
    address.port = integer_from(text.substr(colon + 1), 0, 65535);
    if (colon != std::string::npos && colon > 0) address.host = text.substr(0, colon);
  };
  return {"--serve", "[HOST:]PORT", "Serve the page there (the host by default: 127.0.0.1)", set};
}

CommandSyntax live_syntax(JobArguments& arguments) {
  LiveOptions& live = arguments.live;
  std::vector<std::vector<Option>> groups = job_commands(arguments.options).front().options;
  for (std::vector<Option>& group : groups) {
    std::erase_if(group, [](const Option& option) {
      return option.names == "--follow" || option.names == "--wait" || option.names == "--resume";
    });
  }
  groups.insert(
      groups.begin(),
      {{"--series", "N", "End after so many series (default: at a signal)",
        [&](const std::string& t) {
          live.receiver.max_series = integer_from(t, 1, 1'000'000'000);
        }},
       {"--subscribe", "", "Subscribe to a PUB socket, in place of pulling from a PUSH socket",
        [&](const std::string&) { live.address.subscribes = true; }},
       {"--bind", "", "Bind the address, for the sender to connect to",
        [&](const std::string&) { live.address.binds = true; }},
       {"--wait", "SECONDS", "End a series when no image comes for so long (default: 60)",
        [&](const std::string& t) { live.receiver.patience = number_from(t, 0.1, 1e6); }},
       {"--delete-frames", "", "Delete a series' frames once it has a report",
        [&](const std::string&) { live.deletes_frames = true; }},
       {"--keep-free", "GB", "Save no frame that leaves less of the disk (default: 0.5)",
        [&](const std::string& t) { live.receiver.keep_free = number_from(t, 0, 1e9); }},
       serve_option(live)});
  return {"live", "Process each series of a detector's stream as it is collected", "ADDRESS",
          "tcp://HOST:PORT. A second PULL client takes frames away from the beamline's file writer",
          groups};
}

}  // namespace harker
