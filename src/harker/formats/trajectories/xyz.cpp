// Extended XYZ, and plain XYZ, which has no cell.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <optional>

#include "harker/formats/bytes/text.h"
#include "harker/formats/trajectories/atom_file.h"

namespace harker {
namespace {

constexpr std::string_view kInLists = " \t,[]{}";

// Takes a word, or what lies in quotes or brackets, off the front.
std::string_view take_value(std::string_view& rest) {
  constexpr std::string_view kOpening = "\"'{[", kClosing = "\"'}]";
  const size_t kind = rest.empty() ? std::string_view::npos : kOpening.find(rest[0]);
  size_t end = std::min(rest.find_first_of(" \t="), rest.size());
  if (kind != std::string_view::npos) {
    end = 1;
    for (int depth = 1; end < rest.size() && depth > 0; ++end) {
      depth += rest[end] == kClosing[kind] ? -1 : static_cast<int>(rest[end] == kOpening[kind]);
      if (rest[end] == '\\' && end + 1 < rest.size()) ++end;
    }
  }
  std::string_view value = rest.substr(0, end);
  rest = trimmed(rest.substr(end));
  if (kind == std::string_view::npos) return value;
  value.remove_prefix(1);
  if (value.ends_with(kClosing[kind])) value.remove_suffix(1);
  return value;
}

// The key=value pairs of the comment line, with the keys in lower case.
std::map<std::string, std::string> keys_of(std::string_view comment) {
  std::map<std::string, std::string> keys;
  for (std::string_view rest = trimmed(comment); !rest.empty();) {
    const std::string key = lower_case(take_value(rest));
    if (!rest.starts_with('=')) continue;
    rest = trimmed(rest.substr(1));
    keys[key] = take_value(rest);
  }
  return keys;
}

void read_periodicity(const LineReader& lines, std::string_view text, AtomFrame& frame) {
  const auto flags = split(text, kInLists);
  if (flags.size() != 3 && flags.size() != 1) lines.fail("pbc needs three values, each T or F");
  for (size_t axis = 0; axis < 3; ++axis) {
    const std::string flag = lower_case(flags[axis % flags.size()]);
    frame.periodic[axis] = flag == "t" || flag == "true" || flag == "1";
    if (!frame.periodic[axis] && flag != "f" && flag != "false" && flag != "0") {
      lines.fail("pbc needs three values, each T or F");
    }
  }
}

void read_cell(const LineReader& lines, const std::map<std::string, std::string>& keys,
               AtomFrame& frame) {
  if (const auto lattice = keys.find("lattice"); lattice != keys.end()) {
    const auto numbers = split(lattice->second, kInLists);
    if (numbers.size() != 9) {
      lines.fail(fmt::format("Lattice needs 9 numbers in quotes, and has {}", numbers.size()));
    }
    for (int n = 0; n < 9; ++n) {
      frame.cell[n] = lines.number(numbers[n], "a number of Lattice");
      // Unless pbc says otherwise, a zero vector is an axis that does not repeat.
      frame.periodic[n / 3] = frame.periodic[n / 3] || frame.cell[n] != 0;
    }
  }
  if (const auto pbc = keys.find("pbc"); pbc != keys.end()) {
    read_periodicity(lines, pbc->second, frame);
  }
  if (!keys.contains("lattice") && frame.periodic != std::array<bool, 3>{}) {
    lines.fail("pbc says that the atoms repeat, but there is no Lattice");
  }
}

struct XyzColumns {
  std::optional<size_t> name, position, charge, molecule;
  size_t count = 0;
};

XyzColumns columns_of(const LineReader& lines, std::string_view properties) {
  const auto fields = split(properties, ": \t");
  if (fields.size() % 3 != 0) lines.fail("Properties must be a list of name:type:count");
  std::map<std::string, size_t> first;
  XyzColumns columns;
  for (size_t i = 0; i < fields.size(); i += 3) {
    const std::string name = lower_case(fields[i]);
    const size_t count = lines.count(fields[i + 2], "a count in Properties");
    if (count == (name.starts_with("pos") ? 3 : 1)) first[name] = columns.count;
    columns.count += count;
  }
  const auto any_of = [&](std::initializer_list<const char*> names) -> std::optional<size_t> {
    for (const char* name : names) {
      if (first.contains(name)) return first[name];
    }
    return std::nullopt;
  };
  return {any_of({"species", "element", "symbols", "z", "type"}), any_of({"pos", "positions"}),
          any_of({"charge", "charges", "q", "initial_charges"}), any_of({"molecule"}),
          columns.count};
}

// A plain XYZ file may number its atoms, before their symbols or atomic numbers.
std::optional<double> serial_of_first_atom(const LineReader& lines,
                                           std::span<const std::string_view> words) {
  const auto first = parse_number(words[0]);
  if (!first) return std::nullopt;
  const auto is_whole = [](std::string_view word) {
    return word.find_first_not_of("0123456789") == std::string_view::npos;
  };
  if (!is_whole(words[0])) {
    lines.fail("an atom's line must begin with its symbol or its atomic number");
  }
  if (words.size() < 5) return std::nullopt;
  const bool has_species =
      !parse_number(words[1]) || (is_whole(words[1]) && words[1] != "0" &&
                                  !std::ranges::all_of(words.subspan(2, 3), is_whole));
  return has_species ? first : std::nullopt;
}

}  // namespace

bool read_xyz_frame(LineReader& lines, AtomFrame& frame) {
  if (!lines.next_with_text()) return false;
  const size_t count = lines.count(lines.line(), "the number of atoms");
  lines.require("the comment line");
  const auto keys = keys_of(lines.line());
  read_cell(lines, keys, frame);
  const bool is_declared = keys.contains("properties");
  XyzColumns columns =
      columns_of(lines, is_declared ? keys.at("properties") : "species:S:1:pos:R:3");
  if (!columns.position) lines.fail("Properties has no pos:R:3");

  std::optional<double> first_serial;
  for (size_t atom = 0; atom < count; ++atom) {
    if (!lines.next_with_text()) lines.require(fmt::format("atom {} of {}", atom + 1, count));
    const auto words = split(lines.line(), " \t");
    if (atom == 0 && !is_declared) first_serial = serial_of_first_atom(lines, words);
    if (first_serial) {
      columns = {.name = 1, .position = 2, .count = 5};
      if (parse_number(words[0]) != *first_serial + static_cast<double>(atom)) {
        lines.fail(
            "it is not clear whether the first column numbers the atoms: name the columns in "
            "Properties");
      }
    }
    if (words.size() < columns.count || (is_declared && words.size() > columns.count)) {
      lines.fail(
          fmt::format("an atom needs {} columns, and this has {}", columns.count, words.size()));
    }
    const auto along = [&](int axis) {
      return lines.number(words[*columns.position + axis], "a coordinate");
    };
    frame.add(columns.name ? words[*columns.name] : "X", {along(0), along(1), along(2)});
    if (columns.charge) frame.charges.push_back(lines.number(words[*columns.charge], "the charge"));
    if (columns.molecule) {
      frame.molecules.push_back(
          std::llround(lines.number(words[*columns.molecule], "the molecule")));
    }
  }
  return true;
}

void write_xyz_frame(std::ostream& out, const AtomFrame& frame) {
  const auto flag = [&](int axis) { return frame.periodic[axis] ? 'T' : 'F'; };
  out << fmt::format(
      "{}\nLattice=\"{}\" Properties=species:S:1:pos:R:3:name:S:1{} pbc=\"{} {} {}\"\n",
      frame.size(), fmt::join(frame.cell, " "), frame.charges.empty() ? "" : ":charge:R:1", flag(0),
      flag(1), flag(2));
  const auto word = [](const std::string& text) {
    return text.empty() ? "X" : fmt::format("{}", fmt::join(split(text), "_"));
  };
  for (size_t i = 0; i < frame.size(); ++i) {
    const Vec3 at = frame.position(i);
    out << fmt::format("{} {} {} {} {}",
                       word(frame.elements.empty() ? frame.names[i] : frame.elements[i]), at.x,
                       at.y, at.z, word(frame.names[i]))
        << (frame.charges.empty() ? "\n" : fmt::format(" {}\n", frame.charges[i]));
  }
}

}  // namespace harker
