#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "harker/experiment/optics_math.h"

namespace harker {

/// A position along a panel's fast and slow axes, from its first pixel's outer corner.
template <class Unit>
struct PanelPoint {
  double x = 0, y = 0;
};
using Pixels = PanelPoint<struct PixelUnit>;
using Millimetres = PanelPoint<struct MillimetreUnit>;

/// The pixels from (x0, y0) up to but not including (x1, y1).
struct Rectangle {
  int x0 = 0, y0 = 0, x1 = 0, y1 = 0;

  int width() const { return x1 - x0; }
  int height() const { return y1 - y0; }
  bool empty() const { return x1 <= x0 || y1 <= y0; }
  bool contains(int x, int y) const { return x >= x0 && x < x1 && y >= y0 && y < y1; }
  Rectangle within(const Rectangle& r) const {
    return {std::max(x0, r.x0), std::max(y0, r.y0), std::min(x1, r.x1), std::min(y1, r.y1)};
  }
  Rectangle joined(const Rectangle& r) const {
    return {std::min(x0, r.x0), std::min(y0, r.y0), std::max(x1, r.x1), std::max(y1, r.y1)};
  }
  Rectangle grown(int by) const { return {x0 - by, y0 - by, x1 + by, y1 + by}; }
  Rectangle moved(int dx, int dy) const { return {x0 + dx, y0 + dy, x1 + dx, y1 + dy}; }
};

/// A part of a panel between its gaps, which may sit a little off its nominal place.
struct Module {
  /// The modules' areas reach to the middle of the gaps, and so cover the panel.
  Rectangle area;
  /// How far the spots on it lie from where the panel's geometry puts them.
  Pixels shift;
};

/// A flat sensor. Lengths are in millimetres, in the laboratory frame, from the crystal.
struct Panel {
  std::string name = "Panel";
  Vec3 origin;
  Vec3 fast{1, 0, 0};
  Vec3 slow{0, -1, 0};
  Millimetres pixel_size{0.1, 0.1};
  int width = 0, height = 0;
  /// Where the panel's first pixel lies in a frame.
  int frame_x = 0, frame_y = 0;

  /// Greater values are overloads.
  double trusted_max = 65535;
  /// The ADU for each photon or electron, and the ADU of a pixel that has none.
  double gain = 1, pedestal = 0;
  /// A gain that is not known is estimated from the frames.
  bool gain_is_known = true;
  /// The lowest valid value in the file. If it is not known, the frames show whether their negative
  /// values are noise or markers.
  std::optional<int> trusted_min;
  /// What the reader adds to each pixel, so that noise below zero fits a Frame. `pedestal` and
  /// `trusted_max` include it.
  int added_pedestal = 0;
  std::vector<Rectangle> masked;
  /// Empty until the frames have been surveyed.
  std::vector<Module> modules;

  std::string material;
  /// The sensor's thickness in mm and its attenuation coefficient in 1/mm; zero where unknown.
  double thickness = 0, mu = 0;
  /// Whether positions get the parallax correction, for the depth at which rays stop.
  bool parallax = false;

  /// Sets the material, thickness, attenuation and parallax; does nothing for an unknown material.
  void set_sensor(const std::string& material_name, double sensor_thickness, double wavelength);

  Rectangle bounds() const { return {0, 0, width, height}; }
  Rectangle in_frame() const { return bounds().moved(frame_x, frame_y); }
  Vec3 normal() const { return fast.cross(slow).unit(); }
  double distance() const { return std::abs(origin.dot(normal())); }
  Vec3 position(const Millimetres& at) const { return origin + fast * at.x + slow * at.y; }
  Vec3 centre() const { return position({width * pixel_size.x / 2, height * pixel_size.y / 2}); }
  /// Takes a ray to (x w, y w, w), where (x, y) is its impact in mm, and w > 0 if it points towards
  /// the plane.
  Matrix<OnPanel, Cartesian> projection() const {
    return Matrix<Cartesian, OnPanel>::from_columns(fast, slow, origin).inverse();
  }
  /// Where a ray meets the panel's plane, inside the panel or not.
  std::optional<Millimetres> impact(const Vec3& ray) const;
  /// to_pixels applies the parallax correction, from where a ray enters the sensor to where its
  /// counts are centred. to_millimetres undoes it.
  Pixels to_pixels(const Millimetres& at) const;
  Millimetres to_millimetres(const Pixels& at) const;
  bool contains(const Pixels& at) const {
    return at.x >= 0 && at.y >= 0 && at.x < width && at.y < height;
  }
  /// The index of the module that holds this position or is nearest to it; -1 if there are none.
  int module_at(const Pixels& at) const;
  /// The unit vector of the ray whose counts are centred here.
  Vec3 ray(const Pixels& at) const { return position(to_millimetres(at)).unit(); }
};

struct Impact {
  int panel = 0;
  Pixels pixels;
  Millimetres millimetres;
};

struct Detector {
  std::vector<Panel> panels;

  std::vector<PanelOptics> optics() const;
  /// Where a ray meets the nearest panel in its way.
  std::optional<Impact> impact(const Vec3& ray) const;
  /// The largest 1/d, in 1/A, that any pixel can record.
  double max_inverse_d(const Vec3& s0) const;
  Vec3 centre() const;
  /// The panel whose plane gives the distance and the beam centre: the first one, unless the
  /// detector is curved and another faces the beam more squarely.
  const Panel& facing(const Vec3& beam_direction) const;
  /// The modules are numbered through all panels. This is the number of a panel's first one.
  int first_module(size_t panel) const;
  int module_count() const { return first_module(panels.size()); }
  /// Rotates all panels about the pivot, then shifts them.
  void move(const Mat3& rotate, const Vec3& pivot, const Vec3& shift);
};

}  // namespace harker
