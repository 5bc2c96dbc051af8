#include "harker/model/crystal_atoms.h"

#include <numeric>

namespace harker {

CrystalAtoms::CrystalAtoms(std::span<const Vec3> points, const UnitCell& crystal)
    : points_(points.begin(), points.end()), operations_(crystal.operations()) {
  // In angstroms: about the radius of most questions.
  constexpr double kBinWidth = 3.5;
  GridLayout layout{crystal.primitive_axes()};
  const Mat3 reciprocal = layout.axes.inverse();
  for (int i = 0; i < 3; ++i) {
    layout.size[i] = std::max(static_cast<int>(1 / (reciprocal.rows[i].length() * kBinWidth)), 1);
  }
  size_ = layout.size;
  steps_ = layout.steps();
  to_bins_ = steps_.inverse();
  for (int i = 0; i < 3; ++i) bins_per_angstrom_[i] = to_bins_.rows[i].length();

  std::vector<std::pair<size_t, Entry>> binned;
  binned.reserve(points.size() * operations_.size());
  starts_.assign(layout.count() + 1, 0);
  for (uint32_t n = 0; n < operations_.size(); ++n) {
    for (uint32_t a = 0; a < points.size(); ++a) {
      const Vec3 position = operations_[n] * points[a];
      const GridVector exact = to_bins_ * position;
      GridPoint inside, outside;
      for (int i = 0; i < 3; ++i) {
        const auto bin = static_cast<int>(std::floor(exact[i]));
        inside[i] = wrapped(bin, size_[i]);
        outside[i] = bin - inside[i];
      }
      binned.push_back({bin_of(inside), {position - steps_ * coordinates_of(outside), a, n}});
      ++starts_[bin_of(inside) + 1];
    }
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<uint32_t> next = starts_;
  entries_.resize(binned.size());
  for (const auto& [bin, entry] : binned) entries_[next[bin]++] = entry;
}

Operation CrystalAtoms::back_from(const Image& image) const {
  const Mat3& rotation = operations_[image.operation].rotation;
  return Operation{rotation, image.position - rotation * points_[image.atom]}.inverse();
}

}  // namespace harker
