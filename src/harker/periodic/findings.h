#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// What kernels find wrong, and count. Each of the first five is the complement of the first
/// frame or atom at fault, or zero.
HK_STRUCT(Findings) {
  uint32_t bad_cell, bad_atom, bad_charge, coincident_atom, crowded_frame, has_strayed;
  int64_t pairs;
};

HK_END
