#include "harker/integrate/joint_fit.h"

#include "harker/integrate/intensity.h"
#include "harker/integrate/joint_frames.h"
#include "harker/integrate/joint_slice.h"
#include "harker/integrate/joint_system.h"
#include "harker/integrate/peak_sums.h"

namespace harker {
namespace {

// Two spots that raise each other's variance more than this are under 0.8 standard deviations
// apart, which errors of the geometry alone can give. Summation allows for next to no overlap.
constexpr double kMaxInflation = 4, kMaxInflationToSum = 1.1;
// An error in the positions of overlapping spots moves intensity from one to the other: this
// fraction of it times sqrt(inflation - 1), for a tenth of the spots' width.
constexpr double kSeparationError = 0.07;
// A reflection with fewer background pixels has them made up from the sweep's pattern.
constexpr int kWantedBackgroundPixels = 30;
// The domains' fractions are linear between nodes this far apart. A strong reflection says no more
// about them than one with this relative error, and a node moves little on less information.
constexpr double kFractionSpacing = radians(30), kFractionError = 0.1, kFractionPrior = 500;

// The sums over a reflection's slices.
struct Totals {
  SliceSums sums;
  // Of partiality times fraction; of that times flux; and of the signal times dz.
  float recorded = 0, exposed = 0, moment_z = 0;

  void operator+=(const Totals& other) {
    sums += other.sums;
    recorded += other.recorded;
    exposed += other.exposed;
    moment_z += other.moment_z;
  }
};

struct Gathered {
  Totals totals;
  BackgroundSum background;
  Box box;
  bool is_overloaded = false;
};

class JointFit {
 public:
  JointFit(const IntegrationInput& input, const std::vector<std::vector<Reflection>>& lattices)
      : input_(input),
        range_(input.experiment.scan.frames),
        sources_(input, lattices),
        frames_(input, sources_.sources),
        nodes_(static_cast<size_t>(input.experiment.scan.span() / kFractionSpacing) + 2),
        gathered_(sources_.unknowns),
        estimates_(sources_.unknowns),
        solutions_(sources_.unknowns) {
    for (const double fraction : sources_.fractions) fractions_.emplace_back(nodes_, fraction);
  }

  FrameConditions run(const Progress& progress) {
    survey(stage_of(progress, 0, 0.5));
    // The first cycle's weights come from plain sums, in which overlaps count twice.
    const int cycles = fractions_.size() + 1 > sources_.first_domains.size() ? 3 : 2;
    for (int n = 0; n < cycles; ++n) {
      cycle(n, n + 1 == cycles,
            stage_of(progress, 0.5 + 0.5 * n / cycles, 0.5 + 0.5 * (n + 1) / cycles));
    }
    return conditions_;
  }

  void fill_in(size_t unknown, Reflection& r) const;
  // The reflection with its partner's intensity added, if it failed for coinciding with one of the
  // unknowns in this range.
  std::optional<Reflection> composite(size_t unknown, Reflection r, size_t begin, size_t end) const;
  const std::vector<std::vector<double>>& fractions() const { return fractions_; }

 private:
  // What the first reading keeps of a slice.
  struct Outline {
    JointFrame::Owner owner;
    Rectangle peak, area;
    BackgroundSum background;
    PeakSums sums;
    bool is_overloaded = false;
  };
  // The sums for a change of a domain's fraction.
  struct FractionSums {
    double score = 0, information = 0;
  };
  // One frame's part in a cycle.
  struct Weighed {
    std::vector<std::pair<uint32_t, Totals>> parts;
    std::vector<JointSystem::Coupling> couplings;
    std::vector<FractionSums> fractions;
  };
  // All that a slice needs of its reflection, kept small for the cache's sake.
  struct CurrentEstimate {
    float intensity = 0, level = 0;
  };

  const Panel& panel_of(const JointFrame::Owner& owner) const {
    return input_.experiment.detector.panels[owner.panel];
  }
  // The node before a frame, and the weight of the node after it.
  std::pair<size_t, double> node_at(int number) const {
    const double position =
        (number - range_.first + 0.5) / range_.count() * static_cast<double>(nodes_ - 1);
    return {static_cast<size_t>(position), position - std::floor(position)};
  }
  double fraction_on(int number, const JointFrame::Owner& owner, const ShoeboxSlice& slice) const {
    if (conditions_.loses(number, panel_of(owner), slice)) return 0;
    const auto [node, weight] = node_at(number);
    return std::lerp(fractions_[owner.domain][node], fractions_[owner.domain][node + 1], weight);
  }
  template <class Work, class Finish>
  void for_each_frame(const Work& work, const Finish& finish, const Progress& progress) const {
    parallel_stream(range_.count(), {}, work, [&](size_t i) {
      finish(i);
      if (progress) progress(static_cast<double>(i + 1) / range_.count());
    });
  }

  void survey(const Progress& progress);
  Weighed weigh(int number, bool drops_outliers);
  void cycle(int count, bool is_last, const Progress& progress);
  void update_fractions(const std::vector<std::vector<FractionSums>>& sums);

  const IntegrationInput& input_;
  FrameRange range_;
  JointSources sources_;
  JointFrames frames_;
  FrameConditions conditions_;
  size_t nodes_;
  std::vector<std::vector<double>> fractions_;
  std::vector<Gathered> gathered_;
  std::vector<CurrentEstimate> estimates_;
  std::vector<JointSystem::Solution> solutions_;
};

// Finds the frames' conditions, each reflection's background, and its intensity by summation.
void JointFit::survey(const Progress& progress) {
  auto tiles = BackgroundTiles::for_shoeboxes(input_.mask.width(), input_.mask.height(), range_);
  std::vector<std::vector<Outline>> outlines(range_.count());
  const auto read = [&](size_t i) {
    const int number = range_.first + static_cast<int>(i);
    const auto frame = frames_.get(number, true);
    outlines[i].reserve(frame->slices.size());
    for (size_t n = 0; n < frame->slices.size(); ++n) {
      const ShoeboxSlice& slice = frame->slices[n];
      if (slice.size() == 0) continue;
      tiles.add(number, panel_of(frame->owners[n]), slice);
      outlines[i].push_back({frame->owners[n], slice.peak, slice.area, slice.background,
                             sum_peak({&slice, 1}), slice.is_overloaded});
    }
  };
  for_each_frame(read, [](size_t) {}, progress);
  const BackgroundFit fit(tiles);
  conditions_ = assess_frames(input_.experiment, input_.frames, input_.mask, tiles, fit);

  std::vector<double> usual(gathered_.size());
  for (int number = range_.first; number <= range_.last; ++number) {
    const auto flux = static_cast<float>(conditions_.flux_on(number));
    for (const Outline& outline : std::exchange(outlines[number - range_.first], {})) {
      const ShoeboxSlice slice{.peak = outline.peak, .area = outline.area};
      const auto fraction = static_cast<float>(fraction_on(number, outline.owner, slice));
      if (fraction == 0) continue;
      Gathered& own = gathered_[outline.owner.unknown];
      own.background += outline.background.at_flux(flux);
      own.is_overloaded = own.is_overloaded || outline.is_overloaded;
      own.box = own.box.z1 > own.box.z0 ? Box{own.box.area.joined(slice.area), own.box.z0, number}
                                        : Box{slice.area, number - 1, number};
      own.totals.sums.signal += outline.sums.counts;
      own.totals.sums.under += outline.sums.ring_background * flux;
      own.totals.sums.profile += outline.sums.profile * flux * fraction;
      if (own.background.count >= kWantedBackgroundPixels) continue;
      usual[outline.owner.unknown] = fit.pattern[tiles.tile_of(panel_of(outline.owner), slice)] *
                                     fit.level[number - range_.first] / flux;
    }
  }
  parallel_each(gathered_.size(), 4096, [&](size_t i) {
    Gathered& own = gathered_[i];
    const int missing = kWantedBackgroundPixels - own.background.count;
    if (missing > 0 && usual[i] > 0) own.background += {usual[i] * missing, missing};
    const auto level = static_cast<float>(own.background.mean());
    const SliceSums& sums = own.totals.sums;
    // Of a mere tail, the sum is mostly the neighbours'.
    estimates_[i] = {(sums.signal - level * sums.under) / std::max(sums.profile, 0.5F), level};
  });
}

JointFit::Weighed JointFit::weigh(int number, bool drops_outliers) {
  const auto frame = frames_.get(number, false);
  const auto flux = static_cast<float>(conditions_.flux_on(number));
  std::vector<WeightedSlice> slices;
  slices.reserve(frame->slices.size());
  for (size_t n = 0; n < frame->slices.size(); ++n) {
    const JointFrame::Owner& owner = frame->owners[n];
    slices.push_back({&frame->slices[n],
                      flux * static_cast<float>(fraction_on(number, owner, frame->slices[n])),
                      estimates_[owner.unknown].intensity, flux * estimates_[owner.unknown].level,
                      owner.unknown});
  }
  Weighed result{.fractions = std::vector<FractionSums>(fractions_.size())};
  result.parts.reserve(slices.size());
  SliceWeigher weigher;
  std::vector<const WeightedSlice*> neighbors;
  for (size_t n = 0; n < slices.size(); ++n) {
    const WeightedSlice& own = slices[n];
    const ShoeboxSlice& slice = *own.slice;
    if (own.gain == 0) continue;
    neighbors.clear();
    for (const uint32_t other : frame->neighbors_of(n)) neighbors.push_back(&slices[other]);
    SliceSums sums = slice.size() > 0 ? weigher.weigh(own, neighbors, drops_outliers) : SliceSums();
    for (const WeightedSlice* other : neighbors) {
      const float value = other->unknown == own.unknown ? 0 : weigher.coupling(own, *other);
      if (value > 0) result.couplings.push_back({own.unknown, other->unknown, value});
    }
    const JointFrame::Owner& owner = frame->owners[n];
    const double intensity = std::max(own.intensity, 0.0F),
                 weight = intensity / (1 + square(kFractionError) * intensity);
    result.fractions[owner.domain].score += weight * sums.residual;
    result.fractions[owner.domain].information += weight * intensity * sums.own;
    sums.background *= flux;
    sums.under *= flux;
    sums.moment_x += sums.signal * (static_cast<float>(slice.peak.x0) - owner.x);
    sums.moment_y += sums.signal * (static_cast<float>(slice.peak.y0) - owner.y);
    const float exposed = own.gain * static_cast<float>(slice.partiality);
    result.parts.emplace_back(own.unknown, Totals{sums, exposed / flux, exposed,
                                                  sums.signal * static_cast<float>(slice.dz)});
  }
  return result;
}

void JointFit::cycle(int count, bool is_last, const Progress& progress) {
  for (Gathered& own : gathered_) own.totals = {};
  JointSystem system;
  std::vector<Weighed> open(range_.count());
  std::vector fraction_sums(fractions_.size(), std::vector<FractionSums>(nodes_));
  const auto gather = [&](size_t i) {
    const Weighed weighed = std::exchange(open[i], {});
    for (size_t n = 0; n < weighed.parts.size(); ++n) {
      __builtin_prefetch(
          &gathered_[weighed.parts[std::min(n + 8, weighed.parts.size() - 1)].first].totals, 1);
      gathered_[weighed.parts[n].first].totals += weighed.parts[n].second;
    }
    const auto [node, later] = node_at(range_.first + static_cast<int>(i));
    for (size_t k = 0; k < fraction_sums.size(); ++k) {
      for (const auto& [at, part] : {std::pair(node, 1 - later), std::pair(node + 1, later)}) {
        fraction_sums[k][at].score += part * weighed.fractions[k].score;
        fraction_sums[k][at].information += part * weighed.fractions[k].information;
      }
    }
    system.couplings.insert(system.couplings.end(), weighed.couplings.begin(),
                            weighed.couplings.end());
  };
  for_each_frame([&](size_t i) { open[i] = weigh(range_.first + static_cast<int>(i), count > 0); },
                 gather, progress);
  for (const Gathered& own : gathered_) {
    system.diagonal.push_back(own.totals.sums.diagonal);
    system.right.push_back(own.totals.sums.right);
  }
  // A strong spot's weights favour it over a weak neighbour, which makes even coincident spots look
  // separable. The first cycle weights both alike, so its inflation is kept if it is the greater.
  std::vector<JointSystem::Solution> solutions = system.solve();
  for (size_t i = 0; i < solutions.size(); ++i) {
    solutions[i].inflation = std::max(solutions[i].inflation, solutions_[i].inflation);
  }
  solutions_ = std::move(solutions);
  if (is_last) return;
  for (size_t i = 0; i < solutions_.size(); ++i) {
    // Spots that cannot be separated may have drifted to huge and opposite values, but their sum
    // is sound.
    const auto [own, inflation, closest] = solutions_[i];
    estimates_[i].intensity = static_cast<float>(
        inflation > kMaxInflation ? (own + solutions_[closest].intensity) / 2 : own);
  }
  if (count > 0) update_fractions(fraction_sums);
}

void JointFit::update_fractions(const std::vector<std::vector<FractionSums>>& sums) {
  for (size_t lattice = 1; lattice < sources_.first_domains.size(); ++lattice) {
    const uint32_t first = sources_.first_domains[lattice - 1],
                   end = sources_.first_domains[lattice];
    for (size_t node = 0; node < nodes_; ++node) {
      double total = 0;
      for (uint32_t k = first; k < end; ++k) {
        total += fractions_[k][node] *=
            std::max(1 + sums[k][node].score / (sums[k][node].information + kFractionPrior), 0.1);
      }
      for (uint32_t k = first; k < end; ++k) fractions_[k][node] /= total;
    }
  }
}

void JointFit::fill_in(size_t unknown, Reflection& r) const {
  const Gathered& own = gathered_[unknown];
  const auto& [sums, recorded, exposed, moment_z] = own.totals;
  const double intensity = solutions_[unknown].intensity, inflation = solutions_[unknown].inflation;
  const double gain = input_.experiment.detector.panels[r.predicted.impact.panel].gain;
  const auto x = static_cast<int>(r.predicted.impact.pixels.x),
             y = static_cast<int>(r.predicted.impact.pixels.y);
  r.box = own.box.z1 > own.box.z0
              ? own.box
              : Box{{x, y, x + 1, y + 1}, r.predicted.frames.first - 1, r.predicted.frames.last};
  r.partiality = recorded;
  r.background = static_cast<float>(gain * own.background.mean());
  r.background_pixels = own.background.count;
  const double fraction = exposed > 0 ? sums.profile / exposed : 0;
  r.measured_fraction = static_cast<float>(fraction);
  if (own.is_overloaded) {
    r.failure = Failure::overloaded;
  } else if (fraction < kMinFractionToFit) {
    r.failure = Failure::too_little_measured;
  } else if (own.background.count < kMinBackgroundPixels) {
    r.failure = Failure::no_background;
  } else if (inflation > kMaxInflation) {
    r.failure = Failure::overlapped;
  }
  if (r.failure != Failure::none) return;
  r.flux = exposed / recorded;
  r.foreground_pixels = static_cast<int>(sums.pixels);
  const auto in_adu = [&](double counts, double variance) {
    return Estimate{static_cast<float>(gain * counts), static_cast<float>(square(gain) * variance)};
  };
  const double at_stake =
      square(intensity) +
      square(solutions_[solutions_[unknown].closest].intensity * (1 - 1 / inflation));
  const double fitted = inflation / sums.diagonal +
                        square(sums.background / sums.diagonal) * own.background.variance() +
                        square(kRingError * sums.ring / sums.diagonal) +
                        square(kSeparationError) * at_stake * (inflation - 1) +
                        square(kUnmeasuredError * std::max(1 - fraction, 0.0) * intensity);
  r.profile_fitted = in_adu(intensity * exposed, fitted * square(exposed));
  const double summed = sums.variance + square(sums.under) * own.background.variance() +
                        square(kRingError * sums.ring / sums.background * sums.under);
  if (fraction >= kMinFractionToSum && inflation < kMaxInflationToSum) {
    r.summed = in_adu(sums.signal / fraction, summed / square(fraction));
  }
  if (sums.signal > kMinIOverSigmaForCentroid * std::sqrt(summed)) {
    r.offset = {sums.moment_x / sums.signal, sums.moment_y / sums.signal, moment_z / sums.signal};
  }
}

std::optional<Reflection> JointFit::composite(size_t unknown, Reflection r, size_t begin,
                                              size_t end) const {
  const size_t partner = solutions_[unknown].closest;
  if (r.failure != Failure::overlapped || partner < begin || partner >= end ||
      solutions_[partner].closest != unknown || gathered_[partner].is_overloaded) {
    return std::nullopt;
  }
  const Totals& own = gathered_[unknown].totals;
  // The sum means nothing if the frames hold much more of one part than of the other.
  constexpr double kMaxMismatch = 0.05;
  if (std::abs(gathered_[partner].totals.sums.profile / own.sums.profile - 1) > kMaxMismatch) {
    return std::nullopt;
  }
  // It is by summation, with the partner's part put back as it was taken out.
  const BackgroundSum& background = gathered_[unknown].background;
  const double sum = own.sums.signal / own.sums.profile + estimates_[partner].intensity;
  const double variance = (std::abs(sum) * own.sums.profile + own.sums.under * background.mean() +
                           square(own.sums.under) * background.variance() + 1) /
                          square(own.sums.profile);
  const double unit =
      input_.experiment.detector.panels[r.predicted.impact.panel].gain * own.exposed;
  r.summed = {static_cast<float>(unit * sum), static_cast<float>(square(unit) * variance)};
  r.flux = own.exposed / own.recorded;
  r.failure = Failure::none;
  return r;
}

}  // namespace

void fit_jointly(const IntegrationInput& input, IntegratedFrames& result,
                 const Progress& progress) {
  JointFit fit(input, result.lattices);
  result.conditions = fit.run(progress);
  size_t first = 0;
  for (std::vector<Reflection>& reflections : result.lattices) {
    parallel_each(reflections.size(), 4096,
                  [&](size_t i) { fit.fill_in(first + i, reflections[i]); });
    first += reflections.size();
  }
  const std::vector<Reflection>& own = result.lattices.front();
  for (size_t i = 0; i < own.size(); ++i) {
    if (const auto both = fit.composite(i, own[i], own.size(), first)) {
      result.composites.push_back(*both);
    }
  }
  const auto domains = std::ssize(input.experiment.indexed_crystal().domains);
  result.domain_fractions.assign(fit.fractions().begin(), fit.fractions().begin() + domains);
}

}  // namespace harker
