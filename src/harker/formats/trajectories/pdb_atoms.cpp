// PDB and PQR files, one model at a time. gemmi's reader does not serve here: it holds all models
// of a trajectory at once, it reads no PQR, and it gathers atoms by residue number, which reorders
// them where a simulation's numbers wrap round at 9999.
#include <cctype>

#include "harker/formats/bytes/text.h"
#include "harker/formats/models/pdb_record.h"
#include "harker/formats/trajectories/unit_cell_contents.h"

namespace harker {
namespace {

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

// Without an element symbol, the atom's name gives the element: right-justified in its first two
// columns, unless it is a hydrogen's name that fills all four.
std::string element_of(const PdbRecord& record, std::string_view line) {
  if (const auto given = record.element_symbol(); !given.empty()) return std::string(given);
  if (!is_letter(line[12])) return std::string(record.columns(14, 14));
  const bool is_one_letter = (line[12] == 'H' && line[15] != ' ') || !is_letter(line[13]);
  return std::string(line.substr(12, is_one_letter ? 1 : 2));
}

// PQR's fields are separated by spaces, except where a wide negative number touches the one before.
std::vector<std::string_view> pqr_words(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::string_view word : split(line)) {
    for (size_t i = 1; i < word.size(); ++i) {
      if (word[i] != '-' || is_letter(word[i - 1]) || word.find('.') > i) continue;
      words.push_back(word.substr(0, i));
      word.remove_prefix(std::exchange(i, 0));
    }
    words.push_back(word);
  }
  return words;
}

class PdbReader {
 public:
  PdbReader(LineReader& lines, bool is_pqr) : lines_(lines), is_pqr_(is_pqr) {}

  bool operator()(AtomFrame& frame) {
    AltlocFilter altloc_filter;
    bool is_in_model = false, has_ended = false;
    while (!has_ended && lines_.next()) {
      const PdbRecord record(lines_);
      const std::string& name = record.name();
      if (record.is_atom()) {
        is_pqr_ ? read_pqr_atom(frame) : read_atom(record, altloc_filter, frame);
      } else if (name.starts_with("model")) {
        is_in_model = true;
        has_ended = frame.size() > 0;
      } else if (name.starts_with("end")) {
        has_ended = frame.size() > 0 && name != "endbra" && name != "endroo";
      } else {
        read_symmetry(record);
      }
    }
    if (frame.size() == 0) return false;
    if (is_in_model && !has_ended && !is_first_) lines_.require("ENDMDL");
    is_first_ = false;
    altloc_filter.add_note(frame);
    fill_unit_cell(symmetry_, frame);
    return true;
  }

 private:
  void read_atom(const PdbRecord& record, AltlocFilter& altloc_filter, AtomFrame& frame) const {
    record.require_coordinates();
    const std::string_view line = lines_.line();
    if (!altloc_filter.keeps(line.substr(21, 6), record.columns(17, 17))) return;
    frame.add(record.columns(13, 16), record.position());
    frame.elements.push_back(element_of(record, line));
  }

  void read_pqr_atom(AtomFrame& frame) const {
    auto words = pqr_words(lines_.line());
    if (words.back().size() <= 2 && is_letter(words.back()[0])) words.pop_back();  // an element
    // A residue number has no decimal point, so one in x's place shows that a field is missing.
    if (words.size() < 8 || words[words.size() - 5].find('.') == std::string_view::npos) {
      lines_.fail("an atom needs to end in x, y, z, charge and radius");
    }
    const auto from_end = [&](size_t n, const char* what) {
      return lines_.number(words[words.size() - n], what);
    };
    frame.add(words[words[0].size() > 6 ? 1 : 2],
              {from_end(5, "x"), from_end(4, "y"), from_end(3, "z")});
    frame.charges.push_back(from_end(2, "the charge"));
    // The radius is not used, but any other word there would shift the columns.
    from_end(1, "the radius");
  }

  // Reads a row of SCALEn or MTRIXn, and returns whether it was the third.
  bool read_row(const PdbRecord& record) {
    const char digit = record.name().back();
    if (digit < '1' || digit > '3') return false;
    matrix_.rows[digit - '1'] = {record.number(11, 20, "the matrix"),
                                 record.number(21, 30, "the matrix"),
                                 record.number(31, 40, "the matrix")};
    shift_[digit - '1'] = record.number(46, 55, "the shift");
    return digit == '3';
  }

  void read_symmetry(const PdbRecord& record) {
    const std::string& name = record.name();
    if (name == "cryst1") {
      const Cell cell = record.cell();
      if (!symmetry_.set_cell(cell)) lines_.fail("the cell " + cell.text() + " is singular");
      const std::string group(record.columns(56, 66));
      if (symmetry_.cell && !group.empty() && !symmetry_.set_group(group)) {
        lines_.fail("the space group '" + group + "' is not known");
      }
    } else if (name.starts_with("scale") && symmetry_.cell && read_row(record)) {
      adopt_scale(*symmetry_.cell);
    } else if (name.starts_with("mtrix") && read_row(record)) {
      const Operation copy{matrix_, {shift_[0], shift_[1], shift_[2]}};
      if (record.columns(60, 60).empty() && !copy.is_identity()) {
        symmetry_.ncs_operators.push_back(copy);
      }
    }
  }

  // SCALEn has few digits, so it counts only where it rotates the cell or moves its origin.
  void adopt_scale(Mat3& cell) {
    const Mat3 change = cell.transposed() * matrix_;
    if (!is_nearly_orthogonal(change)) return;
    if (!Operation{change}.is_identity()) cell = cell * change;
    symmetry_.origin = -(cell.transposed() * Vec3{shift_[0], shift_[1], shift_[2]});
  }

  LineReader& lines_;
  bool is_pqr_, is_first_ = true;
  CrystalSymmetry symmetry_;
  Mat3 matrix_;
  std::array<double, 3> shift_{};
};

}  // namespace

AtomSource pdb_source(LineReader& lines, bool is_pqr) { return PdbReader(lines, is_pqr); }

}  // namespace harker
