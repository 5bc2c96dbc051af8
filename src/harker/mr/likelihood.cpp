#include "harker/mr/likelihood.h"

namespace harker {

UnitCircle::UnitCircle() {
  for (int i = 0; i < kSteps; ++i) points_[i] = std::polar(1.0, 2 * kPi * i / kSteps);
}

LikelihoodTarget::LikelihoodTarget(const SearchData& data, const SpaceGroup& group, double d_min)
    : crystal_(data.crystal.cell(), group),
      rows_(data.rows.begin(), std::ranges::upper_bound(data.rows, (1 + 1e-9) / square(d_min), {},
                                                        &SearchReflection::s2)),
      d_min_(d_min) {
  mates_ = unset_vector<Mate>(rows_.size() * operations());
  blocks_.resize((rows_.size() + kMateBlock - 1) / kMateBlock);
  parallel_each(rows_.size(), 4 * kMateBlock, [&](size_t i) {
    const Vec3& s = rows_[i].s;
    for (int axis = 0; axis < 3; ++axis)
      blocks_[i / kMateBlock][axis][i % kMateBlock] = static_cast<float>(s[axis]);
    for (size_t n = i * operations(); const Operation& op : crystal_.operations()) {
      mates_[n++] = {op.rotation.transposed() * s, s.dot(op.translation)};
    }
  });
}

std::vector<MoleculeImage> LikelihoodTarget::images_of(const Operation& pose) const {
  std::vector<MoleculeImage> images;
  for (const Operation& op : crystal_.operations()) {
    images.push_back({(op.rotation * pose.rotation).transposed(), op * pose.translation});
  }
  return images;
}

PartialStructure LikelihoodTarget::partial_structure(std::span<const ModelCopy> copies) const {
  PartialStructure fixed{std::vector<Phasor>(rows_.size()), std::vector<double>(rows_.size())};
  for (const ModelCopy& copy : copies) {
    const MolecularTransform& transform = copy.component->transform();
    const std::vector<MoleculeImage> images = images_of(copy.pose);
    parallel_blocks(rows_.size(), kMateBlock, [&](size_t begin, size_t end) {
      MateSums sums;
      sum_mates(transform, images, blocks_[begin / kMateBlock], sums);
      for (size_t i = begin; i < end; ++i) {
        const double sigma_a = rows_[i].d_factor * copy.sigma_a.at(rows_[i].s2);
        fixed.factors[i] +=
            sums.factor[i - begin] *
            static_cast<float>(sigma_a * rows_[i].scale * transform.normaliser(rows_[i].s2));
        fixed.sigma_a2[i] += square(sigma_a);
      }
    });
  }
  return fixed;
}

double LikelihoodTarget::llg_of(const PartialStructure& fixed) const {
  double llg = 0;
  for (size_t i = 0; i < rows_.size(); ++i) {
    llg += rows_[i].rice(std::sqrt(std::norm(fixed.factors[i])), fixed.sigma_a2[i]).gain;
  }
  return llg;
}

MovingModel::MovingModel(const LikelihoodTarget& target, const PartialStructure& fixed,
                         const ModelCopy& copy, std::vector<Vec3> offsets)
    : target_(target),
      fixed_(fixed),
      copy_(copy),
      offsets_(std::move(offsets)),
      sigma_a2_(fixed.sigma_a2),
      factors_(sigma_a2_.size() * target.operations()) {
  parallel_each(sigma_a2_.size(), 256, [&](size_t i) {
    const SearchReflection& row = target.rows()[i];
    const double sigma_a = row.d_factor * copy.sigma_a.at(row.s2);
    sigma_a2_[i] += static_cast<double>(offsets_.size()) * square(sigma_a);
    const auto scale =
        static_cast<float>(sigma_a * row.scale * component().transform().normaliser(row.s2));
    for (size_t n = i * target.operations(); const LikelihoodTarget::Mate& mate : target.mates(i)) {
      Phasor sum;
      for (const Vec3& offset : offsets_) sum += target.phase(mate, offset);
      factors_[n++] = sum * scale;
    }
  });
}

std::vector<ModelCopy> MovingModel::copies_at(const Operation& pose) const {
  std::vector<ModelCopy> copies;
  copies.reserve(offsets_.size());
  for (const Vec3& offset : offsets_) {
    copies.push_back({copy_.component, {pose.rotation, pose.translation + offset}, copy_.sigma_a});
  }
  return copies;
}

std::vector<Phasor> MovingModel::terms(const Mat3& orientation) const {
  const MolecularTransform& transform = component().transform();
  std::vector<MoleculeImage> images = target_.images_of({orientation, {}});
  // factors_ has the phase shifts, in more than single precision.
  for (MoleculeImage& image : images) image.position = {};
  std::vector<Phasor> all(factors_.size());
  parallel_blocks(sigma_a2_.size(), 8 * kMateBlock, [&](size_t begin, size_t end) {
    MateSums sums;
    for (size_t first = begin; first < end; first += kMateBlock) {
      for (size_t k = 0; k < images.size(); ++k) {
        sum_mates(transform, {&images[k], 1}, target_.blocks()[first / kMateBlock], sums);
        for (size_t i = first; i < std::min(first + kMateBlock, end); ++i) {
          const size_t n = i * images.size() + k;
          all[n] = times(sums.factor[i - first], factors_[n]);
        }
      }
    }
  });
  return all;
}

double MovingModel::translation_llg(std::span<const Phasor> terms, const Vec3& position) const {
  return ordered_sum(sigma_a2_.size(), 1024, 0.0, [&](double& llg, size_t i) {
    Phasor sum = fixed_e(i);
    for (size_t n = i * target_.operations();
         const LikelihoodTarget::Mate& mate : target_.mates(i)) {
      sum += times(terms[n++], target_.phase({mate.s}, position));
    }
    llg += target_.rows()[i].rice(std::sqrt(std::norm(sum)), sigma_a2_[i]).gain;
  });
}

// The relative phases of the terms are unknown, so the largest stands for the model and the others
// add to the variance.
double MovingModel::rotation_llg(std::span<const Phasor> terms) const {
  const size_t count = target_.operations();
  double llg = 0;
  for (size_t i = 0; i < sigma_a2_.size(); ++i) {
    const SearchReflection& row = target_.rows()[i];
    // The terms of the epsilon operations that leave a reflection unchanged add in phase.
    const auto mates = target_.mates(i);
    const auto epsilon = static_cast<float>(std::ranges::count_if(
        mates, [&](const auto& mate) { return (mate.s - row.s).length_squared() < 1e-12; }));
    float largest = std::norm(fixed_e(i)), power = largest;
    for (const Phasor& term : terms.subspan(i * count, count)) {
      power += epsilon * std::norm(term);
      largest = std::max(largest, std::norm(term));
    }
    llg += row.rice(std::sqrt(largest), sigma_a2_[i] - (power - largest)).gain;
  }
  return llg;
}

std::vector<double> MovingModel::rotation_weights() const {
  std::vector<double> weights(sigma_a2_.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const double before = fixed_.sigma_a2[i];
    weights[i] =
        target_.rows()[i].rice(std::abs(fixed_e(i)), before).by_variance * (sigma_a2_[i] - before);
  }
  return weights;
}

}  // namespace harker
