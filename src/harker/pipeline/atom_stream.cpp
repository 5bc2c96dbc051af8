#include "harker/pipeline/atom_stream.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"

namespace harker {

namespace fs = std::filesystem;

AtomStream::AtomStream(const AtomInput& input, std::vector<std::optional<fs::path>> other_files)
    : input_(input), source_(open_atom_file(input.file)) {
  other_files.insert(other_files.end(), {input.file, input.atoms_file});
  std::set<fs::path> seen;
  for (const auto& file : other_files) {
    std::error_code error;
    if (file && !seen.insert(fs::weakly_canonical(fs::absolute(*file), error)).second && !error) {
      throw InputError(*file, "it is named twice, and would be overwritten");
    }
  }
}

void AtomStream::note(const std::string& text) {
  if (!text.empty() && notes_.insert(text).second && input_.note) input_.note(text);
}

size_t AtomStream::for_each(const std::function<void(size_t, AtomFrame&)>& work) {
  size_t number = 0;
  with_output(input_.atoms_file, [&](std::ostream* atoms) {
    for (AtomFrame frame; source_(frame); frame = AtomFrame(), ++number) {
      for (const std::string& text : frame.notes) note(text);
      if (input_.cell) frame.set_cell(input_.cell->real_basis().rows);
      try {
        work(number, frame);
      } catch (const FrameError& error) {
        throw InputError(input_.file, FrameError(number, error.cause()).what());
      }
      if (atoms != nullptr) write_xyz_frame(*atoms, frame);
    }
    if (number == 0) throw InputError(input_.file, "it holds no atoms");
  });
  return number;
}

void with_output(const std::optional<fs::path>& file,
                 const std::function<void(std::ostream*)>& work) {
  if (!file) {
    work(nullptr);
    return;
  }
  write_whole(*file, [&](std::ostream& out) { work(&out); });
}

std::vector<int> match_atoms(const AtomFrame& frame, const std::vector<std::string>& keys) {
  const auto search = [&](const std::string& name, const std::string& element) {
    const auto find = [&](const std::string& wanted, bool any_case) {
      const auto found = std::ranges::find_if(keys, [&](const std::string& key) {
        return any_case ? lower_case(key) == lower_case(wanted) : key == wanted;
      });
      return found == keys.end() ? -1 : static_cast<int>(found - keys.begin());
    };
    const std::string stem = name.substr(0, name.find_last_not_of("0123456789+-") + 1);
    // In a protein, CA is a carbon and Ca is not.
    const bool is_any_case = element.empty();
    for (const int found : {find(name, false), find(name, is_any_case), find(element, true),
                            find(stem, is_any_case)}) {
      if (found >= 0) return found;
    }
    return -1;
  };
  std::map<std::pair<std::string, std::string>, int> known;
  std::vector<int> matches(frame.size());
  for (size_t i = 0; i < frame.size(); ++i) {
    const auto [entry, is_new] =
        known.try_emplace({frame.names[i], frame.elements.empty() ? "" : frame.elements[i]});
    if (is_new) entry->second = search(entry->first.first, entry->first.second);
    matches[i] = entry->second;
  }
  return matches;
}

std::string names_text(const AtomFrame& frame, const std::function<bool(size_t)>& includes) {
  std::vector<std::string> names;
  for (size_t i = 0; i < frame.size(); ++i) {
    const std::string& name = frame.elements.empty() ? frame.names[i] : frame.elements[i];
    if (!includes(i) || std::ranges::find(names, name) != names.end()) continue;
    if (names.size() == 8) return fmt::format("{}, ...", fmt::join(names, ", "));
    names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace harker
