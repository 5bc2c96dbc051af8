#include "harker/mr/molecular_transform.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"

namespace harker {
namespace {

// With this, interpolation is wrong by 6% for the outermost atom, and by about 2% for them all.
constexpr double kOversampling = 2.5;
constexpr double kMostPoints = 4e7;
constexpr size_t kShells = 48;

Vec3 extent_of(std::span<const Atom> atoms) {
  std::array<double, 3> half{};
  for (const Atom& atom : atoms) {
    for (int i = 0; i < 3; ++i) half[i] = std::max(half[i], std::abs(atom.position[i]) + 2);
  }
  return Vec3{half[0], half[1], half[2]} * 2;
}

// Linear interpolation weakens an atom by this for each axis.
double attenuation(double fraction) {
  return fraction == 0 ? 1 : square(std::sin(kPi * fraction) / (kPi * fraction));
}

}  // namespace

double MolecularTransform::finest_resolution(std::span<const Atom> atoms) {
  const Vec3 box = extent_of(atoms) * kOversampling;
  return std::cbrt(box.x * box.y * box.z / kMostPoints) / density_spacing(1);
}

MolecularTransform::MolecularTransform(std::vector<Atom> atoms, double d_min,
                                       const Scattering& scattering)
    : d_min_(d_min), extent_(extent_of(atoms)), box_(extent_ * kOversampling) {
  for (Atom& atom : atoms) {
    for (int i = 0; i < 3; ++i) atom.occupancy /= attenuation(atom.position[i] / box_[i]);
  }
  for (int i = 0; i < 3; ++i) half_[i] = static_cast<int>(box_[i] / d_min) + 2;
  row_ = 2 * half_[0] + 1;
  plane_ = row_ * (2 * half_[1] + 1);
  // In huge pages, since it is read all over.
  reserve_in_parallel(values_, plane_ * (2 * half_[2] + 1));
  values_.resize(plane_ * (2 * half_[2] + 1));

  // The second half of the values are the conjugates of the first, backwards.
  const double reach = 1 / d_min + Vec3{1 / box_.x, 1 / box_.y, 1 / box_.z}.length();
  std::vector<Vec3> vectors;
  std::vector<size_t> places;
  for (size_t n = 0; n <= values_.size() / 2; ++n) {
    const std::array index{n % row_, n % plane_ / row_, n / plane_};
    const auto along = [&](int i) { return (static_cast<double>(index[i]) - half_[i]) / box_[i]; };
    const Vec3 s{along(0), along(1), along(2)};
    if (s.length_squared() > square(reach)) continue;
    vectors.push_back(s);
    places.push_back(n);
  }
  const std::vector<Complex> factors =
      StructureFactors(UnitCell({box_.x, box_.y, box_.z}), vectors, scattering).of(atoms);
  for (size_t i = 0; i < places.size(); ++i) {
    values_[places[i]] = Phasor(factors[i]);
    values_[values_.size() - 1 - places[i]] = std::conj(values_[places[i]]);
  }
  find_normalisers();
}

void MolecularTransform::find_normalisers() {
  constexpr int kSamples = 4000;
  normalisers_.resize(kShells);
  parallel_for(kShells, [&](size_t n) {
    Random random(0, n);
    double sum = 1e-30;
    for (int i = 0; i < kSamples; ++i) {
      const double length = (static_cast<double>(n) + random.uniform()) / (kShells * d_min_);
      sum += std::norm(at(random.normal_vector().unit() * length));
    }
    normalisers_[n] = std::sqrt(kSamples / sum);
  });
}

double MolecularTransform::normaliser(double s2) const {
  const double place = std::max(std::sqrt(s2) * d_min_ * kShells - 0.5, 0.0);
  const size_t n = std::min(static_cast<size_t>(place), kShells - 2);
  return std::lerp(normalisers_[n], normalisers_[n + 1],
                   std::min(place - static_cast<double>(n), 1.0));
}

}  // namespace harker
