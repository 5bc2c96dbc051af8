#include "harker/cluster/clusters.h"

#include "harker/cluster/principal_axes.h"

namespace harker {
namespace {

using Members = std::vector<size_t>;

constexpr size_t kMinClusterSize = 2;
// Two clusters are distinct if their 1 - CC exceeds this by three standard errors. A small cluster
// needs more, over its size, since a few crystals may share an error such as absorption.
constexpr double kMinFormDifference = 0.03, kSharedErrorAllowance = 0.1;
// The gap between two clusters, in the standard deviations of their crystals along it. Cutting one
// Gaussian cloud in half gives 2.7, and an even spread 3.5.
constexpr double kMinSeparation = 4;
// A crystal is a stranger if its 1 - CC, less three standard errors, exceeds a margin plus a
// multiple of that of the cluster's better crystals.
constexpr double kStrangerMargin = 0.06, kTimesUsual = 3;
// Crystals whose 1 - CC with one another is above this have no common structure.
constexpr double kMaxOwnDisagreement = 0.4;
constexpr int kMaxSortingRounds = 5;

std::vector<Estimated> disagreements(const ClusterMean& mean, const Members& crystals) {
  std::vector<Estimated> all(crystals.size());
  parallel_each(all.size(), 8, [&](size_t i) { all[i] = mean.disagreement(crystals[i]); });
  return all;
}

// The lower quartile, which strangers cannot raise unless they are nearly all.
double usual_disagreement(std::span<const Estimated> all) {
  std::vector<double> values;
  for (const Estimated& e : all) {
    if (std::isfinite(e.value)) values.push_back(std::max(e.value, 0.0));
  }
  return quantile(std::move(values), 0.25);
}

bool is_stranger(const Estimated& disagreement, double usual) {
  return disagreement.value - 3 * disagreement.error > kStrangerMargin + kTimesUsual * usual;
}

// Moves the strangers out of `members`, and returns the usual disagreement of the rest.
double expel_strangers(const CrystalIntensities& data, Members& members, Members& strangers) {
  for (int round = 1;; ++round) {
    const std::vector<Estimated> all = disagreements(ClusterMean(data, members), members);
    const double usual = usual_disagreement(all);
    if (round > kMaxSortingRounds) return usual;
    Members kept;
    for (size_t i = 0; i < members.size(); ++i) {
      (is_stranger(all[i], usual) ? strangers : kept).push_back(members[i]);
    }
    if (kept.size() == members.size()) return usual;
    members = std::move(kept);
  }
}

// The cut along the axis that leaves the least variance on its two sides.
std::array<Members, 2> cut_along(const std::vector<double>& axis, Members members) {
  std::ranges::stable_sort(members, {}, [&](size_t n) { return axis[n]; });
  double sum = 0, best = -1;
  auto cut = members.begin();
  for (auto at = members.begin(); at + 1 != members.end(); ++at) {
    sum += axis[*at];
    const auto before = static_cast<double>(at + 1 - members.begin());
    const double gain = square(sum) / (before * (static_cast<double>(members.size()) - before));
    if (gain > best) std::tie(best, cut) = std::pair(gain, at + 1);
  }
  return {Members(members.begin(), cut), Members(cut, members.end())};
}

// The 1 - CC of two clusters, if it shows them to be distinct.
std::optional<double> difference_of(const CrystalIntensities& data, const Members& a,
                                    const Members& b, Half half) {
  const size_t smaller = std::min(a.size(), b.size());
  if (smaller < kMinClusterSize) return std::nullopt;
  const auto [value, error] = ClusterMean(data, a).disagreement(ClusterMean(data, b), half);
  const double needed = kMinFormDifference + kSharedErrorAllowance / static_cast<double>(smaller);
  return value - 3 * error > needed ? std::optional(value) : std::nullopt;
}

bool are_separated(const CrystalIntensities& data, const std::array<Members, 2>& parts) {
  const ClusterMean first(data, parts[0]), second(data, parts[1]);
  std::array<double, 2> centres{};
  std::vector<double> offsets;
  for (size_t side = 0; side < 2; ++side) {
    const auto positions =
        ordered_collect<double>(parts[side].size(), 8, [&](auto& found, size_t i) {
          const double position = first.position_towards(second, parts[side][i], Half::test);
          if (std::isfinite(position)) found.push_back(position);
        });
    centres[side] = median(positions);
    for (const double position : positions) offsets.push_back(square(position - centres[side]));
  }
  return centres[1] - centres[0] > kMinSeparation * std::sqrt(mean_of(offsets));
}

class Sorter {
 public:
  explicit Sorter(const CrystalIntensities& data)
      : data_(data), all_(spread_indices(data.crystals.size(), data.crystals.size())) {}

  Clusters run() {
    // The strangers of one round may be a form of their own.
    for (Members pool = all_; pool.size() >= kMinClusterSize;) {
      const size_t before = found_.size();
      Members strangers;
      divide(std::move(pool), strangers);
      if (found_.size() == before) break;
      pool = std::move(strangers);
    }
    if (found_.empty()) found_ = {all_};
    join_alike();
    result_.crystals.resize(all_.size());
    // The second round holds the crystals against whole clusters, and not only their cores.
    for (int round = 0; round < 2; ++round) assign();
    describe();
    return std::move(result_);
  }

 private:
  void divide(Members members, Members& strangers) {
    const double usual = expel_strangers(data_, members, strangers);
    if (members.size() >= 2 * kMinClusterSize) {
      // The cut is found on half of the reflections and tested on the rest, so that noise, which
      // always suggests some cut, cannot pass.
      const auto parts =
          cut_along(principal_axes(data_, members, Half::training, 1).front(), members);
      if (const auto difference = difference_of(data_, parts[0], parts[1], Half::test)) {
        if (are_separated(data_, parts) || splits_further(parts)) {
          for (const Members& part : parts) divide(part, strangers);
          return;
        }
        if (usual < kMaxOwnDisagreement) {
          result_.cc_across_range = std::fmin(result_.cc_across_range, 1 - *difference);
        }
      }
    }
    if (members.size() >= kMinClusterSize && usual < kMaxOwnDisagreement) {
      found_.push_back(std::move(members));
    }
  }

  // Three forms in a row make one side of a cut broad, though each has gaps beside it.
  bool splits_further(const std::array<Members, 2>& parts) const {
    return std::ranges::any_of(parts, [&](const Members& part) {
      if (part.size() < 2 * kMinClusterSize) return false;
      const auto halves = cut_along(principal_axes(data_, part, Half::training, 1).front(), part);
      return difference_of(data_, halves[0], halves[1], Half::test) && are_separated(data_, halves);
    });
  }

  void sort_by_size() { std::ranges::stable_sort(found_, std::greater(), &Members::size); }

  // One form may have been found twice: in part by a cut, and in part among the strangers.
  void join_alike() {
    sort_by_size();
    std::vector<Members> distinct;
    for (Members& cluster : found_) {
      const bool is_new = std::ranges::all_of(distinct, [&](const Members& other) {
        return difference_of(data_, other, cluster, Half::both).has_value();
      });
      if (is_new) distinct.push_back(std::move(cluster));
    }
    found_ = std::move(distinct);
  }

  static ClusterFit fit_of(size_t n, std::span<const ClusterMean> means,
                           std::span<const double> usual) {
    size_t best = 0;
    for (size_t k = 1; k < means.size(); ++k) {
      const double position = means[best].position_towards(means[k], n, Half::both);
      if (position > 0.5) best = k;
    }
    const Estimated own = means[best].disagreement(n), change = means[best].delta_cc_half(n);
    // With too few reflections in common to show harm or help, the correlation has the last word.
    const bool is_harmful = is_stranger(own, usual[best]) && !(change.value > 0);
    const bool is_unknown = means.size() > 1 && std::isnan(own.value);
    return {is_harmful || is_unknown ? std::nullopt : std::optional(best),
            std::clamp(1 - own.value, -1.0, 1.0), change.value};
  }

  void assign() {
    std::vector<ClusterMean> means;
    std::vector<double> usual;
    usual.reserve(found_.size());
    for (const Members& cluster : found_) {
      usual.push_back(
          usual_disagreement(disagreements(means.emplace_back(data_, cluster), cluster)));
    }
    parallel_each(all_.size(), 8, [&](size_t n) { result_.crystals[n] = fit_of(n, means, usual); });
    for (Members& cluster : found_) cluster.clear();
    for (const size_t n : all_) {
      if (const auto cluster = result_.crystals[n].cluster) found_[*cluster].push_back(n);
    }
    sort_by_size();
    while (found_.size() > 1 && found_.back().size() < kMinClusterSize) found_.pop_back();
    if (found_.front().empty()) found_ = {all_};
  }

  void describe() {
    Members kept;
    for (ClusterFit& fit : result_.crystals) fit.cluster.reset();
    const ClusterMean first(data_, found_.front());
    for (size_t k = 0; k < found_.size(); ++k) {
      for (const size_t n : found_[k]) result_.crystals[n].cluster = k;
      kept.insert(kept.end(), found_[k].begin(), found_[k].end());
      result_.cc_with_first.push_back(
          k == 0 ? 1 : 1 - first.disagreement(ClusterMean(data_, found_[k]), Half::both).value);
    }
    const auto axes = principal_axes(data_, kept, Half::both, 2);
    for (const size_t n : all_) result_.crystals[n].place = {axes[0][n], axes[1][n]};
    result_.members = std::move(found_);
  }

  const CrystalIntensities& data_;
  Members all_;
  std::vector<Members> found_;
  Clusters result_;
};

}  // namespace

Clusters find_clusters(const CrystalIntensities& data) { return Sorter(data).run(); }

}  // namespace harker
