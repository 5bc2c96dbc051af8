#include "harker/simulate/simulated_structure.h"

#include "harker/core/error.h"
#include "harker/core/random.h"
#include "harker/model/atom_pairs.h"
#include "harker/model/solvent.h"
#include "harker/model/structure_factors.h"
#include "harker/mr/search_model.h"
#include "harker/simulate/invented_protein.h"

namespace harker {
namespace {

// Molecules dropped in at random cannot occupy as much of the cell as real ones do.
constexpr double kMaxPackedFraction = 0.4;

Cell scaled(const Cell& c, double factor) {
  const auto edge = [&](double length) { return std::ceil(length * factor * 10 - 1e-6) / 10; };
  return {edge(c.a), edge(c.b), edge(c.c), c.alpha, c.beta, c.gamma};
}

std::optional<Model> packed(const Model& molecule, int copies, const UnitCell& crystal,
                            Random& random) {
  const Model trace = molecule.only(
      [&](size_t a) { return molecule.atoms[a].name == "CB" || molecule.atoms[a].name == "S2"; });
  Model all{.cell = crystal.cell(), .group = crystal.group()};
  std::vector<Vec3> points;
  for (int trial = 0, placed = 0; trial < 150 * copies; ++trial) {
    const Operation pose{
        random.orientation(),
        crystal.axes() * Vec3{random.uniform(), random.uniform(), random.uniform()}};
    std::vector<Vec3> with = points;
    for (const Atom& atom : trace.atoms) with.push_back(pose * atom.position);
    const auto clashes =
        std::ranges::count_if(mate_pairs(with, crystal, 4.5, true), [&](const MatePair& pair) {
          return pair.first >= points.size() &&
                 (pair.second < points.size() || !pair.operation.is_identity());
        });
    // A large molecule's loops may touch, as real ones would give way.
    if (static_cast<size_t>(clashes) > trace.atoms.size() / 50) continue;
    points = std::move(with);
    all.append(molecule.moved(pose));
    if (++placed == copies) return all;
  }
  return std::nullopt;
}

}  // namespace

SimulatedStructure::SimulatedStructure(const StructureOptions& options, const Cell& cell,
                                       const SpaceGroup& group, double d_min, double b_iso,
                                       Probe probe) {
  const Model molecule = invented_protein(options.atoms, b_iso, options.seed);
  Random random(options.seed, 2);
  search = bent(molecule.only(
                    [&](size_t a) { return molecule.residue_of(molecule.atoms[a]).name != "LIG"; }),
                0.3, options.seed)
               .moved({random.orientation(), random.normal_vector() * 20});
  const double min_asu_volume = options.copies * molecular_volume(molecule) / kMaxPackedFraction;
  double factor =
      std::max(1.0, std::cbrt(min_asu_volume / UnitCell(cell, group).asymmetric_volume()));
  for (; truth.atoms.empty(); factor *= 1.015) {
    truth = packed(molecule, options.copies, UnitCell(scaled(cell, factor), group), random)
                .value_or(Model());
  }
  for (Atom& atom : truth.atoms) {
    if (truth.residue_of(atom).name == "LIG") atom.occupancy *= options.ligand;
  }
  const UnitCell crystal(truth.cell.value_or(cell), group);
  if (crystal.cell().volume() > 2e7 * std::pow(d_min, 3)) {
    throw InputError(
        "this structure has too many reflections to simulate: try fewer --atoms or a larger "
        "--d-min");
  }
  std::vector<Miller> indices = group.unique_reflections(crystal.cell(), 0, 1 / square(d_min));
  std::ranges::stable_sort(
      indices, {}, [&](const Miller& hkl) { return crystal.reciprocal(hkl).length_squared(); });
  std::vector<Vec3> vectors(indices.size());
  std::ranges::transform(indices, vectors.begin(),
                         [&](const Miller& hkl) { return crystal.reciprocal(hkl); });
  const std::vector<Complex> atoms = StructureFactors(crystal, vectors, {probe}).of(truth.atoms);
  std::vector<Complex> solvent = solvent_factors(truth.atoms, crystal, vectors).factors;
  if (options.ligand > 0 && options.ligand < 1) {
    // Solvent fills the sites that have no ligand.
    const Model empty =
        truth.only([&](size_t a) { return truth.residue_of(truth.atoms[a]).name != "LIG"; });
    const std::vector<Complex> more = solvent_factors(empty.atoms, crystal, vectors).factors;
    for (size_t i = 0; i < more.size(); ++i) {
      solvent[i] += (1 - options.ligand) * (more[i] - solvent[i]);
    }
  }
  // Flat bulk solvent: k_sol exp(-B_sol s^2 / 4) F_mask, with B_sol = 50 A^2.
  const double k_sol = probe == Probe::x_ray ? 0.33 : 0.1;
  std::vector<double> intensities(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    intensities[i] =
        std::norm(atoms[i] + k_sol * std::exp(-50 * vectors[i].length_squared() / 4) * solvent[i]);
  }
  const double mean =
      mean_of(std::span(intensities).subspan(indices.size() / 60, indices.size() / 20 + 1));
  exact = {group, crystal.cell()};
  for (size_t i = 0; i < indices.size(); ++i) {
    exact.reflections.push_back({.hkl = indices[i], .intensity = {intensities[i] / mean, 0}});
  }
  std::ranges::sort(exact.reflections, {}, &MergedReflection::hkl);
}

double SimulatedStructure::intensity(const Miller& hkl) const {
  const Miller unique = exact.group.to_asu(hkl).hkl;
  const auto found =
      std::ranges::lower_bound(exact.reflections, unique, {}, &MergedReflection::hkl);
  return found != exact.reflections.end() && found->hkl == unique ? found->intensity.value : 0;
}

MergedData SimulatedStructure::measured(double photons, double background, uint64_t seed) const {
  MergedData data = exact;
  for (MergedReflection& r : data.reflections) {
    const double mean = photons * r.intensity.value,
                 sigma = std::sqrt(mean + background + square(0.02 * mean));
    r.intensity = {mean + sigma * Random(seed, r.hkl.key()).normal(), sigma};
    r.free_flag = -1;
  }
  add_amplitudes(data);
  add_free_flags(data);
  return data;
}

}  // namespace harker
