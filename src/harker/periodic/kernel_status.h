#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// What kernels report to the host. Each of the first five fields is 0, or ~index of the first
/// frame or atom at fault: with the complement, an atomic maximum finds the lowest index.
HK_STRUCT(KernelStatus) {
  uint32_t bad_cell, bad_atom, bad_charge, coincident_atom, too_many_pairs, needs_rebuild;
  int64_t pairs;
};

HK_END
