#include "harker/experiment/detector.h"

#include <algorithm>

#include "harker/experiment/attenuation.h"

namespace harker {
namespace {

PlanePoint parallax_at(const Panel& p, const Millimetres& at) {
  return parallax_shift(p.position(at).unit(), p.fast, p.slow, p.normal(), p.thickness, p.mu);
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
  PlanePoint at{};
  if (!meet_plane({projection().rows}, ray, &at)) return std::nullopt;
  return Millimetres{at.x, at.y};
}

Pixels Panel::to_pixels(const Millimetres& at) const {
  const PlanePoint shift = parallax ? parallax_at(*this, at) : PlanePoint{};
  return {(at.x + shift.x) / pixel_size.x, (at.y + shift.y) / pixel_size.y};
}

Millimetres Panel::to_millimetres(const Pixels& at) const {
  const Millimetres seen{at.x * pixel_size.x, at.y * pixel_size.y};
  // The shift changes slowly across a panel, so two fixed-point iterations undo it.
  Millimetres entry = seen;
  for (int pass = 0; parallax && pass < 2; ++pass) {
    const PlanePoint shift = parallax_at(*this, entry);
    entry = {seen.x - shift.x, seen.y - shift.y};
  }
  return entry;
}

int Panel::module_at(const Pixels& at) const {
  const int x = static_cast<int>(std::clamp(at.x, 0.0, width - 1.0));
  const int y = static_cast<int>(std::clamp(at.y, 0.0, height - 1.0));
  const auto found =
      std::ranges::find_if(modules, [&](const Module& own) { return own.area.contains(x, y); });
  return found == modules.end() ? -1 : static_cast<int>(found - modules.begin());
}

int Detector::first_module(size_t panel) const {
  size_t count = 0;
  for (size_t n = 0; n < panel; ++n) count += panels[n].modules.size();
  return static_cast<int>(count);
}

std::vector<PanelOptics> Detector::optics() const {
  std::vector<PanelOptics> all;
  all.reserve(panels.size());
  for (const Panel& p : panels) {
    all.push_back({{p.projection().rows},
                   p.origin,
                   p.fast,
                   p.slow,
                   p.normal(),
                   p.pixel_size.x,
                   p.pixel_size.y,
                   p.thickness,
                   p.mu,
                   p.width,
                   p.height,
                   p.parallax ? 1 : 0});
  }
  return all;
}

std::optional<Impact> Detector::impact(const Vec3& ray) const {
  PanelHit hit{};
  const int panel = hit_detector(optics().data(), static_cast<int>(panels.size()), ray, &hit);
  if (panel < 0) return std::nullopt;
  return Impact{panel, {hit.x, hit.y}, {hit.mm_x, hit.mm_y}};
}

double Detector::max_inverse_d(const Vec3& s0) const {
  // Beyond 90 degrees the furthest point need not be a corner.
  constexpr int kSteps = 16;
  double largest = 0;
  for (const Panel& panel : panels) {
    for (int i = 0; i <= kSteps; ++i) {
      for (int j = 0; j <= kSteps; ++j) {
        const Pixels at{1.0 * panel.width * i / kSteps, 1.0 * panel.height * j / kSteps};
        largest = std::max(largest, (panel.ray(at) * s0.length() - s0).length());
      }
    }
  }
  return largest;
}

Vec3 Detector::centre() const {
  Vec3 sum;
  for (const Panel& panel : panels) sum += panel.centre();
  return sum / static_cast<double>(panels.size());
}

const Panel& Detector::facing(const Vec3& beam_direction) const {
  // The panels of a flat detector agree to far better than these 2.5 degrees.
  constexpr double kMinGain = 1e-3;
  const auto cosine = [&](const Panel& p) { return std::abs(p.normal().dot(beam_direction)); };
  const Panel& best = *std::ranges::max_element(panels, {}, cosine);
  return cosine(best) > cosine(panels.front()) + kMinGain ? best : panels.front();
}

void Detector::move(const Mat3& rotate, const Vec3& pivot, const Vec3& shift) {
  for (Panel& panel : panels) {
    panel.origin = pivot + rotate * (panel.origin - pivot) + shift;
    panel.fast = rotate * panel.fast;
    panel.slow = rotate * panel.slow;
  }
}

}  // namespace harker
