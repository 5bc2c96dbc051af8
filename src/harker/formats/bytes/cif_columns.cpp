#include "harker/formats/bytes/cif_columns.h"

#include <gemmi/cif.hpp>

namespace harker {

namespace {

namespace cif = gemmi::cif;

CifColumns block_columns(const cif::Block& block) {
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

bool looks_like_cif(const std::string& text) {
  size_t at = text.find_first_not_of(" \t\r\n");
  while (at != std::string::npos && text[at] == '#') {
    at = text.find_first_not_of(" \t\r\n", text.find('\n', at));
  }
  return at != std::string::npos && gemmi::to_lower(text.substr(at, 5)) == "data_";
}

cif::Document parse_cif(const std::string& text) {
  cif::Document document = cif::read_memory(text.data(), text.size(), "line");
  if (document.blocks.empty()) throw std::runtime_error("it has no data block");
  return document;
}

CifColumns read_cif_columns(const std::string& text, const std::string& tag_start) {
  const cif::Document document = parse_cif(text);
  for (const cif::Block& block : document.blocks) {
    CifColumns columns = block_columns(block);
    const auto next = columns.lower_bound(tag_start);
    if (next != columns.end() && next->first.rfind(tag_start, 0) == 0) return columns;
  }
  return block_columns(document.blocks.front());
}

std::vector<std::pair<std::string, CifColumns>> read_cif_blocks(const std::string& text) {
  const cif::Document document = parse_cif(text);
  std::vector<std::pair<std::string, CifColumns>> blocks;
  blocks.reserve(document.blocks.size());
  for (const cif::Block& block : document.blocks) {
    blocks.emplace_back(block.name, block_columns(block));
  }
  return blocks;
}

}  // namespace harker
