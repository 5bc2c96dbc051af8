#include "harker/formats/trajectories/atom_file.h"

#include <map>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

std::string kind_by_first_line(LineReader& lines) {
  if (!lines.next()) throw InputError(lines.path(), "it is empty");
  lines.put_back();
  const std::string_view line = trimmed(lines.line());
  if (line.starts_with("ITEM:")) return ".dump";
  if (line.starts_with("data_")) return ".cif";
  if (line.starts_with("HEADER") || line.starts_with("CRYST1")) return ".pdb";
  if (parse_number(line)) return ".xyz";
  throw InputError(lines.path(),
                   "its format is not known: name it .xyz, .gro, .lammpstrj, .pqr, .pdb or .cif");
}

}  // namespace

AtomSource open_atom_file(const std::filesystem::path& path) {
  static const std::map<std::string, std::string> kKinds{
      {".xyz", ".xyz"},   {".extxyz", ".xyz"}, {".gro", ".gro"}, {".lammpstrj", ".dump"},
      {".dump", ".dump"}, {".pqr", ".pqr"},    {".pdb", ".pdb"}, {".ent", ".pdb"},
      {".cif", ".cif"},   {".mmcif", ".cif"}};
  const auto lines = std::make_shared<LineReader>(path);
  const auto known = kKinds.find(std::filesystem::path(plain_name(path)).extension());
  const std::string kind = known != kKinds.end() ? known->second : kind_by_first_line(*lines);
  if (kind == ".cif") return cif_source(*lines);
  AtomSource source = [lines, read = kind == ".xyz" ? read_xyz_frame : read_gro_frame](
                          AtomFrame& frame) { return read(*lines, frame); };
  if (kind == ".pdb" || kind == ".pqr") source = pdb_source(*lines, kind == ".pqr");
  if (kind == ".dump") source = lammps_source(*lines);
  return [lines, source](AtomFrame& frame) {
    const bool has_frame = source(frame);
    if (lines->may_end_in_cut_number()) {
      frame.notes.emplace_back(
          "The last line has no line end: if the file was cut, its last number is wrong.");
    }
    return has_frame;
  };
}

}  // namespace harker
