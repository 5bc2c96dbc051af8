#pragma once

#include "harker/report/json_values.h"
#include "harker/report/model_report.h"

namespace harker {

/// Adds `refinement` and `ligands` to the report's `model`.
void add_finishing(const Finishing& finishing, const Model& model, ReportJson& json);

}  // namespace harker
