#include "harker/phasing/density_modification.h"

#include "harker/core/random.h"
#include "harker/model/anisotropy.h"
#include "harker/model/sigma_a.h"

namespace harker {
namespace {

// A set of reflections, with its transforms to and from a grid.
struct TermSet {
  TermSet(Observed own, const GridLayout& layout)
      : observed(std::move(own)),
        transform(layout, observed.crystal.operations(), observed.vectors()) {}

  void synthesise(std::vector<Complex> terms, Grid3& grid) const {
    for (size_t i = 0; i < terms.size(); ++i) {
      terms[i] *= (observed.rows[i].is_centric ? 1.0 : 2.0) / observed.rows[i].epsilon;
    }
    transform.synthesise(terms, grid);
  }

  Observed observed;
  ReflectionTransform transform;
};

// The mask needs every low order, whether it was measured or not.
Observed complete_to(const UnitCell& crystal, double d_min) {
  Observed all{crystal};
  const SpaceGroup& group = crystal.group();
  for (const Miller& hkl : group.unique_reflections(crystal.cell(), 0, 1 / square(d_min))) {
    const Vec3 s = crystal.reciprocal(hkl);
    all.rows.push_back({.hkl = hkl,
                        .s = s,
                        .s2 = s.length_squared(),
                        .epsilon = static_cast<uint8_t>(group.epsilon(hkl)),
                        .is_centric = group.is_centric(hkl)});
  }
  std::ranges::stable_sort(all.rows, {}, &Amplitude::s2);
  return all;
}

// Between its atoms a protein is empty, so this part of its density is flattened too, with a knee
// of this width in the density's sigmas.
constexpr double kEmptyPart = 0.42, kKneeWidth = 0.3;
// In angstroms: the radius that is cleared around each site.
constexpr double kSiteRadius = 2.2;
// The power of its error by which the factor on sigma-A changes in a cycle.
constexpr double kTrustStep = 0.15;

class DensityModifier {
 public:
  DensityModifier(const Observed& observed, std::span<const PhaseProbability> experimental,
                  std::span<const Atom> sites, double solvent_fraction)
      : observed_(observed),
        sites_(sites),
        experimental_(experimental),
        solvent_fraction_(solvent_fraction),
        layout_(
            GridLayout::with_spacing(observed.crystal.primitive_axes(), observed.d_min() / 2.5)),
        measured_(observed, layout_),
        smooth_(complete_to(observed.crystal, std::max(observed.d_min(), 2.5)), layout_),
        map_(layout_),
        mask_(layout_),
        starts_(sigma_a_shells(observed.rows.size())),
        sigma_a_(starts_.size() - 1, 0.3),
        extra_(observed.rows.size()) {
    const std::vector<double> expected = expected_intensities(observed);
    const auto& rows = observed.rows;
    const std::vector<double> isotropic =
        smoothed_means(rows, [&](size_t i) { return square(rows[i].f); });
    for (size_t i = 0; i < rows.size(); ++i) {
      e_.push_back(rows[i].f / std::sqrt(expected[i]));
      // The maps are of sqrt(E F), which sharpens the atoms and still shows the solvent.
      falloff_.push_back(std::sqrt(rows[i].epsilon) *
                         std::pow(isotropic[i] / rows[i].epsilon, 0.25));
      const auto [log_mean, mean, second] = experimental[i].moments();
      experimental_logs_.push_back(log_mean);
      experimental_means_.push_back(mean);
      terms_.push_back(mean * (e_[i] * falloff_[i]));
    }
  }

  // The solvent's mask is smoothed over this radius, in angstroms.
  void cycle(double radius, uint64_t seed) {
    const std::vector<Complex> modified = unbiased_modification(radius, seed);
    const auto& rows = observed_.rows;
    const std::vector<double> means =
        smoothed_means(rows, [&](size_t i) { return std::norm(modified[i]); });
    std::vector<Complex> normalised(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) normalised[i] = modified[i] / std::sqrt(means[i]);
    std::vector<double> gains(sigma_a_.size());
    parallel_for(sigma_a_.size(), [&](size_t n) { gains[n] = combine_shell(n, normalised); });
    llg_ = std::accumulate(gains.begin(), gains.end(), 0.0);
    calibrate();
  }

  ModifiedPhases result() const {
    ModifiedPhases all{{experimental_.begin(), experimental_.end()}, {}, 0, llg_};
    for (size_t i = 0; i < extra_.size(); ++i) {
      all.phases[i].once += extra_[i];
      const Complex mean = all.phases[i].moments().first;
      all.map.push_back(mean * observed_.rows[i].f);
      all.mean_fom += std::abs(mean) / static_cast<double>(extra_.size());
    }
    return all;
  }

 private:
  // The terms of a map, on the scale of those that it was made from.
  std::vector<Complex> analyse(const TermSet& set, Grid3& grid) const {
    std::vector<Complex> terms = set.transform.analyse(grid);
    const double scale = std::abs(layout_.axes.determinant()) *
                         static_cast<double>(observed_.crystal.operations().size());
    for (Complex& term : terms) term /= scale;
    return terms;
  }

  template <class Visit>
  void for_each_point(const Visit& visit) {
    parallel_for(layout_.size[2], [&](size_t z) {
      for (int y = 0; y < layout_.size[1]; ++y) {
        float *const values = map_.row(y, static_cast<int>(z)), *const weights = mask_.row(
                                                                    y, static_cast<int>(z));
        for (int x = 0; x < layout_.size[0]; ++x) visit(values[x], weights[x]);
      }
    });
  }

  // A sample of the points' values in the map and in the mask.
  std::vector<std::pair<double, double>> sample() const {
    const GridPoint& n = layout_.size;
    std::vector<std::pair<double, double>> points;
    Random random(1);
    for (int i = 0; i < 40000; ++i) {
      const auto along = [&](int axis) { return static_cast<int>(random.bits() % n[axis]); };
      const GridPoint p{along(0), along(1), along(2)};
      points.emplace_back(map_.at(p), mask_.at(p));
    }
    return points;
  }

  // The mask is 1 in the protein, where the map's local variance is highest, and has a soft edge.
  void find_mask(double radius) {
    constexpr double kEdge = 0.08;
    const auto cap = static_cast<float>(square(3 * map_.root_mean_square()));
    for_each_point([&](float value, float& weight) { weight = std::min(square(value), cap); });
    std::vector<Complex> terms = analyse(smooth_, mask_);
    for (size_t i = 0; i < terms.size(); ++i) {
      terms[i] *= std::exp(-4 * square(radius) * smooth_.observed.rows[i].s2);
    }
    smooth_.synthesise(std::move(terms), mask_);
    std::vector<double> values;
    for (const auto& point : sample()) values.push_back(point.second);
    const auto low =
        static_cast<float>(quantile(values, std::max(solvent_fraction_ - kEdge, 0.01)));
    const auto high =
        static_cast<float>(quantile(values, std::min(solvent_fraction_ + kEdge, 0.99)));
    for_each_point([&](float /*value*/, float& weight) {
      weight = std::clamp((weight - low) / (high - low + 1e-20F), 0.0F, 1.0F);
    });
    double sum = 0, count = 1e-9;
    std::vector<double> protein;
    for (const auto& [value, weight] : sample()) {
      sum += (1 - weight) * value;
      count += 1 - weight;
      if (weight > 0.5) protein.push_back(value);
    }
    solvent_level_ = static_cast<float>(sum / count);
    floor_ = static_cast<float>(quantile(protein, kEmptyPart));
    softness_ = static_cast<float>(kKneeWidth * (quantile(protein, 0.84) - quantile(protein, 0.5)));
  }

  std::vector<Complex> modified_terms() {
    for_each_point([&](float& value, float weight) {
      const float above = value - floor_;
      const float protein =
          floor_ + (above + std::sqrt(square(above) + square(softness_))) / 2 - softness_ / 2;
      value = solvent_level_ + weight * (protein - solvent_level_);
    });
    return analyse(measured_, map_);
  }

  // The experimental phases know of the sites already, and must not be told of them twice.
  std::vector<Complex> without_sites() {
    measured_.synthesise(terms_, map_);
    const double radius = std::max(kSiteRadius, 0.8 * observed_.d_min());
    for (const Atom& site : sites_) {
      for (const Operation& op : observed_.crystal.operations()) {
        layout_.for_each_near(op * site.position, radius, [&](const GridPoint& p, double r2) {
          const auto kept = static_cast<float>(square(std::min(r2 / square(radius), 1.0)));
          map_.at(p) *= kept;
        });
      }
    }
    return analyse(measured_, map_);
  }

  // A modified term keeps a part, gamma, of the term that went in, and would agree with it for that
  // reason alone. Gamma is measured by a perturbation, and taken out (Cowtan 1999, D55, 1555).
  std::vector<Complex> unbiased_modification(double radius, uint64_t seed) {
    const std::vector<Complex> input = without_sites();
    measured_.synthesise(input, map_);
    find_mask(radius);
    std::vector<Complex> modified = modified_terms(), noise(input.size()), perturbed = input;
    Random random(2, seed);
    for (size_t i = 0; i < noise.size(); ++i) {
      const double sign = random.uniform() < 0.5 ? 0.05 : -0.05;
      const bool is_turned = !observed_.rows[i].is_centric && random.uniform() < 0.5;
      noise[i] = input[i] * (is_turned ? Complex(0, sign) : Complex(sign));
      perturbed[i] += noise[i];
    }
    measured_.synthesise(std::move(perturbed), map_);
    find_mask(radius);
    perturbed = modified_terms();
    for (size_t n = 0; n + 1 < starts_.size(); ++n) {
      double cross = 0, squares = 1e-30;
      for (size_t i = starts_[n]; i < starts_[n + 1]; ++i) {
        cross += ((perturbed[i] - modified[i]) * std::conj(noise[i])).real();
        squares += std::norm(noise[i]);
      }
      for (size_t i = starts_[n]; i < starts_[n + 1]; ++i) {
        modified[i] -= input[i] * (cross / squares);
      }
    }
    return modified;
  }

  // With much solvent, neighbouring amplitudes are alike, and a modified map predicts them whatever
  // its phases. So sigma-A is scaled down until the modified phases agree with the experimental
  // ones as well as their two figures of merit promise.
  void calibrate() {
    double found = 0, promised = 1e-9;
    for (size_t i = 0; i < extra_.size(); ++i) {
      if (observed_.rows[i].is_centric) continue;
      // X / sqrt(3.2 + X^2) is near enough to I1(X) / I0(X).
      const Complex mean = extra_[i] / std::sqrt(std::norm(extra_[i]) + 3.2);
      found += (std::conj(experimental_means_[i]) * mean).real();
      promised += std::norm(experimental_means_[i]) * std::norm(mean);
    }
    trust_ =
        std::clamp(trust_ * std::pow(std::clamp(found / promised, 0.5, 1.5), kTrustStep), 0.7, 1.0);
  }

  // Fits sigma-A by the likelihood of the amplitudes and the experimental phases together, sets the
  // next map's terms, and returns the shell's LLG.
  double combine_shell(size_t n, std::span<const Complex> modified) {
    constexpr double kHighest = 0.95;
    double& sigma_a = sigma_a_[n];
    double gain = 0;
    std::vector<Complex> means(starts_[n + 1] - starts_[n]);
    for (int step = 0; step < 3; ++step) {
      const double variance = 1 - square(sigma_a);
      double cross = 0, count = 0;
      gain = 0;
      for (size_t i = starts_[n]; i < starts_[n + 1]; ++i) {
        const double weight = observed_.rows[i].is_centric ? 0.5 : 1;
        extra_[i] = modified[i] * (2 * weight * sigma_a * e_[i] / variance);
        const auto moments = experimental_[i].moments(extra_[i]);
        cross += weight * e_[i] * (std::conj(modified[i]) * moments.first).real();
        count += weight * (square(e_[i]) + std::norm(modified[i])) / 2;
        if (step < 2) continue;
        gain += moments.log_mean - experimental_logs_[i] +
                weight * (square(e_[i]) -
                          (square(e_[i]) + square(sigma_a) * std::norm(modified[i])) / variance -
                          std::log(variance));
        means[i - starts_[n]] = moments.first * e_[i];
      }
      if (step < 2) sigma_a = std::clamp(trust_ * cross / count, 0.02, kHighest);
    }
    set_next_terms(n, means, modified);
    return gain;
  }

  // The combined term echoes a part, alpha, of the modified one. That is taken out in turn, so that
  // the next map holds only what the data add (Rangan, Schniter and Fletcher 2019, IEEE Trans. Inf.
  // Theory 65, 6664). For good phases alpha is a half, which gives 2mFo - DFc.
  void set_next_terms(size_t n, std::span<const Complex> means, std::span<const Complex> modified) {
    // Only a part of each step is taken, which keeps the cycles from swinging.
    constexpr double kStep = 0.7, kTop = 0.95;
    const double sigma_a = sigma_a_[n], prior = 1 - square(sigma_a);
    double left = 0, total = 0;
    for (size_t i = starts_[n]; i < starts_[n + 1]; ++i) {
      left += square(e_[i]) - std::norm(means[i - starts_[n]]);
      total += square(e_[i]);
    }
    const double alpha = std::min(left / total / prior, kTop);
    for (size_t i = starts_[n]; i < starts_[n + 1]; ++i) {
      const Complex fresh =
          (means[i - starts_[n]] - modified[i] * (alpha * sigma_a)) / (1 - alpha + alpha * prior);
      terms_[i] += (fresh * falloff_[i] - terms_[i]) * kStep;
    }
  }

  const Observed& observed_;
  std::span<const Atom> sites_;
  std::span<const PhaseProbability> experimental_;
  double solvent_fraction_;
  GridLayout layout_;
  TermSet measured_, smooth_;
  Grid3 map_, mask_;
  float solvent_level_ = 0, floor_ = 0, softness_ = 0;
  std::vector<size_t> starts_;
  std::vector<double> sigma_a_, e_, falloff_;
  /// The next map's terms, and the modified map's contribution to A + iB.
  std::vector<Complex> terms_, extra_;
  /// The expected exp(i phi) of the experimental phases alone, and the logarithm of their mean
  /// probability.
  std::vector<Complex> experimental_means_;
  std::vector<double> experimental_logs_;
  double llg_ = 0, trust_ = 0.9;
};

}  // namespace

ModifiedPhases modify_density(const Observed& observed,
                              std::span<const PhaseProbability> experimental,
                              std::span<const Atom> sites, double solvent_fraction, int cycles) {
  // In angstroms: the mask gets finer as the phases improve.
  const double first = std::max(6.0, 1.5 * observed.d_min()),
               last = std::max(3.0, observed.d_min());
  DensityModifier modifier(observed, experimental, sites, solvent_fraction);
  for (int cycle = 0; cycle < cycles; ++cycle) {
    modifier.cycle(std::lerp(first, last, 1.0 * cycle / std::max(cycles - 1, 1)), cycle);
  }
  return modifier.result();
}

}  // namespace harker
