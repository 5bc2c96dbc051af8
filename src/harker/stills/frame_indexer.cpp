#include "harker/stills/frame_indexer.h"

#include "harker/crystal/lattice.h"
#include "harker/index/evidence.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

constexpr size_t kMostTried = 3;
// An FFT needs more spots than a known cell does, and takes fifty times as long.
constexpr size_t kLeastSpotsForFallback = 25;
// Of the spots that the search saw. A wrong cell can share a zone or two with the crystal's.
constexpr double kLeastShare = 0.15;
// The remains of a crystal give it again, turned by this much at most.
constexpr double kSameCrystal = 0.02;

}  // namespace

std::vector<Vec3> points_of(std::span<const SeenSpot> spots) {
  std::vector<Vec3> points(spots.size());
  std::ranges::transform(spots, points.begin(), &SeenSpot::point);
  return points;
}

std::optional<FrameCrystal> FrameIndexer::best_crystal(const Indexer& indexer,
                                                       const std::vector<SeenSpot>& spots,
                                                       const Vec3& s0) const {
  const Cell& cell = modes_.lattice().cell;
  const CrystalFitter fitter(modes_, spots, s0);
  const auto total = static_cast<double>(spots.size());
  std::vector<RealBasis> tried;
  CrystalFit best;
  for (const RealBasis& basis : indexer.propose(points_of(spots), {1.3 * cell.c, cell})) {
    const auto is_alike = [&](const RealBasis& other) {
      return is_same_lattice(basis, other, 0.01);
    };
    if (std::ranges::any_of(tried, is_alike)) continue;
    const auto changes = matching_bases(Cell::of(basis), cell, {}, kKnownCellTolerance);
    if (changes.empty()) continue;
    tried.push_back(basis);
    CrystalFit fit = fitter.fit(changes.front().apply(basis).inverse());
    if (fit.evidence > best.evidence) best = std::move(fit);
    if (tried.size() == kMostTried || best.evidence > kLeastEvidence + 1.5 * total) break;
  }
  if (best.evidence < kLeastEvidence + kLeastShare * total) return std::nullopt;
  return FrameCrystal{spots, best, fitter.basis_of(best), fitter.rocking_of(best), &indexer};
}

std::vector<FrameCrystal> FrameIndexer::index(std::vector<SeenSpot> spots, const Vec3& s0,
                                              size_t most) const {
  std::vector<FrameCrystal> crystals;
  while (crystals.size() < most && spots.size() >= kLeastStillSpots) {
    std::optional<FrameCrystal> found = best_crystal(*indexers_.front(), spots, s0);
    for (const auto& fallback : indexers_.subspan(1)) {
      if (found || !crystals.empty() || spots.size() < kLeastSpotsForFallback) break;
      found = best_crystal(*fallback, spots, s0);
    }
    if (!found) break;
    const RealBasis basis = found->basis.inverse();
    if (std::ranges::any_of(crystals, [&](const FrameCrystal& other) {
          return is_same_lattice(basis, other.basis.inverse(), kSameCrystal);
        })) {
      break;
    }
    std::vector<bool> is_taken(spots.size());
    for (const Match& match : found->fit.matches) is_taken[match.spot] = match.is_near;
    spots.clear();
    for (size_t n = 0; n < is_taken.size(); ++n) {
      const SeenSpot& spot = found->spots[n];
      if (!is_taken[n] && index_of(basis, spot.point, 0.2).is_origin()) spots.push_back(spot);
    }
    crystals.push_back(std::move(*found));
  }
  return crystals;
}

}  // namespace harker
