#include "harker/model/refine_atoms.h"

#include <numeric>

#include "harker/core/minimise.h"
#include "harker/model/atom_pairs.h"
#include "harker/model/shape_restraints.h"

namespace harker {
namespace {

// The bulk solvent, scale and sigma-A are updated between cycles.
constexpr int kMaxCycles = 15, kEvaluationsPerCycle = 6;
// The gains in LLG per reflection below which a cycle, and the whole refinement, end.
constexpr double kMinStepGain = 2e-4, kMinCycleGain = 2e-3;
// In A^2: B stays positive in every direction, and within what the PDB format's columns hold.
constexpr double kMinB = 0.5, kMaxB = 999;
// In angstroms: longer than any bond of hydrogen to C, N, O or S.
constexpr double kMaxRidingDistance = 1.4;

// An atom that starts below the limit may stay there.
double lowest_b_iso(const Atom& atom) {
  return std::min(atom.b_iso, atom.b_iso - min_principal_b(atom) + kMinB);
}

// Every atom moves with a site: its own, or for a hydrogen that of the atom which carries it.
struct Sites {
  explicit Sites(const Model& model) : of_atom(model.atoms.size()) {
    std::vector<size_t> carrier(model.atoms.size());
    std::iota(carrier.begin(), carrier.end(), 0);
    for (const ClosePair& pair : close_pairs(model.positions(), kMaxRidingDistance)) {
      const Atom &a = model.atoms[pair.first], &b = model.atoms[pair.second];
      if (a.is_hydrogen() == b.is_hydrogen() || !a.coexists_with(b)) continue;
      a.is_hydrogen() ? carrier[pair.first] = pair.second : carrier[pair.second] = pair.first;
    }
    for (size_t a = 0; a < carrier.size(); ++a) {
      if (carrier[a] != a) continue;
      of_atom[a] = atoms.size();
      atoms.push_back(model.atoms[a]);
    }
    for (size_t a = 0; a < carrier.size(); ++a) of_atom[a] = of_atom[carrier[a]];
  }

  std::vector<Atom> atoms;
  std::vector<size_t> of_atom;
};

class AtomRefinement {
 public:
  AtomRefinement(const Model& model, ModelFit& fit, double weight)
      : weight_(weight),
        start_(model.atoms),
        sites_(model),
        restraints_(sites_.atoms),
        fit_(fit),
        x_(restraints_.start()),
        atoms_(start_) {
    for (const Atom& atom : start_) min_b_.push_back(lowest_b_iso(atom));
  }

  /// Returns the gain in LLG per reflection, less the change in the restraints.
  double cycle() {
    const auto curvatures = fit_.curvatures(atoms_);
    std::vector<double> diagonal(x_.size());
    for (size_t a = 0; a < atoms_.size(); ++a) {
      double* own = &diagonal[kPerSite * sites_.of_atom[a]];
      for (int i = 0; i < 3; ++i) own[i] += weight_ * curvatures[a].position;
      own[3] += weight_ * curvatures[a].b_iso * square(atoms_[a].b_iso + kBOffset);
    }
    std::optional<double> first;
    const auto evaluate = [&](std::span<const double> x, std::span<double> gradient) {
      const double value = loss(x, gradient);
      if (!first) first = value;
      return value;
    };
    const auto precondition = restraints_.solver(x_, diagonal);
    const auto count = static_cast<double>(fit_.observed().rows.size());
    const double last =
        minimise({evaluate, precondition, kEvaluationsPerCycle, kMinStepGain * count}, x_);
    place(x_);
    fit_.settle(atoms_);
    return (first.value_or(last) - last) / count;
  }

  RefinedAtoms result(Model model) const {
    double sum = 0;
    for (size_t a = 0; a < atoms_.size(); ++a) {
      sum += (atoms_[a].position - start_[a].position).length_squared();
    }
    model.atoms = atoms_;
    return {std::move(model), std::sqrt(sum / static_cast<double>(atoms_.size())),
            restraints_.bond_change(x_)};
  }

 private:
  void place(std::span<const double> x) {
    parallel_each(atoms_.size(), 512, [&](size_t a) {
      const size_t first = kPerSite * sites_.of_atom[a];
      const auto change = [&](size_t i) { return x[first + i] - restraints_.start()[first + i]; };
      atoms_[a].position = start_[a].position + Vec3{change(0), change(1), change(2)};
      const double b = (start_[a].b_iso + kBOffset) * std::exp(change(3)) - kBOffset;
      atoms_[a].b_iso = std::max(std::min(b, kMaxB), min_b_[a]);
    });
  }

  double loss(std::span<const double> x, std::span<double> gradient) {
    place(x);
    std::vector<AtomGradient> gradients;
    double data = 0, prior = 0;
    side_by_side({[&] { data = fit_.loss(atoms_, gradients); },
                  [&] { prior = restraints_.loss(x, gradient); }});
    for (size_t a = 0; a < atoms_.size(); ++a) {
      double* own = &gradient[kPerSite * sites_.of_atom[a]];
      for (int i = 0; i < 3; ++i) own[i] += weight_ * gradients[a].position[i];
      const bool is_held =
          gradients[a].b_iso > 0 ? atoms_[a].b_iso <= min_b_[a] : atoms_[a].b_iso >= kMaxB;
      if (!is_held) own[3] += weight_ * gradients[a].b_iso * (atoms_[a].b_iso + kBOffset);
    }
    return weight_ * data + prior;
  }

  /// The factor on the likelihood.
  double weight_;
  std::vector<Atom> start_;
  Sites sites_;
  ShapeRestraints restraints_;
  ModelFit& fit_;
  std::vector<double> x_, min_b_;
  std::vector<Atom> atoms_;
};

}  // namespace

RefinedAtoms refine_atoms(Model model, ModelFit& fit, const Progress& progress) {
  // The atoms take over the overall B, since the restraints work on ratios of B factors.
  const double missing = fit.scale().missing_b(fit.observed().rows);
  if (std::abs(missing) > 1) {
    for (Atom& atom : model.atoms) atom.b_iso = std::max(atom.b_iso + missing, lowest_b_iso(atom));
    fit.settle(model.atoms);
  }
  // A model that hardly correlates with the data has so weak a likelihood that it would never move.
  constexpr double kPoorCorrelation = 0.2, kWeightIfPoor = 6;
  AtomRefinement refinement(model, fit,
                            fit.agreement().cc_work < kPoorCorrelation ? kWeightIfPoor : 1);
  for (int cycle = 1; cycle <= kMaxCycles; ++cycle) {
    const double gain = refinement.cycle();
    if (progress) progress(1.0 * cycle / kMaxCycles);
    if (gain < kMinCycleGain) break;
  }
  return refinement.result(std::move(model));
}

}  // namespace harker
