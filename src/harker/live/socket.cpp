#include "harker/live/socket.h"

#include <zmq.hpp>

#include "harker/core/error.h"
#include "harker/core/progress.h"

namespace harker {
namespace {

// A start message with a 16M detector's masks and flat fields has some hundred megabytes.
constexpr int64_t kLargestMessage = int64_t{1} << 30;
// So many messages may wait in memory. Any more wait in the network and at the sender.
constexpr int kWaitingMessages = 64;
// ZeroMQ plans its next attempt as soon as a connection is lost, if it is going to make one.
constexpr double kReconnectDelay = 0.5;
// A sender that loses power closes no connection, so an idle one is probed, in seconds.
constexpr int kKeepAliveIdle = 10, kKeepAliveInterval = 2;

void attach(zmq::socket_t& socket, const std::string& endpoint, bool binds) {
  if (!endpoint.starts_with("tcp://") && !endpoint.starts_with("ipc://")) {
    throw InputError(endpoint, "this is no stream's address, such as tcp://HOST:31001");
  }
  try {
    binds ? socket.bind(endpoint) : socket.connect(endpoint);
  } catch (const zmq::error_t& error) {
    throw InputError(endpoint,
                     std::string(binds ? "cannot be bound: " : "cannot be connected to: ") +
                         error.what() + "; the form is tcp://HOST:PORT");
  }
}

// False if the time ran out, or a signal came.
bool receive_part(zmq::socket_t& socket, zmq::message_t& part, double seconds) {
  try {
    socket.set(zmq::sockopt::rcvtimeo, static_cast<int>(1000 * seconds));
    return socket.recv(part).has_value();
  } catch (const zmq::error_t& error) {
    if (error.num() != EINTR) throw;
    return false;
  }
}

}  // namespace

struct StreamSocket::State {
  StreamAddress address;
  zmq::context_t context;
  zmq::socket_t socket{context,
                       address.subscribes ? zmq::socket_type::sub : zmq::socket_type::pull};
  zmq::socket_t monitor{context, zmq::socket_type::pair};
  zmq::message_t part;
  bool has_more = false;
  // The time since a connection was lost, for as long as no new attempt has followed.
  std::optional<Stopwatch> since_loss;
};

StreamSocket::StreamSocket(const StreamAddress& address) : state_(new State{address}) {
  zmq::socket_t& socket = state_->socket;
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::maxmsgsize, kLargestMessage);
  socket.set(zmq::sockopt::rcvhwm, kWaitingMessages);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, kKeepAliveIdle);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, kKeepAliveInterval);
  if (address.subscribes) socket.set(zmq::sockopt::subscribe, "");
  constexpr const char* kMonitor = "inproc://monitor";
  zmq_socket_monitor(
      socket.handle(), kMonitor,
      ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED);
  state_->monitor.set(zmq::sockopt::linger, 0);
  state_->monitor.set(zmq::sockopt::rcvhwm, 0);
  state_->monitor.connect(kMonitor);
  attach(socket, address.endpoint, address.binds);
}

// A monitor whose reader has gone would block ZeroMQ's thread.
StreamSocket::~StreamSocket() { zmq_socket_monitor(state_->socket.handle(), nullptr, 0); }

std::string StreamSocket::endpoint() const {
  return state_->address.binds ? state_->socket.get(zmq::sockopt::last_endpoint)
                               : state_->address.endpoint;
}

std::optional<StreamSocket::Part> StreamSocket::receive(double seconds) {
  zmq::message_t& part = state_->part;
  if (!receive_part(state_->socket, part, seconds)) return std::nullopt;
  return Part{{part.data<uint8_t>(), part.size()}, !std::exchange(state_->has_more, part.more())};
}

std::vector<std::string> StreamSocket::news() {
  std::vector<std::string> news;
  // An event has two parts: its 16-bit code with a value, and the address.
  for (zmq::message_t part; receive_part(state_->monitor, part, 0);) {
    const int event = part.more() ? *part.data<uint16_t>() : 0;
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) news.emplace_back("The sender is connected.");
    if (event == ZMQ_EVENT_CONNECT_RETRIED) state_->since_loss.reset();
    if (event != ZMQ_EVENT_DISCONNECTED) continue;
    news.emplace_back(state_->address.binds ? "A connection has ended: the sender left, or a "
                                              "message was over 1 GiB or not ZeroMQ's."
                                            : "The connection to the sender is lost.");
    if (!state_->address.binds) state_->since_loss.emplace();
  }
  if (state_->since_loss && state_->since_loss->seconds() > kReconnectDelay) {
    news.emplace_back(
        "The sender broke ZeroMQ's protocol, is of another kind (--subscribe), or sent a message "
        "of over 1 GiB. Connecting again.");
    state_->since_loss.reset();
    // This fails if ZeroMQ has forgotten the address already.
    zmq_disconnect(state_->socket.handle(), state_->address.endpoint.c_str());
    attach(state_->socket, state_->address.endpoint, false);
  }
  return news;
}

struct StreamSender::State {
  zmq::context_t context;
  zmq::socket_t socket{context, zmq::socket_type::push};
};

StreamSender::StreamSender(const std::string& endpoint) : state_(std::make_unique<State>()) {
  state_->socket.set(zmq::sockopt::sndhwm, kWaitingMessages);
  attach(state_->socket, endpoint, true);
}

StreamSender::~StreamSender() = default;

std::string StreamSender::endpoint() const {
  return state_->socket.get(zmq::sockopt::last_endpoint);
}

void StreamSender::send(ByteSpan message) {
  state_->socket.send(zmq::const_buffer(message.data(), message.size()), zmq::send_flags::none);
}

}  // namespace harker
