#include "harker/dual_space/dual_space.h"

#include "harker/core/statistics.h"

namespace harker {
namespace {

// The part of the peaks that is left out at random in every other cycle, to shake off false minima.
constexpr double kOmitted = 0.3;
// The last cycles omit nothing, so that trials compare.
constexpr int kSettlingCycles = 3;

std::vector<Vec3> vectors_of(const DualSpaceProblem& problem) {
  std::vector<Vec3> all(problem.reflections.size());
  std::ranges::transform(problem.reflections, all.begin(), &DualSpaceProblem::Reflection::s);
  return all;
}

// How well the Patterson function has all the vectors among two atoms and their mates. Each counts
// up to a cap, so that one high peak cannot carry a wrong pair.
double pair_score(const Grid3& patterson, std::span<const Operation> operations, const Vec3& a,
                  const Vec3& b, double cap) {
  double sum = 0;
  for (const Operation& op : operations.subspan(1)) {
    const Vec3 mate = op * a;
    sum += std::min(patterson.interpolated(mate - a), cap) +
           std::min(patterson.interpolated(op * b - b), cap) +
           2 * std::min(patterson.interpolated(mate - b), cap);
  }
  return sum;
}

}  // namespace

DualSpaceProblem DualSpaceProblem::shuffled() const {
  constexpr size_t kNeighbors = 50;
  DualSpaceProblem other = *this;
  std::vector<double*> measured;
  for (Reflection& r : other.reflections) {
    if (!std::isnan(r.e)) measured.push_back(&r.e);
  }
  Random random(9);
  for (size_t i = 1; i < measured.size(); ++i) {
    std::swap(*measured[i], *measured[i - random.bits() % (i % kNeighbors + 1)]);
  }
  return other;
}

DualSpaceSearch::DualSpaceSearch(DualSpaceProblem problem)
    : problem_(std::move(problem)),
      transform_(problem_.layout, problem_.symmetry.operations(), vectors_of(problem_)),
      d_min_(1 / problem_.reflections.back().s.length()),
      patterson_(problem_.layout) {
  constexpr size_t kMaxVectors = 100;
  std::vector<Operation> rotations = problem_.symmetry.operations();
  for (Operation& op : rotations) op.translation = {};
  std::vector<Complex> terms;
  terms.reserve(problem_.reflections.size());
  for (const auto& r : problem_.reflections) {
    terms.emplace_back(std::isnan(r.e) ? 0 : (square(r.e) - 1) * r.falloff * r.multiplicity);
  }
  ReflectionTransform(problem_.layout, rotations, vectors_of(problem_))
      .synthesise(terms, patterson_);
  // A vector between bonded atoms, or one near the origin, recurs too often to say anything.
  const Mat3 &axes = problem_.layout.axes, inverse = axes.inverse();
  vectors_ = unique_peaks(patterson_, UnitCell(), patterson_.root_mean_square());
  std::erase_if(vectors_, [&](const MapPeak& peak) {
    return (peak.position - axes * rounded(inverse * peak.position)).length() < 2 * d_min_;
  });
  vectors_.resize(std::min(vectors_.size(), kMaxVectors * rotations.size()));
}

void DualSpaceSearch::synthesise(std::vector<Complex> terms, Grid3& map) const {
  for (size_t i = 0; i < terms.size(); ++i) terms[i] *= problem_.reflections[i].multiplicity;
  transform_.synthesise(terms, map);
}

// In P 1 the start is the superposition minimum function of one vector. With symmetry it is two
// atoms that vector apart, where their other vectors fit best; or else one atom, since in a weak
// Patterson function only the Harker sections may stand out.
std::vector<Complex> DualSpaceSearch::start_from_patterson(Workspace& work, Random& random) const {
  constexpr int kPositions = 20000;
  const GridLayout& layout = problem_.layout;
  const auto anywhere = [&] {
    return layout.axes * Vec3{random.uniform(), random.uniform(), random.uniform()};
  };
  const auto rank =
      static_cast<size_t>(square(random.uniform()) * static_cast<double>(vectors_.size()));
  const Vec3 vector = vectors_.empty() ? anywhere() : vectors_[rank].position;
  const std::vector<Operation>& operations = problem_.symmetry.operations();
  if (operations.size() == 1) {
    const auto steps = layout.steps();
    for (GridPoint p{}; p[2] < layout.size[2]; ++p[2]) {
      for (p[1] = 0; p[1] < layout.size[1]; ++p[1]) {
        for (p[0] = 0; p[0] < layout.size[0]; ++p[0]) {
          const auto shifted =
              static_cast<float>(patterson_.interpolated(steps * coordinates_of(p) - vector));
          work.masked.at(p) = std::max(std::min(patterson_.at(p), shifted), 0.0F);
        }
      }
    }
    return transform_.analyse(work.masked);
  }
  const double cap = 3 * patterson_.root_mean_square();
  constexpr double kAlone = 0.6;
  const bool is_alone = operations.size() > 2 && random.uniform() < kAlone;
  const Vec3 step = is_alone ? Vec3() : vector;
  std::pair<double, Vec3> best{-HUGE_VAL, {}};
  for (int n = 0; n < (is_alone ? kPositions / 4 : kPositions); ++n) {
    const Vec3 first = anywhere();
    const double score = pair_score(patterson_, operations, first, first + step, cap);
    if (score > best.first && copies_at(first) == 1 && copies_at(first + step) == 1) {
      best = {score, first};
    }
  }
  work.masked.clear();
  for (const Vec3& atom : {best.second, best.second + step}) {
    layout.for_each_near(atom, d_min_, [&](const GridPoint& p, double r2) {
      work.masked.at(p) += static_cast<float>(std::exp(-6 * r2 / square(d_min_)));
    });
  }
  return transform_.analyse(work.masked);
}

// The number of a point's mates that are not resolved from it, itself included.
int DualSpaceSearch::copies_at(const Vec3& point) const {
  const Mat3 &axes = problem_.layout.axes, inverse = axes.inverse();
  return static_cast<int>(
      std::ranges::count_if(problem_.symmetry.operations(), [&](const Operation& op) {
        const Vec3 gap = op * point - point;
        return (gap - axes * rounded(inverse * gap)).length() < d_min_;
      }));
}

// The positive density of the peaks, under a smooth mask that ends a little short of d_min.
void DualSpaceSearch::keep_peaks(Workspace& work, std::span<const MapPeak> peaks) const {
  constexpr double kRadiusOverD = 0.95;
  const double radius = kRadiusOverD * d_min_;
  work.masked.clear();
  for (const MapPeak& peak : peaks) {
    const double share =
        std::min(problem_.contrast * peaks[peaks.size() / 3].height / peak.height, 1.0) /
        copies_at(peak.position);
    problem_.layout.for_each_near(peak.position, radius, [&](const GridPoint& p, double r2) {
      if (r2 >= square(radius)) return;
      work.masked.at(p) +=
          std::max(work.map.at(p), 0.0F) * static_cast<float>(share * (1 - r2 / square(radius)));
    });
  }
}

// Scales the peaks' terms to the data in shells, gives them their new amplitudes, and returns the
// CC.
double DualSpaceSearch::impose_amplitudes(std::vector<Complex>& terms, double overshoot) const {
  // An unmeasured term is taken at this part of its calculated size, so that none runs away.
  constexpr double kUnmeasuredWeight = 0.7;
  const auto& rows = problem_.reflections;
  const size_t shells = std::clamp<size_t>(rows.size() / 200, 1, 16);
  Correlation cc;
  for (size_t n = 0; n < shells; ++n) {
    const size_t begin = n * rows.size() / shells, end = (n + 1) * rows.size() / shells;
    double observed = 0, calculated = 1e-30;
    for (size_t i = begin; i < end; ++i) {
      if (std::isnan(rows[i].e)) continue;
      observed += square(rows[i].e * rows[i].falloff);
      calculated += std::norm(terms[i]);
    }
    const double scale = std::sqrt(observed / calculated);
    for (size_t i = begin; i < end; ++i) {
      const double size = std::sqrt(std::norm(terms[i])) + 1e-30,
                   e = scale * size / rows[i].falloff;
      const bool is_measured = !std::isnan(rows[i].e);
      if (is_measured) cc.add(rows[i].e, e);
      const double wanted =
          !is_measured ? kUnmeasuredWeight * e : rows[i].e + overshoot * (rows[i].e - e);
      terms[i] *= wanted * rows[i].falloff / size;
    }
  }
  return std::fmax(cc.value(), -1);
}

DualSpaceTrial DualSpaceSearch::recycle(std::vector<Complex> terms, int cycles, Workspace& work,
                                        Random* random) const {
  DualSpaceTrial result;
  impose_amplitudes(terms, 0);
  for (int left = cycles; left-- > 0;) {
    synthesise(std::move(terms), work.map);
    result.peaks = unique_peaks(work.map, problem_.symmetry, 2 * work.map.root_mean_square());
    if (problem_.avoids_axes) {
      std::erase_if(result.peaks,
                    [&](const MapPeak& peak) { return copies_at(peak.position) > 1; });
    }
    // From a seed of an atom or two, a few at a time are added, or noise would swamp it.
    const bool grows = random != nullptr && problem_.avoids_axes;
    const size_t most = grows ? static_cast<size_t>(cycles - left) + 1 : problem_.peaks;
    result.peaks.resize(std::min({result.peaks.size(), problem_.peaks, most}));
    if (random != nullptr && left >= kSettlingCycles && left % 2 == 1 && result.peaks.size() > 3) {
      std::erase_if(result.peaks, [&](const MapPeak&) { return random->uniform() < kOmitted; });
    }
    keep_peaks(work, result.peaks);
    terms = transform_.analyse(work.masked);
    result.cc = impose_amplitudes(terms, left >= kSettlingCycles ? problem_.overshoot : 0);
  }
  result.terms = std::move(terms);
  return result;
}

DualSpaceTrial DualSpaceSearch::trial(uint64_t seed, int cycles) const {
  Workspace work{Grid3(problem_.layout), Grid3(problem_.layout)};
  Random random(1, seed);
  return recycle(start_from_patterson(work, random), cycles, work, &random);
}

DualSpaceTrial DualSpaceSearch::improved(std::vector<Complex> terms, int cycles) const {
  Workspace work{Grid3(problem_.layout), Grid3(problem_.layout)};
  return recycle(std::move(terms), cycles, work, nullptr);
}

std::vector<DualSpaceTrial> DualSpaceSearch::trials(uint64_t first, size_t count,
                                                    int cycles) const {
  std::vector<DualSpaceTrial> all(count);
  parallel_for(count, [&](size_t n) { all[n] = trial(first + n, cycles); });
  return all;
}

}  // namespace harker
