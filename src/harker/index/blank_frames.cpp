#include "harker/index/blank_frames.h"

#include <algorithm>
#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/assign.h"
#include "harker/predict/predict.h"

namespace harker {
namespace {

// Under one stray in a hundred lies this near to the lattice.
constexpr double kOwnSpot = 0.13;
// Spots seen over spots predicted, against the sweep's better parts: a frame under this is blank.
constexpr double kBlankRate = 0.04;
constexpr double kLeastExpected = 25;
constexpr double kSeenSigmas = 5;

struct Tally {
  double seen = 0, predicted = 0;
  Tally operator+(const Tally& t) const { return {seen + t.seen, predicted + t.predicted}; }
  double rate() const { return seen / std::max(predicted, 1.0); }
};

class FrameTallies {
 public:
  FrameTallies(const Sweep& sweep, const SweepFrames& frames)
      : range_(sweep.experiment.scan.frames), tallies_(range_.count()) {
    sweep.wedges.empty() ? count_spots(sweep) : count_reflections(sweep.reflections);
    for (int number = range_.first; number <= range_.last; ++number) {
      if (frames.is_lost(number)) tallies_[number - range_.first] = {};
    }
  }
  std::vector<Tally> take() { return std::move(tallies_); }

 private:
  void count(double z, double Tally::* member) {
    const int number = static_cast<int>(std::floor(z)) + 1;
    if (range_.contains(number)) ++(tallies_[number - range_.first].*member);
  }

  void count_spots(const Sweep& sweep) {
    const Experiment& experiment = sweep.experiment;
    const std::vector<Assignment> assigned = assign_spots(experiment, sweep.spots);
    std::vector<double> spacings;
    for (size_t i = 0; i < assigned.size(); ++i) {
      if (assigned[i].lattice != 0 || assigned[i].miss > kOwnSpot) continue;
      count(sweep.spots[i].z, &Tally::seen);
      spacings.push_back(1 /
                         (experiment.indexed_crystal().basis * assigned[i].hkl.real()).length());
    }
    if (spacings.empty()) return;
    for (const Prediction& p :
         predict_reflections(experiment, {.d_min = quantile(spacings, 0.4)})) {
      count(p.z, &Tally::predicted);
    }
  }

  void count_reflections(const std::vector<Reflection>& reflections) {
    std::vector<double> spacings;
    for (const size_t i : spread_indices(reflections.size(), 10000)) {
      if (reflections[i].is_stronger_than(kSeenSigmas)) {
        spacings.push_back(reflections[i].predicted.d);
      }
    }
    const double d_min = quantile(spacings, 0.4);
    for (const Reflection* r :
         ordered_collect<const Reflection*>(reflections.size(), 8192, [&](auto& found, size_t i) {
           if (reflections[i].predicted.d >= d_min) found.push_back(&reflections[i]);
         })) {
      count(r->predicted.z, &Tally::predicted);
      if (r->is_stronger_than(kSeenSigmas)) count(r->predicted.z + r->offset[2], &Tally::seen);
    }
  }

  FrameRange range_;
  std::vector<Tally> tallies_;
};

// Of the frames from `from` on in this direction, until they are enough to have a rate.
Tally beside(const std::vector<Tally>& tallies, int from, int step, double enough) {
  Tally sum;
  for (int i = from; i >= 0 && i < std::ssize(tallies) && sum.predicted < enough; i += step) {
    sum = sum + tallies[i];
  }
  return sum;
}

double usual_rate(const std::vector<Tally>& tallies) {
  std::vector<double> rates;
  for (const size_t i : spread_indices(tallies.size(), 100)) {
    if (const Tally some = beside(tallies, static_cast<int>(i), 1, 100); some.predicted >= 100) {
      rates.push_back(some.rate());
    }
  }
  return rates.empty() ? 0 : quantile(rates, 0.85);
}

}  // namespace

std::vector<FrameRange> find_blank_frames(const Sweep& sweep, const SweepFrames& frames) {
  const std::vector<Tally> tallies = FrameTallies(sweep, frames).take();
  const double usual = usual_rate(tallies);
  const int count = static_cast<int>(tallies.size()),
            first_number = sweep.experiment.scan.frames.first;
  const auto shortfall = [&](int i) {
    return kBlankRate * usual * tallies[i].predicted - tallies[i].seen;
  };
  std::vector<FrameRange> blank;
  for (int first = 0; first < count; ++first) {
    if (shortfall(first) <= 0) continue;
    // The run that falls shortest in all.
    int last = first;
    double sum = 0, most = 0;
    for (int i = first; i < count && sum > std::max(most - 10, 0.0) - 1e-9; ++i) {
      sum += shortfall(i);
      if (sum > most) std::tie(most, last) = std::pair(sum, i);
    }
    const Tally run = std::accumulate(tallies.begin() + first, tallies.begin() + last + 1, Tally());
    const double enough = 4 * kLeastExpected / usual;
    const double rate =
        (beside(tallies, first - 1, -1, enough) + beside(tallies, last + 1, 1, enough)).rate();
    if (rate * run.predicted > kLeastExpected + 4 * run.seen) {
      blank.push_back({first_number + first, first_number + last});
    }
    first = last;
  }
  return blank;
}

}  // namespace harker
