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

constexpr size_t kSitesPerTask = 128, kRestraintsPerTask = 1024;

using SiteVector = float __attribute__((vector_size(kPerSite * sizeof(float))));
using SiteVectors = std::vector<SiteVector>;

SiteVector site_vector(const Vec3& v) {
  return SiteVector{static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z), 0};
}

float total(SiteVector v) { return v[0] + v[1] + v[2] + v[3]; }

}  // namespace

// Robust restraints follow Cauchy's distribution.
double ShapeRestraints::Pair::weight_at(double change) const {
  return is_robust ? weight / (1 + square(change / kRobustScale)) : weight;
}

template <size_t kPlaces, class SitesOf>
ShapeRestraints::Memberships ShapeRestraints::Memberships::of(size_t sites, size_t restraints,
                                                              const SitesOf& sites_of) {
  Memberships all{std::vector<uint32_t>(kPlaces * restraints)};
  const auto site_at = [&](size_t place) { return sites_of(place / kPlaces)[place % kPlaces]; };
  all.starts = sort_into_buckets(
      all.places.size(), sites, site_at, [&](size_t place, const auto& next_slot) {
        all.places[next_slot(site_at(place))] = static_cast<uint32_t>(place);
      });
  return all;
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
  in_pairs_ = Memberships::of<2>(sites.size(), pairs_.size(), [&](size_t n) {
    return std::array{pairs_[n].first, pairs_[n].second};
  });
  in_volumes_ = Memberships::of<4>(sites.size(), volumes_.size(),
                                   [&](size_t n) { return volumes_[n].sites; });
}

// Each restraint stores its pull, and each site gathers those on it, so that threads share no sum.
double ShapeRestraints::loss(std::span<const double> x, std::span<double> gradient) const {
  struct Pull {
    Vec3 on_position;
    double on_b;
  };
  UnsetVector<Pull> of_pairs(pairs_.size());
  UnsetVector<std::array<Vec3, 4>> of_volumes(volumes_.size());
  double twice = ordered_sum(pairs_.size(), kRestraintsPerTask, 0.0, [&](double& sum, size_t n) {
    const Pair& pair = pairs_[n];
    const Vec3 bond = site(x, pair.first) - site(x, pair.second);
    const double length = bond.length(), change = length - pair.length;
    sum += pair.weight * (pair.is_robust
                              ? square(kRobustScale) * std::log1p(square(change / kRobustScale))
                              : square(change));
    const size_t p = b_of(pair.first), q = b_of(pair.second);
    const double b_change = x[p] - x[q] - (start_[p] - start_[q]);
    sum += pair.b_weight * square(b_change);
    of_pairs[n] = {bond * (pair.weight_at(change) * change / length), pair.b_weight * b_change};
  });
  twice += ordered_sum(volumes_.size(), kRestraintsPerTask, 0.0, [&](double& sum, size_t n) {
    const VolumeSlopes now = volume_of(x, volumes_[n].sites);
    const double residual = (now.value - volumes_[n].value) / kVolumeSigma;
    sum += square(residual);
    for (int i = 0; i < 4; ++i) of_volumes[n][i] = now.by_site[i] * (residual / kVolumeSigma);
  });
  twice += ordered_sum(x.size() / kPerSite, kSitesPerTask, 0.0, [&](double& sum, size_t n) {
    Pull all{};
    for (const uint32_t place : in_pairs_.of_site(n)) {
      const double sign = place % 2 == 0 ? 1 : -1;
      all.on_position += of_pairs[place / 2].on_position * sign;
      all.on_b += of_pairs[place / 2].on_b * sign;
    }
    for (const uint32_t place : in_volumes_.of_site(n)) {
      all.on_position += of_volumes[place / 4][place % 4];
    }
    const std::array pulls{all.on_position.x, all.on_position.y, all.on_position.z, all.on_b};
    for (size_t i = kPerSite * n; const double pull : pulls) {
      sum += tether(i) * square(x[i] - start_[i]);
      gradient[i] += pull + tether(i) * (x[i] - start_[i]);
      ++i;
    }
  });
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
        inverse_diagonal(own.size()),
        volume_slopes(of.volumes_.size()) {
    parallel_each(volume_slopes.size(), kSitesPerTask, [&](size_t n) {
      const VolumeSlopes now = volume_of(x, of.volumes_[n].sites);
      for (int i = 0; i < 4; ++i) volume_slopes[n][i] = site_vector(now.by_site[i] / kVolumeSigma);
    });
    links.resize(of.in_pairs_.places.size());
    parallel_each(own.size(), kSitesPerTask, [&](size_t n) {
      for (size_t i = 0; i < kPerSite; ++i) {
        own[n][i] = static_cast<float>(extra[kPerSite * n + i] + tether(i));
      }
      SiteVector diagonal = own[n];
      for (size_t k = of.in_pairs_.starts[n]; const uint32_t place : of.in_pairs_.of_site(n)) {
        const Pair& pair = of.pairs_[place / 2];
        const Vec3 bond = site(x, pair.first) - site(x, pair.second);
        const double length = bond.length();
        SiteVector slope =
            site_vector(bond * (std::sqrt(pair.weight_at(length - pair.length)) / length));
        diagonal += slope * slope;
        diagonal[3] += slope[3] = static_cast<float>(pair.b_weight);
        links[k++] = {slope, pair.first == n ? pair.second : pair.first};
      }
      for (const uint32_t place : of.in_volumes_.of_site(n)) {
        diagonal += volume_slopes[place / 4][place % 4] * volume_slopes[place / 4][place % 4];
      }
      inverse_diagonal[n] = 1 / diagonal;
    });
  }

  SiteVector row_times(size_t n, const SiteVectors& v) const {
    SiteVector sum = own[n] * v[n];
    for (size_t k = of.in_pairs_.starts[n]; k < of.in_pairs_.starts[n + 1]; ++k) {
      const SiteVector slope = links[k].slope, change = v[n] - v[links[k].other],
                       parts = slope * change;
      const float stretch = parts[0] + parts[1] + parts[2];
      sum += slope * SiteVector{stretch, stretch, stretch, change[3]};
    }
    for (const uint32_t place : of.in_volumes_.of_site(n)) {
      const auto& slopes = volume_slopes[place / 4];
      SiteVector parts{};
      for (int i = 0; i < 4; ++i) parts += slopes[i] * v[of.volumes_[place / 4].sites[i]];
      sum += slopes[place % 4] * total(parts);
    }
    return sum;
  }

  // Pipelined conjugate gradients (Ghysels and Vanroose 2014, Parallel Comput. 40, 224), in which
  // an iteration is one pass over the sites, so that the threads meet only once in it.
  void solve(std::span<double> gradient) const {
    constexpr int kMaxIterations = 60;
    constexpr float kSquaredTolerance = 1e-4F;
    // A `curved` vector is the matrix times the preconditioned one.
    struct Site {
      SiteVector solution, direction, residual, by_direction, curved_residual, curved_direction;
    };
    struct Products {
      SiteVector size{}, curvature{};
    };
    const size_t count = own.size();
    std::vector<Site> sites(count);
    SiteVectors now(count), next(count);
    for (size_t i = 0; i < gradient.size(); ++i) {
      sites[i / kPerSite].residual[i % kPerSite] = static_cast<float>(gradient[i]);
    }
    for (size_t n = 0; n < count; ++n) now[n] = sites[n].residual * inverse_diagonal[n];
    std::vector<Products> parts((count + kSitesPerTask - 1) / kSitesPerTask);
    const auto pass = [&](const auto& update) {
      parallel_blocks(count, kSitesPerTask, [&](size_t begin, size_t end) {
        Products sum;
        for (size_t n = begin; n < end; ++n) {
          Site& s = sites[n];
          update(s, row_times(n, now), inverse_diagonal[n]);
          next[n] = s.curved_residual * inverse_diagonal[n];
          sum.size += s.residual * s.residual * inverse_diagonal[n];
          sum.curvature += s.residual * next[n];
        }
        parts[begin / kSitesPerTask] = sum;
      });
      now.swap(next);
      std::pair<float, float> all;
      for (const auto& [size, curvature] : parts) {
        all = {all.first + total(size), all.second + total(curvature)};
      }
      return all;
    };
    auto [size, curvature] =
        pass([](Site& s, SiteVector product, SiteVector) { s.curved_residual = product; });
    const float enough = kSquaredTolerance * size;
    float kept = 0, length = 1;
    for (int n = 0; n < kMaxIterations && size > enough; ++n) {
      length = size / (curvature - kept * size / length);
      if (!(length > 0)) break;
      const float before = size;
      std::tie(size, curvature) = pass([&](Site& s, SiteVector product, SiteVector inverse) {
        s.curved_direction = product + s.curved_direction * kept;
        s.by_direction = s.curved_residual + s.by_direction * kept;
        s.direction = s.residual * inverse + s.direction * kept;
        s.solution += s.direction * length;
        s.residual -= s.by_direction * length;
        s.curved_residual -= s.curved_direction * length;
      });
      kept = size / before;
    }
    for (size_t i = 0; i < gradient.size(); ++i) {
      gradient[i] = sites[i / kPerSite].solution[i % kPerSite];
    }
  }

  const ShapeRestraints& of;
  SiteVectors own, inverse_diagonal;
  Scratch<Link> links;
  std::vector<std::array<SiteVector, 4>> volume_slopes;
};

std::function<void(std::span<double>)> ShapeRestraints::solver(
    std::span<const double> x, std::span<const double> diagonal) const {
  return std::bind_front(&Linearised::solve, std::make_shared<Linearised>(*this, x, diagonal));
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
