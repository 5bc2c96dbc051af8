#include "harker/pipeline/output_folder.h"

#include <algorithm>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/file_io.h"

namespace harker {

namespace fs = std::filesystem;

OutputFolder::OutputFolder(fs::path path, std::vector<fs::path> inputs)
    : path_(std::move(path)), inputs_(std::move(inputs)) {
  prepare_folder(path_);
}

bool OutputFolder::is_input(const std::string& name) const {
  const fs::path path = path_ / name;
  std::error_code error;
  return fs::exists(path, error) && std::ranges::any_of(inputs_, [&](const fs::path& input) {
           return fs::equivalent(input, path, error);
         });
}

void OutputFolder::write(const std::vector<OutputFile>& files, Context& context) {
  std::vector<std::function<void()>> writers;
  for (const OutputFile& file : files) {
    if (is_input(file.name)) {
      throw InputError(path_ / file.name,
                       "it is an input, and would be overwritten: choose another folder with -o");
    }
    writers.emplace_back(std::bind_front(file.write, path_ / file.name));
  }
  const TimedStep step(context, "write");
  side_by_side(writers);
  for (const OutputFile& file : files) {
    if (std::ranges::count(written_, file.name) == 0) written_.push_back(file.name);
  }
}

std::vector<std::string> OutputFolder::written() const {
  std::vector<std::string> names = written_;
  if (!names.empty()) names.front() = path_ / names.front();
  return names;
}

}  // namespace harker
