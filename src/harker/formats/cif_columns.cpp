#include "harker/formats/cif_columns.h"

#include <gemmi/cif.hpp>

namespace harker {

CifColumns read_cif_columns(const std::string& text) {
  namespace cif = gemmi::cif;
  const cif::Document document = cif::read_memory(text.data(), text.size(), "header");
  if (document.blocks.empty()) throw std::runtime_error("it has no data block");
  CifColumns columns;
  const auto add = [&](const std::string& tag, const std::string& value) {
    columns[gemmi::to_lower(tag)].push_back(cif::as_string(value));
  };
  for (const cif::Item& item : document.blocks.front().items) {
    if (item.type == cif::ItemType::Pair) add(item.pair[0], item.pair[1]);
    if (item.type != cif::ItemType::Loop) continue;
    const cif::Loop& loop = item.loop;
    for (size_t i = 0; i < loop.values.size(); ++i) {
      add(loop.tags[i % loop.tags.size()], loop.values[i]);
    }
  }
  return columns;
}

}  // namespace harker
