// Cells and groups from Python, held to the same rules as the command line's.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/commands/option_values.h"
#include "harker/core/error.h"

namespace harker::python {

template <class Value>
Value parsed(const char* name, const std::string& text, Value (*parse)(const std::string&)) {
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} '{}' {}", name, text, error.what()));
  }
}

inline Cell checked_cell(const std::vector<double>& parameters) {
  return parsed("the cell", fmt::to_string(fmt::join(parameters, ",")), cell_from);
}

inline SpaceGroup checked_group(const std::string& name) {
  return parsed("the space group", name, group_from);
}

}  // namespace harker::python
