#include "support/files.h"

#include <bzlib.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "harker/formats/bytes/file_io.h"

namespace harker::test {

TempFolder::TempFolder() {
  std::string name = (fs::temp_directory_path() / "harker tést-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path reference_data(const std::string& name) {
  const char* folder = std::getenv("HARKER_DATA");
  return (folder != nullptr ? fs::path(folder) : source_file("../shared/data")) / name;
}

fs::path source_file(const std::string& name) { return fs::path(HARKER_SOURCE_DIR) / name; }

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

fs::path gzip_file(const fs::path& path) {
  const std::string bytes = contents(path);
  fs::path name = path.string() + ".gz";
  gzFile file = gzopen(name.c_str(), "wb1");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  fs::remove(path);
  return name;
}

fs::path bzip2_file(const fs::path& path) {
  // In two streams, as parallel compressors write.
  const std::string bytes = contents(path);
  std::string all;
  for (std::string half : {bytes.substr(0, bytes.size() / 2), bytes.substr(bytes.size() / 2)}) {
    std::string packed(half.size() * 2 + 600, '\0');
    auto size = static_cast<unsigned>(packed.size());
    BZ2_bzBuffToBuffCompress(packed.data(), &size, half.data(), half.size(), 1, 0, 0);
    all += packed.substr(0, size);
  }
  fs::remove(path);
  write_whole(path.string() + ".bz2", all);
  return path.string() + ".bz2";
}

// The rows of an MTZ file start at its 81st byte, and its second word says where they end.
std::vector<std::vector<float>> mtz_rows(const fs::path& path, size_t columns) {
  const std::string bytes = contents(path);
  int32_t header_word = 0;
  std::memcpy(&header_word, &bytes.at(4), 4);
  std::vector<std::vector<float>> rows((header_word - 21) / columns, std::vector<float>(columns));
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(rows[i].data(), &bytes.at(80 + 4 * i * columns), 4 * columns);
  }
  return rows;
}

std::map<Miller, double> merged_intensities(const fs::path& path) {
  std::map<Miller, double> intensities;
  for (const auto& row : mtz_rows(path, 16)) {
    intensities[Miller::nearest({row[0], row[1], row[2]})] = row[3];
  }
  return intensities;
}

Outcome run_harker(const fs::path& folder, const std::string& arguments,
                   const std::string& environment) {
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path() / "harker";
  const std::string command =
      fmt::format("cd '{}' && {} '{}' {} >.stdout 2>.stderr", folder.string(), environment,
                  program.string(), arguments);
  const int status =
      std::system(command.c_str());  // NOLINT(bugprone-command-processor): as users do
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(folder / ".stdout"),
          contents(folder / ".stderr")};
}

}  // namespace harker::test
