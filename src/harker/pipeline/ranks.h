#pragma once

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// The processes that share one run. The first leads: it alone merges and writes the results.
class Ranks {
 public:
  virtual ~Ranks() = default;
  virtual int rank() const = 0;
  virtual int count() const = 0;
  /// From the leader to all.
  virtual void broadcast(Bytes& bytes) = 0;
  /// One process's messages arrive in the order in which they were sent.
  virtual void send_to_leader(const Bytes& bytes) = 0;
  virtual Bytes receive_from(int rank) = 0;
  /// Each calls it once there is no more to say, after which the others need not wait for it.
  virtual void leave() = 0;
};

}  // namespace harker
