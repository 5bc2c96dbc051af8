// What an MPI rank sends the leader of a sweep that it has integrated. Both run the same program on
// the same kind of machine, and nothing is stored, so the bytes have no version.
#pragma once

#include "harker/pipeline/dataset.h"

namespace harker {

/// The outcome of one sweep: a dataset of its lattices, or with it left out; and what was logged.
struct SweepOutcome {
  Dataset dataset;
  Log log;
};

/// The pictures, and the lists of Bravais lattices and of further lattices, stay behind.
Bytes encode_outcome(SweepOutcome outcome);
SweepOutcome decode_outcome(ByteSpan bytes);

}  // namespace harker
