#include "harker/index/blank_frames.h"

#include <algorithm>
#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"
#include "harker/index/assign.h"
#include "harker/predict/predict.h"

namespace harker {
namespace {

// A random spot has an index residual under this less than once in a hundred.
constexpr double kOwnSpot = 0.13;
// A reflection with this I/sigma counts as seen.
constexpr double kSeenSigmas = 5;
// Reflections count down to this quantile of the seen ones' d, since further out few are seen.
constexpr double kDMinQuantile = 0.4;
// A frame is blank if it shows under this fraction of the usual rate of seen to predicted spots.
constexpr double kBlankRate = 0.04;
// The frames beside a blank run must lead one to expect this many spots on it, plus four times
// those that it shows. Poisson noise cannot explain such a gap.
constexpr double kMinMissing = 25;

struct Tally {
  double seen = 0, predicted = 0;
  Tally operator+(const Tally& t) const { return {seen + t.seen, predicted + t.predicted}; }
  double rate() const { return seen / std::max(predicted, 1.0); }
};

// Adds one to the tally of the frame that holds z, if the scan has it.
void count_at(double z, double Tally::* member, const Scan& scan, std::vector<Tally>& tallies) {
  const int number = static_cast<int>(std::floor(z)) + 1;
  if (scan.frames.contains(number)) ++(tallies[number - scan.frames.first].*member);
}

std::vector<Tally> tally_spots(const Experiment& experiment, const std::vector<Spot>& spots) {
  const std::vector<Assignment> assigned = assign_spots(experiment, spots);
  std::vector<Tally> tallies(experiment.scan.frames.count());
  std::vector<double> spacings;
  for (size_t i = 0; i < assigned.size(); ++i) {
    if (assigned[i].lattice != 0 || assigned[i].residual > kOwnSpot) continue;
    count_at(spots[i].z, &Tally::seen, experiment.scan, tallies);
    spacings.push_back(1 / (experiment.indexed_crystal().basis * assigned[i].hkl.real()).length());
  }
  if (spacings.empty()) return tallies;
  const double d_min = quantile(spacings, kDMinQuantile);
  for (const Prediction& p : predict_reflections(experiment, {.d_min = d_min})) {
    count_at(p.z, &Tally::predicted, experiment.scan, tallies);
  }
  return tallies;
}

std::vector<Tally> tally_reflections(const Scan& scan, const std::vector<Reflection>& reflections) {
  std::vector<double> spacings;
  for (const size_t i : spread_indices(reflections.size(), 10000)) {
    const Reflection& r = reflections[i];
    if (r.is_stronger_than(kSeenSigmas)) spacings.push_back(r.predicted.d);
  }
  const double d_min = quantile(spacings, kDMinQuantile);
  std::vector<Tally> tallies(scan.frames.count());
  for (const Reflection* r :
       ordered_collect<const Reflection*>(reflections.size(), 8192, [&](auto& found, size_t i) {
         if (reflections[i].predicted.d >= d_min) found.push_back(&reflections[i]);
       })) {
    count_at(r->predicted.z, &Tally::predicted, scan, tallies);
    if (!r->is_stronger_than(kSeenSigmas)) continue;
    count_at(r->predicted.z + r->offset[2], &Tally::seen, scan, tallies);
  }
  return tallies;
}

// Sums the frames from `from` on, in the direction of `step`, until enough spots are predicted.
Tally beside(const std::vector<Tally>& tallies, int from, int step, double enough) {
  Tally sum;
  for (int i = from; i >= 0 && i < std::ssize(tallies) && sum.predicted < enough; i += step) {
    sum = sum + tallies[i];
  }
  return sum;
}

// The rate in the sweep's better parts. It is a high quantile, since most of a sweep may be blank.
double usual_rate(const std::vector<Tally>& tallies) {
  constexpr double kQuantile = 0.85, kMinPredicted = 100;
  std::vector<double> rates;
  for (const size_t i : spread_indices(tallies.size(), 100)) {
    const Tally some = beside(tallies, static_cast<int>(i), 1, kMinPredicted);
    if (some.predicted >= kMinPredicted) rates.push_back(some.rate());
  }
  return rates.empty() ? 0 : quantile(rates, kQuantile);
}

}  // namespace

std::vector<FrameRange> find_blank_frames(const Sweep& sweep, const SweepFrames& frames) {
  const Scan& scan = sweep.experiment.scan;
  std::vector<Tally> tallies = sweep.wedges.empty() ? tally_spots(sweep.experiment, sweep.spots)
                                                    : tally_reflections(scan, sweep.reflections);
  const int count = scan.frames.count(), first_number = scan.frames.first;
  for (int i = 0; i < count; ++i) {
    if (frames.is_lost(first_number + i)) tallies[i] = {};
  }
  const double usual = usual_rate(tallies);
  const auto shortfall = [&](int i) {
    return kBlankRate * usual * tallies[i].predicted - tallies[i].seen;
  };
  std::vector<FrameRange> blank;
  for (int first = 0; first < count; ++first) {
    if (shortfall(first) <= 0) continue;
    // The run ends where its summed shortfall peaks. The search stops ten spots below the peak.
    int last = first;
    double sum = 0, peak = 0;
    for (int i = first; i < count && sum > std::max(peak - 10, 0.0) - 1e-9; ++i) {
      sum += shortfall(i);
      if (sum > peak) std::tie(peak, last) = std::pair(sum, i);
    }
    const Tally run = std::accumulate(tallies.begin() + first, tallies.begin() + last + 1, Tally());
    const double enough = 4 * kMinMissing / usual;
    const double rate =
        (beside(tallies, first - 1, -1, enough) + beside(tallies, last + 1, 1, enough)).rate();
    if (rate * run.predicted > kMinMissing + 4 * run.seen) {
      blank.push_back({first_number + first, first_number + last});
    }
    first = last;
  }
  return blank;
}

}  // namespace harker
