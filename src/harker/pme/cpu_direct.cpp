#include "harker/pme/cpu_direct.h"

#include "harker/pme/cpu_mesh.h"

namespace harker {

bool CpuDirect::sum_at(int32_t atom, PairVectors& pairs, std::span<const Exclusion> exclusions,
                       AtomSums& sums) const {
  for (size_t n = 0; n < pairs.count; ++n) pairs.weights[n] = charges_[pairs.index[n]];
  const bool has_coincident = screened_.sum(pairs, sums) && charges_[atom] != 0;
  for (size_t n = 0; has_coincident && n < pairs.count; ++n) {
    if (is_coincident(Vec3{pairs.x[n], pairs.y[n], pairs.z[n]}.length_squared()) &&
        pairs.weights[n] != 0 &&
        !excludes(exclusions.data(), static_cast<uint32_t>(exclusions.size()), pairs.index[n])) {
      return false;
    }
  }
  const auto wrapped = index_.wrapped();
  for (const Exclusion& exclusion : exclusions) {
    add_exclusion(&sums, &index_.cell(), wrapped[atom].pos, wrapped[exclusion.index].pos,
                  charges_[exclusion.index], exclusion.scale);
  }
  sums.potential -= self_potential(setup_.alpha) * charges_[atom];
  return true;
}

template <class Real>
PackedTotals CpuDirect::add(const PmeRequest<Real>& request, size_t frame,
                            const ExclusionList& exclusions) {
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
  size_t first_coincident = SIZE_MAX;
  rows_.visit_pairs(index_, setup_.cutoff, [&](int32_t atom, PairVectors& pairs) {
    if (sum_at(atom, pairs, exclusions.of(atom), sums_[atom])) return;
    const std::scoped_lock lock(mutex);
    first_coincident = std::min<size_t>(first_coincident, atom);
  });
  if (first_coincident != SIZE_MAX) {
    refuse_atom(frame * atoms + first_coincident, atoms, kCoincidentCharge);
  }

  const auto add_to_outputs = [&](PackedTotals& sum, size_t i) {
    const AtomSums& sums = sums_[i];
    const size_t index = frame * atoms + i;
    for (int a = 0; a < 3 && request.forces.size != 0; ++a) {
      request.forces[3 * index + a] += static_cast<Real>(kCoulomb * charges_[i] * sums.field[a]);
    }
    if (request.potentials.size != 0) {
      request.potentials[index] += static_cast<Real>(kCoulomb * sums.potential);
    }
    for (int n = 0; n < kTotals; ++n) sum[n] += atom_total(&sums, charges_[i], kCoulomb, n);
  };
  return ordered_sum(atoms, 2048, PackedTotals{}, add_to_outputs);
}

template PackedTotals CpuDirect::add(const PmeRequest<float>&, size_t, const ExclusionList&);
template PackedTotals CpuDirect::add(const PmeRequest<double>&, size_t, const ExclusionList&);

}  // namespace harker
