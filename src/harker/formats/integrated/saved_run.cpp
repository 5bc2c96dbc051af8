#include "harker/formats/integrated/saved_run.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "harker/formats/batches/batch_file.h"

namespace harker {
namespace {

constexpr int kFrameNamesVersion = 1;

// By set and frame: the file, the event and the number in the run.
using FrameNames = std::map<std::pair<int, int>, std::tuple<std::string, std::string, int>>;

FrameNames read_frame_names(const std::filesystem::path& path) try {
  if (std::error_code error; !exists(path, error)) return {};
  const auto json = nlohmann::json::parse(read_text(path));
  if (json.at("format_version") != kFrameNamesVersion) {
    throw InputError(path, "it is of a later version of Harker");
  }
  return json.at("frames").get<FrameNames>();
} catch (const nlohmann::json::exception& error) {
  throw InputError(path, fmt::format("it is damaged ({})", error.what()));
}

void add_saved_batch(IntegratedStills batch, const FrameNames& names, const std::string& folder,
                     ListedStills& stills) {
  stills.hits += batch.hits.size();
  const int end = stills.frames.count() + static_cast<int>(batch.frames);
  std::pair last(-1, -1);
  for (StillCrystal& crystal : batch.crystals) {
    if (const std::pair own(crystal.set, crystal.frame); std::exchange(last, own) != own) {
      const auto found = names.find(own);
      const auto [file, event, number] =
          found != names.end() ? found->second
                               : std::tuple(folder, std::string(), ListedFrames::kUnknown);
      stills.frames.add(file, event, number);
    }
    crystal.set = 0;
    crystal.frame = stills.frames.count();
    for (StillObservation& o : crystal.observations) o.panel = 0;
    stills.crystals.push_back(std::move(crystal));
    stills.centrings.push_back('P');
  }
  while (stills.frames.count() < end) stills.frames.add(folder, "", ListedFrames::kUnknown);
}

}  // namespace

void write_frame_names(const std::filesystem::path& batches, std::span<const StillSet> sets,
                       std::span<const StillCrystal> crystals) {
  FrameNames names;
  for (const StillCrystal& crystal : crystals) {
    const StillSource& source = *sets[crystal.set].source;
    const auto [file, event] = source.name(crystal.frame);
    names[{crystal.set, crystal.frame}] = {file.string(), event,
                                           source.number_in_run(crystal.frame)};
  }
  const nlohmann::json json{{"format_version", kFrameNamesVersion}, {"frames", names}};
  write_whole(batches / kFrameNamesFile,
              json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

bool is_saved_run(const std::filesystem::path& folder) {
  std::error_code error;
  return is_directory(folder / "batches", error);
}

void read_saved_run(const std::filesystem::path& folder, ListedStills& stills) {
  std::set<std::filesystem::path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "batches", error)) {
    if (entry.path().extension() == ".batch" && entry.path().stem() != "calibration") {
      files.insert(entry.path());
    }
  }
  if (files.empty()) throw InputError(folder, "it has no batches of stills");
  const FrameNames names = read_frame_names(folder / "batches" / kFrameNamesFile);
  for (const std::filesystem::path& file : files) {
    if (const Bytes bytes = read_bytes(file); batch_fingerprint(file, bytes)) {
      add_saved_batch(decode_batch(bytes), names, folder.string(), stills);
    } else {
      stills.faults.push_back(file.string() + " is damaged");
    }
  }
}

}  // namespace harker
