#include "harker/experiment/reflections.h"

namespace harker {

void Sweep::change_basis(const BasisChange& change, const SpaceGroup& new_group) {
  experiment.indexed_crystal().change_basis(change, new_group);
  for (Spot& spot : spots) spot.hkl = change.apply(spot.hkl).value_or(Miller{});
  for (Reflection& reflection : reflections) {
    reflection.predicted.hkl = change.apply(reflection.predicted.hkl).value_or(Miller{});
  }
  std::erase_if(reflections, [](const Reflection& r) { return r.predicted.hkl.is_origin(); });
}

}  // namespace harker
