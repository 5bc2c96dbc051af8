#include "harker/molecule/least_squares.h"

#include "harker/core/minimise.h"
#include "harker/core/scalar_search.h"
#include "harker/model/curvature.h"
#include "harker/model/validation.h"
#include "harker/model_refine/displacements.h"
#include "harker/model_refine/occupancies.h"

namespace harker {
namespace {

// A site's parameters: its shift, B, the logarithm of the factor on its occupancy, and its
// deviator.
constexpr size_t kB = 3, kLogOccupancy = 4, kDeviator = 5, kPerMoleculeSite = 10;
// In A^2.
constexpr double kLeastMoleculeB = 0.1;
// Weak restraints for what the data hardly see: the sigma of each part of the deviator over B, and
// those of one call's changes of position (A), of B over itself, and of the log occupancy.
constexpr double kDeviatorSigma = 0.3, kMoveSigma = 0.2, kBStepSigma = 0.6,
                 kOccupancyStepSigma = 0.4;

}  // namespace

// Half the weighted sum of squares, with the scale at its optimum and the weights and extinction
// held.
class MoleculeFit::Function {
 public:
  Function(MoleculeFit& fit, Molecule& molecule, bool frees_all)
      : fit_(fit), molecule_(molecule), start_(molecule.sites), frees_all_(frees_all) {
    const auto& rows = fit.observed_.rows;
    for (size_t i = 0; i < rows.size(); ++i) {
      factors_.push_back(fit.extinction_factor(i, fit.extinction_));
    }
    for (const Molecule::Site& site : start_) {
      projections_.push_back(
          site_symmetry(site.atom.position, molecule.crystal, 0.01).projection.rotation);
    }
    curvatures_ = atom_curvatures(molecule.all_atoms(), fit.observed_, fit.probe_, [&](size_t i) {
      return (rows[i].is_centric ? 4 : 2) * fit.weights_[i] * square(fit.scale_ * factors_[i]) *
             std::norm(fit.real_[i]);
    });
  }

  std::vector<double> start() const {
    std::vector<double> x(kPerMoleculeSite * start_.size());
    for (size_t n = 0; n < start_.size(); ++n) {
      x[kPerMoleculeSite * n + kB] = start_[n].atom.b_iso;
      std::ranges::copy(deviator_of(start_[n].atom.anisotropy.value_or(Mat3())),
                        &x[kPerMoleculeSite * n + kDeviator]);
    }
    return x;
  }

  void place(std::span<const double> x) {
    for (size_t n = 0; n < start_.size(); ++n) {
      const auto own = x.subspan(kPerMoleculeSite * n);
      Atom& atom = molecule_.sites[n].atom;
      atom.position = start_[n].atom.position + projections_[n] * Vec3{own[0], own[1], own[2]};
      atom.b_iso = std::max(own[kB], kLeastMoleculeB);
      atom.occupancy = start_[n].atom.occupancy * std::exp(std::min(own[kLogOccupancy], 3.0));
      if (atom.anisotropy) atom.anisotropy = tensor_of(own.subspan(kDeviator));
    }
  }

  double evaluate(std::span<const double> x, std::span<double> gradient) {
    place(x);
    const std::vector<Atom> atoms = molecule_.all_atoms();
    std::vector<Complex> terms = fit_.calculator_.of(atoms);
    double loss = residual_terms(terms);
    const std::vector<AtomGradient> by_atom = fit_.calculator_.gradient(std::move(terms));
    for (size_t a = 0; a < atoms.size(); ++a) {
      const uint32_t n = atoms[a].residue;
      const auto own = gradient.subspan(kPerMoleculeSite * n);
      const Vec3 by_position = projections_[n] * by_atom[a].position;
      for (int i = 0; i < 3; ++i) own[i] += by_position[i];
      if (x[kPerMoleculeSite * n + kB] > kLeastMoleculeB || by_atom[a].b_iso < 0) {
        own[kB] += by_atom[a].b_iso * atoms[a].b_iso / atoms[n].b_iso;
      }
      own[kLogOccupancy] += by_atom[a].log_occupancy;
      if (!atoms[a].anisotropy) continue;
      const Deviator by_deviator = deviator_of(by_atom[a].tensor);
      for (size_t i = 0; i < by_deviator.size(); ++i) {
        const double z = x[kPerMoleculeSite * n + kDeviator + i] / deviator_sigma(n);
        own[kDeviator + i] += by_deviator[i] + z / deviator_sigma(n);
        loss += square(z) / 2;
      }
    }
    return loss;
  }

  // An atom's B and occupancy are so correlated that they are solved for together.
  void precondition(std::span<double> gradient) const {
    for (size_t n = 0; n < start_.size(); ++n) {
      const auto own = gradient.subspan(kPerMoleculeSite * n, kPerMoleculeSite);
      const Curvature& c = curvatures_[n];
      // The copies of an atom on a special position add in phase.
      const double order = start_[n].order;
      for (size_t i = 0; i < kB; ++i) own[i] /= order * c.position + 1 / square(kMoveSigma);
      for (double& value : own.subspan(kDeviator)) {
        value /= order * c.b_iso * 2 / 15 + 1 / square(deviator_sigma(n));
      }
      const double by_b = order * c.b_iso + 1 / square(kBStepSigma * (start_[n].atom.b_iso + 1));
      const double by_occupancy = order * c.log_occupancy + 1 / square(kOccupancyStepSigma);
      const bool is_free = frees_all_ || start_[n].is_partial;
      const double both = is_free ? order * c.b_and_occupancy : 0,
                   determinant = by_b * by_occupancy - square(both);
      const double b = own[kB], occupancy = is_free ? own[kLogOccupancy] : 0;
      own[kB] = (by_occupancy * b - both * occupancy) / determinant;
      own[kLogOccupancy] = (by_b * occupancy - both * b) / determinant;
    }
  }

 private:
  double deviator_sigma(size_t n) const { return kDeviatorSigma * (start_[n].atom.b_iso + 0.5); }

  // Replaces each structure factor by the loss's derivative by it, and returns the loss.
  double residual_terms(std::vector<Complex>& terms) const {
    const auto& rows = fit_.observed_.rows;
    const auto model = [&](size_t i) {
      return factors_[i] * (std::norm(terms[i]) + std::norm(fit_.imaginary_[i]));
    };
    double cross = 0, squares = 1e-30, loss = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      cross += fit_.weights_[i] * rows[i].intensity.value * model(i);
      squares += fit_.weights_[i] * square(model(i));
    }
    const double scale = cross / squares;
    for (size_t i = 0; i < rows.size(); ++i) {
      const double residual = rows[i].intensity.value - scale * model(i);
      loss += fit_.weights_[i] * square(residual) / 2;
      terms[i] *= -2 * fit_.weights_[i] * residual * scale * factors_[i];
    }
    return loss;
  }

  MoleculeFit& fit_;
  Molecule& molecule_;
  std::vector<Molecule::Site> start_;
  bool frees_all_;
  std::vector<double> factors_;
  std::vector<Mat3> projections_;
  std::vector<Curvature> curvatures_;
};

MoleculeFit::MoleculeFit(const MoleculeData& data, const SpaceGroup& group,
                         Accelerator* accelerator)
    : merged_(data.merged_in(group)),
      observed_(all_observed(merged_)),
      probe_(data.probe),
      calculator_(observed_.crystal, observed_.vectors(), {data.probe, accelerator}),
      weights_(observed_.rows.size()) {}

double MoleculeFit::extinction_factor(size_t i, double extinction) const {
  if (extinction == 0) return 1;
  const double sine = std::min(merged_.wavelength * std::sqrt(observed_.rows[i].s2) / 2, 0.999);
  const double path =
      0.001 * std::pow(merged_.wavelength, 3) / (2 * sine * std::sqrt(1 - square(sine)));
  return 1 / std::sqrt(1 + extinction * path * std::norm(real_[i]));
}

double MoleculeFit::model_intensity(size_t i) const {
  return scale_ * extinction_factor(i, extinction_) *
         (std::norm(real_[i]) + std::norm(imaginary_[i]));
}

void MoleculeFit::update_weights() {
  for (size_t i = 0; i < weights_.size(); ++i) {
    const auto [value, sigma] = observed_.rows[i].intensity;
    weights_[i] =
        1 / (square(sigma) + square(a_ * (std::max(value, 0.0) + 2 * model_intensity(i)) / 3));
  }
}

void MoleculeFit::settle(std::span<const Atom> atoms) {
  const auto& rows = observed_.rows;
  imaginary_.assign(rows.size(), 0);
  if (probe_ == Probe::x_ray && merged_.wavelength > 0) {
    std::map<int, FormFactor> real, imaginary;
    for (const Atom& atom : atoms) {
      if (real.contains(atom.element)) continue;
      const Dispersion own = dispersion_of(atom.element, merged_.wavelength);
      (real[atom.element] = xray_form_factor(atom.element)).a.back() += own.real;
      // The density of f'' is raised for the calculation, or it would fall under the cut-off.
      imaginary[atom.element].a.back() = 100 * own.imaginary;
    }
    calculator_.use(std::move(imaginary));
    imaginary_ = calculator_.of(atoms);
    for (Complex& factor : imaginary_) factor /= 100;
    calculator_.use(std::move(real));
  }
  real_ = calculator_.of(atoms);
  scale_ = 1;
  double observed = 0, calculated = 1e-30;
  for (size_t i = 0; i < rows.size(); ++i) {
    observed += rows[i].f;
    calculated += std::sqrt(model_intensity(i));
  }
  scale_ = square(observed / calculated);
  for (int round = 0; round < 2; ++round) {
    update_weights();
    double cross = 0, squares = 1e-30;
    for (size_t i = 0; i < rows.size(); ++i) {
      cross += weights_[i] * rows[i].intensity.value * model_intensity(i);
      squares += weights_[i] * square(model_intensity(i));
    }
    // The weights favour too low a scale while much of the model is wrong.
    scale_ *= std::clamp(cross / squares, 0.9, 1.1);
  }
  update_weights();
}

void MoleculeFit::refine(Molecule& molecule, bool frees_all, int evaluations) {
  molecule.settle_on_axes();
  settle(molecule.all_atoms());
  Function function(*this, molecule, frees_all);
  std::vector<double> x = function.start();
  minimise({std::bind_front(&Function::evaluate, &function),
            std::bind_front(&Function::precondition, &function), evaluations,
            2e-4 * static_cast<double>(weights_.size())},
           x);
  function.place(x);
  for (Molecule::Site& site : molecule.sites) {
    Atom& atom = site.atom;
    // No principal displacement may fall under a twentieth of the mean.
    const double depth = atom.b_iso - min_principal_b(atom), room = 0.95 * atom.b_iso;
    if (atom.anisotropy && depth > room) atom.anisotropy = *atom.anisotropy * (room / depth);
  }
  settle(molecule.all_atoms());
}

void MoleculeFit::fit_extinction_and_weights() {
  // Extinction is kept if it removes this part of the sum of squares.
  constexpr double kMinExtinctionGain = 0.03;
  const auto& rows = observed_.rows;
  // The sum of squares with this extinction, and the scale that goes with it.
  const auto fit_with = [&](double extinction) {
    double own = 0, cross = 0, squares = 1e-30;
    for (size_t i = 0; i < rows.size(); ++i) {
      const double model =
          extinction_factor(i, extinction) * (std::norm(real_[i]) + std::norm(imaginary_[i]));
      own += weights_[i] * square(rows[i].intensity.value);
      cross += weights_[i] * rows[i].intensity.value * model;
      squares += weights_[i] * square(model);
    }
    return std::pair(own - square(cross) / squares, cross / squares);
  };
  if (merged_.wavelength > 0) {
    const auto [power, best] =
        golden_section({-5, 7}, 16, [&](double p) { return fit_with(std::pow(10, p)); });
    const auto without = fit_with(0);
    const bool is_worthwhile = best.first < (1 - kMinExtinctionGain) * without.first;
    std::tie(extinction_, scale_) = is_worthwhile ? std::pair(std::pow(10, power), best.second)
                                                  : std::pair(0.0, without.second);
  }
  // The stronger half of the reflections sets `a`, so that their mean squared residual is 1.
  const double middle =
      median_of(rows, [](const Amplitude& a) { return a.intensity.value / a.intensity.sigma; });
  const auto is_lenient = [&](double a) {
    a_ = a;
    update_weights();
    double excess = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto [value, sigma] = rows[i].intensity;
      if (value >= middle * sigma) excess += weights_[i] * square(value - model_intensity(i)) - 1;
    }
    return excess < 0;
  };
  is_lenient(std::round(1e4 * bisect({0.02, 0.2}, 10, is_lenient).middle()) / 1e4);
}

MoleculeStatistics MoleculeFit::statistics(const Molecule& molecule) const {
  const auto& rows = observed_.rows;
  MoleculeStatistics s{.reflections = rows.size(),
                       .parameters = extinction_ > 0 ? 2U : 1U,
                       .d_min = observed_.d_min(),
                       .d_max = 1 / std::sqrt(rows.front().s2),
                       .scale = std::sqrt(scale_),
                       .weight = a_,
                       .extinction = extinction_};
  for (const Molecule::Site& site : molecule.sites) {
    // The free coordinates are the trace of the site's projection, and its free ADPs about as many.
    const double free = site_symmetry(site.atom.position, molecule.crystal, 0.01)
                            .projection.rotation.dot(Mat3::identity());
    const size_t adps = site.order == 1 ? 6 : (site.order == 2 ? (free == 0 ? 6 : 4) : 2);
    s.parameters +=
        std::lround(free) + (site.atom.anisotropy ? adps : 1) + (site.is_partial ? 1 : 0);
  }
  std::array<double, 2> differences{}, totals{};
  double residuals = 0, squares = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto [value, sigma] = rows[i].intensity;
    for (int set = 0; set < (value > 2 * sigma ? 2 : 1); ++set) {
      differences[set] += std::abs(rows[i].f - std::sqrt(model_intensity(i)));
      totals[set] += rows[i].f;
    }
    s.strong += value > 2 * sigma ? 1 : 0;
    residuals += weights_[i] * square(value - model_intensity(i));
    squares += weights_[i] * square(value);
  }
  s.r1_all = ratio_or_unmeasured(differences[0], totals[0]);
  s.r1 = ratio_or_unmeasured(differences[1], totals[1]);
  s.wr2 = std::sqrt(ratio_or_unmeasured(residuals, squares));
  s.goodness_of_fit = std::sqrt(ratio_or_unmeasured(
      residuals, static_cast<double>(rows.size()) - static_cast<double>(s.parameters)));
  return s;
}

Grid3 MoleculeFit::difference_map() const {
  std::vector<Complex> terms(real_.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    // Weak reflections are weighted down as in SHELXL, by Ic^2 / (Ic^2 + sigma^2) or its like.
    const auto [value, sigma] = observed_.rows[i].intensity;
    const double model = model_intensity(i), size = square(std::max(model, value));
    const double difference = (observed_.rows[i].f - std::sqrt(model)) /
                              std::sqrt(scale_ * extinction_factor(i, extinction_));
    terms[i] = std::polar(1.0, std::arg(real_[i])) * (difference * size / (size + square(sigma)));
  }
  return MapMaker(observed_)(std::move(terms));
}

double MoleculeFit::peak_height(int element, double b_iso) const {
  const FormFactor form = form_factor(element, probe_);
  const UnitCell& crystal = observed_.crystal;
  double sum = 0;
  for (const Amplitude& a : observed_.rows) {
    // Half of an acentric term's change is at right angles to F, and does not show.
    sum += form.at(a.s2) * std::exp(-b_iso * a.s2 / 4) / a.epsilon;
  }
  return sum * static_cast<double>(crystal.operations().size()) * crystal.centring() /
         crystal.cell().volume();
}

Measured MoleculeFit::flack() const {
  constexpr double kMinSigmas = 3, kOutlier = 5;
  constexpr size_t kMinPairs = 20;
  double cross = 0, squares = 0, own = 0;
  size_t pairs = 0;
  for (size_t i = 0; i < real_.size(); ++i) {
    const MergedReflection& r = merged_.reflections[observed_.rows[i].row];
    const Measured &plus = r.intensity_plus, &minus = r.intensity_minus;
    const bool is_strong =
        plus.value > kMinSigmas * plus.sigma && minus.value > kMinSigmas * minus.sigma;
    if (observed_.rows[i].is_centric || !is_strong) continue;
    const Complex quarter(0, 1);
    const double ahead = std::norm(real_[i] + quarter * imaginary_[i]),
                 behind = std::norm(real_[i] - quarter * imaginary_[i]);
    const double model = (ahead - behind) / (ahead + behind), total = plus.value + minus.value;
    const double quotient = (plus.value - minus.value) / total;
    const double sigma =
        2 * std::hypot(minus.value * plus.sigma, plus.value * minus.sigma) / square(total);
    if (!(std::abs(quotient) < std::abs(model) + kOutlier * sigma)) continue;
    cross += quotient * model / square(sigma);
    squares += square(model / sigma);
    own += square(quotient / sigma);
    ++pairs;
  }
  if (pairs < kMinPairs || !(squares > 0)) return {};
  // The slope is 1 - 2x, and its sigma is scaled by the scatter about the line.
  const double scatter = (own - square(cross) / squares) / static_cast<double>(pairs - 1);
  return {(1 - cross / squares) / 2, std::sqrt(scatter / squares) / 2};
}

}  // namespace harker
