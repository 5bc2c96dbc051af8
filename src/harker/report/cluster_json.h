#pragma once

#include "harker/report/json_values.h"
#include "harker/report/report.h"

namespace harker {

/// Adds the clusters, the parts, the difference and each sweep's fate to a report that has the
/// rest.
void add_cluster_json(const Report& report, ReportJson& json);

}  // namespace harker
