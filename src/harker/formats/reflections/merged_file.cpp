#include "harker/formats/reflections/merged_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/column_choice.h"
#include "harker/formats/reflections/mtz_file.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// A cell that misses its Laue symmetry by more than 2% is wrong, and not merely rounded.
constexpr double kMaxCellAsymmetry = 0.02;

ReflectionColumns read_columns(const fs::path& path) {
  Bytes start = read_bytes(path, 4096);
  if (as_text(start).starts_with("MTZ ")) {
    read_file(path, start);
    return read_mtz_columns(path, start);
  }
  if (trimmed(as_text(start)).starts_with("!FORMAT=XDS_ASCII")) return read_xds_ascii_columns(path);
  const std::string text = read_text(path);
  if (looks_like_cif(text)) return read_mmcif_columns(path, text);
  const auto words = split(std::string_view(text).substr(0, 200));
  if (words.size() >= 2 && parse_number(words[0]) &&
      (words[1].starts_with("-98") || plain_name(path).ends_with(".sca"))) {
    return read_scalepack_columns(path);
  }
  throw InputError(
      path, words.empty()
                ? "it is empty"
                : "this is not an MTZ, a structure-factor mmCIF, a Scalepack or an XDS_ASCII file");
}

bool is_measured(const Measured& m) { return std::isfinite(m.value); }

// Weights are 1 / sigma^2, or equal if either sigma is missing.
Measured weighted_mean(const Measured& a, const Measured& b) {
  if (!is_measured(a) || !is_measured(b)) return is_measured(a) ? a : b;
  if (a.sigma == 0 || b.sigma == 0) return {(a.value + b.value) / 2, 0};
  const double first = 1 / square(a.sigma), second = 1 / square(b.sigma);
  return {(first * a.value + second * b.value) / (first + second), 1 / std::sqrt(first + second)};
}

// Gathers the file's rows that are one unique reflection. Side 0 is (+), and side 1 is (-).
struct BijvoetPair {
  /// A file may list h and -h as separate rows of its mean column; those two are then the mates.
  std::array<Measured, 2> means, mates;

  void add(const std::array<MeasuredColumns, 3>& columns, size_t row, size_t side) {
    means[side] = weighted_mean(means[side], columns[0].at(row));
    mates[side] = weighted_mean(mates[side], columns[1].at(row));
    mates[1 - side] = weighted_mean(mates[1 - side], columns[2].at(row));
  }
  void put(Measured& mean, Measured& plus, Measured& minus) const {
    const bool has_both = is_measured(means[0]) && is_measured(means[1]);
    std::tie(plus, minus) =
        has_both ? std::pair(means[0], means[1]) : std::pair(mates[0], mates[1]);
    mean = weighted_mean(means[0], means[1]);
    if (!is_measured(mean)) mean = weighted_mean(plus, minus);
  }
};

// Converts a file's free-R flags to CCP4's convention, 0 for the test set; -1 means no flag. Of two
// values the rarer marks the test set, and of more the lowest.
class FreeFlags {
 public:
  explicit FreeFlags(const ReflectionColumn* column) : column_(column) {
    if (column == nullptr) return;
    std::map<float, size_t> counts;
    size_t total = 0;
    for (const float value : column->values) {
      if (std::isfinite(value)) ++counts[value], ++total;
    }
    // Beside 0 and 1, some programs flag with -1 what they did not use.
    if (counts.size() > 2) counts.erase(counts.begin(), counts.lower_bound(0));
    if (counts.size() < 2) {
      column_ = nullptr;
      return;
    }
    const auto test = counts.size() == 2 ? std::ranges::min_element(
                                               counts, {}, [](const auto& c) { return c.second; })
                                         : counts.begin();
    test_value_ = test->first;
    flag_count_ =
        static_cast<int>(std::clamp<size_t>((total + test->second / 2) / test->second, 2, 100));
    max_flag_ = counts.size() == 2 ? 1 : INT_MAX;
  }

  int at(size_t row) const {
    if (column_ == nullptr || !std::isfinite(column_->values[row])) return -1;
    const float value = column_->values[row];
    return value == test_value_ ? 0
                                : std::clamp(static_cast<int>(std::min(value, 1e6F)), 1, max_flag_);
  }

  void complete(MergedFile& file) const {
    auto& reflections = file.data.reflections;
    const auto missing = std::ranges::count(reflections, -1, &MergedReflection::free_flag);
    add_free_flags(file.data, flag_count_);
    for (MergedReflection& r : reflections) r.free_flag = std::min(r.free_flag, max_flag_);
    if (column_ == nullptr) {
      file.notes.emplace_back(
          "The data have no free flags, so 5% were set aside. R-free is too low if the model was "
          "refined against these data.");
    } else if (test_value_ != 0) {
      file.notes.push_back(
          fmt::format("{} marks the test set with {:g}; maps.mtz marks the same set with 0.",
                      column_->label, test_value_));
    }
    if (column_ != nullptr && missing > 0) {
      file.notes.push_back(
          fmt::format("The free flags were extended to {} more reflections.", missing));
    }
  }

 private:
  const ReflectionColumn* column_;
  float test_value_ = 0;
  int flag_count_ = 20, max_flag_ = INT_MAX;
};

std::vector<MergedReflection> unique_rows(const ReflectionColumns& table,
                                          const ColumnChoice& choice, const FreeFlags& flags,
                                          const SpaceGroup& group) {
  std::vector<std::pair<uint64_t, uint32_t>> order(table.hkl.size());
  parallel_blocks(order.size(), 8192, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const AsuIndex asu = group.to_asu(table.hkl[i]);
      order[i] = {asu.hkl.key() << 1 | static_cast<uint64_t>(1 - asu.isym % 2),
                  static_cast<uint32_t>(i)};
    }
  });
  parallel_sort(order);
  std::vector<MergedReflection> rows;
  for (size_t n = 0; n < order.size();) {
    const uint64_t key = order[n].first >> 1;
    MergedReflection r{.hkl = Miller::from_key(key), .free_flag = -1};
    BijvoetPair intensities, amplitudes;
    for (; n < order.size() && order[n].first >> 1 == key; ++n) {
      const size_t side = order[n].first & 1, row = order[n].second;
      intensities.add(choice.intensities, row, side);
      amplitudes.add(choice.amplitudes, row, side);
      if (const int flag = flags.at(row); flag == 0 || r.free_flag < 0) r.free_flag = flag;
      if (choice.dano == nullptr || choice.amplitudes[1]) continue;
      const Measured mean = choice.amplitudes[0].at(row);
      amplitudes.mates[side] = {mean.value + choice.dano->values[row] / 2, mean.sigma};
      amplitudes.mates[1 - side] = {mean.value - choice.dano->values[row] / 2, mean.sigma};
    }
    intensities.put(r.intensity, r.intensity_plus, r.intensity_minus);
    amplitudes.put(r.amplitude, r.amplitude_plus, r.amplitude_minus);
    if (!r.hkl.is_origin() && (is_measured(r.intensity) || r.amplitude.value >= 0)) {
      rows.push_back(r);
    }
  }
  return rows;
}

// Adds missing amplitudes by French and Wilson's method. The file's own amplitudes stay, so that R
// factors compare with those of other programs.
void complete_amplitudes(MergedData& data) {
  const auto has = [&](Measured MergedReflection::* member) {
    return std::ranges::any_of(data.reflections,
                               [&](const auto& r) { return is_measured(r.*member); });
  };
  const bool has_means = has(&MergedReflection::amplitude);
  if (has_means &&
      (has(&MergedReflection::amplitude_minus) || !has(&MergedReflection::intensity_minus))) {
    return;
  }
  MergedData french_wilson = data;
  add_amplitudes(french_wilson);
  for (size_t i = 0; i < data.reflections.size(); ++i) {
    MergedReflection &own = data.reflections[i], &other = french_wilson.reflections[i];
    const double scale = has_means ? own.amplitude.value / other.amplitude.value : 1;
    if (!has_means) own.amplitude = other.amplitude;
    own.amplitude_plus = {other.amplitude_plus.value * scale, other.amplitude_plus.sigma * scale};
    own.amplitude_minus = {other.amplitude_minus.value * scale,
                           other.amplitude_minus.sigma * scale};
  }
}

SpaceGroup chosen_group(const fs::path& path, const std::optional<SpaceGroup>& own,
                        const std::optional<SpaceGroup>& given) {
  if (!own && !given) {
    throw InputError(path, "it names no space group: give one with --space-group");
  }
  if (own && given &&
      (own->laue_group() != given->laue_group() || own->centring() != given->centring())) {
    throw InputError(path, fmt::format("it was merged in {}, and --space-group {} may differ from "
                                       "that only in screw axes or hand",
                                       own->name(), given->name()));
  }
  return given ? *given : own.value_or(SpaceGroup());
}

}  // namespace

Miller checked_indices(const fs::path& path, const FractionalIndex& hkl) {
  for (int i = 0; i < 3; ++i) {
    // A hexagonal symmetry operation adds two indices, and the sum must still fit.
    if (2 * std::abs(hkl[i]) < Miller::kIndexLimit && hkl[i] == std::rint(hkl[i])) continue;
    throw InputError(path, fmt::format("the indices {} {} {} are not whole numbers under {}", hkl.x,
                                       hkl.y, hkl.z, Miller::kIndexLimit / 2));
  }
  return Miller::nearest(hkl);
}

MergedFile read_merged(const fs::path& path, const std::vector<std::string>& labels,
                       const KnownCrystal& known) {
  ReflectionColumns table = read_columns(path);
  std::vector<std::string> retyped = correct_column_types(table);
  if (table.hkl.empty()) throw InputError(path, "it has no reflections");
  const ColumnChoice choice = choose_columns(path, table, labels);
  const ReflectionColumn& first = *choice.all().front();
  const std::optional<Cell> cell = known.cell ? known.cell : (first.cell ? first.cell : table.cell);
  if (!cell) throw InputError(path, "it has no cell: give one with --cell");
  MergedFile file{
      {chosen_group(path, table.group, known.group), *cell, std::max(0.0, first.wavelength)}};
  file.notes = std::move(retyped);
  const SpaceGroup& group = file.data.group;
  if (group.laue_group().symmetrized(*cell).distance_to(*cell) > kMaxCellAsymmetry) {
    throw InputError(path, fmt::format("the cell {} does not have the symmetry of {}", cell->text(),
                                       group.name()));
  }
  const FreeFlags flags(choice.free_flags);
  file.data.reflections = unique_rows(table, choice, flags, group);
  if (file.data.reflections.empty()) {
    throw InputError(path, fmt::format("the column {} has no values", first.label));
  }
  // A merged file has at most two rows to a reflection, one for each Bijvoet mate.
  if (table.hkl.size() > 3 * file.data.reflections.size() &&
      std::ranges::count_if(first.values, [](float v) { return v > 0; }) >
          3 * std::ssize(file.data.reflections)) {
    file.notes.push_back(
        fmt::format("The {} rows hold {} unique reflections, and were averaged with no scaling.",
                    table.hkl.size(), file.data.reflections.size()));
  }
  complete_amplitudes(file.data);
  flags.complete(file);
  for (const ReflectionColumn* column : choice.all()) file.labels.push_back(column->label);
  for (const std::string& label : choice.constant_labels) {
    file.notes.push_back(fmt::format("{} has one value throughout, and is not used.", label));
  }
  if (!choice.unused_labels.empty()) {
    file.notes.push_back(fmt::format("The data are from {}; the file also has {} (--labels).",
                                     first.label, fmt::join(choice.unused_labels, ", ")));
  }
  return file;
}

bool is_merged_file(const fs::path& path) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return false;
  const Bytes start = read_bytes(path, 4096);
  const auto contains = [&](std::string_view text) {
    const Bytes all = read_bytes(path);
    return as_text(all).find(text) != std::string_view::npos;
  };
  if (as_text(start).starts_with("MTZ ")) return !contains("COLUMN M/ISYM");
  return looks_like_cif(std::string(as_text(start)))
             ? contains("_refln.index_h")
             : without_compression(path).extension() == ".sca";
}

}  // namespace harker
