#pragma once

#include "harker/report/json_values.h"
#include "harker/report/model_report.h"

namespace harker {

ReportJson data_json(const DataReport& data);
ReportJson diagnosis_json(const Diagnosis& diagnosis);
ReportJson model_json(const ModelReport& report);

}  // namespace harker
