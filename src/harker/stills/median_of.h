#pragma once

#include "harker/core/statistics.h"

namespace harker {

/// The median of value(item) over the items for which it is finite; kNotMeasured if there are none.
template <class Items, class Value>
double median_of(const Items& items, const Value& value) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const auto& item : items) {
    if (const double v = value(item); std::isfinite(v)) values.push_back(v);
  }
  return median(std::move(values));
}

}  // namespace harker
