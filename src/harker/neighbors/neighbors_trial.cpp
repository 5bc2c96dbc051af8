#include "harker/neighbors/neighbors_trial.h"

#include "harker/core/random.h"
#include "harker/device/ordering.h"
#include "harker/neighbors/device_bvh.h"
#include "harker/neighbors/neighbors.h"
#include "harker/periodic/engine.h"

namespace harker {

namespace {

// Any change in a row changes this sum, which is far cheaper than a copy of the list.
void add_row_checksums(const NeighborRows& rows, std::vector<double>& sums) {
  const size_t first = sums.size();
  sums.resize(first + rows.starts.size - 1);
  parallel_each(rows.starts.size - 1, 1024, [&](size_t row) {
    const int64_t end =
        std::min<int64_t>(rows.starts[row + 1], std::ssize(std::span(rows.entries)));
    for (int64_t n = std::max<int64_t>(rows.starts[row], 0); n < end; ++n) {
      const auto& [distance, index, shift] = rows.entries[n];
      sums[first + row] += static_cast<double>(n + 1 - rows.starts[row]) *
                           (distance + index + 3.0 * shift[0] + 5.0 * shift[1] + 7.0 * shift[2]);
    }
  });
}

// A device finds the vectors only of a list that it keeps.
void add_vectors(NeighborSearch& search, const TrialAtoms& atoms, Accelerator* accelerator,
                 std::vector<double>& numbers) {
  const std::optional<Device> device =
      accelerator != nullptr ? accelerator->device() : std::nullopt;
  search.find(atoms.frames(), NearestOptions{2, {.keep_on_device = device.has_value()}});
  const Array<const double> vectors = search.vectors();
  std::ranges::copy(device ? Queue(*device).download(DeviceSpan<double>{
                                 const_cast<double*>(vectors.data), vectors.size})
                           : std::vector(vectors.begin(), vectors.end()),
                    std::back_inserter(numbers));
}

KernelTrial::Job search_job(Accelerator* accelerator, TrialSize size) {
  return [accelerator, size, atoms = TrialAtoms(size),
          search = std::make_shared<NeighborSearch>(std::make_shared<Engine>(accelerator))] {
    std::vector<double> sums;
    add_row_checksums(search->find(atoms.frames(), NearestOptions{12}), sums);
    // The second call keeps the Verlet list.
    for (int call = 0; call < 2; ++call) {
      add_row_checksums(search->find(atoms.frames(), PairOptions{4, true, 0.5}), sums);
    }
    if (size == TrialSize::small) add_vectors(*search, atoms, accelerator, sums);
    return sums;
  };
}

}  // namespace

TrialAtoms::TrialAtoms(TrialSize size) {
  const float edge = size == TrialSize::small ? 22 : 70;
  cell = {edge, 0, 0, 0.3F * edge, edge, 0, -0.2F * edge, 0.1F * edge, edge};
  Random random(1);
  positions.resize(3 * static_cast<size_t>(0.1 * edge * edge * edge));
  for (float& x : positions) x = static_cast<float>(random.uniform(-edge, edge));
}

const KernelTrial& neighbors_trial() {
  static const KernelTrial kTrial{
      "neighbors", {&neighbors_program, &ordering_program}, 0, search_job};
  return kTrial;
}

}  // namespace harker
