// The words for the flaws of a real crystal and a real beam, which the models allow for. `sweep` is
// the sweep's position among all that were given.
#pragma once

#include "harker/pipeline/log.h"

namespace harker {

/// Logs slips, and a crystal or a beam that wanders.
void log_movements(const Experiment& experiment, size_t sweep, Log& log);
void log_domains(const Experiment& experiment, size_t sweep, Log& log);
void log_twin_laws(const Experiment& experiment, size_t sweep, Log& log);
void log_shadow(const std::vector<double>& fractions, const Scan& scan, size_t sweep, Log& log);
void log_fluctuations(const FrameScales& scales, const Scan& scan, size_t sweep, Log& log);

/// A warning if strong reflections of sweeps agree worse than those of a sound crystal. It says
/// which of the report's other warnings may be the cause, or that the cause is unknown.
std::optional<Warning> systematic_errors(const Report& report);

}  // namespace harker
