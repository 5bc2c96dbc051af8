#pragma once

#include "harker/experiment/experiment.h"
#include "harker/report/json_values.h"

namespace harker {

/// How a refined experiment departs from one whole crystal that keeps still before a flat detector.
ReportJson flaws_json(const Experiment& experiment);

}  // namespace harker
