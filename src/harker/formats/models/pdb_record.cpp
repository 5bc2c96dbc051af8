#include "harker/formats/models/pdb_record.h"

#include <algorithm>
#include <cctype>

#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// The last columns of z, the occupancy and the B factor: a whole line may end after any of them.
constexpr size_t kEndOfZ = 54, kEndOfOccupancy = 60, kEndOfB = 66;

void regularise_atom(const LineReader& lines, const PdbRecord& record, std::string& line) {
  record.position();
  if (line.size() < kEndOfB && line.size() != kEndOfZ && line.size() != kEndOfOccupancy &&
      lines.may_end_in_cut_number()) {
    lines.fail("the file is cut short");
  }
  line.resize(80, ' ');
  const auto check_or_fill = [&](size_t last, const char* what, const char* usual) {
    if (record.columns(last - 5, last).empty()) {
      line.replace(last - 6, 6, usual);
    } else {
      record.number(last - 5, last, what);
    }
  };
  check_or_fill(kEndOfOccupancy, "the occupancy", "  1.00");
  check_or_fill(kEndOfB, "the B factor", " 20.00");
  // Old files end each line with an identifier, where the element and the charge now stand.
  const bool has_charge =
      line[78] >= '0' && line[78] <= '9' && (line[79] == '+' || line[79] == '-');
  if (record.element_symbol().empty()) line.replace(76, 2, "  ");
  if (!has_charge) line.replace(78, 2, "  ");
}

}  // namespace

PdbRecord::PdbRecord(const LineReader& lines)
    : lines_(lines), name_(lower_case(trimmed(lines.line()).substr(0, 6))) {}

std::string_view PdbRecord::columns(size_t first, size_t last) const {
  const std::string_view line = lines_.line();
  return first <= line.size() ? trimmed(line.substr(first - 1, last - first + 1)) : "";
}

void PdbRecord::require_coordinates() const {
  if (lines_.line().size() < kEndOfZ) {
    lines_.fail("an atom needs its coordinates in columns 31 to 54");
  }
}

Vec3 PdbRecord::position() const {
  require_coordinates();
  const auto at = [&](size_t first) { return number(first, first + 7, "a coordinate"); };
  return {at(31), at(39), at(47)};
}

std::string_view PdbRecord::element_symbol() const {
  const std::string_view symbol = columns(77, 78);
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  return std::ranges::all_of(symbol, is_letter) ? symbol : "";
}

Cell PdbRecord::cell() const {
  const auto at = [&](size_t first, size_t last) { return number(first, last, "the cell"); };
  return {at(7, 15), at(16, 24), at(25, 33), at(34, 40), at(41, 47), at(48, 54)};
}

bool is_nearly_orthogonal(const Mat3& matrix) {
  // SCALEn has six decimals, so a long cell edge keeps only three or four digits.
  constexpr double kMaxSquaredStrain = 1e-4;
  const Mat3 strain = matrix * matrix.transposed() - Mat3::identity();
  return strain.dot(strain) < kMaxSquaredStrain;
}

std::string regular_pdb_text(const std::filesystem::path& path, std::vector<std::string>& notes) {
  constexpr std::array kUnchanged{"anisou", "scale", "mtrix", "model", "end", "ter"};
  LineReader lines(path);
  std::string text;
  for (bool has_ended = false; lines.next();) {
    const PdbRecord record(lines);
    if (has_ended && record.is_atom()) {
      notes.emplace_back("The atoms after its END record are not read.");
      break;
    }
    has_ended = has_ended || record.name() == "end";
    const auto is = [&](const char* name) { return record.name().starts_with(name); };
    std::string line(lines.line().substr(0, lines.line().find_last_not_of(" \t\r") + 1));
    if (record.is_atom()) {
      regularise_atom(lines, record, line);
    } else if (is("seqres") || is("link") || is("ssbond")) {
      line.resize(80, ' ');
    } else if (is("cryst1")) {
      record.cell();
      line.resize(80, ' ');
    } else if (std::ranges::none_of(kUnchanged, is)) {
      line.clear();
    }
    text.append(line).push_back('\n');
  }
  return text;
}

}  // namespace harker
