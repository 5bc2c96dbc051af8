#include "harker/integrate/learn_reference_profiles.h"

#include <algorithm>

#include "harker/core/parallel.h"

namespace harker {
namespace {

constexpr int kNodes = ReferenceProfile::kNodes;
// The weight at which a node's own data count as much as the prior profile.
constexpr double kPriorProfileWeight = 150;
// The peak's radius holds this fraction of the profile, but stays between 3 and 5 standard
// deviations.
constexpr double kFractionInPeak = 0.985, kMinPeakRadius = 3, kMaxPeakRadius = 5;
// A frame's fraction of a spot is too noisy to divide by unless it is a good part of the whole.
constexpr double kMinSliceFraction = 0.2;
// No pixel of a sound spot is this far off: a unit Gaussian's peak is 1 / (2 pi) = 0.16 high.
constexpr double kMaxDensityResidual = 0.5;
// The detector is divided into up to 4 x 4 zones, as far as each then has so many spots.
constexpr size_t kSpotsPerZone = 120;
constexpr int kMaxZonesPerSide = 4;

// Weighted differences between the spots and a reference profile, gathered onto its nodes.
struct ProfileResiduals {
  std::vector<double> sum = std::vector<double>(kNodes);
  std::vector<double> weight = std::vector<double>(kNodes);

  ProfileResiduals& operator+=(const ProfileResiduals& other) {
    for (int i = 0; i < kNodes; ++i) {
      sum[i] += other.sum[i];
      weight[i] += other.weight[i];
    }
    return *this;
  }

  void add(const ReferenceSpot& reference, const ProfileModel& model,
           const ReferenceProfile& table) {
    for (size_t k = 0; k < reference.slices.size(); ++k) {
      const double fraction = reference.fractions[k];
      if (fraction < kMinSliceFraction) continue;
      const ReferenceSlice& slice = reference.slices[k];
      PeakRegion region = model.peak_region(reference.predicted, slice.position);
      const double widening = (ReferenceProfile::kReach - 1e-3) / region.radius;
      region.radius = static_cast<float>(region.radius * widening);
      region.half_x *= widening;
      region.half_y *= widening;
      const Whitening& w = region.whitening;
      const double unit =
          1 / (reference.intensity * fraction * std::abs(w.ux * w.vy - w.uy * w.vx));
      region.for_each_pixel([&](int x, int y, float u, float v) {
        const double value = (slice.at(x, y) - reference.background) * unit - table.at(u, v);
        if (std::abs(value) < kMaxDensityResidual) {
          spread(u, v, value, reference.weight * fraction);
        }
      });
    }
  }

  void spread(float u, float v, double value, double w) {
    const ProfileCell c = profile_cell(u, v);
    for (int corner = 0; corner < 4; ++corner) {
      const int node = c.node + corner % 2 + corner / 2 * kProfileSide;
      const double part = w * (corner % 2 == 1 ? c.u : 1 - c.u) * (corner >= 2 ? c.v : 1 - c.v);
      sum[node] += part * value;
      weight[node] += part;
    }
  }

  ReferenceProfile applied_to(ReferenceProfile table) const {
    for (int i = 0; i < kNodes; ++i) {
      table.density[i] += static_cast<float>(sum[i] / (weight[i] + kPriorProfileWeight));
    }
    return table;
  }
};

double peak_radius(const ReferenceProfile& table) {
  const auto within = [&](double radius) {
    double sum = 0;
    for (int i = 0; i < kNodes; ++i) {
      if (ReferenceProfile::radius_squared_of(i) < square(radius)) sum += table.density[i];
    }
    return sum;
  };
  double radius = kMinPeakRadius;
  while (radius < kMaxPeakRadius && within(radius) < kFractionInPeak * within(5.5)) {
    radius += 0.1;
  }
  return radius;
}

}  // namespace

void learn_reference_profiles(const std::vector<ReferenceSpot>& references, ProfileModel& model) {
  const auto average = [&](const std::vector<const ReferenceSpot*>& spots,
                           const ReferenceProfile& prior) {
    return ordered_sum(spots.size(), 40, ProfileResiduals(),
                       [&](ProfileResiduals& residuals, size_t i) {
                         residuals.add(*spots[i], model, prior);
                       })
        .applied_to(prior);
  };
  std::vector<const ReferenceSpot*> usable;
  for (const ReferenceSpot& reference : references) {
    if (reference.weight > 0) usable.push_back(&reference);
  }
  const ReferenceProfile whole = average(usable, ReferenceProfile::gaussian());

  ProfileModel zoned = model;
  zoned.references = usable.size();
  zoned.zones =
      std::clamp(static_cast<int>(std::sqrt(usable.size() / kSpotsPerZone)), 1, kMaxZonesPerSide);
  zoned.radius = peak_radius(whole);
  std::vector<std::vector<const ReferenceSpot*>> members(square(zoned.zones));
  for (const ReferenceSpot* reference : usable) {
    members[zoned.zone_of(model.shapes.position_of(reference->predicted.s1))].push_back(reference);
  }
  zoned.tables.resize(members.size());
  parallel_for(members.size(), [&](size_t zone) {
    zoned.tables[zone] = average(members[zone], whole);
    for (float& density : zoned.tables[zone].density) density = std::max(density, 1e-6F);
  });
  model = std::move(zoned);
}

}  // namespace harker
