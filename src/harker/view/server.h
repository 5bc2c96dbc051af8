#pragma once

#include "harker/view/frame_view.h"

namespace harker {

struct ServerAddress {
  std::string host = "127.0.0.1";
  /// With 0, any free port is taken.
  int port = 8470;
};

/// Serves the page that shows a folder of results, and its figures as JSON, until it is destroyed.
/// It only reads. docs/live.md lists the paths.
class ViewServer {
 public:
  /// An InputError if there is no such folder, or the address cannot be bound.
  ViewServer(const std::filesystem::path& folder, const ServerAddress& address,
             OpenLiveFrames open_live_frames = {});
  ViewServer(const ViewServer&) = delete;
  ViewServer& operator=(const ViewServer&) = delete;
  ~ViewServer();

  std::string url() const;

 private:
  class Routes;
  std::unique_ptr<Routes> routes_;
};

}  // namespace harker
