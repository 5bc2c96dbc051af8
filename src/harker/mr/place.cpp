#include "harker/mr/place.h"

#include <fmt/core.h>

#include "harker/model/rigid_body.h"
#include "harker/mr/search_model.h"

namespace harker {
namespace {

// Of normalised amplitudes to 4 A: a model that reaches this leaves nothing to search for.
constexpr double kFullCorrelation = 0.6;

using Parts = std::vector<SearchModel>;

Observed in_own_group(const Observed& observed, const Model& model) {
  return observed.in_group(model.group.value_or(observed.crystal.group()));
}

// Rigid bodies cannot better a model that was refined against these data, and may spoil it.
void refine_if_better(Assembly& assembly, const Observed& observed, const Scattering& scattering) {
  const Observed own = in_own_group(observed, assembly.model);
  Model moved = refine_rigid_bodies(assembly.model, own, scattering, assembly.d_min);
  ModelFit fit(own.to(2, 2000), scattering, ModelFit::Solvent::flat);
  const auto gain_of = [&](const Model& model) {
    fit.settle(model.atoms);
    return fit.agreement().llg;
  };
  if (const double before = gain_of(assembly.model); gain_of(moved) > before) {
    assembly.model = std::move(moved);
  }
}

// The chains of each file on their own; empty if no file has several.
Parts taken_apart(const Parts& models) {
  Parts chains;
  bool is_split = false;
  for (const SearchModel& whole : models) {
    const std::vector<ChainKind> kinds = chain_kinds(whole.model);
    if (kinds.size() == 1 && kinds[0].count == 1) {
      chains.push_back(whole);
      continue;
    }
    is_split = true;
    for (const ChainKind& kind : kinds) {
      const int copies = whole.copies.value_or(0) * kind.count;
      const auto first =
          std::ranges::find(kind.model.residues, Residue::Kind::polymer, &Residue::kind);
      chains.push_back({fmt::format("{} chain {}", whole.name, first->chain), kind.model,
                        whole.identity, copies > 0 ? std::optional(copies) : std::nullopt,
                        kinds.size() == 1 ? 1 : kind.count});
    }
  }
  return is_split ? chains : Parts();
}

double filling(const Parts& models, const UnitCell& crystal) {
  double volume = 0;
  for (const SearchModel& model : models) {
    volume += molecular_volume(model.model) * model.copies.value_or(1);
  }
  return volume / crystal.asymmetric_volume();
}

class Contest {
 public:
  Contest(const Observed& observed, const Scattering& scattering)
      : observed_(observed), scattering_(scattering) {}

  /// Returns whether it explains the data so well that nothing else need be tried.
  bool enter(const std::string& name, Placement placement) {
    const Assembly& assembly = placement.assembly;
    if (assembly.model.atoms.empty()) {
      attempts_.push_back({name});
      return false;
    }
    const Standing standing =
        standing_of(assembly.model, in_own_group(observed_, assembly.model), scattering_, 0);
    attempts_.push_back(
        {name, std::max<size_t>(assembly.copies.size(), 1), assembly.z, standing.llg});
    const bool is_clear = assembly.z >= kClearZ;
    // Of two that are much alike, the earlier has more of what the user gave.
    const std::pair rank(is_clear, is_clear ? standing.llg : assembly.z);
    if (!best_ || rank > std::pair(rank_.first, rank_.second * (is_clear ? 1.05 : 1))) {
      std::tie(best_, rank_) = std::pair(std::move(placement), rank);
    }
    return is_clear && standing.correlation >= kFullCorrelation;
  }

  Placement winner() {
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
  std::vector<Attempt> attempts_;
  std::optional<Placement> best_;
  std::pair<bool, double> rank_;
};

Placement standing_in_place(InPlace place, const Observed& observed, const Scattering& scattering) {
  Placement placement{{std::move(place.model)}, place.reindexing};
  Assembly& assembly = placement.assembly;
  refine_if_better(assembly, observed, scattering);
  const Standing standing =
      standing_of(assembly.model, in_own_group(observed, assembly.model), scattering);
  std::tie(assembly.gain, assembly.z, assembly.null) =
      std::tuple(standing.llg, standing.null.z_of(standing.llg), standing.null);
  return placement;
}

void prepare(SearchModel& search, std::vector<std::string>& notes) {
  if (const auto note = convert_confidences(search.model, true)) {
    notes.push_back(search.name + ": " + *note);
  }
  search.model = stripped(search.model, search.identity);
  if (search.model.atoms.empty()) {
    throw InputError(search.name, "it has no atoms but waters and hydrogens");
  }
}

std::string name_of(const Parts& parts) {
  std::string name;
  for (const SearchModel& part : parts) name += (name.empty() ? "" : " + ") + part.name;
  return name;
}

}  // namespace

Placement place_as_given(const SearchModel& model, const Observed& observed,
                         std::span<const SpaceGroup> groups, const Scattering& scattering) {
  Model own = model.model;
  const auto note = convert_confidences(own, false);
  InPlace place = fit_in_place(own, observed, groups, scattering);
  const bool cell_matches = place.cell_matches;
  Placement placement = standing_in_place(std::move(place), observed, scattering);
  if (note) placement.notes.push_back(model.name + ": " + *note);
  if (!cell_matches) {
    placement.notes.push_back(fmt::format(
        "The cell of {}, {}, is not the data's, so its coordinates were taken as they are.",
        model.name, own.cell.value_or(Cell()).text()));
  }
  return placement;
}

Placement place_by_search(PlacementRequest request, const Observed& observed) {
  const Scattering& scattering = request.scattering;
  AssemblyOptions options{request.groups, {}, scattering};
  if (request.fixed) {
    options.fixed = fit_in_place(*request.fixed, observed, request.groups, scattering).model;
    options.groups = {options.fixed->group.value_or(request.groups.front())};
  }
  std::vector<Parts> choices{request.models};
  for (SearchModel& alternative : request.alternatives) {
    choices.emplace_back(request.models).front() = std::move(alternative);
  }

  Contest contest(observed, scattering);
  std::optional<SearchData> data;
  std::vector<std::string> notes;
  const auto search = [&](const Parts& parts) {
    if (!data) data.emplace(observed, options.groups);
    return contest.enter(name_of(parts), {assemble(parts, *data, options)});
  };
  for (size_t n = 0; n < choices.size(); ++n) {
    if (request.progress) {
      request.progress(static_cast<double>(n) / static_cast<double>(choices.size()));
    }
    Parts& parts = choices[n];
    const SearchModel& first = parts.front();
    if (parts.size() == 1 && first.copies.value_or(1) == 1 && !request.fixed &&
        cells_match(observed.crystal, first.model)) {
      Placement given = place_as_given(first, observed, request.groups, scattering);
      if (given.assembly.z >= kClearZ &&
          contest.enter(first.name + " where it stands", std::move(given))) {
        continue;
      }
    }
    for (SearchModel& part : parts) prepare(part, notes);
    const Parts chains = taken_apart(parts);
    const bool has_room = filling(parts, observed.crystal) < (chains.empty() ? 1.5 : 0.8);
    if (!(has_room && search(parts)) && !chains.empty()) search(chains);
  }
  Placement best = contest.winner();
  if (!best.reindexing) {
    refine_if_better(best.assembly, observed, scattering);
    best.notes = std::move(notes);
  }
  if (data) best.pseudotranslation = data->pseudotranslation;
  return best;
}

}  // namespace harker
