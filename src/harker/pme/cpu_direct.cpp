#include "harker/pme/cpu_direct.h"

#include "harker/pme/cpu_mesh.h"

namespace harker {

bool CpuDirect::sum_at(int32_t atom, NearVectors& near, std::span<const Partner> partners,
                       AtomSums& sums) const {
  for (size_t n = 0; n < near.count; ++n) near.weights[n] = charges_[near.index[n]];
  const bool is_crowded = screened_.sum(near, sums) && charges_[atom] != 0;
  for (size_t n = 0; is_crowded && n < near.count; ++n) {
    if (is_coincident(Vec3{near.x[n], near.y[n], near.z[n]}.length_squared()) &&
        near.weights[n] != 0 &&
        !excludes(partners.data(), static_cast<uint32_t>(partners.size()), near.index[n])) {
      return false;
    }
  }
  const auto placed = index_.placed();
  for (const Partner& partner : partners) {
    add_partner(&sums, &index_.cell(), placed[atom].at, placed[partner.index].at,
                charges_[partner.index], partner.scale);
  }
  sums.potential -= central_potential(setup_.alpha) * charges_[atom];
  return true;
}

template <class Real>
MeshTotals CpuDirect::add(const PmeRequest<Real>& request, size_t frame, const Partners& partners) {
  const AnyFrames frames(request.frames);
  const size_t atoms = frames.layout.atoms;
  index_.build(frames, frame, {setup_.cutoff}, 0);
  if (has_too_many_pairs(&index_.cell(), static_cast<double>(atoms), setup_.cutoff)) {
    refuse_cutoff(frame);
  }
  const Real* charges = request.charges.data + first_charge(request, frame);
  charges_.assign(charges, charges + atoms);
  sums_.resize(atoms);
  std::mutex mutex;
  size_t first_crowded = SIZE_MAX;
  rows_.visit_pairs(index_, setup_.cutoff, [&](int32_t atom, NearVectors& near) {
    if (sum_at(atom, near, partners.of(atom), sums_[atom])) return;
    const std::scoped_lock lock(mutex);
    first_crowded = std::min<size_t>(first_crowded, atom);
  });
  if (first_crowded != SIZE_MAX) {
    refuse_atom(frame * atoms + first_crowded, atoms, kCoincidentCharge);
  }

  const auto hand_over = [&](MeshTotals& sum, size_t i) {
    const AtomSums& sums = sums_[i];
    const size_t place = frame * atoms + i;
    for (int a = 0; a < 3 && request.forces.size != 0; ++a) {
      request.forces[3 * place + a] += static_cast<Real>(kCoulomb * charges_[i] * sums.field[a]);
    }
    if (request.potentials.size != 0) {
      request.potentials[place] += static_cast<Real>(kCoulomb * sums.potential);
    }
    for (int n = 0; n < kTotals; ++n) sum[n] += share_of_total(&sums, charges_[i], kCoulomb, n);
  };
  return ordered_sum(atoms, 2048, MeshTotals{}, hand_over);
}

template MeshTotals CpuDirect::add(const PmeRequest<float>&, size_t, const Partners&);
template MeshTotals CpuDirect::add(const PmeRequest<double>&, size_t, const Partners&);

}  // namespace harker
