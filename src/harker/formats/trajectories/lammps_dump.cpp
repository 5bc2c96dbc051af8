// LAMMPS's text dumps.
#include <fmt/core.h>

#include <numeric>
#include <optional>

#include "harker/formats/bytes/text.h"
#include "harker/formats/trajectories/atom_file.h"

namespace harker {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view line) {
  const std::string lower = lower_case(line);
  const auto views = split(lower);
  return {views.begin(), views.end()};
}

std::optional<size_t> index_of(const Words& words, const std::string& word) {
  const auto found = std::ranges::find(words, word);
  return found == words.end() ? std::nullopt : std::optional<size_t>(found - words.begin());
}

// Reads the box into the frame, and returns its origin.
Vec3 read_box(LineReader& lines, const Words& heading, AtomFrame& frame) {
  const bool is_general = index_of(heading, "abc").has_value();
  const size_t count = is_general ? 4 : (index_of(heading, "xy") ? 3 : 2);
  std::array<std::array<double, 4>, 3> rows{};
  for (auto& row : rows) {
    if (!lines.next_with_text()) lines.require("the box's bounds");
    const auto words = split(lines.line());
    if (words.size() != count) {
      lines.fail(fmt::format("the box's bounds need {} numbers on each line", count));
    }
    for (size_t n = 0; n < count; ++n) row[n] = lines.number(words[n], "a bound of the box");
  }
  const auto& [x, y, z] = rows;
  Vec3 origin{x[3], y[3], z[3]};
  if (is_general) {
    frame.set_cell({{{x[0], x[1], x[2]}, {y[0], y[1], y[2]}, {z[0], z[1], z[2]}}});
  } else {
    // The bounds are those of the upright box around the tilted one.
    const double xy = x[2], xz = y[2], yz = z[2];
    origin = {x[0] - std::min({0.0, xy, xz, xy + xz}), y[0] - std::min(0.0, yz), z[0]};
    frame.set_cell({{{x[1] - std::max({0.0, xy, xz, xy + xz}) - origin.x, 0, 0},
                     {xy, y[1] - std::max(0.0, yz) - origin.y, 0},
                     {xz, yz, z[1] - z[0]}}});
  }
  size_t axis = 0;
  for (const std::string& word : heading) {
    const bool is_flag = word.size() == 2 && word.find_first_not_of("pfsm") == std::string::npos;
    if (is_flag && axis < 3) frame.periodic[axis++] = word == "pp";
  }
  return origin;
}

struct Coordinates {
  std::array<size_t, 3> columns{};
  bool are_scaled = false;
};

Coordinates find_coordinates(const LineReader& lines, const Words& names) {
  for (const std::string ending : {"", "u", "s", "su"}) {
    const auto x = index_of(names, 'x' + ending), y = index_of(names, 'y' + ending),
               z = index_of(names, 'z' + ending);
    if (x && y && z) return {{*x, *y, *z}, ending.starts_with('s')};
  }
  lines.fail("the atoms have no coordinates: x y z, xu yu zu, xs ys zs or xsu ysu zsu");
}

// Reads the atoms into the frame, and returns their ids if the file has them.
std::vector<double> read_dump_atoms(LineReader& lines, const Words& names, size_t count,
                                    const Vec3& origin, AtomFrame& frame) {
  const Coordinates coordinates = find_coordinates(lines, names);
  const auto type = index_of(names, "type"), element = index_of(names, "element"),
             charge = index_of(names, "q");
  const auto id = index_of(names, "id");
  std::vector<double> ids;
  const auto& c = frame.cell;
  const Mat3 axes = Mat3::from_columns({c[0], c[1], c[2]}, {c[3], c[4], c[5]}, {c[6], c[7], c[8]});
  for (size_t atom = 0; atom < count; ++atom) {
    if (!lines.next_with_text()) lines.require(fmt::format("atom {} of {}", atom + 1, count));
    const auto words = split(lines.line());
    if (words.size() != names.size()) {
      lines.fail(
          fmt::format("an atom needs {} columns, and this has {}", names.size(), words.size()));
    }
    const auto along = [&](int axis) {
      return lines.number(words[coordinates.columns[axis]], "a coordinate");
    };
    const Vec3 at{along(0), along(1), along(2)};
    frame.add(type ? words[*type] : "X", coordinates.are_scaled ? origin + axes * at : at);
    if (element) frame.elements.emplace_back(words[*element]);
    if (charge) frame.charges.push_back(lines.number(words[*charge], "the charge"));
    if (id) ids.push_back(lines.number(words[*id], "the id"));
  }
  return ids;
}

bool read_dump_frame(LineReader& lines, AtomFrame& frame, std::vector<double>& ids) {
  if (!lines.next_with_text()) return false;
  std::optional<size_t> count;
  std::optional<Vec3> origin;
  for (;;) {
    const Words words = words_of(lines.line());
    if (words.size() < 2 || words[0] != "item:") {
      lines.fail("a line that starts with ITEM: is expected here");
    }
    if (words[1] == "atoms") {
      if (!count || !origin) {
        lines.fail("the number of atoms and the box must come before the atoms");
      }
      ids = read_dump_atoms(lines, {words.begin() + 2, words.end()}, *count, *origin, frame);
      return true;
    }
    if (words[1] == "box") {
      origin = read_box(lines, words, frame);
    } else if (!lines.next_with_text()) {
      lines.require("the item's value");
    } else if (words[1] == "number") {
      count = lines.count(lines.line(), "the number of atoms");
    } else if (const std::string units(trimmed(lines.line()));
               words[1] == "units" && units != "real" && units != "metal") {
      frame.notes.push_back(fmt::format(
          "The file's units are '{}', and its lengths are taken as they stand.", units));
    }
    if (!lines.next_with_text()) lines.require("the atoms");
  }
}

std::vector<size_t> order_of(const std::vector<double>& ids) {
  std::vector<size_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return ids[i]; });
  return order;
}

// LAMMPS writes each frame's atoms in any order, so they are put into that of the first frame.
void restore_order(const std::vector<double>& ids, std::vector<double>& first_ids,
                   AtomFrame& frame) {
  if (ids == first_ids) return;
  const std::vector<size_t> by_id = order_of(ids), first_by_id = order_of(first_ids);
  if (!std::ranges::equal(by_id, first_by_id,
                          [&](size_t a, size_t b) { return ids[a] == first_ids[b]; })) {
    if (!first_ids.empty()) {
      frame.notes.emplace_back(
          "The frames hold different atoms, so an atom's number changes between them.");
    }
    first_ids = ids;
    return;
  }
  const auto rearrange = [&](auto& column, size_t each) {
    const auto given = column;
    for (size_t n = 0; n < given.size(); ++n) {
      column[first_by_id[n / each] * each + n % each] = given[by_id[n / each] * each + n % each];
    }
  };
  rearrange(frame.positions, 3);
  rearrange(frame.names, 1);
  rearrange(frame.elements, 1);
  rearrange(frame.charges, 1);
  frame.notes.emplace_back(
      "Later frames' atoms are put, by their ids, into the first frame's order.");
}

}  // namespace

AtomSource lammps_source(LineReader& lines) {
  return [&lines, first_ids = std::vector<double>()](AtomFrame& frame) mutable {
    std::vector<double> ids;
    if (!read_dump_frame(lines, frame, ids)) return false;
    restore_order(ids, first_ids, frame);
    return true;
  };
}

}  // namespace harker
