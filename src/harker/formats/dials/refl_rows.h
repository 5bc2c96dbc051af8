// What the tables of spots and of reflections have in common.
#pragma once

#include <fmt/core.h>

#include <span>
#include <vector>

#include "harker/core/error.h"
#include "harker/experiment/reflections.h"
#include "harker/formats/dials/refl_table.h"

namespace harker {

/// Bits of the column `flags`.
namespace refl_flag {
inline constexpr uint64_t kPredicted = 1 << 0, kIndexed = 1 << 2, kUsedInRefinement = 1 << 3,
                          kStrong = 1 << 5, kSummed = 1 << 8, kFitted = 1 << 9,
                          kOverloaded = 1 << 10, kCentroidOutlier = 1 << 17,
                          kBackgroundFailed = 1 << 18, kSumFailed = 1 << 19, kFitFailed = 1 << 20,
                          kUserExcluded = 1 << 22, kScalingOutlier = 1 << 23,
                          kExcludedFromScaling = 1 << 24, kScaled = 1 << 26;
}  // namespace refl_flag

inline Triple triple(const Vec3& v) { return {v.x, v.y, v.z}; }
inline Bounds bounds_of(const Box& b) {
  return {b.area.x0, b.area.x1, b.area.y0, b.area.y1, b.z0, b.z1};
}
inline Box box_of(const Bounds& b) { return {{b[0], b[2], b[1], b[3]}, b[4], b[5]}; }

/// Converts pixels and frames to millimetres and radians, as in DIALS's xyz*.mm columns.
inline Triple in_millimetres(const Experiment& experiment, int panel, const Pixels& at, double z) {
  const Millimetres mm = experiment.detector.panels[panel].to_millimetres(at);
  return {mm.x, mm.y, experiment.scan.angle_at(z)};
}

inline std::vector<std::string> identifiers_of(std::span<const Sweep> sweeps) {
  std::vector<std::string> identifiers;
  identifiers.reserve(sweeps.size());
  for (const Sweep& sweep : sweeps) identifiers.push_back(sweep.experiment.identifier);
  return identifiers;
}

/// The place, among an .expt file's identifiers, of each value of the column `id` that has one
/// there.
inline std::map<int, size_t> experiments_by_id(const ReflReader& table,
                                               std::span<const std::string> identifiers) {
  std::map<std::string_view, size_t> places;
  for (size_t n = 0; n < identifiers.size(); ++n) places.try_emplace(identifiers[n], n);
  std::map<int, size_t> by_id;
  for (const auto& [id, identifier] : table.identifiers()) {
    const auto found = places.find(identifier);
    if (!identifier.empty() && found != places.end()) by_id[id] = found->second;
  }
  return by_id;
}

/// Finds each row's sweep and panel, and checks the row against them.
class RowOwners {
 public:
  RowOwners(const ReflReader& table, std::span<Sweep> sweeps)
      : table_(table),
        sweeps_(sweeps),
        ids_(table.required<int32_t>("id")),
        imagesets_(table.optional<int32_t>("imageset_id")),
        panels_(table.required<uint64_t>("panel")),
        by_id_(experiments_by_id(table, identifiers_of(sweeps))) {}

  /// The sweep of a row. An unindexed row has the id -1, and is placed by its imageset_id.
  Sweep& sweep(size_t row) const {
    const int id = ids_.at(row);
    const auto named = by_id_.find(id);
    const size_t n =
        named != by_id_.end() ? named->second : (id < 0 ? std::max(imagesets_.at(row), 0) : id);
    require(n < sweeps_.size(), row, "belongs to an experiment that the .expt file does not have");
    return sweeps_[n];
  }
  int panel(size_t row) const {
    require(panels_.at(row) < sweep(row).experiment.detector.panels.size(), row,
            "lies on a panel that the detector does not have");
    return static_cast<int>(panels_.at(row));
  }
  Miller checked(const Miller& hkl, size_t row) const {
    const auto fits = [](int index) {
      return index > -Miller::kIndexLimit / 2 && index < Miller::kIndexLimit / 2;
    };
    require(fits(hkl.h) && fits(hkl.k) && fits(hkl.l), row, "has an index of more than 1023");
    return hkl;
  }
  Triple checked(const Triple& position, size_t row) const {
    require(std::abs(position[0]) + std::abs(position[1]) + std::abs(position[2]) < 1e8, row,
            "has an impossible position");
    return position;
  }
  void require(bool holds, size_t row, const char* cause) const {
    if (!holds) throw InputError(table_.path(), fmt::format("row {} {}", row + 1, cause));
  }

 private:
  const ReflReader& table_;
  std::span<Sweep> sweeps_;
  ReflColumn<int32_t> ids_, imagesets_;
  ReflColumn<uint64_t> panels_;
  std::map<int, size_t> by_id_;
};

}  // namespace harker
