#include "harker/mr/component.h"

#include "harker/core/principal_axes.h"
#include "harker/mr/search_model.h"

namespace harker {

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
