#include "harker/experiment/detector.h"

#include <algorithm>

#include "harker/experiment/attenuation.h"

namespace harker {
namespace {

// The first moment of the depth of absorption along the ray, projected onto the panel. It is not
// divided by the share absorbed, because step files define their millimetres so; refinement puts
// the difference, which is close to a change of distance, into the distance.
Millimetres parallax_shift(const Panel& panel, const Millimetres& at) {
  const Vec3 ray = panel.position(at).unit();
  const double path = panel.thickness / std::abs(ray.dot(panel.normal()));
  const double depth = 1 / panel.mu - (path + 1 / panel.mu) * std::exp(-panel.mu * path);
  return {depth * ray.dot(panel.fast), depth * ray.dot(panel.slow)};
}

}  // namespace

void Panel::set_sensor(const std::string& material_name, double sensor_thickness,
                       double wavelength) {
  const auto known = sensor_material_named(material_name);
  if (!known || sensor_thickness <= 0) return;
  material = *known;
  thickness = sensor_thickness;
  mu = sensor_attenuation(material, wavelength);
  parallax = true;
}

std::optional<Millimetres> Panel::impact(const Vec3& ray) const {
  const Vector<OnPanel> v = projection() * ray;
  if (!(v.z > 0)) return std::nullopt;
  return Millimetres{v.x / v.z, v.y / v.z};
}

Pixels Panel::to_pixels(const Millimetres& at) const {
  const Millimetres shift = parallax ? parallax_shift(*this, at) : Millimetres{};
  return {(at.x + shift.x) / pixel_size.x, (at.y + shift.y) / pixel_size.y};
}

Millimetres Panel::to_millimetres(const Pixels& at) const {
  const Millimetres seen{at.x * pixel_size.x, at.y * pixel_size.y};
  Millimetres entry = seen;
  for (int pass = 0; parallax && pass < 2; ++pass) {
    const Millimetres shift = parallax_shift(*this, entry);
    entry = {seen.x - shift.x, seen.y - shift.y};
  }
  return entry;
}

double Panel::efficiency(const Vec3& ray) const {
  if (mu <= 0 || thickness <= 0) return 1;
  return 1 - std::exp(-mu * thickness * ray.length() / std::abs(ray.dot(normal())));
}

std::optional<Impact> Detector::impact(const Vec3& ray) const {
  std::optional<Impact> nearest;
  double least_path = 0;
  for (int i = 0; i < std::ssize(panels); ++i) {
    const Panel& panel = panels[i];
    const auto at = panel.impact(ray);
    // Parallax is under a millimetre, and is worked out only where it can matter.
    if (!at || std::min(at->x, at->y) < -1 || at->x > panel.width * panel.pixel_size.x + 1 ||
        at->y > panel.height * panel.pixel_size.y + 1) {
      continue;
    }
    const Pixels pixels = panel.to_pixels(*at);
    const double path = panel.position(*at).length_squared();
    if (panel.contains(pixels) && (!nearest || path < least_path)) {
      nearest = {i, pixels, *at};
      least_path = path;
    }
  }
  return nearest;
}

double Detector::resolution_reach(const Vec3& s0) const {
  // Beyond 90 degrees the furthest point need not be a corner.
  constexpr int kSteps = 16;
  double reach = 0;
  for (const Panel& panel : panels) {
    for (int i = 0; i <= kSteps; ++i) {
      for (int j = 0; j <= kSteps; ++j) {
        const Pixels at{1.0 * panel.width * i / kSteps, 1.0 * panel.height * j / kSteps};
        reach = std::max(reach, (panel.ray(at) * s0.length() - s0).length());
      }
    }
  }
  return reach;
}

Vec3 Detector::centre() const {
  Vec3 sum;
  for (const Panel& p : panels) {
    sum += p.position({p.width * p.pixel_size.x / 2, p.height * p.pixel_size.y / 2});
  }
  return sum / static_cast<double>(panels.size());
}

void Detector::move(const Mat3& turn, const Vec3& pivot, const Vec3& shift) {
  for (Panel& panel : panels) {
    panel.origin = pivot + turn * (panel.origin - pivot) + shift;
    panel.fast = turn * panel.fast;
    panel.slow = turn * panel.slow;
  }
}

}  // namespace harker
