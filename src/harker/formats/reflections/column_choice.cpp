#include "harker/formats/reflections/column_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

using ColumnList = std::vector<const ReflectionColumn*>;

bool is_one_of(char type, std::string_view types) {
  return types.find(type) != std::string_view::npos;
}
bool is_sigma(const ReflectionColumn* column) { return is_one_of(column->type, "QLM"); }

// Without a sigma, only the label tells an observed amplitude from a model's or a map's.
bool is_measurement(const MeasuredColumns& pair) {
  if (!is_one_of(pair.value->type, "FJGK")) return false;
  if (std::ranges::none_of(pair.value->values, [](float value) { return value > 0; })) return false;
  const std::string label = lower_case(pair.value->label);
  if (pair.sigma != nullptr || pair.value->type != 'F') return true;
  const auto has = [&](const char* part) { return label.find(part) != std::string::npos; };
  return label == "f" || label == "fp" || label == "fo" || has("obs") || has("meas");
}

bool holds_free_flags(const ReflectionColumn* column) {
  const std::string label = lower_case(column->label);
  const auto has = [&](const char* part) { return label.find(part) != std::string::npos; };
  return is_one_of(column->type, "IR") &&
         (has("free") || has("test") || has("status") || label == "flag");
}

// A complete list of reflections is often filled with one value.
bool is_placeholder(const ReflectionColumn& column) {
  constexpr ptrdiff_t kMinValues = 20;
  const auto is_finite = [](float value) { return std::isfinite(value); };
  const auto first = std::ranges::find_if(column.values, is_finite);
  const auto count = std::ranges::count_if(column.values, is_finite);
  return count >= kMinValues && std::ranges::count(column.values, *first) == count;
}

// Whether the label is that of the value with "sig" or "sigma" put in anywhere, as in SIGI(+).
bool is_sigma_of(const ReflectionColumn* sigma, const ReflectionColumn* value) {
  const auto letters = [](const std::string& label) {
    std::string plain = lower_case(label);
    std::erase(plain, '_');
    return plain;
  };
  std::string label = letters(sigma->label);
  const size_t at = label.find("sig");
  if (!is_sigma(sigma) || is_sigma(value) || at == std::string::npos) return false;
  return label.erase(at, label.compare(at, 5, "sigma") == 0 ? 5 : 3) == letters(value->label);
}

// A sigma goes with the value whose label it has, and otherwise with the one before it.
std::vector<MeasuredColumns> with_sigmas(const ColumnList& columns) {
  std::vector<MeasuredColumns> pairs;
  for (const ReflectionColumn* column : columns) {
    if (!is_sigma(column)) {
      const auto own = std::ranges::find_if(columns, [&](const ReflectionColumn* other) {
        return other->dataset == column->dataset && is_sigma_of(other, column);
      });
      pairs.push_back({column, own != columns.end() ? *own : nullptr});
    } else if (!pairs.empty() && pairs.back().sigma == nullptr &&
               std::ranges::none_of(columns, std::bind_front(is_sigma_of, column))) {
      pairs.back().sigma = column;
    }
  }
  return pairs;
}

// 1 or 2 if the label says that the column is of the (+) or the (-) mates, and otherwise 0.
size_t bijvoet_side(const ReflectionColumn& column) {
  const std::string label = lower_case(column.label);
  const auto says = [&](const char* word, const std::string& sign) {
    return label.find(word) != std::string::npos ||
           label.find('(' + sign + ')') != std::string::npos || label.ends_with(sign);
  };
  return says("plus", "+") ? 1 : (says("minus", "-") ? 2 : 0);
}

// The empty slot for a measurement; null if there is none. Mates without a sign go in their order.
MeasuredColumns* free_slot(const ReflectionColumn& column, ColumnChoice& choice) {
  auto& slots = is_one_of(column.type, "FG") ? choice.amplitudes : choice.intensities;
  size_t side = bijvoet_side(column);
  if (side == 0 && is_one_of(column.type, "GK")) side = slots[1] ? 2 : 1;
  return slots[side] ? nullptr : &slots[side];
}

ColumnChoice choose_by_type(const ColumnList& columns) {
  ColumnChoice choice;
  const ReflectionColumn *first = nullptr, *last = nullptr;
  for (const MeasuredColumns& pair : with_sigmas(columns)) {
    const ReflectionColumn* before = std::exchange(last, pair.value);
    if (pair.value->type == 'D' && before != nullptr && before == choice.amplitudes[0].value) {
      choice.dano = pair.value;
    }
    if (!is_measurement(pair)) continue;
    if (is_placeholder(*pair.value)) {
      choice.constant_labels.push_back(pair.value->label);
      continue;
    }
    if (first == nullptr) first = pair.value;
    MeasuredColumns* slot = free_slot(*pair.value, choice);
    if (slot != nullptr && pair.value->dataset == first->dataset) {
      *slot = pair;
    } else {
      choice.unused_labels.push_back(pair.value->label);
    }
  }
  return choice;
}

ColumnChoice choose_by_label(const ColumnList& columns, const std::vector<std::string>& labels,
                             const std::function<InputError(const std::string&)>& fault) {
  const std::vector<MeasuredColumns> in_file = with_sigmas(columns);
  ColumnList named;
  for (const std::string& label : labels) {
    auto found = std::ranges::find(columns, label, &ReflectionColumn::label);
    if (found == columns.end()) {
      found = std::ranges::find(columns, lower_case(label),
                                [](const ReflectionColumn* c) { return lower_case(c->label); });
    }
    if (found == columns.end()) throw fault("there is no column " + label);
    named.push_back(*found);
    // A value that is named alone still has its sigma.
    for (const MeasuredColumns& pair : in_file) {
      if (pair.value == *found && pair.sigma != nullptr) named.push_back(pair.sigma);
    }
  }
  ColumnChoice choice;
  for (MeasuredColumns pair : with_sigmas(named)) {
    // A sigma that the user names outranks the one that follows the value in the file.
    for (auto next = std::ranges::find(named, pair.value) + 1;
         next != named.end() && is_sigma(*next); ++next) {
      const auto is_its_value = [&](const ReflectionColumn* value) {
        return is_sigma_of(*next, value);
      };
      if (is_sigma_of(*next, pair.value) || std::ranges::none_of(named, is_its_value)) {
        pair.sigma = *next;
      }
    }
    if (pair.value->type == 'I') {
      choice.free_flags = pair.value;
      continue;
    }
    MeasuredColumns* slot =
        is_one_of(pair.value->type, "FJGK") ? free_slot(*pair.value, choice) : nullptr;
    if (slot == nullptr) {
      throw fault(fmt::format("the column {} is no amplitude or intensity, or is one too many",
                              pair.value->label));
    }
    *slot = pair;
  }
  return choice;
}

}  // namespace

Measured MeasuredColumns::at(size_t row) const {
  if (value == nullptr || !std::isfinite(value->values[row])) return {};
  const double measured = value->values[row], error = sigma != nullptr ? sigma->values[row] : NAN;
  if (error > 0) return {measured, error};
  // Some programs write a missing value as zero with no sigma.
  return measured > 0 ? Measured{measured, 0} : Measured();
}

std::vector<const ReflectionColumn*> ColumnChoice::all() const {
  ColumnList columns;
  for (const auto& slots : {amplitudes, intensities}) {
    for (const MeasuredColumns& pair : slots) {
      columns.insert(columns.end(), {pair.value, pair.sigma});
    }
  }
  columns.insert(columns.end(), {dano, free_flags});
  std::erase(columns, nullptr);
  return columns;
}

std::vector<std::string> correct_column_types(ReflectionColumns& table) {
  std::vector<std::string> notes;
  for (ReflectionColumn& column : table.columns) {
    const std::string stem = lower_case(column.label.substr(0, column.label.find('(')));
    const auto is_named = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::count(names, stem) > 0;
    };
    const bool is_intensity = is_one_of(column.type, "FG") && is_named({"i", "imean", "iobs"});
    const bool is_amplitude = is_one_of(column.type, "JK") &&
                              is_named({"f", "fp", "fmean", "fobs"}) &&
                              std::ranges::none_of(column.values, [](float v) { return v < 0; });
    if (!is_intensity && !is_amplitude) continue;
    notes.push_back(fmt::format("The column {} has the type {}, but is taken by its label for {}.",
                                column.label, column.type,
                                is_intensity ? "intensities" : "amplitudes"));
    column.type = "JKFG"[std::string_view("FGJK").find(column.type)];
  }
  return notes;
}

ColumnChoice choose_columns(const std::filesystem::path& path, const ReflectionColumns& table,
                            const std::vector<std::string>& labels) {
  ColumnList columns;
  std::vector<std::string> names;
  for (const ReflectionColumn& column : table.columns) {
    columns.push_back(&column);
    names.push_back(column.label);
  }
  const auto fault = [&](const std::string& cause) {
    return InputError(path,
                      fmt::format("{} (--labels); its columns are: {}", cause,
                                  names.empty() ? "none" : fmt::to_string(fmt::join(names, " "))));
  };
  ColumnChoice choice =
      labels.empty() ? choose_by_type(columns) : choose_by_label(columns, labels, fault);
  if (std::ranges::none_of(choice.all(),
                           [](const ReflectionColumn* c) { return is_one_of(c->type, "FJGK"); })) {
    throw fault(choice.constant_labels.empty()
                    ? "there is no column of measured amplitudes or intensities"
                    : choice.constant_labels.front() +
                          " has one value throughout, and is no measurement");
  }
  if (const auto flags = std::ranges::find_if(columns, holds_free_flags);
      choice.free_flags == nullptr && flags != columns.end()) {
    choice.free_flags = *flags;
  }
  return choice;
}

}  // namespace harker
