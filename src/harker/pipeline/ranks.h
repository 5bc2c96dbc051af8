#pragma once

#include "harker/formats/bytes/file_io.h"

namespace harker {

/// The MPI processes that share one job. Rank 0 is the leader, which alone merges and writes.
class Ranks {
 public:
  virtual ~Ranks() = default;
  virtual int rank() const = 0;
  /// This rank's number among those on its machine.
  virtual int local_rank() const = 0;
  virtual int count() const = 0;
  /// Replaces every other rank's bytes by the leader's.
  virtual void broadcast(Bytes& bytes) = 0;
  /// One rank's messages arrive in the order in which they were sent.
  virtual void send_to_leader(const Bytes& bytes) = 0;
  virtual Bytes receive_from(int rank) = 0;
  /// Ends this rank's communication, so that the others need not wait for it. Further calls do
  /// nothing.
  virtual void leave() = 0;
};

}  // namespace harker
