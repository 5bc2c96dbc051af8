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
        curvatures_(kPerCopy * copies.size()) {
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
    parallel_blocks(count, kReflectionsPerBlock, [&](size_t begin, size_t end) {
      std::vector<CopyTerm> terms(copies.size(), {std::vector<MateTerm>(target_.operations())}),
          coming = terms;
      locate(begin, copies, coming);
      for (size_t i = begin; i < end; ++i) {
        std::swap(terms, coming);
        if (i + 1 < end) locate(i + 1, copies, coming);
        add_reflection(i, copies, terms, sums[begin / kReflectionsPerBlock]);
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
      for (int i = 0; i < 3; ++i) gradient[first + i] = by_rotation[i];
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
  static constexpr size_t kReflectionsPerBlock = 512;
  // The widths of Gaussian priors on the shifts of ln sigma-A and of its falloff (in A^2).
  static constexpr std::array kPriorSigmas{1.0, 40.0};

  // One symmetry mate's term of a reflection; q is the scattering vector in the component's frame.
  struct MateTerm {
    Vec3 q;
    MolecularTransform::GridCell cell{};
    MolecularTransform::ValueAndGradient transform;
    Phasor phase;
  };
  // What one copy adds to a reflection's sigma-A E_calc, and to its sigma-A squared.
  struct CopyTerm {
    std::vector<MateTerm> mates;
    Phasor factor;
    double scale = 0, sigma_a2 = 0;
  };

  // Adds a reflection's expected second derivatives of -LLG, which precondition the minimiser.
  void add_curvatures(size_t i) {
    const SearchReflection& row = target_.rows()[i];
    const auto power = [&](const ModelCopy& copy) {
      return square(row.d_factor * copy.sigma_a.at(row.s2));
    };
    double sigma_a2 = fixed_.sigma_a2[i];
    for (const ModelCopy& copy : start_) sigma_a2 += power(copy);
    for (size_t p = 0; p < start_.size(); ++p) {
      const double weight =
          power(start_[p]) * sigma_a2 / std::max(1 - sigma_a2, SearchReflection::kMinVariance);
      curvatures_[kPerCopy * p + kTranslation] += 2 * weight * 4 * kPi * kPi * row.s2 / 3;
      curvatures_[kPerCopy * p + kLogSigmaA] += 4 * weight;
      curvatures_[kPerCopy * p + kFalloff] += 4 * weight * square((row.s2 - median_s2_) / 4);
    }
  }

  void locate(size_t i, std::span<const ModelCopy> copies, std::span<CopyTerm> terms) const {
    for (size_t p = 0; p < copies.size(); ++p) {
      const MolecularTransform& transform = copies[p].component->transform();
      const Mat3 back = copies[p].pose.rotation.transposed();
      MateTerm* mate_term = terms[p].mates.data();
      for (const LikelihoodTarget::Mate& mate : target_.mates(i)) {
        mate_term->q = back * mate.s;
        mate_term->cell = transform.locate(mate_term->q);
        mate_term++->phase = target_.phase(mate, copies[p].pose.translation);
      }
    }
  }

  static void look_up(const SearchReflection& row, const ModelCopy& copy, CopyTerm& term) {
    const MolecularTransform& transform = copy.component->transform();
    Phasor sum;
    for (MateTerm& mate_term : term.mates) {
      mate_term.transform = transform.gradient_at(mate_term.cell);
      sum += times(mate_term.transform.value, mate_term.phase);
    }
    const double sigma_a = row.d_factor * copy.sigma_a.at(row.s2);
    term.sigma_a2 = square(sigma_a);
    term.scale = sigma_a * row.scale * transform.normaliser(row.s2);
    term.factor = sum * static_cast<float>(term.scale);
  }

  // Adds the derivatives of Re(weight term.factor) by the rotation and the translation.
  void add_pose_gradient(size_t i, const CopyTerm& term, Phasor weight,
                         std::span<double> sums) const {
    Vec3 by_rotation, by_translation;
    const LikelihoodTarget::Mate* mate = target_.mates(i).data();
    for (const MateTerm& mate_term : term.mates) {
      const Phasor w = times(weight, mate_term.phase);
      const auto& [value, by_s] = mate_term.transform;
      by_rotation =
          by_rotation +
          Vec3{times(w, by_s[0]).real(), times(w, by_s[1]).real(), times(w, by_s[2]).real()}.cross(
              mate_term.q);
      by_translation = by_translation - mate++->s * times(w, value).imag();
    }
    for (int n = 0; n < 3; ++n) {
      sums[kRotation + n] += term.scale * by_rotation[n];
      sums[kTranslation + n] += term.scale * 2 * kPi * by_translation[n];
    }
  }

  // The last of the sums is the LLG, and the others are its derivatives.
  void add_reflection(size_t i, std::span<const ModelCopy> copies, std::span<CopyTerm> terms,
                      std::span<double> sums) const {
    Phasor total = fixed_.factors[i];
    double sigma_a2 = fixed_.sigma_a2[i];
    for (size_t p = 0; p < copies.size(); ++p) {
      look_up(target_.rows()[i], copies[p], terms[p]);
      total += terms[p].factor;
      sigma_a2 += terms[p].sigma_a2;
    }
    const SearchReflection& row = target_.rows()[i];
    const double amplitude = std::sqrt(std::norm(total)) + 1e-12;
    const Rice rice = row.rice(amplitude, sigma_a2);
    const double by_sigma_a2 =
        1 - sigma_a2 > SearchReflection::kMinVariance ? -rice.by_variance : 0;
    const Phasor weight = std::conj(total) * static_cast<float>(rice.by_calculated / amplitude);
    for (size_t p = 0; p < copies.size(); ++p) {
      add_pose_gradient(i, terms[p], weight, sums.subspan(kPerCopy * p));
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
