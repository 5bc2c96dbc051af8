#include <fmt/core.h>
#include <sys/stat.h>

#include <map>
#include <set>

#include "harker/formats/images/header_values.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/import/absent_frames.h"
#include "harker/formats/import/image_formats.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/series_sweeps.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> images_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) files.insert(entry.path());
  }
  if (error) throw InputError(folder, error.message());
  std::string endings;
  for (const ImageFormat& format : image_formats()) {
    for (const std::string_view ending : format.folder_endings) {
      std::vector<fs::path> found;
      std::ranges::copy_if(files, std::back_inserter(found), [&](const fs::path& file) {
        return plain_name(file).ends_with(ending);
      });
      if (!found.empty()) return found;
      endings += fmt::format(" *{}", ending);
    }
  }
  // Bruker's SMART and the older MarCCDs end a name with the frame's number.
  std::erase_if(files, [](const fs::path& file) {
    const std::string ending = without_compression(file).extension().string();
    return ending.size() < 4 || ending.find_first_not_of("0123456789", 1) != std::string::npos;
  });
  if (!files.empty()) return {files.begin(), files.end()};
  throw InputError(folder, "this folder has no images; looked for" + endings);
}

// The inputs, with each folder and each list replaced by the files that it stands for.
std::vector<ListedImage> expand_inputs(const std::vector<fs::path>& inputs) {
  std::vector<ListedImage> images;
  for (const fs::path& input : inputs) {
    std::error_code error;
    for (const fs::path& file :
         fs::is_directory(input, error) ? images_in(input) : std::vector{input}) {
      const ImageFormat* format = format_by_name(file);
      if (format != nullptr && format->read_list != nullptr) {
        std::ranges::move(format->read_list(file), std::back_inserter(images));
      } else {
        images.push_back({std::make_shared<fs::path>(file)});
      }
    }
  }
  return images;
}

// The format of events, if an input's name or its event shows that it is one; otherwise null.
const ImageFormat* named_as_events(const ListedImage& image) {
  const auto has_events = [](const ImageFormat& row) { return row.read_events != nullptr; };
  if (!image.event.empty()) return &*std::ranges::find_if(image_formats(), has_events);
  const ImageFormat* format = format_by_name(*image.file);
  return format != nullptr && has_events(*format) ? format : nullptr;
}

// The format of the first input that has a known one; null if none has.
const ImageFormat* first_known_format(const std::vector<ListedImage>& images) {
  for (const ListedImage& image : images) {
    if (const ImageFormat* format = named_as_events(image)) return format;
    try {
      if (const ImageFormat* format = IdentifiedFile(*image.file).format) return format;
    } catch (const InputError&) {
      continue;  // whichever reader is chosen reports this file
    }
  }
  return nullptr;
}

// The format of a file that describes a whole sweep; null for anything that may be one frame.
const ImageFormat* sweep_format_of(const fs::path& path) {
  const ImageFormat* named = format_by_name(path);
  if (named != nullptr && named->read_list == nullptr) {
    return named->read_sweep_header != nullptr ? named : nullptr;
  }
  const auto [start, format] = IdentifiedFile(path);
  const bool is_sweep = format != nullptr && format->read_sweep_header != nullptr &&
                        (format->is_stack == nullptr || format->is_stack(path, start));
  return is_sweep ? format : nullptr;
}

// Sorts files into whole sweeps and series of numbered frames, in the order given.
class SweepCollector {
 public:
  explicit SweepCollector(bool has_geom) : has_geom_(has_geom) {}

  void add(const fs::path& input) {
    recording_faults([&] { add_input(input); });
  }

  // An unreadable input is an error, unless the others are stills or many sweeps, which can do
  // without it.
  std::vector<SweepHeader> sweeps() {
    std::vector<SweepHeader> all;
    for (const Item& item : items()) {
      recording_faults([&] {
        if (item.sweep_format != nullptr) {
          std::ranges::move(read_sweep_header(*item.sweep_format, item.key),
                            std::back_inserter(all));
        } else {
          std::ranges::move(split_into_sweeps(item.names, item.numbers), std::back_inserter(all));
        }
      });
    }
    if (!all.empty() && repeated_ > 0) {
      all.front().notes.push_back(
          fmt::format("{} of the files were named twice, and are used once.", repeated_));
    }
    if (faults_.empty()) return all;
    const auto rotates = [](const SweepHeader& h) { return h.experiment.scan.width != 0; };
    constexpr size_t kManyHeaders = 4;
    if (all.empty() || (all.size() < kManyHeaders && std::ranges::any_of(all, rotates))) {
      throw InputError(faults_.front());
    }
    all.front().faults = std::move(faults_);
    return all;
  }

 private:
  // The file of a whole sweep, with its format; or the template of a series, with its frames.
  struct Item {
    fs::path key;
    const ImageFormat* sweep_format;
    FrameTemplate names;
    std::set<int> numbers;
  };

  // A CrystFEL geometry does not stand in for a faulty NXmx header, unless events are listed.
  std::vector<SweepHeader> read_sweep_header(const ImageFormat& format,
                                             const fs::path& file) const {
    try {
      std::vector<SweepHeader> headers = format.read_sweep_header(file);
      for (SweepHeader& header : headers) replace_impossible_values(header);
      return headers;
    } catch (const InputError& error) {
      if (!has_geom_ || format.has_structure != is_nxmx) throw;
      throw InputError(
          fmt::format("{}. To read the file through the CrystFEL geometry instead, give a .lst "
                      "file of its events, with lines such as '{} //0'",
                      error.what(), file.string()));
    }
  }

  void recording_faults(const std::function<void()>& work) {
    try {
      work();
    } catch (const InputError& error) {
      faults_.emplace_back(error.what());
    }
  }

  void add_input(const fs::path& input) {
    const fs::path path = maybe_compressed(input);
    if (std::error_code error; fs::exists(path, error)) {
      add_file(path);
    } else if (const FrameTemplate names(input); names.has_number()) {
      const std::vector<int> numbers = names.numbers_on_disk();
      if (numbers.empty()) throw InputError(input, "no file matches this template");
      for (const int number : numbers) {
        recording_faults([&] { add_file(names.file(number), {{names, number}}); });
      }
    } else {
      throw InputError(input, "there is no such file");
    }
  }

  void add_file(const fs::path& path, std::optional<std::pair<FrameTemplate, int>> place = {}) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && !seen_.emplace(status.st_dev, status.st_ino).second) {
      ++repeated_;
      return;
    }
    files_.push_back({path, sweep_format_of(path), std::move(place)});
  }

  std::vector<Item> items() const {
    std::vector<fs::path> unplaced;
    for (const File& file : files_) {
      if (!file.place) unplaced.push_back(file.path);
    }
    const auto places = FrameTemplate::of_frames(unplaced);
    auto next = places.begin();
    std::vector<Item> all;
    std::map<fs::path, size_t> by_key;
    for (const auto& [path, sweep_format, place] : files_) {
      const auto& [names, number] = place ? *place : *next++;
      const fs::path key = sweep_format != nullptr ? path : names.pattern();
      const auto [entry, is_new] = by_key.try_emplace(key, all.size());
      if (is_new) all.push_back({key, sweep_format, names});
      all[entry->second].numbers.insert(number);
    }
    return all;
  }

  // A file as it was named. It has a place if it was named by a template.
  struct File {
    fs::path path;
    const ImageFormat* sweep_format;
    std::optional<std::pair<FrameTemplate, int>> place;
  };

  bool has_geom_;
  std::vector<File> files_;
  // The files by device and inode, so that no other name for one counts again.
  std::set<std::pair<dev_t, ino_t>> seen_;
  size_t repeated_ = 0;
  std::vector<std::string> faults_;
};

// An absolute path, without ".." unless a symbolic link gives that another meaning.
fs::path absolute_path(const fs::path& path) {
  const fs::path full = fs::absolute(path), normal = full.lexically_normal();
  std::error_code error;
  return fs::equivalent(normal.parent_path(), full.parent_path(), error) ? normal : full;
}

}  // namespace

std::vector<SweepHeader> read_headers(const std::vector<fs::path>& inputs,
                                      const CrystfelGeom* geom) {
  const std::vector<ListedImage> images = expand_inputs(inputs);
  if (geom != nullptr) {
    const ImageFormat* format = first_known_format(images);
    if (format != nullptr && format->read_events != nullptr) {
      return format->read_events(images, *geom);
    }
  }
  SweepCollector collector(geom != nullptr);
  for (const ListedImage& image : images) {
    if (named_as_events(image) != nullptr) {
      throw InputError(*image.file,
                       "events and CXI files need a CrystFEL geometry file (--geometry)");
    }
    collector.add(*image.file);
  }
  std::vector<SweepHeader> headers = collector.sweeps();
  for (SweepHeader& header : headers) {
    Experiment& experiment = header.experiment;
    experiment.images.path = absolute_path(experiment.images.path);
    experiment.identifier =
        fmt::format("{}:{}", experiment.images.path.string(), experiment.scan.frames.first);
    experiment.make_scan_forward();
    experiment.infer_probe();
  }
  return without_absent_ends(std::move(headers));
}

}  // namespace harker
