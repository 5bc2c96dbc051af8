#include "harker/model/shape_restraints.h"

#include <algorithm>
#include <numeric>

#include "harker/core/statistics.h"
#include "harker/model/atom_pairs.h"

namespace harker {
namespace {

// In angstroms: the longest bond, the longest 1-3 distance, and the longest that is restrained.
constexpr double kBond = 1.9, kAngle = 2.7, kReach = 4.2;
// The sigmas of those distances (A), of a chiral volume (A^3), and of a site from its start (A).
constexpr double kBondSigma = 0.02, kAngleSigma = 0.035, kFarSigma = 0.15, kVolumeSigma = 0.15,
                 kTetherSigma = 3;
// The sigmas of changes in ln(B + offset): between bonded sites, between others, and of one site.
constexpr double kBondBSigma = 0.1, kFarBSigma = 0.3, kTetherBSigma = 2;
// A robust restraint has half its weight at this change of length, in angstroms.
constexpr double kRobustScale = 0.3;

Vec3 site(std::span<const double> x, size_t n) {
  return {x[kPerSite * n], x[kPerSite * n + 1], x[kPerSite * n + 2]};
}
size_t b_of(size_t n) { return kPerSite * n + 3; }
void add_to_site(std::span<double> x, size_t n, const Vec3& v) {
  x[kPerSite * n] += v.x;
  x[kPerSite * n + 1] += v.y;
  x[kPerSite * n + 2] += v.z;
}
double tether(size_t parameter) {
  return 1 / square(parameter % kPerSite == 3 ? kTetherBSigma : kTetherSigma);
}

struct VolumeSlopes {
  double value;
  std::array<Vec3, 4> by_site;
};

VolumeSlopes volume_of(std::span<const double> x, const std::array<uint32_t, 4>& sites) {
  const Vec3 centre = site(x, sites[0]);
  const Vec3 a = site(x, sites[1]) - centre, b = site(x, sites[2]) - centre,
             c = site(x, sites[3]) - centre;
  const Vec3 by_a = b.cross(c), by_b = c.cross(a), by_c = a.cross(b);
  return {a.dot(by_a), {-(by_a + by_b + by_c), by_a, by_b, by_c}};
}

double inner(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

// Robust restraints follow Cauchy's distribution.
double ShapeRestraints::Pair::weight_at(double change) const {
  return is_robust ? weight / (1 + square(change / kRobustScale)) : weight;
}

ShapeRestraints::ShapeRestraints(std::span<const Atom> sites) {
  std::vector<Vec3> points;
  for (const Atom& atom : sites) {
    const Vec3& p = points.emplace_back(atom.position);
    start_.insert(start_.end(), {p.x, p.y, p.z, std::log(std::max(atom.b_iso, 0.0) + kBOffset)});
  }
  std::vector<std::vector<uint32_t>> bonded(sites.size());
  for (const ClosePair& pair : close_pairs(points, kReach)) {
    const Atom &a = sites[pair.first], &b = sites[pair.second];
    if (!a.coexists_with(b) || pair.distance < 0.5) continue;
    const bool is_bond = pair.distance < kBond;
    const bool is_robust = pair.distance > kAngle;
    const double sigma = is_bond ? kBondSigma : (is_robust ? kFarSigma : kAngleSigma);
    pairs_.push_back({pair.first, pair.second, pair.distance, 1 / square(sigma),
                      1 / square(is_bond ? kBondBSigma : kFarBSigma), is_robust});
    if (!is_bond) continue;
    bonded[pair.first].push_back(pair.second);
    bonded[pair.second].push_back(pair.first);
  }
  for (uint32_t n = 0; n < sites.size(); ++n) {
    const std::vector<uint32_t>& others = bonded[n];
    for (size_t i = 2; i < others.size(); ++i) {
      const std::array four{n, others[i - 2], others[i - 1], others[i]};
      const auto coexist = [&](int p, int q) {
        return sites[four[p]].coexists_with(sites[four[q]]);
      };
      if (coexist(1, 2) && coexist(1, 3) && coexist(2, 3)) {
        volumes_.push_back({four, volume_of(start_, four).value});
      }
    }
  }
}

double ShapeRestraints::loss(std::span<const double> x, std::span<double> gradient) const {
  double twice = 0;
  for (const Pair& pair : pairs_) {
    const Vec3 bond = site(x, pair.first) - site(x, pair.second);
    const double length = bond.length(), change = length - pair.length;
    twice += pair.weight * (pair.is_robust
                                ? square(kRobustScale) * std::log1p(square(change / kRobustScale))
                                : square(change));
    const Vec3 pull = bond * (pair.weight_at(change) * change / length);
    add_to_site(gradient, pair.first, pull);
    add_to_site(gradient, pair.second, -pull);
    const size_t p = b_of(pair.first), q = b_of(pair.second);
    const double b_change = x[p] - x[q] - (start_[p] - start_[q]);
    twice += pair.b_weight * square(b_change);
    gradient[p] += pair.b_weight * b_change;
    gradient[q] -= pair.b_weight * b_change;
  }
  for (const Volume& volume : volumes_) {
    const VolumeSlopes now = volume_of(x, volume.sites);
    const double residual = (now.value - volume.value) / kVolumeSigma;
    twice += square(residual);
    for (int i = 0; i < 4; ++i) {
      add_to_site(gradient, volume.sites[i], now.by_site[i] * (residual / kVolumeSigma));
    }
  }
  for (size_t i = 0; i < x.size(); ++i) {
    twice += tether(i) * square(x[i] - start_[i]);
    gradient[i] += tether(i) * (x[i] - start_[i]);
  }
  return twice / 2;
}

// The Gauss-Newton matrix, as the restraints' slopes over their standard deviations.
struct ShapeRestraints::Linearised {
  Linearised(const ShapeRestraints& restraints, std::span<const double> x,
             std::span<const double> extra)
      : of(restraints), own(extra.begin(), extra.end()) {
    for (size_t i = 0; i < own.size(); ++i) own[i] += tether(i);
    diagonal = own;
    const auto add_squares = [&](size_t n, const Vec3& v) {
      add_to_site(diagonal, n, {v.x * v.x, v.y * v.y, v.z * v.z});
    };
    for (const Pair& pair : of.pairs_) {
      const Vec3 bond = site(x, pair.first) - site(x, pair.second);
      const double length = bond.length();
      const Vec3& slope = pair_slopes.emplace_back(
          bond * (std::sqrt(pair.weight_at(length - pair.length)) / length));
      for (const uint32_t n : {pair.first, pair.second}) {
        add_squares(n, slope);
        diagonal[b_of(n)] += pair.b_weight;
      }
    }
    for (const Volume& volume : of.volumes_) {
      auto& slopes = volume_slopes.emplace_back(volume_of(x, volume.sites).by_site);
      for (int i = 0; i < 4; ++i) {
        add_squares(volume.sites[i], slopes[i] = slopes[i] / kVolumeSigma);
      }
    }
  }

  void multiply(std::span<const double> v, std::span<double> product) const {
    for (size_t i = 0; i < v.size(); ++i) product[i] = own[i] * v[i];
    for (size_t n = 0; n < pair_slopes.size(); ++n) {
      const Pair& pair = of.pairs_[n];
      const Vec3 pull =
          pair_slopes[n] * pair_slopes[n].dot(site(v, pair.first) - site(v, pair.second));
      add_to_site(product, pair.first, pull);
      add_to_site(product, pair.second, -pull);
      const double b_pull = pair.b_weight * (v[b_of(pair.first)] - v[b_of(pair.second)]);
      product[b_of(pair.first)] += b_pull;
      product[b_of(pair.second)] -= b_pull;
    }
    for (size_t n = 0; n < volume_slopes.size(); ++n) {
      const auto& sites = of.volumes_[n].sites;
      double change = 0;
      for (int i = 0; i < 4; ++i) change += volume_slopes[n][i].dot(site(v, sites[i]));
      for (int i = 0; i < 4; ++i) add_to_site(product, sites[i], volume_slopes[n][i] * change);
    }
  }

  const ShapeRestraints& of;
  std::vector<double> own, diagonal;
  std::vector<Vec3> pair_slopes;
  std::vector<std::array<Vec3, 4>> volume_slopes;
};

void ShapeRestraints::solve(std::span<const double> x, std::span<const double> diagonal,
                            std::span<double> gradient) const {
  const Linearised matrix(*this, x, diagonal);
  const size_t size = x.size();
  std::vector<double> residual(gradient.begin(), gradient.end()), direction(size), scaled(size),
      product(size);
  std::ranges::fill(gradient, 0);
  double first = 0, last = 1;
  for (int cycle = 0; cycle < 60; ++cycle) {
    for (size_t i = 0; i < size; ++i) scaled[i] = residual[i] / matrix.diagonal[i];
    const double now = inner(residual, scaled);
    if (cycle == 0) first = now;
    if (!(now > 1e-4 * first)) return;
    for (size_t i = 0; i < size; ++i) direction[i] = scaled[i] + direction[i] * (now / last);
    matrix.multiply(direction, product);
    const double length = now / inner(direction, product);
    for (size_t i = 0; i < size; ++i) {
      gradient[i] += length * direction[i];
      residual[i] -= length * product[i];
    }
    last = now;
  }
}

double ShapeRestraints::bond_change(std::span<const double> x) const {
  double sum = 0, count = 0;
  for (const Pair& pair : pairs_) {
    if (pair.length >= kBond) continue;
    sum += square((site(x, pair.first) - site(x, pair.second)).length() - pair.length);
    ++count;
  }
  return std::sqrt(ratio_or_unmeasured(sum, count));
}

}  // namespace harker
