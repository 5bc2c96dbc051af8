#include "harker/crystal/unit_cell.h"

#include "harker/crystal/lattice.h"

namespace harker {
namespace {

Mat3 as_columns(const RealBasis& basis) { return Mat3{basis.rows}.transposed(); }

}  // namespace

UnitCell::UnitCell(const Cell& cell, SpaceGroup group)
    : cell_(group.laue_group().symmetrized(cell)),
      group_(std::move(group)),
      axes_(as_columns(cell_.real_basis())),
      inverse_(axes_.inverse()),
      primitive_(as_columns(to_reduced(cell_, group_).apply(cell_.real_basis()))),
      primitive_inverse_(primitive_.inverse()),
      operations_(group_.operations()),
      centring_(
          static_cast<int>(std::lround(cell_.volume() / std::abs(primitive_.determinant())))) {
  // The centred copies come last.
  operations_.resize(operations_.size() / centring_);
  for (Operation& op : operations_) op = {axes_ * op.rotation * inverse_, axes_ * op.translation};
}

Vec3 UnitCell::reciprocal(const Miller& hkl) const {
  return inverse_.rows[0] * hkl.h + inverse_.rows[1] * hkl.k + inverse_.rows[2] * hkl.l;
}

double UnitCell::asymmetric_volume() const {
  return cell_.volume() / (centring_ * static_cast<double>(operations_.size()));
}

Operation UnitCell::to_nearest_image(const Vec3& point, const Vec3& target) const {
  Operation best = operations_.front();
  double min_distance = HUGE_VAL;
  for (const Operation& op : operations_) {
    const Vec3 gap = target - op * point;
    const Vec3 shift = primitive_ * rounded(primitive_inverse_ * gap);
    if (const double distance = (gap - shift).length_squared(); distance < min_distance) {
      min_distance = distance;
      best = {op.rotation, op.translation + shift};
    }
  }
  return best;
}

std::string UnitCell::text(const Operation& operation) const {
  return Operation{inverse_ * operation.rotation * axes_, inverse_ * operation.translation}.text();
}

}  // namespace harker
