#include "harker/stills/frame_indexer.h"

#include "harker/crystal/lattice.h"
#include "harker/index/lattice_fit.h"

namespace harker {
namespace {

// The indexers rank their solutions, so only the first few distinct ones are refined.
constexpr size_t kMaxCandidates = 3;
// An FFT needs more spots than a known cell does, and takes fifty times as long.
constexpr size_t kMinSpotsForFallback = 25;
// A crystal needs this much more evidence for each spot on the frame, since a wrong cell can share
// a zone or two with the true one. With the ample amount, no other solution is tried.
constexpr double kMinEvidencePerSpot = 0.15, kAmpleEvidencePerSpot = 1.5;
// A crystal's leftover spots give it again, rotated by this much at most. Two solutions of one
// search are the same within the second tolerance.
constexpr double kSameCrystal = 0.02, kSameSolution = 0.01;
// Spots whose indices in one crystal are this near to whole numbers are not offered to the next.
constexpr double kLeftoverTolerance = 0.2;

}  // namespace

std::vector<Vec3> reciprocal_points(std::span<const MappedSpot> spots) {
  std::vector<Vec3> points(spots.size());
  std::ranges::transform(spots, points.begin(), &MappedSpot::point);
  return points;
}

std::optional<FrameCrystal> FrameIndexer::best_crystal(const Indexer& indexer,
                                                       const std::vector<MappedSpot>& spots,
                                                       const Vec3& s0) const {
  const Cell& cell = modes_.lattice().cell;
  const CrystalFitter fitter(modes_, spots, s0);
  const auto total = static_cast<double>(spots.size());
  std::vector<RealBasis> tried;
  CrystalFit best;
  for (const RealBasis& basis :
       indexer.propose(reciprocal_points(spots), LatticeSearch::for_cell(cell))) {
    const auto is_alike = [&](const RealBasis& other) {
      return is_same_lattice(basis, other, kSameSolution);
    };
    if (std::ranges::any_of(tried, is_alike)) continue;
    const auto changes = matching_bases(Cell::of(basis), cell, {}, kKnownCellTolerance);
    if (changes.empty()) continue;
    tried.push_back(basis);
    CrystalFit fit = fitter.fit(changes.front().apply(basis).inverse());
    if (fit.evidence > best.evidence) best = std::move(fit);
    if (tried.size() == kMaxCandidates ||
        best.evidence > kMinEvidence + kAmpleEvidencePerSpot * total) {
      break;
    }
  }
  if (best.evidence < kMinEvidence + kMinEvidencePerSpot * total) return std::nullopt;
  return FrameCrystal{spots, best, fitter.basis_of(best), fitter.rocking_of(best), &indexer};
}

std::vector<FrameCrystal> FrameIndexer::index(std::vector<MappedSpot> spots, const Vec3& s0,
                                              size_t max_crystals) const {
  std::vector<FrameCrystal> crystals;
  while (crystals.size() < max_crystals && spots.size() >= kMinStillSpots) {
    std::optional<FrameCrystal> found = best_crystal(*indexers_.front(), spots, s0);
    for (const auto& fallback : indexers_.subspan(1)) {
      if (found || !crystals.empty() || spots.size() < kMinSpotsForFallback) break;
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
    for (const SpotMatch& match : found->fit.matches) is_taken[match.spot] = match.is_indexed;
    spots.clear();
    for (size_t n = 0; n < is_taken.size(); ++n) {
      const MappedSpot& spot = found->spots[n];
      if (!is_taken[n] && index_of(basis, spot.point, kLeftoverTolerance).is_origin()) {
        spots.push_back(spot);
      }
    }
    crystals.push_back(std::move(*found));
  }
  return crystals;
}

}  // namespace harker
