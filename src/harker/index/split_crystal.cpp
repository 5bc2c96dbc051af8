#include "harker/index/split_crystal.h"

#include <map>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/assign.h"
#include "harker/index/domain_mixture.h"
#include "harker/predict/diffraction.h"
#include "harker/predict/spot_response.h"
#include "harker/refine/residual.h"

namespace harker {
namespace {

// The clouds are a sample of the strongest reflections, where a weak domain shows too.
constexpr size_t kMinClouds = 60, kMaxClouds = 500;
constexpr double kCloudQuantile = 0.7;
// Nearer to the axis a spot's angle is not linear in the crystal's rotation.
constexpr double kMinCloudZeta = 0.4;
// A spot with a smaller index residual is another reflection's own, and no domain's.
constexpr double kSettledResidual = 0.08;
// A lattice with less of the first one's intensity may be a false one, made of a domain's spots.
constexpr double kFaintLattice = 0.05;
// A domain's spot lies this near to its reflection's powder ring, in pixels.
constexpr double kRingTolerance = 1.5;
constexpr size_t kMaxUnsplitSpots = 6000;

// Where a spot's reflection is predicted, and how it answers to a rotation.
struct CloudOrigin {
  Pixels at;
  double z = 0;
  SpotResponse response;

  double along(double x, double y) const {
    return (x - at.x) * response.tangent.x + (y - at.y) * response.tangent.y;
  }
  bool may_own(const Spot& spot) const {
    const auto [x, y] = spot.centroid;
    const double across = (y - at.y) * response.tangent.x - (x - at.x) * response.tangent.y;
    return std::abs(across) < kRingTolerance &&
           std::abs(along(x, y)) < kMaxDomainAngle * response.along_ring().length() + 2;
  }

  SpotCloud cloud_of(std::span<const Spot* const> spots) const {
    std::map<std::pair<int, int64_t>, SpotCloud::Point> bins;
    double total = 0;
    for (const Spot* spot : spots) {
      for (const SpotPixel& pixel : spot->pixels) {
        const double place = along(pixel.x + 0.5, pixel.y + 0.5);
        SpotCloud::Point& bin = bins[{pixel.z, std::llround(place)}];
        bin = {bin.along + pixel.value * place, pixel.z - z, bin.weight + pixel.value};
        total += pixel.value;
      }
    }
    SpotCloud cloud{response.along_ring(), response.z};
    for (const auto& [key, bin] : bins) {
      if (bin.weight > 0) {
        cloud.points.push_back({bin.along / bin.weight, bin.frame_start, bin.weight / total});
      }
    }
    return cloud;
  }
};

std::optional<CloudOrigin> origin_of(const Experiment& experiment, const SpotResponses& responses,
                                     const Spot& spot, double min_zeta) {
  const auto predicted = predict_spot(experiment, spot);
  if (!predicted) return std::nullopt;
  const Vec3 s0 = experiment.beam.s0(), s1 = s0 + predicted->r;
  if (std::abs(zeta_of(s1, experiment.goniometer.axis, s0)) < min_zeta) return std::nullopt;
  const auto [x, y, z] = predicted->residual;
  return CloudOrigin{{spot.centroid.x - x, spot.centroid.y - y},
                     spot.z - z,
                     responses.of(spot.panel, s1, spot.z - z)};
}

bool is_indexed_with_pixels(const Spot& spot) { return spot.is_indexed() && !spot.pixels.empty(); }

std::vector<SpotCloud> gather_clouds(const Experiment& experiment, const std::vector<Spot>& spots) {
  std::vector<size_t> strong;
  for (size_t i = 0; i < spots.size(); ++i) {
    if (is_indexed_with_pixels(spots[i])) strong.push_back(i);
  }
  strong = sorted_by(strong, [&](size_t i) { return -spots[i].intensity; });
  strong.resize(std::min(
      strong.size(),
      std::max(kMaxClouds,
               static_cast<size_t>((1 - kCloudQuantile) * static_cast<double>(strong.size())))));
  const auto z_of = [&](size_t i) { return spots[i].z; };
  const std::vector<size_t> by_z = sorted_by(spread_indices(spots.size(), spots.size()), z_of);
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  const auto is_settled = [&](const Assignment& a) {
    return a.residual <= kSettledResidual &&
           (a.lattice <= 0 || experiment.other_lattices[a.lattice - 1].strength > kFaintLattice);
  };
  const SpotResponses responses(experiment);
  const std::vector<size_t> sample = spread_indices(strong.size(), kMaxClouds);
  return ordered_collect<SpotCloud>(sample.size(), 32, [&](auto& found, size_t n) {
    const Spot& own = spots[strong[sample[n]]];
    const auto origin = origin_of(experiment, responses, own, kMinCloudZeta);
    if (!origin) return;
    const double reach = kMaxDomainAngle * origin->response.z.length();
    std::vector<const Spot*> members{&own};
    for (auto i = std::ranges::lower_bound(by_z, origin->z - reach, {}, z_of);
         i != by_z.end() && z_of(*i) < origin->z + reach; ++i) {
      const Spot& spot = spots[*i];
      if (&spot == &own || spot.panel != own.panel || !origin->may_own(spot)) continue;
      if (spot.hkl == own.hkl || !is_settled(assigned[*i])) members.push_back(&spot);
    }
    // A reflection that is cut, or that is seen from one of its weaker spots, would mislead.
    const bool is_fair = std::ranges::all_of(members, [&](const Spot* spot) {
      return spot->intensity <= own.intensity && spot->box.z0 > experiment.scan.z_begin() &&
             spot->box.z1 < experiment.scan.z_end();
    });
    if (is_fair) found.push_back(origin->cloud_of(members));
  });
}

// The spots, each moved to where the strongest domain alone would have put it. Those outside a
// sample lose their indices.
std::vector<Spot> unsplit(const Experiment& experiment, const std::vector<Spot>& spots,
                          const DomainMixture& mixture, size_t max_count) {
  std::vector<size_t> indexed;
  for (size_t i = 0; i < spots.size(); ++i) {
    if (is_indexed_with_pixels(spots[i])) indexed.push_back(i);
  }
  const SpotResponses responses(experiment);
  const std::vector<size_t> sample = spread_indices(indexed.size(), max_count);
  std::vector<Spot> moved(spots.size());
  parallel_each(sample.size(), 64, [&](size_t n) {
    const Spot& spot = spots[indexed[sample[n]]];
    const auto origin = origin_of(experiment, responses, spot, kMinCloudZeta / 2);
    if (!origin) return;
    const Vec3 turn = mixture.mean_rotation(origin->cloud_of(std::array{&spot})) -
                      mixture.domains.front().rotation;
    const SpotResponse& response = origin->response;
    moved[indexed[sample[n]]] = {
        spot.panel,
        {spot.centroid.x - response.x.dot(turn), spot.centroid.y - response.y.dot(turn)},
        spot.z - response.z.dot(turn),
        spot.variance,
        spot.box,
        spot.intensity,
        {},
        spot.hkl};
  });
  return moved;
}

}  // namespace

std::optional<RefineResult> refine_split_crystal(const Experiment& experiment,
                                                 const std::vector<Spot>& spots,
                                                 const RefineOptions& options) {
  std::vector<SpotCloud> clouds = gather_clouds(experiment, spots);
  if (clouds.size() < kMinClouds) return std::nullopt;
  DomainMixture mixture = fit_domains(clouds);
  if (mixture.domains.size() == 1) return std::nullopt;

  // Spots in which domains merge have bent the model, which in turn has blurred the domains.
  RefineResult result =
      refine(experiment, unsplit(experiment, spots, mixture, kMaxUnsplitSpots / 3), options);
  clouds = gather_clouds(result.experiment, spots);
  if (clouds.size() < kMinClouds) return std::nullopt;
  const Vec3 first = mixture.domains.front().rotation;
  for (Domain& domain : mixture.domains) domain.rotation += -first;
  mixture = fit_domains(clouds, std::move(mixture));
  result = refine(result.experiment, unsplit(result.experiment, spots, mixture, kMaxUnsplitSpots),
                  options);
  std::vector<Domain>& domains = result.experiment.indexed_crystal().domains = mixture.domains;
  for (Domain& domain : domains) domain.rotation += -mixture.domains.front().rotation;
  return result;
}

}  // namespace harker
