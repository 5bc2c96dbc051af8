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
  /// Positions (x, y, z of each atom) and the cell (rows a, b, c) are in angstroms.
  std::vector<double> positions;
  std::array<double, 9> cell{};
  std::array<bool, 3> periodic{};
  std::vector<std::string> names;
  /// Each of these four is empty if the file does not have it.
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

/// Reads the next frame into an empty one, and returns false at the end. A fault is an InputError
/// that names the line.
using AtomSource = std::function<bool(AtomFrame&)>;

/// Chooses the format by the file's extension, or else by its first line.
AtomSource open_atom_file(const std::filesystem::path& path);

bool read_xyz_frame(LineReader& lines, AtomFrame& frame);
bool read_gro_frame(LineReader& lines, AtomFrame& frame);
/// The reader must outlive each of these sources.
AtomSource lammps_source(LineReader& lines);
AtomSource pdb_source(LineReader& lines, bool is_pqr);
AtomSource cif_source(LineReader& lines);

void write_xyz_frame(std::ostream& out, const AtomFrame& frame);

}  // namespace harker
