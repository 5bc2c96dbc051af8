#include "harker/mr/place.h"

#include <fmt/core.h>

#include "harker/model/domains.h"
#include "harker/model/rigid_body.h"
#include "harker/mr/hinges.h"
#include "harker/mr/rivals.h"
#include "harker/mr/search_model.h"
#include "harker/mr/superpose.h"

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
  std::vector<Model> members;
  for (Model& given : search.ensemble) {
    convert_plddt(given, true);
    if (auto member = superposed(trimmed_for_search(given, 0), search.model)) {
      members.push_back(std::move(*member));
    }
  }
  search.ensemble = std::move(members);
  if (!search.ensemble.empty()) {
    search.name += fmt::format(" (ensemble of {})", search.ensemble.size() + 1);
  }
}

// The most similar of several homologues, with the others as its ensemble.
SearchModel ensemble_of(const SearchModel& first, std::span<const SearchModel> others) {
  std::vector<SearchModel> all{first};
  all.insert(all.end(), others.begin(), others.end());
  std::ranges::stable_sort(all, std::greater(), &SearchModel::identity);
  SearchModel best = all.front();
  if (const auto kinds = distinct_chains(best.model); kinds.size() == 1 && kinds[0].count > 1) {
    best.model = kinds[0].model;
    if (best.copies) *best.copies *= kinds[0].count;
  }
  for (const SearchModel& other : std::span(all).subspan(1)) best.ensemble.push_back(other.model);
  return best;
}

std::string name_of(const ModelSet& set) {
  std::string name;
  for (const SearchModel& model : set) name += (name.empty() ? "" : " + ") + model.name;
  return name;
}

class ModelSearch {
 public:
  ModelSearch(const PlacementRequest& request, const Observed& observed)
      : request_(request),
        observed_(observed),
        options_{request.groups, {},    request.scattering,
                 nullptr,        false, [this] { count_search(); }},
        ranking_(observed, request.scattering) {
    if (!request.fixed) return;
    const InPlace fixed =
        fit_in_place(*request.fixed, observed, request.groups, request.scattering);
    options_.fixed = fixed.model;
    options_.groups = {fixed.group};
  }

  /// Returns whether these models explain the data so well that no other cut of them need be tried.
  bool try_models(ModelSet set) {
    const SearchModel& first = set.front();
    if (set.size() == 1 && first.copies.value_or(1) == 1 && !request_.fixed &&
        cells_match(observed_.crystal, first.model)) {
      ModelPlacement given = place_as_given(first, observed_, request_.groups, request_.scattering);
      if (given.solution.tfz >= kClearTfz &&
          ranking_.consider(first.name + " where it stands", std::move(given))) {
        return true;
      }
    }
    for (SearchModel& model : set) prepare_for_search(model, notes_);
    const ModelSet chains = split_into_chains(set);
    const bool has_room = occupied_by(set, observed_.crystal) <
                          (chains.empty() ? kMaxOccupiedIfIndivisible : kMaxOccupiedIfDivisible);
    if (chains.empty()) return has_room && search_chains(set);
    return (has_room && search(set)) || search_chains(chains);
  }

  void try_ensemble(ModelSet set) {
    std::vector<std::string> repeated;
    for (SearchModel& model : set) prepare_for_search(model, repeated);
    if (!set.front().ensemble.empty()) search(set);
  }

  ModelPlacement finish() {
    ModelPlacement best = ranking_.take();
    if (!best.reindexing) {
      if (best.solution.tfz < kClearTfz) {
        decide_by_refinement(best.solution, observed_, request_.scattering);
      }
      refine_if_better(best.solution, observed_, request_.scattering);
      best.notes.insert(best.notes.begin(), notes_.begin(), notes_.end());
    }
    if (data_) best.tncs = data_->tncs;
    return best;
  }

 private:
  // How many searches there will be is not known. An easy case takes two or three.
  void count_search() {
    constexpr double kSearchesAtHalf = 5;
    ++searches_;
    if (request_.progress) request_.progress(searches_ / (searches_ + kSearchesAtHalf));
  }

  MrSolution solution_for(const ModelSet& set, const MrSolution* start = nullptr,
                          bool is_brief = false) {
    AsuSearchOptions options = options_;
    options.start = start;
    options.is_brief = is_brief;
    return fill_asymmetric_unit(set, data_ ? *data_ : data_.emplace(observed_, options.groups),
                                options);
  }

  bool search(const ModelSet& set) { return ranking_.consider(name_of(set), {solution_for(set)}); }

  // Where the whole chains leave much unexplained, a bent hinge is likelier than a copy that only a
  // long search would find. So the domains go first, from where the whole chains were put.
  bool search_chains(const ModelSet& chains) {
    if (HingedModels(chains, kPossibleCut).pieces().empty()) return search(chains);
    const MrSolution whole = solution_for(chains, nullptr, /*is_brief=*/true);
    const bool is_clear = whole.tfz >= kClearTfz;
    const bool lacks_copies = std::ranges::any_of(chains, [&](const SearchModel& model) {
      return std::ranges::count(whole.copies, model.name, &PlacedCopy::name) <
             model.copies.value_or(1);
    });
    if (!(is_clear && lacks_copies) && ranking_.consider(name_of(chains), {whole})) return true;
    // With nothing placed, only a whole domain is large enough to find.
    const HingedModels hinged(chains, is_clear ? kPossibleCut : kClearCut);
    if (hinged.pieces().empty()) return false;
    const MrSolution start = hinged.in_pieces(whole);
    ModelPlacement placement{solution_for(hinged.pieces(), is_clear ? &start : nullptr)};
    if (!placement.solution.copies.empty()) {
      const size_t parted = hinged.join(placement.solution, options_.fixed);
      placement.notes.push_back(
          "The model was cut into domains, which were placed one by one and joined again" +
          (parted == 0 ? "." : fmt::format("; {} chains lack a domain.", parted)));
    }
    return ranking_.consider(name_of(hinged.pieces()), std::move(placement)) ||
           (is_clear && ranking_.consider(name_of(chains) + " with a longer search",
                                          {solution_for(chains, &whole)}));
  }

  const PlacementRequest& request_;
  const Observed& observed_;
  AsuSearchOptions options_;
  BestPlacement ranking_;
  std::optional<SearchData> data_;
  std::vector<std::string> notes_;
  double searches_ = 0;
};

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

ModelPlacement place_by_search(const PlacementRequest& request, const Observed& observed) {
  ModelSearch search(request, observed);
  ModelSet set = request.models;
  bool is_settled = search.try_models(set);
  for (const SearchModel& alternative : request.alternatives) {
    set.front() = alternative;
    is_settled = search.try_models(set) || is_settled;
  }
  if (!is_settled && !request.alternatives.empty()) {
    set.front() = ensemble_of(request.models.front(), request.alternatives);
    search.try_ensemble(std::move(set));
  }
  return search.finish();
}

}  // namespace harker
