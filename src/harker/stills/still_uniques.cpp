#include "harker/stills/still_uniques.h"

#include "harker/core/parallel.h"
#include "harker/core/random.h"

namespace harker {
namespace {

// Smaller parts add to a mean, but neither count as observations nor stand alone, unless
// they say more than the mean intensity at their resolution does.
constexpr double kMinPartiality = 0.25;
// An observation this far from the others counts as an outlier: merging has left it little weight.
constexpr double kOutlierSigmas = 5;

struct MergeEntry {
  /// The full intensity, its weight, and the observed value over the full intensity.
  double value = 0, weight = 0, scaled_partiality = 1;
  bool is_counted = true, is_minus = false;
  double counting_variance = 0;
};

void add(Mean& mean, const MergeEntry& e) {
  mean.weight += e.weight;
  mean.value += (e.value - mean.value) * e.weight / mean.weight;
  mean.count += static_cast<int>(e.is_counted);
}

// R factors are of what was measured, where a small part's large error counts for little.
template <class Wanted>
SetSummary summary_of(std::span<const MergeEntry> entries, uint64_t key, const Wanted& is_wanted) {
  SetSummary set;
  Random random(key);
  std::array<size_t, 2> next_half{random.bits(), random.bits()};
  double counting = 0;
  for (const MergeEntry& e : entries) {
    if (!is_wanted(e)) continue;
    counting += square(e.weight) * e.counting_variance;
    add(set.mean, e);
    add(set.halves[next_half[e.is_counted ? 1 : 0]++ % 2], e);
  }
  for (const MergeEntry& e : entries) {
    if (!is_wanted(e) || !e.is_counted) continue;
    set.spread += e.scaled_partiality * std::abs(e.value - set.mean.value);
    set.intensity += e.scaled_partiality * e.value;
  }
  if (counting > 0) set.counting_sigma = std::sqrt(counting) / set.mean.weight;
  return set;
}

// With no model of the partialities, only their scatter shows the errors.
void weigh_alike(std::span<MergeEntry> entries, double counting_variance) {
  const auto count = static_cast<double>(entries.size());
  double sum = 0, squares = 0;
  for (const MergeEntry& e : entries) {
    sum += e.value;
    squares += square(e.value);
  }
  const double variance =
      count > 2 ? (squares - square(sum) / count) / (count - 1) : squares / count;
  for (MergeEntry& e : entries) e.weight = 1 / std::max(variance, counting_variance / count);
}

bool is_outlying(const PartialIntensity& row, const IntensityPrior& others) {
  return square(row.full_intensity() - others.mean) >
         square(kOutlierSigmas) * (row.variance_at(others) + kUpperTailFactor * others.variance);
}

// Merges some of a unique reflection's observations, and fills in their rows of `scaled`.
UniqueSummary summarise_unique(const Partials& partials, size_t u, std::span<const uint32_t> rows,
                               const PartialScale& scale, std::span<const uint8_t> is_minus,
                               std::span<ScaledPartial> scaled) {
  const Partials::Unique& unique = partials.uniques()[u];
  // The constant leaves the intensities at 4 A on the scale of the counts.
  const double lorentz = std::sqrt(scale.rocking.variance(unique.s2, scale.k) /
                                   scale.rocking.variance(1 / 16.0, scale.k));
  UniqueSummary summary;
  std::vector<MergeEntry> entries;
  double counting_variance = 0;
  for (const uint32_t index : rows) {
    const PartialIntensity& row = partials.row(index);
    const double variance =
        row.background_variance + row.variance_per_count * std::max(row.value, 0.0F);
    if (!scale.is_applied) {
      entries.push_back({.value = lorentz * row.value, .is_minus = is_minus[index] != 0});
      counting_variance += square(lorentz) * variance;
      scaled[index] = {1, static_cast<float>(lorentz),
                       static_cast<float>(lorentz * std::sqrt(variance))};
      continue;
    }
    if (!(row.weight > 0)) continue;
    const bool is_counted = row.partiality >= kMinPartiality ||
                            row.variance_at({unique.expected}) < 0.5 * square(unique.expected);
    const bool is_outlier = is_counted && is_outlying(row, partials.prior_without(row));
    summary.outliers += static_cast<size_t>(is_outlier);
    entries.push_back({lorentz * row.full_intensity(), row.weight / square(lorentz),
                       row.scaled_partiality, is_counted && !is_outlier, is_minus[index] != 0,
                       variance * square(lorentz / row.scaled_partiality)});
    if (!entries.back().is_counted) continue;
    scaled[index] = {row.partiality, static_cast<float>(lorentz / row.scaled_partiality),
                     static_cast<float>(lorentz / std::sqrt(row.weight))};
  }
  if (!scale.is_applied) weigh_alike(entries, counting_variance);
  const uint64_t key = unique.hkl.key();
  summary.both = summary_of(entries, key, [](const MergeEntry&) { return true; });
  summary.mates = {summary_of(entries, key, [](const MergeEntry& e) { return !e.is_minus; }),
                   summary_of(entries, key, [](const MergeEntry& e) { return e.is_minus; })};
  return summary;
}

std::vector<uint8_t> minus_flags(std::span<const StillCrystal> crystals, const SpaceGroup& group) {
  return ordered_collect<uint8_t>(crystals.size(), 16, [&](auto& flags, size_t n) {
    for (const StillObservation& o : crystals[n].observations) {
      const AsuIndex asu = group.to_asu(o.hkl());
      flags.push_back(asu.isym % 2 == 0 && !group.is_centric(asu.hkl) ? 1 : 0);
    }
  });
}

}  // namespace

void summarise(const Partials& partials, std::span<const StillCrystal> crystals,
               const BasisChange& change, const PartialScale& scale, const SpaceGroup& group,
               const Cell& cell, std::span<const uint8_t> conditions, MergedStills& result) {
  std::vector<std::pair<uint64_t, uint32_t>> order;
  for (uint32_t u = 0; u < partials.uniques().size(); ++u) {
    const Miller hkl = change.apply(partials.uniques()[u].hkl).value_or(Miller{});
    order.emplace_back(group.to_asu(hkl).hkl.key(), u);
  }
  parallel_sort(order);
  result.partials.resize(partials.size());
  const std::vector<uint8_t> is_minus = minus_flags(crystals, group);
  const ReciprocalBasis basis = cell.reciprocal_basis();
  const auto merged = [&](const auto& is_wanted) {
    auto summaries = std::make_shared<std::vector<UniqueSummary>>(order.size());
    parallel_each(order.size(), 128, [&](size_t i) {
      const uint32_t u = order[i].second;
      std::vector<uint32_t> rows;
      std::ranges::copy_if(partials.of_unique(u), std::back_inserter(rows), is_wanted);
      (*summaries)[i] = summarise_unique(partials, u, rows, scale, is_minus, result.partials);
    });
    Uniques uniques{group, cell};
    for (size_t i = 0; i < order.size(); ++i) {
      if ((*summaries)[i].both.mean.count == 0) continue;
      (*summaries)[uniques.indices.size()] = (*summaries)[i];
      const Miller& hkl = uniques.indices.emplace_back(Miller::from_key(order[i].first));
      uniques.s2.push_back(static_cast<float>((basis * hkl.real()).length_squared()));
    }
    uniques.summary = [summaries](size_t i) { return (*summaries)[i]; };
    return uniques;
  };
  result.uniques = merged([](uint32_t) { return true; });
  if (conditions.empty()) return;
  std::vector<uint8_t> by_row;
  for (size_t n = 0; n < crystals.size(); ++n) {
    by_row.insert(by_row.end(), crystals[n].observations.size(), conditions[n]);
  }
  for (int condition = 0; condition <= std::ranges::max(conditions); ++condition) {
    result.conditions.push_back(merged([&](uint32_t row) { return by_row[row] == condition; }));
  }
}

}  // namespace harker
