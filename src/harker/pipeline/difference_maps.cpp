#include "harker/pipeline/difference_maps.h"

#include <fmt/core.h>

namespace harker {
namespace {

constexpr size_t kMaxDifferenceBlobs = 20;
// Atoms that move by a quarter of the resolution change its amplitudes beyond recognition (Crick
// and Magdoff 1956, Acta Cryst. 9, 901).
constexpr double kMaxCellChange = 0.25;
// Below this correlation, the differences are about two thirds of those between unrelated crystals.
constexpr double kMinIsomorphousCc = 0.6;
// A map of so small a part of the reflections has ripples as high as its features.
constexpr double kMinSharedFraction = 0.5;

void log_isomorphism(const Isomorphism& iso, const Observed& reference, const std::string& name,
                     Log& log) {
  if (iso.reindexing != BasisChange()) {
    log.note(fmt::format("{} was reindexed by {}, to agree with the reference.", name,
                         iso.reindexing.text()));
  }
  if (iso.cell_change > kMaxCellChange * std::max(reference.d_min(), 2.0) ||
      !(iso.cc > kMinIsomorphousCc)) {
    log.warn(
        "not_isomorphous",
        fmt::format("{} is far from isomorphous with the reference: the cells differ by {:.2f} A, "
                    "and the amplitudes have an R_iso of {:.2f} and a CC of {:.2f}. The map may "
                    "show that and little else. Try a lower resolution (--d-min).",
                    name, iso.cell_change, iso.r_iso, iso.cc));
  }
  const double shared =
      static_cast<double>(iso.reflections) / static_cast<double>(reference.rows.size());
  if (shared < kMinSharedFraction) {
    log.warn("low_completeness",
             fmt::format("{} has only {:.0f}% of the reference's reflections, and so has the "
                         "difference map.",
                         name, 100 * shared));
  }
}

}  // namespace

DifferenceMap difference_from(const Structure& reference, const MergedData& data,
                              const std::string& name, std::optional<double> occupancy,
                              Context& context) {
  const TimedStep step(context, "maps");
  const Observed& observed = reference.maps->observed;
  const Maps& maps = reference.maps->maps;
  const Differences differences = isomorphous_differences(data, observed);
  log_isomorphism(differences.isomorphism, observed, name, context.log);
  MapCoefficients terms = maps.coefficients;
  terms.difference = difference_coefficients(differences, terms);
  const auto blobs_in = [&](const Grid3& map) {
    return find_blobs(map, observed.crystal, reference.maps->model, kMaxDifferenceBlobs,
                      /*on_atoms=*/true);
  };
  std::vector<Complex> negated = terms.difference;
  for (Complex& term : negated) term = -term;
  const MapMaker map_of(observed);
  Grid3 map = map_of(terms.difference);
  DifferenceReport report{differences.isomorphism, blobs_in(map), blobs_in(map_of(negated)),
                          occupancy};
  DifferenceMap result{{std::move(terms), maps.best, std::move(map)}, std::move(report)};
  if (!occupancy) return result;
  result.extrapolated = extrapolated(differences, observed, reference.merged, *occupancy);
  if (const size_t lost =
          differences.isomorphism.reflections - result.extrapolated->reflections.size()) {
    context.log.note(fmt::format(
        "{} of the extrapolated amplitudes of {} are negative, and are left out.", lost, name));
  }
  return result;
}

}  // namespace harker
