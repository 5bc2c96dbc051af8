#include "harker/mr/refine_parts.h"

#include "harker/core/minimise.h"

namespace harker {
namespace {

// A turn in the part's own frame, a shift, the logarithm of sigma-A at the middle resolution, and
// b.
constexpr size_t kPerPart = 8;

Vec3 vector_at(std::span<const double> x, size_t first) {
  return {x[first], x[first + 1], x[first + 2]};
}

class PartFit {
 public:
  PartFit(std::span<const Part> parts, const Target& target, const Background& background,
          Refined what)
      : start_(parts.begin(), parts.end()),
        target_(target),
        background_(background),
        what_(what),
        middle_(target.rows()[target.rows().size() / 2].s2),
        curvatures_(kPerPart * parts.size()) {
    for (size_t i = 0; i < target.rows().size(); ++i) add_curvatures(i);
    for (size_t p = 0; p < parts.size(); ++p) {
      const Vec3& spread = parts[p].component->spread();
      double* own = &curvatures_[kPerPart * p];
      for (int i = 0; i < 3; ++i) {
        own[i] = own[3] * (spread.x + spread.y + spread.z - spread[i] + 1);
      }
      own[4] = own[5] = own[3];
      own[6] += 1 / square(kSpreads[0]);
      own[7] += 1 / square(kSpreads[1]);
    }
  }

  std::vector<Part> moved(std::span<const double> x) const {
    std::vector<Part> parts = start_;
    for (size_t p = 0; p < parts.size(); ++p) {
      const auto own = x.subspan(kPerPart * p);
      Part& part = parts[p];
      part.pose = {part.pose.turn * rotation(vector_at(own, 0)),
                   part.pose.shift + vector_at(own, 3)};
      part.quality = {part.quality.amplitude * std::exp(own[6] + own[7] * middle_ / 4),
                      part.quality.b + own[7]};
    }
    return parts;
  }

  double evaluate(std::span<const double> x, std::span<double> gradient) const {
    const std::vector<Part> parts = moved(x);
    const size_t count = target_.rows().size();
    std::vector<std::vector<double>> sums((count + kBlock - 1) / kBlock,
                                          std::vector<double>(x.size() + 1));
    parallel_blocks(count, kBlock, [&](size_t begin, size_t end) {
      std::vector<Share> shares(parts.size(), {std::vector<Copy>(target_.operations())}),
          coming = shares;
      locate(begin, parts, coming);
      for (size_t i = begin; i < end; ++i) {
        std::swap(shares, coming);
        if (i + 1 < end) locate(i + 1, parts, coming);
        add_row(i, parts, shares, sums[begin / kBlock]);
      }
    });
    double loss = 0;
    for (const std::vector<double>& sum : sums) {
      for (size_t n = 0; n < x.size(); ++n) gradient[n] -= sum[n];
      loss -= sum.back();
    }
    for (size_t first = 0; first < x.size(); first += kPerPart) {
      const Vec3 by_turn = gradient_by_turn(-vector_at(x, first), vector_at(gradient, first));
      for (int i = 0; i < 3; ++i) gradient[first + i] = by_turn[i];
      for (size_t n = 0; n < 2; ++n) {
        loss += square(x[first + 6 + n] / kSpreads[n]) / 2;
        gradient[first + 6 + n] += x[first + 6 + n] / square(kSpreads[n]);
      }
    }
    return loss;
  }

  void precondition(std::span<double> gradient) const {
    for (size_t n = 0; n < gradient.size(); ++n) {
      const bool is_held = what_ == (n % kPerPart < 6 ? Refined::qualities : Refined::poses);
      gradient[n] = is_held ? 0 : gradient[n] / (curvatures_[n] + 1e-9);
    }
  }

 private:
  static constexpr size_t kBlock = 512;
  // How far the last two parameters are expected to move.
  static constexpr std::array kSpreads{1.0, 40.0};

  // A row as one symmetry copy of a part sees it.
  struct Copy {
    Vec3 q;
    MolecularTransform::Place place{};
    MolecularTransform::Slopes transform;
    Phasor phase;
  };
  // What one part gives a row.
  struct Share {
    std::vector<Copy> copies;
    Phasor factor;
    double scale = 0, explained = 0;
  };

  void add_curvatures(size_t i) {
    const SearchRow& row = target_.rows()[i];
    const auto power = [&](const Part& part) {
      return square(row.damping * part.quality.at(row.s2));
    };
    double explained = background_.explained[i];
    for (const Part& part : start_) explained += power(part);
    for (size_t p = 0; p < start_.size(); ++p) {
      const double weight =
          power(start_[p]) * explained / std::max(1 - explained, SearchRow::kLeastVariance);
      curvatures_[kPerPart * p + 3] += 2 * weight * 4 * kPi * kPi * row.s2 / 3;
      curvatures_[kPerPart * p + 6] += 4 * weight;
      curvatures_[kPerPart * p + 7] += 4 * weight * square((row.s2 - middle_) / 4);
    }
  }

  void locate(size_t i, std::span<const Part> parts, std::span<Share> shares) const {
    for (size_t p = 0; p < parts.size(); ++p) {
      const MolecularTransform& transform = parts[p].component->transform();
      const Mat3 back = parts[p].pose.turn.transposed();
      Copy* copy = shares[p].copies.data();
      for (const Target::Mate& mate : target_.mates(i)) {
        copy->q = back * mate.s;
        copy->place = transform.locate(copy->q);
        copy++->phase = target_.phase(mate, parts[p].pose.shift);
      }
    }
  }

  static void look_up(const SearchRow& row, const Part& part, Share& share) {
    const MolecularTransform& transform = part.component->transform();
    Phasor sum;
    for (Copy& copy : share.copies) {
      copy.transform = transform.slopes_at(copy.place);
      sum += times(copy.transform.value, copy.phase);
    }
    const double sigma_a = row.damping * part.quality.at(row.s2);
    share.explained = square(sigma_a);
    share.scale = sigma_a * row.scale * transform.normaliser(row.s2);
    share.factor = sum * static_cast<float>(share.scale);
  }

  // The derivatives by the pose of the real part of the share's factor times this weight.
  void add_slopes(size_t i, const Share& share, Phasor weight, std::span<double> sums) const {
    Vec3 by_turn, by_shift;
    const Target::Mate* mate = target_.mates(i).data();
    for (const Copy& copy : share.copies) {
      const Phasor w = times(weight, copy.phase);
      const auto& [value, by_s] = copy.transform;
      by_turn =
          by_turn +
          Vec3{times(w, by_s[0]).real(), times(w, by_s[1]).real(), times(w, by_s[2]).real()}.cross(
              copy.q);
      by_shift = by_shift - mate++->s * times(w, value).imag();
    }
    for (int n = 0; n < 3; ++n) {
      sums[n] += share.scale * by_turn[n];
      sums[3 + n] += share.scale * 2 * kPi * by_shift[n];
    }
  }

  // The last of the sums is the gain, and the others its derivatives.
  void add_row(size_t i, std::span<const Part> parts, std::span<Share> shares,
               std::span<double> sums) const {
    Phasor total = background_.factors[i];
    double explained = background_.explained[i];
    for (size_t p = 0; p < parts.size(); ++p) {
      look_up(target_.rows()[i], parts[p], shares[p]);
      total += shares[p].factor;
      explained += shares[p].explained;
    }
    const SearchRow& row = target_.rows()[i];
    const double amplitude = std::sqrt(std::norm(total)) + 1e-12;
    const Rice rice = row.rice(amplitude, explained);
    const double by_explained = 1 - explained > SearchRow::kLeastVariance ? -rice.by_variance : 0;
    const Phasor weight = std::conj(total) * static_cast<float>(rice.by_calculated / amplitude);
    for (size_t p = 0; p < parts.size(); ++p) {
      add_slopes(i, shares[p], weight, sums.subspan(kPerPart * p));
      const double by_logarithm =
          times(weight, shares[p].factor).real() + 2 * shares[p].explained * by_explained;
      sums[kPerPart * p + 6] += by_logarithm;
      sums[kPerPart * p + 7] -= by_logarithm * (row.s2 - middle_) / 4;
    }
    sums.back() += rice.gain;
  }

  std::vector<Part> start_;
  const Target& target_;
  const Background& background_;
  Refined what_;
  double middle_;
  std::vector<double> curvatures_;
};

}  // namespace

double refine_parts(std::span<Part> parts, const Target& target, const Background& background,
                    Refined what) {
  const PartFit fit(parts, target, background, what);
  std::vector<double> x(kPerPart * parts.size());
  const double loss = minimise(
      {std::bind_front(&PartFit::evaluate, &fit), std::bind_front(&PartFit::precondition, &fit),
       what == Refined::poses ? 14 : 30, 0.1},
      x);
  std::ranges::copy(fit.moved(x), parts.begin());
  return -loss;
}

}  // namespace harker
