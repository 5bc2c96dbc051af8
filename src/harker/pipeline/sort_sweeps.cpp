#include "harker/pipeline/sort_sweeps.h"

#include <fmt/core.h>

#include "harker/symmetry/common_indexing.h"

namespace harker {
namespace {

// Fewer sweeps cannot make two clusters, and scale_sweeps finds a single outlier among them.
constexpr std::ptrdiff_t kMinSortedSweeps = 4;

// Moves some sweeps out, and leaves empty ones in their place.
Dataset taken_from(Dataset& dataset, std::span<const size_t> indices) {
  Dataset part{dataset.prior};
  part.is_sorted = true;
  for (const size_t n : indices) {
    part.sweeps.push_back(std::move(dataset.sweeps[n]));
    part.records.push_back(std::move(dataset.records[n]));
  }
  return part;
}

// Each sweep's resolution: the end of the last of ten shells, without a break, with <I/sigma> > 1.
std::vector<double> resolutions_of(const ScaleResult& scaled) {
  constexpr size_t kShells = 10;
  const auto observations = scaled.equivalents.observations();
  std::vector<double> edges(scaled.frames.size());
  for (const Observation& o : observations) edges[o.sweep] = std::max<double>(edges[o.sweep], o.s2);
  std::vector<std::array<double, kShells>> excess(edges.size());
  for (const Observation& o : observations) {
    const auto shell = std::min(static_cast<size_t>(kShells * o.s2 / edges[o.sweep]), kShells - 1);
    excess[o.sweep][shell] += o.raw.value / std::sqrt(o.raw.variance) - 1;
  }
  for (size_t n = 0; n < edges.size(); ++n) {
    const auto good =
        std::ranges::find_if(excess[n], [](double x) { return x < 0; }) - excess[n].begin();
    edges[n] = ratio_or_unmeasured(1, std::sqrt(edges[n] * static_cast<double>(good) / kShells));
  }
  return edges;
}

void add_memberships(ScaledSweeps& scaled, const Clusters& clusters) {
  const std::vector<double> d_min = resolutions_of(*scaled.scales);
  for (size_t n = 0; n < d_min.size(); ++n) {
    const FrameScales& frames = scaled.scales->frames[n];
    scaled.dataset.records[n].statistics.membership = {
        scaled.dataset.sweeps[n].experiment.indexed_crystal().cell(), mean_of(frames.scale),
        mean_of(frames.b), d_min[n], clusters.crystals[n]};
  }
}

std::string why_in_no_cluster(const ClusterFit& fit) {
  if (std::isnan(fit.cc)) {
    return "It shares too few reflections with the clusters to be placed in one, so it was left "
           "out.";
  }
  return fmt::format(
      "Its intensities correlate with the nearest cluster's at only {:.2f}{}, so it was left out.",
      fit.cc,
      std::isnan(fit.delta_cc_half)
          ? ""
          : fmt::format(", and change their CC1/2 by {:.3f}", fit.delta_cc_half));
}

class SweepSorter {
 public:
  SweepSorter(Dataset dataset, const MergeOptions& options, Context& context)
      : all_(std::move(dataset)),
        in_use_(all_.sweeps.size()),
        options_(options),
        context_(context) {}

  std::vector<SweepCluster> run() {
    for (const CellGroup& group : group_by_cell(all_.sweeps)) {
      Dataset part = taken_from(all_, group.members);
      if (part.sweeps.size() > 1 || clusters_.empty()) {
        sort_lattice(std::move(part));
      } else {
        leave_out(part, 0,
                  fmt::format("Its cell, {}, is not that of any other sweep, so it was left "
                              "out. Process it on its own.",
                              group.cell.text()));
      }
    }
    if (clusters_.empty()) {
      if (first_failure_) context_.log.fail(*first_failure_);
      clusters_.push_back({{Dataset{all_.prior}}});
    }
    std::ranges::stable_sort(clusters_, std::greater(),
                             [](const SweepCluster& c) { return c.scaled.dataset.sweeps.size(); });
    for (size_t k = 0; k < clusters_.size(); ++k) number(clusters_[k].scaled.dataset, k);
    Dataset& first = clusters_.front().scaled.dataset;
    first.left_out = std::move(all_.left_out);
    first.picture = std::move(all_.picture);
    return std::move(clusters_);
  }

 private:
  void leave_out(Dataset& from, size_t n, const std::string& why) {
    log_left_out(from.records[n], in_use_--, why, context_.log);
    all_.left_out.emplace_back(std::move(from.sweeps[n].experiment), std::move(from.records[n]));
  }

  void sort_lattice(Dataset dataset) {
    Context trial = context_.for_trial();
    ScaledSweeps scaled = symmetrize_and_scale(std::move(dataset), options_, trial);
    in_use_ -= scaled.dataset.left_out.size();
    std::ranges::move(std::exchange(scaled.dataset.left_out, {}),
                      std::back_inserter(all_.left_out));
    if (const auto& failure = trial.log.failure()) {
      if (!first_failure_) first_failure_.emplace(failure->code, failure->message);
      context_.log.append_times(trial.log);
      for (size_t n = 0; n < scaled.dataset.sweeps.size(); ++n) {
        leave_out(scaled.dataset, n, failure->message);
      }
      return;
    }
    context_.log.append(trial.log);
    const TimedStep step(context_, "cluster");
    const Clusters found = find_clusters(crystal_intensities(*scaled.scales));
    add_memberships(scaled, found);
    if (std::isfinite(found.cc_across_range)) {
      context_.log.warn(
          "sweeps_disagree",
          fmt::format(
              "Some crystals differ by degrees, with no gap at which to part them, and are merged "
              "together. The two halves of their range correlate at {:.2f}: see the map of the "
              "clusters.",
              found.cc_across_range));
    }
    if (found.members.front().size() == scaled.dataset.sweeps.size()) {
      clusters_.push_back({std::move(scaled), 1});
      return;
    }
    for (size_t n = 0; n < found.crystals.size(); ++n) {
      if (!found.crystals[n].cluster) {
        leave_out(scaled.dataset, n, why_in_no_cluster(found.crystals[n]));
      }
    }
    for (size_t k = 0; k < found.members.size(); ++k) {
      clusters_.push_back({{taken_from(scaled.dataset, found.members[k])}, found.cc_with_first[k]});
    }
  }

  void number(Dataset& cluster, size_t k) {
    for (size_t n = 0; n < cluster.sweeps.size(); ++n) {
      if (auto& member = cluster.records[n].statistics.membership) member->fit.cluster = k;
      if (k > 0) all_.left_out.emplace_back(cluster.sweeps[n].experiment, cluster.records[n]);
    }
  }

  Dataset all_;
  size_t in_use_;
  const MergeOptions& options_;
  Context& context_;
  std::vector<SweepCluster> clusters_;
  std::optional<NoResult> first_failure_;
};

}  // namespace

std::vector<SweepCluster> sort_into_clusters(Dataset dataset, const MergeOptions& options,
                                             Context& context) {
  if (options.repairs &&
      std::ranges::count(dataset.records, 0, &SweepRecord::lattice) >= kMinSortedSweeps) {
    return SweepSorter(std::move(dataset), options, context).run();
  }
  std::vector<SweepCluster> one;
  one.push_back({{std::move(dataset)}});
  return one;
}

}  // namespace harker
