// From a lattice point to its predictions, for the CPU and for kernels.
#pragma once

#include "harker/experiment/optics_math.h"
#include "harker/experiment/scan_math.h"
#include "harker/predict/column_walk.h"
#include "harker/predict/diffraction.h"
#include "harker/predict/rocking_math.h"

HK_BEGIN

/// An Experiment and PredictOptions, without their lists.
HK_STRUCT(PredictionSetup) {
  ColumnWalk walk;
  /// The mean reciprocal basis, in the laboratory at angle zero.
  Mat3 basis;
  Vec3 s0, axis, electric, magnetic;
  double wavelength, bandwidth, polarization, medium_mu;
  /// The scan's start and oscillation width, in radians. Crossings are looked for up to `margin`
  /// outside it.
  double start, width, margin;
  /// The cosine and sine of the scan's middle angle, and the cosine of the furthest angle from the
  /// middle that is within the margin.
  double middle_cosine, middle_sine, min_cosine;
  /// How far the crystal's change along the scan can move a ray, in millimetres on a panel.
  double slack;
  double mosaicity, point_size, cutoff, min_zeta, d_min, d_max;
  int32_t z_begin, z_end, max_h, max_k, scan_points, panels, is_x_ray;
  /// A bit for each class_of() the indices, modulo 2 and modulo 3, that the centring forbids.
  uint32_t absent_mod_2, absent_mod_3, unused;
};

/// A Prediction as kernels write it, with the same layout.
HK_STRUCT(PredictionRow) {
  int32_t h, k, l, entering, panel, unused;
  PanelHit hit;
  double z;
  Vec3 s1;
  float zeta, d, sigma_z;
  int32_t first_frame, last_frame;
  float lp, efficiency, transmission;
};

/// A Partial as kernels write it, with the same layout.
HK_STRUCT(PartialRow) {
  uint64_t reflection;
  int32_t frame, unused;
  double partiality, x, y, z;
};

/// Numbers the combinations of h, k and l modulo 2 or 3 from zero.
HK_FUNCTION int class_of(int h, int k, int l, int modulus) {
  const int lift = modulus << 20;
  return ((h + lift) % modulus * modulus + (k + lift) % modulus) * modulus + (l + lift) % modulus;
}

/// A point's crossings, in the order of their angles: the earlier and the later of each turn.
HK_STRUCT(Crossings) {
  int count, earlier_count;
  bool enters_first;
  double earlier, later;
};

/// Whether a crossing is near enough to the scan and to a panel to be worth the full prediction.
HK_FUNCTION bool may_be_recorded(HK_GLOBAL const PredictionSetup* s,
                                 HK_GLOBAL const PanelOptics* panels, Crossing crossing) {
  if (crossing.cosine * s->middle_cosine + crossing.sine * s->middle_sine < s->min_cosine) {
    return false;
  }
  for (int i = 0; i < s->panels; ++i) {
    const Vec3 v = applied(panels[i].projection, plus(s->s0, crossing.r));
    if (v.z > 0 && min(v.x, v.y) > -s->slack * v.z &&
        v.x < (panels[i].width * panels[i].pixel_x + s->slack) * v.z &&
        v.y < (panels[i].height * panels[i].pixel_y + s->slack) * v.z) {
      return true;
    }
  }
  return false;
}

HK_FUNCTION Crossings crossings_of(HK_GLOBAL const PredictionSetup* s,
                                   HK_GLOBAL const PanelOptics* panels, int h, int k, int l) {
  Crossings found = {0, 0, false, 0, 0};
  const uint32_t absent =
      s->absent_mod_2 >> class_of(h, k, l, 2) | s->absent_mod_3 >> class_of(h, k, l, 3);
  if ((absent & 1) != 0) return found;
  const Vec3 r = applied(s->basis, vec(h, k, l));
  const Crossing in = cross_sphere(r, s->axis, s->s0, true);
  if (!in.exists) return found;
  const double middle_of_turn = s->start - s->margin + kPi;
  const double latest = s->start + (s->z_end - s->z_begin) * s->width + s->margin;
  const Crossing out = cross_sphere(r, s->axis, s->s0, false);
  const double enters =
      may_be_recorded(s, panels, in) ? angle_near(in, middle_of_turn) : latest + 1;
  const double leaves =
      may_be_recorded(s, panels, out) ? angle_near(out, middle_of_turn) : latest + 1;
  found.enters_first = enters <= leaves;
  found.earlier = min(enters, leaves);
  found.later = max(enters, leaves);
  found.earlier_count = (int)floor((latest - found.earlier) / (2 * kPi)) + 1;
  found.count = found.earlier_count + (int)floor((latest - found.later) / (2 * kPi)) + 1;
  return found;
}

/// A lattice point of the scan-varying model at a rotation angle, in the laboratory with the
/// goniometer at zero. `bases` has the scan points. This is Crystal::basis_at for one vector, which
/// takes fewer operations than the whole matrix.
HK_FUNCTION Vec3 lattice_point(HK_GLOBAL const PredictionSetup* s, HK_GLOBAL const Mat3* bases,
                               Vec3 hkl, double angle) {
  if (s->scan_points < 2) return applied(s->basis, hkl);
  const ScanInterval at = scan_interval((angle - s->start) / s->width, s->scan_points);
  return plus(times(applied(bases[at.first], hkl), at.first_weight),
              times(applied(bases[at.first + 1], hkl), at.second_weight));
}

/// Fills in the position, width and corrections of a point r that is on the sphere at this angle.
/// False if it is outside the limits, the scan or the detector.
HK_FUNCTION bool describe_crossing(HK_GLOBAL const PredictionSetup* s,
                                   HK_GLOBAL const PanelOptics* panels, Vec3 r, double angle,
                                   PredictionRow* p) {
  const Vec3 s1 = plus(s->s0, r);
  const double d = 1 / length_of(r);
  const double zeta = zeta_of(s1, s->axis, s->s0);
  if (fabs(zeta) < s->min_zeta || d < s->d_min || d > s->d_max) return false;
  const double z = s->z_begin + (angle - s->start) / s->width;
  const double width = rocking_width(s->mosaicity, s->point_size, d, s->wavelength, s->bandwidth);
  const double sigma_z = max(width / fabs(zeta) / s->width, 1e-6);
  // The curve is tested against the frames' edges, so that a sharp one is on the frame it is in.
  const double from = max(z - s->cutoff * sigma_z, (double)s->z_begin);
  const double to = min(z + s->cutoff * sigma_z, (double)s->z_end);
  if (from >= to) return false;
  p->panel = hit_detector(panels, s->panels, s1, &p->hit);
  if (p->panel < 0) return false;

  HK_GLOBAL const PanelOptics* panel = panels + p->panel;
  p->z = z;
  p->s1 = s1;
  p->zeta = (float)zeta;
  p->d = (float)d;
  p->sigma_z = (float)sigma_z;
  p->first_frame = (int)floor(from) + 1;
  p->last_frame = (int)ceil(to);
  double lp = inverse_lorentz(s1, s->axis, s->s0);
  p->efficiency = 1;
  if (s->is_x_ray != 0) {
    lp /= polarization_along(times(s1, s->wavelength), s->polarization, s->electric, s->magnetic);
    p->efficiency = (float)sensor_efficiency(s1, panel->normal, panel->thickness, panel->mu);
  }
  p->lp = (float)lp;
  p->transmission = (float)exp(-s->medium_mu * length_of(position_of_hit(panel, p->hit)));
  return true;
}

/// Fills in a row whose indices are set, from the nth of its crossings. False if it misses the scan
/// or the detector.
HK_FUNCTION bool predict_crossing(HK_GLOBAL const PredictionSetup* s, HK_GLOBAL const Mat3* bases,
                                  HK_GLOBAL const PanelOptics* panels, Crossings crossings, int n,
                                  PredictionRow* p) {
  const bool takes_turns = crossings.count > crossings.earlier_count;
  const bool is_earlier = !takes_turns || n % 2 == 0;
  const bool entering = crossings.enters_first == is_earlier;
  const int turn = takes_turns ? n / 2 : n;
  double angle = (is_earlier ? crossings.earlier : crossings.later) + 2 * kPi * turn;
  Crossing crossing;
  // The angle depends on the scan-varying model, and the model on the angle, so the two are
  // iterated.
  for (int pass = 0; pass < 8; ++pass) {
    const Vec3 r = lattice_point(s, bases, vec(p->h, p->k, p->l), angle);
    crossing = cross_sphere(r, s->axis, s->s0, entering);
    if (!crossing.exists) return false;
    if (s->scan_points < 2) break;
    const double guess = angle;
    angle = angle_near(crossing, angle);
    // What is left is this step times the crystal's drift per radian, a thousandth or so.
    if (fabs(angle - guess) < 1e-3) break;
  }
  p->entering = entering ? 1 : 0;
  p->unused = 0;
  return describe_crossing(s, panels, crossing.r, angle, p);
}

/// The part of a reflection that falls on one frame. The field `reflection` is left at zero.
HK_FUNCTION PartialRow partial_on_frame(PredictionRow p, int frame,
                                        HK_GLOBAL const CurveTail* tails,
                                        HK_GLOBAL const PanelOptics* panel, Vec3 s0, Vec3 axis,
                                        double frame_width) {
  const double sigma = p.sigma_z;
  const CurveSlice slice = slice_between(tails, (frame - 1 - p.z) / sigma, (frame - p.z) / sigma);
  const Vec3 ray = ray_of_partial(p.s1, s0, axis, slice.centroid * sigma * frame_width);
  PanelHit hit;
  if (!hit_plane(panel, ray, 1e300, &hit)) hit = p.hit;
  const PartialRow part = {
      0, frame, 0, slice.partiality, hit.x, hit.y, p.z + slice.centroid * sigma};
  return part;
}

HK_END
