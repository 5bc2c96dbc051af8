#include "harker/view/server.h"

#include <fmt/core.h>
#include <httplib.h>

#include <view_page.h>

#include <future>

#include "harker/formats/bytes/text.h"
#include "harker/view/result_folders.h"

namespace harker {
namespace {

using Request = httplib::Request;
using Response = httplib::Response;

constexpr const char* kJsonType = "application/json";
constexpr const char* kHtmlType = "text/html; charset=utf-8";

// The library would compress a body that it is given whole, which takes longer than sending it.
void respond(Response& response, std::string body, const char* type) {
  const auto held = std::make_shared<const std::string>(std::move(body));
  if (held->empty()) return;
  response.set_content_provider(held->size(), type,
                                [held](size_t offset, size_t length, httplib::DataSink& sink) {
                                  return sink.write(held->data() + offset, length);
                                });
}

void refuse(Response& response, int status, const std::string& cause) {
  response.status = status;
  respond(response,
          ReportJson{{"error", cause}}.dump(-1, ' ', false, ReportJson::error_handler_t::replace),
          kJsonType);
}

int whole_parameter(const Request& request, const char* name) {
  const double value = parse_number(request.get_param_value(name)).value_or(-1);
  if (value < 0 || value > 2e9 || value != std::floor(value)) {
    throw InputError(fmt::format("'{}' must be a whole number", name));
  }
  return static_cast<int>(value);
}

bool is_loopback(std::string_view host) {
  return host == "localhost" || host == "::1" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

// Another site's page may give its own name this machine's address, and would then be let read.
bool is_addressed_to_loopback(const Request& request) {
  const std::string host = lower_case(request.get_header_value("Host"));
  const size_t colon = host.rfind(':');
  return is_loopback(host) || is_loopback(std::string_view(host).substr(0, colon));
}

}  // namespace

class ViewServer::Routes {
 public:
  Routes(const std::filesystem::path& folder, ServerAddress address,
         OpenLiveFrames open_live_frames)
      : address_(std::move(address)),
        results_(folder),
        open_live_frames_(std::move(open_live_frames)) {
    // By default the library lets two servers share a port, and each get half of the requests.
    server_.set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    server_.set_tcp_nodelay(true).set_keep_alive_timeout(1).set_payload_max_length(0);
    server_.set_default_headers(
        {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
    add_routes();
    const bool is_bound = address_.port == 0
                              ? (address_.port = server_.bind_to_any_port(address_.host)) > 0
                              : server_.bind_to_port(address_.host, address_.port);
    if (!is_bound) {
      throw InputError(fmt::format(
          "the page cannot be served on {}:{}: the port is in use or not allowed, or the host is "
          "not this machine (--serve)",
          address_.host, std::max(address_.port, 0)));
    }
    listening_ = std::async(std::launch::async, [this] { server_.listen_after_bind(); });
  }
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;
  // A server that has not begun to listen does not hear that it is to stop.
  ~Routes() {
    constexpr auto kPause = std::chrono::milliseconds(5);
    while (!server_.is_running() && listening_.wait_for(kPause) != std::future_status::ready) {
    }
    server_.stop();
  }

  std::string url() const { return fmt::format("http://{}:{}/", address_.host, address_.port); }

 private:
  using Body = std::function<std::string(const Request&)>;

  void route(const char* pattern, const char* type, const Body& body) {
    server_.Get(pattern, [=, this](const Request& request, Response& response) {
      if (is_loopback(address_.host) && !is_addressed_to_loopback(request)) {
        refuse(response, 403, "this page is served only under the name localhost");
        return;
      }
      try {
        respond(response, body(request), type);
      } catch (const std::exception& error) {
        refuse(response, 404, error.what());
      }
    });
  }

  std::filesystem::path series_of(const Request& request) const {
    return results_.folder_of(request.get_param_value("series"));
  }

  // One series is looked at for a while, so its frames are kept open until its files change.
  std::shared_ptr<const FrameView> view_of(const Request& request) {
    const std::filesystem::path folder = series_of(request);
    const ViewFiles files{folder, results_.file_in(folder, "view.expt"),
                          results_.file_in(folder, "view.json")};
    const auto key = std::pair(folder, std::filesystem::last_write_time(files.json));
    const std::scoped_lock lock(mutex_);
    if (!view_ || view_key_ != key) {
      view_.reset();
      view_ = std::make_shared<FrameView>(files, open_live_frames_);
      view_key_ = key;
    }
    return view_;
  }

  void add_routes() {
    route("/", kHtmlType, [](const Request&) { return kViewPage; });
    route("/report\\.html", kHtmlType, [this](const Request& request) {
      return read_text(results_.file_in(series_of(request), "report.html"));
    });
    route("/api/series", kJsonType, [this](const Request&) { return results_.listing(); });
    route("/api/status", kJsonType,
          [this](const Request& request) { return results_.status(series_of(request)); });
    route("/api/report", kJsonType,
          [this](const Request& request) { return results_.report(series_of(request)); });
    route("/api/view", kJsonType,
          [this](const Request& request) { return view_of(request)->description(); });
    route("/api/marks", kJsonType, [this](const Request& request) {
      return view_of(request)->marks(whole_parameter(request, "frame"));
    });
    route("/api/pixels", "application/octet-stream", [this](const Request& request) {
      const auto value = std::bind_front(whole_parameter, std::cref(request));
      return view_of(request)->pixels(
          value("frame"), {value("x0"), value("y0"), value("x1"), value("y1")}, value("bin"));
    });
  }

  ServerAddress address_;
  ResultFolders results_;
  OpenLiveFrames open_live_frames_;
  std::mutex mutex_;
  std::shared_ptr<const FrameView> view_;
  std::pair<std::filesystem::path, std::filesystem::file_time_type> view_key_;
  httplib::Server server_;
  std::future<void> listening_;
};

ViewServer::ViewServer(const std::filesystem::path& folder, const ServerAddress& address,
                       OpenLiveFrames open_live_frames)
    : routes_(std::make_unique<Routes>(folder, address, std::move(open_live_frames))) {}

ViewServer::~ViewServer() = default;

std::string ViewServer::url() const { return routes_->url(); }

}  // namespace harker
