// The words for what the steps find wrong with a sweep, or put right in it. `sweep` is the sweep's
// position among all that were given.
#pragma once

#include "harker/index/index.h"
#include "harker/pipeline/log.h"
#include "harker/spots/survey.h"

namespace harker {

void log_survey(const Survey& survey, size_t sweep, Log& log);
/// Logs a rotation axis or a beam centre that indexing has moved far from the header's.
void log_geometry_changes(const Experiment& before, const Experiment& now, size_t sweep, Log& log);
/// Logs ice spots and satellite reflections.
void log_lattices(const IndexResult& result, size_t sweep, Log& log);
/// Takes the number of spots that the strongest lattice indexes, and each of the others. It is for
/// the job's last word on them, since refinement may drop one, or find it to be a domain.
void log_other_lattices(size_t indexed, const std::vector<size_t>& others, size_t sweep, Log& log);
void log_rings(const std::vector<PowderRing>& rings, size_t sweep, Log& log);
/// Logs overloads, overlaps, and a scan that is too short for good partialities.
void log_losses(const IntegrationReport& integration, const Scan& scan, size_t sweep, Log& log);
/// Logs a rise in the relative B factor that has cost most of the intensity at d_min.
void log_damage(const FrameScales& scales, double d_min, size_t sweep, Log& log);

}  // namespace harker
