#include "harker/formats/import/frame_series.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/mask_file.h"

namespace harker {
namespace {

// DIALS may leave out where the panels lie in a frame, which the images' own header then gives.
void place_panels_in_frame(Experiment& experiment, const ImageFormat* stack_format) {
  std::vector<Panel>& panels = experiment.detector.panels;
  const auto is_placed = [](const Panel& p) { return p.frame_x != 0 || p.frame_y != 0; };
  if (panels.size() < 2 || std::ranges::any_of(panels, is_placed)) return;
  const std::filesystem::path& path = experiment.images.path;
  const auto stored = stack_format != nullptr
                          ? stack_format->read_sweep_header(path).experiment.detector.panels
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

void complete_detector(Experiment& experiment, const ImageFormat* stack_format) {
  place_panels_in_frame(experiment, stack_format);
  if (experiment.images.mask.empty()) return;
  apply_mask_file(experiment.images.mask, experiment.detector);
  experiment.images.mask.clear();
}

// A panel from a step file has the reader's pedestal already, and is left as it is.
void add_pedestal(int pedestal, Detector& detector) {
  for (Panel& panel : detector.panels) {
    if (pedestal == 0 || panel.pedestal >= pedestal / 2.0) continue;
    panel.pedestal += pedestal;
    panel.trusted_max += pedestal;
  }
}

}  // namespace

std::unique_ptr<FrameSource> open_frames(Experiment& experiment) {
  const std::filesystem::path& path = experiment.images.path;
  if (!experiment.images.is_stack) {
    complete_detector(experiment, nullptr);
    auto series = std::make_unique<FrameSeries>(FrameTemplate(path), experiment.scan.frames);
    add_pedestal(series->added_pedestal(), experiment.detector);
    return series;
  }
  const auto [start, format] = IdentifiedFile(path);
  if (format == nullptr || format->open_stack == nullptr) {
    throw InputError(path, "it is damaged, or not a stack of images");
  }
  complete_detector(experiment, format);
  if (format->added_pedestal != nullptr) {
    add_pedestal(format->added_pedestal(path, start), experiment.detector);
  }
  return format->open_stack(path);
}

}  // namespace harker
