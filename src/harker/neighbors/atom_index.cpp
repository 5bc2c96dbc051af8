#include "harker/neighbors/atom_index.h"

#include <bit>
#include <numeric>

namespace harker {
namespace {

constexpr size_t kIndexBlock = 4096;
constexpr double kSphere = 4 * kPi / 3;
// Beyond this many bins for each atom, the tree is faster.
constexpr double kMostBinsEach = 16;

struct Survey {
  Bounds bounds = no_bounds();
  size_t count = 0, first_bad = SIZE_MAX;

  Survey& operator+=(const Survey& other) {
    bounds = joined(bounds, other.bounds);
    count += other.count;
    first_bad = std::min(first_bad, other.first_bad);
    return *this;
  }
};

}  // namespace

void AtomIndex::place(const AnyFrames& frames, size_t frame) {
  cell_ = frames.cell(frame);
  const size_t atoms = frames.layout.atoms;
  placed_.resize(atoms);
  const Survey survey = ordered_sum(atoms, kIndexBlock, Survey(), [&](Survey& sum, size_t i) {
    PlacedAtom& atom = placed_[i];
    atom.index = kMaskedAtom;
    if (!frames.takes_part(i)) return;
    atom = place_atom(&cell_, frames.position(frame * atoms + i), static_cast<int32_t>(i));
    const Vec3 f = applied(cell_.dual, atom.at);
    sum += {bounds_of(f, f), 1, atom.index == kBadAtom ? i : SIZE_MAX};
  });
  if (survey.first_bad != SIZE_MAX) {
    refuse_atom(frame * atoms + survey.first_bad, atoms, kBadPosition);
  }
  bounds_ = survey.bounds;
  count_ = survey.count;
}

double AtomIndex::width_of(int axis) const {
  return (cell_.periodic[axis] != 0 ? 1 : bounds_.high[axis] - bounds_.low[axis]) /
         cell_.per_width[axis];
}

double AtomIndex::extent() const { return std::max({width_of(0), width_of(1), width_of(2), 0.0}); }

// A side that is thinner than the cubes counts as one cube.
double AtomIndex::cubes_of(double edge) const {
  const auto& [a, b, c] = cell_.per_width;
  const double slant = std::cbrt(std::abs(volume_of(cell_.reduced)) * a * b * c);
  double cubes = 1;
  for (int i = 0; i < 3; ++i) cubes *= std::max(slant * width_of(i) / edge, 1.0);
  return cubes;
}

double AtomIndex::edge_for(double atoms_in_cube) const {
  double edge = 2 * extent() + 1e-9;
  for (int i = 0; i < 40; ++i) {
    edge *= std::min(std::cbrt(cubes_of(edge) * atoms_in_cube / static_cast<double>(count_)), 1.0);
    if (!(edge > 1e-9)) return 1e-9;
  }
  return edge;
}

bool AtomIndex::lay_grid(double edge) {
  const double most = std::min(kMostBinsEach * static_cast<double>(count_) + 4096, 2e9);
  double total = 1;
  for (int i = 0; i < 3; ++i) {
    const double count = std::max(std::floor(width_of(i) / edge), 1.0);
    total *= count;
    if (total > most) return false;
    grid_.counts[i] = static_cast<int>(count);
    grid_.low[i] = cell_.periodic[i] != 0 ? 0 : bounds_.low[i];
    grid_.per_unit[i] = count / (std::max(width_of(i), 1e-9) * cell_.per_width[i]);
  }
  return true;
}

// First into blocks of bins and then within each, so that the counts stay in cache.
double AtomIndex::fill_bins() {
  const size_t total = grid_.size();
  const int shift = std::max(static_cast<int>(std::bit_width(total)) - 8, 6);
  const size_t blocks = ((total - 1) >> shift) + 1;
  bins_.resize(placed_.size());
  by_block_.resize(placed_.size());
  const auto block_of = [&](size_t i) { return std::min<size_t>(bins_[i] >> shift, blocks); };
  const auto locate = [&](size_t i) {
    bins_[i] = UINT32_MAX;
    if (placed_[i].index < 0) return blocks;
    const Vec3 f = applied(cell_.dual, placed_[i].at);
    uint32_t bin = 0;
    for (int a = 0; a < 3; ++a) {
      const auto along = static_cast<int>((f[a] - grid_.low[a]) * grid_.per_unit[a]);
      bin = bin * grid_.counts[a] + std::clamp(along, 0, grid_.counts[a] - 1);
    }
    bins_[i] = bin;
    return block_of(i);
  };
  const std::vector<size_t> firsts =
      sort_into_buckets(placed_.size(), blocks + 1, locate, [&](size_t i, const auto& next_slot) {
        by_block_[next_slot(block_of(i))] = {bins_[i], static_cast<uint32_t>(i)};
      });

  order_.resize(count_);
  bin_starts_.resize(total + 1)[0] = 0;
  const size_t shared = ordered_sum(blocks, 1, size_t{0}, [&](size_t& sum, size_t block) {
    const auto members = by_block_.span().subspan(firsts[block], firsts[block + 1] - firsts[block]);
    // Each bin's entry is its count, then its start, and at last its end.
    uint32_t* const ends = bin_starts_.data() + 1;
    const std::span own(ends + (block << shift), ends + std::min((block + 1) << shift, total));
    std::ranges::fill(own, 0);
    for (const auto& [bin, atom] : members) sum += 2 * size_t{ends[bin]++};
    std::exclusive_scan(own.begin(), own.end(), own.begin(), static_cast<uint32_t>(firsts[block]));
    for (const auto& [bin, atom] : members) order_[ends[bin]++] = atom;
  });
  return static_cast<double>(shared) / static_cast<double>(count_);
}

bool AtomIndex::choose_bins(const Query& query, double bin_size) {
  // All but a few atoms in a hundred have k others in a sphere that holds this many on average.
  const double k = std::min<double>(query.k, static_cast<double>(count_));
  const double in_cube = query.k > 0 ? (k + 2 * std::sqrt(k) + 2) / kSphere : 4;
  usual_radius_ = edge_for(in_cube);
  for (int round = 0; round < 3; ++round) {
    const double reach = query.k > 0 ? usual_radius_ : loosened(query.cutoff) * 1.001;
    // Bins of half the reach fit the sphere better, where there are atoms enough to pay for them.
    const double fullness = in_cube * std::pow(reach / usual_radius_, 3);
    const double edge = fullness > 48 ? reach / 2 : std::max(reach, usual_radius_);
    if (!lay_grid(bin_size > 0 ? bin_size : edge)) return false;
    const double crowd = fill_bins();
    const double found = crowd * static_cast<double>(grid_.size()) / cubes_of(usual_radius_);
    if (found < 2 * in_cube + 1) return true;
    usual_radius_ *= std::cbrt(in_cube / found);
    // The caller's bins stay, and so do those that are already finer than the cut-off.
    if (bin_size > 0 || (query.k == 0 && edge < reach)) return true;
  }
  return false;
}

void AtomIndex::order_along_curve() {
  Bounds bounds = no_bounds();
  std::vector<std::pair<uint64_t, uint32_t>> keys;
  keys.reserve(count_);
  for (const PlacedAtom& atom : placed()) {
    if (atom.index < 0) continue;
    bounds = joined(bounds, bounds_of(atom.at, atom.at));
    keys.emplace_back(0, atom.index);
  }
  parallel_blocks(count_, kIndexBlock, [&](size_t begin, size_t end) {
    for (auto& [key, atom] : std::span(keys).subspan(begin, end - begin)) {
      key = hilbert_key(placed_[atom].at, bounds, 21);
    }
  });
  parallel_sort(keys);
  order_.resize(count_);
  for (size_t i = 0; i < count_; ++i) order_[i] = keys[i].second;
}

void AtomIndex::grow_tree() {
  boxes_.resize(2 * std::bit_ceil((count_ + kLeafAtoms - 1) / kLeafAtoms));
  for (auto node = static_cast<uint32_t>(boxes_.size() - 1); node > 0; --node) {
    boxes_[node] = bounds_of_node(tree(), node);
  }
}

Tree AtomIndex::tree() const {
  return {&cell_, sorted_.data(), boxes_.data(), static_cast<uint32_t>(count_),
          static_cast<uint32_t>(boxes_.size() / 2)};
}

void AtomIndex::build(const AnyFrames& frames, size_t frame, const Query& query, double bin_size) {
  place(frames, frame);
  sorted_.resize(count_);
  has_bins_ = count_ > 0 && choose_bins(query, bin_size);
  if (!has_bins_) order_along_curve();
  for (auto& column : columns_) {
    std::ranges::fill(column.resize(count_ + kScreenPadding).subspan(count_), 0);
  }
  std::ranges::fill(indices_.resize(count_ + kScreenPadding).subspan(count_), -1);
  parallel_blocks(count_, kIndexBlock, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      __builtin_prefetch(&placed_[order_[std::min(i + 16, end - 1)]]);
      const PlacedAtom& atom = sorted_[i] = placed_[order_[i]];
      for (int axis = 0; axis < 3; ++axis) columns_[axis][i] = atom.at[axis];
      indices_[i] = atom.index;
    }
  });
  if (!has_bins_) grow_tree();
}

}  // namespace harker
