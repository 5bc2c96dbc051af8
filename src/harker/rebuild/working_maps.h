#pragma once

#include "harker/model/validation.h"
#include "harker/model_refine/refiner.h"

namespace harker {

/// The maps that guide changes to a model. The free reflections have no part in them.
struct WorkingMaps {
  static WorkingMaps of(RefinementTarget& target) {
    MapCoefficients terms = target.map_coefficients(RefinementTarget::Reflections::working);
    const MapMaker map_of(target.observed());
    WorkingMaps maps{map_of(std::move(terms.best)), map_of(std::move(terms.difference))};
    maps.best_rms = maps.best_map.root_mean_square();
    maps.difference_rms = maps.difference_map.root_mean_square();
    return maps;
  }

  /// 2mFo-DFc and mFo-DFc at a point, each in units of its r.m.s.
  double best(const Vec3& position) const { return best_map.interpolated(position) / best_rms; }
  double difference(const Vec3& position) const {
    return difference_map.interpolated(position) / difference_rms;
  }

  Grid3 best_map, difference_map;
  double best_rms = 0, difference_rms = 0;
};

}  // namespace harker
