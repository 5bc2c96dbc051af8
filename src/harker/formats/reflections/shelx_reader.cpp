// SHELX's HKLF 4: h, k, l, intensity, sigma and batch, in Fortran's format (3I4, 2F8, I4).
#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/core/limits.h"
#include "harker/formats/bytes/cif_columns.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/reflection_columns.h"
#include "harker/formats/reflections/unmerged_file.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// What the instructions of an .ins or .res file say about the reflections.
struct ShelxInstructions {
  std::optional<Cell> cell;
  double wavelength = 0;
  bool has_symmetry = false;
  // Rows that follow the end of the list, as in files that were joined.
  size_t later_rows = 0;
  // HKLF's code, and its matrix from the file's indices to the cell's.
  double code = 4;
  Matrix<Indices, Indices> matrix = Matrix<Indices, Indices>::identity();

  void read_hklf(const LineReader& lines, const std::vector<double>& values) {
    code = values.empty() ? 4 : values[0];
    if (code != 3 && code != 4) {
      lines.fail(fmt::format("HKLF {:g} cannot be scaled; only HKLF 4 and 3 can", code));
    }
    if (values.size() <= 2) return;
    if (values.size() < 11) lines.fail("the matrix of HKLF needs nine numbers");
    for (size_t i = 0; i < 3; ++i) {
      matrix.rows[i] = {values[2 + 3 * i], values[3 + 3 * i], values[4 + 3 * i]};
    }
    if (!(matrix.determinant() > 1e-3)) {
      lines.fail("the matrix of HKLF is singular, or changes the hand");
    }
  }
};

// Reads the lines that are left, or those of a CIF's text field. One that ends in '=' goes on in
// the next.
ShelxInstructions read_instructions(LineReader& lines) {
  ShelxInstructions found;
  while (lines.next() && !lines.line().starts_with(';')) {
    std::string line = lower_case(trimmed(lines.line().substr(0, lines.line().find('!'))));
    while (line.ends_with(" =") && lines.next()) {
      line.replace(line.size() - 1, 1, trimmed(lines.line()));
    }
    const std::string_view name = std::string_view(line).substr(0, line.find_first_of(" \t"));
    const std::vector<double> values = leading_numbers(std::string_view(line).substr(name.size()));
    if (values.size() >= 4 && parse_number(name)) ++found.later_rows;
    if (name == "hklf") found.read_hklf(lines, values);
    if (name == "symm") found.has_symmetry = true;
    if (name != "cell" || found.cell) continue;
    if (values.size() < 7) lines.fail("CELL needs the wavelength and six numbers");
    const Cell cell{values[1], values[2], values[3], values[4], values[5], values[6]};
    if (!is_possible_cell(cell)) lines.fail(fmt::format("this is no cell ({})", kCellLimit));
    found.cell = cell;
    found.wavelength = std::max(values[0], 0.0);
  }
  return found;
}

// A reflection that the matrix takes off the lattice becomes 0 0 0, and so is dropped.
void apply_hklf(const fs::path& path, const ShelxInstructions& instructions,
                std::vector<Reflection>& reflections) {
  for (Reflection& r : reflections) {
    const FractionalIndex moved = instructions.matrix * r.predicted.hkl.real();
    const FractionalIndex whole{std::rint(moved.x), std::rint(moved.y), std::rint(moved.z)};
    r.predicted.hkl = (moved - whole).length() < 0.1 ? checked_indices(path, whole) : Miller{};
    if (instructions.code != 3 || !r.summed.exists()) continue;
    const double f = r.summed.value, sigma = std::sqrt(r.summed.variance);
    r.summed = estimate_of(f * f, sigma * (2 * std::abs(f) + sigma));
  }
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

// Reads to the end of the list.
std::vector<Reflection> read_hklf_rows(LineReader& lines) {
  const fs::path& path = lines.path();
  std::vector<Reflection> reflections;
  for (bool follows_blank = false; lines.next();) {
    if (lines.line().starts_with(';')) break;
    if (trimmed(lines.line()).empty()) {
      follows_blank = !reflections.empty();
      continue;
    }
    const auto fields = hklf4_fields(lines.line());
    // For SHELX a blank line ends the list. Here it does if no reflection comes after it.
    if (std::exchange(follows_blank, false) && (fields.empty() || !parse_number(fields[0]))) {
      lines.put_back();
      break;
    }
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
  return reflections;
}

// Moves into the text field of a CIF's first item with this tag. Returns false if it has none.
bool enter_text_field(LineReader& lines, std::string_view tag) {
  while (lines.next()) {
    if (lower_case(trimmed(lines.line())) == tag) {
      return lines.next_with_text() && lines.line().starts_with(';');
    }
  }
  return false;
}

constexpr const char* kSquaresTag = "_refln_f_squared_meas";

// Without any standard uncertainty in brackets.
std::optional<double> cif_number(const std::string& text) {
  return parse_number(text.substr(0, text.find('(')));
}

std::vector<Reflection> read_refln_rows(const fs::path& path, CifColumns& block) {
  const size_t count = block[kSquaresTag].size();
  if (count == 0) {
    throw InputError(path, "this CIF has neither _shelx_hkl_file nor _refln_F_squared_meas");
  }
  std::vector<Reflection> rows;
  for (size_t n = 0; n < count; ++n) {
    const auto number = [&](const std::string& tag) {
      const auto value = n < block[tag].size() ? cif_number(block[tag][n]) : std::nullopt;
      if (!value) {
        throw InputError(path, fmt::format("reflection {} has no number for {}", n + 1, tag));
      }
      return *value;
    };
    // These stand for an intensity that was not measured.
    if (std::string_view("?.").find(block[kSquaresTag][n]) != std::string_view::npos) continue;
    const FractionalIndex index{number("_refln_index_h"), number("_refln_index_k"),
                                number("_refln_index_l")};
    rows.push_back({.predicted = {.hkl = checked_indices(path, index), .z = 0.5},
                    .summed = estimate_of(number(kSquaresTag), number("_refln_f_squared_sigma")),
                    .partiality = 1});
  }
  if (rows.empty()) throw InputError(path, "it has no reflections");
  return rows;
}

// A core CIF has SHELX's files inside it, or a list of F^2. Its own cell is the one that counts.
std::pair<std::vector<Reflection>, ShelxInstructions> read_core_cif(const fs::path& path) {
  LineReader hkl(path), res(path);
  const bool has_hkl = enter_text_field(hkl, "_shelx_hkl_file");
  ShelxInstructions stated = has_hkl && enter_text_field(res, "_shelx_res_file")
                                 ? read_instructions(res)
                                 : ShelxInstructions();
  stated.later_rows = 0;
  CifColumns block;
  try {
    block = read_cif_columns(read_typed_text(path), has_hkl ? "_shelx_hkl_file" : kSquaresTag);
  } catch (const std::runtime_error& error) {
    throw InputError(path, error.what());
  }
  const auto number = [&](const std::string& tag) {
    return block[tag].empty() ? 0 : cif_number(block[tag].front()).value_or(0);
  };
  const Cell cell{number("_cell_length_a"),   number("_cell_length_b"),
                  number("_cell_length_c"),   number("_cell_angle_alpha"),
                  number("_cell_angle_beta"), number("_cell_angle_gamma")};
  if (is_possible_cell(cell)) stated.cell = cell;
  if (const double own = number("_diffrn_radiation_wavelength"); own > 0) stated.wavelength = own;
  return {has_hkl ? read_hklf_rows(hkl) : read_refln_rows(path, block), stated};
}

std::pair<std::vector<Reflection>, ShelxInstructions> read_rows_and_instructions(
    const fs::path& path) {
  LineReader lines(path);
  while (lines.next_with_text() && trimmed(lines.line()).starts_with('#')) continue;
  if (lower_case(trimmed(lines.line())).starts_with("data_")) return read_core_cif(path);
  LineReader from_start(path);
  std::vector<Reflection> reflections = read_hklf_rows(from_start);
  return {std::move(reflections), read_instructions(from_start)};
}

}  // namespace

UnmergedFile read_shelx_hkl(const fs::path& path, const KnownCrystal& known) {
  auto [reflections, stated] = read_rows_and_instructions(path);
  UnmergedFile file;
  if (stated.later_rows > 0) {
    file.notes.push_back(fmt::format("{} rows of {} follow the row 0 0 0, and are not read.",
                                     stated.later_rows, path.filename().string()));
  }
  for (const char* ending : {".ins", ".res"}) {
    const fs::path beside = without_compression(path).replace_extension(ending);
    if (std::error_code error; stated.cell || !fs::is_regular_file(beside, error)) continue;
    LineReader instructions(beside);
    stated = read_instructions(instructions);
    if (stated.cell) {
      file.notes.push_back(fmt::format(
          "The wavelength, and the cell unless it is given, are those of {}.", beside.string()));
    }
  }
  if (!known.cell && !stated.cell) throw InputError(path, "a SHELX file has no cell: give --cell");
  const Cell cell = known.cell.value_or(stated.cell.value_or(Cell()));
  if (const auto change = stated.matrix - Matrix<Indices, Indices>::identity();
      change.dot(change) > 1e-6) {
    const bool is_its_cell = stated.cell.value_or(cell).distance_to(cell) < kKnownCellTolerance;
    file.notes.emplace_back(
        is_its_cell ? "The indices were changed by the matrix of HKLF."
                    : "The matrix of HKLF is not applied, since the given cell is another.");
    if (!is_its_cell) stated.matrix = Matrix<Indices, Indices>::identity();
  }
  if (stated.has_symmetry && !known.group) {
    file.notes.emplace_back(
        "LATT and SYMM are not applied: the group is found from the data (--space-group).");
  }
  apply_hklf(path, stated, reflections);
  const SpaceGroup lattice = known.group ? *known.group : centring_of(reflections);
  file.sweeps.push_back(
      {bare_experiment(cell, lattice, stated.wavelength), {}, std::move(reflections)});
  return file;
}

}  // namespace harker
