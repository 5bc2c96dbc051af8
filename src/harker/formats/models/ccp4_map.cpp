#include "harker/formats/models/ccp4_map.h"

#include <gemmi/ccp4.hpp>

#include "harker/formats/bytes/file_io.h"

namespace harker {

void write_ccp4_map(const std::filesystem::path& path, const Cell& cell,
                    const std::array<int, 3>& size, std::vector<float> values,
                    const SpaceGroup& group) {
  gemmi::Ccp4<float> map;
  // The header has room only for CCP4's number, which some settings lack.
  const gemmi::SpaceGroup* entry = gemmi::find_spacegroup_by_name(group.name());
  map.grid.spacegroup = entry->ccp4 != 0 ? entry : &gemmi::get_spacegroup_p1();
  map.grid.set_unit_cell(gemmi::UnitCell(cell.parameters()));
  map.grid.set_size(size[0], size[1], size[2]);
  map.grid.data = std::move(values);
  map.update_ccp4_header(2, true);
  // Unlike gemmi's writer, write_whole leaves no partial file when the disk is full.
  write_whole(path, [&](std::ostream& out) {
    for (const auto bytes :
         {std::as_bytes(std::span(map.ccp4_header)), std::as_bytes(std::span(map.grid.data))}) {
      out.write(reinterpret_cast<const char*>(bytes.data()),
                static_cast<std::streamsize>(bytes.size()));
    }
  });
}

}  // namespace harker
