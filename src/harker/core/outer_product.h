#pragma once

#include "harker/core/least_squares.h"

namespace harker {

/// add_outer_product() may add zeros to this many numbers past a matrix's end.
inline constexpr size_t kOuterProductPadding = 8;

/// Adds weight row row^T to the lower triangle of a square matrix, and spoils the rest of it. The
/// terms are in ascending order.
void add_outer_product(std::span<const Term> row, double weight, size_t size, double* matrix);

}  // namespace harker
