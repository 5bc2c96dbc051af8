// Reads the pixels of events.
#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/recently_opened.h"
#include "harker/formats/crystfel/events.h"
#include "harker/formats/crystfel/geom_data.h"
#include "harker/formats/hdf5/stack.h"

namespace harker {
namespace {

// An integrating detector's noise goes below zero, and its values have fractions, but a Frame holds
// unsigned integers. So each photon becomes 32 units, above a pedestal of 64 photons.
constexpr double kUnitsPerPhoton = 32, kEventPedestal = 2048;
// Larger values would come near the markers at the top of 31 bits.
constexpr double kMaxEventValue = 2e9;
constexpr uint32_t kBadPixel = UINT32_MAX;

// Whether the dataset is exactly the slabs in order. Then Hdf5Stack can read it, on all threads.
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
  EventFrames(CrystfelGeom geom, std::vector<EventRun> runs, Detector& detector,
              bool counts_photons, double length)
      : geom_(std::move(geom)),
        slabs_(geom_.slabs()),
        extent_(geom_.extent()),
        runs_(std::move(runs)),
        pedestal_(counts_photons ? 0 : kEventPedestal),
        length_(length) {
    for (const EventRun& run : runs_) firsts_.push_back(firsts_.back() + run.count);
    for (Panel& panel : detector.panels) {
      const double factor = counts_photons ? 1 : kUnitsPerPhoton / panel.gain;
      scales_.push_back({panel.in_frame(), factor});
      panel.gain *= factor;
      panel.pedestal = pedestal_;
      panel.trusted_max = std::min(panel.trusted_max * factor + pedestal_, kMaxEventValue);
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
      // A shot without beam has an energy of zero or NaN, and takes the median instead.
      return value > 1e-3 && value < 100 ? std::optional(value) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;  // reading the frame names the fault
    }
  }

  Vec3 detector_offset(int number) const override {
    if (std::ranges::all_of(place_values(),
                            [](const GeomValue* v) { return v->location.empty(); })) {
      return {};
    }
    const auto [run, event] = locate(number);
    const auto file = open(run);
    const auto value = [&, at = event](size_t axis) {
      const std::vector<double>& all = file->places[axis];
      const double own = all.empty() ? 0 : all[std::min(at, all.size() - 1)];
      return std::isfinite(own) ? own : 0;
    };
    // A length of zero was not recorded.
    return swap_crystfel_and_imgcif({value(0), value(1), value(2) != 0 ? value(2) - length_ : 0});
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
      std::ranges::fill(pixels, kBadPixel);
      for (size_t p = 0; p < scales_.size(); ++p) {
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
    /// The detector's x, y and camera length, in millimetres; empty where they are constant.
    std::array<std::vector<double>, 3> places;
  };
  struct PanelScale {
    Rectangle area;
    double factor;
  };

  int height() const { return static_cast<int>(slabs_.size()) * extent_.y1; }

  std::array<const GeomValue*, 3> place_values() const {
    return {&geom_.event_shifts.front(), &geom_.event_shifts.back(), &geom_.panels.front().clen};
  }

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
      for (size_t axis = 0; axis < 3; ++axis) {
        const GeomValue& place = *place_values()[axis];
        if (place.location.empty()) continue;
        file->places[axis] = values_at(file->root, filled_path(place.location, run.groups));
        for (double& value : file->places[axis]) value *= place.unit;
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
    const auto& [area, factor] = scales_[p];
    for (int y = area.y0; y < area.y1; ++y) {
      const size_t row = size_t{1} * y * extent_.x1;
      for (size_t at = row + area.x0; at < row + area.x1; ++at) {
        const double value = values[at], stored = value * factor + pedestal_ + 0.5;
        const bool is_good = value >= panel.flag_below && value <= panel.flag_above &&
                             stored >= 0 && stored < kMaxEventValue;
        pixels[at] = is_good ? static_cast<int32_t>(stored) : kBadPixel;
      }
      for (const double flag : panel.flag_equal) {
        for (size_t at = row + area.x0; at < row + area.x1; ++at) {
          if (values[at] == static_cast<float>(flag)) pixels[at] = kBadPixel;
        }
      }
    }
  }

  // Applies the masks that are stored with the data, which may change from event to event.
  void apply_masks(size_t p, const OpenFile& file, const std::string& groups, size_t event,
                   std::span<uint32_t> pixels) const {
    const GeomPanel& panel = geom_.panels[p];
    const Rectangle& area = scales_[p].area;
    for (const auto& [number, mask] : panel.masks) {
      if (!mask.file.empty()) continue;
      const std::vector<uint8_t> is_bad = read_bad_pixels(file.root, groups, event, panel, mask);
      for (size_t i = 0; i < is_bad.size(); ++i) {
        if (is_bad[i] == 0) continue;
        pixels[(area.y0 + i / area.width()) * extent_.x1 + area.x0 + i % area.width()] = kBadPixel;
      }
    }
  }

  CrystfelGeom geom_;
  std::vector<GeomSlab> slabs_;
  Rectangle extent_;
  std::vector<EventRun> runs_;
  // The frame number at which each run starts, and then one past the last frame.
  std::vector<int> firsts_{1};
  double pedestal_, length_;
  std::vector<PanelScale> scales_;
  mutable RecentlyOpened<std::string, const OpenFile> files_;
  mutable WorkspacePool<std::vector<float>> pool_;
};

}  // namespace

std::shared_ptr<const StillSource> open_events(const CrystfelGeom& geom, std::vector<EventRun> runs,
                                               bool counts_photons, double length,
                                               Detector& detector) {
  return std::make_shared<EventFrames>(geom, std::move(runs), detector, counts_photons, length);
}

}  // namespace harker
