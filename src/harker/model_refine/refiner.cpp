#include "harker/model_refine/refiner.h"

#include "harker/core/minimise.h"
#include "harker/restraints/geometry_check.h"

namespace harker {
namespace {

// In A^2: the least that an atom's displacement may be in any direction.
constexpr double kLeastPrincipalB = 1;

}  // namespace

Refiner::Refiner(const Model& model, Observed observed, const TargetOptions& options,
                 const MonomerLibrary& library)
    : model_(model.only([&](size_t a) { return !model.atoms[a].is_hydrogen(); })),
      start_(model_.positions()),
      library_(library),
      target_(std::move(observed), options) {
  for (Atom& atom : model_.atoms) {
    atom.anisotropy.reset();
    atom.b_iso = std::max(atom.b_iso, kLeastPrincipalB);
  }
  mend_geometry();
}

// A rough model's geometry is mended first, with its atoms tied to their places. That needs no
// structure factors, and the cycles that follow then have a nearly linear problem.
void Refiner::mend_geometry() {
  constexpr double kRoughZ = 3, kTetherSigma = 0.25;
  constexpr int kSteps = 8;
  std::vector<Vec3> x = start_;
  if (!(deviations_of(x, topology()).angle_z > kRoughZ)) return;
  const Stereochemistry geometry{&topology(),
                                 repulsions_of(model_.atoms, {}, topology(), crystal(), 1)};
  const std::vector<double> tethers(x.size(), 1 / square(kTetherSigma));
  for (int step = 0; step < kSteps; ++step) {
    std::vector<Vec3> shifts(x.size());
    geometry.loss(x, shifts, 1);
    for (size_t a = 0; a < x.size(); ++a) shifts[a] += (x[a] - start_[a]) * tethers[a];
    geometry.jacobian(x).solve(1, tethers, shifts, 40);
    for (size_t a = 0; a < x.size(); ++a) {
      x[a] += shifts[a] * -std::min(1.0, kTetherSigma / (shifts[a].length() + 1e-9));
    }
  }
  for (size_t a = 0; a < x.size(); ++a) model_.atoms[a].position = x[a];
}

const Topology& Refiner::topology() {
  if (!topology_) topology_ = topology_of(model_, crystal(), library_, start_);
  return *topology_;
}

// Puts atoms exactly on their special positions, and keeps every ADP positive definite.
void Refiner::regularise() {
  for (const SpecialPosition& site : special_positions(model_, crystal())) {
    Atom& atom = model_.atoms[site.atom];
    atom.position = site.projection * atom.position;
    atom.occupancy = std::min(atom.occupancy, 1.0 / site.order);
  }
  for (Atom& atom : model_.atoms) {
    if (!atom.anisotropy) continue;
    const double room = atom.b_iso - std::max(kLeastPrincipalB, atom.b_iso / 10);
    if (atom.anisotropy->dot(*atom.anisotropy) <= square(room)) continue;
    const double depth = atom.b_iso - min_principal_b(atom);
    if (depth > room) atom.anisotropy = *atom.anisotropy * (std::max(room, 0.0) / depth);
  }
}

RefinementTarget& Refiner::target() {
  if (is_settled_) return target_;
  regularise();
  hydrogens_ = riding_hydrogens(model_.atoms, topology(), target_.options().scattering.probe);
  target_.settle(with_hydrogens(model_.atoms, hydrogens_));
  // The atoms take over the overall B from the scale, where it would be lost to a file's reader.
  const double missing = target_.scale().missing_b(target_.observed().rows);
  if (std::abs(missing) > (cycles_ == 0 ? 1 : 2)) {
    for (Atom& atom : model_.atoms) {
      atom.b_iso = std::max({atom.b_iso + missing, atom.b_iso / 3, kLeastPrincipalB});
    }
    regularise();
    target_.settle(with_hydrogens(model_.atoms, hydrogens_));
  }
  is_settled_ = true;
  return target_;
}

const RefinementTarget& Refiner::target_without(const std::vector<bool>& is_omitted) {
  target();
  std::vector<Atom> atoms = model_.atoms;
  for (size_t a = 0; a < atoms.size(); ++a) {
    if (is_omitted[a]) atoms[a].occupancy = 0;
  }
  target_.settle(with_hydrogens(atoms, hydrogens_));
  is_settled_ = false;
  return target_;
}

// Accurate data may pull the geometry about as far from its targets as real molecules are, and poor
// data should hardly pull at all (Tickle 2007, Acta Cryst. D63, 1274).
void Refiner::adjust_weight() {
  const GeometryDeviations now = deviations_of(model_.positions(), topology());
  if (!std::isfinite(now.angle_z)) return;
  // The angles' r.m.s. Z goes about as the weight to the power -0.3, so the steps stop a little
  // short.
  constexpr double kPower = 2.5, kMaxStep = 1.6, kLightest = 1 / 3.0, kHeaviest = 10;
  const double wanted = std::clamp(1 - 0.19 * target_.observed().d_min(), 0.45, 0.85);
  const double step = std::clamp(std::pow(now.angle_z / wanted, kPower), 1 / kMaxStep, kMaxStep);
  options_.geometry_weight = std::clamp(options_.geometry_weight * step, kLightest, kHeaviest);
}

double Refiner::cycle(int evaluations) {
  target();
  CycleFunction function(model_, topology(), hydrogens_, tls_, target_, options_);
  std::vector<double> x = function.start();
  std::optional<double> first;
  const auto evaluate = [&](std::span<const double> trial, std::span<double> gradient) {
    const double value = function.evaluate(trial, gradient);
    if (!first) first = value;
    return value;
  };
  // A step that gains less than this for each reflection ends the cycle.
  constexpr double kMinGain = 1e-4;
  const auto count = static_cast<double>(target_.observed().rows.size());
  const double last = minimise({evaluate, std::bind_front(&CycleFunction::precondition, &function),
                                evaluations, kMinGain * count},
                               x);
  function.apply(x, model_, tls_);
  is_settled_ = false;
  // The first cycles only mend the geometry that the model came with.
  if (++cycles_ > 1) adjust_weight();
  return (first.value_or(last) - last) / count;
}

void Refiner::choose_adp_model() {
  // With the restraints, an anisotropic model predicts better from about here on (compare Joosten
  // et al. 2012, Acta Cryst. D68, 484). A twin's reflections are worth less.
  constexpr double kMinForAnisotropic = 18, kMinForTls = 2;
  constexpr double kAnisotropicResolution = 1.6;
  const Observed& observed = target().observed();
  const double each = static_cast<double>(observed.rows.size()) /
                      static_cast<double>(model_.atoms.size()) *
                      (target_.twin().is_active() ? target_.twin().domains().front().fraction : 1);
  if (each >= kMinForAnisotropic && observed.d_min() < kAnisotropicResolution) {
    options_.adp_model = AdpModel::anisotropic;
  } else if (each >= kMinForTls) {
    tls_ = TlsGroup::of(model_);
    if (!tls_.empty()) options_.adp_model = AdpModel::tls;
  }
}

void Refiner::remove(const std::vector<bool>& is_removed) {
  if (std::ranges::count(is_removed, true) == 0) return;
  std::vector<Vec3> start;
  for (size_t a = 0; a < start_.size(); ++a) {
    if (!is_removed[a]) start.push_back(start_[a]);
  }
  start_ = std::move(start);
  model_ = model_.only([&](size_t a) { return !is_removed[a]; });
  topology_.reset();
  is_settled_ = false;
}

void Refiner::change(const std::function<void(Model&)>& edit) {
  const std::vector<Vec3> before = model_.positions();
  edit(model_);
  start_.resize(model_.atoms.size());
  for (size_t a = 0; a < start_.size(); ++a) {
    const Vec3& now = model_.atoms[a].position;
    if (a >= before.size() || (now - before[a]).length_squared() > 0) start_[a] = now;
  }
  topology_.reset();
  is_settled_ = false;
}

}  // namespace harker
