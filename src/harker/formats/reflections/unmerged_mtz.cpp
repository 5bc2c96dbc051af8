#include <fmt/core.h>

#include <map>
#include <utility>

#include "harker/core/limits.h"
#include "harker/core/statistics.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/mtz_file.h"
#include "harker/formats/reflections/unmerged_file.h"

namespace harker {
namespace {

// Partials whose FRACTIONCALC adds up to this count as full, since the fractions are rough.
constexpr double kMinFullFraction = 0.95;
constexpr size_t kMaxMtzSweeps = 5000;

// A sweep goes on while its batches follow one another in phi, even if a few are missing.
bool continues_sweep(const MtzBatch& before, const MtzBatch& next) {
  constexpr int kMaxBatchGap = 20;
  // As a fraction of the oscillation range, for the rounding of the headers' angles.
  constexpr double kMaxPhiGap = 0.2;
  const double width = before.phi_end - before.phi_start;
  const int steps = next.number - before.number;
  if (before.dataset != next.dataset || steps > kMaxBatchGap) return false;
  return width == 0
             ? steps == 1
             : std::abs(std::remainder(next.phi_start - before.phi_start - steps * width, 360)) <
                   kMaxPhiGap * std::abs(width);
}

Experiment experiment_of_run(std::span<const MtzBatch> run, const Cell& cell,
                             const SpaceGroup& group) {
  const MtzBatch &first = run.front(), &middle = run[run.size() / 2];
  Experiment experiment = bare_experiment(
      cell, group, first.wavelength > 1e-3 && first.wavelength < 100 ? first.wavelength : 0);
  const double width = std::abs(first.phi_end - first.phi_start) < 360
                           ? radians(first.phi_end - first.phi_start)
                           : 0;
  experiment.scan = {
      {first.number, run.back().number}, width != 0 ? radians(first.phi_start) : 0, width};
  // The header's geometry is used if U is a rotation and the beam does not run along the axis.
  if (std::abs(middle.orientation.determinant() - 1) < 0.01 &&
      middle.axis.cross(middle.to_source).length() > 0.1) {
    const Vec3 z = middle.to_source.unit(), y = z.cross(middle.axis).unit();
    const Mat3 to_imgcif{{y.cross(z), y, z}};
    experiment.goniometer.axis = to_imgcif * middle.axis.unit();
    experiment.indexed_crystal().basis = to_imgcif * middle.orientation * cell.reciprocal_basis();
  }
  return experiment;
}

class MtzRows {
 public:
  MtzRows(const std::filesystem::path& path, const ReflectionColumns& table) : table_(table) {
    if (batch_ == nullptr || m_isym_ == nullptr ||
        ((summed_[0] == nullptr || summed_[1] == nullptr) &&
         (fitted_[0] == nullptr || fitted_[1] == nullptr))) {
      throw InputError(
          path,
          "an unmerged MTZ needs the columns M/ISYM, BATCH, and I and SIGI or IPR and SIGIPR");
    }
  }

  int batch(size_t row) const {
    return static_cast<int>(std::fmin(std::fmax(at(batch_, row), -1), 2e9));
  }
  // M/ISYM is 256 M + ISYM, and M is 1 for a partial.
  bool is_partial(size_t row) const { return at(m_isym_, row) >= 256; }
  /// Whether `row` is the next partial of the same observation as `before`.
  bool follows(size_t before, size_t row) const {
    return is_partial(before) && is_partial(row) && table_.hkl[before] == table_.hkl[row] &&
           batch(row) == batch(before) + 1;
  }

  // Sums one observation's partials. ROT gives its z, if within a frame of their centroid.
  Reflection sum(std::span<const size_t> rows, const Scan& scan) const {
    double fraction = 0, z = 0;
    for (const size_t row : rows) {
      const double part = std::fmax(at(fraction_, row), 1e-6);
      fraction += part;
      z += part * (batch(row) - 0.5);
    }
    z /= fraction;
    const size_t middle = rows[rows.size() / 2];
    if (const double offset =
            std::remainder(radians(at(rot_, middle)) - scan.angle_at(z), 2 * kPi) / scan.width;
        std::abs(offset) < 1) {
      z += offset;
    }
    const auto total = [&](const ValueAndSigma& columns) {
      double intensity = 0, variance = 0;
      for (const size_t row : rows) {
        intensity += at(columns[0], row);
        variance += at(columns[1], row) > 0 ? square(at(columns[1], row)) : kNotMeasured;
      }
      return estimate_of(intensity, std::sqrt(variance));
    };
    const bool is_whole = !is_partial(middle) || fraction >= kMinFullFraction ||
                          (fraction_ == nullptr && rows.size() > 1);
    return {.predicted = {.hkl = table_.hkl[middle],
                          .impact = {0, {at(x_, middle), at(y_, middle)}},
                          .z = z},
            .summed = total(summed_),
            .profile_fitted = total(fitted_),
            .partiality = is_whole ? 1 : static_cast<float>(fraction)};
  }

 private:
  using ValueAndSigma = std::array<const ReflectionColumn*, 2>;
  const ReflectionColumn* column(const char* label) const {
    const auto found =
        std::ranges::find(table_.columns, lower_case(label),
                          [](const ReflectionColumn& c) { return lower_case(c.label); });
    return found == table_.columns.end() ? nullptr : &*found;
  }
  static double at(const ReflectionColumn* column, size_t row) {
    return column != nullptr ? column->values[row] : kNotMeasured;
  }

  const ReflectionColumns& table_;
  const ReflectionColumn *batch_ = column("BATCH"), *m_isym_ = column("M/ISYM"),
                         *fraction_ = column("FRACTIONCALC"), *rot_ = column("ROT"),
                         *x_ = column("XDET"), *y_ = column("YDET");
  ValueAndSigma summed_{column("I"), column("SIGI")}, fitted_{column("IPR"), column("SIGIPR")};
};

}  // namespace

UnmergedFile read_unmerged_mtz(const std::filesystem::path& path) {
  Bytes content;
  read_file(path, content);
  UnmergedMtz mtz = read_mtz_batches(path, content);
  content = Bytes();
  const ReflectionColumns& table = mtz.table;
  const MtzRows rows(path, table);
  if (!table.cell || !table.group) throw InputError(path, "it has no cell or no space group");

  // Some programs write no batch headers.
  std::map<int, MtzBatch> by_number;
  for (size_t row = 0; row < table.hkl.size(); ++row) {
    by_number[rows.batch(row)] = {.number = rows.batch(row),
                                  .wavelength = table.columns.back().wavelength};
  }
  for (const MtzBatch& batch : mtz.batches) by_number[batch.number] = batch;
  if (by_number.empty() || by_number.begin()->first < 0 || by_number.rbegin()->first > kMaxFrames) {
    throw InputError(path, "it has no batches, or their numbers are not from 0 to ten million");
  }
  UnmergedFile file;
  std::map<int, size_t> sweep_of;
  std::vector<MtzBatch> run;
  const auto end_run = [&] {
    file.sweeps.push_back({experiment_of_run(std::exchange(run, {}), *table.cell, *table.group)});
  };
  for (const auto& [number, batch] : by_number) {
    if (!run.empty() && !continues_sweep(run.back(), batch)) end_run();
    if (file.sweeps.size() > kMaxMtzSweeps) {
      throw InputError(path, "its batches make more than 5000 sweeps");
    }
    run.push_back(batch);
    sweep_of[number] = file.sweeps.size();
  }
  end_run();

  std::vector<size_t> order = spread_indices(table.hkl.size(), table.hkl.size());
  std::ranges::stable_sort(order, {},
                           [&](size_t row) { return std::pair(table.hkl[row], rows.batch(row)); });
  size_t summed = 0;
  for (size_t first = 0, end = 1; first < order.size(); first = end++) {
    const size_t n = sweep_of.at(rows.batch(order[first]));
    while (end < order.size() && rows.follows(order[end - 1], order[end]) &&
           sweep_of.at(rows.batch(order[end])) == n) {
      ++end;
    }
    summed += static_cast<size_t>(end - first > 1);
    file.sweeps[n].reflections.push_back(
        rows.sum(std::span(order).subspan(first, end - first), file.sweeps[n].experiment.scan));
  }
  if (summed > 0) {
    file.notes.push_back(fmt::format("The parts of {} reflections of {} were summed.", summed,
                                     path.filename().string()));
  }
  return file;
}

}  // namespace harker
