// Lists the events among the inputs, and finds their geometry.
#include <fmt/core.h>

#include "harker/core/limits.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/crystfel/events.h"
#include "harker/formats/crystfel/geom_data.h"
#include "harker/formats/images/header_geometry.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// Signed pixels can be photon counts only if their gain is this close to 1.
constexpr double kCountingGainTolerance = 0.3;
// In counts, negative values mark gaps, which come in runs, and dead pixels, which are rare. More
// than one lone negative value in this many pixels is the noise of an integrating detector.
constexpr size_t kPixelsPerLoneNegative = 300;

// Groups the events into sets, one for each camera length.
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
      Experiment& experiment = header.experiment;
      header.stills = open_events(geom_, std::move(set.runs), set.counts_photons, set.length,
                                  experiment.detector);
      experiment.scan.frames = {1, header.stills->count()};
      apply_mask_files(geom_, experiment.detector);
    }
    return all;
  }

 private:
  struct Set {
    SweepHeader header;
    std::vector<EventRun> runs;
    double length = 0;
    bool counts_photons = false;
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
      const hsize_t count = axis < shape.size() ? std::min<hsize_t>(shape[axis], kMaxFrames) : 1;
      add_run({name, groups, 0, static_cast<int>(count)}, groups == all.front());
    }
  }

  void add_run(EventRun run, bool is_new_file) {
    if (sets_.empty() || (is_new_file && !geom_.panels.front().clen.number)) choose_set(run);
    total_ += run.count;
    if (total_ > kMaxStills) throw InputError(*run.file, "it is past a billion frames");
    std::vector<EventRun>& runs = sets_[current_].runs;
    if (!runs.empty() && runs.back().file == run.file && runs.back().groups == run.groups &&
        runs.back().first + runs.back().count == run.first) {
      runs.back().count += run.count;
    } else if (run.count > 0) {
      runs.push_back(std::move(run));
    }
  }

  // Whether the stored values can serve as they are: integers, of which only markers are negative.
  bool counts_photons(const Hdf5Node& root, const EventRun& run, const Detector& detector) const {
    const GeomPanel& panel = geom_.panels.front();
    const std::string path = filled_path(panel.slab.data, run.groups);
    const Hdf5Id type(H5Dget_type((root / path).id()));
    if (H5Tget_class(*type) != H5T_INTEGER) return false;
    if (H5Tget_sign(*type) == H5T_SGN_NONE) return true;
    if (std::abs(detector.panels.front().gain - 1) > kCountingGainTolerance) return false;
    std::vector<float> values(size_t{1} * panel.area.width() * panel.area.height());
    read_slab(root, path, panel.slab, run.first, panel.area, H5T_NATIVE_FLOAT, values.data());
    size_t lone = 0;
    for (size_t at = 1; at + 1 < values.size(); ++at) {
      lone += static_cast<size_t>(values[at] < 0 && values[at - 1] >= 0 && values[at + 1] >= 0);
    }
    return kPixelsPerLoneNegative * lone < values.size();
  }

  void choose_set(const EventRun& run) {
    const auto lock = hdf5_lock();
    const Hdf5Node root(*run.file);
    const auto value_of = [&](const GeomValue& v) { return median_value(root, v, run.groups); };
    const auto length_of = [&](const GeomPanel& p) { return value_of(p.clen) * p.clen.unit; };
    const double length = length_of(geom_.panels.front());
    const auto has_this_length = [&](const Set& set) {
      return std::abs(set.length - length) <= kStillDistanceTolerance * std::abs(length);
    };
    const size_t same = std::ranges::find_if(sets_, has_this_length) - sets_.begin();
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
    set.counts_photons = counts_photons(root, run, e.detector);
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
  std::string first_fault_;
};

}  // namespace

std::vector<SweepHeader> read_event_headers(const std::vector<ListedImage>& images,
                                            const CrystfelGeom& geom) {
  EventLister lister(geom);
  for (const ListedImage& image : images) lister.add(image);
  return lister.headers();
}

}  // namespace harker
