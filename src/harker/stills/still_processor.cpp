#include "harker/stills/still_processor.h"

#include "harker/core/statistics.h"
#include "harker/stills/still_spots.h"

namespace harker {

StillProcessor::StillProcessor(const StillSet& set, int32_t set_number,
                               const Calibration& calibration, const StillOptions& options)
    : set_(set),
      set_number_(set_number),
      calibration_(calibration),
      options_(options),
      choice_(still_indexers(options)),
      predictor_(predictor_for(calibration.detector)) {
  if (calibration.lattice) indexer_.emplace(*calibration.lattice, choice_.indexers);
}

StillPredictor StillProcessor::predictor_for(const Detector& detector) const {
  return {detector, set_.experiment.beam, 1 / options_.spots.d_max.value_or(HUGE_VAL),
          1 / options_.spots.d_min.value_or(1e-3)};
}

// The calibration's spot size, scaled towards that of the crystal's own spots, and widened by their
// positional errors.
SpotSize StillProcessor::size_of(const FrameCrystal& crystal, std::span<const StillSpot> spots,
                                 const Vec3& s0) const {
  SpotSize size = calibration_.spot_size;
  // Three ratios of 1 steady the median of a few spots, and the limits keep out the absurd.
  constexpr double kMinRatio = 0.7, kMaxRatio = 4;
  std::array<std::vector<double>, 2> ratios{{{1, 1, 1}, {1, 1, 1}}};
  for (const SpotMatch& match : crystal.fit.matches) {
    const StillSpot& spot = spots[crystal.spots[match.spot].row];
    const auto sample = SizeSample::of(spot, calibration_.detector.panels[spot.panel], s0);
    if (!match.is_indexed || !sample) continue;
    const auto usual = size.at(sample->tan_squared);
    for (size_t i = 0; i < 2; ++i) ratios[i].push_back(sample->variances[i] / usual[i]);
  }
  for (size_t i = 0; i < 2; ++i) {
    const double ratio = std::clamp(median(std::move(ratios[i])), kMinRatio, kMaxRatio);
    size.constants[i] = size.constants[i] * ratio + square(crystal.fit.sigma_xy[i]);
    size.slopes[i] *= ratio;
  }
  return size;
}

uint32_t mark_of(const Frame& frame) {
  // Runs of neighbouring pixels cost few reads of memory. The hash is FNV-1a's, over whole pixels.
  constexpr size_t kRuns = 1024, kPixelsInRun = 32;
  uint32_t hash = 2166136261;
  for (size_t run = 0; run < kRuns; ++run) {
    const size_t first = run * frame.size() / kRuns;
    for (size_t at = first; at < std::min(first + kPixelsInRun, frame.size()); ++at) {
      hash = (hash ^ frame[at]) * 16777619;
    }
  }
  return std::max(hash, 1U);
}

IntegratedStills StillProcessor::process(int number) const {
  const auto workspace = pool_.borrow();
  IntegratedStills stills{.frames = 1, .frame_marks = {0}};
  try {
    set_.source->read(number, workspace->frame);
  } catch (const FrameFault& fault) {
    stills.unreadable = 1;
    stills.faults = {fault.what()};
    return stills;
  }
  stills.frame_marks = {mark_of(workspace->frame)};
  std::optional<Detector> moved;
  std::optional<StillPredictor> own_predictor;
  if (const Vec3 offset = set_.source->detector_offset(number); offset.length() > 0) {
    for (Panel& panel : moved.emplace(calibration_.detector).panels) panel.origin += offset;
    own_predictor = predictor_for(*moved);
  }
  const Detector& detector = moved ? *moved : calibration_.detector;
  const StillPredictor& predictor = own_predictor ? *own_predictor : predictor_;
  std::vector<StillSpot> spots =
      find_still_spots(workspace->frame, calibration_.mask, detector, set_.experiment.beam,
                       options_.spots, options_.min_spots);
  if (spots.empty()) return stills;
  const Vec3 s0 = set_.s0(number);
  Hit& hit = stills.hits.emplace_back(set_number_, number, 1 / s0.length());
  const std::vector<FrameCrystal> crystals =
      indexer_ ? indexer_->index(map_spots(spots, detector, s0), s0, options_.max_crystals)
               : std::vector<FrameCrystal>();
  if (!crystals.empty()) {
    hit.indexer = crystals.front().found_by->name();
    std::vector<PredictedCrystal> predicted;
    predicted.reserve(crystals.size());
    for (const FrameCrystal& c : crystals) {
      predicted.push_back({predictor.predict(c.basis, s0, c.rocking), size_of(c, spots, s0)});
    }
    auto observations = workspace->integrator.integrate(workspace->frame, calibration_.mask,
                                                        detector, s0, predicted, spots);
    for (size_t n = 0; n < crystals.size(); ++n) {
      const FrameCrystal& c = crystals[n];
      stills.crystals.push_back({set_number_, number, s0, c.basis, c.rocking,
                                 static_cast<int32_t>(c.fit.indexed()), c.fit.rmsd(),
                                 std::move(observations[n])});
    }
  }
  hit.spots = std::move(spots);
  return stills;
}

}  // namespace harker
