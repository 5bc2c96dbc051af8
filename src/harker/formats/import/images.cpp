#include "harker/formats/import/images.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harker/core/limits.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/crystfel/event_frames.h"
#include "harker/formats/images/frame_series.h"
#include "harker/formats/images/mask_file.h"
#include "harker/formats/images/mrc.h"
#include "harker/formats/images/nxmx.h"
#include "harker/formats/images/smv.h"
#include "harker/formats/import/still_sets.h"
#include "harker/formats/xds/xds_inp.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeaderBytes = 1 << 16;

Bytes start_of(const fs::path& path) {
  Bytes start;
  read_file(path, start, kHeaderBytes);
  return start;
}

SweepHeader frame_header(const fs::path& path) {
  const Bytes start = start_of(path);
  if (start.empty()) throw InputError(path, "the file is empty");
  if (kind_of(start) == FileKind::tiff) {
    throw InputError(path,
                     "a TIFF file does not say where the detector was: give the XDS.INP that "
                     "describes the frames");
  }
  if (kind_of(start) == FileKind::smv) return read_smv_header(path, start);
  if (kind_of(start) == FileKind::mrc) return read_mrc_header(path);
  if (kind_of(start) != FileKind::cbf) {
    throw InputError(path, "it is not an NXmx master, a CBF, SMV or MRC file, or an XDS.INP");
  }
  return read_cbf_header(path, start);
}

struct Series {
  FrameTemplate names;
  std::set<int> numbers;
};

class SeriesSplitter {
 public:
  explicit SeriesSplitter(const Series& series) : series_(series) {}

  // Most series are one sweep, which the headers at both ends show.
  std::vector<SweepHeader> sweeps() {
    const auto& numbers = series_.numbers;
    const auto first = std::ranges::find_if(numbers, [&](int n) { return read(n); });
    if (first == numbers.end()) throw InputError(first_fault_);
    std::vector<SweepHeader> sweeps{header_};
    const auto last =
        std::ranges::find_if(numbers.rbegin(), numbers.rend(), [&](int n) { return read(n); });
    if (*last != *first && !continues(sweeps.back())) {
      for (auto n = std::next(first); n != numbers.end(); ++n) {
        if (read(*n) && !continues(sweeps.back())) sweeps.push_back(header_);
        sweeps.back().experiment.scan.frames.last = *n;
      }
    }
    Scan& opening = sweeps.front().experiment.scan;
    opening.start = opening.angle_at(*numbers.begin() - 1);
    opening.frames.first = *numbers.begin();
    sweeps.back().experiment.scan.frames.last = *numbers.rbegin();
    for (SweepHeader& sweep : sweeps) finish(sweep.experiment);
    return sweeps;
  }

 private:
  bool read(int number) {
    try {
      header_ = frame_header(series_.names.file(number));
      header_.experiment.scan.frames = {number, number};
      return true;
    } catch (const InputError& error) {
      if (first_fault_.empty()) first_fault_ = error.what();
      return false;
    }
  }

  // Whether the header just read goes on from the sweep. If the angle does not advance, the frames
  // are stills whatever their width.
  bool continues(SweepHeader& sweep) const {
    Scan& scan = sweep.experiment.scan;
    const Scan& next = header_.experiment.scan;
    if (scan.width == 0 && next.width == 0) {
      return have_same_geometry(sweep.experiment, header_.experiment);
    }
    const int steps = next.frames.first - scan.frames.first;
    const auto miss = [&](double width) {
      return std::remainder(next.start - scan.start - steps * width, 2 * kPi);
    };
    // The width is rounded in the header, so far-apart angles know it better.
    for (const double width : {scan.width, -scan.width}) {
      if (std::abs(miss(width)) > 0.2 * std::abs(width) + steps * radians(1e-4)) continue;
      scan.width = width == 0 ? 0 : width + miss(width) / steps;
      return true;
    }
    if (next.start != scan.start) return false;
    scan.width = 0;
    return true;
  }

  // Frames that exist but were not named are left out on purpose; those that do not are missing.
  void finish(Experiment& experiment) const {
    experiment.images.path = series_.names.pattern_like(experiment.scan.frames.first);
    Scan& scan = experiment.scan;
    if (scan.frames.count() > kMostFrames) {
      throw InputError(experiment.images.path, "it spans more than ten million frames");
    }
    for (const int number : series_.names.numbers_on_disk()) {
      if (!scan.frames.contains(number) || series_.numbers.contains(number)) continue;
      if (scan.excluded.empty() || scan.excluded.back().last != number - 1) {
        scan.excluded.push_back({number, number});
      }
      scan.excluded.back().last = number;
    }
  }

  const Series& series_;
  SweepHeader header_;
  std::string first_fault_;
};

bool is_xds_input(const fs::path& path) { return plain_name(path).ends_with(".inp"); }

bool is_stack(const fs::path& path) {
  const Bytes start = start_of(path);
  return kind_of(start) == FileKind::hdf5 ||
         (kind_of(start) == FileKind::mrc && mrc_frame_count(path, start) > 1);
}

bool is_mrc_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && kind_of(start_of(path)) == FileKind::mrc;
}

SweepHeader header_of_whole(const fs::path& path) {
  if (is_xds_input(path)) return read_xds_inp(path);
  return is_mrc_file(path) ? read_mrc_header(path) : read_nxmx_header(path);
}

// An experiment from a step file may have the lift in its pedestal already.
void allow_for_lift(const fs::path& file, Detector& detector) {
  if (!is_mrc_file(file) || !has_signed_mrc_pixels(file, start_of(file))) return;
  for (Panel& panel : detector.panels) {
    if (panel.pedestal >= kMrcLift / 2.0) continue;
    panel.pedestal += kMrcLift;
    panel.trusted_max += kMrcLift;
  }
}

// A folder's masters; or else its CBF frames; or else its XDS.INP; and so on. A .nxs file is often
// a second master for the same frames.
std::vector<fs::path> images_in(const fs::path& folder) {
  for (const char* ending :
       {"master.h5", ".nxs", ".cbf", "xds.inp", ".img", ".smv", ".mrc", ".mrcs", ".cxi", ".h5"}) {
    std::set<fs::path> found;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(folder, error)) {
      const std::string name = plain_name(entry.path());
      if (name.ends_with(ending) && !name.starts_with('.')) found.insert(entry.path());
    }
    if (error) throw InputError(folder, error.message());
    if (!found.empty()) return {found.begin(), found.end()};
  }
  throw InputError(folder, "this folder has no NXmx master, CBF, SMV or MRC file, or XDS.INP");
}

class Importer {
 public:
  void add(const fs::path& input) {
    noting_faults([&] { add_input(input); });
  }

  // A file that cannot be read ends the run, unless the others are of stills.
  std::vector<SweepHeader> sweeps() {
    std::vector<SweepHeader> all;
    for (const Item& item : items_) {
      noting_faults([&] {
        if (item.series) {
          std::ranges::move(SeriesSplitter(*item.series).sweeps(), std::back_inserter(all));
        } else {
          all.push_back(header_of_whole(item.file));
        }
      });
    }
    if (faults_.empty()) return all;
    const auto turns = [](const SweepHeader& header) { return header.experiment.scan.width != 0; };
    if (all.empty() || std::ranges::any_of(all, turns)) throw InputError(faults_.front());
    all.front().faults = std::move(faults_);
    return all;
  }

 private:
  void noting_faults(const std::function<void()>& work) {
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
      for (const int number : numbers) add_file(names.file(number));
    } else {
      throw InputError(input, "there is no such file");
    }
  }

  struct Item {
    fs::path file;
    std::optional<Series> series;
  };

  void add_file(const fs::path& path) {
    const auto [names, number] = FrameTemplate::of_frame(path);
    const auto is_named = [&](const char* ending) { return plain_name(path).ends_with(ending); };
    const bool stands_alone =
        is_xds_input(path) ||
        (std::ranges::none_of(std::array{".cbf", ".img", ".smv"}, is_named) && is_stack(path));
    const fs::path key = stands_alone ? path : names.pattern();
    auto item = std::ranges::find(items_, key, &Item::file);
    if (item == items_.end()) {
      item = items_.insert(item, {key, stands_alone ? std::nullopt : std::optional(Series{names})});
    }
    if (auto& series = item->series) series->numbers.insert(number);
  }

  std::vector<Item> items_;
  std::vector<std::string> faults_;
};

// Whether only a CrystFEL geometry file can say what the file holds.
// Empty if the file cannot tell.
std::optional<bool> holds_events(const ListedImage& image) {
  const fs::path& file = *image.file;
  if (!image.event.empty() || plain_name(file).ends_with(".cxi")) return true;
  if (std::error_code error; !fs::is_regular_file(file, error)) return std::nullopt;
  const FileKind kind = kind_of(start_of(file));
  if (kind != FileKind::hdf5) return kind == FileKind::other ? std::nullopt : std::optional(false);
  try {
    read_nxmx_header(file);
    return false;
  } catch (const InputError&) {
    return true;
  }
}

bool are_events(const std::vector<ListedImage>& images) {
  for (const ListedImage& image : images) {
    if (const auto answer = holds_events(image)) return *answer;
  }
  return false;
}

std::vector<fs::path> without_folders(const std::vector<fs::path>& inputs) {
  std::vector<fs::path> files;
  for (const fs::path& input : inputs) {
    std::error_code error;
    std::ranges::move(fs::is_directory(input, error) ? images_in(input) : std::vector{input},
                      std::back_inserter(files));
  }
  return files;
}

}  // namespace

std::vector<SweepHeader> read_headers(const std::vector<fs::path>& inputs,
                                      const CrystfelGeom* geom) {
  const std::vector<ListedImage> images = expand_lists(without_folders(inputs));
  if (geom != nullptr && are_events(images)) return read_event_headers(images, *geom);
  Importer importer;
  for (const ListedImage& image : images) {
    if (!image.event.empty() || plain_name(*image.file).ends_with(".cxi")) {
      throw InputError(*image.file,
                       "events and CXI files need a CrystFEL geometry file (--geometry)");
    }
    importer.add(*image.file);
  }
  std::vector<SweepHeader> headers = importer.sweeps();
  for (SweepHeader& header : headers) {
    Experiment& experiment = header.experiment;
    experiment.images.path = fs::absolute(experiment.images.path);
    // Taking out ".." is wrong after a symbolic link.
    const fs::path tidy = experiment.images.path.lexically_normal();
    std::error_code error;
    if (fs::equivalent(tidy.parent_path(), experiment.images.path.parent_path(), error)) {
      experiment.images.path = tidy;
    }
    experiment.identifier =
        fmt::format("{}:{}", experiment.images.path.string(), experiment.scan.frames.first);
    experiment.make_scan_forward();
    experiment.infer_probe();
  }
  return headers;
}

std::unique_ptr<FrameSource> open_frames(Experiment& experiment) {
  const fs::path& path = experiment.images.path;
  std::vector<Panel>& panels = experiment.detector.panels;
  if (panels.size() > 1 && std::ranges::all_of(panels, [](const Panel& p) {
        return p.frame_x == 0 && p.frame_y == 0;
      })) {
    const auto stored = experiment.images.is_stack
                            ? read_nxmx_header(path).experiment.detector.panels
                            : std::vector<Panel>();
    if (stored.size() != panels.size()) {
      throw InputError(path,
                       "the model has several panels, and does not say where they lie in a frame");
    }
    for (size_t i = 0; i < panels.size(); ++i) {
      panels[i].frame_x = stored[i].frame_x;
      panels[i].frame_y = stored[i].frame_y;
    }
  }
  if (!experiment.images.mask.empty()) {
    apply_mask_file(experiment.images.mask, experiment.detector);
    experiment.images.mask.clear();
  }
  if (experiment.images.is_stack) {
    allow_for_lift(path, experiment.detector);
    return is_mrc_file(path) ? open_mrc_stack(path) : open_nxmx_frames(path);
  }
  auto series = std::make_unique<FrameSeries>(FrameTemplate(path), experiment.scan.frames);
  allow_for_lift(series->first_file(), experiment.detector);
  return series;
}

}  // namespace harker
