#include "harker/formats/cif_columns.h"

#include <gemmi/cif.hpp>

namespace harker {

namespace {

namespace cif = gemmi::cif;

CifColumns columns_of(const cif::Block& block) {
  CifColumns columns;
  const auto add = [&](const std::string& tag, const std::string& value) {
    columns[gemmi::to_lower(tag)].push_back(cif::as_string(value));
  };
  for (const cif::Item& item : block.items) {
    if (item.type == cif::ItemType::Pair) add(item.pair[0], item.pair[1]);
    if (item.type != cif::ItemType::Loop) continue;
    const cif::Loop& loop = item.loop;
    for (size_t i = 0; i < loop.values.size(); ++i) {
      add(loop.tags[i % loop.tags.size()], loop.values[i]);
    }
  }
  return columns;
}

}  // namespace

CifColumns read_cif_columns(const std::string& text, const std::string& tag_start) {
  const cif::Document document = cif::read_memory(text.data(), text.size(), "line");
  if (document.blocks.empty()) throw std::runtime_error("it has no data block");
  for (const cif::Block& block : document.blocks) {
    CifColumns columns = columns_of(block);
    const auto next = columns.lower_bound(tag_start);
    if (next != columns.end() && next->first.rfind(tag_start, 0) == 0) return columns;
  }
  return columns_of(document.blocks.front());
}

}  // namespace harker
