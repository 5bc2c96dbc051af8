#include "harker/mr/molecular_transform.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"

namespace harker {
namespace {

// The box is this many times the molecule's extent. Interpolation is then wrong by 6% for the
// outermost atom, and by about 2% over all atoms.
constexpr double kOversampling = 2.5;
// This bounds the density grid from which the transform is calculated: 160 MB of floats.
constexpr double kMaxDensityPoints = 4e7;
constexpr size_t kNormalisationShells = 48;

Vec3 extent_of(std::span<const Atom> atoms) {
  std::array<double, 3> half{};
  for (const Atom& atom : atoms) {
    for (int i = 0; i < 3; ++i) half[i] = std::max(half[i], std::abs(atom.position[i]) + 2);
  }
  return Vec3{half[0], half[1], half[2]} * 2;
}

// Linear interpolation of the transform multiplies the density by sinc^2(pi x / box) along each
// axis. The atoms' occupancies are raised beforehand to undo that.
double interpolation_loss(double fraction) {
  return fraction == 0 ? 1 : square(std::sin(kPi * fraction) / (kPi * fraction));
}

}  // namespace

double MolecularTransform::finest_resolution(std::span<const Atom> atoms) {
  const Vec3 box = extent_of(atoms) * kOversampling;
  return std::cbrt(box.x * box.y * box.z / kMaxDensityPoints) / density_spacing(1);
}

MolecularTransform::MolecularTransform(std::vector<Atom> atoms, double d_min,
                                       const Scattering& scattering)
    : d_min_(d_min), extent_(extent_of(atoms)), box_(extent_ * kOversampling) {
  for (Atom& atom : atoms) {
    for (int i = 0; i < 3; ++i) atom.occupancy /= interpolation_loss(atom.position[i] / box_[i]);
  }
  for (int i = 0; i < 3; ++i) half_[i] = static_cast<int>(box_[i] / d_min) + 2;
  row_ = 2 * half_[0] + 1;
  plane_ = row_ * (2 * half_[1] + 1);
  // The table is read at random, so it is put in huge pages.
  reserve_in_parallel(values_, plane_ * (2 * half_[2] + 1));
  values_.resize(plane_ * (2 * half_[2] + 1));

  // By Friedel's law the second half of the values are the conjugates of the first, backwards.
  const double reach = 1 / d_min + Vec3{1 / box_.x, 1 / box_.y, 1 / box_.z}.length();
  const auto vector_of = [&](size_t n) {
    const std::array index{n % row_, n % plane_ / row_, n / plane_};
    const auto along = [&](int i) { return (static_cast<double>(index[i]) - half_[i]) / box_[i]; };
    return Vec3{along(0), along(1), along(2)};
  };
  const auto slots =
      ordered_collect<size_t>(values_.size() / 2 + 1, 8192, [&](auto& found, size_t n) {
        if (vector_of(n).length_squared() <= square(reach)) found.push_back(n);
      });
  std::vector<Vec3> vectors(slots.size());
  parallel_each(slots.size(), 8192, [&](size_t i) { vectors[i] = vector_of(slots[i]); });
  const std::vector<Complex> factors =
      StructureFactors(UnitCell({box_.x, box_.y, box_.z}), vectors, scattering).of(atoms);
  for (size_t i = 0; i < slots.size(); ++i) {
    values_[slots[i]] = Phasor(factors[i]);
    values_[values_.size() - 1 - slots[i]] = std::conj(values_[slots[i]]);
  }
  find_normalisers();
}

void MolecularTransform::find_normalisers() {
  constexpr int kSamples = 4000;
  normalisers_.resize(kNormalisationShells);
  parallel_for(kNormalisationShells, [&](size_t n) {
    Random random(0, n);
    double sum = 1e-30;
    for (int i = 0; i < kSamples; ++i) {
      const double length =
          (static_cast<double>(n) + random.uniform()) / (kNormalisationShells * d_min_);
      sum += std::norm(at(random.normal_vector().unit() * length));
    }
    normalisers_[n] = std::sqrt(kSamples / sum);
  });
}

double MolecularTransform::normaliser(double s2) const {
  const double shell = std::max(std::sqrt(s2) * d_min_ * kNormalisationShells - 0.5, 0.0);
  const size_t n = std::min(static_cast<size_t>(shell), kNormalisationShells - 2);
  return std::lerp(normalisers_[n], normalisers_[n + 1],
                   std::min(shell - static_cast<double>(n), 1.0));
}

}  // namespace harker
