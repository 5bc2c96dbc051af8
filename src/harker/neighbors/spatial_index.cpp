#include "harker/neighbors/spatial_index.h"

#include <bit>
#include <numeric>

namespace harker {
namespace {

constexpr size_t kIndexBlock = 4096;
constexpr double kUnitSphereVolume = 4 * kPi / 3;
// With more bins per atom than this, most are empty and the BVH is faster.
constexpr double kMaxBinsPerAtom = 16;

struct WrapSummary {
  Aabb bounds = empty_aabb();
  size_t count = 0, first_bad = SIZE_MAX;

  WrapSummary& operator+=(const WrapSummary& other) {
    bounds = aabb_union(bounds, other.bounds);
    count += other.count;
    first_bad = std::min(first_bad, other.first_bad);
    return *this;
  }
};

}  // namespace

void SpatialIndex::wrap_atoms(const AnyFrames& frames, size_t frame) {
  cell_ = frames.cell(frame);
  const size_t atoms = frames.layout.atoms;
  wrapped_.resize(atoms);
  const auto wrap = [&](WrapSummary& sum, size_t i) {
    WrappedAtom& atom = wrapped_[i];
    atom.index = kMaskedAtom;
    if (!frames.is_selected(i)) return;
    atom = wrap_atom(&cell_, frames.position(frame * atoms + i), static_cast<int32_t>(i));
    const Vec3 f = applied(cell_.reciprocal, atom.pos);
    sum += {make_aabb(f, f), 1, atom.index == kBadAtom ? i : SIZE_MAX};
  };
  const WrapSummary summary = ordered_sum(atoms, kIndexBlock, WrapSummary(), wrap);
  if (summary.first_bad != SIZE_MAX) {
    refuse_atom(frame * atoms + summary.first_bad, atoms, kBadPosition);
  }
  fractional_bounds_ = summary.bounds;
  count_ = summary.count;
}

double SpatialIndex::width_of(int axis) const {
  const double spread = fractional_bounds_.high[axis] - fractional_bounds_.low[axis];
  return (cell_.periodic[axis] != 0 ? 1 : spread) / cell_.inverse_width[axis];
}

double SpatialIndex::extent() const {
  return std::max({width_of(0), width_of(1), width_of(2), 0.0});
}

// How many cubes of this edge fill the atoms' volume. A thinner side counts as one cube.
double SpatialIndex::cubes_of(double edge) const {
  const auto& [a, b, c] = cell_.inverse_width;
  const double slant = std::cbrt(std::abs(volume_of(cell_.reduced)) * a * b * c);
  double cubes = 1;
  for (int i = 0; i < 3; ++i) cubes *= std::max(slant * width_of(i) / edge, 1.0);
  return cubes;
}

// The edge of a cube that holds so many atoms at the mean density, by fixed-point iteration.
double SpatialIndex::edge_for(double atoms_in_cube) const {
  double edge = 2 * extent() + 1e-9;
  for (int i = 0; i < 40; ++i) {
    edge *= std::min(std::cbrt(cubes_of(edge) * atoms_in_cube / static_cast<double>(count_)), 1.0);
    if (!(edge > 1e-9)) return 1e-9;
  }
  return edge;
}

bool SpatialIndex::set_grid(double edge) {
  const double max_bins = std::min(kMaxBinsPerAtom * static_cast<double>(count_) + 4096, 2e9);
  double total = 1;
  for (int i = 0; i < 3; ++i) {
    const double count = std::max(std::floor(width_of(i) / edge), 1.0);
    total *= count;
    if (total > max_bins) return false;
    grid_.counts[i] = static_cast<int>(count);
    grid_.low[i] = cell_.periodic[i] != 0 ? 0 : fractional_bounds_.low[i];
    grid_.per_unit[i] = count / (std::max(width_of(i), 1e-9) * cell_.inverse_width[i]);
  }
  return true;
}

// A counting sort in two levels, blocks of bins and then bins, so that the counts stay in cache.
double SpatialIndex::fill_bins() {
  const size_t total = grid_.size();
  const int shift = std::max(static_cast<int>(std::bit_width(total)) - 8, 6);
  const size_t blocks = ((total - 1) >> shift) + 1;
  bins_.resize(wrapped_.size());
  by_block_.resize(wrapped_.size());
  const auto block_of = [&](size_t i) { return std::min<size_t>(bins_[i] >> shift, blocks); };
  const auto locate = [&](size_t i) {
    bins_[i] = UINT32_MAX;
    if (wrapped_[i].index < 0) return blocks;
    const Vec3 f = applied(cell_.reciprocal, wrapped_[i].pos);
    uint32_t bin = 0;
    for (int a = 0; a < 3; ++a) {
      const auto along = static_cast<int>((f[a] - grid_.low[a]) * grid_.per_unit[a]);
      bin = bin * grid_.counts[a] + std::clamp(along, 0, grid_.counts[a] - 1);
    }
    bins_[i] = bin;
    return block_of(i);
  };
  const std::vector<size_t> firsts =
      sort_into_buckets(wrapped_.size(), blocks + 1, locate, [&](size_t i, const auto& next_slot) {
        by_block_[next_slot(block_of(i))] = {bins_[i], static_cast<uint32_t>(i)};
      });

  order_.resize(count_);
  bin_starts_.resize(total + 1)[0] = 0;
  const size_t shared = ordered_sum(blocks, 1, size_t{0}, [&](size_t& sum, size_t block) {
    const auto members = by_block_.span().subspan(firsts[block], firsts[block + 1] - firsts[block]);
    // A bin's element holds first its count, then its start, and finally its end.
    uint32_t* const ends = bin_starts_.data() + 1;
    const std::span own(ends + (block << shift), ends + std::min((block + 1) << shift, total));
    std::ranges::fill(own, 0);
    for (const auto& [bin, atom] : members) sum += 2 * size_t{ends[bin]++};
    std::exclusive_scan(own.begin(), own.end(), own.begin(), static_cast<uint32_t>(firsts[block]));
    for (const auto& [bin, atom] : members) order_[ends[bin]++] = atom;
  });
  return static_cast<double>(shared) / static_cast<double>(count_);
}

bool SpatialIndex::choose_bins(const NeighborQuery& query, double bin_size) {
  // A sphere with k + 2 sqrt(k) + 2 atoms on average holds k at two Poisson standard deviations.
  const double k = std::min<double>(query.k, static_cast<double>(count_));
  const double in_cube = query.k > 0 ? (k + 2 * std::sqrt(k) + 2) / kUnitSphereVolume : 4;
  knn_radius_ = edge_for(in_cube);
  for (int round = 0; round < 3; ++round) {
    const double reach = query.k > 0 ? knn_radius_ : padded_length(query.cutoff) * 1.001;
    // Bins of half the radius fit the sphere better, and pay once a cube holds some 50 atoms.
    const double atoms_in_cube = in_cube * std::pow(reach / knn_radius_, 3);
    const double edge = atoms_in_cube > 48 ? reach / 2 : std::max(reach, knn_radius_);
    if (!set_grid(bin_size > 0 ? bin_size : edge)) return false;
    const double bin_mates = fill_bins();
    // Where the local density is far above the mean, as in a droplet, try again with finer bins.
    const double found = bin_mates * static_cast<double>(grid_.size()) / cubes_of(knn_radius_);
    if (found < 2 * in_cube + 1) return true;
    knn_radius_ *= std::cbrt(in_cube / found);
    // Bins that the caller set, or that are already finer than the cut-off, stay as they are.
    if (bin_size > 0 || (query.k == 0 && edge < reach)) return true;
  }
  return false;
}

void SpatialIndex::sort_by_hilbert_key() {
  Aabb bounds = empty_aabb();
  std::vector<std::pair<uint64_t, uint32_t>> keys;
  keys.reserve(count_);
  for (const WrappedAtom& atom : wrapped()) {
    if (atom.index < 0) continue;
    bounds = aabb_union(bounds, make_aabb(atom.pos, atom.pos));
    keys.emplace_back(0, atom.index);
  }
  parallel_each(count_, kIndexBlock, [&](size_t i) {
    keys[i].first = hilbert_key(wrapped_[keys[i].second].pos, bounds, 21);
  });
  parallel_sort(keys);
  order_.resize(count_);
  for (size_t i = 0; i < count_; ++i) order_[i] = keys[i].second;
}

void SpatialIndex::build_bvh() {
  boxes_.resize(2 * std::bit_ceil((count_ + kLeafAtoms - 1) / kLeafAtoms));
  for (auto node = static_cast<uint32_t>(boxes_.size() - 1); node > 0; --node) {
    boxes_[node] = node_aabb(bvh(), node);
  }
}

Bvh SpatialIndex::bvh() const {
  return {&cell_, sorted_.data(), boxes_.data(), static_cast<uint32_t>(count_),
          static_cast<uint32_t>(boxes_.size() / 2)};
}

void SpatialIndex::build(const AnyFrames& frames, size_t frame, const NeighborQuery& query,
                         double bin_size) {
  wrap_atoms(frames, frame);
  sorted_.resize(count_);
  has_cell_list_ = count_ > 0 && choose_bins(query, bin_size);
  if (!has_cell_list_) sort_by_hilbert_key();
  for (auto& column : columns_) {
    std::ranges::fill(column.resize(count_ + kSimdPadding).subspan(count_), 0);
  }
  std::ranges::fill(indices_.resize(count_ + kSimdPadding).subspan(count_), -1);
  parallel_blocks(count_, kIndexBlock, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      __builtin_prefetch(&wrapped_[order_[std::min(i + 16, end - 1)]]);
      const WrappedAtom& atom = sorted_[i] = wrapped_[order_[i]];
      for (int axis = 0; axis < 3; ++axis) columns_[axis][i] = atom.pos[axis];
      indices_[i] = atom.index;
    }
  });
  if (!has_cell_list_) build_bvh();
}

}  // namespace harker
