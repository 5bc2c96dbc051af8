// Checked access to the columns of a PDB file. gemmi reads a damaged number as 0 and says nothing,
// so the numbers of every atom and cell are read here first.
#pragma once

#include "harker/core/cell.h"
#include "harker/formats/bytes/line_reader.h"

namespace harker {

/// The reader's current line. Columns count from 1 and ranges include both ends, as in the format's
/// description. A fault is an InputError that names the line.
class PdbRecord {
 public:
  explicit PdbRecord(const LineReader& lines);

  /// Columns 1 to 6, in lower case.
  const std::string& name() const { return name_; }
  bool is_atom() const { return name_.starts_with("atom") || name_ == "hetatm"; }
  /// The text is trimmed, and is empty beyond the line's end.
  std::string_view columns(size_t first, size_t last) const;
  double number(size_t first, size_t last, const char* what) const {
    return lines_.number(columns(first, last), what);
  }

  /// Fails if an ATOM or HETATM record ends before its coordinates do.
  void require_coordinates() const;
  Vec3 position() const;
  /// Empty if columns 77 and 78 are blank, or hold part of an old file's line identifier.
  std::string_view element_symbol() const;
  /// The cell of a CRYST1 record.
  Cell cell() const;

 private:
  const LineReader& lines_;
  std::string name_;
};

/// Whether a matrix made from SCALEn records is orthogonal, to the few digits that they have.
bool is_nearly_orthogonal(const Mat3& matrix);

/// The file's records of atoms and symmetry, checked and made regular for gemmi. Other lines are
/// left blank, so that gemmi's messages give the file's line numbers.
std::string regular_pdb_text(const std::filesystem::path& path, std::vector<std::string>& notes);

}  // namespace harker
