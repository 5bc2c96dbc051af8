#include "harker/mr/target.h"

namespace harker {

UnitCircle::UnitCircle() {
  for (int i = 0; i < kSteps; ++i) points_[i] = std::polar(1.0, 2 * kPi * i / kSteps);
}

Target::Target(const SearchData& data, const SpaceGroup& group, double d_min)
    : crystal_(data.crystal.cell(), group),
      rows_(data.rows.begin(),
            std::ranges::upper_bound(data.rows, (1 + 1e-9) / square(d_min), {}, &SearchRow::s2)),
      d_min_(d_min) {
  mates_.reserve(rows_.size() * operations());
  for (const SearchRow& row : rows_) {
    for (const Operation& op : crystal_.operations()) {
      mates_.push_back({op.turn.transposed() * row.s, row.s.dot(op.shift)});
    }
  }
}

Background Target::background_of(std::span<const Part> parts) const {
  Background background{std::vector<Phasor>(rows_.size()), std::vector<double>(rows_.size())};
  for (const Part& part : parts) {
    const MolecularTransform& transform = part.component->transform();
    const Mat3 back = part.pose.turn.transposed();
    parallel_blocks(rows_.size(), 1024, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        Phasor sum;
        for (const Mate& mate : mates(i)) {
          sum += times(transform.at(back * mate.s), phase(mate, part.pose.shift));
        }
        const double sigma_a = rows_[i].damping * part.quality.at(rows_[i].s2);
        background.factors[i] +=
            sum * static_cast<float>(sigma_a * rows_[i].scale * transform.normaliser(rows_[i].s2));
        background.explained[i] += square(sigma_a);
      }
    });
  }
  return background;
}

double Target::gain_of(const Background& background) const {
  double gain = 0;
  for (size_t i = 0; i < rows_.size(); ++i) {
    gain +=
        rows_[i].rice(std::sqrt(std::norm(background.factors[i])), background.explained[i]).gain;
  }
  return gain;
}

Sought::Sought(const Target& target, const Background& background, const Part& part,
               std::vector<Vec3> offsets)
    : target_(target),
      background_(background),
      part_(part),
      offsets_(std::move(offsets)),
      explained_(background.explained) {
  for (size_t i = 0; i < explained_.size(); ++i) {
    const SearchRow& row = target.rows()[i];
    const double sigma_a = row.damping * part.quality.at(row.s2);
    explained_[i] += static_cast<double>(offsets_.size()) * square(sigma_a);
    const auto scale =
        static_cast<float>(sigma_a * row.scale * component().transform().normaliser(row.s2));
    for (const Target::Mate& mate : target.mates(i)) {
      Phasor sum;
      for (const Vec3& offset : offsets_) sum += target.phase(mate, offset);
      factors_.push_back(sum * scale);
    }
  }
}

std::vector<Part> Sought::parts_at(const Operation& pose) const {
  std::vector<Part> parts;
  parts.reserve(offsets_.size());
  for (const Vec3& offset : offsets_) {
    parts.push_back({part_.component, {pose.turn, pose.shift + offset}, part_.quality});
  }
  return parts;
}

std::vector<Phasor> Sought::terms(const Mat3& turn) const {
  const MolecularTransform& transform = component().transform();
  const Mat3 back = turn.transposed();
  std::vector<Phasor> all(factors_.size());
  const Target::Mate* const mates = target_.mates(0).data();
  std::array<MolecularTransform::Place, 64> places{};
  for (size_t first = 0; first < all.size(); first += places.size()) {
    const size_t count = std::min(places.size(), all.size() - first);
    for (size_t n = 0; n < count; ++n) places[n] = transform.locate(back * mates[first + n].s);
    for (size_t n = 0; n < count; ++n) {
      all[first + n] = times(transform.at(places[n]), factors_[first + n]);
    }
  }
  return all;
}

double Sought::gain_at(std::span<const Phasor> terms, const Vec3& place) const {
  double gain = 0;
  for (size_t i = 0, n = 0; i < explained_.size(); ++i) {
    Phasor sum = fixed(i);
    for (const Target::Mate& mate : target_.mates(i)) {
      sum += times(terms[n++], target_.phase({mate.s}, place));
    }
    gain += target_.rows()[i].rice(std::sqrt(std::norm(sum)), explained_[i]).gain;
  }
  return gain;
}

// The largest term stands for the model, and the others add to the variance.
double Sought::gain_anywhere(std::span<const Phasor> terms) const {
  const size_t count = target_.operations();
  double gain = 0;
  for (size_t i = 0; i < explained_.size(); ++i) {
    const SearchRow& row = target_.rows()[i];
    // Where operations leave a reflection in place, their terms add in phase.
    const auto mates = target_.mates(i);
    const auto epsilon = static_cast<float>(std::ranges::count_if(
        mates, [&](const auto& mate) { return (mate.s - row.s).length_squared() < 1e-12; }));
    float largest = std::norm(fixed(i)), power = largest;
    for (const Phasor& term : terms.subspan(i * count, count)) {
      power += epsilon * std::norm(term);
      largest = std::max(largest, std::norm(term));
    }
    gain += row.rice(std::sqrt(largest), explained_[i] - (power - largest)).gain;
  }
  return gain;
}

std::vector<double> Sought::rotation_weights() const {
  std::vector<double> weights(explained_.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const double before = background_.explained[i];
    weights[i] =
        target_.rows()[i].rice(std::abs(fixed(i)), before).by_variance * (explained_[i] - before);
  }
  return weights;
}

}  // namespace harker
