#include "harker/model_refine/cycle.h"

#include "harker/restraints/ncs.h"

namespace harker {
namespace {

// In A^2: B stays positive, and within what the PDB format's columns hold.
constexpr double kLowestB = 1, kHighestB = 999;
// In angstroms: how far atoms may approach each other in a cycle before a contact is missed.
constexpr double kContactMargin = 0.6;
// The sigmas of one cycle's changes, which matter only where data and restraints say nothing: of a
// position in angstroms, of B as a part of itself, and of the logarithm of an occupancy.
constexpr double kShiftSigma = 0.5, kBChangeSigma = 0.7, kOccupancyChangeSigma = 0.5;
// The mean of (s.E s)^2 / s^4 over all directions, for a traceless tensor E of norm 1.
constexpr double kDeviatorCurvature = 2.0 / 15;

Vec3 vector_at(std::span<const double> x, size_t atom) {
  return {x[3 * atom], x[3 * atom + 1], x[3 * atom + 2]};
}

void set_vectors(std::span<const Vec3> vectors, std::span<double> x) {
  for (size_t a = 0; a < vectors.size(); ++a) {
    for (int i = 0; i < 3; ++i) x[3 * a + i] = vectors[a][i];
  }
}

}  // namespace

CycleFunction::CycleFunction(const Model& model, const Topology& topology,
                             std::span<const RidingHydrogen> hydrogens,
                             std::span<const TlsGroup> tls, RefinementTarget& target,
                             const CycleOptions& options)
    : target_(target),
      options_(options),
      hydrogens_(hydrogens),
      origins_(model.positions()),
      atoms_(with_hydrogens(model.atoms, hydrogens)),
      geometry_{&topology},
      special_(special_positions(model, target.observed().crystal)),
      occupancies_(occupancy_groups(model, topology, special_)),
      stride_(options.adp_model == AdpModel::anisotropic ? 6 : 1),
      first_adp_(3 * origins_.size()),
      first_tls_(first_adp_ + stride_ * origins_.size()),
      start_(first_adp_) {
  for (const Atom& atom : model.atoms) {
    start_.push_back(atom.b_iso);
    if (stride_ == 1) continue;
    std::ranges::copy(deviator_of(atom.anisotropy.value_or(Mat3())), std::back_inserter(start_));
  }
  add_tls(model, tls);
  first_occupancy_ = start_.size();
  for (const OccupancyGroup& group : occupancies_) {
    start_.resize(start_.size() + group.conformers.size());
  }
  geometry_.repulsions =
      repulsions_of(model.atoms, hydrogens, topology, target.observed().crystal, kContactMargin);
  side_by_side({[&] {
                  geometry_.soft = ncs_restraints(model, topology);
                  geometry_rows_ = geometry_.jacobian(origins_);
                },
                [&] {
                  adp_rows_ = adp_restraints(model.atoms, geometry_, stride_ > 1);
                  set_curvatures(target.curvatures(model.atoms));
                }});
}

void CycleFunction::add_tls(const Model& model, std::span<const TlsGroup> tls) {
  double sum = 0;
  for (uint32_t g = 0; g < tls.size(); ++g) {
    std::ranges::copy(tls[g].parameters, std::back_inserter(start_));
    for (const Atom& atom : model.atoms) {
      if (!tls[g].contains(model.residue_of(atom))) continue;
      tls_members_.push_back({model.index_of(atom), g, tls[g].design(atom.position)});
      sum += atom.b_iso;
    }
  }
  // A rigid body's motion is a modest part of its atoms' B factors.
  constexpr double kTlsOverB = 0.2;
  if (!tls.empty()) tls_sigma_ = kTlsOverB * sum / static_cast<double>(tls_members_.size());
}

void CycleFunction::set_curvatures(const std::vector<Curvature>& curvatures) {
  curvatures_.resize(start_.size());
  for (size_t a = 0; a < origins_.size(); ++a) {
    position_curvatures_.push_back(curvatures[a].position + 1 / square(kShiftSigma));
    for (size_t i = 0; i < stride_; ++i) {
      curvatures_[first_adp_ + stride_ * a + i] =
          curvatures[a].b_iso * (i == 0 ? 1 : kDeviatorCurvature) +
          1 / square(kBChangeSigma * atoms_[a].b_iso);
    }
  }
  // Every eighth atom is enough to show how the TLS parameters are correlated.
  constexpr size_t kEvery = 8;
  for (size_t n = 0; n < tls_members_.size(); n += kEvery) {
    const TlsMember& member = tls_members_[n];
    const double root = std::sqrt(kEvery * kDeviatorCurvature * curvatures[member.atom].b_iso);
    for (size_t i = 0; i < Deviator().size(); ++i) {
      for (uint32_t p = 0; p < TlsGroup::kParameters; ++p) {
        tls_rows_.add(member.group * TlsGroup::kParameters + p, root * member.design[p][i]);
      }
      tls_rows_.end_row();
    }
  }
  for (size_t p = first_tls_; p < first_occupancy_; ++p) curvatures_[p] = 1 / square(tls_sigma_);
  for (size_t p = first_occupancy_; const OccupancyGroup& group : occupancies_) {
    for (const auto& conformer : group.conformers) {
      double own = 0;
      for (const uint32_t a : conformer.atoms) own += curvatures[a].log_occupancy;
      curvatures_[p++] = 2 * own * square(1 - conformer.occupancy / group.total) +
                         1 / square(kOccupancyChangeSigma);
    }
  }
}

// Each occupancy is multiplied by exp(x), and then all are scaled to the group's total.
void CycleFunction::place_occupancies(std::span<const double> x) {
  for (size_t first = first_occupancy_; const OccupancyGroup& group : occupancies_) {
    const auto grown = [&](size_t n) {
      return group.conformers[n].occupancy * std::exp(x[first + n]);
    };
    double sum = group.vacancy;
    for (size_t n = 0; n < group.conformers.size(); ++n) sum += grown(n);
    for (size_t n = 0; n < group.conformers.size(); ++n) {
      for (const uint32_t a : group.conformers[n].atoms) {
        atoms_[a].occupancy = group.total * grown(n) / sum;
      }
    }
    first += group.conformers.size();
  }
}

void CycleFunction::place(std::span<const double> x) {
  for (size_t a = 0; a < origins_.size(); ++a) {
    atoms_[a].position = origins_[a] + vector_at(x, a);
    const auto own = x.subspan(first_adp_ + stride_ * a, stride_);
    atoms_[a].b_iso = std::clamp(own[0], kLowestB, kHighestB);
    if (stride_ > 1) atoms_[a].anisotropy = tensor_of(own.subspan(1));
  }
  for (const SpecialPosition& site : special_) {
    atoms_[site.atom].position =
        origins_[site.atom] + site.projection.rotation * vector_at(x, site.atom);
  }
  for (const TlsMember& member : tls_members_) {
    Deviator sum{};
    const double* const own = &x[first_tls_ + member.group * TlsGroup::kParameters];
    for (size_t p = 0; p < TlsGroup::kParameters; ++p) {
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += own[p] * member.design[p][i];
    }
    atoms_[member.atom].anisotropy = tensor_of(sum);
  }
  place_occupancies(x);
  for (size_t n = 0; n < hydrogens_.size(); ++n) {
    const Atom& parent = atoms_[hydrogens_[n].parent];
    Atom& hydrogen = atoms_[origins_.size() + n];
    hydrogen.position = parent.position + hydrogens_[n].offset;
    hydrogen.b_iso = parent.b_iso;
    hydrogen.occupancy = parent.occupancy;
  }
}

void CycleFunction::add_adp_gradient(std::span<const AtomGradient> by_atom,
                                     std::span<const double> x, std::span<double> gradient) const {
  for (size_t a = 0; a < origins_.size(); ++a) {
    const size_t first = first_adp_ + stride_ * a;
    const bool is_held = by_atom[a].b_iso > 0 ? x[first] <= kLowestB : x[first] >= kHighestB;
    if (!is_held) gradient[first] += by_atom[a].b_iso;
    if (stride_ == 1) continue;
    const Deviator own = deviator_of(by_atom[a].tensor);
    for (size_t i = 0; i < own.size(); ++i) gradient[first + 1 + i] += own[i];
  }
  for (const TlsMember& member : tls_members_) {
    const Deviator own = deviator_of(by_atom[member.atom].tensor);
    double* const group = &gradient[first_tls_ + member.group * TlsGroup::kParameters];
    for (size_t p = 0; p < TlsGroup::kParameters; ++p) {
      group[p] += std::inner_product(own.begin(), own.end(), member.design[p].begin(), 0.0);
    }
  }
}

// Returns the restraint on the changes.
double CycleFunction::add_occupancy_gradient(std::span<const AtomGradient> by_atom,
                                             std::span<const double> x,
                                             std::span<double> gradient) const {
  double loss = 0;
  for (size_t first = first_occupancy_; const OccupancyGroup& group : occupancies_) {
    double all = 0;
    for (size_t n = 0; n < group.conformers.size(); ++n) {
      for (const uint32_t a : group.conformers[n].atoms) {
        gradient[first + n] += by_atom[a].log_occupancy;
        all += by_atom[a].log_occupancy;
      }
    }
    for (const auto& conformer : group.conformers) {
      gradient[first] += x[first] / square(kOccupancyChangeSigma) -
                         all * atoms_[conformer.atoms.front()].occupancy / group.total;
      loss += square(x[first++] / kOccupancyChangeSigma) / 2;
    }
  }
  return loss;
}

double CycleFunction::evaluate(std::span<const double> x, std::span<double> gradient) {
  place(x);
  std::vector<AtomGradient> by_atom;
  std::vector<Vec3> positions(origins_.size()), by_position(origins_.size());
  for (size_t a = 0; a < positions.size(); ++a) positions[a] = atoms_[a].position;
  const size_t adps = first_tls_ - first_adp_;
  double data = 0, loss = 0;
  side_by_side({[&] { data = target_.loss(atoms_, by_atom); },
                [&] {
                  loss = options_.geometry_weight *
                         geometry_.loss(positions, by_position, options_.geometry_weight);
                  loss += adp_rows_.add_product(x.subspan(first_adp_, adps), 1,
                                                gradient.subspan(first_adp_, adps)) /
                          2;
                }});
  for (size_t n = 0; n < hydrogens_.size(); ++n) {
    AtomGradient& parent = by_atom[hydrogens_[n].parent];
    const AtomGradient& own = by_atom[origins_.size() + n];
    parent.position += own.position;
    parent.b_iso += own.b_iso;
    parent.log_occupancy += own.log_occupancy;
  }
  for (size_t a = 0; a < positions.size(); ++a) by_position[a] += by_atom[a].position;
  for (const SpecialPosition& site : special_) {
    by_position[site.atom] = site.projection.rotation * by_position[site.atom];
  }
  set_vectors(by_position, gradient);
  add_adp_gradient(by_atom, x, gradient);
  for (size_t p = first_tls_; p < first_occupancy_; ++p) {
    gradient[p] += x[p] / square(tls_sigma_);
    loss += square(x[p] / tls_sigma_) / 2;
  }
  return data + loss + add_occupancy_gradient(by_atom, x, gradient);
}

void CycleFunction::precondition(std::span<double> gradient) const {
  constexpr int kSteps = 40;
  const auto solve = [&](const SparseRows<double>& rows, double weight, size_t first, size_t end) {
    rows.solve(weight, std::span(curvatures_).subspan(first, end - first),
               gradient.subspan(first, end - first), kSteps);
  };
  side_by_side({[&] {
                  std::vector<Vec3> shifts(origins_.size());
                  for (size_t a = 0; a < shifts.size(); ++a) shifts[a] = vector_at(gradient, a);
                  geometry_rows_.solve(options_.geometry_weight, position_curvatures_, shifts,
                                       kSteps);
                  set_vectors(shifts, gradient);
                },
                [&] {
                  solve(adp_rows_, 1, first_adp_, first_tls_);
                  solve(tls_rows_, 1, first_tls_, first_occupancy_);
                }});
  for (size_t p = first_occupancy_; p < gradient.size(); ++p) gradient[p] /= curvatures_[p];
}

void CycleFunction::apply(std::span<const double> x, Model& model, std::span<TlsGroup> tls) {
  place(x);
  std::copy_n(atoms_.begin(), origins_.size(), model.atoms.begin());
  for (size_t g = 0; g < tls.size(); ++g) {
    std::copy_n(&x[first_tls_ + g * TlsGroup::kParameters], TlsGroup::kParameters,
                tls[g].parameters.begin());
  }
}

}  // namespace harker
