#pragma once

#include "harker/report/report.h"

namespace harker {

/// A row without a value is a heading.
struct TableRow {
  std::string name, value;
};

/// The statistics as journals print them, with the outermost shell's in brackets. It is empty if
/// there is no crystal.
std::vector<TableRow> table_one(const Report& report);

}  // namespace harker
