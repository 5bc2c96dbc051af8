// The errors for bad input, worded alike on every back end.
#pragma once

#include <string>

#include "harker/core/error.h"
#include "harker/periodic/kernel_status.h"

namespace harker {

/// The number of atoms in each frame. Throws InputError if the arrays' sizes disagree.
size_t atoms_in(size_t position_count, size_t cell_count, size_t frames);

[[noreturn]] void refuse_cell(size_t frame);
/// `atom` counts through all frames.
[[noreturn]] void refuse_atom(size_t atom, size_t atoms_in_frame, const std::string& cause);
inline constexpr const char* kBadPosition =
    "its position is not finite, or lies a billion cells away";
inline constexpr const char* kBadCharge = "its charge is not finite, or is over 1000";
inline constexpr const char* kCoincidentCharge = "it lies at the same point as another charge";
[[noreturn]] void refuse_cutoff(size_t frame);

/// Throws InputError for the first fault that kernels have flagged.
void check_kernel_status(const KernelStatus& status, size_t atoms_in_frame);

}  // namespace harker
