#include "harker/index/samples.h"

#include <map>
#include <mutex>

#include "harker/device/accelerator.h"
#include "harker/device/buffer.h"
#include "harker/index/hemisphere.h"

namespace harker {

extern const Program samples_program;

namespace {

constexpr double kMaxDirections = 1 << 18, kMaxTurns = 1 << 12;

// Counts rise by factors of the root of 2, so that few tables serve all frames.
template <class Component>
const Samples& sample_table(double wanted, double max_count, size_t axes,
                            const Component& component) {
  static std::mutex mutex;
  static std::map<size_t, Samples> tables;
  const double level =
      std::ceil(2 * std::log2(std::fmin(std::fmax(wanted, kSampleBlock), max_count)));
  const size_t count =
      kSampleBlock * static_cast<size_t>(std::ceil(std::exp2(level / 2) / kSampleBlock));
  const std::scoped_lock lock(mutex);
  Samples& samples = tables[count];
  if (samples.count == count) return samples;
  samples.values.resize(axes * count);
  for (size_t i = 0; i < count; ++i) {
    const Vec3 v = component(static_cast<double>(i), static_cast<double>(count));
    for (size_t axis = 0; axis < axes; ++axis) {
      samples.values[axis * count + i] =
          static_cast<uint16_t>(std::lround(v[static_cast<int>(axis)] * kSampleUnit));
    }
  }
  samples.count = count;
  return samples;
}

}  // namespace

const Samples& Samples::directions(double wanted) {
  return sample_table(wanted, kMaxDirections, 3, hemisphere_direction);
}

const Samples& Samples::turns(double wanted) {
  return sample_table(wanted, kMaxTurns, 2, [](double i, double total) {
    return Vec3{std::cos(2 * kPi * i / total), std::sin(2 * kPi * i / total), 0};
  });
}

// One thread's queue, with the tables that it has met.
struct SampleScorer::Lane {
  explicit Lane(const Device& device) : queue(device) {}

  DeviceSpan<uint16_t> table_of(const Samples& samples) {
    if (!tables.contains(&samples)) {
      // A table is listed only once it is there: an upload may fail and the device go on.
      Buffer<uint16_t> table;
      table.assign(queue, samples.values);
      tables[&samples] = std::move(table);
    }
    return tables[&samples].span();
  }

  Queue queue;
  std::map<const Samples*, Buffer<uint16_t>> tables;
  Buffer<DirectionTerms> direction_terms;
  Buffer<TurnTerms> turn_terms;
  Buffer<uint32_t> firsts;
  Buffer<uint16_t> scores;
};

SampleScorer::SampleScorer(Accelerator* accelerator)
    : accelerator_(accelerator), lanes_(std::make_shared<WorkspacePool<std::unique_ptr<Lane>>>()) {}

Scores SampleScorer::of_directions(const Samples& samples,
                                   std::span<const DirectionTerms> terms) const {
  Scores scores(samples.count);
  const bool is_done = attempt(accelerator_, "index", [&](const Device& device) {
    const auto borrowed = lanes_->borrow();
    Lane& lane = *borrowed ? **borrowed : *(*borrowed = std::make_unique<Lane>(device));
    lane.queue.for_each({samples_program, "score_directions"}, samples.count,
                        lane.table_of(samples), static_cast<uint32_t>(terms.size()),
                        lane.direction_terms.assign(lane.queue, terms),
                        lane.scores.resize(lane.queue, scores.size()));
    lane.queue.download(lane.scores.span(), scores.data());
    return true;
  });
  if (!is_done) score_directions(samples, terms, scores.data());
  return scores;
}

Scores SampleScorer::of_turns(const Samples& samples, const TurnProblem& problem) const {
  const size_t axes = problem.firsts.size() - 1;
  Scores scores(axes * samples.count);
  if (problem.terms.empty()) return scores;
  const bool is_done = attempt(accelerator_, "index", [&](const Device& device) {
    const auto borrowed = lanes_->borrow();
    Lane& lane = *borrowed ? **borrowed : *(*borrowed = std::make_unique<Lane>(device));
    lane.queue.for_each({samples_program, "score_turns"}, scores.size(),
                        static_cast<uint32_t>(samples.count), lane.table_of(samples),
                        lane.firsts.assign(lane.queue, problem.firsts),
                        lane.turn_terms.assign(lane.queue, problem.terms),
                        lane.scores.resize(lane.queue, scores.size()));
    lane.queue.download(lane.scores.span(), scores.data());
    return true;
  });
  for (size_t axis = 0; axis < axes && !is_done; ++axis) {
    const size_t first = problem.firsts[axis], count = problem.firsts[axis + 1] - first;
    score_turns(samples, std::span(problem.terms).subspan(first, count),
                &scores[axis * samples.count]);
  }
  return scores;
}

}  // namespace harker
