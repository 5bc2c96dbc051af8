#include "harker/stills/common_cell.h"

#include <fmt/core.h>

#include <map>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/crystal/cell_groups.h"

namespace harker {
namespace {

// The commonest cell and the rocking curve are found on samples of so many crystals.
constexpr size_t kCellSample = 500;

BasisChange to_reduced_from(const StillCrystal& crystal, char centring) {
  static const std::map<char, SpaceGroup> kLattices = [] {
    std::map<char, SpaceGroup> lattices;
    for (const char* name : {"P1", "C222", "A222", "B222", "I222", "F222", "R3"}) {
      lattices.emplace(name[0], SpaceGroup::named(name).value_or(SpaceGroup()));
    }
    return lattices;
  }();
  return to_reduced(Cell::of(crystal.basis), kLattices.at(centring));
}

}  // namespace

CommonCell to_common_cell(std::vector<StillCrystal>& crystals, std::span<const char> centrings,
                          const KnownCrystal& known) {
  const auto reduced_cell = [&](size_t n) {
    return to_reduced_from(crystals[n], centrings[n]).apply(Cell::of(crystals[n].basis));
  };
  const auto eligible = ordered_collect<size_t>(crystals.size(), 64, [&](auto& found, size_t n) {
    if (!known.cell || !known.matches(reduced_cell(n)).empty()) found.push_back(n);
  });
  if (eligible.empty()) {
    throw NoResult("cell_mismatch", fmt::format("None of the crystals has the cell {}; the first "
                                                "has {}. Run without it to merge the commonest.",
                                                known.cell.value_or(Cell()).text(),
                                                Cell::of(crystals.front().basis).text()));
  }
  std::vector<size_t> chosen = spread_indices(eligible.size(), kCellSample);
  for (size_t& n : chosen) n = eligible[n];
  std::vector<Cell> sample(chosen.size());
  std::ranges::transform(chosen, sample.begin(), reduced_cell);
  const std::vector<CellGroup> groups = group_by_cell(sample);
  const Cell centre = groups.front().cell;
  const auto own_change = [&](size_t n) -> std::optional<BasisChange> {
    const BasisChange reduce = to_reduced_from(crystals[n], centrings[n]);
    const auto changes =
        matching_bases(reduce.apply(Cell::of(crystals[n].basis)), centre, SpaceGroup(), kSameCell);
    return changes.empty() ? std::nullopt : std::optional(changes.front() * reduce);
  };
  // Crystals that came on the same axes take the same change, which keeps any common indexing.
  const size_t first = chosen[groups.front().members.front()];
  const BasisChange usual = own_change(first).value_or(BasisChange());
  const Cell as_given = usual.inverse().apply(centre);
  parallel_each(crystals.size(), 16, [&](size_t n) {
    StillCrystal& crystal = crystals[n];
    const bool is_usual = centrings[n] == centrings[first] &&
                          Cell::of(crystal.basis).distance_to(as_given) < kSameCell / 2;
    const auto change = is_usual ? usual : own_change(n);
    if (!change) {
      crystal.frame = 0;
      return;
    }
    crystal.change_basis(*change);
    std::erase_if(crystal.observations,
                  [](const StillObservation& o) { return o.hkl().is_origin(); });
  });
  std::erase_if(crystals, [](const StillCrystal& crystal) { return crystal.frame == 0; });
  return {centre, as_given};
}

void estimate_rocking(std::span<StillCrystal> crystals) {
  std::vector<std::pair<double, double>> errors;  // 1/d^2, and the excitation error's square
  for (const size_t n : spread_indices(crystals.size(), kCellSample)) {
    const StillCrystal& crystal = crystals[n];
    for (const StillObservation& o : crystal.observations) {
      if (o.counts < 3 * std::sqrt(o.variance())) continue;
      const Vec3 r = crystal.basis * o.hkl().real();
      errors.emplace_back(r.length_squared(),
                          square((crystal.s0 + r).length() - crystal.s0.length()));
    }
  }
  Rocking rocking;
  if (errors.size() >= 20) {
    // The variance is size^2 + mosaicity^2 / d^2, through the middles of the inner and outer
    // halves.
    std::ranges::sort(errors);
    const auto middle_of = [](std::span<const std::pair<double, double>> half) {
      return std::pair(
          half[half.size() / 2].first,
          square(kSigmaPerMad) * median_of(half, [](const auto& e) { return e.second; }));
    };
    const auto [inner_s2, inner] = middle_of(std::span(errors).first(errors.size() / 2));
    const auto [outer_s2, outer] = middle_of(std::span(errors).subspan(errors.size() / 2));
    const double slope =
        std::fmax((outer - inner) / (outer_s2 - inner_s2 + 1e-9), 0.1 * outer / outer_s2);
    rocking = {std::sqrt(std::max({inner - slope * inner_s2, 0.2 * inner, 1e-12})),
               std::sqrt(std::max(slope, 1e-10))};
  }
  for (StillCrystal& crystal : crystals) {
    if (crystal.rocking.size == 0) crystal.rocking = rocking;
  }
}

}  // namespace harker
