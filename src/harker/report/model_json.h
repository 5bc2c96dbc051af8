#pragma once

#include <nlohmann/json_fwd.hpp>

#include "harker/report/model_report.h"

namespace harker {

nlohmann::ordered_json data_json(const DataReport& data);
nlohmann::ordered_json diagnosis_json(const Diagnosis& diagnosis);
nlohmann::ordered_json model_json(const ModelReport& report);

}  // namespace harker
