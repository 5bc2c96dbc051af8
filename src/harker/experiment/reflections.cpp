#include "harker/experiment/reflections.h"

#include <atomic>

#include "harker/core/parallel.h"

namespace harker {

void Sweep::change_basis(const BasisChange& change, const SpaceGroup& new_group) {
  experiment.indexed_crystal().change_basis(change, new_group);
  for (Spot& spot : spots) spot.hkl = change.apply(spot.hkl).value_or(Miller{});
  std::atomic<bool> has_unindexed = false;
  parallel_each(reflections.size(), 8192, [&](size_t i) {
    Miller& hkl = reflections[i].predicted.hkl;
    hkl = change.apply(hkl).value_or(Miller{});
    if (hkl.is_origin()) has_unindexed = true;
  });
  if (!has_unindexed) return;
  std::erase_if(reflections, [](const Reflection& r) { return r.predicted.hkl.is_origin(); });
}

}  // namespace harker
