#include "harker/molecule/triclinic.h"

#include <set>

#include "harker/core/scored.h"
#include "harker/model/structure_factors.h"

namespace harker {
namespace {

// In angstroms. Finer data only cost time, unless the cell is so small that it has few others.
constexpr double kSearchResolution = 0.8, kFinestSearch = 0.45;
constexpr double kFewestReflections = 600;
// In A^3: a little less than an atom other than hydrogen takes in an organic crystal.
constexpr double kVolumePerPeak = 16;
// The maps have this many points to d_min.
constexpr double kSearchSampling = 2.4;

size_t slot_of(const Miller& hkl, const Miller& limits) {
  return (size_t{1} * (hkl.h + limits.h) * (2 * limits.k + 1) + hkl.k + limits.k) *
             (2 * limits.l + 1) +
         hkl.l + limits.l;
}

// The mean intensity of each row's neighbours in resolution, over epsilon.
std::vector<double> running_means(const std::vector<Amplitude>& rows) {
  const size_t half = std::clamp<size_t>(rows.size() / 25, 8, 300);
  std::vector<double> sums(rows.size() + 1), means(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    sums[i + 1] = sums[i] + square(rows[i].f) / rows[i].epsilon;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t first = i - std::min(i, half), end = std::min(i + half + 1, rows.size());
    means[i] = (sums[end] - sums[first]) / static_cast<double>(end - first) + 1e-12;
  }
  return means;
}

// The symmorphic group of the Laue group, which has no absences but the lattice's.
SpaceGroup without_absences(const SpaceGroup& group) {
  const std::vector<SpaceGroup> all = groups_like(group);
  const auto found = std::ranges::find_if(all, &SpaceGroup::is_symmorphic);
  return found != all.end() ? *found : group;
}

// The maps' factor on E, which is about the square root of an atom's own fall at the edge.
double search_falloff(double s2, double d_min) { return std::exp(-0.7 * s2 * square(d_min)); }

// The agreement of the phases with a space group, as a Fourier series in the origin.
class OriginFunction {
 public:
  void add(const Vec3& k, Complex product) {
    waves_.emplace_back(k, product);
    total_ += std::abs(product);
  }

  /// From -1 to 1.
  double at(const Vec3& origin) const {
    double sum = 0;
    for (const auto& [k, product] : waves_) {
      sum += (product * std::polar(1.0, 2 * kPi * k.dot(origin))).real();
    }
    return sum / total_;
  }

  Vec3 summit_near(Vec3 origin) const {
    for (int step = 0; step < 3; ++step) {
      Vec3 slope;
      Mat3 curvature = Mat3::identity() * (1e-3 * total_);
      for (const auto& [k, product] : waves_) {
        slope += k * (-2 * kPi * (product * std::polar(1.0, 2 * kPi * k.dot(origin))).imag());
        curvature = curvature + outer(k, k) * (4 * kPi * kPi * std::abs(product));
      }
      origin += curvature.inverse() * slope * 1.3;
    }
    return origin;
  }

 private:
  std::vector<std::pair<Vec3, Complex>> waves_;
  double total_ = 1e-30;
};

// The highest peak, and then those that are nearly as high.
std::vector<Vec3> leading_peaks(const Grid3& grid) {
  constexpr size_t kMaxPeaks = 64;
  constexpr float kNearly = 0.75;
  const std::vector<float> values = grid.values();
  const float top = std::ranges::max(values);
  const GridPoint& size = grid.layout().size;
  std::vector<Scored<Vec3>> peaks;
  for (int n = 0; n < std::ssize(values); ++n) {
    const GridPoint p{n % size[0], n / size[0] % size[1], n / (size[0] * size[1])};
    if (values[n] >= std::min(top, kNearly * top) && grid.is_peak(p)) {
      peaks.push_back({grid.layout().steps() * coordinates_of(p), values[n]});
    }
  }
  sort_best_first(peaks);
  std::vector<Vec3> places;
  for (size_t n = 0; n < std::min(peaks.size(), kMaxPeaks); ++n) places.push_back(peaks[n].value);
  return places;
}

// Atoms on a sublattice, as in rock salt, give all the strong terms to one class of indices. Those
// fit false origins as well as the true one, and only the weak terms can choose.
Vec3 best_origin(std::span<const Vec3> peaks, const OriginFunction& strong,
                 const OriginFunction& weak) {
  constexpr double kObeyed = 0.8, kTied = 0.05, kWeakObeyed = 0.6;
  Vec3 best = strong.summit_near(peaks.front());
  const double score = strong.at(best);
  double weak_score = weak.at(best);
  for (size_t n = 1; n < peaks.size() && score > kObeyed && weak_score < kWeakObeyed; ++n) {
    if (weak.at(peaks[n]) < weak_score + kTied) continue;
    const Vec3 origin = strong.summit_near(peaks[n]);
    if (strong.at(origin) < score - kTied || weak.at(origin) < weak_score + kTied) continue;
    best = origin;
    weak_score = weak.at(origin);
  }
  return best;
}

}  // namespace

std::vector<SpaceGroup> groups_like(const SpaceGroup& group) {
  std::vector<SpaceGroup> found;
  std::ranges::copy_if(
      SpaceGroup::all_settings(), std::back_inserter(found), [&](const SpaceGroup& other) {
        return other.centring() == group.centring() && other.laue_group() == group.laue_group();
      });
  if (found.empty()) found.push_back(group);
  return found;
}

void TriclinicSolution::expand(const MoleculeData& data) {
  const SpaceGroup plain = without_absences(data.group);
  const Observed observed = all_observed(data.merged_in(plain));
  crystal_ = observed.crystal;
  const std::vector<double> means = running_means(observed.rows);
  std::map<Miller, double> normalised;
  for (size_t i = 0; i < means.size(); ++i) {
    normalised[observed.rows[i].hkl] = observed.rows[i].f / std::sqrt(means[i]);
  }
  const double volume = std::abs(crystal_.primitive_axes().determinant());
  const double wanted = std::clamp(std::cbrt(2 * kPi / 3 * volume / kFewestReflections),
                                   kFinestSearch, kSearchResolution);
  const double d_min = std::max(wanted, observed.d_min());
  indices_ = SpaceGroup().unique_reflections(crystal_.cell(), 0, (1 + 1e-9) / square(d_min));
  std::erase_if(indices_, [&](const Miller& hkl) { return plain.is_absent_by_centring(hkl); });
  std::ranges::stable_sort(
      indices_, {}, [&](const Miller& hkl) { return crystal_.reciprocal(hkl).length_squared(); });
  problem_ = {GridLayout::with_spacing(crystal_.primitive_axes(), d_min / kSearchSampling)};
  problem_.peaks = static_cast<size_t>(volume / kVolumePerPeak) + 1;
  for (const Miller& hkl : indices_) {
    const Vec3 s = crystal_.reciprocal(hkl);
    const auto e = normalised.find(plain.to_asu(hkl).hkl);
    problem_.reflections.push_back({s, e == normalised.end() ? kNotMeasured : e->second,
                                    search_falloff(s.length_squared(), d_min)});
    limits_ = {std::max(limits_.h, std::abs(hkl.h)), std::max(limits_.k, std::abs(hkl.k)),
               std::max(limits_.l, std::abs(hkl.l))};
  }
  rows_.resize(slot_of(limits_, limits_) + 1);
  for (int i = 0; i < std::ssize(indices_); ++i) {
    rows_[slot_of(indices_[i], limits_)] = i + 1;
    rows_[slot_of(-indices_[i], limits_)] = -(i + 1);
  }
}

TriclinicSolution::TriclinicSolution(const MoleculeData& data, double contrast,
                                     const Progress& progress) {
  // The trials come in batches, each longer than the last, until this many grid points have been
  // through a cycle: some 20 s on two cores.
  constexpr size_t kBatch = 4;
  constexpr double kMaxWork = 1.2e9, kMaxBatches = 12;
  expand(data);
  problem_.contrast = contrast;
  int cycles = 50;
  for (const DualSpaceTrial& trial :
       DualSpaceSearch(problem_.shuffled()).trials(0, kBatch, cycles / 2)) {
    null_.scores.push_back(trial.cc);
  }
  const DualSpaceSearch search(problem_);
  for (double done = 0; done < 1 && !is_clear(); cycles += cycles / 3) {
    for (DualSpaceTrial& trial : search.trials(trials_.size(), kBatch, cycles)) {
      trials_.push_back(trial.cc);
      if (trial.cc > best_.cc) best_ = std::move(trial);
    }
    done += std::max(static_cast<double>(kBatch * cycles * problem_.layout.count()) / kMaxWork,
                     1 / kMaxBatches);
    if (progress) progress(std::min(done, 1.0));
  }
}

void TriclinicSolution::take_phases(const Molecule& molecule) {
  std::vector<Vec3> vectors(indices_.size());
  std::ranges::transform(problem_.reflections, vectors.begin(), &DualSpaceProblem::Reflection::s);
  const std::vector<Complex> factors =
      StructureFactors(molecule.crystal, vectors, {}).of(molecule.all_atoms());
  for (size_t i = 0; i < factors.size(); ++i) {
    best_.terms[i] = std::polar(std::abs(best_.terms[i]), std::arg(factors[i]));
  }
}

bool TriclinicSolution::is_clear() const {
  // A solution's CC is this far above the null's, which is the same for all false minima.
  constexpr double kClearCc = 0.25;
  return best_.cc > mean_of(null_.scores) + kClearCc;
}

Complex TriclinicSolution::term_at(const Vec3& s) const {
  const Vec3 exact = crystal_.axes().transposed() * s;
  const Miller hkl = Miller::nearest({exact.x, exact.y, exact.z});
  if (std::abs(hkl.h) > limits_.h || std::abs(hkl.k) > limits_.k || std::abs(hkl.l) > limits_.l) {
    return 0;
  }
  const int row = rows_[slot_of(hkl, limits_)];
  return row == 0 ? 0 : (row > 0 ? best_.terms[row - 1] : std::conj(best_.terms[-row - 1]));
}

// About an origin o the terms are F(s) exp(-2 pi i s.o), and an operation (R, t) asks that F(s) be
// F(R^T s) exp(2 pi i s.t). The sum of their products is a Fourier series in o, on s - R^T s.
TriclinicSolution::GroupFit TriclinicSolution::fit_group(const SpaceGroup& group) const {
  const UnitCell crystal(crystal_.cell(), group);
  if (crystal.operations().size() == 1) return {group, 1};
  // The strong terms at low resolution find the origin, and all of them refine it.
  constexpr size_t kInnermostWeak = 500;
  const double d_coarse = 1.4 / problem_.reflections.back().s.length();
  Grid3 grid(GridLayout::with_spacing(crystal.primitive_axes(), d_coarse / 4.5));
  const Mat3 to_indices = grid.layout().axes.transposed();
  OriginFunction strong, weak;
  for (size_t i = 0; i < indices_.size(); ++i) {
    const Vec3& s = problem_.reflections[i].s;
    const bool is_strong = problem_.reflections[i].e > 1;
    if (!is_strong && i >= kInnermostWeak) continue;
    for (const Operation& op : std::span(crystal.operations()).subspan(1)) {
      const Vec3 turned = op.rotation.transposed() * s;
      const Complex product = std::conj(best_.terms[i]) * term_at(turned) *
                              std::polar(1.0, 2 * kPi * s.dot(op.translation));
      (is_strong ? strong : weak).add(s - turned, product);
      if (!is_strong || s.length() * d_coarse > 1) continue;
      const Vec3 k = rounded(to_indices * (s - turned));
      const auto along = [&](int axis) {
        return wrapped(static_cast<int>(k[axis]), grid.layout().size[axis]);
      };
      grid.add_wave({along(0), along(1), along(2)}, std::complex<float>(product));
    }
  }
  grid.fft().backward();
  const Vec3 origin = best_origin(leading_peaks(grid), strong, weak);
  return {group, strong.at(origin), origin};
}

std::vector<TriclinicSolution::GroupFit> TriclinicSolution::fit_groups(
    std::span<const SpaceGroup> groups) const {
  // The mean E^2 that absences may have. Multiple scattering and twins leave some.
  constexpr double kMaxAbsentE2 = 0.45;
  std::vector<GroupFit> fits =
      ordered_collect<GroupFit>(groups.size(), 1, [&](auto& found, size_t n) {
        double sum = 0, count = 0;
        for (size_t i = 0; i < indices_.size(); ++i) {
          if (std::isnan(problem_.reflections[i].e) || !groups[n].is_absent(indices_[i])) continue;
          sum += square(problem_.reflections[i].e);
          ++count;
        }
        if (sum <= kMaxAbsentE2 * count || groups.size() <= 2) {
          found.push_back(fit_group(groups[n]));
        }
      });
  std::ranges::stable_sort(fits, std::greater(), &GroupFit::score);
  return fits;
}

DualSpaceProblem TriclinicSolution::problem_in(const SpaceGroup& group, double sampling) const {
  const UnitCell crystal(crystal_.cell(), group);
  const double d_min = 1 / problem_.reflections.back().s.length();
  DualSpaceProblem problem{GridLayout::symmetric(crystal, d_min / sampling), crystal};
  problem.peaks = problem_.peaks / crystal.operations().size() + 1;
  problem.contrast = problem_.contrast;
  std::set<Miller> done;
  for (size_t i = 0; i < indices_.size(); ++i) {
    const Miller& hkl = indices_[i];
    if (group.is_absent(hkl) || !done.insert(group.to_asu(hkl).hkl).second) continue;
    problem.reflections.emplace_back(problem_.reflections[i]).multiplicity =
        (group.is_centric(hkl) ? 1.0 : 2.0) / group.epsilon(hkl);
  }
  return problem;
}

std::vector<MapPeak> TriclinicSolution::peaks_in(const GroupFit& fit) const {
  constexpr int kCycles = 8;
  DualSpaceProblem problem = problem_in(fit.group, 3);
  // Atoms on special positions make the unique peaks more than their share.
  problem.peaks += problem.peaks / 4 + 2;
  problem.overshoot = 1;
  std::vector<Complex> terms(problem.reflections.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    const Vec3& s = problem.reflections[i].s;
    for (const Operation& op : problem.symmetry.operations()) {
      const Vec3 turned = op.rotation.transposed() * s;
      terms[i] += term_at(turned) *
                  std::polar(1.0, 2 * kPi * (s.dot(op.translation) - turned.dot(fit.origin)));
    }
  }
  return DualSpaceSearch(std::move(problem)).improved(std::move(terms), kCycles).peaks;
}

TriclinicSolution::GroupSearch TriclinicSolution::search_in(const SpaceGroup& group) const {
  // Each group gets as many trials as take this many grid points through a cycle.
  constexpr double kWork = 2.5e8;
  constexpr size_t kNullTrials = 4;
  constexpr int kCycles = 60;
  DualSpaceProblem problem = problem_in(group, kSearchSampling);
  problem.overshoot = 1.5;
  problem.avoids_axes = true;
  GroupSearch found{group};
  for (const DualSpaceTrial& trial :
       DualSpaceSearch(problem.shuffled()).trials(0, kNullTrials, kCycles)) {
    found.null.push_back(trial.cc);
  }
  const double count =
      std::clamp(kWork / kCycles / static_cast<double>(problem.layout.count()), 4.0, 64.0);
  for (DualSpaceTrial& trial :
       DualSpaceSearch(std::move(problem)).trials(0, static_cast<size_t>(count), kCycles)) {
    if (found.trials.empty() || trial.cc > std::ranges::max(found.trials)) {
      found.peaks = std::move(trial.peaks);
    }
    found.trials.push_back(trial.cc);
  }
  return found;
}

}  // namespace harker
