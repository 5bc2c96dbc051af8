#include "harker/model/in_place.h"

#include "harker/core/principal_axes.h"
#include "harker/core/random.h"
#include "harker/crystal/lattice.h"

namespace harker {
namespace {

// Placements are compared at low resolution, where a model that is a little off still scores; but a
// small cell goes further, to have enough reflections.
constexpr double kCoarseResolution = 4;
constexpr size_t kMinCoarseReflections = 1500;
// Only a clear gain in LLG is a reason to leave the indexing and group that the files give.
constexpr double kClearGain = 10;

ModelFit coarse_fit(const Observed& observed, const Scattering& scattering) {
  return {observed.to(kCoarseResolution, kMinCoarseReflections), scattering,
          ModelFit::Solvent::none};
}

// The origin shift, in 24ths of the cell edges, that turns these operations into the group's. All
// coordinates here are fractional.
std::optional<Vec3> origin_shift(const std::vector<Operation>& operations,
                                 const SpaceGroup& group) {
  const std::vector<Operation> own = group.operations();
  const auto same_rotation = [](const Operation& op, const Operation& other) {
    const Mat3 gap = other.rotation - op.rotation;
    return gap.dot(gap) < 1e-6;
  };
  const auto has_rotation = [&](const Operation& op) {
    return std::ranges::any_of(own, std::bind_front(same_rotation, op));
  };
  const auto is_in_group = [&](const Operation& op, const Vec3& origin) {
    return std::ranges::any_of(own, [&](const Operation& other) {
      if (!same_rotation(op, other)) return false;
      const Vec3 offset = op.translation + origin - op.rotation * origin - other.translation;
      return (offset - rounded(offset)).length_squared() < 1e-6;
    });
  };
  if (operations.size() / own.size() > 4 || !std::ranges::all_of(operations, has_rotation)) {
    return std::nullopt;
  }
  for (int n = 0; n < 24 * 24 * 24; ++n) {
    const GridPoint parts{n % 24, n / 24 % 24, n / (24 * 24)};
    const Vec3 origin = Vec3{1.0 * parts[0], 1.0 * parts[1], 1.0 * parts[2]} / 24;
    if (std::ranges::all_of(operations,
                            [&](const Operation& op) { return is_in_group(op, origin); })) {
      return origin;
    }
  }
  return std::nullopt;
}

// The reindexing operators from the data's basis to the model's, one per coset of the Laue group.
std::vector<BasisChange> indexings(const UnitCell& data, const UnitCell& model) {
  const BasisChange reduce = to_reduced(data.cell(), data.group());
  std::vector<BasisChange> changes;
  for (const BasisChange& match : matching_bases(reduce.apply(data.cell()), model.cell(),
                                                 model.group(), kKnownCellTolerance)) {
    changes.push_back(match * reduce);
  }
  std::ranges::stable_partition(changes, [](const BasisChange& c) { return c == BasisChange(); });
  std::vector<BasisChange> distinct;
  for (const BasisChange& change : changes) {
    const bool is_known = std::ranges::any_of(distinct, [&](const BasisChange& earlier) {
      return data.group().laue_group().contains(earlier.inverse() * change);
    });
    if (!is_known) distinct.push_back(change);
  }
  return distinct;
}

// The rigid motion of a model into the data's cell: its centre keeps its fractional position, and
// it is rotated but not strained.
Operation motion_into(const UnitCell& data, const SpaceGroup& group, const UnitCell& own,
                      const BasisChange& change, const Vec3& centre) {
  const auto on_indices = change.real();
  Mat3 to_data;
  for (int i = 0; i < 3; ++i) {
    const FractionalIndex column = on_indices.column(i);
    to_data.rows[i] = {column.x, column.y, column.z};
  }
  std::vector<Operation> operations = own.group().operations();
  for (Operation& op : operations) {
    op = {to_data * op.rotation * to_data.inverse(), to_data * op.translation};
  }
  const Vec3 origin = origin_shift(operations, group).value_or(Vec3());
  const Mat3 linear = data.axes() * to_data * own.axes().inverse(),
             rigid = nearest_rotation(linear);
  return {rigid, linear * centre + data.axes() * origin - rigid * centre};
}

}  // namespace

double NullScores::z_of(double score) const {
  if (scores.size() < 2) return kNotMeasured;
  const double mean = mean_of(scores);
  double sum = 0;
  for (const double value : scores) sum += square(value - mean);
  // The added 1 keeps a unit of LLG from counting as evidence, however alike the null's scores are.
  return (score - mean) / std::sqrt(sum / static_cast<double>(scores.size() - 1) + 1);
}

bool cells_match(const UnitCell& data, const Model& model) {
  return model.cell &&
         !indexings(data, UnitCell(*model.cell, model.group.value_or(SpaceGroup()))).empty();
}

InPlace fit_in_place(const Model& model, const Observed& observed,
                     std::span<const SpaceGroup> groups, const Scattering& scattering) {
  const UnitCell& data = observed.crystal;
  UnitCell own(model.cell.value_or(data.cell()),
               model.group.value_or(model.cell ? SpaceGroup() : data.group()));
  std::vector<BasisChange> changes = indexings(data, own);
  const bool cell_matches = !changes.empty();
  if (!cell_matches) {
    own = data;
    changes = {BasisChange()};
  }
  InPlace best{model, groups.front(), {}, cell_matches};
  double best_llg = -HUGE_VAL;
  for (const SpaceGroup& group : groups) {
    ModelFit fit = coarse_fit(observed.in_group(group), scattering);
    for (const BasisChange& change : changes) {
      Model moved = model.moved(motion_into(data, group, own, change, model.centre()));
      fit.settle(moved.atoms);
      const double llg = fit.agreement().llg;
      if (llg < best_llg + kClearGain) continue;
      best_llg = llg;
      best = {std::move(moved), group, change, cell_matches};
    }
  }
  best.model.cell = data.cell();
  best.model.group = best.group;
  return best;
}

Standing standing_of(const Model& model, const Observed& observed, const Scattering& scattering,
                     int null_size) {
  ModelFit fit = coarse_fit(observed, scattering);
  fit.settle(model.atoms);
  const Agreement own = fit.agreement();
  Standing score{own.llg, own.cc_work};
  const UnitCell& crystal = observed.crystal;
  for (int n = 0; n < null_size; ++n) {
    Random random(1, n);
    const Vec3 shift = crystal.axes() * Vec3{random.uniform(), random.uniform(), random.uniform()};
    const Mat3 matrix = crystal.operations().size() == 1 ? random.orientation() : Mat3::identity();
    fit.settle(model.moved({matrix, shift}).atoms);
    score.null.scores.push_back(fit.agreement().llg);
  }
  return score;
}

}  // namespace harker
