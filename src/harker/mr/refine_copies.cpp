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
        weights_(target.blocks().size() * copies.size()),
        curvatures_(kPerCopy * copies.size()) {
    parallel_each(target.rows().size(), kReflectionsPerBlock, [&](size_t i) {
      const SearchReflection& row = target.rows()[i];
      for (size_t p = 0; p < copies.size(); ++p) {
        Weights& weights = weights_[i / kMateBlock * copies.size() + p];
        weights.sigma_a[i % kMateBlock] =
            static_cast<float>(row.d_factor * copies[p].sigma_a.at(row.s2));
        weights.normaliser[i % kMateBlock] =
            static_cast<float>(row.scale * copies[p].component->transform().normaliser(row.s2));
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
      for (size_t block = begin / kMateBlock; block * kMateBlock < end; ++block) {
        for (size_t p = 0; p < copies.size(); ++p) {
          sum_mates_with_gradient(copies[p].component->transform(), images[p],
                                  target_.blocks()[block], terms[p].mates);
        }
        add_block(block, x, terms, sums[begin / kReflectionsPerBlock]);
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

  // For a block of reflections: a copy's sigma-A, and the factor that turns its F into an E.
  struct Weights {
    BlockColumn sigma_a, normaliser;
  };
  struct CopyTerm {
    MateSums mates;
    Weights weights;
  };

  // Adds a reflection's expected second derivatives of -LLG, which precondition the minimiser.
  void add_curvatures(size_t i) {
    const SearchReflection& row = target_.rows()[i];
    const auto power = [&](size_t p) {
      return square<double>(weights_[i / kMateBlock * start_.size() + p].sigma_a[i % kMateBlock]);
    };
    double sigma_a2 = fixed_.sigma_a2[i];
    for (size_t p = 0; p < start_.size(); ++p) sigma_a2 += power(p);
    for (size_t p = 0; p < start_.size(); ++p) {
      const double weight = power(p) * sigma_a2 / SearchReflection::variance(sigma_a2);
      curvatures_[kPerCopy * p + kTranslation] += 2 * weight * 4 * kPi * kPi * row.s2 / 3;
      curvatures_[kPerCopy * p + kLogSigmaA] += 4 * weight;
      curvatures_[kPerCopy * p + kFalloff] += 4 * weight * square((row.s2 - median_s2_) / 4);
    }
  }

  // Adds one copy's derivatives of the LLG. `falloffs` are those of ln sigma-A by its falloff.
  static void add_derivatives(const CopyTerm& term, const PhasorColumn& by_factor,
                              const BlockColumn& by_sigma_a2, const BlockColumn& falloffs,
                              std::span<double> sums) {
    const auto& [sigma_a, normaliser] = term.weights;
    const auto along = [&](const PhasorColumn& change, Phasor turn) {
      BlockColumn parts;
      for (size_t n = 0; n < kMateBlock; ++n) {
        parts[n] = sigma_a[n] * normaliser[n] * times(times(by_factor[n], turn), change[n]).real();
      }
      return parts;
    };
    for (size_t i = 0; i < 3; ++i) {
      sums[kRotation + i] += sum_of(along(term.mates.torque[i], 1));
      sums[kTranslation + i] += 2 * kPi * sum_of(along(term.mates.moment[i], {0, 1}));
    }
    BlockColumn parts = along(term.mates.factor, 1);
    for (size_t n = 0; n < kMateBlock; ++n) parts[n] += 2 * square(sigma_a[n]) * by_sigma_a2[n];
    sums[kLogSigmaA] += sum_of(parts);
    for (size_t n = 0; n < kMateBlock; ++n) parts[n] *= falloffs[n];
    sums[kFalloff] += sum_of(parts);
  }

  // The last of the sums is the LLG, and the others are its derivatives.
  void add_block(size_t block, std::span<const double> x, std::span<CopyTerm> terms,
                 std::span<double> sums) const {
    const size_t first = block * kMateBlock,
                 count = std::min(kMateBlock, target_.rows().size() - first);
    PhasorColumn total = fixed_.factors[block];
    BlockColumn variances{}, falloffs{}, by_sigma_a2{};
    for (size_t n = 0; n < count; ++n) {
      variances[n] = static_cast<float>(1 - fixed_.sigma_a2[first + n]);
      falloffs[n] = static_cast<float>((median_s2_ - target_.rows()[first + n].s2) / 4);
    }
    for (size_t p = 0; p < terms.size(); ++p) {
      auto& [sigma_a, normaliser] = terms[p].weights = weights_[block * terms.size() + p];
      for (size_t n = 0; n < count && what_ != Refined::poses; ++n) {
        sigma_a[n] *= static_cast<float>(
            std::exp(x[kPerCopy * p + kLogSigmaA] + x[kPerCopy * p + kFalloff] * falloffs[n]));
      }
      for (size_t n = 0; n < kMateBlock; ++n) {
        total.set(n, total[n] + terms[p].mates.factor[n] * (sigma_a[n] * normaliser[n]));
        variances[n] -= square(sigma_a[n]);
      }
    }
    constexpr auto kFloor = static_cast<float>(SearchReflection::kMinVariance);
    for (float& variance : variances) variance = std::max(variance, kFloor);
    const BlockRice rice(target_.observed(block), total, variances);
    for (size_t n = 0; n < kMateBlock; ++n) {
      by_sigma_a2[n] = variances[n] > kFloor ? -rice.by_variance[n] : 0;
      total.set(n, std::conj(total[n]) * rice.by_calculated[n]);
    }
    for (size_t p = 0; p < terms.size(); ++p) {
      add_derivatives(terms[p], total, by_sigma_a2, falloffs, sums.subspan(kPerCopy * p));
    }
    sums.back() += rice.gain;
  }

  std::vector<ModelCopy> start_;
  const LikelihoodTarget& target_;
  const PartialStructure& fixed_;
  Refined what_;
  double median_s2_;
  std::vector<Weights> weights_;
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
