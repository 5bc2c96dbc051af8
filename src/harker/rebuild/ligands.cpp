#include "harker/rebuild/ligands.h"

#include <fmt/core.h>

#include "harker/core/small_system.h"
#include "harker/model/validation.h"
#include "harker/rebuild/further_poses.h"
#include "harker/rebuild/ligand_search.h"
#include "harker/rebuild/side_chains.h"
#include "harker/restraints/conformers.h"

namespace harker {
namespace {

// Maps are sampled this finely, in points to d_min, since poses are scored by interpolation.
constexpr double kLigandSampling = 4;
// In angstroms: a water or side chain this near to a pose's atom makes way for it.
constexpr double kDisplacedWater = 2.3, kDisplacedSideChain = 2.2;
// The mask of the real-space correlation, in angstroms about each atom.
constexpr double kEnvelope = 1.9;

// A pose is accepted if its omit map has its shape, and is high enough at nearly all its atoms. The
// best poses in crystals without the ligand mostly correlate by 0.45 to 0.62.
constexpr double kMinCc = 0.66, kMinMeanSigmas = 2.2, kMinSupported = 0.8;
// When the omit map is fitted with the pose and the atoms that it would displace together, the pose
// must get this part of their factor. They have been refined into that density, and it has not.
constexpr double kMinOverRivals = 0.6;
// An atom is supported where the map has this part of what the pose predicts there.
constexpr double kSupportedPart = 0.4;

// The structure factors of atoms on the scale of the target's maps.
std::vector<Complex> scaled_factors(std::span<const Atom> atoms, const RefinementTarget& target) {
  const Observed& observed = target.observed();
  std::vector<Complex> factors =
      StructureFactors(observed.crystal, observed.vectors(), target.options().scattering).of(atoms);
  for (size_t i = 0; i < factors.size(); ++i) factors[i] *= target.parts(i).scale;
  return factors;
}

// 2 (mFo - DFc), which has missing atoms at about their full height.
std::vector<Complex> unexplained_terms(const RefinementTarget& target) {
  MapCoefficients terms = target.map_coefficients(RefinementTarget::Reflections::working);
  for (size_t i = 0; i < terms.best.size(); ++i) terms.best[i] -= terms.model[i];
  return std::move(terms.best);
}

// The atoms that a pose displaces: waters, and whole side chains.
std::vector<bool> displaced_by(std::span<const Vec3> pose, const Model& model,
                               const UnitCell& crystal) {
  const CrystalAtoms around(model.positions(), crystal);
  std::vector<bool> is_displaced(model.atoms.size());
  for (const Vec3& position : pose) {
    around.for_each_near(position, kDisplacedWater, [&](const CrystalAtoms::Image& image) {
      const Atom& atom = model.atoms[image.atom];
      if (model.residue_of(atom).kind == Residue::Kind::water) is_displaced[image.atom] = true;
      if (!is_flexible(model, atom) || image.distance > kDisplacedSideChain) return;
      for (const Atom& other : model.atoms_of(atom.residue)) {
        if (is_flexible(model, other) && other.altloc == atom.altloc) {
          is_displaced[model.index_of(other)] = true;
        }
      }
    });
  }
  return is_displaced;
}

// The waters, and the side chains that the difference map says are in the wrong place: refinement
// draws both into the density of a ligand that the model lacks.
std::vector<Atom> stand_ins(const Model& model, const Grid3& unexplained, double noise) {
  // In sigmas.
  constexpr double kHole = -3;
  std::vector<Atom> atoms;
  for (size_t r = 0; r < model.residues.size(); ++r) {
    const auto own = model.atoms_of(r);
    const bool is_water = model.residues[r].kind == Residue::Kind::water;
    const bool is_misplaced = std::ranges::any_of(own, [&](const Atom& atom) {
      return is_flexible(model, atom) && unexplained.interpolated(atom.position) < kHole * noise;
    });
    std::ranges::copy_if(own, std::back_inserter(atoms), [&](const Atom& atom) {
      return is_water || (is_misplaced && is_flexible(model, atom));
    });
  }
  return atoms;
}

// The maps of the model without what the poses displace. No ligand has been in it.
struct OmitMaps {
  std::shared_ptr<const std::vector<Complex>> terms;
  Grid3 unexplained, solvent, omitted;
  double noise;
};

class LigandFitter {
 public:
  LigandFitter(Refiner& refiner, const Monomer& monomer)
      : refiner_(refiner),
        monomer_(monomer),
        ligand_(monomer),
        map_of_(refiner.target().observed(), kLigandSampling) {}

  std::vector<LigandPose> run() {
    std::vector<Conformation> found = candidates();
    if (found.empty()) return {{.name = monomer_.name, .reason = "the difference map has no peak"}};
    const OmitMaps maps = omit_maps(found);
    std::vector<Vec3> taken;
    std::vector<LigandPose> poses;
    {
      const LigandSearch search(ligand_, maps.unexplained, maps.noise, refiner_.model(),
                                refiner_.crystal());
      for (Conformation& pose : found) pose = search.near(pose);
    }
    std::ranges::stable_sort(found, std::greater(), &Conformation::score);
    for (const Conformation& pose : found) {
      if (gap_between(pose.positions, taken, refiner_.crystal()) < kDisplacedWater) continue;
      poses.push_back(judged(pose, maps));
      taken.insert(taken.end(), pose.positions.begin(), pose.positions.end());
    }
    reject_doubtful_further_poses(poses, refiner_.model(), refiner_.crystal());
    for (LigandPose& pose : poses) {
      if (pose.is_accepted) build(pose, maps);
    }
    std::ranges::stable_partition(poses, &LigandPose::is_accepted);
    return poses;
  }

 private:
  std::vector<Conformation> candidates() {
    const RefinementTarget& target = refiner_.target();
    const Model& model = refiner_.model();
    std::vector<Complex> terms = unexplained_terms(target);
    const Grid3 unexplained = map_of_(terms);
    const double noise = unexplained.root_mean_square();
    const std::vector<Complex> more = scaled_factors(stand_ins(model, unexplained, noise), target);
    for (size_t i = 0; i < terms.size(); ++i) terms[i] += more[i];
    const Grid3 map = map_of_(std::move(terms));
    // Each chain may bind a copy or two.
    const size_t count =
        std::min<size_t>(3 + 2 * (std::ranges::max(chain_bodies(model, 20)) + 1), 40);
    return LigandSearch(ligand_, map, noise, model, refiner_.crystal()).anywhere(count);
  }

  OmitMaps omit_maps(const std::vector<Conformation>& poses) {
    std::vector<Vec3> all;
    for (const Conformation& pose : poses) {
      all.insert(all.end(), pose.positions.begin(), pose.positions.end());
    }
    const Model& model = refiner_.model();
    const std::vector<bool> is_omitted = displaced_by(all, model, refiner_.crystal());
    const RefinementTarget& target = refiner_.target_without(is_omitted);
    const Model omitted = model.only([&](size_t a) { return is_omitted[a]; });
    auto terms = std::make_shared<const std::vector<Complex>>(unexplained_terms(target));
    std::vector<Complex> solvent(terms->size());
    for (size_t i = 0; i < solvent.size(); ++i) solvent[i] = target.parts(i).solvent;
    OmitMaps maps{terms, map_of_(*terms), map_of_(std::move(solvent)),
                  map_of_(scaled_factors(omitted.atoms, target)), 0};
    maps.noise = maps.unexplained.root_mean_square();
    return maps;
  }

  // The mean B of the atoms about a pose, which a ligand's is near if its occupancy is right.
  double b_around(const Conformation& pose) const {
    constexpr double kShell = 5, kLooser = 1.1;
    const Model& model = refiner_.model();
    const CrystalAtoms around(model.positions(), refiner_.crystal());
    std::vector<double> values;
    for (const Vec3& position : pose.positions) {
      around.for_each_near(position, kShell, [&](const CrystalAtoms::Image& image) {
        values.push_back(model.atoms[image.atom].b_iso);
      });
    }
    return kLooser * (values.empty() ? model.atoms.front().b_iso : median(std::move(values)));
  }

  // Where a ligand is, the bulk solvent is not. So the solvent is put back into the omit map, as in
  // a polder map (Liebschner et al. 2017, Acta Cryst. D73, 148), and the pose must correlate with
  // both. In the fits of its occupancy the solvent is a term.
  LigandPose judged(const Conformation& fitted, const OmitMaps& maps) {
    LigandPose pose{.name = monomer_.name,
                    .b_iso = b_around(fitted),
                    .atoms = monomer_atoms(monomer_, fitted.positions),
                    .omit_map = maps.terms};
    for (Atom& atom : pose.atoms) atom.b_iso = pose.b_iso;
    const Grid3 own = map_of_(scaled_factors(pose.atoms, refiner_.target()));
    std::set<GridPoint> points;
    for (const Vec3& position : fitted.positions) {
      own.layout().for_each_near(position, kEnvelope, [&](const GridPoint& p, double r2) {
        if (r2 < square(kEnvelope)) points.insert(p);
      });
    }
    Correlation with_omit, with_polder;
    SmallSystem<3> alone;
    SmallSystem<4> with_rivals;
    for (const GridPoint& p : points) {
      const double height = maps.unexplained.at(p), solvent = maps.solvent.at(p);
      with_omit.add(own.at(p), height);
      with_polder.add(own.at(p), height + solvent);
      alone.add({own.at(p), solvent, 1}, height, 1);
      with_rivals.add({own.at(p), maps.omitted.at(p), solvent, 1}, height, 1);
    }
    // These hold the terms that the envelope may have nothing of.
    alone.restrain(1, 0, 1 / maps.noise);
    for (const size_t term : {1, 2}) with_rivals.restrain(term, 0, 1 / maps.noise);
    const auto [occupancy, by_solvent, level] = alone.solve();
    const auto shared = with_rivals.solve();
    pose.real_space_cc = std::min(with_omit.value(), with_polder.value());
    pose.occupancy = std::clamp(occupancy, 0.0, 1.0);
    pose.omit_sigmas = 0;
    double supported = 0;
    const auto count = static_cast<double>(pose.atoms.size());
    for (const Vec3& position : fitted.positions) {
      const double height = maps.unexplained.interpolated(position);
      const double above = height - level - by_solvent * maps.solvent.interpolated(position);
      pose.omit_sigmas += height / (maps.noise * count);
      supported += above > kSupportedPart * occupancy * own.interpolated(position) ? 1 / count : 0;
    }
    if (!(pose.real_space_cc >= kMinCc)) {
      pose.reason = fmt::format("its correlation with the omit map is {:.2f}, under {}",
                                pose.real_space_cc, kMinCc);
    } else if (pose.omit_sigmas < kMinMeanSigmas) {
      pose.reason = fmt::format("the omit map is only {:.1f} sigma at its atoms", pose.omit_sigmas);
    } else if (supported < kMinSupported) {
      pose.reason =
          fmt::format("{:.0f}% of its atoms lie outside the omit map", 100 * (1 - supported));
    } else if (shared[0] < kMinOverRivals * std::min(shared[1], 1.0)) {
      pose.reason = "the waters or side chains in its place explain the omit map better";
    }
    pose.is_accepted = pose.reason.empty();
    return pose;
  }

  // Adds the pose to the model. Waters in its way go, and side chains take their best other
  // rotamer.
  void build(LigandPose& pose, const OmitMaps& maps) {
    // Its occupancy is refined only if it starts under 1.
    constexpr double kLeastOccupancy = 0.2, kMostOccupancy = 0.9, kNearest = 3;
    const std::vector<Vec3> positions = Model{pose.atoms}.positions();
    std::vector<bool> is_displaced = displaced_by(positions, refiner_.model(), refiner_.crystal());
    for (Atom& atom : pose.atoms) {
      atom.occupancy = std::clamp(pose.occupancy, kLeastOccupancy, kMostOccupancy);
    }
    const Topology& topology = refiner_.topology();
    refiner_.change([&](Model& model) {
      const CrystalAtoms before(model.positions(), refiner_.crystal());
      const auto nearest = before.nearest(positions.front(), 20, [](uint32_t) { return true; });
      const std::string chain = model.residue_of(model.atoms[nearest ? nearest->atom : 0]).chain;
      model.add_residue(chain, monomer_.name, Residue::Kind::ligand, pose.atoms);
      pose.residue = model.residues.back().label();
      const CrystalAtoms around(model.positions(), refiner_.crystal());
      const auto score = [&](uint32_t a, const Vec3& position) {
        double sum = std::min(maps.unexplained.interpolated(position) / maps.noise, 3.0);
        around.for_each_near(position, kNearest, [&](const CrystalAtoms::Image& image) {
          const Atom& other = model.atoms[image.atom];
          if (other.residue != model.atoms[a].residue &&
              model.residue_of(other).kind != Residue::Kind::water) {
            sum -= 5 * (kNearest - image.distance);
          }
        });
        return sum;
      };
      for (uint32_t a = 0, last = UINT32_MAX; a < is_displaced.size(); ++a) {
        const uint32_t r = model.atoms[a].residue;
        if (!is_displaced[a] || model.residues[r].kind == Residue::Kind::water) continue;
        is_displaced[a] = false;
        if (std::exchange(last, r) != r && set_best_rotamer(model, r, topology, score)) {
          pose.moved.push_back(model.residues[r].label());
        }
      }
    });
    is_displaced.resize(refiner_.model().atoms.size());
    refiner_.remove(is_displaced);
  }

  Refiner& refiner_;
  const Monomer& monomer_;
  FlexibleLigand ligand_;
  MapMaker map_of_;
};

}  // namespace

std::optional<std::string> why_unfit_for_search(const Monomer& monomer) {
  // Fewer atoms have no shape to tell them from waters by, and more have too many torsions.
  constexpr size_t kMinAtoms = 4, kMaxAtoms = 150;
  if (monomer.atoms.size() < kMinAtoms || monomer.atoms.size() > kMaxAtoms) {
    return fmt::format("it has {} atoms other than hydrogen, where the search takes {} to {}",
                       monomer.atoms.size(), kMinAtoms, kMaxAtoms);
  }
  if (std::ranges::count(monomer.bonds_from(0), Monomer::kUnconnected) > 0) {
    return "its atoms are not all bonded into one molecule";
  }
  if (ideal_conformers(monomer).empty()) return "no conformer satisfies its restraints";
  return std::nullopt;
}

std::vector<LigandPose> fit_ligands(Refiner& refiner, std::span<const std::string> names) {
  constexpr size_t kRejectedListed = 3;
  // The largest goes first, since a small ligand would fit a part of its density.
  std::vector<const Monomer*> monomers;
  monomers.reserve(names.size());
  for (const std::string& name : names) monomers.push_back(&refiner.library().at(name));
  std::ranges::stable_sort(monomers, std::greater(),
                           [](const Monomer* m) { return m->atoms.size(); });
  std::vector<LigandPose> all;
  for (const Monomer* monomer : monomers) {
    std::vector<LigandPose> poses = LigandFitter(refiner, *monomer).run();
    const auto accepted =
        static_cast<size_t>(std::ranges::count_if(poses, &LigandPose::is_accepted));
    poses.resize(std::min(poses.size(), accepted + kRejectedListed));
    std::ranges::move(poses, std::back_inserter(all));
  }
  return all;
}

}  // namespace harker
