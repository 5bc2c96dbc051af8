#include "harker/predict/device_predict.h"

#include <numeric>

#include "harker/device/ordering.h"
#include "harker/device/shrinking.h"

namespace harker {

extern const Program predict_program;

std::vector<Prediction> predict_on_device(const Device& device, const PredictionProblem& problem) {
  const Queue queue(device);
  Buffer<PredictionSetup> setup;
  Buffer<Mat3> bases;
  Buffer<PanelOptics> panels;
  setup.assign(queue, {&problem.setup, 1});
  bases.assign(queue, problem.bases);
  panels.assign(queue, problem.panels);

  std::vector<Prediction> rows;
  in_parts_that_fit(problem.columns(), [&](size_t begin, size_t end) {
    Buffer<uint32_t> counter;
    Buffer<Prediction> found, sorted;
    KeySort order;
    const auto predict = [&](size_t capacity) -> size_t {
      order.resize(queue, capacity);
      queue.launch({predict_program, "predict_columns"}, {end - begin, device.info().subgroup_size},
                   static_cast<uint32_t>(begin), setup.span(), bases.span(), panels.span(),
                   static_cast<uint32_t>(capacity), counter.zeros(queue, 1),
                   found.resize(queue, capacity), order.keys(), order.items());
      return queue.download(counter.span())[0];
    };
    const size_t expected = problem.expected_count * (end - begin) / problem.columns();
    const size_t count = predict(expected);
    if (count > expected) predict(count);
    order.sort(queue, count);
    order.gather(queue, found.span(), sorted.resize(queue, count));
    // A part whose download fails is done again, and must have left nothing.
    const std::vector<Prediction> part = queue.download(sorted.span());
    rows.insert(rows.end(), part.begin(), part.end());
  });
  return rows;
}

std::vector<std::vector<Partial>> partials_on_device(const Device& device,
                                                     const Experiment& experiment,
                                                     const RockingCurve& curve,
                                                     const std::vector<Prediction>& predictions,
                                                     std::optional<size_t> cap) {
  const FrameRange& range = experiment.scan.frames;
  std::vector<uint32_t> starts, counts(range.count()), frame_starts(range.count());
  starts.reserve(predictions.size());
  size_t total = 0;
  for (const Prediction& p : predictions) {
    starts.push_back(static_cast<uint32_t>(total));
    total += p.frames.count();
    for (int frame = p.frames.first; frame <= p.frames.last; ++frame) ++counts[frame - range.first];
  }
  std::exclusive_scan(counts.begin(), counts.end(), frame_starts.begin(), 0U);
  const auto limit = static_cast<uint32_t>(std::min(cap.value_or(total), total));
  size_t kept = 0;
  for (uint32_t& count : counts) kept += count = std::min(count, limit);

  const Queue queue(device);
  Buffer<Prediction> rows;
  Buffer<uint32_t> first_partials, frame_firsts;
  Buffer<CurveTail> tails;
  Buffer<PanelOptics> panels;
  Buffer<Partial> all, chosen;
  KeySort order;
  order.resize(queue, total);
  queue.for_each({predict_program, "cut_partials"}, predictions.size(), experiment.beam.s0(),
                 experiment.goniometer.axis, experiment.scan.width, rows.assign(queue, predictions),
                 first_partials.assign(queue, starts), tails.assign(queue, curve.tails()),
                 panels.assign(queue, experiment.detector.optics()), all.resize(queue, total),
                 order.keys(), order.items());
  if (kept < total) order.sort(queue, total);
  queue.for_each({predict_program, "key_by_frame"}, total, range.first, all.span(), order.items(),
                 order.keys());
  order.sort(queue, total);
  if (kept < total) {
    queue.for_each({predict_program, "key_within_cap"}, total, limit,
                   frame_firsts.assign(queue, frame_starts), order.items(), order.keys());
    order.sort(queue, total);
  }
  order.gather(queue, all.span(), chosen.resize(queue, kept));

  const std::vector<Partial> flat = queue.download(chosen.span());
  std::vector<std::vector<Partial>> frames;
  frames.reserve(counts.size());
  auto next = flat.begin();
  for (const uint32_t count : counts) {
    frames.emplace_back(next, next + count);
    next += count;
  }
  return frames;
}

}  // namespace harker
