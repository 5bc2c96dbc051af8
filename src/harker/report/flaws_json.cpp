#include "harker/report/flaws_json.h"

#include "harker/index/lattice_relation.h"

namespace harker {
namespace {

constexpr int kMaxMovementPoints = 200;

ReportJson movement_json(const Experiment& experiment) {
  const std::vector<ReciprocalBasis>& points = experiment.indexed_crystal().scan_points;
  const FrameRange& frames = experiment.scan.frames;
  ReportJson all = ReportJson::array();
  for (int i = 0; i < std::ssize(points); i += frames.count() / kMaxMovementPoints + 1) {
    const Vec3 position =
        experiment.crystal_positions.empty() ? Vec3() : experiment.crystal_positions[i];
    all.push_back(
        {{"frame", frames.first + i - 0.5},
         {"rotation", vector_json(small_rotation_of(points[i] * points[0].inverse()) * degrees(1))},
         {"position", vector_json(position)}});
  }
  return all;
}

}  // namespace

ReportJson flaws_json(const Experiment& experiment) {
  ReportJson json{{"movement", movement_json(experiment)},
                  {"slips", list_of(experiment.slips,
                                    [](const Slip& slip) {
                                      return ReportJson{{"frame", slip.frame},
                                                        {"angle", degrees(slip.rotation.length())}};
                                    })},
                  {"domains", list_of(experiment.indexed_crystal().domains,
                                      [](const Domain& domain) {
                                        return ReportJson{
                                            {"fraction", domain.fraction},
                                            {"angle", degrees(domain.rotation.length())}};
                                      })},
                  {"module_shifts", ReportJson::array()},
                  {"twin_laws", ReportJson::array()}};
  for (const Panel& panel : experiment.detector.panels) {
    for (const Module& module : panel.modules) {
      json["module_shifts"].push_back({module.shift.x, module.shift.y});
    }
  }
  for (int n = 1; n <= std::ssize(experiment.other_lattices); ++n) {
    const auto law = find_twin_law(experiment.indexed_crystal(), experiment.lattice(n));
    if (!law) continue;
    json["twin_laws"].push_back(
        {{"lattice", n},
         {"axis", {law->axis.h, law->axis.k, law->axis.l}},
         {"reciprocal", law->is_reciprocal},
         {"matrix", list_of(law->matrix.rows, [](const FractionalIndex& row) {
            return ReportJson{row.x, row.y, row.z};
          })}});
  }
  return json;
}

}  // namespace harker
