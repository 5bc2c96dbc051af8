// Files of atoms, as the neighbour search and PME need them. docs/periodic.md lists the formats.
#pragma once

#include <algorithm>
#include <functional>
#include <ostream>
#include <vector>

#include "harker/core/cell.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/periodic/frames.h"

namespace harker {

struct AtomFrame {
  /// In angstroms; the cell's vectors are rows.
  std::vector<double> positions;
  std::array<double, 9> cell{};
  std::array<bool, 3> periodic{};
  std::vector<std::string> names;
  /// Each of these is empty if the file does not have it.
  std::vector<std::string> elements;
  std::vector<double> charges, occupancies;
  std::vector<int64_t> molecules;
  /// What was assumed, or done to the file's atoms.
  std::vector<std::string> notes;

  size_t size() const { return names.size(); }
  Vec3 position(size_t i) const {
    return {positions[3 * i], positions[3 * i + 1], positions[3 * i + 2]};
  }
  void add(std::string_view name, const Vec3& at) {
    names.emplace_back(name);
    positions.insert(positions.end(), {at.x, at.y, at.z});
  }
  void set_cell(const std::array<Vec3, 3>& rows) {
    for (int n = 0; n < 9; ++n) cell[n] = rows[n / 3][n % 3];
    periodic = {true, true, true};
  }
  Frames<double> view() const { return {positions, cell, 1, periodic}; }
};

/// Fills an empty frame with the next one; false at the end. A fault is an InputError with the
/// line.
using AtomSource = std::function<bool(AtomFrame&)>;

/// Goes by the name's ending, or else by the first line.
AtomSource open_atom_file(const std::filesystem::path& path);

bool read_xyz_frame(LineReader& lines, AtomFrame& frame);
bool read_gro_frame(LineReader& lines, AtomFrame& frame);
AtomSource lammps_source(const std::shared_ptr<LineReader>& lines);
AtomSource pdb_source(const std::shared_ptr<LineReader>& lines, bool is_pqr);
AtomSource cif_source(LineReader& lines);

void write_xyz_frame(std::ostream& out, const AtomFrame& frame);

}  // namespace harker
