#include "harker/mr/likelihood.h"

namespace harker {

LikelihoodTarget::LikelihoodTarget(const SearchData& data, const SpaceGroup& group, double d_min)
    : crystal_(data.crystal.cell(), group),
      rows_(data.rows.begin(), std::ranges::upper_bound(data.rows, (1 + 1e-9) / square(d_min), {},
                                                        &SearchReflection::s2)),
      d_min_(d_min) {
  mates_ = unset_vector<Vec3>(rows_.size() * operations());
  blocks_.resize((rows_.size() + kMateBlock - 1) / kMateBlock);
  observed_.resize(blocks_.size());
  parallel_each(rows_.size(), 4 * kMateBlock, [&](size_t i) {
    const Vec3& s = rows_[i].s;
    for (int axis = 0; axis < 3; ++axis) {
      blocks_[i / kMateBlock][axis][i % kMateBlock] = static_cast<float>(s[axis]);
    }
    observed_[i / kMateBlock].e_eff[i % kMateBlock] = static_cast<float>(rows_[i].e_eff);
    observed_[i / kMateBlock].weight[i % kMateBlock] = rows_[i].is_centric ? 0.5F : 1;
    for (size_t n = i * operations(); const Operation& op : crystal_.operations()) {
      mates_[n++] = op.rotation.transposed() * s;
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
  PartialStructure fixed{std::vector<PhasorColumn>(blocks_.size()),
                         std::vector<double>(rows_.size())};
  for (const ModelCopy& copy : copies) {
    const MolecularTransform& transform = copy.component->transform();
    const std::vector<MoleculeImage> images = images_of(copy.pose);
    parallel_blocks(rows_.size(), kMateBlock, [&](size_t begin, size_t end) {
      MateSums sums;
      sum_mates(transform, images, blocks_[begin / kMateBlock], sums);
      for (size_t i = begin; i < end; ++i) {
        const double sigma_a = rows_[i].d_factor * copy.sigma_a.at(rows_[i].s2);
        const auto scale =
            static_cast<float>(sigma_a * rows_[i].scale * transform.normaliser(rows_[i].s2));
        fixed.factors[i / kMateBlock].set(i - begin,
                                          fixed.factor(i) + sums.factor[i - begin] * scale);
        fixed.sigma_a2[i] += square(sigma_a);
      }
    });
  }
  return fixed;
}

double LikelihoodTarget::llg_of(const PartialStructure& fixed) const {
  double llg = 0;
  for (size_t i = 0; i < rows_.size(); ++i) {
    llg += rows_[i].rice(std::sqrt(std::norm(fixed.factor(i))), fixed.sigma_a2[i]).gain;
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
      variances_(target.blocks().size()),
      factors_(target.blocks().size() * target.operations()) {
  parallel_each(variances_.size(), 4, [&](size_t block) {
    const size_t first = block * kMateBlock;
    PhasorColumn scales{};
    variances_[block].fill(1);
    for (size_t i = first; i < std::min(first + kMateBlock, sigma_a2_.size()); ++i) {
      const SearchReflection& row = target.rows()[i];
      const double sigma_a = row.d_factor * copy.sigma_a.at(row.s2);
      sigma_a2_[i] += static_cast<double>(offsets_.size()) * square(sigma_a);
      variances_[block][i - first] = static_cast<float>(SearchReflection::variance(sigma_a2_[i]));
      scales.real[i - first] =
          static_cast<float>(sigma_a * row.scale * component().transform().normaliser(row.s2));
    }
    for (size_t n = block * target.operations();
         const Operation& op : target.crystal().operations()) {
      for (const Vec3& offset : offsets_) {
        const Vec3 position = op * offset;
        add_shifted({&scales, 1}, {&position, 1}, target.blocks()[block], factors_[n]);
      }
      ++n;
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

MovingModel::Terms MovingModel::terms(const Mat3& orientation) const {
  const MolecularTransform& transform = component().transform();
  std::vector<MoleculeImage> images = target_.images_of({orientation, {}});
  // factors_ has the phase shifts.
  for (MoleculeImage& image : images) image.position = {};
  Terms all(factors_.size());
  parallel_each(variances_.size(), 8, [&](size_t block) {
    MateSums sums;
    for (size_t k = 0; k < images.size(); ++k) {
      sum_mates(transform, {&images[k], 1}, target_.blocks()[block], sums);
      const size_t column = block * images.size() + k;
      for (size_t n = 0; n < kMateBlock; ++n) {
        all[column].set(n, times(sums.factor[n], factors_[column][n]));
      }
    }
  });
  return all;
}

double MovingModel::translation_llg(const Terms& terms, const Vec3& position) const {
  std::vector<Vec3> positions;
  for (const Operation& op : target_.crystal().operations()) {
    positions.push_back(op.rotation * position);
  }
  return ordered_sum(variances_.size(), 32, 0.0, [&](double& llg, size_t block) {
    PhasorColumn sums = fixed_.factors[block];
    add_shifted({&terms[block * positions.size()], positions.size()}, positions,
                target_.blocks()[block], sums);
    llg += BlockRice(target_.observed(block), sums, variances_[block]).gain;
  });
}

BlockColumn MovingModel::translation_weights(const Terms& terms, size_t block) const {
  PhasorColumn mean{};
  const auto add = [&](const PhasorColumn& column) {
    for (size_t n = 0; n < kMateBlock; ++n) {
      mean.real[n] += square(column.real[n]) + square(column.imaginary[n]);
    }
  };
  add(fixed_.factors[block]);
  for (size_t k = 0; k < target_.operations(); ++k) add(terms[block * target_.operations() + k]);
  for (float& power : mean.real) power = std::sqrt(power);
  return BlockRice(target_.observed(block), mean, variances_[block]).by_calculated;
}

// The relative phases of the terms are unknown, so the largest stands for the model and the others
// add to the variance.
double MovingModel::rotation_llg(const Terms& terms) const {
  const size_t count = target_.operations();
  double llg = 0;
  for (size_t i = 0; i < sigma_a2_.size(); ++i) {
    const SearchReflection& row = target_.rows()[i];
    // The terms of the epsilon operations that leave a reflection unchanged add in phase.
    const auto mates = target_.mates(i);
    const auto epsilon = static_cast<float>(std::ranges::count_if(
        mates, [&](const Vec3& mate) { return (mate - row.s).length_squared() < 1e-12; }));
    float largest = std::norm(fixed_e(i)), power = largest;
    for (size_t k = 0; k < count; ++k) {
      const Phasor term = terms[i / kMateBlock * count + k][i % kMateBlock];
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
