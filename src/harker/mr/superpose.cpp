#include "harker/mr/superpose.h"

#include "harker/core/parallel.h"
#include "harker/core/principal_axes.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

// In angstroms: a trace atom this far from its partner scores a half, as in the TM-score (Zhang and
// Skolnick 2004, Proteins 57, 702).
constexpr double kHalfScoreDistance = 2;
// Unrelated folds reach a mean score of about 0.45, since some atom is always near.
constexpr double kMinMeanScore = 0.55;

struct Trace {
  std::vector<Vec3> points;
  std::vector<uint32_t> residues;
};

Trace trace_of(const Model& model) {
  Trace trace;
  for (const Atom& atom : model.atoms) {
    const bool is_new = trace.residues.empty() || trace.residues.back() != atom.residue;
    if (is_new && (atom.name == "CA" || atom.name == "C4'") && atom.element == kCarbon) {
      trace.points.push_back(atom.position);
      trace.residues.push_back(atom.residue);
    }
  }
  return trace;
}

// The weighted least-squares motion of `from` onto `to`: the rotation is the polar factor of their
// covariance. Empty if that is a reflection.
std::optional<Operation> best_motion(std::span<const Vec3> from, std::span<const Vec3> to,
                                     std::span<const double> weights) {
  Vec3 from_centre, to_centre;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t i = 0; i < from.size(); ++i) {
    from_centre += from[i] * (weights[i] / total);
    to_centre += to[i] * (weights[i] / total);
  }
  Mat3 covariance;
  for (size_t i = 0; i < from.size(); ++i) {
    covariance = covariance + outer(to[i] - to_centre, from[i] - from_centre) * weights[i];
  }
  covariance = covariance * (1 / std::sqrt(covariance.dot(covariance)));
  if (!(covariance.determinant() > 1e-6)) return std::nullopt;
  const Mat3 turn = nearest_rotation(covariance, 24);
  return Operation{turn, to_centre - turn * from_centre};
}

Vec3 nearest_of(std::span<const Vec3> points, const Vec3& point) {
  return std::ranges::min(points, {}, [&](const Vec3& p) { return (p - point).length_squared(); });
}

struct Superposition {
  Operation motion;
  double score = 0;
};

// Pairs each point with the nearest of the reference, and fits again: the iterative closest point
// method (Besl and McKay 1992, IEEE Trans. Pattern Anal. 14, 239).
Superposition improved(Operation motion, std::span<const Vec3> points,
                       std::span<const Vec3> reference, int cycles) {
  std::vector<Vec3> partners(points.size());
  std::vector<double> scores(points.size());
  for (int cycle = 0;; ++cycle) {
    for (size_t i = 0; i < points.size(); ++i) {
      partners[i] = nearest_of(reference, motion * points[i]);
      scores[i] = 1 / (1 + (partners[i] - motion * points[i]).length_squared() /
                               square(kHalfScoreDistance));
    }
    if (cycle == cycles) return {motion, std::accumulate(scores.begin(), scores.end(), 0.0)};
    for (double& score : scores) score *= score;
    motion = best_motion(points, partners, scores).value_or(motion);
  }
}

}  // namespace

std::optional<Model> superposed(const Model& model, const Model& reference) {
  // Starts come from stretches of this many residues: a few of the model's, on each of the other's.
  constexpr size_t kStretch = 16, kStretches = 12, kSample = 40, kImproved = 24;
  constexpr double kFar = 5;  // angstroms
  const Trace own = trace_of(model), other = trace_of(reference);
  if (own.points.size() <= kStretch || other.points.size() <= kStretch) return std::nullopt;
  const std::vector<size_t> firsts = spread_indices(own.points.size() - kStretch, kStretches);
  std::vector<Vec3> sample;
  for (const size_t i : spread_indices(own.points.size(), kSample)) sample.push_back(own.points[i]);
  const std::vector<double> equal(kStretch, 1);
  std::vector<Superposition> starts = ordered_collect<Superposition>(
      firsts.size() * (other.points.size() - kStretch), 64, [&](auto& found, size_t n) {
        const auto motion =
            best_motion(std::span(own.points).subspan(firsts[n % firsts.size()], kStretch),
                        std::span(other.points).subspan(n / firsts.size(), kStretch), equal);
        if (motion) found.push_back(improved(*motion, sample, other.points, 0));
      });
  if (starts.empty()) return std::nullopt;
  std::ranges::stable_sort(starts, std::greater(), &Superposition::score);
  starts.resize(std::min(starts.size(), kImproved));
  parallel_for(starts.size(), [&](size_t n) {
    starts[n] = improved(starts[n].motion, own.points, other.points, 15);
  });
  const Superposition best = std::ranges::max(starts, {}, &Superposition::score);
  const Model moved = model.moved(best.motion);
  // Judged from the smaller trace, so that further chains of either do not count against it.
  const bool is_smaller = own.points.size() <= other.points.size();
  const double score =
      is_smaller ? best.score : improved(best.motion.inverse(), other.points, own.points, 0).score;
  if (score <
      kMinMeanScore * static_cast<double>(std::min(own.points.size(), other.points.size()))) {
    return std::nullopt;
  }
  std::vector<bool> is_near(model.residues.size());
  for (size_t i = 0; i < own.points.size(); ++i) {
    const Vec3 point = best.motion * own.points[i];
    is_near[own.residues[i]] = (nearest_of(other.points, point) - point).length() < kFar;
  }
  return moved.only([&](size_t a) { return is_near[moved.atoms[a].residue]; });
}

}  // namespace harker
