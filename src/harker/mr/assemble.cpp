#include "harker/mr/assemble.h"

#include <fmt/core.h>

#include <deque>

#include "harker/mr/packing.h"
#include "harker/mr/refine_parts.h"

namespace harker {
namespace {

// The shares of a crystal that its molecules fill: as a rule, and at most (Kantardjieff and Rupp
// 2003, Protein Sci. 12, 1865).
constexpr double kUsualFilling = 0.5, kMostFilling = 0.77;
// Once others are placed and only one group is left, less can happen by chance.
constexpr double kLaterZ = 6.5;
constexpr int kMostCopies = 60;
// 6 A, where the solvent no longer counts and the model's errors do not yet.
constexpr double kTellingS2 = 1 / 36.0;

struct Wanted {
  const SearchModel* source;
  Component* component;
  int likely, most;
};

struct State {
  std::vector<SpaceGroup> groups;
  std::vector<Part> parts;
  /// Without its model.
  Assembly summary;

  int count(const Wanted& wanted) const {
    return static_cast<int>(std::ranges::count(parts, wanted.component, &Part::component));
  }
};

struct Effort {
  size_t orientations;
  /// In angstroms, added in quadrature to the error that is expected of the model.
  double extra_error;
  double expected_gain;
};
// A model may be far worse than its sequence suggests, and one copy may be bent or loose where
// another is not. Then only a lower resolution shows it, which is also the quicker to search.
constexpr Effort kBrief{20, 0, 400}, kPoor{100, 1.3, 400}, kDeep{100, 0.6, 1000};

class Assembler {
 public:
  Assembler(std::span<const SearchModel> models, const SearchData& data,
            const AssemblyOptions& options)
      : data_(data), options_(options), room_(data.crystal.asymmetric_volume()) {
    start_.groups = options.groups;
    for (const SearchModel& model : models) {
      wanted_.push_back({&model,
                         &components_.emplace_back(model.model, model.identity, options.scattering),
                         0, 0});
    }
    if (options.fixed) components_.emplace_back(*options.fixed, 1, options.scattering);
    count_copies();
    // The one that explains most is the easiest to find.
    std::ranges::stable_sort(wanted_, std::greater(), [&](const Wanted& w) {
      return expected_quality(*w.component).at(1 / 16.0);
    });
    if (!options.fixed) return;
    Component& fixed = components_.back();
    start_.parts = {{&fixed, fixed.given_pose(), expected_quality(fixed)}};
    refine(start_,
           std::max(data.resolution_for(start_.parts[0].quality, 2000), fixed.finest_resolution()),
           Refined::qualities);
  }

  Assembly run() {
    State state = start_;
    while (add_clear_copy(state)) {
    }
    if (state.summary.copies.empty()) state = follow_doubtful();
    while (state.summary.z >= kClearZ && add_asked_copy(state)) {
    }
    return finish(std::move(state));
  }

 private:
  // Those whose number is not given share the room that the others leave, in their proportions.
  void count_copies() {
    double taken = options_.fixed ? components_.back().volume() : 0, each = 0;
    for (const Wanted& w : wanted_) {
      (w.source->copies ? taken : each) +=
          w.component->volume() * w.source->copies.value_or(w.source->multiple);
    }
    const auto sets = [&](double filling) {
      return std::clamp((filling * room_ - taken) / std::max(each, 1.0), 1.0, 1.0 * kMostCopies);
    };
    for (Wanted& w : wanted_) {
      w.most = w.source->copies.value_or(static_cast<int>(sets(kMostFilling) * w.source->multiple));
      w.likely = w.source->copies.value_or(std::min(
          w.most, static_cast<int>(std::lround(sets(kUsualFilling) * w.source->multiple))));
      contents_ += w.component->volume() * w.likely;
    }
    contents_ =
        std::max(contents_ + (options_.fixed ? components_.back().volume() : 0), 0.4 * room_);
  }

  ModelQuality expected_quality(const Component& component) const {
    return ModelQuality::of(0.9 * component.volume() / contents_, component.error());
  }

  double filling(const State& state) const {
    double volume = 0;
    for (const Part& part : state.parts) volume += part.component->volume();
    return volume / room_;
  }

  CopySearch search(const State& state, const Wanted& wanted, const Effort& effort) const {
    CopyRequest request{state.groups, state.parts, {wanted.component}};
    request.accelerator = options_.scattering.accelerator;
    // A placed copy has shown how good the model is.
    const auto known = std::ranges::find(state.parts, wanted.component, &Part::component);
    ModelQuality& quality = request.part.quality;
    quality = known != state.parts.end() && state.summary.z >= kClearZ
                  ? known->quality
                  : expected_quality(*wanted.component);
    quality.b += ModelQuality::of(1, effort.extra_error).b;
    quality.amplitude =
        std::min(quality.amplitude, std::sqrt(std::max(1 - state.summary.explained, 0.05)));
    request.orientations = effort.orientations;
    request.expected_gain = effort.expected_gain;
    const auto& pseudotranslation = data_.pseudotranslation;
    if (!pseudotranslation || wanted.most - state.count(wanted) < 2) {
      return search_copy(data_, request);
    }
    CopyRequest pair = request;
    pair.offsets.push_back(pseudotranslation->shift);
    CopySearch together = search_copy(data_, pair);
    if (together.z() >= kClearZ) return together;
    CopySearch alone = search_copy(data_, request);
    return alone.z() > together.z() ? alone : together;
  }

  void refine(State& state, double d_min, Refined what) const {
    for (const Part& part : state.parts) part.component->prepare(d_min);
    const Target target(data_, state.groups.front(), d_min);
    const size_t held = what == Refined::qualities ? 0 : start_.parts.size();
    const std::span<Part> parts(state.parts);
    refine_parts(parts.subspan(held), target, target.background_of(parts.first(held)), what);
    state.summary.explained = 0;

    for (const Part& part : parts) state.summary.explained += square(part.quality.at(kTellingS2));
  }

  State with(State state, const Wanted& wanted, const CopySearch& search,
             const Candidate& found) const {
    Assembly& summary = state.summary;
    // Beside a wrong copy, another at the pseudotranslation would stand out all the same.
    const bool is_evidence =
        summary.copies.empty() || !data_.pseudotranslation || found.parts.size() > 1;
    if (is_evidence && found.z > summary.z) {
      std::tie(summary.gain, summary.z, summary.null) =
          std::tuple(found.gain, found.z, search.null);
    }
    state.groups = {found.group};
    for (const Part& part : found.parts) {
      state.parts.push_back(part);
      summary.copies.push_back({wanted.source->name, {}, found.gain, found.z, found.clashing});
    }
    summary.d_min = std::min(summary.d_min, search.d_min);
    refine(state, search.d_min, summary.z >= kClearZ ? Refined::both : Refined::poses);
    return state;
  }

  // A false copy can stand out by lying where the rest of the crystal's contents are. Refinement
  // then takes its share of the scattering away again.
  bool has_faded(const State& state) const {
    const Part& last = state.parts.back();
    const Part& first = *std::ranges::find(state.parts, last.component, &Part::component);
    const double expected = &first == &last ? 0.5 * expected_quality(*last.component).at(kTellingS2)
                                            : first.quality.at(kTellingS2);
    return last.quality.at(kTellingS2) < 0.3 * expected;
  }

  bool is_worth_seeking(const State& state, const Wanted& wanted, bool is_brief) const {
    const int count = state.count(wanted);
    if (count >= wanted.most) return false;
    if (count == 0 || wanted.source->copies) return true;
    // Full, once half of one more copy would explain over all of the scattering.
    const double explained = state.summary.explained;
    const bool is_full = explained * (1 + 0.5 / static_cast<double>(state.parts.size())) > 1.02 ||
                         filling(state) + wanted.component->volume() / room_ > kMostFilling;
    return !is_full && (is_brief || (count < wanted.likely && explained < 0.55));
  }

  bool add_clear_copy(State& state) {
    const bool is_first = state.summary.copies.empty();
    for (const Effort* effort : {&kBrief, &kPoor, &kDeep}) {
      for (const Wanted& wanted : wanted_) {
        if (!is_worth_seeking(state, wanted, effort == &kBrief)) continue;
        CopySearch found = search(state, wanted, *effort);
        if (found.z() >= (is_first ? kClearZ : kLaterZ)) {
          State next = with(state, wanted, found, found.candidates.front());
          if (!is_first && has_faded(next)) continue;
          state = std::move(next);
          return true;
        }
        if (is_first && found.z() > doubtful_.z()) {
          std::tie(doubtful_, doubted_) = std::pair(std::move(found), &wanted);
        }
      }
    }
    return false;
  }

  // A right copy that does not stand out alone lets the next one do so.
  State follow_doubtful() {
    if (doubted_ == nullptr) return start_;
    for (size_t n = 0; n < std::min<size_t>(doubtful_.candidates.size(), 4); ++n) {
      const State first = with(start_, *doubted_, doubtful_, doubtful_.candidates[n]);
      const auto next =
          std::ranges::find_if(wanted_, [&](const Wanted& w) { return first.count(w) < w.likely; });
      if (next == wanted_.end()) break;
      const CopySearch found = search(first, *next, n == 0 ? kDeep : kBrief);
      if (found.z() < kClearZ) continue;
      State state = with(first, *next, found, found.candidates.front());
      while (state.summary.z >= kClearZ && add_clear_copy(state)) {
      }
      if (state.summary.z >= kClearZ) return state;
    }
    return with(start_, *doubted_, doubtful_, doubtful_.candidates.front());
  }

  // The user's word that a copy is there makes a lesser sign of it enough.
  bool add_asked_copy(State& state) {
    for (const Wanted& wanted : wanted_) {
      if (state.count(wanted) >= wanted.source->copies.value_or(1)) continue;
      const CopySearch found = search(state, wanted, kDeep);
      if (found.z() < 5) continue;
      state = with(std::move(state), wanted, found, found.candidates.front());
      return true;
    }
    return false;
  }

  void add_warnings(State& state) const {
    Assembly& summary = state.summary;
    for (const Wanted& wanted : wanted_) {
      const int count = state.count(wanted), asked = wanted.source->copies.value_or(1);
      if (count < asked) {
        summary.warnings.push_back(
            {"copies_missing", fmt::format("{} of {} copies of {} were found. Look for the rest in "
                                           "the maps, or refine and search again with --fixed.",
                                           count, asked, wanted.source->name)});
      } else if (count < wanted.likely && summary.explained < 0.4 && filling(state) < 0.3) {
        summary.warnings.push_back(
            {"copies_missing",
             fmt::format("With {} of {} the crystal would be {:.0f}% solvent, but no further copy "
                         "stands out. Look for more in the maps.",
                         count, wanted.source->name, 100 * (1 - filling(state)))});
      }
    }
  }

  Assembly finish(State state) const {
    if (state.summary.copies.empty()) return {};
    if (state.summary.z >= kClearZ) add_warnings(state);
    const UnitCell crystal(data_.crystal.cell(), state.groups.front());
    gather_parts(state.parts, start_.parts.size(), crystal);
    Assembly& assembly = state.summary;
    assembly.model = options_.fixed.value_or(Model());
    for (size_t n = 0; n < assembly.copies.size(); ++n) {
      const Part& part = state.parts[start_.parts.size() + n];
      assembly.model.append(part.component->model().moved(part.pose));
      assembly.copies[n].motion = part.pose * part.component->given_pose().inverse();
    }
    assembly.model.cell = crystal.cell();
    assembly.model.group = crystal.group();
    return std::move(assembly);
  }

  const SearchData& data_;
  const AssemblyOptions& options_;
  /// In cubic angstroms: the asymmetric unit, and all the molecules that it is taken to hold.
  double room_, contents_ = 0;
  std::deque<Component> components_;
  std::vector<Wanted> wanted_;
  State start_;
  /// The best of the searches for a first copy, while none is clear.
  CopySearch doubtful_;
  const Wanted* doubted_ = nullptr;
};

}  // namespace

Assembly assemble(std::span<const SearchModel> models, const SearchData& data,
                  const AssemblyOptions& options) {
  return Assembler(models, data, options).run();
}

}  // namespace harker
