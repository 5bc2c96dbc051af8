#include "harker/mr/asu_search.h"

#include <fmt/core.h>

#include <deque>

#include "harker/mr/packing.h"
#include "harker/mr/refine_copies.h"
#include "harker/mr/search_model.h"

namespace harker {
namespace {

// The fraction of a crystal's volume that its molecules occupy, which is 1 less the solvent
// content: typically, and at most (Kantardjieff and Rupp 2003, Protein Sci. 12, 1865).
constexpr double kUsualOccupied = 0.5, kMaxOccupied = 0.77;
// Where the models would occupy less than this, the crystal is taken to hold other scatterers too.
constexpr double kMinOccupied = 0.4;
// A model lacks the ordered solvent, and often some loops, of the molecule that it stands for.
constexpr double kModelCompleteness = 0.9;
// This bounds the time spent on a small model in a large cell.
constexpr int kMaxCopies = 60;
// A copy with this part of the best one's sigma-A, for its size, explains nothing.
constexpr double kFadedSigmaA = 0.15;
// The TFZ that accepts a further copy. It is under kClearTfz because one space group is left by
// then, so fewer placements compete by chance.
constexpr double kFurtherCopyTfz = 6.5;
// The TFZ that accepts a copy which the user says is there: the top of what wrong placements reach.
constexpr double kRequestedCopyTfz = 5;
// Sigma-A squared is read as a fraction of the scattering at 6 A, where bulk solvent no longer
// lowers it and coordinate errors do not yet.
constexpr double kFractionS2 = 1 / 36.0;

// A search model, with the number of its copies that the solvent content suggests and allows.
struct Constituent {
  const SearchModel* source;
  Component* component;
  int expected_copies = 0, max_copies = 0;
};

struct PartialSolution {
  /// The candidate space groups; one is left once a copy is placed.
  std::vector<SpaceGroup> groups;
  /// The fixed model, if there is one, and then the placed copies.
  std::vector<ModelCopy> copies;
  /// Its model stays empty until the search is over.
  MrSolution summary;

  int count(const Constituent& wanted) const {
    return static_cast<int>(std::ranges::count(copies, wanted.component, &ModelCopy::component));
  }
};

struct SearchDepth {
  size_t orientations;
  /// In angstroms, added in quadrature to the model's expected r.m.s.d.
  double extra_rmsd;
  /// The eLLG that sets the resolution.
  double target_ellg;
  size_t max_mates;
};
// These are tried in order. A model may be far worse than its sequence suggests, or one copy bent
// where another is not. Then only low resolution shows it, which is also quick to search.
constexpr SearchDepth kQuick{20, 0, 400, 100'000}, kPoorModel{100, 1.3, 400, 400'000},
    kThorough{100, 0.6, 1000, 400'000};

class AsuSearch {
 public:
  AsuSearch(std::span<const SearchModel> models, const SearchData& data,
            const AsuSearchOptions& options)
      : data_(data), options_(options), asu_volume_(data.crystal.asymmetric_volume()) {
    start_.groups = options.groups;
    for (const SearchModel& model : models) {
      composition_.push_back(
          {&model, &components_.emplace_back(model.model, model.identity, options.scattering,
                                             model.ensemble)});
    }
    if (options.fixed) components_.emplace_back(*options.fixed, 1, options.scattering);
    estimate_composition();
    // The model with the highest sigma-A at 4 A is the easiest to find, and goes first.
    std::ranges::stable_sort(composition_, std::greater(), [&](const Constituent& c) {
      return expected_sigma_a(*c.component).at(1 / 16.0);
    });
    if (!options.fixed) return;
    // The fixed model's sigma-A is fitted to more data than any search uses.
    constexpr double kFixedModelEllg = 2000;
    Component& fixed = components_.back();
    start_.copies = {{&fixed, fixed.given_pose, expected_sigma_a(fixed)}};
    refine(start_,
           std::max(data.d_min_for_ellg(start_.copies[0].sigma_a, kFixedModelEllg),
                    fixed.finest_resolution),
           Refined::sigma_a);
  }

  MrSolution run() {
    PartialSolution state = options_.start != nullptr ? resumed(*options_.start) : start_;
    while (add_clear_copy(state)) {
    }
    if (state.summary.copies.empty()) state = follow_best_unclear();
    if (state.summary.tfz < kClearTfz) add_candidates_models(state.summary);
    while (state.summary.tfz >= kClearTfz && !options_.is_brief && add_requested_copy(state)) {
    }
    return finish(std::move(state));
  }

 private:
  // Models whose number of copies is not given share the volume that the others leave.
  void estimate_composition() {
    const double fixed_volume = options_.fixed ? components_.back().volume : 0;
    double taken = fixed_volume, per_set = 0;
    for (const Constituent& c : composition_) {
      (c.source->copies ? taken : per_set) +=
          c.component->volume * c.source->copies.value_or(c.source->stoichiometry);
    }
    const auto sets = [&](double occupied) {
      return std::clamp((occupied * asu_volume_ - taken) / std::max(per_set, 1.0), 1.0,
                        1.0 * kMaxCopies);
    };
    for (Constituent& c : composition_) {
      const int each = c.source->stoichiometry;
      c.max_copies = c.source->copies.value_or(static_cast<int>(sets(kMaxOccupied) * each));
      c.expected_copies = c.source->copies.value_or(
          std::min(c.max_copies, static_cast<int>(std::lround(sets(kUsualOccupied) * each))));
      contents_volume_ += c.component->volume * c.expected_copies;
    }
    contents_volume_ = std::max(contents_volume_ + fixed_volume, kMinOccupied * asu_volume_);
  }

  SigmaACurve expected_sigma_a(const Component& component) const {
    return SigmaACurve::of(kModelCompleteness * component.volume / contents_volume_,
                           component.rmsd);
  }

  double occupied_fraction(const PartialSolution& state) const {
    double volume = 0;
    for (const ModelCopy& copy : state.copies) volume += copy.component->volume;
    return volume / asu_volume_;
  }

  CopySearch search(const PartialSolution& state, const Constituent& wanted,
                    const SearchDepth& depth) const {
    CopyRequest request{state.groups, state.copies, {wanted.component}};
    request.accelerator = options_.scattering.accelerator;
    // A placed copy of the same model has shown how good that model is.
    const auto known = std::ranges::find(state.copies, wanted.component, &ModelCopy::component);
    SigmaACurve& sigma_a = request.copy.sigma_a;
    sigma_a = known != state.copies.end() && state.summary.tfz >= kClearTfz
                  ? known->sigma_a
                  : expected_sigma_a(*wanted.component);
    sigma_a.falloff += SigmaACurve::of(1, depth.extra_rmsd).falloff;
    // The new copy cannot explain more of the scattering than is left, but always gets a little.
    sigma_a.scale =
        std::min(sigma_a.scale, std::sqrt(std::max(1 - state.summary.scattering_fraction, 0.05)));
    request.orientations = depth.orientations;
    request.target_ellg = depth.target_ellg;
    request.max_mates = depth.max_mates;
    if (options_.on_search) options_.on_search();
    if (!data_.tncs || wanted.max_copies - state.count(wanted) < 2) {
      return search_copy(data_, request);
    }
    CopyRequest pair = request;
    pair.offsets.push_back(data_.tncs->shift);
    CopySearch together = search_copy(data_, pair);
    if (together.tfz() >= kClearTfz) return together;
    CopySearch alone = search_copy(data_, request);
    return alone.tfz() > together.tfz() ? alone : together;
  }

  void refine(PartialSolution& state, double d_min, Refined what) const {
    for (const ModelCopy& copy : state.copies) copy.component->prepare(d_min);
    const LikelihoodTarget target(data_, state.groups.front(), d_min);
    const size_t held = what == Refined::sigma_a ? 0 : start_.copies.size();
    const std::span<ModelCopy> copies(state.copies);
    refine_copies(copies.subspan(held), target, target.partial_structure(copies.first(held)), what);
    state.summary.scattering_fraction = 0;
    for (const ModelCopy& copy : copies) {
      state.summary.scattering_fraction += square(copy.sigma_a.at(kFractionS2));
    }
  }

  PartialSolution extended(PartialSolution state, const Constituent& wanted,
                           const CopySearch& search, const CopyCandidate& found) const {
    MrSolution& summary = state.summary;
    // With tNCS, a second copy at the tNCS vector has a high TFZ even beside a wrong first one.
    const bool is_evidence = summary.copies.empty() || !data_.tncs || found.copies.size() > 1;
    if (is_evidence && found.tfz > summary.tfz) {
      std::tie(summary.llg, summary.tfz, summary.null) =
          std::tuple(found.llg, found.tfz, search.null);
    }
    for (const CopyCandidate& other : search.candidates) {
      if (!summary.copies.empty() || summary.candidates.size() == kMaxCandidates) break;
      summary.candidates.push_back({other.group,
                                    {wanted.source->name,
                                     {},
                                     other.llg,
                                     other.tfz,
                                     other.clash_fraction,
                                     other.translation_z}});
    }
    state.groups = {found.group};
    for (const ModelCopy& copy : found.copies) {
      state.copies.push_back(copy);
      summary.copies.push_back({wanted.source->name,
                                {},
                                found.llg,
                                found.tfz,
                                found.clash_fraction,
                                found.translation_z});
    }
    summary.d_min = std::min(summary.d_min, search.d_min);
    refine(state, search.d_min, summary.tfz >= kClearTfz ? Refined::both : Refined::poses);
    return state;
  }

  // Drops the copies whose sigma-A, for their size, is under this part of the best one's.
  void drop_faded(PartialSolution& state, double min_ratio) const {
    const auto quality = [](const ModelCopy& copy) {
      return copy.sigma_a.at(kFractionS2) / std::sqrt(copy.component->volume);
    };
    const size_t held = start_.copies.size();
    const double best =
        quality(std::ranges::max(std::span(state.copies).subspan(held), {}, quality));
    for (size_t n = state.summary.copies.size(); n-- > 0;) {
      if (quality(state.copies[held + n]) >= min_ratio * best) continue;
      state.copies.erase(state.copies.begin() + static_cast<ptrdiff_t>(held + n));
      state.summary.copies.erase(state.summary.copies.begin() + static_cast<ptrdiff_t>(n));
    }
  }

  // Refines the copies of an earlier solution, and drops those that explain far less for their size
  // than the best does: domains that a hinge had put in the wrong place.
  PartialSolution resumed(const MrSolution& earlier) const {
    constexpr double kMinRelativeSigmaA = 0.5;
    PartialSolution state = start_;
    state.summary = earlier;
    state.summary.warnings.clear();
    state.groups = {earlier.model.group.value_or(state.groups.front())};
    double d_min = earlier.d_min;
    for (const PlacedCopy& copy : earlier.copies) {
      Component* const component =
          std::ranges::find(composition_, copy.name, [](const Constituent& c) {
            return c.source->name;
          })->component;
      state.copies.push_back(
          {component, copy.motion * component->given_pose, expected_sigma_a(*component)});
      d_min = std::max(d_min, component->finest_resolution);
    }
    refine(state, d_min, Refined::both);
    drop_faded(state, kMinRelativeSigmaA);
    refine(state, d_min, Refined::both);
    return state;
  }

  // A false copy can reach a high TFZ by lying where the crystal's other contents are. Refinement
  // then takes its sigma-A towards zero, while a true copy keeps about that of the model's first.
  bool last_copy_refined_away(const PartialSolution& state) const {
    constexpr double kMinSigmaARatio = 0.3;
    // A model's first copy has only the prior to compare with, which may be far too hopeful.
    constexpr double kTrustInPrior = 0.5;
    const ModelCopy& last = state.copies.back();
    const ModelCopy& first =
        *std::ranges::find(state.copies, last.component, &ModelCopy::component);
    const double expected = &first == &last
                                ? kTrustInPrior * expected_sigma_a(*last.component).at(kFractionS2)
                                : first.sigma_a.at(kFractionS2);
    return last.sigma_a.at(kFractionS2) < kMinSigmaARatio * expected;
  }

  // A true copy raises the LLG by at least its part of the volume, since the LLG grows faster than
  // the model does. This asks for a fifth of that, for a copy that is less well ordered.
  bool last_copy_adds_little(const PartialSolution& state, double d_min) const {
    constexpr double kMinPart = 0.2;
    const LikelihoodTarget target(data_, state.groups.front(), d_min);
    const std::span<const ModelCopy> copies(state.copies);
    const double with = target.llg_of(target.partial_structure(copies));
    const double without = target.llg_of(target.partial_structure(copies.first(copies.size() - 1)));
    const double part = copies.back().component->volume / (occupied_fraction(state) * asu_volume_);
    return with - without < kMinPart * part * with;
  }

  bool is_worth_seeking(const PartialSolution& state, const Constituent& wanted,
                        bool is_quick) const {
    // The asymmetric unit is full once half of one more copy would explain all of the scattering,
    // with 2% to spare for the error of sigma-A.
    constexpr double kAllScattering = 1.02;
    // The slow searches are worth their time only while about half the scattering is unexplained.
    constexpr double kMaxFractionForSlowSearch = 0.55;
    const int count = state.count(wanted);
    if (count >= wanted.max_copies) return false;
    if (count == 0 || wanted.source->copies) return true;
    // The other parts of its molecule or complex show how many there should be.
    const auto is_ahead = [&](const Constituent& other) {
      return state.count(other) * wanted.source->stoichiometry >
             count * other.source->stoichiometry;
    };
    if (std::ranges::any_of(composition_, is_ahead)) return true;
    const double fraction = state.summary.scattering_fraction;
    const bool is_full =
        fraction * (1 + 0.5 / static_cast<double>(state.copies.size())) > kAllScattering ||
        occupied_fraction(state) + wanted.component->volume / asu_volume_ > kMaxOccupied;
    return !is_full &&
           (is_quick || (count < wanted.expected_copies && fraction < kMaxFractionForSlowSearch));
  }

  bool keep_if_sound(PartialSolution& state, const Constituent& wanted, CopySearch& found) {
    PartialSolution next = extended(state, wanted, found, found.candidates.front());
    if (!state.summary.copies.empty() &&
        (last_copy_refined_away(next) || last_copy_adds_little(next, found.d_min))) {
      return false;
    }
    state = std::move(next);
    // A domain that lay nearly right fades once its true place is filled.
    if (options_.start != nullptr && ++additions_ < kMaxCopies) drop_faded(state, kFadedSigmaA);
    return true;
  }

  bool add_clear_copy(PartialSolution& state) {
    const bool is_first = state.summary.copies.empty();
    for (const SearchDepth* depth : {&kQuick, &kPoorModel, &kThorough}) {
      if (options_.is_brief && !is_first && depth != &kQuick) break;
      for (const Constituent& wanted : composition_) {
        if (!is_worth_seeking(state, wanted, depth == &kQuick)) continue;
        CopySearch found = search(state, wanted, *depth);
        if (found.tfz() >= (is_first ? kClearTfz : kFurtherCopyTfz)) {
          if (keep_if_sound(state, wanted, found)) return true;
          continue;
        }
        if (is_first && found.tfz() > unclear_.tfz()) {
          std::tie(unclear_, unclear_model_) = std::pair(std::move(found), &wanted);
        }
      }
    }
    return false;
  }

  // A right first copy with a low TFZ gives the second a high one, so the best few are followed up.
  PartialSolution follow_best_unclear() {
    constexpr size_t kMaxFollowed = 4;
    if (unclear_model_ == nullptr) return start_;
    const auto begun_with = [&](size_t n) {
      return extended(start_, *unclear_model_, unclear_, unclear_.candidates[n]);
    };
    for (size_t n = 0; n < std::min(unclear_.candidates.size(), kMaxFollowed); ++n) {
      const PartialSolution first = begun_with(n);
      const auto next = std::ranges::find_if(
          composition_, [&](const Constituent& c) { return first.count(c) < c.expected_copies; });
      if (next == composition_.end()) break;
      const CopySearch found = search(first, *next, n == 0 ? kThorough : kQuick);
      if (found.tfz() < kClearTfz) continue;
      PartialSolution state = extended(first, *next, found, found.candidates.front());
      while (state.summary.tfz >= kClearTfz && add_clear_copy(state)) {
      }
      if (state.summary.tfz >= kClearTfz) return state;
    }
    return begun_with(0);
  }

  // A tNCS pair is left to the null, since a candidate is one copy.
  void add_candidates_models(MrSolution& summary) const {
    if (summary.copies.size() != 1) return;
    for (size_t n = 0; n < summary.candidates.size(); ++n) {
      const MrSolution own =
          finish(extended(start_, *unclear_model_, unclear_, unclear_.candidates[n]));
      summary.candidates[n].model = own.model;
      summary.candidates[n].copy = own.copies.front();
    }
  }

  bool add_requested_copy(PartialSolution& state) {
    for (const Constituent& wanted : composition_) {
      if (state.count(wanted) >= wanted.source->copies.value_or(1)) continue;
      const CopySearch found = search(state, wanted, kThorough);
      if (found.tfz() < kRequestedCopyTfz) continue;
      state = extended(std::move(state), wanted, found, found.candidates.front());
      return true;
    }
    return false;
  }

  void add_warnings(PartialSolution& state) const {
    // Few crystals are over 70% solvent; if most scattering is unexplained too, more is there.
    constexpr double kSparseOccupied = 0.3, kSparseScattering = 0.4;
    MrSolution& summary = state.summary;
    for (const Constituent& wanted : composition_) {
      const int count = state.count(wanted), asked = wanted.source->copies.value_or(1);
      if (count < asked) {
        summary.warnings.push_back(
            {"copies_missing", fmt::format("{} of {} copies of {} were found. Look for the rest in "
                                           "the maps, or refine and search again with --fixed.",
                                           count, asked, wanted.source->name)});
      } else if (count < wanted.expected_copies &&
                 summary.scattering_fraction < kSparseScattering &&
                 occupied_fraction(state) < kSparseOccupied) {
        summary.warnings.push_back(
            {"copies_missing",
             fmt::format("With {} of {} the crystal would be {:.0f}% solvent, but no further copy "
                         "stands out. Look for more in the maps.",
                         count, wanted.source->name, 100 * (1 - occupied_fraction(state)))});
      }
    }
  }

  MrSolution finish(PartialSolution state) const {
    if (state.summary.copies.empty()) return {};
    if (state.summary.tfz >= kClearTfz) add_warnings(state);
    const UnitCell crystal(data_.crystal.cell(), state.groups.front());
    gather_oligomer(state.copies, start_.copies.size(), crystal);
    MrSolution& solution = state.summary;
    solution.model = options_.fixed.value_or(Model());
    for (size_t n = 0; n < solution.copies.size(); ++n) {
      const ModelCopy& copy = state.copies[start_.copies.size() + n];
      solution.model.append(
          as_placed(copy.component->model, copy.component->identity()).moved(copy.pose));
      solution.copies[n].motion = copy.pose * copy.component->given_pose.inverse();
    }
    solution.model.cell = crystal.cell();
    solution.model.group = crystal.group();
    return std::move(solution);
  }

  const SearchData& data_;
  const AsuSearchOptions& options_;
  /// In cubic angstroms: the asymmetric unit, and all the molecules that it is taken to hold.
  double asu_volume_, contents_volume_ = 0;
  std::deque<Component> components_;
  std::vector<Constituent> composition_;
  PartialSolution start_;
  int additions_ = 0;
  /// The best search for a first copy, and its model, while no search has reached kClearTfz.
  CopySearch unclear_;
  const Constituent* unclear_model_ = nullptr;
};

}  // namespace

MrSolution fill_asymmetric_unit(std::span<const SearchModel> models, const SearchData& data,
                                const AsuSearchOptions& options) {
  return AsuSearch(models, data, options).run();
}

}  // namespace harker
