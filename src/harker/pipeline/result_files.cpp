#include "harker/pipeline/result_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/crystfel/stream.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl.h"
#include "harker/formats/models/ccp4_map.h"
#include "harker/formats/models/coot_script.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/models/refinement_record.h"
#include "harker/formats/models/small_molecule_files.h"
#include "harker/formats/reflections/writers.h"

namespace harker {
namespace {

using Path = const std::filesystem::path&;

// gemmi holds a whole MTZ in memory, and counts its numbers in 31 bits.
constexpr size_t kMaxUnmergedRows = 100'000'000;

std::vector<OutputFile> unmerged_files(const ScaledSweeps& scaled, double d_min,
                                       const OutputFolder& folder) {
  const std::vector<Sweep>& sweeps = scaled.dataset.sweeps;
  const ScaleResult& scales = *scaled.scales;
  // The folder may be that of a run of XDS, whose own result must stay.
  const std::string xds = "XDS_ASCII.HKL";
  return {{folder.beside_inputs("unmerged.mtz"),
           [&, d_min](Path path) { write_unmerged_mtz(path, sweeps, scales, d_min); }},
          {folder.beside_inputs("unmerged.hkl"),
           [&, d_min](Path path) { write_shelx_hkl(path, scales, d_min); }},
          {is_foreign_xds_ascii(folder / xds) ? "harker_" + xds : folder.beside_inputs(xds),
           [&, d_min](Path path) { write_xds_ascii(path, sweeps, scales, d_min); }}};
}

// SHELXL refines a small molecule's twin against the components' own intensities.
void add_twin_file(const ScaledSweeps& scaled, const MergedIntensities& merged,
                   const OutputFolder& folder, Log& log, std::vector<OutputFile>& files) {
  const std::vector<Sweep>& sweeps = scaled.dataset.sweeps;
  if (UnitCell(merged.data.cell, merged.data.group).asymmetric_volume() > kMacromolecule) return;
  const auto twin = find_twin_components(sweeps, *scaled.scales);
  if (!twin) return;
  const std::string name = folder.beside_inputs("twin.hkl");
  log.note(fmt::format("{} has the {} lattices as HKLF 5; start from BASF {:.2f}.", name,
                       twin->fractions.size(),
                       fmt::join(std::span(twin->fractions).subspan(1), " ")));
  files.push_back({name, [&, components = *twin](Path path) {
                     write_shelx_hklf5(path, sweeps, *scaled.scales, components,
                                       merged.statistics.limit.d_min);
                   }});
}

std::vector<OutputFile> unmerged_files(const ProcessedStills& stills,
                                       std::span<const ScaledPartial> partials,
                                       const MergedIntensities& merged, Log& log) {
  const OutputFile shelx{"unmerged.hkl", [&](Path path) { write_shelx_hkl(path, merged.data); }};
  if (partials.size() > kMaxUnmergedRows) {
    log.note("There are too many observations for an unmerged.mtz; --stream writes them all.");
    return {shelx};
  }
  const auto write_mtz = [&, partials](Path path) {
    write_partials_mtz(path, stills.sets, stills.integrated.crystals, partials, merged.uniques,
                       merged.statistics.limit.d_min);
  };
  return {shelx, {"unmerged.mtz", write_mtz}};
}

void write_stream_and_geometry(OutputFolder& folder, const ProcessedStills& stills,
                               const MergedData& merged, Context& context) {
  if (!stills.sets.front().experiment.has_geometry) return;
  const CrystfelGeom* const geom = stills.prior.crystfel_geom();
  if (!stills.integrated.hits.empty()) {
    const auto write = [&](Path path) {
      write_stream(path, stills.sets, stills.integrated, merged.group, merged.cell, geom);
    };
    folder.write({{"indexed.stream", write}}, context);
  }
  // The geometry that an earlier job refined may be this job's input, and then stays as it is.
  const char* const name = geom != nullptr ? "geometry.geom" : "geometry.expt";
  if (folder.is_input(name)) return;
  Experiment refined = stills.sets.front().experiment;
  refined.scan = {{1, 1}};
  const auto write = [&](Path path) {
    geom != nullptr ? write_whole(path, geom_text(refined, geom)) : write_expt(path, {&refined});
  };
  folder.write({{name, write}}, context);
}

// What a model's files say beside its atoms.
struct ModelHeader {
  std::string cif;
  std::vector<std::string> remarks;
};

ModelHeader header_of(const Structure& structure, const MergingStatistics* merging) {
  const auto& report = structure.model;
  if (!report || !report->finishing || !report->refined) return {};
  const RefinementRecord record{structure.maps->model, *report->refined, *report->finishing,
                                structure.maps->probe};
  return {record.cif() + (merging != nullptr ? merging_cif(*merging, "model") : ""),
          record.remarks()};
}

// What these take must outlive the writers.
void add_model_files(const std::string& name, const Model& model, const ModelHeader& header,
                     std::vector<OutputFile>& files) {
  files.push_back(
      {name + ".cif", [&, header](Path path) { write_mmcif(path, model, header.cif); }});
  files.push_back(
      {name + ".pdb", [&, header](Path path) { write_pdb(path, model, header.remarks); }});
}

void add_map_files(const std::string& prefix, const Structure& structure, const Maps& maps,
                   const char* difference_name, std::span<const Blob> blobs,
                   std::vector<OutputFile>& files) {
  const Observed& observed = structure.maps->observed;
  const Model& model = structure.maps->model;
  const auto map_writer = [&](const Grid3& grid) {
    return [&](Path path) {
      write_ccp4_map(path, observed.crystal.cell(), grid.layout().size, grid.values(),
                     observed.crystal.group());
    };
  };
  files.insert(
      files.end(),
      {{prefix + "maps.mtz",
        [&](Path path) { write_maps_mtz(path, structure.merged, observed, maps.coefficients); }},
       {prefix + "2fofc.ccp4", map_writer(maps.best)},
       {prefix + difference_name, map_writer(maps.difference)},
       {prefix + "open_in_coot.py",
        [&, blobs](Path path) { write_whole(path, coot_script(blobs, model)); }}});
}

// The parts and the data must outlive the writers.
std::vector<OutputFile> merged_files(const std::string& prefix, const MergedData& d,
                                     const MergingStatistics& statistics,
                                     std::span<const MergedData* const> parts = {}) {
  return {{prefix + "merged.mtz",
           [&, parts](Path path) {
             write_merged_mtz(path, d.group, d.cell, d.wavelength, d.reflections, parts);
           }},
          {prefix + "merged.cif", [&](Path path) { write_merged_cif(path, d, statistics); }}};
}

}  // namespace

void write_step_files(OutputFolder& folder, const std::vector<Sweep>& sweeps,
                      const std::string& expt_name, const std::string& refl_name, ReflRows rows,
                      Context& context) {
  if (sweeps.empty()) return;
  if (rows != ReflRows::none) {
    const auto write = [&](Path path) {
      rows == ReflRows::spots ? write_spots(path, sweeps) : write_integrated(path, sweeps);
    };
    folder.write({{refl_name + ".refl", write}}, context);
  }
  std::vector<const Experiment*> experiments;
  experiments.reserve(sweeps.size());
  for (const Sweep& sweep : sweeps) experiments.push_back(&sweep.experiment);
  folder.write({{expt_name + ".expt", [&](Path path) { write_expt(path, experiments); }}}, context);
}

void write_predicted(OutputFolder& folder, const PredictedSweeps& predicted, Context& context) {
  const std::vector<Sweep>& sweeps = predicted.dataset.sweeps;
  if (sweeps.empty()) return;
  folder.write({{"predicted.refl", [&](Path path) { write_predictions(path, sweeps); }}}, context);
  if (predicted.partials.empty()) return;
  folder.write(
      {{"partials.refl", [&](Path path) { write_partials(path, sweeps, predicted.partials); }}},
      context);
}

void write_intensities(OutputFolder& folder, const ReducedData& data, Context& context,
                       const std::vector<OutputFile>& more) {
  const MergedIntensities& merged = *data.merged;
  std::vector<const MergedData*> wavelengths(data.wavelengths.size());
  std::ranges::transform(data.wavelengths, wavelengths.begin(),
                         [](const MergedPart& part) { return &part.data; });
  std::vector<OutputFile> files =
      merged_files("", merged.data, merged.statistics.statistics, wavelengths);
  for (const MergedPart& part : data.conditions) {
    std::ranges::move(merged_files(part.report.folder() + "/", part.data, part.statistics),
                      std::back_inserter(files));
  }
  const ScaledStills* const stills = data.stills();
  std::ranges::move(stills != nullptr
                        ? unmerged_files(stills->stills, stills->partials, merged, context.log)
                        : unmerged_files(*data.sweeps(), merged.statistics.limit.d_min, folder),
                    std::back_inserter(files));
  if (stills == nullptr) add_twin_file(*data.sweeps(), merged, folder, context.log, files);
  if (UnitCell(merged.data.cell, merged.data.group).asymmetric_volume() <= kMacromolecule) {
    const std::filesystem::path hkl =
        stills != nullptr ? "unmerged.hkl" : folder.beside_inputs("unmerged.hkl");
    files.push_back({hkl.stem().string() + ".ins", [&](Path path) {
                       write_whole(path,
                                   shelx_instructions(merged.data, model_data(data, {}).probe));
                     }});
  }
  files.insert(files.end(), more.begin(), more.end());
  folder.write(files, context);
}

void write_reduced(OutputFolder& folder, const ReducedData& data, bool step_files,
                   Context& context) {
  if (!data.merged) return;
  if (data.stills() != nullptr) {
    write_intensities(folder, data, context);
    write_stream_and_geometry(folder, data.stills()->stills, data.merged->data, context);
    return;
  }
  const std::vector<Sweep>& sweeps = data.sweeps()->dataset.sweeps;
  const auto has_geometry = [](const Sweep& sweep) { return sweep.experiment.has_geometry; };
  if (!step_files || !std::ranges::all_of(sweeps, has_geometry)) {
    write_intensities(folder, data, context);
    return;
  }
  const ScaleResult* const scales = data.sweeps()->scales.get();
  write_intensities(folder, data, context,
                    {{"scaled.refl", [&](Path path) { write_integrated(path, sweeps, scales); }}});
  write_step_files(folder, sweeps, "scaled", "", ReflRows::none, context);
}

void write_structure(OutputFolder& folder, const Structure& structure, Context& context,
                     const MergingStatistics* merging) {
  const auto& model = structure.model;
  if (!model || !model->placed) return;
  std::vector<OutputFile> files;
  add_model_files("placed", model->placement.solution.model, {}, files);
  if (structure.maps && model->findings) {
    add_model_files("refined", structure.maps->model, header_of(structure, merging), files);
    add_map_files("", structure, structure.maps->maps, "fofc.ccp4", model->findings->blobs, files);
  }
  folder.write(files, context);
}

void write_difference(OutputFolder& folder, const std::string& prefix, const Structure& reference,
                      const DifferenceMap& map, Context& context) {
  std::vector<OutputFile> files;
  add_model_files(prefix + "refined", reference.maps->model, header_of(reference, nullptr), files);
  add_map_files(prefix, reference, map.maps, "fofo.ccp4", map.report.blobs, files);
  if (map.extrapolated) {
    files.push_back({prefix + "extrapolated.mtz",
                     [&](Path path) { write_amplitudes_mtz(path, *map.extrapolated); }});
  }
  folder.write(files, context);
}

Report write_report(const Results& results, const std::string& command, bool with_view,
                    OutputFolder& folder, Context& context) {
  Report report = build_report(results, context);
  if (with_view && has_view(report)) folder.write(view_files(report), context);
  std::ranges::move(folder.notes_on_earlier_files(), std::back_inserter(report.notes));
  report.command = command;
  const auto write = [&](const char* name, std::string (*render)(const Report&)) {
    folder.write({{name, [&](Path path) { write_whole(path, render(report)); }}}, context);
    report.steps = context.log.times();
  };
  write("report.html", report_html);
  write("report.json", report_json);
  folder.commit();
  report.files = folder.written();
  return report;
}

bool has_view(const Report& report) {
  return !report.sweeps.empty() && report.sweeps.front().view.width > 0;
}

std::vector<OutputFile> view_files(const Report& report) {
  const auto write_experiment = [&](Path path) {
    Experiment experiment = report.sweeps.front().experiment;
    // An .expt file lists something for every frame, and stills may be millions.
    if (report.stills) experiment.scan.frames.last = experiment.scan.frames.first;
    write_expt(path, {&experiment});
  };
  return {{"view.expt", write_experiment},
          {"view.json", [&](Path path) { write_whole(path, view_json(report)); }}};
}

}  // namespace harker
