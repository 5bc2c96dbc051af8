#include "harker/mr/place.h"

#include <fmt/core.h>

#include "harker/model/rigid_body.h"
#include "harker/mr/search_model.h"

namespace harker {
namespace {

// A model whose normalised amplitudes to 4 A correlate this well with the data's leaves nothing to
// search for.
constexpr double kFullCorrelation = 0.6;

// A later attempt must raise the LLG by this factor: an earlier keeps more of what the user gave.
constexpr double kMinLlgRatio = 1.05;
// Models that would occupy more of the crystal than this are not searched with whole. The limit is
// near the densest packing if their single chains can be tried instead, and lenient if not.
constexpr double kMaxOccupiedIfDivisible = 0.8, kMaxOccupiedIfIndivisible = 1.5;

using ModelSet = std::vector<SearchModel>;

Observed in_own_group(const Observed& observed, const Model& model) {
  return observed.in_group(model.group.value_or(observed.crystal.group()));
}

// Rigid-body refinement cannot better a model that was refined against these data, and may spoil
// it. So the result is kept only if its LLG is higher.
void refine_if_better(MrSolution& solution, const Observed& observed,
                      const Scattering& scattering) {
  const Observed own = in_own_group(observed, solution.model);
  Model moved = refine_rigid_bodies(solution.model, own, scattering, solution.d_min);
  ModelFit fit(own.to(2, 2000), scattering, ModelFit::Solvent::flat);
  const auto llg_of = [&](const Model& model) {
    fit.settle(model.atoms);
    return fit.agreement().llg;
  };
  if (const double before = llg_of(solution.model); llg_of(moved) > before) {
    solution.model = std::move(moved);
  }
}

// One search model for each distinct chain of each file; empty if no file has several chains.
ModelSet split_into_chains(const ModelSet& models) {
  ModelSet chains;
  bool is_split = false;
  for (const SearchModel& whole : models) {
    const std::vector<DistinctChain> kinds = distinct_chains(whole.model);
    if (kinds.size() == 1 && kinds[0].count == 1) {
      chains.push_back(whole);
      continue;
    }
    is_split = true;
    for (const DistinctChain& kind : kinds) {
      const int copies = whole.copies.value_or(0) * kind.count;
      const auto first =
          std::ranges::find(kind.model.residues, Residue::Kind::polymer, &Residue::kind);
      chains.push_back({fmt::format("{} chain {}", whole.name, first->chain), kind.model,
                        whole.identity, copies > 0 ? std::optional(copies) : std::nullopt,
                        kinds.size() == 1 ? 1 : kind.count});
    }
  }
  return is_split ? chains : ModelSet();
}

double occupied_by(const ModelSet& models, const UnitCell& crystal) {
  double volume = 0;
  for (const SearchModel& model : models) {
    volume += molecular_volume(model.model) * model.copies.value_or(1);
  }
  return volume / crystal.asymmetric_volume();
}

class BestPlacement {
 public:
  BestPlacement(const Observed& observed, const Scattering& scattering)
      : observed_(observed), scattering_(scattering) {}

  /// Returns whether the placement explains the data so well that nothing else need be tried.
  bool consider(const std::string& name, ModelPlacement placement) {
    const MrSolution& solution = placement.solution;
    if (solution.model.atoms.empty()) {
      attempts_.push_back({name});
      return false;
    }
    const Standing standing =
        standing_of(solution.model, in_own_group(observed_, solution.model), scattering_, 0);
    attempts_.push_back(
        {name, std::max<size_t>(solution.copies.size(), 1), solution.tfz, standing.llg});
    const bool is_clear = solution.tfz >= kClearTfz;
    // A clear solution beats an unclear one. Clear ones are ranked by LLG, and unclear ones by TFZ.
    const std::pair rank(is_clear, is_clear ? standing.llg : solution.tfz);
    if (!best_ || rank > std::pair(rank_.first, rank_.second * (is_clear ? kMinLlgRatio : 1))) {
      std::tie(best_, rank_) = std::pair(std::move(placement), rank);
    }
    return is_clear && standing.correlation >= kFullCorrelation;
  }

  ModelPlacement take() {
    if (!best_) {
      throw NoResult("model_does_not_pack",
                     "The model cannot be packed into this crystal. It may be too large for the "
                     "cell, or the space group too high: try a part of it.");
    }
    best_->attempts = attempts_;
    return std::move(*best_);
  }

 private:
  const Observed& observed_;
  const Scattering& scattering_;
  std::vector<ModelAttempt> attempts_;
  std::optional<ModelPlacement> best_;
  std::pair<bool, double> rank_;
};

ModelPlacement score_in_place(InPlace place, const Observed& observed,
                              const Scattering& scattering) {
  ModelPlacement placement{{std::move(place.model)}, place.reindexing};
  MrSolution& solution = placement.solution;
  refine_if_better(solution, observed, scattering);
  const Standing standing =
      standing_of(solution.model, in_own_group(observed, solution.model), scattering);
  std::tie(solution.llg, solution.tfz, solution.null) =
      std::tuple(standing.llg, standing.null.z_of(standing.llg), standing.null);
  return placement;
}

void prepare_for_search(SearchModel& search, std::vector<std::string>& notes) {
  if (const auto note = convert_plddt(search.model, true)) {
    notes.push_back(search.name + ": " + *note);
  }
  search.model = trimmed_for_search(search.model, search.identity);
  if (search.model.atoms.empty()) {
    throw InputError(search.name, "it has no atoms but waters and hydrogens");
  }
}

std::string name_of(const ModelSet& set) {
  std::string name;
  for (const SearchModel& model : set) name += (name.empty() ? "" : " + ") + model.name;
  return name;
}

}  // namespace

ModelPlacement place_as_given(const SearchModel& model, const Observed& observed,
                              std::span<const SpaceGroup> groups, const Scattering& scattering) {
  Model own = model.model;
  const auto note = convert_plddt(own, false);
  InPlace place = fit_in_place(own, observed, groups, scattering);
  const bool cell_matches = place.cell_matches;
  ModelPlacement placement = score_in_place(std::move(place), observed, scattering);
  if (note) placement.notes.push_back(model.name + ": " + *note);
  if (!cell_matches) {
    placement.notes.push_back(fmt::format(
        "The cell of {}, {}, is not the data's, so its coordinates were taken as they are.",
        model.name, own.cell.value_or(Cell()).text()));
  }
  return placement;
}

ModelPlacement place_by_search(PlacementRequest request, const Observed& observed) {
  const Scattering& scattering = request.scattering;
  AsuSearchOptions options{request.groups, {}, scattering};
  if (request.fixed) {
    options.fixed = fit_in_place(*request.fixed, observed, request.groups, scattering).model;
    options.groups = {options.fixed->group.value_or(request.groups.front())};
  }
  std::vector<ModelSet> choices{request.models};
  for (SearchModel& alternative : request.alternatives) {
    choices.emplace_back(request.models).front() = std::move(alternative);
  }

  BestPlacement ranking(observed, scattering);
  std::optional<SearchData> data;
  std::vector<std::string> notes;
  const auto search = [&](const ModelSet& set) {
    if (!data) data.emplace(observed, options.groups);
    return ranking.consider(name_of(set), {fill_asymmetric_unit(set, *data, options)});
  };
  for (size_t n = 0; n < choices.size(); ++n) {
    if (request.progress) {
      request.progress(static_cast<double>(n) / static_cast<double>(choices.size()));
    }
    ModelSet& set = choices[n];
    const SearchModel& first = set.front();
    if (set.size() == 1 && first.copies.value_or(1) == 1 && !request.fixed &&
        cells_match(observed.crystal, first.model)) {
      ModelPlacement given = place_as_given(first, observed, request.groups, scattering);
      if (given.solution.tfz >= kClearTfz &&
          ranking.consider(first.name + " where it stands", std::move(given))) {
        continue;
      }
    }
    for (SearchModel& model : set) prepare_for_search(model, notes);
    const ModelSet chains = split_into_chains(set);
    const bool has_room = occupied_by(set, observed.crystal) <
                          (chains.empty() ? kMaxOccupiedIfIndivisible : kMaxOccupiedIfDivisible);
    if (!(has_room && search(set)) && !chains.empty()) search(chains);
  }
  ModelPlacement best = ranking.take();
  if (!best.reindexing) {
    refine_if_better(best.solution, observed, scattering);
    best.notes = std::move(notes);
  }
  if (data) best.tncs = data->tncs;
  return best;
}

}  // namespace harker
