#include "harker/integrate/joint_frames.h"

#include <numeric>

namespace harker {
namespace {

// The frames that are kept take at most this fraction of the memory, and this many bytes.
constexpr double kKeptFraction = 0.3, kMaxKeptBytes = 1e9;
// A lattice point's two crossings on one side of the sphere are a turn apart.
constexpr double kSameCrossing = kPi;

size_t floats_in(const SpotSource& source) {
  return size_t{source.is_on_ring ? 3U : 2U} * source.region.capacity();
}

}  // namespace

JointSources::JointSources(const IntegrationInput& input,
                           const std::vector<std::vector<Reflection>>& lattices) {
  for (const auto& reflections : lattices) unknowns += reflections.size();
  const Experiment& experiment = input.experiment;
  size_t first = 0;
  for (int n = 0; n < std::ssize(lattices); first += lattices[n++].size()) {
    const std::vector<Reflection>& own = lattices[n];
    const Crystal& crystal = experiment.lattice(n);
    const auto hkl_of = [](const Reflection& r) { return r.predicted.hkl; };
    const auto add = [&](const Prediction& p, size_t unknown) {
      sources.push_back(
          {p, static_cast<uint32_t>(unknown), static_cast<uint32_t>(fractions.size())});
    };
    for (size_t i = 0; i < own.size(); ++i) add(own[i].predicted, first + i);
    fractions.push_back(crystal.domains.empty() ? 1 : crystal.domains[0].fraction);
    for (size_t k = 1; k < crystal.domains.size(); ++k) {
      for (const Reflection& part :
           predict_with_profiles(input, crystal.rotated(crystal.domains[k].rotation))) {
        const Prediction& p = part.predicted;
        const auto alike = std::ranges::equal_range(own, p.hkl, {}, hkl_of);
        const auto whole = std::ranges::find_if(alike, [&](const Reflection& r) {
          return r.predicted.entering == p.entering &&
                 std::abs(r.predicted.z - p.z) * experiment.scan.width < kSameCrossing;
        });
        add(p, whole == alike.end() ? unknowns++ : first + (whole - own.begin()));
      }
      fractions.push_back(crystal.domains[k].fraction);
    }
    first_domains.push_back(static_cast<uint32_t>(fractions.size()));
  }
  // In this order a frame's sources come from the top down, as its pixels do.
  sources = sorted_by(sources, [&](const SpotSource& source) {
    const Impact& impact = source.predicted.impact;
    return experiment.detector.panels[impact.panel].frame_y + impact.pixels.y;
  });
  const PartialPredictor partials(experiment, input.model.curve);
  parallel_each(sources.size(), 1024, [&](size_t i) {
    SpotSource& source = sources[i];
    source.drift = partials.straight_drift(source.predicted);
    source.region = input.model.peak_region(source.predicted, {});
    source.extra_drift = input.model.mosaic.extra_drift(source.predicted);
    source.is_on_ring = is_on_ring(input.experiment.detector, input.mask,
                                   input.options.ring_background, source.region, source.predicted);
  });
}

JointFrames::JointFrames(const IntegrationInput& input, const std::vector<SpotSource>& sources)
    : input_(input),
      sources_(sources),
      partials_(input.experiment, input.model.curve),
      mask_(input.mask),
      on_frame_(input.experiment.scan.frames.count()),
      first_floats_(on_frame_.size() + 1, kPeakLanes) {
  const int first = input.experiment.scan.frames.first;
  std::vector<double> bytes(on_frame_.size());
  for (uint32_t i = 0; i < sources.size(); ++i) {
    const FrameRange& frames = sources[i].predicted.frames;
    const size_t floats = floats_in(sources[i]);
    for (int number = frames.first; number <= frames.last; ++number) {
      on_frame_[number - first].push_back(i);
      first_floats_[number - first + 1] += floats;
      bytes[number - first] += static_cast<double>(floats * sizeof(float) + sizeof(ShoeboxSlice));
    }
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  const auto memory = static_cast<double>(input.options.memory.value_or(available_memory()));
  kept_.resize(std::ranges::upper_bound(bytes, std::min(kKeptFraction * memory, kMaxKeptBytes)) -
               bytes.begin());
  std::partial_sum(first_floats_.begin(), first_floats_.end(), first_floats_.begin());
  kept_values_.resize(first_floats_[kept_.size()]);
}

std::shared_ptr<const JointFrame> JointFrames::get(int number, bool needs_background) {
  const auto i = static_cast<size_t>(number - input_.experiment.scan.frames.first);
  if (i < kept_.size() && kept_[i]) return kept_[i];
  const auto frame = i < kept_.size() ? std::make_shared<JointFrame>() : spare_frames_.borrow();
  const size_t floats = first_floats_[i + 1] - first_floats_[i];
  read(number, needs_background,
       i < kept_.size() ? &kept_values_[first_floats_[i]] : frame->values.resize(floats).data(),
       *frame);
  if (i < kept_.size()) kept_[i] = frame;
  return frame;
}

void JointFrames::read(int number, bool needs_background, float* next, JointFrame& frame) {
  const Detector& detector = input_.experiment.detector;
  const std::vector<uint32_t>& present = on_frame_[number - input_.experiment.scan.frames.first];
  frame.slices.resize(present.size());
  frame.owners.resize(present.size());
  const auto space = pool_.borrow();
  space->placed.clear();
  for (size_t n = 0; n < present.size(); ++n) {
    const auto* const ahead =
        reinterpret_cast<const char*>(&sources_[present[std::min(n + 6, present.size() - 1)]]);
    for (size_t byte = 0; byte < sizeof(SpotSource); byte += 64) __builtin_prefetch(ahead + byte);
    const SpotSource& source = sources_[present[n]];
    const Prediction& p = source.predicted;
    frame.owners[n] = {source.unknown, static_cast<uint16_t>(source.domain),
                       static_cast<uint16_t>(p.impact.panel), static_cast<float>(p.impact.pixels.x),
                       static_cast<float>(p.impact.pixels.y)};
    ShoeboxSlice& slice =
        frame.slices[n] = {.is_on_ring = source.is_on_ring,
                           .capacity = source.region.capacity(),
                           .values = std::exchange(next, next + floats_in(source))};
    const Partial partial = partials_.on_frame(p, number, source.drift);
    auto own =
        place_slice(detector, source.region, drifted(partial, p, source.extra_drift), p, slice);
    if (!own) continue;
    const Panel& panel = detector.panels[p.impact.panel];
    if (!needs_background) own->area = slice.peak.moved(panel.frame_x, panel.frame_y);
    space->placed.push_back(*own);
  }
  space->reader.keep_overlaps();
  const int depth = space->reader.arrange(space->placed);
  if (space->placed.empty() || !input_.frames.walk(number, space->band, depth, [&] {
        space->reader.read(detector, mask_, input_.options.ring_background, space->band);
      })) {
    frame.slices.clear();
  }
  find_neighbors(frame);
}

void JointFrames::find_neighbors(JointFrame& frame) const {
  // The boxes by strips of rows, and within each from the left. A box meets only those of its own
  // strip and the next.
  struct Listed {
    Rectangle box;
    uint32_t slice;
  };
  int tallest = 1, widest = 1;
  for (const ShoeboxSlice& slice : frame.slices) {
    tallest = std::max(tallest, slice.peak.height());
    widest = std::max(widest, slice.peak.width());
  }
  std::vector<std::vector<Listed>> strips(input_.mask.height() / tallest + 2);
  for (uint32_t n = 0; n < frame.slices.size(); ++n) {
    const Panel& panel = input_.experiment.detector.panels[frame.owners[n].panel];
    const Rectangle box = frame.slices[n].peak.moved(panel.frame_x, panel.frame_y);
    if (!box.empty()) strips[box.y0 / tallest].push_back({box, n});
  }
  for (std::vector<Listed>& strip : strips) {
    std::ranges::sort(
        strip, {}, [](const Listed& l) { return static_cast<uint64_t>(l.box.x0) << 32 | l.slice; });
  }
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  frame.first_neighbors.assign(frame.slices.size() + 1, 0);
  const auto meet = [&](const Listed& own, std::span<const Listed> others) {
    for (const auto& [box, slice] : others) {
      if (box.x0 >= own.box.x1) return;
      if (box.within(own.box).empty()) continue;
      pairs.emplace_back(own.slice, slice);
      ++frame.first_neighbors[own.slice + 1];
      ++frame.first_neighbors[slice + 1];
    }
  };
  for (size_t k = 0; k + 1 < strips.size(); ++k) {
    std::span<const Listed> below = strips[k + 1];
    for (size_t i = 0; i < strips[k].size(); ++i) {
      const Listed& own = strips[k][i];
      while (!below.empty() && below.front().box.x0 + widest <= own.box.x0) {
        below = below.subspan(1);
      }
      meet(own, std::span(strips[k]).subspan(i + 1));
      meet(own, below);
    }
  }
  std::partial_sum(frame.first_neighbors.begin(), frame.first_neighbors.end(),
                   frame.first_neighbors.begin());
  std::vector<uint32_t> next = frame.first_neighbors;
  frame.neighbors.resize(2 * pairs.size());
  for (const auto& [a, b] : pairs) {
    frame.neighbors[next[a]++] = b;
    frame.neighbors[next[b]++] = a;
  }
}

}  // namespace harker
