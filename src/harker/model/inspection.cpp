#include "harker/model/inspection.h"

namespace harker {

Inspected inspect(const Model& model, const ModelFit& fit) {
  constexpr size_t kMaxBlobs = 20, kMaxPeaks = 40;
  // Gaussian noise passes 4.5 r.m.s. at about three independent points in a million.
  constexpr double kPeakLevel = 4.5;
  const Observed& observed = fit.observed();
  const MapMaker maker(observed);
  MapCoefficients terms = map_coefficients(fit);
  Inspection findings{.packing = packing_of(model, observed.crystal)};
  if (!terms.anomalous.empty()) {
    findings.anomalous_peaks =
        find_peaks(maker.map_of(terms.anomalous), observed.crystal, model, kPeakLevel, kMaxPeaks);
  }
  Grid3 best = maker.map_of(terms.best);
  findings.correlations =
      residue_correlations(model, best, maker.map_of(terms.model), observed.d_min());
  Grid3 difference = maker.map_of(terms.difference);
  findings.blobs = find_blobs(difference, observed.crystal, model, kMaxBlobs);
  return {{std::move(terms), std::move(best), std::move(difference)}, std::move(findings)};
}

}  // namespace harker
