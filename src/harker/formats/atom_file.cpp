#include "harker/formats/atom_file.h"

#include <map>

#include "harker/formats/file_io.h"
#include "harker/formats/text.h"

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
  if (kind == ".pdb" || kind == ".pqr") return pdb_source(lines, kind == ".pqr");
  const auto read =
      kind == ".xyz" ? read_xyz_frame : (kind == ".gro" ? read_gro_frame : read_lammps_frame);
  return [lines, read](AtomFrame& frame) { return read(*lines, frame); };
}

}  // namespace harker
