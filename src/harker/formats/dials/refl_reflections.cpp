#include "harker/formats/dials/refl.h"
#include "harker/formats/dials/refl_rows.h"
#include "harker/predict/diffraction.h"

namespace harker {
namespace {

using namespace refl_flag;

struct ReflectionRow {
  const Experiment* experiment;
  const Reflection* reflection;
  int32_t sweep;
  const Partial* partial = nullptr;
  const Observation* scaled = nullptr;

  const Prediction& predicted() const { return reflection->predicted; }
  Triple calculated() const {
    const Pixels& at = partial != nullptr ? partial->position : predicted().impact.pixels;
    return {at.x, at.y, partial != nullptr ? partial->z : predicted().z};
  }
  Triple observed() const {
    const auto [x, y, z] = calculated();
    return {x + reflection->offset[0], y + reflection->offset[1], z + reflection->offset[2]};
  }
  Triple millimetres(const Triple& p) const {
    return in_millimetres(*experiment, predicted().impact.panel, {p[0], p[1]}, p[2]);
  }
  uint64_t integration_flags() const {
    return kPredicted | (reflection->summed.exists() ? kSummed : kSumFailed) |
           (reflection->profile_fitted.exists() ? kFitted : kFitFailed) |
           (reflection->failure == Failure::overloaded ? kOverloaded : 0) |
           (reflection->failure == Failure::no_background ? kBackgroundFailed : 0);
  }
  uint64_t scaling_flags() const {
    if (scaled == nullptr) return kExcludedFromScaling;
    return scaled->is_outlier ? kScalingOutlier : kScaled;
  }
};

std::vector<ReflectionRow> rows_of(const std::vector<Sweep>& sweeps) {
  std::vector<ReflectionRow> rows;
  for (int32_t n = 0; n < std::ssize(sweeps); ++n) {
    for (const Reflection& reflection : sweeps[n].reflections) {
      rows.push_back({&sweeps[n].experiment, &reflection, n});
    }
  }
  return rows;
}

ReflWriter prediction_table(const std::vector<Sweep>& sweeps,
                            const std::vector<ReflectionRow>& rows) {
  ReflWriter table(rows.size(), identifiers_of(sweeps));
  for (const char* name : {"id", "imageset_id"}) {
    table.add<int32_t>(name, [&](size_t i) { return rows[i].sweep; });
  }
  table.add<uint64_t>("flags", [](size_t) { return kPredicted; });
  table.add<uint64_t>("panel", [&](size_t i) { return rows[i].predicted().impact.panel; });
  table.add<Miller>("miller_index", [&](size_t i) { return rows[i].predicted().hkl; });
  table.add<uint8_t>("entering", [&](size_t i) { return rows[i].predicted().entering; });
  table.add<Triple>("s1", [&](size_t i) { return triple(rows[i].predicted().s1); });
  table.add<Triple>("xyzcal.px", [&](size_t i) { return rows[i].calculated(); });
  table.add<Triple>("xyzcal.mm",
                    [&](size_t i) { return rows[i].millimetres(rows[i].calculated()); });
  table.add<double>("partiality", [&](size_t i) {
    return rows[i].partial != nullptr ? rows[i].partial->partiality
                                      : rows[i].reflection->partiality;
  });
  for (const auto& [name, member] : {std::pair{"d", &Prediction::d},
                                     {"zeta", &Prediction::zeta},
                                     {"lp", &Prediction::lp},
                                     {"qe", &Prediction::efficiency},
                                     {"air_transmission", &Prediction::transmission}}) {
    table.add<double>(name,
                      [&rows, field = member](size_t i) { return rows[i].predicted().*field; });
  }
  return table;
}

void add_scaling_columns(const std::vector<ReflectionRow>& rows, ReflWriter& table) {
  const auto add = [&](const char* name, double if_unscaled, double (*value)(const Observation&)) {
    table.add<double>(name, [&rows, if_unscaled, value](size_t i) {
      return rows[i].scaled != nullptr ? value(*rows[i].scaled) : if_unscaled;
    });
  };
  add("intensity.scale.value", 0, [](const Observation& o) -> double { return o.raw.value; });
  add("intensity.scale.variance", 0,
      [](const Observation& o) -> double { return o.variance * square(o.scale); });
  add("inverse_scale_factor", 1, [](const Observation& o) -> double { return o.scale; });
  add("inverse_scale_factor_variance", 0, [](const Observation&) { return 0.0; });
  table.add<uint64_t>(
      "flags", [&](size_t i) { return rows[i].integration_flags() | rows[i].scaling_flags(); });
}

struct EstimateColumns {
  EstimateColumns(const ReflReader& table, const std::string& kind)
      : values(table.optional<double>("intensity." + kind + ".value")),
        variances(table.optional<double>("intensity." + kind + ".variance")) {}

  // DIALS gives a reflection without a single count a variance of 0, which is read as 1.
  Estimate at(size_t row) const {
    const double variance = variances.at(row, -1);
    return {static_cast<float>(values.at(row)), static_cast<float>(variance == 0 ? 1 : variance)};
  }

  ReflColumn<double> values, variances;
};

}  // namespace

void read_integrated(const std::filesystem::path& path, std::span<Sweep> sweeps) {
  const ReflReader table(path);
  const RowOwners owners(table, sweeps);
  const auto indices = table.required<Miller>("miller_index");
  const auto flags = table.required<uint64_t>("flags");
  const auto positions = table.required<Triple>("xyzcal.px");
  const auto partialities = table.required<double>("partiality");
  const auto lp = table.required<double>("lp");
  const EstimateColumns summed(table, "sum"), fitted(table, "prf");
  if (!summed.values && !fitted.values) table.required<double>("intensity.sum.value");
  const auto efficiencies = table.optional<double>(table.optional<double>("qe") ? "qe" : "dqe");
  const auto transmissions = table.optional<double>("air_transmission");
  const auto fluxes = table.optional<double>("relative_flux");
  const auto observed = table.optional<Triple>("xyzobs.px.value");
  const auto boxes = table.optional<Bounds>("bbox");
  const auto backgrounds = table.optional<double>("background.mean");
  const auto background_pixels = table.optional<int32_t>("num_pixels.background_used");
  const auto foreground_pixels = table.optional<int32_t>("num_pixels.foreground");

  std::vector<std::vector<size_t>> rows_of_sweep(sweeps.size());
  for (size_t row = 0; row < table.rows(); ++row) {
    const uint64_t bits = flags.at(row);
    if ((bits & (kSummed | kFitted)) == 0 || (bits & (kUserExcluded | kOverloaded)) != 0 ||
        indices.at(row).is_origin()) {
      continue;
    }
    rows_of_sweep[&owners.sweep(row) - sweeps.data()].push_back(row);
  }
  const auto reflection_at = [&](size_t row, const Experiment& experiment) {
    const uint64_t bits = flags.at(row);
    const Triple position = owners.checked(positions.at(row), row);
    Reflection r{.box = box_of(boxes.at(row)),
                 .summed = (bits & kSummed) != 0 ? summed.at(row) : Estimate(),
                 .profile_fitted = (bits & kFitted) != 0 ? fitted.at(row) : Estimate(),
                 .partiality = static_cast<float>(partialities.at(row)),
                 .measured_fraction = 1,
                 .background = static_cast<float>(backgrounds.at(row)),
                 .background_pixels = background_pixels.at(row),
                 .foreground_pixels = foreground_pixels.at(row),
                 .flux = static_cast<float>(fluxes.at(row) > 0 ? fluxes.at(row) : 1)};
    for (int k = 0; k < 3; ++k) {
      r.offset[k] = static_cast<float>(observed.at(row, position)[k] - position[k]);
    }
    Prediction& p = r.predicted;
    p.hkl = owners.checked(indices.at(row), row);
    p.impact = {owners.panel(row), {position[0], position[1]}};
    const Panel& panel = experiment.detector.panels[p.impact.panel];
    p.impact.millimetres = panel.to_millimetres(p.impact.pixels);
    p.z = position[2];
    p.s1 = panel.position(p.impact.millimetres).unit() / experiment.beam.wavelength;
    p.zeta = static_cast<float>(zeta_of(p.s1, experiment.goniometer.axis, experiment.beam.s0()));
    p.entering = p.zeta < 0;
    p.d = static_cast<float>(1 / (experiment.indexed_crystal().basis * p.hkl.real()).length());
    p.frames = {r.box.z0 + 1, r.box.z1};
    p.lp = static_cast<float>(lp.at(row));
    p.efficiency = static_cast<float>(efficiencies.at(row) > 0 ? efficiencies.at(row) : 1);
    p.transmission = static_cast<float>(transmissions.at(row, 1));
    return r;
  };
  parallel_for(sweeps.size(), [&](size_t n) {
    std::vector<Reflection>& all = sweeps[n].reflections;
    all.reserve(all.size() + rows_of_sweep[n].size());
    for (const size_t row : rows_of_sweep[n]) {
      all.push_back(reflection_at(row, sweeps[n].experiment));
    }
  });
}

void write_predictions(const std::filesystem::path& path, const std::vector<Sweep>& sweeps) {
  const std::vector<ReflectionRow> rows = rows_of(sweeps);
  prediction_table(sweeps, rows).write(path);
}

void write_partials(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                    const std::vector<std::vector<Partial>>& partials) {
  std::vector<ReflectionRow> rows;
  std::vector<uint64_t> whole_reflections;
  uint64_t earlier = 0;
  for (int32_t n = 0; n < std::ssize(sweeps); ++n) {
    for (const Partial& partial : partials[n]) {
      rows.push_back(
          {&sweeps[n].experiment, &sweeps[n].reflections[partial.reflection], n, &partial});
      whole_reflections.push_back(earlier + partial.reflection);
    }
    earlier += sweeps[n].reflections.size();
  }
  ReflWriter table = prediction_table(sweeps, rows);
  table.add<int32_t>("frame", [&](size_t i) { return rows[i].partial->frame; });
  table.add<uint64_t>("partial_id", [&](size_t i) { return whole_reflections[i]; });
  table.write(path);
}

void write_integrated(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                      const ScaleResult* scaled) {
  std::vector<ReflectionRow> rows = rows_of(sweeps);
  ReflWriter table = prediction_table(sweeps, rows);
  const auto r = [&](size_t i) -> const Reflection& { return *rows[i].reflection; };
  table.add<uint64_t>("flags", [&](size_t i) { return rows[i].integration_flags(); });
  table.add<uint64_t>("partial_id", [](size_t i) { return i; });
  table.add<Bounds>("bbox", [&](size_t i) { return bounds_of(r(i).box); });
  table.add<double>("intensity.sum.value", [&](size_t i) { return r(i).summed.value; });
  table.add<double>("intensity.sum.variance", [&](size_t i) { return r(i).summed.variance; });
  table.add<double>("intensity.prf.value", [&](size_t i) { return r(i).profile_fitted.value; });
  table.add<double>("intensity.prf.variance",
                    [&](size_t i) { return r(i).profile_fitted.variance; });
  table.add<double>("measured_share", [&](size_t i) { return r(i).measured_fraction; });
  table.add<double>("relative_flux", [&](size_t i) { return r(i).flux; });
  table.add<double>("background.mean", [&](size_t i) { return r(i).background; });
  const auto background_under_peak = [&](size_t i) {
    return 1.0 * r(i).background * r(i).foreground_pixels;
  };
  table.add<double>("background.sum.value", background_under_peak);
  table.add<double>("background.sum.variance", [&](size_t i) {
    return background_under_peak(i) *
           (1 + r(i).foreground_pixels / std::max(1.0 * r(i).background_pixels, 1.0));
  });
  table.add<int32_t>("num_pixels.foreground", [&](size_t i) { return r(i).foreground_pixels; });
  for (const char* name : {"num_pixels.background", "num_pixels.background_used"}) {
    table.add<int32_t>(name, [&](size_t i) { return r(i).background_pixels; });
  }
  table.add<int32_t>("num_pixels.valid",
                     [&](size_t i) { return r(i).foreground_pixels + r(i).background_pixels; });
  table.add<Triple>("xyzobs.px.value", [&](size_t i) { return rows[i].observed(); });
  table.add<Triple>("xyzobs.mm.value",
                    [&](size_t i) { return rows[i].millimetres(rows[i].observed()); });
  // The centroids' counting errors are not computed: 1/12 is the variance of a uniform distribution
  // over one pixel or frame.
  table.add<Triple>("xyzobs.px.variance",
                    [](size_t) { return Triple{1.0 / 12, 1.0 / 12, 1.0 / 12}; });
  table.add<Triple>("xyzobs.mm.variance", [&](size_t i) {
    const Experiment& experiment = *rows[i].experiment;
    const Millimetres& size =
        experiment.detector.panels[rows[i].predicted().impact.panel].pixel_size;
    return Triple{square(size.x) / 12, square(size.y) / 12, square(experiment.scan.width) / 12};
  });
  if (scaled != nullptr) {
    std::vector<size_t> first_row{0};
    for (const Sweep& sweep : sweeps) {
      first_row.push_back(first_row.back() + sweep.reflections.size());
    }
    for (const Observation& o : scaled->equivalents.observations()) {
      rows[first_row[o.sweep] + o.row].scaled = &o;
    }
    add_scaling_columns(rows, table);
  }
  table.write(path);
}

}  // namespace harker
