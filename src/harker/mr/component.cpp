#include "harker/mr/component.h"

#include "harker/core/principal_axes.h"
#include "harker/core/statistics.h"
#include "harker/model/atom_pairs.h"
#include "harker/mr/search_model.h"

namespace harker {
namespace {

bool is_main_chain(const Atom& atom) {
  return atom.name == "N" || atom.name == "CA" || atom.name == "C" || atom.name == "O" ||
         atom.name == "CB";
}

// Homologues differ most at the surface and in the side chains, so those get higher B factors.
std::vector<Atom> weighted_atoms(const Model& model, double identity) {
  // In square angstroms: what a fully exposed atom gets at any identity, and what it and a
  // side-chain atom get for each unit of 1 - identity.
  constexpr double kSurfaceB = 40, kDivergentSurfaceB = 240, kDivergentSideChainB = 20;
  std::vector<Atom> atoms = model.atoms;
  // An atom is buried if it has as many neighbours within 8 A as the most crowded fifth have.
  const std::vector<int> neighbors = neighbor_counts(model.positions(), 8);
  const double buried = quantile({neighbors.begin(), neighbors.end()}, 0.8) + 1;
  for (size_t a = 0; a < atoms.size(); ++a) {
    const double exposure = std::max(1 - neighbors[a] / buried, 0.0);
    atoms[a].b_iso += (kSurfaceB + kDivergentSurfaceB * (1 - identity)) * square(exposure);
    if (model.residue_of(atoms[a]).name.size() == 3 && !is_main_chain(atoms[a])) {
      atoms[a].b_iso += kDivergentSideChainB * (1 - identity);
    }
  }
  return atoms;
}

}  // namespace

Component::Component(const Model& given, double identity, const Scattering& scattering,
                     std::span<const Model> ensemble)
    : volume(molecular_volume(given)),
      rmsd(expected_rmsd(given, identity)),
      identity_(identity),
      scattering_(scattering) {
  const Vec3 centre = given.centre();
  Mat3 moments;
  for (const Atom& atom : given.atoms) {
    moments = moments + outer(atom.position - centre, atom.position - centre);
  }
  const PrincipalAxes principal =
      principal_axes(moments * (1 / static_cast<double>(given.atoms.size())));
  spread = principal.values;
  given_pose = {nearest_rotation(principal.axes.transposed()), centre};
  model = given.moved(given_pose.inverse());
  finest_resolution = MolecularTransform::finest_resolution(model.atoms);
  for (const Model& member : ensemble) ensemble_.push_back(member.moved(given_pose.inverse()));
  for (const Atom& atom : model.atoms) {
    const bool stands_for_residue =
        atom.name == "CA" || atom.name == "P" || atom.name == "C4'" || atom.name == "C2";
    if (stands_for_residue && model.residue_of(atom).kind == Residue::Kind::polymer) {
      trace.push_back(atom.position);
    }
  }
  // A ligand or a short peptide is packed atom by atom.
  if (trace.size() < 10) trace = model.positions();
}

void Component::prepare(double d_min) {
  if (transform_ && transform_->d_min() <= d_min) return;
  transform_.reset();
  // In the mean of an ensemble, what its members disagree on fades away.
  std::vector<Atom> atoms = weighted_atoms(model, identity_);
  for (const Model& member : ensemble_) {
    std::ranges::move(weighted_atoms(member, identity_), std::back_inserter(atoms));
  }
  for (Atom& atom : atoms) atom.occupancy /= static_cast<double>(ensemble_.size() + 1);
  transform_ = std::make_shared<const MolecularTransform>(std::move(atoms), d_min, scattering_);
}

}  // namespace harker
