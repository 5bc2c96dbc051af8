#include "harker/model/curvature.h"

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
  std::array<double, kShells> by_shell{};
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].is_free) continue;
    by_shell[std::min(static_cast<size_t>(rows[i].s2 / width), kShells - 1)] +=
        copies * rows[i].epsilon * information(i);
  }
  std::map<int, std::array<double, kShells>> by_element;
  std::vector<Curvature> curvatures(atoms.size());
  for (size_t a = 0; a < atoms.size(); ++a) {
    const auto [entry, is_new] = by_element.try_emplace(atoms[a].element, by_shell);
    for (size_t n = 0; is_new && n < kShells; ++n) {
      entry->second[n] *= square(form_factor(atoms[a].element, probe).at(middle(n)));
    }
    const double fall = std::exp(-atoms[a].b_iso * width / 2);
    double weight = square(atoms[a].occupancy) * std::sqrt(fall);
    for (size_t n = 0; n < kShells; ++n, weight *= fall) {
      curvatures[a].position += entry->second[n] * weight * 4 * kPi * kPi * middle(n) / 3;
      curvatures[a].b_iso += entry->second[n] * weight * square(middle(n) / 4);
      curvatures[a].b_and_occupancy -= entry->second[n] * weight * middle(n) / 4;
      curvatures[a].log_occupancy += entry->second[n] * weight;
    }
  }
  return curvatures;
}

}  // namespace harker
