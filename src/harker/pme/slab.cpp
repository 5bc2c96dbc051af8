#include "harker/pme/slab.h"

#include "harker/pme/cpu_direct.h"
#include "harker/pme/cpu_mesh.h"

namespace harker {

Slab::Slab(const AnyFrames& frames, size_t frame) {
  const PeriodicCell lattice = frames.cell(frame);
  axis = std::countr_one(frames.layout.periodic);
  cell = lattice.given;
  for (const int other : {(axis + 1) % 3, (axis + 2) % 3}) {
    wavelength = std::max(wavelength, 1 / lattice.inverse_width[other]);
  }
  const size_t atoms = frames.layout.atoms;
  for (size_t i = 0; i < atoms; ++i) {
    const double z = frames.position(frame * atoms + i).dot(cell.rows[axis]);
    if (!std::isfinite(z)) refuse_atom(frame * atoms + i, atoms, kBadPosition);
    low = i == 0 ? z : std::min(low, z);
    high = i == 0 ? z : std::max(high, z);
  }
}

// Across a gap, what is left of the images' field falls as exp(-2 pi gap / wavelength), and the
// real-space sum ends at exp(-(alpha cutoff)^2). With a gap of at least the thickness, no excluded
// pair has its nearest image across the vacuum.
Mat3 Slab::cell_for(const PmeParameters& parameters) const {
  const double cutoff = direct_setup(parameters).cutoff, thickness = high - low;
  const double gap = std::max(
      {wavelength * square(parameters.alpha * cutoff) / (2 * kPi), cutoff, 1.01 * thickness});
  Mat3 tall = cell;
  tall.rows[axis] = cell.rows[axis] * (thickness + gap);
  return tall;
}

// With Q, M and S the sums of q, q z and q z^2, E = 2 pi f (M^2 - Q S - Q^2 H^2 / 12) / V.
template <class Real>
PackedTotals Slab::correct(const PmeRequest<Real>& request, size_t frame,
                           const PmeParameters& parameters) const {
  const AnyFrames frames(request.frames);
  const size_t atoms = frames.layout.atoms, first = frame * atoms;
  const Real* const charges = request.charges.data + first_charge(request, frame);
  const Vec3& normal = cell.rows[axis];
  const auto height_of = [&](size_t i) {
    return frames.position(first + i).dot(normal) - (low + high) / 2;
  };
  double net = 0, dipole = 0, second = 0;
  for (size_t i = 0; i < atoms; ++i) {
    net += charges[i];
    dipole += charges[i] * height_of(i);
    second += charges[i] * square(height_of(i));
  }
  const Mat3 tall = cell_for(parameters);
  const double factor = 2 * kPi * kCoulomb / std::abs(tall.determinant());
  const double background = net * tall.rows[axis].length_squared() / 12;
  for (size_t i = 0; i < atoms; ++i) {
    const double z = height_of(i);
    for (int a = 0; a < 3 && request.forces.size != 0; ++a) {
      request.forces[3 * (first + i) + a] -=
          static_cast<Real>(2 * factor * charges[i] * (dipole - net * z) * normal[a]);
    }
    if (request.potentials.size == 0) continue;
    request.potentials[first + i] +=
        static_cast<Real>(factor * (2 * dipole * z - second - net * z * z - 2 * background));
  }
  // The energy goes as the height over the area.
  const double energy = factor * (square(dipole) - net * (second + background));
  const auto [x, y, z] = ((Mat3::identity() - outer(normal, normal) * 2) * energy).rows;
  return {{energy, x.x, y.y, z.z, x.y, x.z, y.z}};
}

template PackedTotals Slab::correct(const PmeRequest<float>&, size_t, const PmeParameters&) const;
template PackedTotals Slab::correct(const PmeRequest<double>&, size_t, const PmeParameters&) const;

}  // namespace harker
