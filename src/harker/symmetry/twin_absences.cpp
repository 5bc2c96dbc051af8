#include "harker/symmetry/twin_absences.h"

#include <algorithm>
#include <map>

namespace harker {

std::vector<SpaceGroup> twins_by_absences(const LaueGroup& laue, const Cell& reduced,
                                          const AbsenceEvidence& evidence, bool is_laue_sure) {
  // In log-likelihood: the gain of a whole zone of absences, which no axis or chance gives, or less
  // if the intensities leave the Laue group in doubt too; and how far behind the best a group may
  // be.
  const double zone_gain = is_laue_sure ? 40 : 10;
  constexpr double kBehind = 5;
  double untwinned = 0;
  for (const Setting& setting : settings_of(laue, reduced)) {
    untwinned = std::max(untwinned, evidence.score(setting));
  }
  std::multimap<double, SpaceGroup, std::greater<>> twins;
  for (const LaueGroup& subgroup : laue.subgroups()) {
    if (subgroup == laue || 3 * subgroup.order() < laue.order()) continue;
    for (const Setting& setting : settings_of(subgroup, reduced)) {
      const double score = evidence.score(setting, laue.rotations());
      if (score > untwinned + zone_gain) twins.emplace(score, setting.group);
    }
  }
  std::vector<SpaceGroup> groups;
  for (const auto& [score, group] : twins) {
    if (score > twins.begin()->first - kBehind && std::ranges::count(groups, group) == 0) {
      groups.push_back(group);
    }
  }
  return groups;
}

}  // namespace harker
