#include "harker/pme/pme_trial.h"

#include "harker/neighbors/device_bvh.h"
#include "harker/neighbors/neighbors_trial.h"
#include "harker/periodic/engine.h"
#include "harker/pme/device_pme.h"
#include "harker/pme/pme.h"

namespace harker {

namespace {

// The job returns the forces, the potentials and the energy of an atom, which are of like size.
template <class Real>
KernelTrial::Job ewald_job(Accelerator* accelerator, TrialSize size) {
  const TrialAtoms atoms(size);
  const int grid = size == TrialSize::small ? 16 : 64;
  const auto pme = std::make_shared<Pme<Real>>(PmeParameters{0.45, 6.5, {grid, grid, grid}, 4},
                                               PmeOptions(), std::make_shared<Engine>(accelerator));
  const std::vector<ScaledPair> pairs{{0, 1, 0}, {2, 5, 0.5}};
  pme->set_pairs(pairs);
  std::vector<Real> charges(atoms.positions.size() / 3, 1);
  for (size_t i = 0; i < charges.size(); i += 2) charges[i] = -1;
  return
      [pme, charges, positions = std::vector<Real>(atoms.positions.begin(), atoms.positions.end()),
       cell = std::vector<Real>(atoms.cell.begin(), atoms.cell.end())] {
        std::vector<Real> forces(positions.size()), potentials(charges.size());
        const PmeTotals totals =
            pme->compute({{positions, cell}, charges, forces, potentials, false, true})[0];
        std::vector<double> numbers(forces.begin(), forces.end());
        numbers.insert(numbers.end(), potentials.begin(), potentials.end());
        for (const double total : {totals.energy, totals.virial[0][0], totals.virial[1][2]}) {
          numbers.push_back(total / static_cast<double>(charges.size()));
        }
        return numbers;
      };
}

KernelTrial::Job both_precisions_job(Accelerator* accelerator, TrialSize size) {
  if (size == TrialSize::large) return ewald_job<float>(accelerator, size);
  return [in_single = ewald_job<float>(accelerator, size),
          in_double = ewald_job<double>(accelerator, size)] {
    std::vector<double> numbers = in_single();
    std::ranges::copy(in_double(), std::back_inserter(numbers));
    return numbers;
  };
}

}  // namespace

// The tolerance is some hundred roundings of a mesh in single precision.
const KernelTrial& pme_trial() {
  static const KernelTrial kTrial{
      "pme",
      {&single_mesh_program, &double_mesh_program, &direct_program, &neighbors_program},
      2e-5,
      both_precisions_job};
  return kTrial;
}

}  // namespace harker
