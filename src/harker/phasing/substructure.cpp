#include "harker/phasing/substructure.h"

#include "harker/core/error.h"
#include "harker/dual_space/dual_space.h"
#include "harker/model/anisotropy.h"

namespace harker {
namespace {

// In angstroms: disulphides are resolved by then, and the outermost shells have no signal.
double finest_search(const Observed& observed) { return std::max(2.1, observed.d_min() + 0.5); }

// Where the differences' mean square falls to 1.5 times their variance, they are mostly noise. The
// sigmas are often wrong by a factor, so the limit stays within what searches usually want.
double signal_limit(const Observed& observed, std::span<const double> sigmas) {
  constexpr double kMinRatio = 1.5, kCoarsest = 4;
  const auto& rows = observed.rows;
  const size_t shell = std::max<size_t>(rows.size() / 20, 200);
  double limit = kCoarsest;
  for (size_t first = 0; first + shell <= rows.size(); first += shell) {
    double sum = 0, count = 0;
    for (size_t i = first; i < first + shell; ++i) {
      if (!(sigmas[i] > 0)) continue;
      sum += std::min(square(rows[i].bijvoet_difference / sigmas[i]), 16.0);
      ++count;
    }
    if (sum < kMinRatio * count) break;
    limit = std::min(limit, 1 / std::sqrt(rows[first + shell - 1].s2));
  }
  return std::max(limit, finest_search(observed));
}

struct SearchPlan {
  double d_min;
  size_t peaks;
  int cycles;
  /// The weight of a difference whose error is the usual one.
  double weight;
};

// Neither the right limit nor the number of sites is known, so two are tried by turns. A strong
// signal is searched fastest where disulphides are single peaks. A weak one needs finer data and
// careful weights, and has few sites that stand out.
std::array<SearchPlan, 2> plans_for(const Observed& observed, std::span<const double> sigmas,
                                    size_t sites) {
  constexpr double kCoarseSearch = 3.4;  // angstroms
  const double limit = signal_limit(observed, sigmas);
  const int cycles = 16 + static_cast<int>(sites);
  if (limit < 0.85 * kCoarseSearch) {
    return {{{kCoarseSearch, std::max<size_t>(2 * sites / 3, 3), cycles + 54, 1.1},
             {limit, sites, cycles, 1.1}}};
  }
  return {{{std::max(0.8 * limit, finest_search(observed)), std::max<size_t>(2 * sites / 5, 3),
            cycles, 0.7},
           {limit, sites, cycles, 0.7}}};
}

// The amplitudes are the normalised |F+ - F-|, and those with large errors are drawn towards 1.
DualSpaceProblem substructure_problem(const Observed& observed, std::span<const double> sigmas,
                                      const SpaceGroup& group, const SearchPlan& plan) {
  const double d_min = plan.d_min;
  constexpr double kLargestE = 4.5, kSampling = 2.4;
  const UnitCell crystal(observed.crystal.cell(), group);
  const Observed inner = observed.to(d_min);
  const Mat3 anisotropy = fit_wilson(observed).tensor;
  std::vector<Amplitude> rows;
  std::vector<double> variances;
  for (size_t i = 0; i < inner.rows.size(); ++i) {
    if (!(sigmas[i] > 0) || group.is_absent(inner.rows[i].hkl)) continue;
    Amplitude& a = rows.emplace_back(inner.rows[i]);
    const double factor = std::exp(a.s.dot(anisotropy * a.s) / 4);
    a.f = std::abs(a.bijvoet_difference) * factor;
    variances.push_back(square(sigmas[i] * factor));
  }
  constexpr size_t kFewestPairs = 100;
  if (rows.size() < kFewestPairs) {
    throw NoResult("too_few_reflections",
                   "There are too few Bijvoet pairs at low resolution to look for sites with.");
  }
  const std::vector<double> totals =
      smoothed_means(rows, [&](size_t i) { return square(rows[i].f); });
  const std::vector<double> noises = smoothed_means(rows, [&](size_t i) { return variances[i]; });
  // The sigmas may be too large, so the signal is never taken for less than a part of the whole.
  constexpr double kLeastSignal = 0.2;
  std::vector<double> expected(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const double signal = std::max(totals[i] - noises[i], kLeastSignal * totals[i]);
    expected[i] = signal + variances[i] * (totals[i] - signal) / noises[i];
  }
  DualSpaceProblem problem{GridLayout::symmetric(crystal, inner.d_min() / kSampling), crystal};
  problem.peaks = plan.peaks;
  // A few sites have no false minima to be shaken out of.
  problem.overshoot = plan.peaks < 5 ? 1 : 2;
  problem.avoids_axes = true;
  for (size_t i = 0; i < rows.size(); ++i) {
    const double e2 = square(rows[i].f) / expected[i];
    if (e2 > square(kLargestE)) continue;
    const double e = std::sqrt(1 + (e2 - 1) * std::min(plan.weight * totals[i] / expected[i], 1.0));
    problem.reflections.push_back(
        {rows[i].s, e, std::exp(-0.4 * rows[i].s2 * square(d_min)), 2.0 / rows[i].epsilon});
  }
  return problem;
}

// The trials of one plan in one space group.
struct SiteSearch {
  static constexpr size_t kBatch = 8;

  SiteSearch(const DualSpaceProblem& problem, const SearchPlan& plan, const NullScores* null)
      : search(problem),
        found{problem.symmetry.group(), {}, plan.d_min},
        cycles(plan.cycles),
        points(static_cast<double>(problem.layout.count())) {
    if (null != nullptr) {
      found.null = *null;
      return;
    }
    for (const auto& trial : DualSpaceSearch(problem.shuffled()).trials(0, kBatch, cycles)) {
      found.null.scores.push_back(trial.cc);
    }
  }

  // Returns the grid points that went through a cycle.
  double run_batch() {
    for (DualSpaceTrial& trial : search.trials(found.trials.size(), kBatch, cycles)) {
      if (found.trials.empty() || trial.cc > std::ranges::max(found.trials)) {
        found.sites = std::move(trial.peaks);
      }
      found.trials.push_back(trial.cc);
    }
    return points * kBatch * cycles;
  }

  DualSpaceSearch search;
  Substructure found;
  int cycles;
  double points;
};

// A partial solution, or one in a wrong group, also stands out a little. So the search goes on
// until the best is far out, or has been found again.
bool is_settled(const Substructure& best) {
  if (best.trials.empty()) return false;
  const double top = std::ranges::max(best.trials);
  const auto repeats =
      std::ranges::count_if(best.trials, [&](double cc) { return cc > 0.92 * top; });
  return best.z_score() > kClearSubstructureZ * (repeats > 1 ? 1.3 : 2);
}

}  // namespace

double Substructure::z_score() const {
  if (trials.empty()) return 0;
  // A few trials give the null's level well, but not its spread, which follows the level so.
  const double level = median(null.scores), spread = 0.005 + 0.08 * std::max(level, 0.0);
  return (std::ranges::max(trials) - level) / spread;
}

Substructure find_substructure(const Observed& observed, std::span<const double> sigmas,
                               std::span<const SpaceGroup> groups, size_t sites,
                               const Progress& progress) {
  // The search ends when this many grid points have been through a cycle: some 30 s on two cores.
  constexpr double kMaxWork = 3e9;
  constexpr size_t kMaxBatches = 60;
  const std::array<SearchPlan, 2> plans = plans_for(observed, sigmas, sites);
  std::map<std::pair<size_t, size_t>, SiteSearch> searches;
  Substructure best{groups.front()};
  double work = 0;
  for (size_t batch = 0; batch < kMaxBatches && work < kMaxWork && !is_settled(best); ++batch) {
    // The first group gets every other turn.
    const size_t turn = batch / plans.size(), plan = batch % plans.size();
    const size_t group =
        turn % 2 == 0 || groups.size() == 1 ? 0 : 1 + turn / 2 % (groups.size() - 1);
    if (!searches.contains({group, plan})) {
      // Every group has the same null, since all have as many reflections and sites.
      const NullScores* const null = group > 0 ? &searches.at({0, plan}).found.null : nullptr;
      searches.try_emplace({group, plan},
                           substructure_problem(observed, sigmas, groups[group], plans[plan]),
                           plans[plan], null);
    }
    SiteSearch& search = searches.at({group, plan});
    work += search.run_batch();
    if (best.trials.empty() || search.found.z_score() > best.z_score() ||
        (search.found.group == best.group && search.found.z_score() == best.z_score())) {
      best = search.found;
    }
    if (progress) progress(std::min(work / kMaxWork, 1.0));
  }
  return best;
}

}  // namespace harker
