#include "harker/model/shape_restraints.h"

#include <algorithm>
#include <numeric>

#include "harker/core/memory.h"
#include "harker/core/parallel.h"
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

constexpr size_t kSitesPerTask = 256;

using SiteVector = float __attribute__((vector_size(kPerSite * sizeof(float))));
using SiteVectors = std::vector<SiteVector>;

SiteVector site_vector(const Vec3& v) {
  return SiteVector{static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z), 0};
}

float inner(const SiteVectors& a, const SiteVectors& b) {
  SiteVector sum{};
  for (size_t n = 0; n < a.size(); ++n) sum += a[n] * b[n];
  return sum[0] + sum[1] + sum[2] + sum[3];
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
  const auto site_of = [&](size_t end) {
    return end % 2 == 0 ? pairs_[end / 2].first : pairs_[end / 2].second;
  };
  site_pairs_.resize(2 * pairs_.size());
  site_starts_ = sort_into_buckets(
      site_pairs_.size(), sites.size(), site_of, [&](size_t end, const auto& next_slot) {
        site_pairs_[next_slot(site_of(end))] = static_cast<uint32_t>(end / 2);
      });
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

// The Gauss-Newton matrix, as the restraints' slopes over their standard deviations. It only
// preconditions, so single precision is enough, and a site's four parameters are one vector.
struct ShapeRestraints::Linearised {
  struct Link {
    /// The slope along the bond, and then the weight on the B factors.
    SiteVector slope;
    uint32_t other;
  };

  Linearised(const ShapeRestraints& restraints, std::span<const double> x,
             std::span<const double> extra)
      : of(restraints),
        own(x.size() / kPerSite),
        diagonal(own.size()),
        volume_slopes(of.volumes_.size()) {
    links.resize(of.site_pairs_.size());
    parallel_each(own.size(), kSitesPerTask, [&](size_t n) {
      for (size_t i = 0; i < kPerSite; ++i) {
        own[n][i] = static_cast<float>(extra[kPerSite * n + i] + tether(i));
      }
      diagonal[n] = own[n];
      for (size_t k = of.site_starts_[n]; k < of.site_starts_[n + 1]; ++k) {
        const Pair& pair = of.pairs_[of.site_pairs_[k]];
        const Vec3 bond = site(x, pair.first) - site(x, pair.second);
        const double length = bond.length();
        SiteVector slope =
            site_vector(bond * (std::sqrt(pair.weight_at(length - pair.length)) / length));
        diagonal[n] += slope * slope;
        diagonal[n][3] += slope[3] = static_cast<float>(pair.b_weight);
        links[k] = {slope, pair.first == n ? pair.second : pair.first};
      }
    });
    for (size_t n = 0; n < volume_slopes.size(); ++n) {
      const VolumeSlopes now = volume_of(x, of.volumes_[n].sites);
      for (int i = 0; i < 4; ++i) {
        const SiteVector slope = volume_slopes[n][i] = site_vector(now.by_site[i] / kVolumeSigma);
        diagonal[of.volumes_[n].sites[i]] += slope * slope;
      }
    }
  }

  void multiply(const SiteVectors& v, SiteVectors& product) const {
    parallel_each(v.size(), kSitesPerTask, [&](size_t n) {
      SiteVector sum = own[n] * v[n];
      for (size_t k = of.site_starts_[n]; k < of.site_starts_[n + 1]; ++k) {
        const SiteVector slope = links[k].slope, change = v[n] - v[links[k].other],
                         parts = slope * change;
        const float stretch = parts[0] + parts[1] + parts[2];
        sum += slope * SiteVector{stretch, stretch, stretch, change[3]};
      }
      product[n] = sum;
    });
    for (size_t n = 0; n < volume_slopes.size(); ++n) {
      const auto& sites = of.volumes_[n].sites;
      SiteVector parts{};
      for (int i = 0; i < 4; ++i) parts += volume_slopes[n][i] * v[sites[i]];
      for (int i = 0; i < 4; ++i) {
        product[sites[i]] += volume_slopes[n][i] * (parts[0] + parts[1] + parts[2]);
      }
    }
  }

  const ShapeRestraints& of;
  SiteVectors own, diagonal;
  Scratch<Link> links;
  std::vector<std::array<SiteVector, 4>> volume_slopes;
};

void ShapeRestraints::solve(std::span<const double> x, std::span<const double> diagonal,
                            std::span<double> gradient) const {
  const Linearised matrix(*this, x, diagonal);
  const size_t size = x.size() / kPerSite;
  SiteVectors residual(size), direction(size), scaled(size), product(size), solution(size);
  for (size_t i = 0; i < x.size(); ++i) {
    residual[i / kPerSite][i % kPerSite] = static_cast<float>(gradient[i]);
  }
  float first = 0, last = 1;
  for (int cycle = 0; cycle < 60; ++cycle) {
    for (size_t n = 0; n < size; ++n) scaled[n] = residual[n] / matrix.diagonal[n];
    const float now = inner(residual, scaled);
    if (cycle == 0) first = now;
    if (!(now > 1e-4F * first)) break;
    for (size_t n = 0; n < size; ++n) direction[n] = scaled[n] + direction[n] * (now / last);
    matrix.multiply(direction, product);
    const float length = now / inner(direction, product);
    for (size_t n = 0; n < size; ++n) {
      solution[n] += direction[n] * length;
      residual[n] -= product[n] * length;
    }
    last = now;
  }
  for (size_t i = 0; i < x.size(); ++i) gradient[i] = solution[i / kPerSite][i % kPerSite];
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
