// Reads the stills that dials.stills_process or dials.ssx_integrate has integrated.
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl_rows.h"
#include "harker/formats/integrated/listed_stills.h"

namespace harker {
namespace {

std::vector<std::vector<StillObservation>> observations_by_experiment(
    const std::filesystem::path& path, std::span<const Experiment> experiments,
    std::span<const BasisChange> changes) {
  const ReflReader table(path);
  const auto ids = table.required<int32_t>("id");
  const auto indices = table.required<Miller>("miller_index");
  const auto values = table.required<double>("intensity.sum.value");
  const auto variances = table.required<double>("intensity.sum.variance");
  const auto positions = table.optional<Triple>("xyzcal.px");
  const auto flags = table.optional<uint64_t>("flags");
  std::vector<std::string> identifiers(experiments.size());
  std::ranges::transform(experiments, identifiers.begin(), &Experiment::identifier);
  const std::map<int, size_t> by_id = experiments_by_id(table, identifiers);
  for (const auto& [id, identifier] : table.identifiers()) {
    if (identifier.empty() || by_id.contains(id)) continue;
    throw InputError(path, "it has experiments that its .expt file does not");
  }
  std::vector<std::vector<StillObservation>> all(experiments.size());
  for (size_t row = 0; row < table.rows(); ++row) {
    const uint64_t bits = flags.at(row, refl_flag::kSummed);
    if (ids.at(row) < 0 || (bits & refl_flag::kSummed) == 0 ||
        (bits & (refl_flag::kUserExcluded | refl_flag::kOverloaded)) != 0) {
      continue;
    }
    const auto named = by_id.find(ids.at(row));
    const size_t n = named != by_id.end() ? named->second : ids.at(row);
    if (n >= all.size()) throw InputError(path, "it has experiments that its .expt file does not");
    auto o = observation_of(indices.at(row), values.at(row), variances.at(row),
                            {positions.at(row)[0], positions.at(row)[1]});
    if (!o) continue;
    if (n < changes.size()) o->set_hkl(changes[n].apply(o->hkl()).value_or(Miller{}));
    all[n].push_back(*o);
  }
  return all;
}

}  // namespace

void read_dials_stills(const std::filesystem::path& expt, const std::filesystem::path& refl,
                       ListedStills& stills) {
  const std::vector<Experiment> experiments = read_expt(expt);
  auto observations = observations_by_experiment(refl, experiments, read_expt_reindexing(expt));
  std::optional<std::pair<std::string, int>> last;
  for (size_t n = 0; n < experiments.size(); ++n) {
    const Experiment& e = experiments[n];
    if (e.scan.width != 0) throw InputError(expt, "it has both stills and rotation sweeps");
    if (!e.crystal) continue;
    const std::pair image(e.images.path.string(), e.scan.frames.first);
    if (std::exchange(last, image) != image || image.first.empty()) {
      stills.frames.add(image.first, e.images.is_stack ? fmt::format("//{}", image.second - 1) : "",
                        e.images.is_stack ? image.second : ListedFrames::kFromName);
      ++stills.hits;
    }
    stills.add({.frame = stills.frames.count(),
                .basis = e.goniometer.at(e.scan.start) * e.crystal->basis,
                .observations = std::move(observations[n])},
               e.crystal->group.centring(), e.beam);
  }
}

}  // namespace harker
