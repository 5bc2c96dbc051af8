#include "harker/view/frame_view.h"

#include <fmt/core.h>

#include "harker/formats/batches/batch_file.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/import/images.h"
#include "harker/formats/stream/stream_master.h"
#include "harker/pipeline/still_batches.h"
#include "harker/predict/predict.h"
#include "harker/report/sweep_view.h"
#include "harker/spots/find_spots.h"
#include "harker/stills/still_processor.h"
#include "harker/view/binned_pixels.h"

namespace harker {
namespace {

// A screen has fewer pixels.
constexpr double kMaxBins = 2e7;

PixelMask mask_of(const ReportJson& view) {
  const int width = view.at("width"), height = view.at("height");
  if (!is_possible_frame_size(width, height)) throw InputError("view.json is damaged");
  PixelMask mask(width, height);
  size_t at = 0;
  bool is_masked = false;
  for (const size_t length : view.at("mask_runs")) {
    const size_t end = at + std::min(length, mask.size() - at);
    for (; is_masked && at < end; ++at) mask.exclude(at);
    at = end;
    is_masked = !is_masked;
  }
  return mask;
}

ReportJson mark_at(const Detector& detector, int panel, const Pixels& at) {
  const Panel& own = detector.panels.at(panel);
  return {std::round(100 * (at.x + own.frame_x)) / 100,
          std::round(100 * (at.y + own.frame_y)) / 100};
}

ReportJson with_indices(ReportJson mark, const Miller& hkl, int lattice) {
  for (const int value : {hkl.h, hkl.k, hkl.l, lattice}) mark.push_back(value);
  return mark;
}

// Each ring is a list of arcs, which end where it leaves a panel.
ReportJson resolution_rings(const Experiment& experiment) {
  constexpr int kRings = 5, kSteps = 720;
  const Vec3 beam = experiment.beam.s0().unit(), across = perpendicular(beam);
  const double reach = experiment.detector.max_inverse_d(experiment.beam.s0());
  ReportJson rings = ReportJson::array();
  for (int n = 1; n <= kRings; ++n) {
    const double d = std::round(10 * (kRings + 0.5) / (n * reach)) / 10;
    const double two_theta = 2 * std::asin(std::min(experiment.beam.wavelength / (2 * d), 1.0));
    const Vec3 first = rotation(across, two_theta) * beam;
    ReportJson arcs = ReportJson::array();
    for (int step = 0, panel = -1; step <= kSteps; ++step) {
      const auto impact =
          experiment.detector.impact(rotation(beam, 2 * kPi * step / kSteps) * first);
      if (impact && impact->panel != panel) arcs.push_back(ReportJson::array());
      if (impact) {
        arcs.back().push_back(mark_at(experiment.detector, impact->panel, impact->pixels));
      }
      panel = impact ? impact->panel : -1;
    }
    rings.push_back({{"d", d}, {"arcs", std::move(arcs)}});
  }
  return rings;
}

ReportJson panel_json(const Panel& p) {
  return {{"area", {p.frame_x, p.frame_y, p.frame_x + p.width, p.frame_y + p.height}},
          {"origin", vector_json(p.origin)},
          {"fast", vector_json(p.fast * p.pixel_size.x)},
          {"slow", vector_json(p.slow * p.pixel_size.y)}};
}

void add_predictions(const Experiment& one_frame, ReportJson& predictions) {
  // The far tails of a rocking curve show nothing.
  const PredictOptions options{
      .curve = RockingCurve(one_frame.widths.value_or(SpotWidths()).mosaicity), .cutoff = 2};
  Experiment own = one_frame;
  for (int n = 0; n <= std::ssize(one_frame.other_lattices); ++n) {
    own.crystal = one_frame.lattice(n);
    for (const Prediction& p : predict_reflections(own, options)) {
      predictions.push_back(
          with_indices(mark_at(own.detector, p.impact.panel, p.impact.pixels), p.hkl, n));
    }
  }
}

}  // namespace

FrameView::FrameView(const ViewFiles& files, const OpenLiveFrames& open_live_frames)
    : folder_(files.folder),
      experiment_(read_expt(files.expt).at(0)),
      view_(ReportJson::parse(read_text(files.json))) {
  if (view_.at("format_version") > kViewVersion) {
    throw InputError("view.json is of a later release of Harker");
  }
  mask_ = mask_of(view_);
  view_.erase("mask_runs");
  // A series' folder may have been moved, with its frames.
  if (experiment_.images.path.filename() == kStreamMasterName &&
      std::filesystem::exists(folder_ / kStreamMasterName)) {
    experiment_.images.path = folder_ / kStreamMasterName;
  }
  try {
    if (open_live_frames) source_ = open_live_frames(folder_, experiment_);
    if (!source_) source_ = open_frames(experiment_);
  } catch (const InputError& error) {
    fault_ = error.what();
  }
}

const FrameSource& FrameView::source() const {
  if (!source_) throw InputError(fault_);
  return *source_;
}

std::shared_ptr<const Frame> FrameView::frame(int number) const {
  return frames_.get(number, [&] {
    auto read = spare_frames_.borrow();
    source().read(number, *read);
    if (read->width() != mask_.width() || read->height() != mask_.height()) {
      throw InputError("the frames are not those of this result");
    }
    return read;
  });
}

std::string FrameView::description() const {
  ReportJson json = view_;
  const Panel& first = experiment_.detector.panels.front();
  json.update({{"stills", experiment_.scan.width == 0},
               {"s0", vector_json(experiment_.beam.s0())},
               {"offset", first.added_pedestal},
               {"pedestal", first.pedestal},
               {"panels", list_of(experiment_.detector.panels, panel_json)},
               {"rings", resolution_rings(experiment_)}});
  return json.dump();
}

bool FrameView::add_saved_marks(int number, ReportJson& marks) const {
  // A random spot has a lower index residual about once in fifty.
  constexpr double kOnCrystal = 0.17;
  const auto file = folder_ / "batches" / batch_file_name((number - 1) / kFramesPerBatch);
  if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(file))) return false;
  const Bytes bytes = read_bytes(file);
  if (!batch_fingerprint(file, bytes)) return false;
  IntegratedStills batch = decode_batch(bytes);
  const size_t index = (number - 1) % kFramesPerBatch;
  const auto hit = std::ranges::find(batch.hits, number, &Hit::frame);
  if (hit == batch.hits.end() || index >= batch.frame_marks.size() ||
      batch.frame_marks[index] != mark_of(*frame(number))) {
    return false;
  }
  std::erase_if(batch.crystals, [&](const StillCrystal& c) { return c.frame != number; });
  const Detector& detector = experiment_.detector;
  for (const StillSpot& spot : hit->spots) {
    marks["spots"].push_back(mark_at(detector, spot.panel, spot.centroid()));
    const Vec3 point =
        (detector.panels.at(spot.panel).ray(spot.centroid()) + experiment_.beam.direction) *
        (1 / hit->wavelength);
    const auto own = std::ranges::find_if(batch.crystals, [&](const StillCrystal& c) {
      return index_residual(c.basis.inverse() * point).length() < kOnCrystal;
    });
    marks["points"].push_back({point.x, point.y, point.z,
                               own == batch.crystals.end() ? -1 : own - batch.crystals.begin()});
  }
  for (int n = 0; n < std::ssize(batch.crystals); ++n) {
    for (const StillObservation& o : batch.crystals[n].observations) {
      marks["predictions"].push_back(
          with_indices(mark_at(detector, o.panel, {o.x, o.y}), o.hkl(), n));
    }
  }
  return true;
}

std::string FrameView::marks(int number) const {
  ReportJson marks{{"spots", ReportJson::array()},
                   {"predictions", ReportJson::array()},
                   {"points", ReportJson::array()}};
  frame(number);
  const bool is_still = experiment_.scan.width == 0;
  if (is_still && add_saved_marks(number, marks)) return marks.dump();
  Experiment one = experiment_;
  if (!is_still && one.crystal && one.scan.frames.contains(number)) {
    one.keep_frames({number, number});
    add_predictions(one, marks["predictions"]);
  }
  one.scan = {{number, number}, 0, one.scan.width};
  const SpotOptions search{.min_pixels = is_still ? kMinStillPixels : SpotOptions().min_pixels};
  for (const Panel& panel : one.detector.panels) {
    const Rectangle area = panel.in_frame();
    if (area.x0 < 0 || area.y0 < 0 || area.x1 > mask_.width() || area.y1 > mask_.height()) {
      throw InputError("view.expt is not of these frames");
    }
  }
  for (const Spot& spot : find_spots(one, SweepFrames(source(), one.scan), mask_, search)) {
    marks["spots"].push_back(mark_at(one.detector, spot.panel, spot.centroid));
  }
  return marks.dump();
}

std::string FrameView::pixels(int number, const Rectangle& area, int bin) const {
  if (area.empty() || area.x1 > mask_.width() || area.y1 > mask_.height() || bin < 1 ||
      bin > mask_.width() || 1.0 * area.width() * area.height() > kMaxBins * bin * bin) {
    throw InputError("the area is not within the frame, or has too many bins");
  }
  const std::vector<uint32_t> bins =
      binned_pixels(*frame(number), mask_, experiment_.detector.panels.front(), area, bin);
  return {reinterpret_cast<const char*>(bins.data()), bins.size() * sizeof(uint32_t)};
}

}  // namespace harker
