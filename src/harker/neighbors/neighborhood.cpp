#include "harker/neighbors/neighborhood.h"

#include <bit>

namespace harker {
namespace {

// Rounds towards minus infinity. The first test spares most divisions.
int cell_of_bin(int bin, int count) {
  if (bin >= 0 && bin < count) return 0;
  return bin < 0 ? (bin + 1) / count - 1 : bin / count;
}

}  // namespace

// The image is null for the cell itself.
void Neighborhood::add_run(uint32_t begin, uint32_t end, const Image* image) {
  if (image != nullptr) images_.push_back(*image);
  const int32_t number = image != nullptr ? static_cast<int32_t>(images_.size() - 1) : 0;
  const Vec3 origin = centre_ - images_[number].offset;
  AtomRun& run = runs_.emplace_back();
  run = {begin, end, number, {origin.x, origin.y, origin.z}};
  count_ += end - begin;
}

void Neighborhood::add_leaves(const Tree& tree, uint32_t node, const Bounds& around,
                              const Image& image) {
  if (squared_gap(around, tree.boxes[node], image.offset) > radius_ * radius_) return;
  if (node < tree.leaves) {
    add_leaves(tree, 2 * node, around, image);
    add_leaves(tree, 2 * node + 1, around, image);
    return;
  }
  const uint32_t begin = (node - tree.leaves) * kLeafAtoms;
  add_run(begin, std::min(begin + kLeafAtoms, tree.count), is_home(image) ? nullptr : &image);
}

bool Neighborhood::find_tree_runs(const Tree& tree, const AtomGroup& group, bool nearest_only) {
  Bounds around = no_bounds();
  for (size_t i = group.begin; i < group.end; ++i) {
    around = joined(around, bounds_of(atoms_[i].at, atoms_[i].at));
  }
  const double spread = (around.high - around.low).length() / 2;
  if (spread >= 4 * radius_) return false;
  Walk walk = start_walk(tree, (around.low + around.high) / 2, radius_ + spread,
                         nearest_only ? kNearestImageReach : 1e9);
  do {
    add_leaves(tree, 1, around, walk.image);
  } while (next_image(tree, &walk));
  return true;
}

// The bins from `from` to `to` of a column in the cell (a, b), which may run through several cells.
void Neighborhood::add_column(const AtomIndex& index, size_t column, int a, int b, int from,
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
      const Image image = image_of(&index.cell(), a, b, c);
      add_run(begin, end, &image);
    }
  }
}

void Neighborhood::find_runs(const AtomIndex& index, size_t bin, bool nearest_only) {
  const BinGrid& grid = index.grid();
  const PeriodicCell& cell = index.cell();
  std::array<int, 3> low{}, high{};
  for (int i = 2; i >= 0; --i) {
    const int count = grid.counts[i];
    const auto own = static_cast<int>(bin % count);
    bin /= count;
    const double reach =
        static_cast<int>(std::min(radius_ * cell.per_width[i] * grid.per_unit[i] + 1.000001, 1e9));
    const double cells = cell.periodic[i] == 0 ? 0 : (nearest_only ? kNearestImageReach : 1e9);
    low[i] = static_cast<int>(std::max(own - reach, -cells * count));
    high[i] = static_cast<int>(std::min(own + reach, (cells + 1) * count - 1));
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

bool Neighborhood::gather(const AtomIndex& index, const AtomGroup& group, double radius,
                          bool nearest_only) {
  atoms_ = index.sorted().data();
  centre_ = atoms_[group.begin].at;
  radius_ = loosened(radius);
  runs_.clear();
  images_.assign(1, Image{});
  count_ = 0;
  if (index.has_bins()) {
    find_runs(index, group.bin, nearest_only);
  } else if (!find_tree_runs(index.tree(), group, nearest_only)) {
    return false;
  }
  if (count_ >= 1U << 30) throw std::bad_alloc();

  const size_t padded = count_ + kScreenPadding;
  if (padded > keys_.size()) {
    for (auto* column : {&x_, &y_, &z_}) column->resize(padded);
    for (auto* column : {&indices_, &places_, &image_numbers_, &keys_, &sorting_room_}) {
      column->resize(padded);
    }
  }
  copy_runs(
      index.columns(), runs_,
      {{x_.data(), y_.data(), z_.data()}, indices_.data(), places_.data(), image_numbers_.data()});
  for (auto* column : {&x_, &y_, &z_}) std::fill_n(column->data() + count_, kScreenPadding, 0.0F);
  std::fill_n(indices_.data() + count_, kScreenPadding, -1);

  // Points that matter lie within the radius of one of the group's own, and a float has 24 bits.
  double furthest = 0;
  for (size_t i = group.begin; i < group.end; ++i) {
    furthest = std::max(furthest, (atoms_[i].at - centre_).length_squared());
  }
  error_ = 4e-7 * std::sqrt(furthest) + 1e-6 * radius_ + 1e-15 * centre_.length() + 1e-12;
  slot_bits_ = static_cast<int>(std::bit_width(padded));
  bias_ = key_bias(square(radius_ + error_));
  // Two errors in a squared distance, and the low bits that the slots take.
  const double gap = 5 * error_ * (radius_ + error_) / bias_ * 0x1p31 + (2U << slot_bits_) + 512.0;
  rival_gap_ = static_cast<int32_t>(std::min(gap, 2147483647.0));
  return true;
}

ScreenQuery Neighborhood::query_for(const PlacedAtom& own, int32_t least_index) const {
  const Vec3 at = own.at - centre_;
  return {static_cast<float>(at.x), static_cast<float>(at.y), static_cast<float>(at.z),
          static_cast<float>(square(radius_ + error_)), least_index};
}

std::span<const int32_t> Neighborhood::screen(const PlacedAtom& own, int32_t least_index) {
  return keys_.span().first(
      screen_points(points(), query_for(own, least_index), bias_, slot_bits_, keys_.data()));
}

std::span<const int32_t> Neighborhood::screen_sorted(const PlacedAtom& own, int32_t least_index) {
  const size_t count = screen(own, least_index).size();
  sort_keys(keys_.data(), count, sorting_room_.data());
  return keys_.span().first(count);
}

size_t Neighborhood::count_clear(const PlacedAtom& own, int32_t least_index) const {
  if (radius_ <= 2 * error_) return SIZE_MAX;
  return count_clear_points(points(), query_for(own, least_index),
                            static_cast<float>(5 * error_ * (radius_ + error_)));
}

}  // namespace harker
