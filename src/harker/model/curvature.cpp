#include "harker/model/curvature.h"

#include "harker/core/parallel.h"

namespace harker {

std::vector<Curvature> atom_curvatures(std::span<const Atom> atoms, const Observed& observed,
                                       Probe probe,
                                       const std::function<double(size_t)>& information) {
  constexpr size_t kShells = 16;
  const auto& rows = observed.rows;
  const double width = rows.back().s2 / kShells;
  const auto middle = [&](size_t n) { return (static_cast<double>(n) + 0.5) * width; };
  // Symmetry copies of an atom add with unrelated phases, and only the component along F_model
  // changes the amplitude.
  const double copies = static_cast<double>(observed.crystal.operations().size()) *
                        square(observed.crystal.centring());
  std::vector<double> informations(rows.size());
  parallel_each(rows.size(), 512, [&](size_t i) {
    if (!rows[i].is_free) informations[i] = copies * rows[i].epsilon * information(i);
  });
  std::array<double, kShells> by_shell{};
  for (size_t i = 0; i < rows.size(); ++i) {
    by_shell[std::min(static_cast<size_t>(rows[i].s2 / width), kShells - 1)] += informations[i];
  }
  std::map<int, std::array<double, kShells>> by_element;
  for (const Atom& atom : atoms) {
    const auto [entry, is_new] = by_element.try_emplace(atom.element, by_shell);
    for (size_t n = 0; is_new && n < kShells; ++n) {
      entry->second[n] *= square(form_factor(atom.element, probe).at(middle(n)));
    }
  }
  std::vector<Curvature> curvatures(atoms.size());
  parallel_each(atoms.size(), 256, [&](size_t a) {
    const auto& own = by_element.at(atoms[a].element);
    const double fall = std::exp(-atoms[a].b_iso * width / 2);
    double weight = square(atoms[a].occupancy) * std::sqrt(fall);
    for (size_t n = 0; n < kShells; ++n, weight *= fall) {
      curvatures[a].position += own[n] * weight * 4 * kPi * kPi * middle(n) / 3;
      curvatures[a].b_iso += own[n] * weight * square(middle(n) / 4);
      curvatures[a].b_and_occupancy -= own[n] * weight * middle(n) / 4;
      curvatures[a].log_occupancy += own[n] * weight;
    }
  });
  return curvatures;
}

}  // namespace harker
