// A partial's peak pixels and its claim on them, for the CPU and for kernels.
#pragma once

#include "harker/device/dialect.h"

HK_BEGIN

/// A profile's table reaches this far, in whitened coordinates (see Whitening).
HK_INTEGER(kProfileReach, 6);
HK_INTEGER(kProfileSteps, 3);
HK_INTEGER(kProfileSide, 2 * kProfileReach * kProfileSteps + 2);

/// The first of the four nodes around a point, and the point's place among them.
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
  float left, top, ux, uy, vx, vy, lean, narrowing, widest;
};

/// The columns of the box from `begin` up to but not including `end`.
HK_STRUCT(PeakRow) {
  int begin, end;
  float dy;
};

/// Each row's stretch of the ellipse solves a quadratic, which spares a test for every pixel.
HK_FUNCTION PeakRow peak_row(PeakEllipse e, int row) {
  const float dy = e.top + (float)row;
  const float reach = sqrt(max(e.widest - e.narrowing * dy * dy, 0.0F));
  const float middle = 1 - e.left - e.lean * dy;
  const PeakRow found = {(int)(middle - reach), min((int)(middle + reach), e.width), dy};
  return found;
}

HK_STRUCT(PeakPixel) {
  /// The share of the whole reflection that is expected here.
  float expected;
  float quanta;
  /// From the reflection's predicted centre.
  float dx, dy;
};

/// The claims on a pixel are added in fixed point, and stop short of this mark of a masked one.
HK_INTEGER(kMaskedClaim, 0xffff);

HK_FUNCTION int claim_of(float expected) { return (int)(expected * 16000 + 1); }

/// A neighbour spoils a pixel in which it expects a thousandth of itself, unless the pixel's own
/// reflection expects eight times more.
HK_FUNCTION bool is_spoilt(int all_claims, int own_claim) {
  const int others = all_claims - own_claim;
  return all_claims == kMaskedClaim || (others > 12 && others * 8 > own_claim);
}

/// An overload in a pixel that expects less of the reflection is something else's.
HK_FUNCTION bool owns_overload(float expected) { return expected > 0.005F; }

/// A background pixel may lie 4.2 standard deviations up, plus this much: the Cornish-Fisher term
/// for skew and half a count for the steps.
#define HK_BACKGROUND_CUT(level, sigma) ((level) + 4.2F * (sigma) + 3.3F)

/// What a kernel is asked for. The background's box is in the frame, and the rest on the panel.
HK_STRUCT(SliceRequest) {
  PeakEllipse ellipse;
  int32_t panel, table, x0, y0, x1, y1;
  float partiality, centre_x, centre_y;
  uint32_t first_pixel;
};

/// Of the background's usable pixels, in stored units. Where some may be outliers, all their values
/// are listed from `first_listed`.
HK_STRUCT(SliceAnswer) {
  uint64_t sum;
  uint32_t count, largest, first_listed, is_listed, peak_pixels, is_overloaded;
};

HK_END
