#include <fmt/format.h>
#include <fmt/ranges.h>

#include <gemmi/elem.hpp>

#include "harker/formats/models/small_molecule_files.h"

namespace harker {
namespace {

// LATT implies the centring, and a centre of symmetry at the origin, so SYMM leaves those out.
std::string latt_and_symm(const UnitCell& crystal) {
  const SpaceGroup& group = crystal.group();
  std::vector<Operation> operations = group.operations();
  const bool has_centre = std::ranges::any_of(operations, [](const Operation& op) {
    return Operation{op.rotation * -1, op.translation}.is_identity();
  });
  operations.resize(crystal.operations().size());
  const auto lattice = static_cast<int>(std::string_view("PIRFABC").find(group.centring())) + 1;
  std::string text = fmt::format("LATT {}\n", has_centre ? lattice : -lattice);
  for (const Operation& op : operations) {
    if (op.is_identity() || (has_centre && op.rotation.determinant() < 0)) continue;
    text += "SYMM " + op.text() + "\n";
  }
  return text;
}

// SHELX knows no electrons, and takes four Gaussians and a constant: the flattest of five is that.
std::string electron_sfac(int element) {
  constexpr double kMiddleS2 = 0.5;
  const FormFactor form = electron_form_factor(element);
  const auto flattest = static_cast<size_t>(std::ranges::min_element(form.b) - form.b.begin());
  std::string text = "SFAC " + element_symbol(element);
  for (size_t i = 0; i < form.a.size(); ++i) {
    if (i != flattest) text += fmt::format(" {:.4f} {:.3f}", form.a[i], form.b[i]);
  }
  return text + fmt::format(" =\n  {:.4f} 0 0 0 {:.2f} {:.3f}\n",
                            form.a[flattest] * std::exp(-form.b[flattest] * kMiddleS2 / 4),
                            covalent_radius(element), gemmi::Element(element).weight());
}

// From TITL to UNIT. The contents are those of the whole cell.
std::string shelx_header(const UnitCell& crystal, double wavelength, Probe probe,
                         const std::map<int, double>& contents, int formula_units) {
  std::string text =
      fmt::format("TITL Harker in {}\nCELL {:.5f} {:.4f}\nZERR {} 0 0 0 0 0 0\n{}",
                  crystal.group().name(), wavelength, fmt::join(crystal.cell().parameters(), " "),
                  formula_units, latt_and_symm(crystal));
  std::string symbols, dispersions, units;
  for (const auto& [element, count] : contents) {
    symbols += " " + element_symbol(element);
    units += fmt::format(" {:g}", std::round(100 * count) / 100);
    if (probe == Probe::electron) text += electron_sfac(element);
    if (probe == Probe::electron || !(wavelength > 0)) continue;
    const Dispersion own = dispersion_of(element, wavelength);
    dispersions +=
        fmt::format("DISP {} {:.4f} {:.4f}\n", element_symbol(element), own.real, own.imaginary);
  }
  if (probe != Probe::electron) text += "SFAC" + symbols + "\n";
  return text + dispersions + "UNIT" + units + "\n";
}

}  // namespace

std::array<double, 6> reciprocal_axis_u(const Atom& atom, const UnitCell& crystal) {
  const Mat3 b = Mat3::identity() * atom.b_iso + atom.anisotropy.value_or(Mat3());
  const Mat3 inverse = crystal.axes().inverse();
  const auto u = [&](int i, int j) {
    return inverse.rows[i].unit().dot(b * inverse.rows[j].unit()) / (8 * kPi * kPi);
  };
  return {u(0, 0), u(1, 1), u(2, 2), u(1, 2), u(0, 2), u(0, 1)};
}

std::string shelx_instructions(const MergedData& data, Probe probe) {
  constexpr double kVolumePerAtom = 18;  // A^3, hydrogens aside
  const double atoms = data.cell.volume() / kVolumePerAtom;
  const std::map<int, double> contents{{kHydrogen, std::ceil(atoms)},
                                       {kCarbon, std::ceil(0.75 * atoms)},
                                       {kNitrogen, std::ceil(0.1 * atoms)},
                                       {kOxygen, std::ceil(0.15 * atoms)}};
  return shelx_header(UnitCell(data.cell, data.group), data.wavelength, probe, contents,
                      static_cast<int>(data.group.operations().size())) +
         "REM SFAC and UNIT are a guess at an organic crystal: put in your own elements.\n" +
         (data.wavelength > 0 ? "" : "REM The wavelength in CELL was not known.\n") +
         "HKLF 4\nEND\n";
}

std::string shelx_result(const SolvedMolecule& solved, const MoleculeData& data, double hkl_scale) {
  const Molecule& molecule = solved.molecule;
  const MoleculeStatistics& s = solved.statistics;
  const std::map<int, double> contents = molecule.contents();
  std::string text = shelx_header(molecule.crystal, data.wavelength, data.probe, contents,
                                  molecule.formula_units());
  text += fmt::format("L.S. 10\nBOND\nLIST 4\nFMAP 2\nPLAN 20\nWGHT {:.4f}\n", s.weight);
  if (s.extinction > 0) text += fmt::format("EXTI {:.6g}\n", s.extinction);
  text += fmt::format("FVAR {:.5g}\n", s.scale * std::sqrt(hkl_scale));
  const Mat3 to_fractions = molecule.crystal.axes().inverse();
  // Ten is added to an occupancy to fix it, and a negative U is a multiple of the parent's.
  const auto begin_atom = [&](const Atom& atom) {
    const Vec3 p = to_fractions * atom.position;
    text += fmt::format("{:<5}{:2} {:9.6f} {:9.6f} {:9.6f} {:9.5f}", atom.name,
                        std::distance(contents.begin(), contents.find(atom.element)) + 1, p.x, p.y,
                        p.z, 10 + atom.occupancy);
  };
  const std::vector<Atom> atoms = molecule.all_atoms();
  for (size_t hydrogen = molecule.sites.size(); const Molecule::Site& site : molecule.sites) {
    begin_atom(site.atom);
    const auto u = reciprocal_axis_u(site.atom, molecule.crystal);
    text += site.atom.anisotropy ? fmt::format(" {:.5f} {:.5f} =\n     {:.5f}\n", u[0], u[1],
                                               fmt::join(std::span(u).subspan(2), " "))
                                 : fmt::format(" {:.5f}\n", u[0]);
    if (site.hydrogens.empty()) continue;
    text += fmt::format("AFIX {}\n", site.afix);
    for (size_t n = 0; n < site.hydrogens.size(); ++n) {
      begin_atom(atoms[hydrogen++]);
      text += fmt::format(" {:.1f}\n", -riding_b_ratio(site));
    }
    text += "AFIX 0\n";
  }
  return text + fmt::format("HKLF 4\nREM R1 = {:.4f} for {} Fo > 4sig(Fo)\nEND\n", s.r1, s.strong);
}

}  // namespace harker
