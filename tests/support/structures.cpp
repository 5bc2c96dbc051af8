#include "support/structures.h"

#include "support/models.h"

namespace harker::test {
namespace {

std::vector<Complex> factors_of(const Model& model, const std::vector<Miller>& indices) {
  const UnitCell crystal(model.cell.value_or(Cell()), model.group.value_or(SpaceGroup()));
  std::vector<Vec3> vectors(indices.size());
  std::ranges::transform(indices, vectors.begin(),
                         [&](const Miller& hkl) { return crystal.reciprocal(hkl); });
  return StructureFactors(crystal, vectors, {}).of(model.atoms);
}

}  // namespace

std::vector<Atom> random_atoms(const UnitCell& crystal, int count, uint64_t seed) {
  Random random(seed);
  std::vector<Atom> atoms;
  for (int n = 0; n < count; ++n) {
    const Vec3 fractional{random.uniform(-1, 2), random.uniform(-1, 2), random.uniform(-1, 2)};
    // Compilers evaluate a call's arguments in different orders.
    const double b_iso = random.uniform(6, 50), occupancy = random.uniform(0.3, 1);
    Atom& atom = atoms.emplace_back(crystal.axes() * fractional,
                                    std::array{1, 6, 6, 7, 8, 16, 30}[n % 7], occupancy, b_iso);
    if (n % 4 != 0) continue;
    const Mat3 turn = random.orientation(), own{{{{-0.5, 0, 0}, {0, -0.1, 0}, {0, 0, 0.6}}}};
    atom.anisotropy = turn * own * turn.transposed() * atom.b_iso;
  }
  return atoms;
}

Complex direct_factor(std::span<const Atom> atoms, const UnitCell& crystal, const Miller& hkl,
                      Probe probe) {
  const Vec3 h{1.0 * hkl.h, 1.0 * hkl.k, 1.0 * hkl.l};
  Complex sum;
  for (const Operation& op : crystal.group().operations()) {
    const Vec3 s = crystal.axes().inverse().transposed() * (op.rotation.transposed() * h);
    for (const Atom& atom : atoms) {
      const FormFactor form = probe == Probe::x_ray ? xray_form_factor(atom.element)
                                                    : electron_form_factor(atom.element);
      const double exponent = atom.b_iso * s.dot(s) + s.dot(atom.anisotropy.value_or(Mat3()) * s);
      sum += std::polar(atom.occupancy * form.at(s.dot(s)) * std::exp(-exponent / 4),
                        2 * kPi * (s.dot(atom.position) + h.dot(op.translation)));
    }
  }
  return sum;
}

SimulatedStructure make_structure(const std::string& group_name, const StructureOptions& options,
                                  double d_min) {
  const SpaceGroup own = group(group_name);
  return {options, cell_for(own, 20000), own, d_min, 25, Probe::x_ray};
}

MergedData measure(const SimulatedStructure& structure) { return structure.measured(1500, 100, 1); }

MergedData data_of(const Model& model, double d_min) {
  MergedData data{model.group.value_or(SpaceGroup()), model.cell.value_or(Cell())};
  const std::vector<Miller> indices =
      data.group.unique_reflections(data.cell, 0, 1 / square(d_min));
  const std::vector<Complex> factors = factors_of(model, indices);
  for (size_t i = 0; i < indices.size(); ++i) {
    const double intensity = std::norm(factors[i]);
    data.reflections.push_back(
        {.hkl = indices[i], .intensity = {intensity, 10 + 0.02 * intensity}, .free_flag = -1});
  }
  add_amplitudes(data);
  add_free_flags(data);
  return data;
}

Model standard_protein(const std::string& group_name, int atoms) {
  Model model = make_structure(group_name, {atoms}, 6).truth;
  const auto is_unusual = [](const Residue& r) { return r.name == "NLE" || r.name == "ORN"; };
  model = model.only([&](size_t a) {
    const std::string& name = model.atoms[a].name;
    return !is_unusual(model.residue_of(model.atoms[a])) || name.size() == 1 || name[1] < 'C';
  });
  for (Residue& residue : model.residues) {
    if (is_unusual(residue)) residue.name = "ALA";
  }
  return model;
}

Model shaken(Model model, double rmsd) {
  Random random(7);
  for (Atom& atom : model.atoms) {
    atom.position += random.normal_vector() * (rmsd / std::numbers::sqrt3);
    atom.b_iso = 25;
    atom.anisotropy.reset();
  }
  return model;
}

double amplitude_correlation(const Model& model, const Model& truth) {
  const auto indices = truth.group.value_or(SpaceGroup())
                           .unique_reflections(truth.cell.value_or(Cell()), 1 / 25.0, 1 / 9.0);
  const std::vector<Complex> found = factors_of(model, indices),
                             expected = factors_of(truth, indices);
  Correlation cc;
  for (size_t i = 0; i < indices.size(); ++i) cc.add(std::abs(found[i]), std::abs(expected[i]));
  return cc.value();
}

}  // namespace harker::test
