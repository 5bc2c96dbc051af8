#pragma once

#include "harker/report/json_values.h"
#include "harker/report/model_report.h"

namespace harker {

ReportJson data_json(const DataReport& data);
ReportJson shell_json(const ShellStatistics& s);
ReportJson blobs_json(std::span<const Blob> blobs, const Model& model);
ReportJson diagnosis_json(const Diagnosis& diagnosis);
ReportJson model_json(const ModelReport& report);

}  // namespace harker
