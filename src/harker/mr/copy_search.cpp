#include "harker/mr/copy_search.h"

#include <deque>

#include "harker/core/random.h"
#include "harker/mr/packing.h"
#include "harker/mr/refine_copies.h"
#include "harker/mr/rotation_function.h"
#include "harker/mr/rotation_search.h"
#include "harker/mr/translation_search.h"

namespace harker {
namespace {

// The random orientations behind the TFZ; they give its standard deviation to about 15%.
constexpr size_t kNullSize = 24;
// These bound the work: the translations kept for an orientation, and for each batch of
// orientations the placements that are tested for packing and that are refined.
constexpr size_t kPeaksPerOrientation = 4, kPackedPerBatch = 60, kRefinedPerBatch = 6;
// At this TFZ a placement is certainly right, and no more orientations are tried.
constexpr double kCertainTfz = 12;
// The fraction of residues that may clash, since a model's loops differ from the crystal's. Before
// refinement more may, and so may more of a first copy that reaches kCertainTfz.
constexpr double kMaxClashes = 0.1, kMaxClashesUnrefined = 1.5 * kMaxClashes,
                 kMaxClashesIfCertain = 0.35;

double search_resolution(const SearchData& data, const CopyRequest& request) {
  // Whatever the eLLG says, a search reaches this resolution and this many reflections, so that a
  // good model is still located precisely.
  constexpr double kCoarsestDMin = 6;
  constexpr size_t kMinReflections = 800;
  const size_t operations = data.crystal.operations().size();
  SigmaACurve sigma_a = request.copy.sigma_a;
  sigma_a.scale *= std::sqrt(static_cast<double>(request.offsets.size()));
  // The rotation function's LLG is about the full one over the number of symmetry operations, so
  // high symmetry needs a higher eLLG.
  const double ellg = request.target_ellg * std::max(1.0, static_cast<double>(operations) / 6);
  const auto d_of_reflection = [&](size_t count) {
    return 1 / std::sqrt(data.rows[std::min(count, data.rows.size()) - 1].s2);
  };
  double d_min = std::min(
      {data.d_min_for_ellg(sigma_a, ellg), d_of_reflection(kMinReflections), kCoarsestDMin});
  d_min = std::max({d_min, d_of_reflection(request.max_mates / operations),
                    request.copy.component->finest_resolution});
  for (const ModelCopy& copy : request.placed) {
    d_min = std::max(d_min, copy.component->finest_resolution);
  }
  if (d_min > d_of_reflection(SearchData::kMinReflections)) {
    throw NoResult("model_too_large",
                   "The model is too large to search with at the resolution of these data.");
  }
  return d_min;
}

// The likelihood and the translation function in one candidate space group.
struct GroupSearch {
  GroupSearch(const SearchData& data, const SpaceGroup& group, double d_min,
              const CopyRequest& request, TranslationSearch::Grids& grids)
      : target(data, group, d_min),
        fixed(target.partial_structure(request.placed)),
        fixed_llg(target.llg_of(fixed)),
        moving(target, fixed, request.copy, request.offsets),
        translations(moving, grids) {}

  CopyCandidate refined(const Operation& pose) const {
    CopyCandidate candidate{target.crystal().group(), moving.copies_at(pose)};
    candidate.llg = refine_copies(candidate.copies, target, fixed, Refined::poses) - fixed_llg;
    return candidate;
  }

  LikelihoodTarget target;
  PartialStructure fixed;
  double fixed_llg;
  MovingModel moving;
  TranslationSearch translations;
};

class CopySearcher {
 public:
  CopySearcher(const SearchData& data, const CopyRequest& request)
      : request_(request), result_{.d_min = search_resolution(data, request)} {
    request.copy.component->prepare(result_.d_min);
    for (const ModelCopy& copy : request.placed) copy.component->prepare(result_.d_min);
    for (const SpaceGroup& group : request.groups) {
      groups_.emplace_back(data, group, result_.d_min, request, grids_);
    }
  }

  CopySearch run() {
    const std::vector<Mat3> orientations =
        search_rotations(groups_.front().moving, request_.orientations, request_.accelerator);
    const auto first = [&](size_t count) {
      return std::span(orientations).first(std::min(count, orientations.size()));
    };
    // The batches grow fivefold, so that an easy case ends after the first four orientations.
    for (size_t begin = 0, end = 4; begin < orientations.size() && result_.tfz() < kCertainTfz;
         begin = std::exchange(end, 5 * end)) {
      try_orientations(first(end).subspan(begin));
      if (begin == 0) score_null(first(8));
      rank();
    }
    const size_t listed = request_.placed.empty() ? kMaxCandidates : 1;
    parallel_for(std::min(result_.candidates.size(), listed),
                 [&](size_t n) { set_translation_z(result_.candidates[n]); });
    return std::move(result_);
  }

 private:
  struct Trial {
    ScoredPose peak;
    size_t group = 0, orientation = 0;
  };

  double clashes_of(const GroupSearch& in, std::span<const ModelCopy> copies) const {
    return clash_fraction(request_.placed, copies, in.target.crystal());
  }

  // The best trials that pass the packing test, one for each orientation and group. For a first
  // copy the very best stays too if it nearly passes, since it may yet reach kCertainTfz.
  std::vector<Trial> packed(std::vector<Trial> trials) const {
    std::ranges::stable_sort(trials, std::greater(), [](const Trial& t) { return t.peak.llg; });
    std::vector<Trial> kept;
    std::vector<double> fractions;
    size_t checks = 0;
    for (size_t n = 0; n < trials.size(); ++n) {
      const Trial& trial = trials[n];
      if (std::ranges::any_of(kept, [&](const Trial& t) {
            return t.group == trial.group && t.orientation == trial.orientation;
          })) {
        continue;
      }
      if (n >= fractions.size()) {
        // The further the test has had to go, the more trials it takes at once.
        fractions.resize(std::min(2 * n + kRefinedPerBatch, trials.size()));
        parallel_for(fractions.size() - n, [&](size_t ahead) {
          const Trial& t = trials[n + ahead];
          const GroupSearch& in = groups_[t.group];
          fractions[n + ahead] = clashes_of(in, in.moving.copies_at(t.peak.pose));
        });
      }
      const double clashes = fractions[n];
      if (clashes <= kMaxClashesUnrefined) kept.push_back(trial);
      if (clashes > kMaxClashesUnrefined && clashes <= kMaxClashesIfCertain && checks == 0 &&
          request_.placed.empty()) {
        kept.push_back({trial.peak, trial.group, SIZE_MAX});
      }
      if (kept.size() == kRefinedPerBatch || ++checks == kPackedPerBatch) break;
    }
    return kept;
  }

  void try_orientations(std::span<const Mat3> orientations) {
    const std::vector<Trial> trials = packed(
        ordered_collect<Trial>(orientations.size() * groups_.size(), 1, [&](auto& found, size_t n) {
          const size_t group = n / orientations.size(), orientation = n % orientations.size();
          for (const ScoredPose& peak : groups_[group].translations.best_positions(
                   orientations[orientation], kPeaksPerOrientation)) {
            found.push_back({peak, group, orientation});
          }
        }));
    const size_t first = all_.size();
    all_.resize(first + trials.size());
    parallel_for(trials.size(), [&](size_t n) {
      const GroupSearch& in = groups_[trials[n].group];
      CopyCandidate& candidate = all_[first + n] = in.refined(trials[n].peak.pose);
      candidate.clash_fraction = clashes_of(in, candidate.copies);
    });
  }

  // The random orientations avoid the likeliest ones, to keep the solution out of its own null.
  void score_null(std::span<const Mat3> likely) {
    result_.null.scores.resize(kNullSize);
    parallel_for(kNullSize, [&](size_t n) {
      const GroupSearch& in = groups_[n % groups_.size()];
      Random random(2, n);
      Mat3 orientation = random.orientation();
      const auto is_near = [&](const Mat3& other) {
        return are_same_orientation(orientation, other, in.target.crystal().operations(),
                                    2.5 * angular_tolerance(in.moving));
      };
      for (int attempt = 0; attempt < 20 && std::ranges::any_of(likely, is_near); ++attempt) {
        orientation = random.orientation();
      }
      result_.null.scores[n] =
          in.refined(in.translations.best_positions(orientation, kPeaksPerOrientation).front().pose)
              .llg;
    });
  }

  void set_translation_z(CopyCandidate& candidate) const {
    constexpr int kPositions = 64;
    const GroupSearch& in = *std::ranges::find(
        groups_, candidate.group, [](const GroupSearch& g) { return g.target.crystal().group(); });
    if (in.target.operations() == 1 && request_.placed.empty()) return;
    const Operation& pose = candidate.copies.front().pose;
    const MovingModel::Terms terms = in.moving.terms(pose.rotation);
    NullScores null{std::vector<double>(kPositions)};
    parallel_for(kPositions, [&](size_t n) {
      Random random(3, n);
      const Vec3 place{random.uniform(), random.uniform(), random.uniform()};
      null.scores[n] = in.moving.translation_llg(terms, in.target.crystal().axes() * place);
    });
    candidate.translation_z = null.z_of(in.moving.translation_llg(terms, pose.translation));
  }

  void rank() {
    std::ranges::stable_sort(all_, std::greater(), &CopyCandidate::llg);
    result_.candidates.clear();
    for (CopyCandidate& candidate : all_) {
      candidate.tfz = result_.null.z_of(candidate.llg);
      if (candidate.clash_fraction > (candidate.tfz >= kCertainTfz && request_.placed.empty()
                                          ? kMaxClashesIfCertain
                                          : kMaxClashes)) {
        continue;
      }
      const auto is_alike = [&](const CopyCandidate& other) {
        return other.group == candidate.group &&
               are_same_orientation(other.copies[0].pose.rotation,
                                    candidate.copies[0].pose.rotation,
                                    groups_.front().target.crystal().operations(),
                                    angular_tolerance(groups_.front().moving));
      };
      if (std::ranges::none_of(result_.candidates, is_alike)) {
        result_.candidates.push_back(candidate);
      }
    }
  }

  const CopyRequest& request_;
  CopySearch result_;
  TranslationSearch::Grids grids_;
  std::deque<GroupSearch> groups_;
  std::vector<CopyCandidate> all_;
};

}  // namespace

CopySearch search_copy(const SearchData& data, const CopyRequest& request) {
  return CopySearcher(data, request).run();
}

}  // namespace harker
