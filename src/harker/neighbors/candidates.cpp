#include "harker/neighbors/candidates.h"

#include <bit>

namespace harker {
namespace {

// floor(bin / count): the periodic image in which a bin lies. The first test spares most divisions.
int cell_of_bin(int bin, int count) {
  if (bin >= 0 && bin < count) return 0;
  return bin < 0 ? (bin + 1) / count - 1 : bin / count;
}

}  // namespace

// A null image is the central cell.
void Candidates::add_run(uint32_t begin, uint32_t end, const CellImage* image) {
  if (image != nullptr) images_.push_back(*image);
  const int32_t number = image != nullptr ? static_cast<int32_t>(images_.size() - 1) : 0;
  const Vec3 origin = centre_ - images_[number].offset;
  AtomRun& run = runs_.emplace_back();
  run = {begin, end, number, {origin.x, origin.y, origin.z}};
  count_ += end - begin;
}

void Candidates::add_leaves(const Bvh& bvh, uint32_t node, const Aabb& group_box,
                            const CellImage& image) {
  if (squared_gap(group_box, bvh.boxes[node], image.offset) > radius_ * radius_) return;
  if (node < bvh.leaves) {
    add_leaves(bvh, 2 * node, group_box, image);
    add_leaves(bvh, 2 * node + 1, group_box, image);
    return;
  }
  const uint32_t begin = (node - bvh.leaves) * kLeafAtoms;
  add_run(begin, std::min(begin + kLeafAtoms, bvh.count), is_central(image) ? nullptr : &image);
}

bool Candidates::find_bvh_runs(const Bvh& bvh, const AtomGroup& group, bool nearest_only) {
  Aabb group_box = empty_aabb();
  for (size_t i = group.begin; i < group.end; ++i) {
    group_box = aabb_union(group_box, make_aabb(atoms_[i].pos, atoms_[i].pos));
  }
  const double spread = (group_box.high - group_box.low).length() / 2;
  if (spread >= 4 * radius_) return false;
  Traversal walk = start_traversal(bvh, (group_box.low + group_box.high) / 2, radius_ + spread,
                                   nearest_only ? kMinimumImageRange : kUnlimitedRange);
  do {
    add_leaves(bvh, 1, group_box, walk.image);
  } while (next_image(bvh, &walk));
  return true;
}

// Adds the bins `from` to `to` of a column along c in the image (a, b). It may cross several cells.
void Candidates::add_column(const SpatialIndex& index, size_t column, int a, int b, int from,
                            int to) {
  const int count = index.grid().counts[2];
  const uint32_t* starts = &index.bin_starts()[column * count];
  for (int c = cell_of_bin(from, count); c * count <= to; ++c) {
    const uint32_t begin = starts[std::max(from - c * count, 0)];
    const uint32_t end = starts[std::min(to - c * count + 1, count)];
    if (begin == end) continue;
    if ((a | b | c) == 0) {
      add_run(begin, end, nullptr);
    } else {
      const CellImage image = image_of(&index.cell(), a, b, c);
      add_run(begin, end, &image);
    }
  }
}

void Candidates::find_runs(const SpatialIndex& index, size_t bin, bool nearest_only) {
  const BinGrid& grid = index.grid();
  const PeriodicCell& cell = index.cell();
  std::array<int, 3> low{}, high{};
  for (int i = 2; i >= 0; --i) {
    const int count = grid.counts[i];
    const auto along = static_cast<int>(bin % count);
    bin /= count;
    const double reach = static_cast<int>(
        std::min(radius_ * cell.inverse_width[i] * grid.per_unit[i] + 1.000001, 1e9));
    const double cells =
        cell.periodic[i] == 0 ? 0 : (nearest_only ? kMinimumImageRange : kUnlimitedRange);
    low[i] = static_cast<int>(std::max(along - reach, -cells * count));
    high[i] = static_cast<int>(std::min(along + reach, (cells + 1) * count - 1));
  }
  for (int x = low[0]; x <= high[0]; ++x) {
    const int a = cell_of_bin(x, grid.counts[0]);
    for (int y = low[1]; y <= high[1]; ++y) {
      const int b = cell_of_bin(y, grid.counts[1]);
      const size_t column =
          size_t{1} * (x - a * grid.counts[0]) * grid.counts[1] + (y - b * grid.counts[1]);
      add_column(index, column, a, b, low[2], high[2]);
    }
  }
}

bool Candidates::gather(const SpatialIndex& index, const AtomGroup& group, double radius,
                        bool nearest_only) {
  atoms_ = index.sorted().data();
  centre_ = atoms_[group.begin].pos;
  radius_ = padded_length(radius);
  runs_.clear();
  images_.assign(1, CellImage{});
  count_ = 0;
  if (index.has_cell_list()) {
    find_runs(index, group.bin, nearest_only);
  } else if (!find_bvh_runs(index.bvh(), group, nearest_only)) {
    return false;
  }
  if (count_ >= 1U << 30) throw std::bad_alloc();

  const size_t padded = count_ + kSimdPadding;
  if (padded > keys_.size()) {
    for (auto* column : {&x_, &y_, &z_}) column->resize(padded);
    for (auto* column : {&indices_, &slots_, &image_numbers_, &keys_, &sort_scratch_}) {
      column->resize(padded);
    }
  }
  copy_runs(
      index.columns(), runs_,
      {{x_.data(), y_.data(), z_.data()}, indices_.data(), slots_.data(), image_numbers_.data()});
  for (auto* column : {&x_, &y_, &z_}) std::fill_n(column->data() + count_, kSimdPadding, 0.0F);
  std::fill_n(indices_.data() + count_, kSimdPadding, -1);

  // Floats have 24 bits, and the points that matter are within the radius of an atom of the group.
  double furthest = 0;
  for (size_t i = group.begin; i < group.end; ++i) {
    furthest = std::max(furthest, (atoms_[i].pos - centre_).length_squared());
  }
  error_ = 4e-7 * std::sqrt(furthest) + 1e-6 * radius_ + 1e-15 * centre_.length() + 1e-12;
  id_bits_ = static_cast<int>(std::bit_width(padded));
  bias_ = key_bias(square(radius_ + error_));
  // Keys can be out of order by the errors of two squared distances, and by the bits of the id.
  const double gap = 5 * error_ * (radius_ + error_) / bias_ * 0x1p31 + (2U << id_bits_) + 512.0;
  tie_gap_ = static_cast<int32_t>(std::min(gap, 2147483647.0));
  return true;
}

PrefilterQuery Candidates::query_for(const WrappedAtom& self, int32_t min_index) const {
  const Vec3 pos = self.pos - centre_;
  return {static_cast<float>(pos.x), static_cast<float>(pos.y), static_cast<float>(pos.z),
          static_cast<float>(square(radius_ + error_)), min_index};
}

std::span<const int32_t> Candidates::prefilter(const WrappedAtom& self, int32_t min_index) {
  return keys_.span().first(
      prefilter_points(points(), query_for(self, min_index), bias_, id_bits_, keys_.data()));
}

std::span<const int32_t> Candidates::prefilter_sorted(const WrappedAtom& self, int32_t min_index) {
  const size_t count = prefilter(self, min_index).size();
  sort_keys(keys_.data(), count, sort_scratch_.data());
  return keys_.span().first(count);
}

size_t Candidates::count_within(const WrappedAtom& self, int32_t min_index) const {
  if (radius_ <= 2 * error_) return SIZE_MAX;
  return count_points_within(points(), query_for(self, min_index),
                             static_cast<float>(5 * error_ * (radius_ + error_)));
}

}  // namespace harker
