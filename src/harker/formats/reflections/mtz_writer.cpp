#include <fmt/core.h>

#include "harker/formats/reflections/mtz_file.h"
#include "harker/formats/reflections/writers.h"

namespace harker {
namespace {

void append_mtz_row(std::vector<float>& rows, const Miller& hkl,
                    std::initializer_list<double> values) {
  for (int i = 0; i < 3; ++i) rows.push_back(static_cast<float>(hkl[i]));
  for (const double value : values) rows.push_back(static_cast<float>(value));
}

MtzBatch batch_header(const Experiment& experiment, int frame, int number) {
  const Scan& scan = experiment.scan;
  const Vec3& z = experiment.goniometer.axis;
  const Vec3 y = experiment.beam.direction.cross(z).unit();
  const Mat3 to_cambridge{{y.cross(z), y, z}};
  const ReciprocalBasis basis = experiment.indexed_crystal().basis_at(scan, frame - 0.5);
  const Cell cell = Cell::of(basis);
  MtzBatch batch{.number = number,
                 .dataset = 1,
                 .phi_start = degrees(scan.angle_at(frame - 1)),
                 .phi_end = degrees(scan.angle_at(frame)),
                 .wavelength = experiment.beam.wavelength,
                 .orientation = to_cambridge * experiment.goniometer.datum * basis *
                                cell.reciprocal_basis().inverse(),
                 .axis = {0, 0, 1},
                 .to_source = to_cambridge * experiment.beam.direction,
                 .cell = cell,
                 .phi_range = degrees(scan.width),
                 .mosaicity = experiment.widths ? degrees(experiment.widths->mosaicity) : 0};
  if (!experiment.has_geometry) return batch;
  const Panel& panel = experiment.detector.panels.front();
  batch.distance = panel.distance();
  batch.width = panel.width;
  batch.height = panel.height;
  return batch;
}

std::string merged_columns(const std::string& suffix) {
  return fmt::format(
      "IMEAN{0}:J SIGIMEAN{0}:Q I{0}(+):K SIGI{0}(+):M I{0}(-):K SIGI{0}(-):M "
      "F{0}:F SIGF{0}:Q F{0}(+):G SIGF{0}(+):L F{0}(-):G SIGF{0}(-):L",
      suffix);
}

void append_merged_values(std::vector<float>& rows, const MergedReflection& r) {
  for (const Measured& m : {r.intensity, r.intensity_plus, r.intensity_minus, r.amplitude,
                            r.amplitude_plus, r.amplitude_minus}) {
    rows.insert(rows.end(), {static_cast<float>(m.value), static_cast<float>(m.sigma)});
  }
}

// The indices of the observed rows, in the order of the data's reflections.
std::vector<size_t> in_file_order(const Observed& observed, const MergedData& data) {
  std::vector<size_t> order(data.reflections.size(), SIZE_MAX);
  for (size_t i = 0; i < observed.rows.size(); ++i) order[observed.rows[i].row] = i;
  std::erase(order, SIZE_MAX);
  return order;
}

}  // namespace

void write_merged_mtz(const std::filesystem::path& path, const SpaceGroup& group, const Cell& cell,
                      double wavelength, std::span<const MergedReflection> reflections,
                      std::span<const MergedData* const> parts) {
  MtzHeader header{group, cell, wavelength, merged_columns("") + " FreeR_flag:I"};
  for (const MergedData* part : parts) {
    const std::string name = fmt::format("w{}", header.others.size() + 1);
    header.others.push_back({name, part->wavelength, merged_columns("_" + name)});
  }
  std::vector<float> rows;
  for (const MergedReflection& r : reflections) {
    append_mtz_row(rows, r.hkl, {});
    append_merged_values(rows, r);
    rows.push_back(static_cast<float>(r.free_flag));
    for (const MergedData* part : parts) {
      const auto own =
          std::ranges::equal_range(part->reflections, r.hkl, {}, &MergedReflection::hkl);
      append_merged_values(rows, own.empty() ? MergedReflection() : own.front());
    }
  }
  write_mtz(path, header, std::move(rows));
}

void write_amplitudes_mtz(const std::filesystem::path& path, const MergedData& data) {
  std::vector<float> rows;
  for (const MergedReflection& r : data.reflections) {
    append_mtz_row(rows, r.hkl, {r.amplitude.value, r.amplitude.sigma, 1.0 * r.free_flag});
  }
  write_mtz(path, {data.group, data.cell, data.wavelength, "F:F SIGF:Q FreeR_flag:I"},
            std::move(rows));
}

void write_maps_mtz(const std::filesystem::path& path, const MergedData& data,
                    const Observed& observed, const MapCoefficients& terms) {
  const bool has_intensities = std::ranges::any_of(
      data.reflections, [](const MergedReflection& r) { return std::isfinite(r.intensity.value); });
  std::string columns = "FreeR_flag:I F:F SIGF:Q FC:F PHIC:P FOM:W FWT:F PHWT:P DELFWT:F PHDELWT:P";
  if (has_intensities) columns += " IMEAN:J SIGIMEAN:Q";
  if (!terms.anomalous.empty()) columns += " ANOM:F PHANOM:P";
  MtzHeader header{observed.crystal.group(), observed.crystal.cell(), data.wavelength, columns};
  std::vector<float> rows;
  const auto add = [&](double first, double second) {
    rows.insert(rows.end(), {static_cast<float>(first), static_cast<float>(second)});
  };
  const auto add_term = [&](const Complex& term) { add(std::abs(term), degrees(std::arg(term))); };
  for (const size_t i : in_file_order(observed, data)) {
    const MergedReflection& r = data.reflections[observed.rows[i].row];
    append_mtz_row(rows, r.hkl, {1.0 * r.free_flag, r.amplitude.value, r.amplitude.sigma});
    add_term(terms.calculated[i]);
    rows.push_back(static_cast<float>(terms.merits[i]));
    add_term(terms.best[i]);
    add_term(terms.difference[i]);
    if (has_intensities) add(r.intensity.value, r.intensity.sigma);
    if (!terms.anomalous.empty()) add_term(terms.anomalous[i]);
  }
  write_mtz(path, header, std::move(rows));
}

void write_phases_mtz(const std::filesystem::path& path, const MergedData& data,
                      const SadResult& phased) {
  const Observed& observed = phased.observed;
  std::vector<float> rows;
  const auto add = [&](double first, double second) {
    rows.insert(rows.end(), {static_cast<float>(first), static_cast<float>(second)});
  };
  for (const size_t i : in_file_order(observed, data)) {
    const MergedReflection& r = data.reflections[observed.rows[i].row];
    append_mtz_row(rows, r.hkl, {1.0 * r.free_flag, r.amplitude.value, r.amplitude.sigma});
    add(std::abs(phased.modified.map[i]), degrees(std::arg(phased.modified.map[i])));
    for (const PhaseProbability& p : {phased.modified.phases[i], phased.sad_phases[i]}) {
      const Complex mean = p.moments().first;
      add(degrees(std::arg(mean)), std::abs(mean));
      add(p.once.real(), p.once.imag());
      add(p.twice.real(), p.twice.imag());
    }
  }
  write_mtz(path,
            {observed.crystal.group(), observed.crystal.cell(), data.wavelength,
             "FreeR_flag:I F:F SIGF:Q FWT:F PHWT:P PHIB:P FOM:W HLA:A HLB:A HLC:A HLD:A "
             "PHIB_SAD:P FOM_SAD:W HLA_SAD:A HLB_SAD:A HLC_SAD:A HLD_SAD:A"},
            std::move(rows));
}

void write_unmerged_mtz(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                        const ScaleResult& scaled, double d_min) {
  MtzHeader header{
      scaled.group, scaled.cell, sweeps.at(0).experiment.beam.wavelength,
      "M/ISYM:Y BATCH:B I:J SIGI:Q SCALEUSED:R FRACTIONCALC:R XDET:R YDET:R ROT:R LP:R QE:R"};
  std::vector<int> batch_offsets;
  for (const Sweep& sweep : sweeps) {
    const FrameRange& frames = sweep.experiment.scan.frames;
    batch_offsets.push_back(static_cast<int>(header.batches.size()) + 1 - frames.first);
    for (int frame = frames.first; frame <= frames.last; ++frame) {
      header.batches.push_back(batch_header(sweep.experiment, frame, frame + batch_offsets.back()));
    }
  }
  const auto add = [&](std::vector<float>& rows, size_t i) {
    for (const Observation& o : scaled.equivalents[i]) {
      if (o.is_outlier || o.s2 * square(d_min) > 1) continue;
      const Experiment& experiment = sweeps[o.sweep].experiment;
      const Reflection& r = sweeps[o.sweep].reflections[o.row];
      const Prediction& p = r.predicted;
      const Panel& panel = experiment.detector.panels[p.impact.panel];
      const int frame = std::clamp(static_cast<int>(std::floor(p.z)) + 1,
                                   experiment.scan.frames.first, experiment.scan.frames.last);
      append_mtz_row(rows, scaled.equivalents.hkl(i),
                     {1.0 * o.isym, 1.0 * (frame + batch_offsets[o.sweep]), o.scaled(),
                      std::sqrt(o.variance), 1 / o.scale, r.partiality,
                      p.impact.pixels.x + panel.frame_x, p.impact.pixels.y + panel.frame_y,
                      degrees(experiment.scan.angle_at(p.z)), p.lp, p.efficiency});
    }
  };
  constexpr size_t kBlock = 256;
  const size_t count = scaled.equivalents.size();
  const auto add_block = [&](std::vector<float>& rows, size_t n) {
    for (size_t i = n * kBlock; i < std::min(count, (n + 1) * kBlock); ++i) add(rows, i);
  };
  write_mtz_in_blocks(path, header, (count + kBlock - 1) / kBlock, add_block);
}

void write_partials_mtz(const std::filesystem::path& path, std::span<const StillSet> sets,
                        std::span<const StillCrystal> crystals,
                        std::span<const ScaledPartial> partials, const Uniques& uniques,
                        double d_min) {
  MtzHeader header{uniques.group, uniques.cell, sets.front().experiment.beam.wavelength,
                   "M/ISYM:Y BATCH:B I:J SIGI:Q SCALEUSED:R FRACTIONCALC:R XDET:R YDET:R"};
  header.is_sorted = false;
  const ReciprocalBasis basis = uniques.cell.reciprocal_basis();
  std::vector<size_t> firsts{0};
  for (const StillCrystal& crystal : crystals) {
    const Experiment& experiment = sets[crystal.set].experiment;
    Experiment own{.beam = experiment.beam,
                   .detector = {{experiment.detector.panels.front()}},
                   .scan = {{1, 1}},
                   .crystal = Crystal{crystal.basis}};
    own.beam.wavelength = 1 / crystal.s0.length();
    header.batches.push_back(batch_header(own, 1, static_cast<int>(header.batches.size()) + 1));
    firsts.push_back(firsts.back() + crystal.observations.size());
  }
  write_mtz_in_blocks(path, header, crystals.size(), [&](std::vector<float>& rows, size_t n) {
    const ScaledPartial* next = partials.data() + firsts[n];
    for (const StillObservation& o : crystals[n].observations) {
      const auto [partiality, factor, sigma] = *next++;
      if (partiality == 0 || (basis * o.hkl().real()).length() * d_min > 1) continue;
      const Panel& panel = sets[crystals[n].set].experiment.detector.panels[o.panel];
      const AsuIndex asu = uniques.group.to_asu(o.hkl());
      append_mtz_row(
          rows, asu.hkl,
          {1.0 * asu.isym, static_cast<double>(n + 1), o.counts * o.correction * factor, sigma,
           factor * partiality, partiality, 1.0 * o.x + panel.frame_x, 1.0 * o.y + panel.frame_y});
    }
  });
}

}  // namespace harker
