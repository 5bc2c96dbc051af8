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
  mates_.reserve(rows_.size() * operations());
  for (const SearchReflection& row : rows_) {
    for (const Operation& op : crystal_.operations()) {
      mates_.push_back({op.rotation.transposed() * row.s, row.s.dot(op.translation)});
    }
  }
}

PartialStructure LikelihoodTarget::partial_structure(std::span<const ModelCopy> copies) const {
  PartialStructure fixed{std::vector<Phasor>(rows_.size()), std::vector<double>(rows_.size())};
  for (const ModelCopy& copy : copies) {
    const MolecularTransform& transform = copy.component->transform();
    const Mat3 back = copy.pose.rotation.transposed();
    parallel_each(rows_.size(), 1024, [&](size_t i) {
      Phasor sum;
      for (const Mate& mate : mates(i)) {
        sum += times(transform.at(back * mate.s), phase(mate, copy.pose.translation));
      }
      const double sigma_a = rows_[i].d_factor * copy.sigma_a.at(rows_[i].s2);
      fixed.factors[i] +=
          sum * static_cast<float>(sigma_a * rows_[i].scale * transform.normaliser(rows_[i].s2));
      fixed.sigma_a2[i] += square(sigma_a);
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
      sigma_a2_(fixed.sigma_a2) {
  for (size_t i = 0; i < sigma_a2_.size(); ++i) {
    const SearchReflection& row = target.rows()[i];
    const double sigma_a = row.d_factor * copy.sigma_a.at(row.s2);
    sigma_a2_[i] += static_cast<double>(offsets_.size()) * square(sigma_a);
    const auto scale =
        static_cast<float>(sigma_a * row.scale * component().transform().normaliser(row.s2));
    for (const LikelihoodTarget::Mate& mate : target.mates(i)) {
      Phasor sum;
      for (const Vec3& offset : offsets_) sum += target.phase(mate, offset);
      factors_.push_back(sum * scale);
    }
  }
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
  const Mat3 back = orientation.transposed();
  std::vector<Phasor> all(factors_.size());
  const LikelihoodTarget::Mate* const mates = target_.mates(0).data();
  std::array<MolecularTransform::GridCell, 64> located{};
  for (size_t first = 0; first < all.size(); first += located.size()) {
    const size_t count = std::min(located.size(), all.size() - first);
    for (size_t n = 0; n < count; ++n) located[n] = transform.locate(back * mates[first + n].s);
    for (size_t n = 0; n < count; ++n) {
      all[first + n] = times(transform.at(located[n]), factors_[first + n]);
    }
  }
  return all;
}

double MovingModel::translation_llg(std::span<const Phasor> terms, const Vec3& position) const {
  double llg = 0;
  for (size_t i = 0, n = 0; i < sigma_a2_.size(); ++i) {
    Phasor sum = fixed_e(i);
    for (const LikelihoodTarget::Mate& mate : target_.mates(i)) {
      sum += times(terms[n++], target_.phase({mate.s}, position));
    }
    llg += target_.rows()[i].rice(std::sqrt(std::norm(sum)), sigma_a2_[i]).gain;
  }
  return llg;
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
