// What the parts of report.json share.
#pragma once

#include <nlohmann/json.hpp>

#include "harker/core/vector.h"

namespace harker {

/// Keeps its keys in the order of writing. A number that is not finite comes out as null.
using ReportJson = nlohmann::ordered_json;

/// Adding zero turns -0 into 0.
inline ReportJson vector_json(const Vec3& v) { return {v.x + 0.0, v.y + 0.0, v.z + 0.0}; }

template <class Items, class Describe>
ReportJson list_of(const Items& items, const Describe& describe) {
  ReportJson list = ReportJson::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

}  // namespace harker
