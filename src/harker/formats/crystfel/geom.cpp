#include "harker/formats/crystfel/geom.h"

#include <set>

#include "harker/formats/bytes/text.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {
namespace {

// The electron's rest energy m c^2, in electronvolts.
constexpr double kElectronMass = 510998.95;

// Masks what no_index, mask_edge_pixels and the bad regions exclude from one panel.
void mask_regions(const CrystfelGeom& geom, const GeomPanel& own, Panel& panel) {
  const Rectangle whole = panel.bounds(), inner = whole.grown(-own.mask_edge_pixels);
  if (own.no_index || inner.empty()) panel.masked.push_back(whole);
  if (own.mask_edge_pixels > 0) {
    mask_where(panel, [&](int x, int y) { return !inner.contains(x, y); });
  }
  for (const auto& [name, r] : geom.regions) {
    if (r.is_in_laboratory) {
      mask_where(panel, [&, &region = r](int x, int y) {
        const Vec3 at = swap_crystfel_and_imgcif(panel.position(
                            {(x + 0.5) * panel.pixel_size.x, (y + 0.5) * panel.pixel_size.y})) /
                        own.pixel;
        return at.x >= region.low[0] && at.x <= region.high[0] && at.y >= region.low[1] &&
               at.y <= region.high[1];
      });
    } else if (r.panel.empty() || lower_case(r.panel) == lower_case(own.name)) {
      const Rectangle in_slab{static_cast<int>(r.low[0]), static_cast<int>(r.low[1]),
                              static_cast<int>(r.high[0] + 1), static_cast<int>(r.high[1] + 1)};
      panel.masked.push_back(in_slab.moved(-own.area.x0, -own.area.y0));
    }
  }
}

}  // namespace

CrystfelGeom CrystfelGeom::overridden(std::optional<double> gain,
                                      std::optional<double> wavelength) const {
  CrystfelGeom geom = *this;
  for (GeomPanel& panel : geom.panels) {
    if (gain) panel.adu_per_photon = gain;
  }
  if (wavelength) {
    std::tie(geom.beam_kind, geom.beam) = std::pair(BeamKind::wavelength, GeomValue{wavelength});
  }
  return geom;
}

// A photon has lambda = h c / E. An electron of kinetic energy E has
// lambda = h c / sqrt(E (E + 2 m c^2)).
double CrystfelGeom::wavelength_of(double value) const {
  const double amount = value * beam.unit;
  if (beam_kind == BeamKind::wavelength) return amount;
  return kHcEvAngstrom / (beam_kind == BeamKind::photon_energy
                              ? amount
                              : std::sqrt(amount * (amount + 2 * kElectronMass)));
}

std::vector<GeomSlab> CrystfelGeom::slabs() const {
  std::set<GeomSlab> distinct;
  for (const GeomPanel& panel : panels) distinct.insert(panel.slab);
  return {distinct.begin(), distinct.end()};
}

Rectangle CrystfelGeom::extent() const {
  Rectangle all;
  for (const GeomPanel& panel : panels) all = all.joined(panel.area);
  return all;
}

Detector CrystfelGeom::detector(const std::function<double(const GeomPanel&)>& length_of,
                                double wavelength) const {
  const std::vector<GeomSlab> all = slabs();
  Detector detector;
  for (const GeomPanel& p : panels) {
    const Vec3 fast = p.fast.value_or(Vec3()), slow = p.slow.value_or(Vec3());
    const Vec3 corner{p.corner_x.value_or(0) * p.pixel, p.corner_y.value_or(0) * p.pixel,
                      length_of(p) + p.coffset};
    const auto slab = static_cast<int>(std::ranges::find(all, p.slab) - all.begin());
    Panel& panel = detector.panels.emplace_back(Panel{
        .name = p.name,
        .origin = swap_crystfel_and_imgcif(corner + shift),
        .fast = swap_crystfel_and_imgcif(fast.unit()),
        .slow = swap_crystfel_and_imgcif(slow.unit()),
        .pixel_size = {p.pixel * fast.length(), p.pixel * slow.length()},
        .width = p.area.width(),
        .height = p.area.height(),
        .frame_x = p.area.x0,
        .frame_y = slab * extent().y1 + p.area.y0,
        .trusted_max = p.max_adu.value_or(2e9),
        .gain = p.adu_per_photon.value_or(p.adu_per_ev ? *p.adu_per_ev * kHcEvAngstrom / wavelength
                                                       : 1),
        .gain_is_known = p.adu_per_photon || p.adu_per_ev});
    mask_regions(*this, p, panel);
  }
  return detector;
}

}  // namespace harker
