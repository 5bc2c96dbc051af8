#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harker/pipeline/context.h"

namespace harker {

struct OutputFile {
  std::string name;
  /// Writes the file at this path, whole or not at all.
  std::function<void(const std::filesystem::path&)> write;
};

/// The folder for a job's files. It never overwrites one of the job's inputs.
class OutputFolder {
 public:
  /// Makes the folder if need be. An InputError if it cannot be written to.
  OutputFolder(std::filesystem::path path, std::vector<std::filesystem::path> inputs);

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  bool is_input(const std::string& name) const;
  /// The name itself, or "harker_" and the name if that file of the folder is an input.
  std::string beside_inputs(const std::string& name) const {
    return is_input(name) ? "harker_" + name : name;
  }

  /// Writes the files in parallel. An InputError, with none written, if one is an input.
  void write(const std::vector<OutputFile>& files, Context& context);
  /// The names of the files so far. The first has the folder's path in front.
  std::vector<std::string> written() const;

 private:
  std::filesystem::path path_;
  std::vector<std::filesystem::path> inputs_;
  std::vector<std::string> written_;
};

}  // namespace harker
