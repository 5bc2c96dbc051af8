#include "harker/mr/refine_copies.h"

#include "harker/core/minimise.h"

namespace harker {
namespace {

// A copy's parameters are shifts from its start: a rotation vector in its own frame, a translation,
// ln sigma-A at the median resolution, and the falloff of sigma-A.
constexpr size_t kRotation = 0, kTranslation = 3, kLogSigmaA = 6, kFalloff = 7, kPerCopy = 8;

Vec3 vector_at(std::span<const double> x, size_t first) {
  return {x[first], x[first + 1], x[first + 2]};
}

class RigidBodyLlg {
 public:
  RigidBodyLlg(std::span<const ModelCopy> copies, const LikelihoodTarget& target,
               const PartialStructure& fixed, Refined what)
      : start_(copies.begin(), copies.end()),
        target_(target),
        fixed_(fixed),
        what_(what),
        median_s2_(target.rows()[target.rows().size() / 2].s2),
        weights_(target.rows().size() * copies.size()),
        curvatures_(kPerCopy * copies.size()) {
    parallel_each(target.rows().size(), kReflectionsPerBlock, [&](size_t i) {
      const SearchReflection& row = target.rows()[i];
      for (size_t p = 0; p < copies.size(); ++p) {
        weights_[i * copies.size() + p] = {
            row.d_factor * copies[p].sigma_a.at(row.s2),
            row.scale * copies[p].component->transform().normaliser(row.s2)};
      }
    });
    for (size_t i = 0; i < target.rows().size(); ++i) add_curvatures(i);
    for (size_t p = 0; p < copies.size(); ++p) {
      const Vec3& spread = copies[p].component->spread;
      double* own = &curvatures_[kPerCopy * p];
      for (int i = 0; i < 3; ++i) {
        own[kRotation + i] = own[kTranslation] * (spread.x + spread.y + spread.z - spread[i] + 1);
      }
      own[kTranslation + 1] = own[kTranslation + 2] = own[kTranslation];
      own[kLogSigmaA] += 1 / square(kPriorSigmas[0]);
      own[kFalloff] += 1 / square(kPriorSigmas[1]);
    }
  }

  std::vector<ModelCopy> moved(std::span<const double> x) const {
    std::vector<ModelCopy> copies = start_;
    for (size_t p = 0; p < copies.size(); ++p) {
      const auto own = x.subspan(kPerCopy * p);
      ModelCopy& copy = copies[p];
      copy.pose = {copy.pose.rotation * rotation(vector_at(own, kRotation)),
                   copy.pose.translation + vector_at(own, kTranslation)};
      copy.sigma_a = {
          copy.sigma_a.scale * std::exp(own[kLogSigmaA] + own[kFalloff] * median_s2_ / 4),
          copy.sigma_a.falloff + own[kFalloff]};
    }
    return copies;
  }

  // Returns -LLG plus the priors, and adds its gradient.
  double evaluate(std::span<const double> x, std::span<double> gradient) const {
    const std::vector<ModelCopy> copies = moved(x);
    const size_t count = target_.rows().size();
    std::vector<std::vector<double>> sums((count + kReflectionsPerBlock - 1) / kReflectionsPerBlock,
                                          std::vector<double>(x.size() + 1));
    std::vector<std::vector<MoleculeImage>> images(copies.size());
    for (size_t p = 0; p < copies.size(); ++p) images[p] = target_.images_of(copies[p].pose);
    parallel_blocks(count, kReflectionsPerBlock, [&](size_t begin, size_t end) {
      std::vector<CopyTerm> terms(copies.size());
      for (size_t i = begin; i < end; ++i) {
        for (size_t p = 0; p < copies.size() && i % kMateBlock == 0; ++p) {
          sum_mates_with_gradient(copies[p].component->transform(), images[p],
                                  target_.blocks()[i / kMateBlock], terms[p].mates);
        }
        add_reflection(i, x, terms, sums[begin / kReflectionsPerBlock]);
      }
    });
    double loss = 0;
    for (const std::vector<double>& sum : sums) {
      for (size_t n = 0; n < x.size(); ++n) gradient[n] -= sum[n];
      loss -= sum.back();
    }
    for (size_t first = 0; first < x.size(); first += kPerCopy) {
      const Vec3 by_rotation =
          gradient_by_rotation(-vector_at(x, first), vector_at(gradient, first));
      // The sums were in the component's frame.
      const Vec3 by_translation =
          copies[first / kPerCopy].pose.rotation * vector_at(gradient, first + kTranslation);
      for (int i = 0; i < 3; ++i) {
        gradient[first + i] = by_rotation[i];
        gradient[first + kTranslation + i] = by_translation[i];
      }
      for (size_t n = 0; n < 2; ++n) {
        loss += square(x[first + kLogSigmaA + n] / kPriorSigmas[n]) / 2;
        gradient[first + kLogSigmaA + n] += x[first + kLogSigmaA + n] / square(kPriorSigmas[n]);
      }
    }
    return loss;
  }

  void precondition(std::span<double> gradient) const {
    for (size_t n = 0; n < gradient.size(); ++n) {
      const bool is_held = what_ == (n % kPerCopy < kLogSigmaA ? Refined::sigma_a : Refined::poses);
      gradient[n] = is_held ? 0 : gradient[n] / (curvatures_[n] + 1e-9);
    }
  }

 private:
  static constexpr size_t kReflectionsPerBlock = 8 * kMateBlock;
  // The widths of Gaussian priors on the shifts of ln sigma-A and of its falloff (in A^2).
  static constexpr std::array kPriorSigmas{1.0, 40.0};

  // A copy's starting sigma-A for one reflection, and the factor that turns its F into an E.
  struct Weight {
    double sigma_a, normaliser;
  };
  // What one copy adds to a reflection's sigma-A E_calc, and to its sigma-A squared. `mates` is for
  // the reflection's whole block.
  struct CopyTerm {
    MateSums mates;
    Phasor factor;
    double scale = 0, sigma_a2 = 0;
  };

  // Adds a reflection's expected second derivatives of -LLG, which precondition the minimiser.
  void add_curvatures(size_t i) {
    const SearchReflection& row = target_.rows()[i];
    const auto power = [&](size_t p) { return square(weights_[i * start_.size() + p].sigma_a); };
    double sigma_a2 = fixed_.sigma_a2[i];
    for (size_t p = 0; p < start_.size(); ++p) sigma_a2 += power(p);
    for (size_t p = 0; p < start_.size(); ++p) {
      const double weight =
          power(p) * sigma_a2 / std::max(1 - sigma_a2, SearchReflection::kMinVariance);
      curvatures_[kPerCopy * p + kTranslation] += 2 * weight * 4 * kPi * kPi * row.s2 / 3;
      curvatures_[kPerCopy * p + kLogSigmaA] += 4 * weight;
      curvatures_[kPerCopy * p + kFalloff] += 4 * weight * square((row.s2 - median_s2_) / 4);
    }
  }

  // The last of the sums is the LLG, and the others are its derivatives.
  void add_reflection(size_t i, std::span<const double> x, std::span<CopyTerm> terms,
                      std::span<double> sums) const {
    const SearchReflection& row = target_.rows()[i];
    const size_t lane = i % kMateBlock;
    Phasor total = fixed_.factors[i];
    double sigma_a2 = fixed_.sigma_a2[i];
    for (size_t p = 0; p < terms.size(); ++p) {
      auto [sigma_a, normaliser] = weights_[i * terms.size() + p];
      if (what_ != Refined::poses) {
        sigma_a *= std::exp(x[kPerCopy * p + kLogSigmaA] -
                            x[kPerCopy * p + kFalloff] * (row.s2 - median_s2_) / 4);
      }
      terms[p].scale = sigma_a * normaliser;
      total += terms[p].factor = terms[p].mates.factor[lane] * static_cast<float>(terms[p].scale);
      sigma_a2 += terms[p].sigma_a2 = square(sigma_a);
    }
    const double amplitude = std::sqrt(std::norm(total)) + 1e-12;
    const Rice rice = row.rice(amplitude, sigma_a2);
    const double by_sigma_a2 =
        1 - sigma_a2 > SearchReflection::kMinVariance ? -rice.by_variance : 0;
    const Phasor weight = std::conj(total) * static_cast<float>(rice.by_calculated / amplitude);
    for (size_t p = 0; p < terms.size(); ++p) {
      for (size_t n = 0; n < 3; ++n) {
        sums[kPerCopy * p + kRotation + n] +=
            terms[p].scale * times(weight, terms[p].mates.torque[n][lane]).real();
        sums[kPerCopy * p + kTranslation + n] -=
            terms[p].scale * 2 * kPi * times(weight, terms[p].mates.moment[n][lane]).imag();
      }
      const double by_logarithm =
          times(weight, terms[p].factor).real() + 2 * terms[p].sigma_a2 * by_sigma_a2;
      sums[kPerCopy * p + kLogSigmaA] += by_logarithm;
      sums[kPerCopy * p + kFalloff] -= by_logarithm * (row.s2 - median_s2_) / 4;
    }
    sums.back() += rice.gain;
  }

  std::vector<ModelCopy> start_;
  const LikelihoodTarget& target_;
  const PartialStructure& fixed_;
  Refined what_;
  double median_s2_;
  std::vector<Weight> weights_;
  std::vector<double> curvatures_;
};

}  // namespace

double refine_copies(std::span<ModelCopy> copies, const LikelihoodTarget& target,
                     const PartialStructure& fixed, Refined what) {
  const RigidBodyLlg fit(copies, target, fixed, what);
  std::vector<double> x(kPerCopy * copies.size());
  // Poses alone are refined for every candidate and null orientation, so that must be quick.
  const int max_evaluations = what == Refined::poses ? 14 : 30;
  constexpr double kNegligibleLlg = 0.1;
  const double loss = minimise(
      {std::bind_front(&RigidBodyLlg::evaluate, &fit),
       std::bind_front(&RigidBodyLlg::precondition, &fit), max_evaluations, kNegligibleLlg},
      x);
  std::ranges::copy(fit.moved(x), copies.begin());
  return -loss;
}

}  // namespace harker
