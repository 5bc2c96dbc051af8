#include "harker/rebuild/finish.h"

#include "harker/rebuild/side_chains.h"
#include "harker/rebuild/waters.h"
#include "harker/restraints/ncs.h"

namespace harker {
namespace {

// The gains in log-posterior for each reflection at which the model is ready to be rebuilt, and
// done.
constexpr double kRoughGain = 0.02, kFinalGain = 0.003;
constexpr int kEvaluations = 6, kMaxRoughCycles = 8, kMaxFinalCycles = 4, kMaxRounds = 5;

size_t count_waters(const Model& model) {
  return std::ranges::count(model.residues, Residue::Kind::water, &Residue::kind);
}

class Finisher {
 public:
  Finisher(Refiner& refiner, const FinishRequest& request, const Progress& progress)
      : refiner_(refiner), request_(request), progress_(progress) {}

  Finishing run() {
    converge(kMaxRoughCycles, kRoughGain);
    refiner_.choose_adp_model();
    for (int round = 0; round < kMaxRounds && rebuild(round); ++round) converge(1, 0);
    if (!request_.ligands.empty()) {
      converge(1, 0);
      summary_.ligands = fit_ligands(refiner_, request_.ligands);
      if (std::ranges::any_of(summary_.ligands, &LigandPose::is_accepted)) {
        for (int round = 0; round < 2; ++round) {
          converge(2, 0);
          rebuild(round);
        }
      }
    }
    converge(kMaxFinalCycles, kFinalGain);
    if (request_.builds_waters) refiner_.remove(doubtful_waters(refiner_));
    return std::move(summary_);
  }

 private:
  void converge(int max_cycles, double min_gain) {
    // The progress cannot be known, and nears its end as the cycles pass their usual number.
    constexpr double kUsualCycles = 12;
    for (int cycle = 0; cycle < max_cycles; ++cycle) {
      const double gain = refiner_.cycle(kEvaluations);
      ++summary_.cycles;
      if (progress_) progress_(std::tanh(static_cast<double>(summary_.cycles) / kUsualCycles));
      if (gain < min_gain) return;
    }
  }

  // Returns whether enough has changed to be worth another round.
  bool rebuild(int round) {
    constexpr int kRebuildingRounds = 2;
    const bool moves_atoms = request_.rebuilds && round < kRebuildingRounds;
    if (!moves_atoms && !request_.builds_waters) return false;
    const WorkingMaps maps = WorkingMaps::of(refiner_.target());
    std::vector<bool> is_removed(refiner_.model().atoms.size());
    if (request_.builds_waters) is_removed = doubtful_waters(refiner_);
    size_t moved = 0, added = 0;
    const auto note = [&](std::vector<std::string>& all, const std::vector<std::string>& labels) {
      moved += labels.size();
      for (const std::string& label : labels) {
        if (std::ranges::count(all, label) == 0) all.push_back(label);
      }
    };
    const Topology& topology = refiner_.topology();
    refiner_.change([&](Model& model) {
      if (moves_atoms) {
        note(summary_.flips, flip_peptides(model, topology, maps));
        note(summary_.rotamers, improve_rotamers(model, topology, refiner_.crystal(), maps));
      }
      if (request_.builds_waters) added = add_waters(model, refiner_.crystal(), maps);
    });
    const auto removed = static_cast<size_t>(std::ranges::count(is_removed, true));
    is_removed.resize(refiner_.model().atoms.size());
    refiner_.remove(is_removed);
    return moved > 0 || added > removed + count_waters(refiner_.model()) / 50;
  }

  Refiner& refiner_;
  const FinishRequest& request_;
  const Progress& progress_;
  Finishing summary_;
};

// Puts the waters last, chain by chain. Returns the new index of each residue.
std::vector<uint32_t> sort_waters_last(Model& model) {
  std::vector<uint32_t> order(model.residues.size()), places(order.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t r) {
    const Residue& residue = model.residues[r];
    return residue.kind == Residue::Kind::water ? "+" + residue.chain : "";
  });
  const std::vector<Residue> residues = model.residues;
  for (uint32_t n = 0; n < order.size(); ++n) {
    places[order[n]] = n;
    model.residues[n] = residues[order[n]];
  }
  for (Atom& atom : model.atoms) atom.residue = places[atom.residue];
  std::ranges::stable_sort(model.atoms, {}, &Atom::residue);
  return places;
}

// An accepted pose takes the positions, occupancy and B that refinement gave it.
void update_poses(const Model& model, std::vector<LigandPose>& poses) {
  for (LigandPose& pose : poses) {
    const auto found = std::ranges::find(model.residues, pose.residue, &Residue::label);
    if (!pose.is_accepted || found == model.residues.end()) continue;
    const auto atoms = model.atoms_of(found - model.residues.begin());
    pose.atoms.assign(atoms.begin(), atoms.end());
    pose.occupancy = atoms.front().occupancy;
    pose.b_iso = 0;
    for (const Atom& atom : atoms) pose.b_iso += atom.b_iso / static_cast<double>(atoms.size());
  }
}

}  // namespace

FinishedModel finish_model(Model model, const Observed& observed, TargetOptions options,
                           const FinishRequest& request, const Progress& progress) {
  const size_t links = add_evident_links(model, observed.crystal, request.library);
  options.allows_twin = request.allows_twin;
  Refiner refiner(model, observed, options, request.library);
  Finishing summary = Finisher(refiner, request, progress).run();
  const RefinementTarget& target = refiner.target();
  const Model& refined = refiner.model();
  summary.geometry = check_geometry(refined, refiner.topology(), observed.crystal);
  summary.adp_model = refiner.options().adp_model;
  summary.tls_groups = refiner.tls_groups();
  summary.twin_domains = target.twin().domains();
  summary.ncs_groups = ncs_groups(refined);
  summary.weight = 1 / refiner.options().geometry_weight;
  summary.is_on_intensities = options.has_intensities;
  summary.wavelength = options.scattering.probe == Probe::x_ray ? options.wavelength : 0;
  summary.waters_given = count_waters(model);
  summary.waters = count_waters(refined);
  summary.links_added = links;
  for (const uint32_t r : refiner.topology().undescribed) {
    summary.undescribed.push_back(refined.residues[r].label());
  }
  update_poses(refined, summary.ligands);
  Model whole = with_given_hydrogens(refined, refiner.topology(), model);
  const std::vector<uint32_t> places = sort_waters_last(whole);
  for (ResidueFlag& flag : summary.geometry.flags) flag.residue = places[flag.residue];
  return {std::move(whole), target.agreement(),
          target.map_coefficients(RefinementTarget::Reflections::all), std::move(summary)};
}

}  // namespace harker
