// SHELX's HKLF 4: h, k, l, intensity, sigma and batch, in Fortran's format (3I4, 2F8, I4).
#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/reflection_columns.h"
#include "harker/formats/reflections/unmerged_file.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

struct CellLine {
  Cell cell;
  double wavelength = 0;
};

// Looks for a CELL instruction in the lines that are left.
std::optional<CellLine> find_cell(LineReader& lines) {
  while (lines.next()) {
    const auto words = split(lines.line());
    if (words.size() < 8 || lower_case(words[0]) != "cell") continue;
    const auto number = [&](size_t n) { return lines.number(words[n], "the cell"); };
    const CellLine found{{number(2), number(3), number(4), number(5), number(6), number(7)},
                         std::max(number(1), 0.0)};
    if (!is_possible_cell(found.cell)) lines.fail(fmt::format("this is no cell ({})", kCellLimit));
    return found;
  }
  return std::nullopt;
}

// Wide numbers touch, so the fixed columns are used unless the line also reads as plain words.
std::vector<std::string_view> hklf4_fields(std::string_view line) {
  std::vector<std::string_view> fields;
  for (size_t at = 0; at < 32 && at < line.size(); at += at == 12 || at == 20 ? 8 : 4) {
    fields.push_back(trimmed(line.substr(at, at == 12 || at == 20 ? 8 : 4)));
  }
  if (fields.size() == 6 && fields.back().empty()) fields.pop_back();
  const auto is_number = [](std::string_view field) { return parse_number(field).has_value(); };
  const std::vector<std::string_view> words = split(line);
  const bool are_words =
      words.size() >= fields.size() && std::ranges::all_of(words, is_number) && words.size() >= 5;
  const bool are_columns = fields.size() >= 5 && std::ranges::all_of(fields, is_number);
  const auto is_index = [](std::string_view word) {
    return word.size() <= 4 && word.find('.') == std::string_view::npos;
  };
  return are_columns && !(are_words && std::ranges::all_of(std::span(words).first(3), is_index))
             ? fields
             : words;
}

// HKLF 4 names no lattice. Returns a group with the centring whose absences are missing or at noise
// level, or else P 1.
SpaceGroup centring_of(const std::vector<Reflection>& reflections) {
  // The absences' mean I/sigma must be noise, both outright and beside the other reflections'.
  constexpr double kMaxAbsentIOverSigma = 0.5, kMaxAbsentRatio = 0.05;
  // Fewer reflections than this cannot show that any are missing.
  constexpr double kMinPresent = 20;
  for (const char* name : {"F222", "R3", "C222", "A222", "B222", "I222"}) {
    SpaceGroup group = SpaceGroup::named(name).value_or(SpaceGroup());
    std::array<double, 2> sums{}, counts{1e-9, 1e-9};
    for (const Reflection& r : reflections) {
      if (!r.summed.exists()) continue;
      const int side = group.is_absent_by_centring(r.predicted.hkl) ? 1 : 0;
      sums[side] += r.summed.value / std::sqrt(r.summed.variance);
      ++counts[side];
    }
    if (counts[0] > kMinPresent &&
        sums[1] / counts[1] <
            std::min(kMaxAbsentRatio * sums[0] / counts[0], kMaxAbsentIOverSigma)) {
      return group;
    }
  }
  return {};
}

}  // namespace

UnmergedFile read_shelx_hkl(const fs::path& path, const KnownCrystal& known) {
  LineReader lines(path);
  std::vector<Reflection> reflections;
  while (lines.next_with_text()) {
    const auto fields = hklf4_fields(lines.line());
    if (fields.size() >= 3 &&
        std::ranges::all_of(std::span(fields).first(3), [](auto field) { return field == "0"; })) {
      break;
    }
    if (fields.size() < 5 || (reflections.empty() && !parse_number(fields[0]))) {
      lines.fail(reflections.empty()
                     ? "this is not an XDS_ASCII, INTEGRATE.HKL, MTZ or SHELX HKLF 4 file"
                     : "a reflection needs h, k, l, an intensity and its sigma");
    }
    const auto number = [&](size_t n) { return lines.number(fields[n], "a reflection"); };
    if (fields.size() > 5 && number(5) < -1) {
      lines.fail(
          "a batch under -1 means the twinned reflections of HKLF 5, which cannot be scaled");
    }
    reflections.push_back(
        {.predicted = {.hkl = checked_indices(path, {number(0), number(1), number(2)}), .z = 0.5},
         .summed = estimate_of(number(3), number(4)),
         .partiality = 1});
  }
  if (reflections.empty()) throw InputError(path, "it has no reflections");

  UnmergedFile file;
  std::optional<CellLine> stated = find_cell(lines);
  for (const char* ending : {".ins", ".res"}) {
    const fs::path beside = without_compression(path).replace_extension(ending);
    if (std::error_code error; stated || !fs::is_regular_file(beside, error)) continue;
    LineReader instructions(beside);
    stated = find_cell(instructions);
    if (stated) {
      file.notes.push_back(fmt::format(
          "The wavelength, and the cell unless it is given, are those of {}.", beside.string()));
    }
  }
  if (!known.cell && !stated) throw InputError(path, "a SHELX file has no cell: give --cell");
  const SpaceGroup lattice = known.group ? *known.group : centring_of(reflections);
  const CellLine given = stated.value_or(CellLine());
  file.sweeps.push_back(
      {bare_experiment(known.cell.value_or(given.cell), lattice, given.wavelength),
       {},
       std::move(reflections)});
  return file;
}

}  // namespace harker
