// A partial's peak pixels and its claim on them, for the CPU and for kernels. Overlaps are found by
// claims: every reflection adds to each pixel of its peak the fraction of itself that it expects
// there.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// A reference profile is tabulated out to so many standard deviations (see Whitening), with so
/// many nodes in each.
HK_INTEGER(kProfileReach, 6);
HK_INTEGER(kProfileSteps, 3);
HK_INTEGER(kProfileSide, 2 * kProfileReach * kProfileSteps + 2);

/// The first of the four nodes around a point, and the point's position among them, from 0 to 1.
HK_STRUCT(ProfileCell) {
  int node;
  float u, v;
};

HK_FUNCTION ProfileCell profile_cell(float u, float v) {
  const float a = (u + kProfileReach) * kProfileSteps;
  const float b = (v + kProfileReach) * kProfileSteps;
  const ProfileCell cell = {(int)b * kProfileSide + (int)a, a - (float)(int)a, b - (float)(int)b};
  return cell;
}

HK_FUNCTION float profile_at(HK_GLOBAL const float* density, float u, float v) {
  const ProfileCell c = profile_cell(u, v);
  HK_GLOBAL const float* d = density + c.node;
  const float below = d[0] + c.u * (d[1] - d[0]);
  const float above = d[kProfileSide] + c.u * (d[kProfileSide + 1] - d[kProfileSide]);
  return below + c.v * (above - below);
}

/// A peak's ellipse within its box, whose first pixel's centre is (left, top) from the peak's.
HK_STRUCT(PeakEllipse) {
  int32_t x0, y0, width, height;
  float left, top, ux, uy, vx, vy, radius_squared;
};

/// An ellipse in the part of its box that lies on a panel of this size.
HK_FUNCTION PeakEllipse ellipse_within(PeakEllipse e, int width, int height) {
  const int skipped_x = max(-e.x0, 0);
  const int skipped_y = max(-e.y0, 0);
  e.width = min(e.width, width - e.x0) - skipped_x;
  e.height = min(e.height, height - e.y0) - skipped_y;
  e.x0 += skipped_x;
  e.y0 += skipped_y;
  e.left += (float)skipped_x;
  e.top += (float)skipped_y;
  return e;
}

/// A pixel of the box, in whitened coordinates.
HK_STRUCT(PeakPoint) {
  float u, v;
  bool is_inside;
};

HK_FUNCTION PeakPoint peak_point(PeakEllipse e, int column, int row) {
  const float dx = e.left + (float)column;
  const float dy = e.top + (float)row;
  const float u = e.ux * dx + e.uy * dy;
  const float v = e.vx * dx + e.vy * dy;
  const PeakPoint point = {u, v, u * u + v * v < e.radius_squared};
  return point;
}

HK_FUNCTION float density_in(PeakEllipse e, HK_GLOBAL const float* table, int column, int row) {
  const PeakPoint point = peak_point(e, column, row);
  return point.is_inside ? profile_at(table, point.u, point.v) : 0;
}

/// A peak's densities are added in fixed point, so that their order does not matter.
HK_INTEGER(kDensityUnits, 1 << 19);

HK_FUNCTION int32_t density_units(float density) { return (int32_t)rint(density * kDensityUnits); }

HK_FUNCTION float fraction_per_density(float partiality, int32_t total_units) {
  return partiality * kDensityUnits / (float)max(total_units, 1);
}

/// The claims on a pixel are added in 16 bits, and stop short of this value, which marks a masked
/// pixel.
HK_INTEGER(kMaskedClaim, 0xffff);

/// The claim of a whole reflection on one pixel. Every pixel of a peak has a claim of at least 1.
HK_INTEGER(kClaimUnits, 16000);

HK_FUNCTION int claim_of(float expected) {
  return expected > 0 ? (int)(expected * kClaimUnits + 1) : 0;
}

/// A neighbour contaminates a pixel in which it expects about a thousandth of itself, unless the
/// pixel's own reflection expects eight times more.
HK_INTEGER(kHarmlessClaim, 12);
HK_INTEGER(kOutclaimBits, 3);
HK_FUNCTION bool is_contaminated(int all_claims, int own_claim) {
  const int others = all_claims - own_claim;
  return all_claims == kMaskedClaim ||
         (others > kHarmlessClaim && others << kOutclaimBits > own_claim);
}

/// An overloaded pixel counts against a reflection that expects over 0.5% of itself there. Further
/// out it is taken for a zinger or a neighbour's.
HK_FUNCTION bool owns_overload(float expected) { return expected > 0.005F; }

/// The highest plausible background pixel, in counts: 4.2 standard deviations up, plus the
/// Cornish-Fisher term for Poisson's skew, (4.2^2 - 1) / 6, and half a count for its steps. It is a
/// macro to serve both floats in kernels and doubles on the host.
#define HK_BACKGROUND_CUT(level, sigma) ((level) + 4.2F * (sigma) + 3.3F)

/// What a kernel is asked for. The background's box is in the frame, and the rest on the panel.
HK_STRUCT(SliceRequest) {
  PeakEllipse ellipse;
  int32_t panel, table, x0, y0, x1, y1;
  float partiality;
  /// The index at which its profile goes, and then its counts, each with this capacity.
  uint32_t first_value, capacity;
};

/// The totals of a slice's usable background pixels, in ADU. Where some may be outliers, all their
/// values are listed from `first_listed`.
HK_STRUCT(SliceTotals) {
  uint64_t sum;
  uint32_t count, largest, first_listed, is_listed, is_overloaded, unused;
};

HK_END
