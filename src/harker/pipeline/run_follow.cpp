// Finding spots while a sweep is being written.
#include <fmt/core.h>

#include "harker/formats/import/followed_frames.h"
#include "harker/pipeline/run.h"

namespace harker {
namespace {

// The first survey, which serves only the search for spots, is of so many frames.
constexpr int kOpeningFrames = 12;
// Where nothing says how many will come.
constexpr int kMostFollowed = 50'000;

}  // namespace

void Run::follow_images(double patience) {
  SweepHeader header;
  timed("wait", [&](const Progress&) { header = await_header(options_.inputs, patience); });
  const auto& wanted = options_.overrides.frames;
  std::optional<int> last = header.planned_last;
  if (wanted) last = std::min(wanted->last, last.value_or(wanted->last));
  FrameRange& planned = header.experiment.scan.frames;
  planned.last = std::max(planned.first, last.value_or(planned.first + kMostFollowed));
  add_header(header);
  Experiment& experiment = sweeps_.front().experiment;
  if (experiment.scan.width == 0) {
    throw InputError(experiment.images.path,
                     "--follow is for a rotation sweep, and these frames are stills");
  }

  each_sweep("spots", [&](size_t n, const Progress& progress) {
    const FollowedFrames source(experiment, last, patience);
    const SweepFrames frames(source, experiment.scan);
    Experiment opening = experiment;
    opening.keep_frames({0, experiment.scan.frames.first + kOpeningFrames - 1});
    const Survey survey = survey_frames(opening, frames, options_.find_shadows);
    if (const auto text = survey.note()) note(*text);
    experiment.detector = opening.detector;
    find_spots_in(n, frames, survey.mask, last ? progress : Progress());
    if (source.newest() == experiment.scan.frames.last) return;

    const std::string text =
        fmt::format("No frame came after number {}, so the sweep ends there.", source.newest());
    last ? warn(n, {"frames_missing",
                    fmt::format("{} {} were expected; --wait gives the writer more than {:g} s.",
                                text, *last, patience)})
         : note(text);
    experiment.keep_frames({0, source.newest()});
    report_of(n).spots_by_frame.resize(experiment.scan.frames.count());
  });
}

}  // namespace harker
