// The geometry and corrections of a ray on its way to the detector, for the CPU and for kernels.
#pragma once

#include "harker/device/vector_math.h"

HK_BEGIN

/// A Panel's geometry and sensor, in a form that kernels can read.
HK_STRUCT(PanelOptics) {
  Mat3 projection;
  Vec3 origin, fast, slow, normal;
  double pixel_x, pixel_y, thickness, mu;
  int32_t width, height, has_parallax, unused;
};

/// A ray's impact: (x, y) is the centre of its counts in pixels, and (mm_x, mm_y) is where it
/// enters.
HK_STRUCT(PanelHit) { double x, y, mm_x, mm_y; };

/// Along a panel's fast and slow axes, in millimetres.
HK_STRUCT(PlanePoint) { double x, y; };

/// Where a ray meets the plane of a Panel::projection(). False if the ray points away from it.
HK_FUNCTION bool meet_plane(Mat3 projection, Vec3 ray, PlanePoint* point) {
  const Vec3 v = applied(projection, ray);
  if (!(v.z > 0)) return false;
  point->x = v.x / v.z;
  point->y = v.y / v.z;
  return true;
}

/// The parallax correction: from where a unit ray enters the sensor to the centre of its counts.
/// Along the ray that is 1/mu - (t + 1/mu) exp(-mu t), for a path t through the sensor. As in
/// DIALS's files it is not divided by the fraction absorbed; refinement takes the difference up in
/// the distance.
HK_FUNCTION PlanePoint parallax_shift(Vec3 ray, Vec3 fast, Vec3 slow, Vec3 normal, double thickness,
                                      double mu) {
  const double path = thickness / fabs(inner(ray, normal));
  const double depth = 1 / mu - (path + 1 / mu) * exp(-mu * path);
  const PlanePoint shift = {depth * inner(ray, fast), depth * inner(ray, slow)};
  return shift;
}

/// The sensor's quantum efficiency, 1 - exp(-mu t), for a ray's path t through it.
HK_FUNCTION double sensor_efficiency(Vec3 ray, Vec3 normal, double thickness, double mu) {
  if (mu <= 0 || thickness <= 0) return 1;
  return 1 - exp(-mu * thickness * length_of(ray) / fabs(inner(ray, normal)));
}

/// The polarization factor P = 1 - f (ray . electric)^2 - (1 - f) (ray . other)^2 of a unit ray,
/// where the fraction f of the power has its electric vector along `electric`.
HK_FUNCTION double polarization_along(Vec3 ray, double fraction, Vec3 electric, Vec3 other) {
  const double along = inner(ray, electric);
  const double across = inner(ray, other);
  return 1 - fraction * (along * along) - (1 - fraction) * (across * across);
}

/// Where the ray enters the panel, in the laboratory and in millimetres.
HK_FUNCTION Vec3 position_of_hit(HK_GLOBAL const PanelOptics* panel, PanelHit hit) {
  return plus(plus(panel->origin, times(panel->fast, hit.mm_x)), times(panel->slow, hit.mm_y));
}

/// Where a ray meets a panel's plane. False if it goes the other way, or passes more than `margin`
/// millimetres outside the panel.
HK_FUNCTION bool hit_plane(HK_GLOBAL const PanelOptics* panel, Vec3 ray, double margin,
                           PanelHit* hit) {
  PlanePoint entry;
  if (!meet_plane(panel->projection, ray, &entry)) return false;
  double x = hit->mm_x = entry.x;
  double y = hit->mm_y = entry.y;
  if (min(x, y) < -margin || x > panel->width * panel->pixel_x + margin ||
      y > panel->height * panel->pixel_y + margin) {
    return false;
  }
  if (panel->has_parallax != 0) {
    const PlanePoint shift =
        parallax_shift(unit_of(position_of_hit(panel, *hit)), panel->fast, panel->slow,
                       panel->normal, panel->thickness, panel->mu);
    x += shift.x;
    y += shift.y;
  }
  hit->x = x / panel->pixel_x;
  hit->y = y / panel->pixel_y;
  return true;
}

/// The index of the nearest panel in a ray's way, or -1.
HK_FUNCTION int hit_detector(HK_GLOBAL const PanelOptics* panels, int count, Vec3 ray,
                             PanelHit* nearest) {
  int found = -1;
  double nearest_path_squared = 0;
  for (int i = 0; i < count; ++i) {
    PanelHit hit;
    // Parallax is under a millimetre, and is worked out only where it can matter.
    if (!hit_plane(panels + i, ray, 1, &hit)) continue;
    const Vec3 position = position_of_hit(panels + i, hit);
    const bool is_inside =
        hit.x >= 0 && hit.y >= 0 && hit.x < panels[i].width && hit.y < panels[i].height;
    if (is_inside && (found < 0 || inner(position, position) < nearest_path_squared)) {
      found = i;
      *nearest = hit;
      nearest_path_squared = inner(position, position);
    }
  }
  return found;
}

HK_END
