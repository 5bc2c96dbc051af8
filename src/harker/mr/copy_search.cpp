#include "harker/mr/copy_search.h"

#include <deque>

#include "harker/core/random.h"
#include "harker/mr/packing.h"
#include "harker/mr/refine_parts.h"
#include "harker/mr/rotation_function.h"
#include "harker/mr/rotation_search.h"
#include "harker/mr/translation_search.h"

namespace harker {
namespace {

constexpr size_t kNullSize = 24, kPlacesPerTurn = 4, kRefinedPerBatch = 6, kPackedPerBatch = 60;
// The share of residues that may clash: as a rule, and in a first copy that is right beyond doubt.
constexpr double kMostClashing = 0.1, kMostClashingIfSure = 0.35, kSureZ = 12;

double resolution_for(const SearchData& data, const CopyRequest& request) {
  constexpr size_t kLeastRows = 800, kMostMates = 400'000;
  const size_t operations = data.crystal.operations().size();
  ModelQuality quality = request.part.quality;
  quality.amplitude *= std::sqrt(static_cast<double>(request.offsets.size()));
  // The rotation function sees one part in so many of the gain.
  const double gain = request.expected_gain * std::max(1.0, static_cast<double>(operations) / 6);
  const auto at_row = [&](size_t count) {
    return 1 / std::sqrt(data.rows[std::min(count, data.rows.size()) - 1].s2);
  };
  double d_min = std::min({data.resolution_for(quality, gain), at_row(kLeastRows), 6.0});
  d_min = std::max(
      {d_min, at_row(kMostMates / operations), request.part.component->finest_resolution()});
  for (const Part& part : request.placed) {
    d_min = std::max(d_min, part.component->finest_resolution());
  }
  if (d_min > at_row(30)) {
    throw NoResult("model_too_large",
                   "The model is too large to search with at the resolution of these data.");
  }
  return d_min;
}

struct InGroup {
  InGroup(const SearchData& data, const SpaceGroup& group, double d_min, const CopyRequest& request)
      : target(data, group, d_min),
        background(target.background_of(request.placed)),
        base(target.gain_of(background)),
        sought(target, background, request.part, request.offsets),
        translations(sought) {}

  Candidate refined(const Operation& pose) const {
    Candidate candidate{target.crystal().group(), sought.parts_at(pose)};
    candidate.gain = refine_parts(candidate.parts, target, background, Refined::poses) - base;
    return candidate;
  }

  Target target;
  Background background;
  double base;
  Sought sought;
  TranslationSearch translations;
};

class Searcher {
 public:
  Searcher(const SearchData& data, const CopyRequest& request)
      : request_(request), result_{.d_min = resolution_for(data, request)} {
    request.part.component->prepare(result_.d_min);
    for (const Part& part : request.placed) part.component->prepare(result_.d_min);
    for (const SpaceGroup& group : request.groups) {
      groups_.emplace_back(data, group, result_.d_min, request);
    }
  }

  CopySearch run() {
    const std::vector<Mat3> turns =
        search_rotations(groups_.front().sought, request_.orientations, request_.accelerator);
    const auto first = [&](size_t count) {
      return std::span(turns).first(std::min(count, turns.size()));
    };
    for (size_t begin = 0, end = 4; begin < turns.size() && result_.z() < kSureZ;
         begin = std::exchange(end, 5 * end)) {
      try_turns(first(end).subspan(begin));
      if (begin == 0) score_null(first(8));
      rank();
    }
    return std::move(result_);
  }

 private:
  struct Trial {
    ScoredPose place;
    size_t group = 0, turn = 0;
  };

  double clashing(const InGroup& in, std::span<const Part> parts) const {
    return clashing_share(request_.placed, parts, in.target.crystal());
  }

  // The best that pack, one for each orientation and group; and the very best, if it nearly does.
  std::vector<Trial> packed(std::vector<Trial> trials) const {
    std::ranges::stable_sort(trials, std::greater(), [](const Trial& t) { return t.place.gain; });
    std::vector<Trial> kept;
    size_t checks = 0;
    for (const Trial& trial : trials) {
      if (std::ranges::any_of(kept, [&](const Trial& t) {
            return t.group == trial.group && t.turn == trial.turn;
          })) {
        continue;
      }
      const InGroup& in = groups_[trial.group];
      const double share = clashing(in, in.sought.parts_at(trial.place.pose));
      if (share <= 1.5 * kMostClashing) kept.push_back(trial);
      if (share > 1.5 * kMostClashing && share <= kMostClashingIfSure && checks == 0 &&
          request_.placed.empty()) {
        kept.push_back({trial.place, trial.group, SIZE_MAX});
      }
      if (kept.size() == kRefinedPerBatch || ++checks == kPackedPerBatch) break;
    }
    return kept;
  }

  void try_turns(std::span<const Mat3> turns) {
    const std::vector<Trial> trials =
        packed(ordered_collect<Trial>(turns.size() * groups_.size(), 1, [&](auto& found, size_t n) {
          const size_t group = n / turns.size(), turn = n % turns.size();
          for (const ScoredPose& place :
               groups_[group].translations.best_places(turns[turn], kPlacesPerTurn)) {
            found.push_back({place, group, turn});
          }
        }));
    const size_t first = all_.size();
    all_.resize(first + trials.size());
    parallel_for(trials.size(), [&](size_t n) {
      const InGroup& in = groups_[trials[n].group];
      Candidate& candidate = all_[first + n] = in.refined(trials[n].place.pose);
      candidate.clashing = clashing(in, candidate.parts);
    });
  }

  void score_null(std::span<const Mat3> likely) {
    result_.null.scores.resize(kNullSize);
    parallel_for(kNullSize, [&](size_t n) {
      const InGroup& in = groups_[n % groups_.size()];
      Random random(2, n);
      Mat3 turn = random.orientation();
      const auto is_near = [&](const Mat3& other) {
        return are_alike(turn, other, in.target.crystal().operations(),
                         2.5 * angular_tolerance(in.sought));
      };
      for (int attempt = 0; attempt < 20 && std::ranges::any_of(likely, is_near); ++attempt) {
        turn = random.orientation();
      }
      result_.null.scores[n] =
          in.refined(in.translations.best_places(turn, kPlacesPerTurn).front().pose).gain;
    });
  }

  void rank() {
    std::ranges::stable_sort(all_, std::greater(), &Candidate::gain);
    result_.candidates.clear();
    for (Candidate& candidate : all_) {
      candidate.z = result_.null.z_of(candidate.gain);
      if (candidate.clashing > (candidate.z >= kSureZ && request_.placed.empty()
                                    ? kMostClashingIfSure
                                    : kMostClashing)) {
        continue;
      }
      const auto is_alike = [&](const Candidate& other) {
        return other.group == candidate.group &&
               are_alike(other.parts[0].pose.turn, candidate.parts[0].pose.turn,
                         groups_.front().target.crystal().operations(),
                         angular_tolerance(groups_.front().sought));
      };
      if (std::ranges::none_of(result_.candidates, is_alike)) {
        result_.candidates.push_back(candidate);
      }
    }
  }

  const CopyRequest& request_;
  CopySearch result_;
  std::deque<InGroup> groups_;
  std::vector<Candidate> all_;
};

}  // namespace

CopySearch search_copy(const SearchData& data, const CopyRequest& request) {
  return Searcher(data, request).run();
}

}  // namespace harker
