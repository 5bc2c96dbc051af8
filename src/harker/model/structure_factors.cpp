#include "harker/model/structure_factors.h"

namespace harker {
namespace {

// Coarser grids would need atoms so wide that nothing is saved.
constexpr double kCoarsestResolution = 8;

std::vector<double> squared_lengths(std::span<const Vec3> vectors) {
  std::vector<double> squares(vectors.size());
  std::ranges::transform(vectors, squares.begin(), &Vec3::length_squared);
  return squares;
}

double resolution_of(const std::vector<double>& s2) {
  return s2.empty() ? kCoarsestResolution
                    : std::min(kCoarsestResolution, 1 / std::sqrt(std::ranges::max(s2)));
}

// The added B that keeps the sharpest atom's aliases below 0.3% at the grid's resolution.
double blur_for(std::span<const Atom> atoms, double spacing) {
  double min_b = HUGE_VAL;
  for (const Atom& atom : atoms) {
    // No eigenvalue lies further below b_iso than the anisotropy's norm, which saves finding most.
    const double spread = atom.anisotropy ? std::sqrt(atom.anisotropy->dot(*atom.anisotropy)) : 0;
    if (atom.occupancy > 0 && atom.b_iso - spread < min_b) {
      min_b = std::min(min_b, min_principal_b(atom));
    }
  }
  return min_b == HUGE_VAL ? 0 : 72 * square(spacing) - min_b;
}

}  // namespace

StructureFactors::StructureFactors(const UnitCell& crystal, std::span<const Vec3> reflections,
                                   const Scattering& scattering)
    : s2_(squared_lengths(reflections)),
      spacing_(density_spacing(resolution_of(s2_))),
      centring_(crystal.centring()),
      // Blurred atoms are low, so the cut-off falls with the grid's resolution.
      options_{scattering.probe, 0, 1e-5 / std::max(1.0, std::pow(spacing_ / 0.8, 3))},
      painter_(scattering.accelerator),
      grid_(GridLayout::with_spacing(crystal.primitive_axes(), spacing_)),
      transform_(grid_.layout(), crystal.operations(), reflections) {
  // Electrons' form factors are about a third of X-rays', in their units.
  if (scattering.probe == Probe::electron) options_.cutoff /= 3;
}

void StructureFactors::sharpen(std::span<Complex> factors) const {
  parallel_each(factors.size(), 512,
                [&](size_t h) { factors[h] *= centring_ * std::exp(options_.blur * s2_[h] / 4); });
}

std::vector<Complex> StructureFactors::of(std::span<const Atom> atoms) {
  options_.blur = blur_for(atoms, spacing_);
  painter_.paint(bricks_.emplace(atoms, grid_.layout(), options_), grid_);
  std::vector<Complex> factors = transform_.analyse(grid_, bricks_->planes);
  sharpen(factors);
  return factors;
}

std::vector<AtomGradient> StructureFactors::gradient(std::vector<Complex> by_factor) {
  if (!bricks_) return {};
  sharpen(by_factor);
  transform_.synthesise(by_factor, grid_, bricks_->planes);
  return differentiate_density(*bricks_, grid_);
}

}  // namespace harker
