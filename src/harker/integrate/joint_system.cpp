#include "harker/integrate/joint_system.h"

#include <numeric>

#include "harker/core/parallel.h"
#include "harker/core/small_system.h"
#include "harker/core/vector.h"

namespace harker {
namespace {

constexpr size_t kBlockSize = 7;
// A neighbour with a smaller squared correlation adds under 0.1% to the variance.
constexpr double kMinCorrelationSquared = 1e-3;
// Damping of each step, which keeps the intensities of coincident spots finite. The other
// intensities converge to the undamped solution.
constexpr double kSchwarzDamping = 2e-3;
constexpr int kSchwarzCycles = 8;
// An intensity that still moves by this many standard deviations has not been determined.
constexpr double kMaxLastShift = 0.5, kUndetermined = 1 / kSchwarzDamping;

class SparseRows {
 public:
  using Entry = std::pair<uint32_t, float>;

  explicit SparseRows(const JointSystem& system)
      : entries_(system.couplings.size()), rows_(system.diagonal.size()) {
    const auto& couplings = system.couplings;
    std::vector<size_t> next(rows_.size() + 1);
    for (const JointSystem::Coupling& c : couplings) ++next[c.row + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (size_t i = 0; i < rows_.size(); ++i) {
      rows_[i] = std::span(entries_).subspan(next[i], next[i + 1] - next[i]);
    }
    for (const JointSystem::Coupling& c : couplings) entries_[next[c.row]++] = {c.column, c.value};
    parallel_each(rows_.size(), 2048, [&](size_t i) {
      const std::span<Entry> row = rows_[i];
      std::ranges::sort(row);
      size_t count = 0;
      for (const auto& [column, value] : row) {
        if (count > 0 && row[count - 1].first == column) {
          row[count - 1].second += value;
        } else {
          row[count++] = {column, value};
        }
      }
      rows_[i] = row.first(count);
    });
  }

  std::span<const Entry> operator[](size_t row) const { return rows_[row]; }
  double at(size_t row, uint32_t column) const {
    const auto found = std::ranges::lower_bound(rows_[row], column, {}, &Entry::first);
    return found != rows_[row].end() && found->first == column ? found->second : 0;
  }

 private:
  std::vector<Entry> entries_;
  std::vector<std::span<Entry>> rows_;
};

// A reflection with its closest neighbours, and its row of the inverse of their matrix.
struct SchwarzBlock {
  std::array<uint32_t, kBlockSize> members{};
  std::array<double, kBlockSize> inverse{};
  size_t size = 0;
};

SchwarzBlock block_of(uint32_t own, const std::vector<double>& diagonal, const SparseRows& rows) {
  if (!(diagonal[own] > 0)) return {};
  std::vector<std::pair<double, uint32_t>> closest;
  for (const auto& [other, value] : rows[own]) {
    const double squared = value * rows.at(other, own) / (diagonal[own] * diagonal[other]);
    if (squared > kMinCorrelationSquared) closest.emplace_back(-squared, other);
  }
  SchwarzBlock block{{own}, {1 / diagonal[own]}, 1};
  if (closest.empty()) return block;
  std::ranges::sort(closest);
  for (; block.size < std::min(kBlockSize, closest.size() + 1); ++block.size) {
    block.members[block.size] = closest[block.size - 1].second;
  }
  SmallSystem<kBlockSize> transposed;
  for (size_t j = 0; j < kBlockSize; ++j) {
    SmallSystem<kBlockSize>::Row column{};
    for (size_t i = 0; i < block.size && j < block.size; ++i) {
      column[i] = rows.at(block.members[i], block.members[j]);
    }
    column[j] = j < block.size ? diagonal[block.members[j]] * (1 + kSchwarzDamping) : 1;
    transposed.add_equation(j, column, j == 0 ? 1 : 0);
  }
  block.inverse = transposed.solve();
  return block;
}

}  // namespace

std::vector<JointSystem::Solution> JointSystem::solve() const {
  const SparseRows rows(*this);
  std::vector<SchwarzBlock> blocks(diagonal.size());
  std::vector<Solution> solutions(diagonal.size());
  parallel_each(blocks.size(), 1024, [&](size_t i) {
    blocks[i] = block_of(static_cast<uint32_t>(i), diagonal, rows);
    solutions[i].closest = blocks[i].size > 1 ? blocks[i].members[1] : static_cast<uint32_t>(i);
    const double inflation = blocks[i].inverse[0] * diagonal[i];
    solutions[i].inflation = inflation > 0.5 ? std::max(inflation, 1.0) : kUndetermined;
  });
  std::vector<double> residuals = right;
  for (int cycle = 1; cycle <= kSchwarzCycles; ++cycle) {
    parallel_each(blocks.size(), 4096, [&](size_t i) {
      double shift = 0;
      for (size_t k = 0; k < blocks[i].size; ++k) {
        shift += blocks[i].inverse[k] * residuals[blocks[i].members[k]];
      }
      solutions[i].intensity += shift;
      if (cycle == kSchwarzCycles &&
          square(shift) * diagonal[i] > square(kMaxLastShift) * solutions[i].inflation) {
        solutions[i].inflation = kUndetermined;
      }
    });
    parallel_each(blocks.size(), 4096, [&](size_t i) {
      residuals[i] = right[i] - diagonal[i] * solutions[i].intensity;
      for (const auto& [j, value] : rows[i]) residuals[i] -= value * solutions[j].intensity;
    });
  }
  return solutions;
}

}  // namespace harker
