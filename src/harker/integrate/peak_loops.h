// The loops over a slice's pixels. Their results are the same on every instruction set.
#pragma once

#include "harker/experiment/frame_band.h"
#include "harker/integrate/peak_math.h"
#include "harker/integrate/shoebox_slice.h"

namespace harker {

/// For each pixel, the sum of all the reflections' claims (see claim_of). The rows are padded as a
/// Frame is.
using ClaimRows = RowRing<uint16_t>;

/// Writes density_in() for each pixel of the ellipse's box, and zeros up to a multiple of
/// kPeakLanes. Returns the sum of their density_units().
int32_t sample_profile(const PeakEllipse& ellipse, const float* table, float* densities);

/// Scales the densities to expected fractions of the reflection, and adds their claims to this box
/// of the frame. The scratch space has room for the box and kPeakLanes more.
void claim_peak(float* expected, float scale, const Rectangle& box, const ClaimRows& claims,
                uint16_t* scratch);

/// Clears the claims in this box of the frame.
void release_peak(const Rectangle& box, const ClaimRows& claims);

/// Counts are (ADU - pedestal) * per_unit, for pixels up to the trusted limit.
struct CountScale {
  uint32_t limit = 0;
  float pedestal = 0, per_unit = 1;
  /// Pixels on which the neighbours' claims are no greater stay in the peak.
  int harmless_claim = kHarmlessClaim;
};

/// Fills the slice's profile from `expected` and its counts from this box of the frame, without the
/// pixels that are masked, contaminated by a neighbour, or overloaded. The scratch space has room
/// for twice the box and 2 kPeakLanes more. Other threads see the slice after hwy::FlushStream().
void take_peak(const PixelRows& pixels, const ClaimRows& claims, const Rectangle& box,
               const CountScale& scale, const float* expected, uint32_t* scratch,
               ShoeboxSlice& slice);

struct BoxTotals {
  /// The sum is in ADU, and is exact unless `largest` times `count` passes 32 bits.
  uint32_t sum = 0;
  uint32_t count = 0, largest = 0;
};

/// The totals over the background pixels of a box of the frame: those that are trusted and
/// unclaimed.
BoxTotals scan_box(const PixelRows& pixels, const ClaimRows& claims, const Rectangle& box,
                   uint32_t limit);

}  // namespace harker
