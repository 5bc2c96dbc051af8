#include "harker/stills/consensus_cell.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/lattice.h"
#include "harker/index/lattice_fit.h"
#include "harker/stills/frame_indexer.h"

namespace harker {
namespace {

// The relative difference within which two stills' cells agree. A still's cell is poorly known
// along the beam.
constexpr double kSameCell = 0.03;
// The indexers rank their solutions, so only the first few are refined.
constexpr size_t kMaxCellsPerFrame = 5;

// Eight more parameters were free than with a known cell, so a vote needs more evidence: this
// multiple of the usual minimum, and so much for each spot.
constexpr double kVoteEvidenceFactor = 1.5, kVoteEvidencePerSpot = 0.2;

struct Vote {
  Cell cell;
  double evidence = 0;
  Vec3 shift;
};

// A multiple of the true cell explains the same spots, and so has less evidence.
Vote best_cell(const SampleFrame& frame, const Detector& detector, const Indexer& indexer,
               double max_cell) {
  const std::vector<Vec3> points = reciprocal_points(map_spots(frame.spots, detector, frame.s0));
  const std::vector<RealBasis> bases = indexer.propose(points, {max_cell});
  const auto inner = std::span(points).first(std::min<size_t>(points.size(), 100));
  const Vec3 beam = frame.s0.unit();
  Vote best;
  for (const RealBasis& basis : std::span(bases).first(std::min(bases.size(), kMaxCellsPerFrame))) {
    // A beam centre that is off moves the lattice from the origin.
    const Vec3 origin = lattice_origin(basis, inner);
    const Vec3 shift =
        (beam * beam.dot(origin) - origin) * (detector.centre().length() / frame.s0.length());
    Detector moved = detector;
    moved.move(Mat3::identity(), {}, shift);
    const std::vector<MappedSpot> spots = map_spots(frame.spots, moved, frame.s0);
    const StrainModes modes({.cell = Cell::of(basis), .spread = 0.02});
    const CrystalFitter fitter(modes, spots, frame.s0);
    const CrystalFit fit = fitter.fit(basis.inverse());
    if (fit.evidence <= best.evidence) continue;
    best = {Cell::of(reduced_basis(fitter.basis_of(fit).inverse())), fit.evidence, shift};
  }
  return best;
}

// The cells that resemble the centre, in its setting.
std::vector<Vote> cluster_about(const Cell& centre, std::span<const Vote> votes) {
  std::vector<Vote> members;
  for (const Vote& vote : votes) {
    const auto changes = matching_bases(vote.cell, centre, {}, kSameCell);
    if (!changes.empty()) {
      members.push_back({changes.front().apply(vote.cell), vote.evidence, vote.shift});
    }
  }
  return members;
}

std::optional<Consensus> consensus_within(std::span<const SampleFrame* const> frames,
                                          const Detector& detector, const Indexer& indexer,
                                          double max_cell) {
  const auto votes = ordered_collect<Vote>(frames.size(), 1, [&](auto& found, size_t n) {
    const Vote vote = best_cell(*frames[n], detector, indexer, max_cell);
    const auto spots = static_cast<double>(frames[n]->spots.size());
    if (vote.evidence > kVoteEvidenceFactor * kMinEvidence + kVoteEvidencePerSpot * spots) {
      found.push_back(vote);
    }
  });
  std::vector<Vote> largest;
  double largest_weight = 0;
  for (const Vote& vote : votes) {
    std::vector<Vote> members = cluster_about(vote.cell, votes);
    double weight = 0;
    for (const Vote& member : members) weight += std::sqrt(member.evidence);
    if (weight <= largest_weight) continue;
    largest_weight = weight;
    largest = std::move(members);
  }
  if (largest.empty() || (largest.size() == 1 && votes.size() > 3)) return std::nullopt;
  std::vector<Cell> cells(largest.size());
  std::ranges::transform(largest, cells.begin(), &Vote::cell);
  const Cell cell = Cell::median_of(cells);
  const auto median_shift = [&](int axis) {
    return median_of(largest, [&](const Vote& vote) { return vote.shift[axis]; });
  };
  return Consensus{to_reduced(cell).apply(cell),
                   largest.size(),
                   votes.size(),
                   {median_shift(0), median_shift(1), median_shift(2)}};
}

}  // namespace

std::optional<Consensus> consensus_cell(std::span<const SampleFrame* const> frames,
                                        const Detector& detector, const Indexer& indexer,
                                        std::optional<double> max_cell) {
  if (frames.empty()) return std::nullopt;
  if (max_cell) return consensus_within(frames, detector, indexer, *max_cell);
  // Only some stills show a row of the longest edge's spots.
  std::vector<double> estimates(frames.size());
  std::ranges::transform(frames, estimates.begin(), [&](const SampleFrame* frame) {
    return estimate_max_cell(reciprocal_points(map_spots(frame->spots, detector, frame->s0)));
  });
  const double estimate = quantile(estimates, 0.75);
  std::optional<Consensus> best;
  for (const double factor : {1.2, 2.4, 0.6, 4.8}) {
    const auto found =
        consensus_within(frames, detector, indexer, std::clamp(factor * estimate, 15.0, 1e3));
    if (found && (!best || found->agreeing > best->agreeing)) best = found;
    if (best && 2 * best->agreeing > frames.size()) break;
  }
  return best;
}

}  // namespace harker
