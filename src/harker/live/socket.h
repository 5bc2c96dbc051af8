// The ZeroMQ sockets of a detector's stream.
#pragma once

#include <memory>

#include "harker/formats/bytes/file_io.h"

namespace harker {

struct StreamAddress {
  /// As tcp://HOST:PORT or ipc://PATH.
  std::string endpoint;
  /// By default the socket is a PULL, and connects to the sender.
  bool subscribes = false, binds = false;
};

class StreamSocket {
 public:
  /// An InputError if the address is malformed, or cannot be bound.
  explicit StreamSocket(const StreamAddress& address);
  StreamSocket(const StreamSocket&) = delete;
  StreamSocket& operator=(const StreamSocket&) = delete;
  ~StreamSocket();

  struct Part {
    /// Valid until the next call of receive().
    ByteSpan bytes;
    bool is_first = true;
  };
  /// The next part of a message; nothing if none comes within the time.
  std::optional<Part> receive(double seconds);
  /// Sentences on connections that were made or lost since the last call. Call it when there is no
  /// message: it also connects again where ZeroMQ would not.
  std::vector<std::string> news();
  /// The address, with the port that was chosen for a '*'.
  std::string endpoint() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A bound PUSH socket, as a detector has.
class StreamSender {
 public:
  explicit StreamSender(const std::string& endpoint);
  StreamSender(const StreamSender&) = delete;
  StreamSender& operator=(const StreamSender&) = delete;
  /// Waits until all has been sent.
  ~StreamSender();

  /// Waits for a receiver.
  void send(ByteSpan message);
  std::string endpoint() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace harker
