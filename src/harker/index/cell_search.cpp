#include "harker/index/cell_search.h"

#include <algorithm>
#include <ranges>

#include "harker/core/principal_axes.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// The searches take the inner points, which need the fewest samples and forgive a rough cell.
constexpr size_t kSearchPoints = 120, kMaxRefinedPoints = 400, kMinPoints = 6;
constexpr size_t kVectorsPerLength = 24;
// An edge that crosses n periods over the points gets 90 n^2 directions and 30 n turns. The nearest
// sample is then off by under a tenth of a cycle.
constexpr double kDirectionsPerPeriod2 = 90, kTurnsPerPeriod = 30;
// The restraint to the known cell: an index's usual error over that of an edge's relative length.
constexpr double kStiffness = 0.06 / 0.005;
// A cell that refines further than this from the known one (Cell::distance_to) is another.
constexpr double kMaxDistortion = 0.05;
// The index residuals at which a point stops counting: for one edge, and for a whole cell.
constexpr double kEdgeCutoff = 0.25, kCellCutoff = 0.22;

// Adding this rounds to a whole number, with no call and no branch.
constexpr double kRounder = 0x1.8p52;
double shift_to_integer(double phase) { return (phase + kRounder) - kRounder - phase; }
FractionalIndex shift_to_integer(const FractionalIndex& f) {
  return {shift_to_integer(f.x), shift_to_integer(f.y), shift_to_integer(f.z)};
}
uint16_t low_bits(double value) {
  return static_cast<uint16_t>(std::bit_cast<uint64_t>(value + kRounder));
}

// The positions of at least the `wanted` highest scores, the highest first and ties in order.
std::vector<uint32_t> highest(const Scores& scores, size_t wanted) {
  std::vector<uint16_t> tops(scores.size() / 32);
  for (size_t block = 0; block < tops.size(); ++block) {
    uint16_t top = 0;
    for (size_t i = 0; i < 32; ++i) top = std::max(top, scores[32 * block + i]);
    tops[block] = top;
  }
  std::vector<uint16_t> ranked = tops;
  const auto last = ranked.begin() + static_cast<ptrdiff_t>(std::min(wanted, tops.size()) - 1);
  std::ranges::nth_element(ranked, last, std::greater());
  std::vector<uint32_t> places;
  for (uint32_t block = 0; block < tops.size(); ++block) {
    if (tops[block] < *last) continue;
    for (uint32_t i = 32 * block; i < 32 * block + 32; ++i) {
      if (scores[i] >= *last) places.push_back(i);
    }
  }
  std::ranges::stable_sort(places, std::greater(), [&](uint32_t i) { return scores[i]; });
  return places;
}

class CellSearch {
 public:
  CellSearch(std::span<const Vec3> points, const Cell& cell, const SampleScorer& scorer)
      : cell_(cell),
        model_(cell.real_basis()),
        scorer_(scorer),
        inner_(points.first(std::min(points.size(), kSearchPoints))) {
    for (const size_t i : spread_indices(points.size(), kMaxRefinedPoints)) {
      all_.push_back(points[i]);
    }
    // The reach is a quantile, since one spurious point far out would ask for needless samples.
    reach_ = inner_[inner_.size() * 3 / 5].length();
  }

  std::vector<FoundCell> run() {
    for (int edge = 0; edge < 3; ++edge) {
      const auto is_alike = [&](int other) { return is_same_edge(edge, other); };
      if (std::ranges::any_of(std::views::iota(0, edge), is_alike)) continue;
      for (const Vec3& vector : best_vectors(model_.rows[edge].length())) {
        add_axis(edge, vector);
        add_axis(edge, -vector);
      }
    }
    std::vector<FoundCell> cells;
    for (const FoundCell& rough : best_turns()) {
      if (const FoundCell found = refined(rough.basis); found.score > 0) cells.push_back(found);
      if (cells.size() == kCellsKept) break;
    }
    std::ranges::stable_sort(cells, std::greater(), &FoundCell::score);
    return cells;
  }

 private:
  // The known cell, laid with one edge along an axis.
  struct Axis {
    Vec3 direction;
    RealBasis basis;
  };

  // Whether the cell is the same when the two edges change places.
  bool is_same_edge(int i, int j) const {
    const auto& [a, b, c] = std::tie(model_.rows[i], model_.rows[j], model_.rows[3 - i - j]);
    return std::abs(a.length() / b.length() - 1) < 1e-3 &&
           std::abs(std::abs(a.unit().dot(c.unit())) - std::abs(b.unit().dot(c.unit()))) < 1e-3;
  }

  std::vector<Vec3> best_vectors(double length) const {
    const double periods = std::max(length * reach_, 4.0);
    const Samples& samples = Samples::directions(kDirectionsPerPeriod2 * square(periods));
    std::vector<DirectionTerms> terms;
    terms.reserve(inner_.size());
    for (const Vec3& point : inner_) {
      const Vec3 scaled = point * (length * kTermUnit);
      terms.push_back({low_bits(scaled.x), low_bits(scaled.y), low_bits(scaled.z), 0});
    }
    // A peak is wider than the samples' spacing, and in a still's thin sheet it is drawn out.
    const double same_peak = std::cos(0.5 / periods);
    std::vector<Vec3> vectors;
    for (const uint32_t i :
         highest(scorer_.of_directions(samples, terms), 12 * kVectorsPerLength)) {
      const Vec3 along =
          Vec3{samples.component(i, 0), samples.component(i, 1), samples.component(i, 2)}.unit();
      const auto is_near = [&](const Vec3& other) {
        return std::abs(other.dot(along)) > same_peak;
      };
      if (std::ranges::none_of(vectors, is_near)) vectors.push_back(along);
      if (vectors.size() == kVectorsPerLength) break;
    }
    for (Vec3& vector : vectors) vector = restrained_fit(vector * length, length);
    return vectors;
  }

  // Reweighted linear least squares, with the length restrained to the known one.
  Vec3 restrained_fit(Vec3 vector, double length) const {
    for (const std::span<const Vec3> points : {inner_, inner_, std::span<const Vec3>(all_)}) {
      const double stiffness = square(kStiffness / length);
      const Vec3 along = vector.unit();
      Mat3 normal_matrix = outer(along, along) * stiffness + Mat3::identity() * (0.02 * stiffness);
      Vec3 right_side = along * (stiffness * (length - vector.length()));
      for (const Vec3& point : points) {
        const double residual = shift_to_integer(vector.dot(point));
        const Vec3 weighted = point * std::max(1 - square(residual / kEdgeCutoff), 0.0);
        normal_matrix = normal_matrix + outer(weighted, point);
        right_side += weighted * residual;
      }
      vector += normal_matrix.inverse() * right_side;
    }
    return vector;
  }

  void add_axis(int edge, const Vec3& vector) {
    const auto frame_of = [](const Vec3& v) {
      return Mat3{{v.unit(), perpendicular(v), v.unit().cross(perpendicular(v))}};
    };
    const Axis& axis = axes_.emplace_back(
        vector.unit(), model_ * frame_of(model_.rows[edge]).transposed() * frame_of(vector));
    std::array<Mat3, 2> parts;
    for (int n = 0; n < 2; ++n) {
      const Vec3& other = axis.basis.rows[(edge + 1 + n) % 3];
      const Vec3 along = axis.direction * axis.direction.dot(other);
      parts[n] =
          Mat3{{along * kSampleUnit, other - along, axis.direction.cross(other)}} * kTermUnit;
    }
    const auto phase = [](const Vec3& v) {
      return TurningPhase{low_bits(v.x), low_bits(v.y), low_bits(v.z)};
    };
    for (const Vec3& point : inner_) {
      const uint32_t gap = gap_of(low_bits(vector.dot(point) * (kSampleUnit * kTermUnit)));
      if (reward_of(gap) == 0) continue;
      turns_.terms.push_back(
          {phase(parts[0] * point), phase(parts[1] * point), static_cast<uint16_t>(gap), 0});
    }
    turns_.firsts.push_back(static_cast<uint32_t>(turns_.terms.size()));
  }

  std::vector<FoundCell> best_turns() const {
    const Samples& samples =
        Samples::turns(kTurnsPerPeriod * std::max({cell_.a, cell_.b, cell_.c}) * reach_);
    const Scores scores = scorer_.of_turns(samples, turns_);
    std::vector<FoundCell> cells;
    for (size_t n = 0; n < axes_.size(); ++n) {
      const auto own = std::span(scores).subspan(n * samples.count, samples.count);
      const auto best = static_cast<size_t>(std::ranges::max_element(own) - own.begin());
      const double angle = std::atan2(samples.component(best, 1), samples.component(best, 0));
      cells.push_back({axes_[n].basis * rotation(axes_[n].direction, -angle), 1.0 * own[best]});
    }
    std::ranges::stable_sort(cells, std::greater(), &FoundCell::score);
    return cells;
  }

  // Least trimmed squares, restrained to the known cell, with a cut-off that tightens.
  FoundCell refined(RealBasis basis) const {
    const double stiffness = square(kStiffness / std::cbrt(cell_.volume()));
    const ReciprocalBasis from_model = model_.inverse();
    const std::span<const Vec3> all(all_);
    for (const auto& [points, trim] :
         {std::pair{inner_, 0.3}, {inner_, 0.25}, {all, 0.25}, {all, 0.2}, {all, 0.17}}) {
      Mat3 normal_matrix = Mat3::identity() * stiffness;
      RealBasis right_side = (model_ * nearest_rotation(from_model * basis) - basis) * stiffness;
      for (const Vec3& point : points) {
        const FractionalIndex residual = shift_to_integer(basis * point);
        if (residual.length_squared() > square(trim)) continue;
        normal_matrix = normal_matrix + outer(point, point);
        right_side = right_side + outer(residual, point);
      }
      basis = basis + right_side * normal_matrix.inverse();
    }
    double sum = 0;
    for (const Vec3& point : all_) {
      sum +=
          std::max(1 - shift_to_integer(basis * point).length_squared() / square(kCellCutoff), 0.0);
    }
    const bool is_known = Cell::of(basis).distance_to(cell_) < kMaxDistortion;
    return {basis, is_known ? sum / static_cast<double>(all_.size()) : 0};
  }

  Cell cell_;
  RealBasis model_;
  const SampleScorer& scorer_;
  std::span<const Vec3> inner_;
  std::vector<Vec3> all_;
  double reach_ = 0;
  std::vector<Axis> axes_;
  TurnProblem turns_;
};

}  // namespace

std::vector<FoundCell> search_known_cell(std::span<const Vec3> points, const Cell& cell,
                                         const SampleScorer& scorer) {
  static_assert(kSearchPoints <= kMaxScoredPoints);
  return points.size() < kMinPoints ? std::vector<FoundCell>()
                                    : CellSearch(points, cell, scorer).run();
}

}  // namespace harker
