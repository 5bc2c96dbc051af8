// What the commands on files of atoms share.
#pragma once

#include <set>

#include "harker/formats/trajectories/atom_file.h"
#include "harker/pipeline/periodic_commands.h"

namespace harker {

class AtomStream {
 public:
  /// An InputError if an output is also an input, or another output.
  AtomStream(const AtomInput& input, std::vector<std::optional<std::filesystem::path>> other_files);

  /// Calls work(number, frame), and names the file and the frame in the InputErrors that it throws.
  /// The frame is written to the input's atoms file as `work` leaves it. Returns the number of
  /// frames.
  size_t for_each(const std::function<void(size_t, AtomFrame&)>& work);
  void note(const std::string& text);

 private:
  const AtomInput& input_;
  AtomSource source_;
  std::set<std::string> notes_;
};

/// Calls `work` with a stream for the file, or with null if there is none. The file appears only if
/// it returns.
void with_output(const std::optional<std::filesystem::path>& file,
                 const std::function<void(std::ostream*)>& work);

/// Which of these keys stands for each atom, or -1: its name, or else its element, or else its name
/// without a number. Case counts only where a name might be another element's symbol.
std::vector<int> match_atoms(const AtomFrame& frame, const std::vector<std::string>& keys);

/// The atoms' first few names, for a message.
std::string names_text(const AtomFrame& frame, const std::function<bool(size_t)>& includes);

}  // namespace harker
