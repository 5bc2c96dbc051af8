// Frames, spots, indexing and prediction.
#include <bit>
#include <mutex>

#include "binding.h"
#include "crystals.h"
#include "harker/formats/import/images.h"
#include "harker/index/index_vectors.h"
#include "harker/pipeline/import.h"
#include "harker/pipeline/sweep_steps.h"

namespace harker::python {
namespace {

namespace fs = std::filesystem;
using Triple = std::array<double, 3>;
using Rows3 = std::array<Triple, 3>;

// A caller's stack of frames, which it keeps alive.
class ArrayFrames : public FrameSource {
 public:
  using Stack = nb::ndarray<nb::ro, nb::ndim<3>, nb::c_contig, nb::device::cpu>;
  explicit ArrayFrames(Stack stack) : stack_(std::move(stack)) {}

  PixelMask mask() const override { return {width(), height()}; }
  void read(int number, Frame& frame) const override {
    stack_.itemsize() == 2 ? fill<uint16_t>(number, frame) : fill<uint32_t>(number, frame);
  }
  Experiment experiment() const {
    const Panel panel{
        .origin = {0, 0, -1}, .width = width(), .height = height(), .trusted_max = HUGE_VAL};
    return {.detector = {{panel}},
            .scan = {.frames = {1, static_cast<int>(stack_.shape(0))}, .width = 1}};
  }

 private:
  int width() const { return static_cast<int>(stack_.shape(2)); }
  int height() const { return static_cast<int>(stack_.shape(1)); }
  template <class Pixel>
  void fill(int number, Frame& frame) const {
    const std::span<Pixel> pixels = frame.reset<Pixel>(width(), height());
    std::copy_n(static_cast<const Pixel*>(stack_.data()) + (number - 1) * pixels.size(),
                pixels.size(), pixels.begin());
  }

  Stack stack_;
};

// A sweep's frames are opened and surveyed when first needed, so that prediction works without
// them.
class OpenSweep {
 public:
  struct Surveyed {
    Experiment experiment;
    PixelMask mask;
  };

  explicit OpenSweep(SweepHeader header)
      : header_(std::move(header)), opened_(header_.experiment), source_(header_.stills) {}
  explicit OpenSweep(const std::shared_ptr<ArrayFrames>& frames)
      : header_{frames->experiment()},
        source_(frames),
        surveyed_({header_.experiment, frames->mask()}) {}

  const SweepHeader& header() const { return header_; }
  std::shared_ptr<const FrameSource> source() {
    const std::scoped_lock lock(mutex_);
    if (!source_) source_ = open_frames(opened_);
    return source_;
  }
  const Surveyed& surveyed() {
    const auto frames = source();
    const std::scoped_lock lock(mutex_);
    if (!surveyed_) {
      SweepImages images(frames, opened_, SpotFindingOptions().find_shadows);
      surveyed_ = {opened_, std::move(images.survey.mask)};
    }
    return *surveyed_;
  }

 private:
  SweepHeader header_;
  Experiment opened_;
  std::shared_ptr<const FrameSource> source_;
  std::optional<Surveyed> surveyed_;
  std::mutex mutex_;
};

nb::list read_sweeps(const std::vector<fs::path>& inputs, const std::optional<fs::path>& geometry) {
  std::vector<SweepHeader> headers;
  compute(0, [&] {
    const auto file = geometry ? std::make_unique<GeometryFile>(*geometry) : nullptr;
    headers = describe_sweeps(inputs, {}, file.get());
  });
  nb::list sweeps;
  for (SweepHeader& header : headers) {
    for (const std::string& fault : header.faults) warn("A file was left out: " + fault);
    sweeps.append(nb::cast(new OpenSweep(std::move(header)), nb::rv_policy::take_ownership));
  }
  return sweeps;
}

nb::dict describe(const OpenSweep& sweep) {
  const Experiment& experiment = sweep.header().experiment;
  nb::dict fields;
  fields["path"] = experiment.images.path;
  fields["frames"] =
      nb::module_::import_("builtins")
          .attr("range")(experiment.scan.frames.first, experiment.scan.frames.last + 1);
  fields["wavelength"] = experiment.beam.wavelength;
  fields["distance"] = experiment.distance();
  const auto centre = experiment.beam_centre();
  fields["beam_centre"] = centre ? nb::object(nb::make_tuple(centre->x, centre->y)) : nb::none();
  fields["frame_width"] = degrees(experiment.scan.width);
  fields["notes"] = sweep.header().notes;
  return fields;
}

nb::object read_frame(OpenSweep& sweep, int number) {
  const Experiment& experiment = sweep.header().experiment;
  const FrameRange& range = experiment.scan.frames;
  if (!range.contains(number)) {
    throw InputError(experiment.images.path,
                     fmt::format("there is no frame {}: they go from {} to {}", number, range.first,
                                 range.last));
  }
  const auto frame = std::make_shared<Frame>();
  compute(0, [&] { sweep.source()->read(number, *frame); });
  frame->scratch() = std::vector<uint8_t>();
  return frame->visit([&]<class Pixel>(const Pixel* pixels) {
    // No 32-bit count reaches the sign bit, so markers come out as negative numbers.
    using Shown = std::conditional_t<sizeof(Pixel) == 4, int32_t, Pixel>;
    return Views(frame).of(
        reinterpret_cast<Shown*>(const_cast<Pixel*>(pixels)),
        {static_cast<size_t>(frame->height()), static_cast<size_t>(frame->width())});
  });
}

nb::object usable_pixels(OpenSweep& sweep) {
  const auto mask = std::make_shared<PixelMask>();
  compute(0, [&] { *mask = sweep.surveyed().mask; });
  return Views(mask).of(reinterpret_cast<bool*>(const_cast<uint8_t*>(mask->data())),
                        {static_cast<size_t>(mask->height()), static_cast<size_t>(mask->width())});
}

void narrow(PixelMask& mask, const HostArray<bool, -1, -1>& usable) {
  if (std::cmp_not_equal(usable.shape(0), mask.height()) ||
      std::cmp_not_equal(usable.shape(1), mask.width())) {
    throw InputError(fmt::format("usable has the shape ({}, {}), but a frame has ({}, {})",
                                 usable.shape(0), usable.shape(1), mask.height(), mask.width()));
  }
  for (size_t i = 0; i < mask.size(); ++i) {
    if (!usable.data()[i]) mask.exclude(i);
  }
}

// Converts a position on one panel to a position in the whole frame's array.
Triple in_frame(const Experiment& experiment, int panel, const Pixels& at, double z) {
  const Panel& own = experiment.detector.panels[panel];
  return {at.x + own.frame_x, at.y + own.frame_y, z};
}

nb::dict spots_of(OpenSweep& sweep, const std::optional<HostArray<bool, -1, -1>>& usable,
                  std::optional<double> gain, double sigma, std::optional<int> min_pixels,
                  bool are_stills, const std::string& device, int threads) {
  struct Row {
    Triple position;
    Vec3 vector;
    double intensity;
    int32_t size;
  };
  const auto rows = std::make_shared<std::vector<Row>>();
  const Progress progress = std::bind_front(progress_to(nb::none()), "spots");
  std::vector<Warning> warnings;
  compute_on(device, threads, [&](Accelerator* accelerator) {
    OpenSweep::Surveyed own = sweep.surveyed();
    Experiment& experiment = own.experiment;
    if (usable) narrow(own.mask, *usable);
    for (Panel& panel : experiment.detector.panels) panel.gain = gain.value_or(panel.gain);
    if (are_stills) experiment.scan.width = 0;
    const SpotOptions options = spot_options({sigma, min_pixels}, experiment, {}, accelerator);
    const SweepFrames frames(*sweep.source(), experiment.scan);
    for (const Spot& s : find_spots(experiment, frames, own.mask, options, progress)) {
      rows->push_back({in_frame(experiment, s.panel, s.centroid, s.z),
                       experiment.reciprocal_vector(s.panel, s.centroid, s.z), s.intensity,
                       static_cast<int32_t>(s.pixels.size())});
    }
    warnings = frames.warnings();
  });
  for (const Warning& warning : warnings) warn(warning.message);
  const Views views(rows);
  const std::span all(*rows);
  nb::dict fields;
  fields["positions"] = views.column<double>(all, offsetof(Row, position), 3);
  fields["vectors"] = views.column<double>(all, offsetof(Row, vector), 3);
  fields["intensities"] = views.column<double>(all, offsetof(Row, intensity));
  fields["sizes"] = views.column<int32_t>(all, offsetof(Row, size));
  return fields;
}

nb::list lattices_in(const HostArray<double, -1, 3>& vectors, const std::vector<double>& cell,
                     const std::string& group, size_t max_lattices, int threads) {
  std::vector<VectorLattice> lattices;
  compute(threads, [&] {
    const auto* first = reinterpret_cast<const Vec3*>(vectors.data());
    lattices =
        index_vectors({first, first + vectors.shape(0)}, checked_cell(cell), checked_group(group),
                      choose_indexers({.knows_cell = true}), max_lattices);
  });
  nb::list found;
  for (const VectorLattice& lattice : lattices) {
    found.append(nb::make_tuple(std::bit_cast<Rows3>(lattice.basis), lattice.indexed));
  }
  return found;
}

Experiment with_crystal(const Experiment& given, const std::optional<Rows3>& basis,
                        const std::optional<std::string>& group) {
  Experiment experiment = given;
  if (basis) {
    const auto real = std::bit_cast<RealBasis>(*basis);
    if (!(real.determinant() > 1)) {
      throw InputError("the basis needs the rows a, b and c, right-handed and in angstroms");
    }
    experiment.crystal = Crystal{real.inverse()};
  }
  if (!experiment.crystal) {
    throw InputError(experiment.images.path,
                     "there is no crystal: give a basis, or read an indexed .expt");
  }
  if (group) experiment.crystal->group = checked_group(*group);
  return experiment;
}

nb::dict predictions_for(const OpenSweep& sweep, const std::optional<Rows3>& basis,
                         const std::optional<std::string>& group, std::optional<double> mosaicity,
                         std::optional<double> d_min, std::optional<double> d_max,
                         const std::string& device, int threads) {
  struct Row {
    Triple position;
    double d;
    Miller hkl;
  };
  const auto rows = std::make_shared<std::vector<Row>>();
  compute_on(device, threads, [&](Accelerator* accelerator) {
    const Experiment experiment = with_crystal(sweep.header().experiment, basis, group);
    const RockingCurve curve(mosaicity ? radians(*mosaicity)
                                       : experiment.widths.value_or(SpotWidths()).mosaicity);
    for (const Prediction& p : predict_reflections(
             experiment,
             {.curve = curve, .d_min = d_min, .d_max = d_max, .accelerator = accelerator})) {
      rows->push_back({in_frame(experiment, p.impact.panel, p.impact.pixels, p.z), p.d, p.hkl});
    }
  });
  const Views views(rows);
  const std::span all(*rows);
  nb::dict fields;
  fields["hkl"] = views.column<int32_t>(all, offsetof(Row, hkl), 3);
  fields["positions"] = views.column<double>(all, offsetof(Row, position), 3);
  fields["d"] = views.column<double>(all, offsetof(Row, d));
  return fields;
}

}  // namespace

void bind_sweeps(nb::module_& core) {
  nb::class_<OpenSweep>(core, "OpenSweep")
      .def("__init__",
           [](OpenSweep* self, const ArrayFrames::Stack& stack) {
             new (self) OpenSweep(std::make_shared<ArrayFrames>(stack));
           })
      .def("describe", describe)
      .def("read", read_frame)
      .def("usable_pixels", usable_pixels)
      .def("find_spots", spots_of)
      .def("predict", predictions_for);
  core.def("read_sweeps", read_sweeps);
  core.def("index_vectors", lattices_in);
}

}  // namespace harker::python
