#include "harker/integrate/learn_tables.h"

#include <algorithm>

#include "harker/core/parallel.h"

namespace harker {
namespace {

constexpr int kNodes = ProfileTable::kNodes;
constexpr int kSide = ProfileTable::kSide;
// The weight at which a node's own data count as much as the table that it leans on.
constexpr double kLeaningWeight = 150;
constexpr double kShareInPeak = 0.985;

// Weighted differences between the spots and a table, gathered onto its nodes.
struct Residuals {
  std::vector<double> sum = std::vector<double>(kNodes);
  std::vector<double> weight = std::vector<double>(kNodes);

  Residuals& operator+=(const Residuals& other) {
    for (int i = 0; i < kNodes; ++i) {
      sum[i] += other.sum[i];
      weight[i] += other.weight[i];
    }
    return *this;
  }

  void add(const Reference& reference, const ProfileModel& model, const ProfileTable& table) {
    for (size_t k = 0; k < reference.cutouts.size(); ++k) {
      // A frame's share is too noisy to divide by unless it is a good part of the whole.
      const double share = reference.shares[k];
      if (share < 0.2) continue;
      const Cutout& cutout = reference.cutouts[k];
      Footprint footprint = model.footprint(reference.predicted, cutout.position);
      const double widening = (ProfileTable::kReach - 1e-3) / footprint.radius;
      footprint.radius = static_cast<float>(footprint.radius * widening);
      footprint.half_x *= widening;
      footprint.half_y *= widening;
      const Whitening& w = footprint.whitening;
      const double unit = 1 / (reference.intensity * share * std::abs(w.ux * w.vy - w.uy * w.vx));
      footprint.for_each_pixel([&](int x, int y, float u, float v) {
        const double value = (cutout.at(x, y) - reference.background) * unit - table.at(u, v);
        // No pixel of a sound spot is further off than the whole peak is high.
        if (std::abs(value) < 0.5) spread(u, v, value, reference.weight * share);
      });
    }
  }

  void spread(float u, float v, double value, double w) {
    const ProfileCell c = profile_cell(u, v);
    for (int corner = 0; corner < 4; ++corner) {
      const int node = c.node + corner % 2 + corner / 2 * kSide;
      const double part = w * (corner % 2 == 1 ? c.u : 1 - c.u) * (corner >= 2 ? c.v : 1 - c.v);
      sum[node] += part * value;
      weight[node] += part;
    }
  }

  ProfileTable applied_to(ProfileTable table) const {
    for (int i = 0; i < kNodes; ++i) {
      table.density[i] += static_cast<float>(sum[i] / (weight[i] + kLeaningWeight));
    }
    return table;
  }
};

double peak_radius(const ProfileTable& table) {
  const auto within = [&](double radius) {
    double sum = 0;
    for (int i = 0; i < kNodes; ++i) {
      if (ProfileTable::radius_squared_of(i) < square(radius)) sum += table.density[i];
    }
    return sum;
  };
  double radius = 3;
  while (radius < 5 && within(radius) < kShareInPeak * within(5.5)) radius += 0.1;
  return radius;
}

}  // namespace

void learn_tables(const std::vector<Reference>& references, ProfileModel& model) {
  const auto fitted = [&](const std::vector<const Reference*>& spots, const ProfileTable& prior) {
    return ordered_sum(
               spots.size(), 200, Residuals(),
               [&](Residuals& residuals, size_t i) { residuals.add(*spots[i], model, prior); })
        .applied_to(prior);
  };
  std::vector<const Reference*> usable;
  for (const Reference& reference : references) {
    if (reference.weight > 0) usable.push_back(&reference);
  }
  const ProfileTable whole = fitted(usable, ProfileTable::gaussian());

  ProfileModel zoned = model;
  zoned.references = usable.size();
  zoned.zones = std::clamp(static_cast<int>(std::sqrt(usable.size() / 120)), 1, 4);
  zoned.radius = peak_radius(whole);
  std::vector<std::vector<const Reference*>> members(square(zoned.zones));
  for (const Reference* reference : usable) {
    members[zoned.zone_of(model.shapes.place_of(reference->predicted.s1))].push_back(reference);
  }
  zoned.tables.resize(members.size());
  parallel_for(members.size(), [&](size_t zone) {
    zoned.tables[zone] = fitted(members[zone], whole);
    for (float& density : zoned.tables[zone].density) density = std::max(density, 1e-6F);
  });
  model = std::move(zoned);
}

}  // namespace harker
