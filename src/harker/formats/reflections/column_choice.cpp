#include "harker/formats/reflections/column_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

using Column = ReflectionColumn;
using Columns = std::vector<const Column*>;

bool is_one_of(char type, std::string_view types) {
  return types.find(type) != std::string_view::npos;
}
bool is_sigma(const Column* column) { return is_one_of(column->type, "QLM"); }

// Without a sigma, only its label tells a measurement from a model's amplitude or a map's.
bool is_measurement(const MeasuredColumns& pair) {
  if (!is_one_of(pair.value->type, "FJGK")) return false;
  if (std::ranges::none_of(pair.value->values, [](float value) { return value > 0; })) return false;
  const std::string label = lower_case(pair.value->label);
  if (pair.sigma != nullptr || pair.value->type != 'F') return true;
  const auto has = [&](const char* part) { return label.find(part) != std::string::npos; };
  return label == "f" || label == "fp" || label == "fo" || has("obs") || has("meas");
}

bool holds_free_flags(const Column* column) {
  const std::string label = lower_case(column->label);
  const auto has = [&](const char* part) { return label.find(part) != std::string::npos; };
  return is_one_of(column->type, "IR") &&
         (has("free") || has("test") || has("status") || label == "flag");
}

std::vector<MeasuredColumns> with_sigmas(const Columns& columns) {
  std::vector<MeasuredColumns> pairs;
  for (const Column* column : columns) {
    if (!is_sigma(column)) {
      pairs.push_back({column});
    } else if (!pairs.empty() && pairs.back().sigma == nullptr) {
      pairs.back().sigma = column;
    }
  }
  return pairs;
}

// The first free place for a measurement of this type; null if there is none.
MeasuredColumns* place_for(char type, ColumnChoice& choice) {
  auto& three = is_one_of(type, "FG") ? choice.amplitudes : choice.intensities;
  MeasuredColumns* place = is_one_of(type, "FJ") ? three.data() : &three[three[1] ? 2 : 1];
  return *place ? nullptr : place;
}

ColumnChoice by_types(const Columns& columns) {
  ColumnChoice choice;
  const Column *first = nullptr, *last = nullptr;
  for (const MeasuredColumns& pair : with_sigmas(columns)) {
    const Column* before = std::exchange(last, pair.value);
    if (pair.value->type == 'D' && before != nullptr && before == choice.amplitudes[0].value) {
      choice.difference = pair.value;
    }
    if (!is_measurement(pair)) continue;
    if (first == nullptr) first = pair.value;
    MeasuredColumns* place = place_for(pair.value->type, choice);
    if (place != nullptr && pair.value->dataset == first->dataset) {
      *place = pair;
    } else {
      choice.passed_over.push_back(pair.value->label);
    }
  }
  return choice;
}

ColumnChoice by_labels(const Columns& columns, const std::vector<std::string>& labels,
                       const std::function<InputError(const std::string&)>& fault) {
  Columns named;
  for (const std::string& label : labels) {
    auto found = std::ranges::find(columns, label, &Column::label);
    if (found == columns.end()) {
      found = std::ranges::find(columns, lower_case(label),
                                [](const Column* c) { return lower_case(c->label); });
    }
    if (found == columns.end()) throw fault("there is no column " + label);
    named.push_back(*found);
    // A value that is named alone still has its sigma.
    if (!is_sigma(*found) && found + 1 != columns.end() && is_sigma(found[1])) {
      named.push_back(found[1]);
    }
  }
  ColumnChoice choice;
  for (MeasuredColumns pair : with_sigmas(named)) {
    // A sigma that is named goes before the one that follows in the file.
    for (auto next = std::ranges::find(named, pair.value) + 1;
         next != named.end() && is_sigma(*next); ++next) {
      pair.sigma = *next;
    }
    if (pair.value->type == 'I') {
      choice.free_flags = pair.value;
      continue;
    }
    MeasuredColumns* place =
        is_one_of(pair.value->type, "FJGK") ? place_for(pair.value->type, choice) : nullptr;
    if (place == nullptr) {
      throw fault(fmt::format("the column {} is no amplitude or intensity, or is one too many",
                              pair.value->label));
    }
    *place = pair;
  }
  return choice;
}

}  // namespace

Measured MeasuredColumns::at(size_t row) const {
  if (value == nullptr || !std::isfinite(value->values[row])) return {};
  const double own = value->values[row], error = sigma != nullptr ? sigma->values[row] : NAN;
  if (error > 0) return {own, error};
  // Zero with no error is how some programs write a gap.
  return own > 0 ? Measured{own, 0} : Measured();
}

std::vector<const Column*> ColumnChoice::all() const {
  Columns columns;
  for (const auto& three : {amplitudes, intensities}) {
    for (const MeasuredColumns& pair : three) {
      columns.insert(columns.end(), {pair.value, pair.sigma});
    }
  }
  columns.insert(columns.end(), {difference, free_flags});
  std::erase(columns, nullptr);
  return columns;
}

ColumnChoice choose_columns(const std::filesystem::path& path, const ReflectionColumns& table,
                            const std::vector<std::string>& labels) {
  Columns columns;
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    columns.push_back(&column);
    names.push_back(column.label);
  }
  const auto fault = [&](const std::string& cause) {
    return InputError(path,
                      fmt::format("{} (--labels); its columns are: {}", cause,
                                  names.empty() ? "none" : fmt::to_string(fmt::join(names, " "))));
  };
  ColumnChoice choice = labels.empty() ? by_types(columns) : by_labels(columns, labels, fault);
  if (std::ranges::none_of(choice.all(),
                           [](const Column* c) { return is_one_of(c->type, "FJGK"); })) {
    throw fault("there is no column of measured amplitudes or intensities");
  }
  if (const auto flags = std::ranges::find_if(columns, holds_free_flags);
      choice.free_flags == nullptr && flags != columns.end()) {
    choice.free_flags = *flags;
  }
  return choice;
}

}  // namespace harker
