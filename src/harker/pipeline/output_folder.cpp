#include "harker/pipeline/output_folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <ranges>
#include <regex>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/writers.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingFolder = ".harker-unfinished";
constexpr const char* kEarlierFolder = "earlier";

// The files of each Stage: those that its job always writes, and those that depend on the data or
// take another name beside an input.
struct StageFiles {
  std::string_view always, sometimes;
};
constexpr std::array<StageFiles, 9> kStageFiles{
    {{"imported.expt", ""},
     {"strong.refl", "strong.expt"},
     {"indexed.expt indexed.refl", ""},
     {"refined.expt refined.refl", ""},
     {"predicted.refl", "partials.refl"},
     {"integrated.expt integrated.refl", ""},
     {"symmetrized.expt symmetrized.refl", ""},
     {"merged.mtz merged.cif",
      "unmerged.mtz unmerged.hkl XDS_ASCII.HKL twin.hkl harker_unmerged.mtz harker_unmerged.hkl "
      "harker_XDS_ASCII.HKL harker_twin.hkl unmerged.ins harker_unmerged.ins scaled.expt "
      "scaled.refl indexed.stream geometry.geom "
      "geometry.expt view.expt view.json"},
     {"placed.cif placed.pdb refined.cif refined.pdb maps.mtz 2fofc.ccp4 fofc.ccp4",
      "open_in_coot.py fofo.ccp4 extrapolated.mtz solved.cif solved.res solved.hkl sites.pdb"}}};

void rename_or_throw(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directories(to.parent_path(), error);
  fs::rename(from, to, error);
  if (error) throw InputError(to, "cannot be written: " + error.message());
}

}  // namespace

OutputFolder::OutputFolder(fs::path path, std::vector<fs::path> inputs, Stages stages,
                           bool is_leader)
    : path_(std::move(path)),
      staging_(path_ / kStagingFolder),
      inputs_(std::move(inputs)),
      stages_(stages) {
  prepare_folder(path_);
  for (const Stage stage : {std::clamp(Stage::scale, stages.first, stages.last), stages.last}) {
    for (const std::string_view name : split(kStageFiles[static_cast<size_t>(stage)].always)) {
      require_replaceable(std::string(name));
    }
  }
  for (const char* name : {"report.html", "report.json"}) require_replaceable(name);
  if (!is_leader) return;
  lock_.emplace(path_);
  std::error_code error;
  fs::remove_all(staging_, error);
  unfinished_.emplace_back(staging_);
}

OutputFolder::~OutputFolder() {
  if (std::error_code error; lock_) fs::remove_all(staging_, error);
}

bool OutputFolder::is_input(const std::string& name) const {
  const fs::path path = path_ / name;
  std::error_code error;
  return fs::exists(path, error) && std::ranges::any_of(inputs_, [&](const fs::path& input) {
           return fs::equivalent(input, path, error);
         });
}

void OutputFolder::require_replaceable(const std::string& name) const {
  if (is_input(name)) {
    throw InputError(path_ / name,
                     "it is an input, and would be overwritten: choose another folder with -o");
  }
  if (std::error_code error; fs::is_directory(path_ / name, error)) {
    throw InputError(path_ / name, "cannot be written: it is a folder");
  }
}

fs::path OutputFolder::subfolder(const std::string& name) {
  if (std::ranges::count(subfolders_, name) == 0) subfolders_.push_back(name);
  prepare_folder(staging_ / name);
  return staging_ / name;
}

void OutputFolder::write(const std::vector<OutputFile>& files, Context& context) {
  std::vector<std::function<void()>> writers;
  for (const OutputFile& file : files) {
    require_replaceable(file.name);
    writers.emplace_back(std::bind_front(file.write, staging_ / file.name));
  }
  for (const OutputFile& file : files) {
    if (std::ranges::count(written_, file.name) > 0) continue;
    if (const fs::path parent = fs::path(file.name).parent_path(); parent.empty()) {
      written_.push_back(file.name);
    } else {
      subfolder(parent.string());
    }
    unfinished_.emplace_back(staging_ / file.name);
  }
  const TimedStep step(context, "write");
  try {
    prepare_folder(staging_);
    side_by_side(writers);
  } catch (const InputError& error) {
    // The user knows the file by the name that it was to have.
    std::string message = error.what();
    const std::string hidden = std::string(kStagingFolder) + '/';
    if (const size_t at = message.find(hidden); at != std::string::npos) {
      message.erase(at, hidden.size());
    }
    throw InputError(message);
  }
}

// Whatever else a user has put into the folder of a cluster or a condition stays there.
std::vector<std::string> OutputFolder::earlier_parts() const {
  static const std::regex kPartFolder(R"(cluster_\d+|condition_.+)");
  std::string names = "report.json report.html";
  for (const auto& [always, sometimes] : std::span(kStageFiles).last(2)) {
    names += fmt::format(" {} {}", always, sometimes);
  }
  std::vector<std::string> found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(path_, error)) {
    const std::string folder = entry.path().filename().string();
    if (!std::regex_match(folder, kPartFolder) || !fs::exists(entry.path() / "merged.cif", error)) {
      continue;
    }
    for (const std::string_view word : split(names)) {
      const std::string name = fmt::format("{}/{}", folder, word);
      if (fs::is_regular_file(path_ / name, error) && !is_input(name)) found.push_back(name);
    }
  }
  std::ranges::sort(found);
  return found;
}

OutputFolder::EarlierFiles OutputFolder::earlier_files() const {
  EarlierFiles found;
  std::error_code error;
  // Without a report, files of these names are another program's.
  if (!fs::exists(path_ / "report.json", error)) return found;
  if (stages_.first <= Stage::scale && stages_.last >= Stage::scale) found.moved = earlier_parts();
  for (auto stage = static_cast<size_t>(stages_.first); stage < kStageFiles.size(); ++stage) {
    const auto& [always, sometimes] = kStageFiles[stage];
    const std::string names = fmt::format("{} {}", always, sometimes);
    for (const std::string_view word : split(names)) {
      const std::string name(word);
      if (!fs::is_regular_file(path_ / name, error) || is_input(name) ||
          std::ranges::count(written_, name) > 0 ||
          (name == "XDS_ASCII.HKL" && is_foreign_xds_ascii(path_ / name))) {
        continue;
      }
      // The single steps share a folder by design, so they and their files move nothing.
      const bool is_result =
          std::min(stage, static_cast<size_t>(stages_.last)) >= static_cast<size_t>(Stage::scale);
      (is_result && !is_special_file(path_ / name) ? found.moved : found.kept).push_back(name);
    }
  }
  return found;
}

std::vector<std::string> OutputFolder::notes_on_earlier_files() const {
  std::vector<std::string> notes;
  auto [moved, kept] = earlier_files();
  for (std::string& name : moved) name = name.substr(0, name.find('/'));
  moved.erase(std::ranges::unique(moved).begin(), moved.end());
  if (!moved.empty()) {
    notes.push_back(fmt::format("These results of an earlier run were moved to {}: {}.",
                                (path_ / kEarlierFolder).string(), fmt::join(moved, ", ")));
  }
  if (!kept.empty()) {
    notes.push_back(
        fmt::format("These files in the folder are of an earlier run: {}.", fmt::join(kept, ", ")));
  }
  return notes;
}

void OutputFolder::commit() {
  // Pipes and links come first, since only writing to them can still fail.
  std::vector<std::string> plain;
  for (const std::string& folder : subfolders_) {
    for (const auto& entry : fs::directory_iterator(staging_ / folder)) {
      const std::string name = entry.path().filename().string();
      if (!name.starts_with('.')) {
        require_replaceable(plain.emplace_back(fmt::format("{}/{}", folder, name)));
      }
    }
  }
  for (const std::string& name : written_) {
    if (!is_special_file(path_ / name)) {
      plain.push_back(name);
      continue;
    }
    write_whole(path_ / name, [&](std::ostream& out) {
      out << std::ifstream(staging_ / name, std::ios::binary).rdbuf();
    });
  }
  // All the old files go before any new one comes, so that a kill in between leaves no mixture. The
  // report, which was written last, is the first to go.
  std::vector<std::string> moved = earlier_files().moved;
  if (!moved.empty() && !is_special_file(path_ / "report.json")) {
    moved.insert(moved.begin(), "report.json");
  }
  std::error_code error;
  for (const std::string& name : moved) {
    rename_or_throw(path_ / name, path_ / kEarlierFolder / name);
    // This removes a folder only once it is empty.
    if (fs::path(name).has_parent_path()) fs::remove((path_ / name).parent_path(), error);
  }
  for (const std::string& name : plain | std::views::reverse) fs::remove(path_ / name, error);
  for (const std::string& name : plain) rename_or_throw(staging_ / name, path_ / name);
}

std::vector<std::string> OutputFolder::written() const {
  std::vector<std::string> names = written_;
  if (!names.empty()) names.front() = path_ / names.front();
  for (const std::string& name : subfolders_) names.push_back(name + "/");
  return names;
}

}  // namespace harker
