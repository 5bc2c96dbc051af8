// PDB and PQR files, one model at a time, so that a trajectory need not fit in memory.
#include <cctype>

#include "harker/formats/bytes/text.h"
#include "harker/formats/trajectories/unit_cell_contents.h"

namespace harker {
namespace {

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

// Columns count from 1, and both ends are included.
std::string_view columns(std::string_view line, size_t first, size_t last) {
  return first <= line.size() ? trimmed(line.substr(first - 1, last - first + 1)) : "";
}

// Old files have an identifier where the element now stands. A name has its element right-justified
// in its first two columns, unless it is a hydrogen's that fills all four.
std::string element_of(std::string_view line) {
  const std::string_view given = columns(line, 77, 78);
  if (!given.empty() && std::ranges::all_of(given, is_letter)) return std::string(given);
  if (!is_letter(line[12])) return std::string(columns(line, 14, 14));
  const bool is_one_letter = (line[12] == 'H' && line[15] != ' ') || !is_letter(line[13]);
  return std::string(line.substr(12, is_one_letter ? 1 : 2));
}

// PQR is apart by spaces, except where a wide negative number touches the one before.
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
  PdbReader(std::shared_ptr<LineReader> lines, bool is_pqr)
      : lines_(std::move(lines)), is_pqr_(is_pqr) {}

  bool operator()(AtomFrame& frame) {
    FirstConformer conformers;
    bool is_in_model = false, has_ended = false;
    while (!has_ended && lines_->next()) {
      const std::string record = lower_case(trimmed(lines_->line()).substr(0, 6));
      if (record.starts_with("atom") || record == "hetatm") {
        is_pqr_ ? read_pqr_atom(frame) : read_atom(conformers, frame);
      } else if (record.starts_with("model")) {
        is_in_model = true;
        has_ended = frame.size() > 0;
      } else if (record.starts_with("end")) {
        has_ended = frame.size() > 0 && record != "endbra" && record != "endroo";
      } else {
        read_symmetry(record);
      }
    }
    if (frame.size() == 0) return false;
    if (is_in_model && !has_ended && !is_first_) lines_->require("ENDMDL");
    is_first_ = false;
    conformers.add_note(frame);
    fill_unit_cell(symmetry_, frame);
    return true;
  }

 private:
  double number(size_t first, size_t last, const char* what) const {
    return lines_->number(columns(lines_->line(), first, last), what);
  }

  void read_atom(FirstConformer& conformers, AtomFrame& frame) const {
    const std::string_view line = lines_->line();
    if (line.size() < 54) lines_->fail("an atom needs its coordinates in columns 31 to 54");
    if (!conformers.keeps(line.substr(21, 6), columns(line, 17, 17))) return;
    frame.add(columns(line, 13, 16),
              {number(31, 38, "x"), number(39, 46, "y"), number(47, 54, "z")});
    frame.elements.push_back(element_of(line));
  }

  void read_pqr_atom(AtomFrame& frame) const {
    auto words = pqr_words(lines_->line());
    if (words.back().size() <= 2 && is_letter(words.back()[0])) words.pop_back();  // an element
    // A residue's number has no decimal point, and so shows that a field is missing.
    if (words.size() < 8 || words[words.size() - 5].find('.') == std::string_view::npos) {
      lines_->fail("an atom needs to end in x, y, z, charge and radius");
    }
    const auto from_end = [&](size_t n, const char* what) {
      return lines_->number(words[words.size() - n], what);
    };
    frame.add(words[words[0].size() > 6 ? 1 : 2],
              {from_end(5, "x"), from_end(4, "y"), from_end(3, "z")});
    frame.charges.push_back(from_end(2, "the charge"));
  }

  // A row of SCALEn or MTRIXn. True once it is the last.
  bool read_row(char digit) {
    if (digit < '1' || digit > '3') return false;
    matrix_.rows[digit - '1'] = {number(11, 20, "the matrix"), number(21, 30, "the matrix"),
                                 number(31, 40, "the matrix")};
    shift_[digit - '1'] = number(46, 55, "the shift");
    return digit == '3';
  }

  void read_symmetry(const std::string& record) {
    const std::string_view line = lines_->line();
    if (record == "cryst1") {
      const Cell cell{number(7, 15, "a"),      number(16, 24, "b"),    number(25, 33, "c"),
                      number(34, 40, "alpha"), number(41, 47, "beta"), number(48, 54, "gamma")};
      if (!symmetry_.set_cell(cell)) lines_->fail("the cell " + cell.text() + " is singular");
      const std::string group(columns(line, 56, 66));
      if (symmetry_.cell && !group.empty() && !symmetry_.set_group(group)) {
        lines_->fail("the space group '" + group + "' is not known");
      }
    } else if (record.starts_with("scale") && symmetry_.cell && read_row(record.back())) {
      adopt_scale(*symmetry_.cell);
    } else if (record.starts_with("mtrix") && read_row(record.back())) {
      const Operation copy{matrix_, {shift_[0], shift_[1], shift_[2]}};
      if (columns(line, 60, 60).empty() && !copy.is_identity()) symmetry_.copies.push_back(copy);
    }
  }

  // SCALE has few digits, so it counts only where it turns the cell or moves its origin.
  void adopt_scale(Mat3& cell) {
    const Mat3 turn = cell.transposed() * matrix_;
    const Mat3 stretch = turn * turn.transposed() - Mat3::identity();
    if (stretch.dot(stretch) > 1e-4) return;
    if (!Operation{turn}.is_identity()) cell = cell * turn;
    symmetry_.origin = -(cell.transposed() * Vec3{shift_[0], shift_[1], shift_[2]});
  }

  std::shared_ptr<LineReader> lines_;
  bool is_pqr_, is_first_ = true;
  CrystalSymmetry symmetry_;
  Mat3 matrix_;
  std::array<double, 3> shift_{};
};

}  // namespace

AtomSource pdb_source(const std::shared_ptr<LineReader>& lines, bool is_pqr) {
  return PdbReader(lines, is_pqr);
}

}  // namespace harker
