#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harker/formats/bytes/folder_lock.h"
#include "harker/pipeline/context.h"

namespace harker {

struct OutputFile {
  std::string name;
  /// Writes the file at this path, whole or not at all.
  std::function<void(const std::filesystem::path&)> write;
};

/// The stages that write files, in their order.
enum class Stage : uint8_t {
  import,
  spots,
  index,
  refine,
  predict,
  integrate,
  symmetry,
  scale,
  model
};

/// The first stage of a job, and the last that it may reach.
struct Stages {
  Stage first, last;
};

/// The folder for a job's files, which holds one run's results. The files wait in a hidden folder
/// until commit() puts them in place together. It never overwrites one of the job's inputs.
class OutputFolder {
 public:
  /// Makes the folder if need be, and locks it if this process leads the job. An InputError if it
  /// is in use or cannot be written to, or if a result of the last stage would replace an input.
  OutputFolder(std::filesystem::path path, std::vector<std::filesystem::path> inputs, Stages stages,
               bool is_leader);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  /// Discards the files that were not committed.
  ~OutputFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  bool is_input(const std::string& name) const;
  /// The name itself, or "harker_" and the name if that file of the folder is an input.
  std::string beside_inputs(const std::string& name) const {
    return is_input(name) ? "harker_" + name : name;
  }

  /// Where to make a folder of results, which commit() puts in place under this name. The names of
  /// files may also start with such a folder's.
  std::filesystem::path subfolder(const std::string& name);
  /// Writes the files in parallel. An InputError, with none written, if one is an input.
  void write(const std::vector<OutputFile>& files, Context& context);
  /// Says what becomes of the files of an earlier run that this one has not written again.
  std::vector<std::string> notes_on_earlier_files() const;
  /// Puts the files in place in the order written, and moves an earlier run's results to `earlier`.
  void commit();

  /// The names of the files so far. The first has the folder's path in front.
  std::vector<std::string> written() const;

 private:
  struct EarlierFiles {
    std::vector<std::string> moved, kept;
  };
  EarlierFiles earlier_files() const;
  std::vector<std::string> earlier_parts() const;
  void require_replaceable(const std::string& name) const;

  std::filesystem::path path_, staging_;
  std::vector<std::filesystem::path> inputs_;
  Stages stages_;
  std::optional<FolderLock> lock_;
  std::deque<Unfinished> unfinished_;
  std::vector<std::string> written_, subfolders_;
};

}  // namespace harker
