#include "harker/formats/crystfel/event_frames.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"

#include "harker/formats/crystfel/geom_data.h"
#include "harker/formats/hdf5/hdf5_stack.h"
#include "harker/formats/bytes/recently_opened.h"
#include "harker/formats/import/still_sets.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// An integrating detector's noise goes below zero, and its floats have fractions. So a quantum
// becomes this many units, above a pedestal.
constexpr double kUnitsPerQuantum = 32, kPedestal = 2048, kLargest = 2e9;
constexpr uint32_t kBad = UINT32_MAX;

// Consecutive events of one dataset.
struct EventRun {
  std::shared_ptr<const fs::path> file;
  std::string groups;
  int first = 0, count = 1;
};

bool has_event_dimension(const GeomSlab& slab) {
  return std::ranges::count(slab.dimensions, GeomSlab::kEvent) > 0;
}

// Where the dataset is nothing but the slabs, the workers can unpack its chunks.
bool is_plain_stack(const CrystfelGeom& geom, const Hdf5Node& dataset) {
  const std::vector<GeomSlab> slabs = geom.slabs();
  const std::vector<hsize_t> shape = dataset.shape();
  if (shape.size() < 3 || shape.size() > 4 || (shape.size() == 4 ? shape[1] : 1) != slabs.size() ||
      std::cmp_not_equal(shape.back(), geom.extent().x1) ||
      std::cmp_not_equal(shape[shape.size() - 2], geom.extent().y1)) {
    return false;
  }
  for (int n = 0; n < std::ssize(slabs); ++n) {
    GeomSlab plain{slabs[0].data, {GeomSlab::kEvent, n, GeomSlab::kSlow, GeomSlab::kFast}};
    if (shape.size() == 3) plain.dimensions.erase(plain.dimensions.begin() + 1);
    if (slabs[n] != plain) return false;
  }
  return true;
}

class EventFrames : public StillSource {
 public:
  // The detector comes with the geometry file's gains, and leaves with those of the frames.
  EventFrames(CrystfelGeom geom, std::vector<EventRun> runs, Detector& detector, bool counts_quanta)
      : geom_(std::move(geom)),
        slabs_(geom_.slabs()),
        extent_(geom_.extent()),
        runs_(std::move(runs)),
        pedestal_(counts_quanta ? 0 : kPedestal) {
    for (const EventRun& run : runs_) firsts_.push_back(firsts_.back() + run.count);
    for (Panel& panel : detector.panels) {
      const double factor = counts_quanta ? 1 : kUnitsPerQuantum / panel.gain;
      places_.push_back({panel.in_frame(), factor});
      panel.gain *= factor;
      panel.pedestal = pedestal_;
      panel.trusted_max = std::min(panel.trusted_max * factor + pedestal_, kLargest);
    }
  }

  int count() const override { return firsts_.back() - 1; }
  PixelMask mask() const override { return {extent_.x1, height()}; }

  StillName name(int number) const override {
    const auto [run, event] = locate(number);
    const std::string& groups = runs_[run].groups;
    if (has_event_dimension(slabs_[0])) {
      return {*runs_[run].file, fmt::format("{}//{}", groups, event)};
    }
    return {*runs_[run].file, groups.empty() ? "" : groups + "//"};
  }

  std::optional<double> wavelength(int number) const override {
    const auto [run, event] = locate(number);
    if (geom_.beam.number) return std::nullopt;
    try {
      const auto file = open(run);
      const double value = file->wavelengths[std::min(event, file->wavelengths.size() - 1)];
      return value > 1e-3 && value < 100 ? std::optional(value) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;  // reading the frame names the fault
    }
  }

  void read(int number, Frame& frame) const override {
    const auto [run, event] = locate(number);
    try {
      const auto file = open(run);
      const auto values = pool_.borrow();
      values->resize(size_t{1} * extent_.x1 * height());
      if (file->stack) {
        file->stack->read_values(event, frame, *values);
      } else {
        read_slabs(*file, runs_[run].groups, event, *values);
      }
      const std::span<uint32_t> pixels = frame.reset<uint32_t>(extent_.x1, height());
      std::ranges::fill(pixels, kBad);
      for (size_t p = 0; p < places_.size(); ++p) {
        convert(p, *values, pixels);
        apply_masks(p, *file, runs_[run].groups, event, pixels);
      }
    } catch (const InputError& error) {
      throw FrameFault(FrameFault::Kind::unreadable, error.what());
    }
  }

 private:
  struct OpenFile {
    Hdf5Node root;
    std::optional<Hdf5Stack> stack;
    std::vector<double> wavelengths;
  };
  struct Place {
    Rectangle area;
    double factor;
  };

  int height() const { return static_cast<int>(slabs_.size()) * extent_.y1; }

  std::pair<size_t, size_t> locate(int number) const {
    const size_t run = std::ranges::upper_bound(firsts_, number) - firsts_.begin() - 1;
    return {run, runs_.at(run).first + number - firsts_[run]};
  }

  std::shared_ptr<const OpenFile> open(size_t n) const {
    const EventRun& run = runs_[n];
    return files_.get(run.file->string() + '\n' + run.groups, [&] {
      const auto lock = hdf5_lock();
      auto file = std::make_shared<OpenFile>(Hdf5Node(*run.file));
      const Hdf5Node dataset = file->root / filled_path(slabs_[0].data, run.groups);
      if (is_plain_stack(geom_, dataset)) file->stack.emplace(dataset);
      if (!geom_.beam.number) {
        for (const double value :
             values_at(file->root, filled_path(geom_.beam.location, run.groups))) {
          file->wavelengths.push_back(geom_.wavelength_of(value));
        }
      }
      return file;
    });
  }

  void read_slabs(const OpenFile& file, const std::string& groups, size_t event,
                  std::span<float> values) const {
    const auto lock = hdf5_lock();
    std::vector<float> own;
    for (size_t n = 0; n < slabs_.size(); ++n) {
      // A slab may be smaller than the others.
      Rectangle area;
      for (const GeomPanel& panel : geom_.panels) {
        if (panel.slab == slabs_[n]) area = area.joined(panel.area);
      }
      own.resize(size_t{1} * area.x1 * area.y1);
      read_slab(file.root, filled_path(slabs_[n].data, groups), slabs_[n], event, area,
                H5T_NATIVE_FLOAT, own.data());
      for (size_t y = 0; std::cmp_less(y, area.y1); ++y) {
        std::copy_n(&own[y * area.x1], area.x1, &values[(n * extent_.y1 + y) * extent_.x1]);
      }
    }
  }

  void convert(size_t p, std::span<const float> values, std::span<uint32_t> pixels) const {
    const GeomPanel& panel = geom_.panels[p];
    const auto& [area, factor] = places_[p];
    for (int y = area.y0; y < area.y1; ++y) {
      const size_t row = size_t{1} * y * extent_.x1;
      for (size_t at = row + area.x0; at < row + area.x1; ++at) {
        const double value = values[at], stored = value * factor + pedestal_ + 0.5;
        const bool is_good = value >= panel.flag_below && value <= panel.flag_above &&
                             stored >= 0 && stored < kLargest;
        pixels[at] = is_good ? static_cast<int32_t>(stored) : kBad;
      }
      for (const double flag : panel.flag_equal) {
        for (size_t at = row + area.x0; at < row + area.x1; ++at) {
          if (values[at] == static_cast<float>(flag)) pixels[at] = kBad;
        }
      }
    }
  }

  // Those that lie with the data may change from event to event.
  void apply_masks(size_t p, const OpenFile& file, const std::string& groups, size_t event,
                   std::span<uint32_t> pixels) const {
    const GeomPanel& panel = geom_.panels[p];
    const Rectangle& area = places_[p].area;
    for (const auto& [number, mask] : panel.masks) {
      if (!mask.file.empty()) continue;
      std::vector<int64_t> bits(size_t{1} * area.width() * area.height());
      {
        const auto lock = hdf5_lock();
        read_slab(file.root, filled_path(mask.data, groups), panel.slab, event, panel.area,
                  H5T_NATIVE_INT64, bits.data());
      }
      for (size_t i = 0; i < bits.size(); ++i) {
        if (!mask.is_bad(static_cast<uint32_t>(bits[i]))) continue;
        pixels[(area.y0 + i / area.width()) * extent_.x1 + area.x0 + i % area.width()] = kBad;
      }
    }
  }

  CrystfelGeom geom_;
  std::vector<GeomSlab> slabs_;
  Rectangle extent_;
  std::vector<EventRun> runs_;
  /// Each run's first number, and then one past the last.
  std::vector<int> firsts_{1};
  double pedestal_;
  std::vector<Place> places_;
  mutable RecentlyOpened<std::string, const OpenFile> files_;
  mutable WorkspacePool<std::vector<float>> pool_;
};

// Sorts the events by their camera lengths.
class EventLister {
 public:
  explicit EventLister(const CrystfelGeom& geom) : geom_(geom), slab_(geom.slabs().front()) {
    if (!geom.beam.is_given()) {
      throw InputError(geom.path, "it needs a wavelength, photon_energy or electron_voltage");
    }
  }

  void add(const ListedImage& image) {
    try {
      const bool is_new_file = std::exchange(last_file_, image.file) != image.file;
      if (image.event.empty()) {
        add_file(image.file);
      } else {
        add_run(run_of(image), is_new_file);
      }
    } catch (const InputError& error) {
      if (first_fault_.empty()) first_fault_ = error.what();
      faulty_.push_back({image.file});
    }
  }

  std::vector<SweepHeader> headers() {
    if (sets_.empty()) throw InputError(first_fault_);
    if (!faulty_.empty()) {
      sets_.back().header.notes.push_back(
          fmt::format("{} inputs give no geometry, and are tried with that of the others: {}",
                      faulty_.size(), first_fault_));
    }
    std::ranges::move(faulty_, std::back_inserter(sets_.back().runs));
    std::vector<SweepHeader> all;
    for (Set& set : sets_) {
      SweepHeader& header = all.emplace_back(std::move(set.header));
      if (!moves_.empty()) header.notes.push_back(moves_);
      Experiment& experiment = header.experiment;
      header.stills = std::make_shared<EventFrames>(geom_, std::move(set.runs), experiment.detector,
                                                    set.counts_quanta);
      experiment.scan.frames = {1, header.stills->count()};
    }
    return all;
  }

 private:
  struct Set {
    SweepHeader header;
    std::vector<EventRun> runs;
    double length = 0;
    bool counts_quanta = false;
  };

  EventRun run_of(const ListedImage& image) const {
    const size_t slashes = image.event.find("//");
    const auto index = parse_number(image.event.substr(slashes + 2));
    if (index.has_value() != has_event_dimension(slab_) || index.value_or(0) < 0 ||
        index.value_or(0) > 1e9) {
      throw InputError(*image.file,
                       fmt::format("the event {} does not go with the dimensions in {}",
                                   image.event, geom_.path.string()));
    }
    return {image.file, image.event.substr(0, slashes), static_cast<int>(index.value_or(0))};
  }

  void add_file(const std::shared_ptr<const fs::path>& name) {
    const fs::path& file = *name;
    const auto lock = hdf5_lock();
    const Hdf5Node root(file);
    const std::vector<std::string> all = event_groups(root, slab_.data);
    if (all.empty()) throw InputError(file, fmt::format("it has no dataset {}", slab_.data));
    const size_t axis =
        std::ranges::find(slab_.dimensions, GeomSlab::kEvent) - slab_.dimensions.begin();
    for (const std::string& groups : all) {
      const std::vector<hsize_t> shape = (root / filled_path(slab_.data, groups)).shape();
      if (shape.size() != slab_.dimensions.size()) {
        throw InputError(
            file, fmt::format("{} has {} dimensions, and {} describes {}", slab_.data, shape.size(),
                              geom_.path.string(), slab_.dimensions.size()));
      }
      const hsize_t count = axis < shape.size() ? std::min<hsize_t>(shape[axis], 10'000'000) : 1;
      add_run({name, groups, 0, static_cast<int>(count)}, groups == all.front());
    }
  }

  void add_run(EventRun run, bool is_new_file) {
    if (sets_.empty() || (is_new_file && !geom_.panels.front().length.number)) choose_set(run);
    total_ += run.count;
    if (total_ > kMostStills) {
      throw InputError(*run.file, "it is past a billion frames");
    }
    std::vector<EventRun>& runs = sets_[current_].runs;
    if (!runs.empty() && runs.back().file == run.file && runs.back().groups == run.groups &&
        runs.back().first + runs.back().count == run.first) {
      runs.back().count += run.count;
    } else if (run.count > 0) {
      runs.push_back(std::move(run));
    }
  }

  // Whether its values can serve as they are: whole numbers, of which only markers are negative.
  bool counts_quanta(const Hdf5Node& root, const EventRun& run, const Detector& detector) const {
    const GeomPanel& panel = geom_.panels.front();
    const std::string path = filled_path(panel.slab.data, run.groups);
    const Hdf5Id type(H5Dget_type((root / path).id()));
    if (H5Tget_class(*type) != H5T_INTEGER) return false;
    if (H5Tget_sign(*type) == H5T_SGN_NONE) return true;
    if (std::abs(detector.panels.front().gain - 1) > 0.3) return false;
    // Gaps come in runs and dead pixels are rare; noise is neither.
    std::vector<float> values(size_t{1} * panel.area.width() * panel.area.height());
    read_slab(root, path, panel.slab, run.first, panel.area, H5T_NATIVE_FLOAT, values.data());
    size_t lone = 0;
    for (size_t at = 1; at + 1 < values.size(); ++at) {
      lone += static_cast<size_t>(values[at] < 0 && values[at - 1] >= 0 && values[at + 1] >= 0);
    }
    return 300 * lone < values.size();
  }

  void note_moves(const Hdf5Node& root, const std::string& groups) {
    const GeomValue& length = geom_.panels.front().length;
    if (length.number || !moves_.empty()) return;
    const std::vector<double> values = values_at(root, filled_path(length.location, groups));
    const auto [least, most] = std::ranges::minmax(values);
    if (!(most - least > 2 * kSameDistance * std::abs(most))) return;
    moves_ = fmt::format(
        "The camera length changes within {}, and each file's median is used: list "
        "the events of each length apart, with a clen of their own.",
        root.file()->path().string());
  }

  void choose_set(const EventRun& run) {
    const auto lock = hdf5_lock();
    const Hdf5Node root(*run.file);
    const auto value_of = [&](const GeomValue& v) { return usual_value(root, v, run.groups); };
    const auto length_of = [&](const GeomPanel& p) { return value_of(p.length) * p.length.unit; };
    const double length = length_of(geom_.panels.front());
    const size_t same = std::ranges::find_if(sets_,
                                             [&](const Set& s) {
                                               return std::abs(s.length - length) <=
                                                      kSameDistance * std::abs(length);
                                             }) -
                        sets_.begin();
    note_moves(root, run.groups);
    if (same < sets_.size()) {
      current_ = same;
      return;
    }
    Set set{.header = {.notes = geom_.notes}, .length = length};
    Experiment& e = set.header.experiment;
    e.images = {fs::absolute(*run.file), true};
    e.identifier = e.images.path.string();
    e.beam.wavelength = geom_.wavelength_of(value_of(geom_.beam));
    e.beam.bandwidth = geom_.bandwidth.value_or(0);
    e.detector = geom_.detector(length_of, e.beam.wavelength);
    set.counts_quanta = counts_quanta(root, run, e.detector);
    e.infer_probe();
    current_ = sets_.size();
    sets_.push_back(std::move(set));
  }

  const CrystfelGeom& geom_;
  GeomSlab slab_;
  std::vector<Set> sets_;
  size_t current_ = 0;
  int64_t total_ = 0;
  std::shared_ptr<const fs::path> last_file_;
  std::vector<EventRun> faulty_;
  std::string first_fault_, moves_;
};

}  // namespace

std::vector<SweepHeader> read_event_headers(const std::vector<ListedImage>& images,
                                            const CrystfelGeom& geom) {
  EventLister lister(geom);
  for (const ListedImage& image : images) lister.add(image);
  std::vector<SweepHeader> headers = lister.headers();
  for (SweepHeader& header : headers) apply_mask_files(geom, header.experiment.detector);
  return headers;
}

}  // namespace harker
