#include "harker/formats/reflections/mtz.h"

#ifdef HARKER_GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#define USE_STD_SNPRINTF
#endif
#include <fmt/core.h>

#include <gemmi/mtz.hpp>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/core/version.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// Each column is its label, a colon and its type.
gemmi::Mtz new_mtz(const SpaceGroup& group, const Cell& cell, double wavelength,
                   std::string_view columns) {
  gemmi::Mtz mtz(true);
  mtz.title = std::string("Harker ") + version();
  mtz.spacegroup = gemmi::find_spacegroup_by_name(group.name());
  gemmi::Mtz::Dataset& dataset = mtz.add_dataset("native");
  dataset.project_name = "harker";
  dataset.crystal_name = "crystal";
  dataset.wavelength = wavelength;
  mtz.set_cell_for_all(gemmi::UnitCell(cell.parameters()));
  for (const std::string_view column : split(columns)) {
    mtz.add_column(std::string(column.substr(0, column.size() - 2)), column.back(), -1, -1, false);
  }
  mtz.sort_order = {1, 2, 3, 0, 0};
  return mtz;
}

void add_row(std::vector<float>& rows, const Miller& hkl, std::initializer_list<double> values) {
  for (int i = 0; i < 3; ++i) rows.push_back(static_cast<float>(hkl[i]));
  for (const double value : values) rows.push_back(static_cast<float>(value));
}

std::string file_of(gemmi::Mtz& mtz) {
  mtz.nreflections = static_cast<int>(mtz.data.size() / mtz.columns.size());
  std::string file;
  mtz.write_to_string(file);
  return file;
}

// Those rows that hold the least or the greatest of a column, or of the resolution.
std::vector<float> extreme_rows(const gemmi::Mtz& mtz, std::span<const float> rows) {
  if (rows.empty()) return {};
  const size_t width = mtz.columns.size();
  std::vector<double> least(2 * (width + 1), INFINITY);
  std::vector<const float*> holders(least.size(), rows.data());
  for (const float* row = rows.data(); row < rows.data() + rows.size(); row += width) {
    const auto offer = [&](size_t place, double value) {
      if (value < least[place]) std::tie(least[place], holders[place]) = std::pair(value, row);
    };
    for (size_t i = 0; i <= width; ++i) {
      const double value =
          i < width ? row[i] : mtz.cell.calculate_1_d2_double(row[0], row[1], row[2]);
      offer(2 * i, value);
      offer(2 * i + 1, -value);
    }
  }
  std::vector<float> extremes;
  for (const float* row : holders) extremes.insert(extremes.end(), row, row + width);
  return extremes;
}

// For a long table, whose rows are made in blocks by all threads and never held together. gemmi
// writes the header from the extreme rows alone, and then its count of rows is put right.
void save_in_blocks(const std::filesystem::path& path, gemmi::Mtz& mtz, size_t count,
                    const std::function<void(std::vector<float>&, size_t)>& fill) {
  constexpr size_t kRecord = 80;
  write_whole(path, [&](std::ostream& out) {
    std::vector<std::vector<float>> blocks(count), extremes(count);
    size_t values = 0;
    const auto make = [&](size_t n) {
      fill(blocks[n], n);
      extremes[n] = extreme_rows(mtz, blocks[n]);
    };
    out << std::string(kRecord, '\0');
    parallel_stream(count, {}, make, [&](size_t n) {
      const std::vector<float> rows = std::move(blocks[n]), own = std::move(extremes[n]);
      out.write(reinterpret_cast<const char*>(rows.data()), std::ssize(rows) * 4);
      values += rows.size();
      mtz.data.insert(mtz.data.end(), own.begin(), own.end());
      mtz.data = extreme_rows(mtz, mtz.data);
    });
    std::string file = file_of(mtz);
    file.erase(kRecord, 4 * mtz.data.size());
    const std::string counts = fmt::format("NCOL {:8} {:12} {:8}", mtz.columns.size(),
                                           values / mtz.columns.size(), mtz.batches.size());
    file.replace(file.find("NCOL "), counts.size(), counts);
    // The header's place, in words from 1. One that needs 64 bits has a field of its own.
    const auto place = static_cast<int64_t>(values + kRecord / 4 + 1);
    const int32_t short_place = place > INT32_MAX ? -1 : static_cast<int32_t>(place);
    std::memcpy(&file[4], &short_place, 4);
    if (short_place < 0) std::memcpy(&file[12], &place, 8);
    out << std::string_view(file).substr(kRecord);
    out.seekp(0) << std::string_view(file).substr(0, kRecord);
  });
}

// Batch headers are in the Cambridge frame: z along the rotation axis, x towards the detector.
// The places of their fields are those of CCP4's description of the MTZ format.
gemmi::Mtz::Batch batch_header(const Experiment& experiment, int frame, int number) {
  const Scan& scan = experiment.scan;
  const Vec3& z = experiment.goniometer.axis;
  const Vec3 y = experiment.beam.direction.cross(z).unit();
  const Mat3 to_cambridge{{y.cross(z), y, z}};
  const ReciprocalBasis basis = experiment.indexed_crystal().basis_at(scan, frame - 0.5);
  const Cell cell = Cell::of(basis);
  const Mat3 u =
      to_cambridge * experiment.goniometer.datum * basis * cell.reciprocal_basis().inverse();

  gemmi::Mtz::Batch batch;
  batch.number = number;
  batch.axes = {"PHI"};
  batch.set_cell(gemmi::UnitCell(cell.parameters()));
  batch.set_dataset_id(1);
  batch.set_wavelength(static_cast<float>(experiment.beam.wavelength));
  for (const int place : {12, 15, 17, 19}) {
    batch.ints[place] = 1;  // crystal, scan axis, axes, detectors
  }
  batch.ints[14] = 2;  // three-dimensional data
  const auto put = [&](int place, std::initializer_list<double> values) {
    for (const double value : values) batch.floats[place++] = static_cast<float>(value);
  };
  for (int j = 0; j < 3; ++j) put(6 + 3 * j, {u.rows[0][j], u.rows[1][j], u.rows[2][j]});
  put(21, {experiment.widths ? degrees(experiment.widths->mosaicity) : 0});
  put(36, {degrees(scan.angle_at(frame - 1)), degrees(scan.angle_at(frame)), 0, 0, 1});
  put(47, {degrees(scan.width)});
  put(59, {0, 0, 1});
  const Vec3 source = to_cambridge * experiment.beam.direction;
  put(80, {-1, 0, 0, source.x, source.y, source.z});
  if (!experiment.has_geometry) return batch;
  const Panel& panel = experiment.detector.panels.front();
  put(111, {panel.distance(), 0, 0, 1.0 * panel.width, 0, 1.0 * panel.height});
  return batch;
}

}  // namespace

void write_merged_mtz(const std::filesystem::path& path, const SpaceGroup& group, const Cell& cell,
                      double wavelength, std::span<const MergedReflection> reflections) {
  gemmi::Mtz mtz = new_mtz(group, cell, wavelength,
                           "IMEAN:J SIGIMEAN:Q I(+):K SIGI(+):M I(-):K SIGI(-):M "
                           "F:F SIGF:Q F(+):G SIGF(+):L F(-):G SIGF(-):L FreeR_flag:I");
  for (const MergedReflection& r : reflections) {
    add_row(mtz.data, r.hkl,
            {r.intensity.value, r.intensity.sigma, r.intensity_plus.value, r.intensity_plus.sigma,
             r.intensity_minus.value, r.intensity_minus.sigma, r.amplitude.value, r.amplitude.sigma,
             r.amplitude_plus.value, r.amplitude_plus.sigma, r.amplitude_minus.value,
             r.amplitude_minus.sigma, 1.0 * r.free_flag});
  }
  write_whole(path, file_of(mtz));
}

void write_maps_mtz(const std::filesystem::path& path, const MergedData& data,
                    const Observed& observed, const MapCoefficients& terms) {
  const bool has_intensities = std::ranges::any_of(
      data.reflections, [](const MergedReflection& r) { return std::isfinite(r.intensity.value); });
  std::string columns = "FreeR_flag:I F:F SIGF:Q FC:F PHIC:P FOM:W FWT:F PHWT:P DELFWT:F PHDELWT:P";
  if (has_intensities) columns += " IMEAN:J SIGIMEAN:Q";
  if (!terms.anomalous.empty()) columns += " ANOM:F PHANOM:P";
  gemmi::Mtz mtz =
      new_mtz(observed.crystal.group(), observed.crystal.cell(), data.wavelength, columns);
  const auto add = [&](double first, double second) {
    mtz.data.insert(mtz.data.end(), {static_cast<float>(first), static_cast<float>(second)});
  };
  const auto add_term = [&](const Complex& term) { add(std::abs(term), degrees(std::arg(term))); };
  std::vector<size_t> places(data.reflections.size(), SIZE_MAX);
  for (size_t i = 0; i < observed.rows.size(); ++i) places[observed.rows[i].row] = i;
  std::erase(places, SIZE_MAX);
  for (const size_t i : places) {
    const MergedReflection& r = data.reflections[observed.rows[i].row];
    add_row(mtz.data, r.hkl, {1.0 * r.free_flag, r.amplitude.value, r.amplitude.sigma});
    add_term(terms.calculated[i]);
    mtz.data.push_back(static_cast<float>(terms.merits[i]));
    add_term(terms.best[i]);
    add_term(terms.difference[i]);
    if (has_intensities) add(r.intensity.value, r.intensity.sigma);
    if (!terms.anomalous.empty()) add_term(terms.anomalous[i]);
  }
  write_whole(path, file_of(mtz));
}

void write_unmerged_mtz(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                        const ScaleResult& scaled, double d_min) {
  gemmi::Mtz mtz = new_mtz(
      scaled.group, scaled.cell, sweeps.at(0).experiment.beam.wavelength,
      "M/ISYM:Y BATCH:B I:J SIGI:Q SCALEUSED:R FRACTIONCALC:R XDET:R YDET:R ROT:R LP:R QE:R");
  std::vector<int> batch_offsets;
  for (const Sweep& sweep : sweeps) {
    const FrameRange& frames = sweep.experiment.scan.frames;
    batch_offsets.push_back(static_cast<int>(mtz.batches.size()) + 1 - frames.first);
    for (int frame = frames.first; frame <= frames.last; ++frame) {
      mtz.batches.push_back(batch_header(sweep.experiment, frame, frame + batch_offsets.back()));
    }
  }
  const auto add = [&](std::vector<float>& found, size_t i) {
    for (const Observation& o : scaled.equivalents[i]) {
      if (o.is_outlier || o.s2 * square(d_min) > 1) continue;
      const Experiment& experiment = sweeps[o.sweep].experiment;
      const Reflection& r = sweeps[o.sweep].reflections[o.row];
      const Prediction& p = r.predicted;
      const Panel& panel = experiment.detector.panels[p.impact.panel];
      const int frame = std::clamp(static_cast<int>(std::floor(p.z)) + 1,
                                   experiment.scan.frames.first, experiment.scan.frames.last);
      add_row(found, scaled.equivalents.hkl(i),
              {1.0 * o.isym, 1.0 * (frame + batch_offsets[o.sweep]), o.scaled(),
               std::sqrt(o.variance), 1 / o.scale, r.partiality, p.impact.pixels.x + panel.frame_x,
               p.impact.pixels.y + panel.frame_y, degrees(experiment.scan.angle_at(p.z)), p.lp,
               p.efficiency});
    }
  };
  constexpr size_t kBlock = 256;
  const size_t count = scaled.equivalents.size();
  save_in_blocks(path, mtz, (count + kBlock - 1) / kBlock, [&](std::vector<float>& rows, size_t n) {
    for (size_t i = n * kBlock; i < std::min(count, (n + 1) * kBlock); ++i) add(rows, i);
  });
}

void write_partials_mtz(const std::filesystem::path& path, std::span<const StillSet> sets,
                        std::span<const StillCrystal> crystals,
                        std::span<const ScaledPartial> partials, const Uniques& uniques,
                        double d_min) {
  gemmi::Mtz mtz = new_mtz(uniques.group, uniques.cell, sets.front().experiment.beam.wavelength,
                           "M/ISYM:Y BATCH:B I:J SIGI:Q SCALEUSED:R FRACTIONCALC:R XDET:R YDET:R");
  mtz.sort_order = {};
  const ReciprocalBasis basis = uniques.cell.reciprocal_basis();
  std::vector<size_t> firsts{0};
  for (const StillCrystal& crystal : crystals) {
    const Experiment& experiment = sets[crystal.set].experiment;
    Experiment own{.beam = experiment.beam,
                   .detector = {{experiment.detector.panels.front()}},
                   .scan = {{1, 1}},
                   .crystal = Crystal{crystal.basis}};
    own.beam.wavelength = 1 / crystal.s0.length();
    mtz.batches.push_back(batch_header(own, 1, static_cast<int>(mtz.batches.size()) + 1));
    firsts.push_back(firsts.back() + crystal.observations.size());
  }
  save_in_blocks(path, mtz, crystals.size(), [&](std::vector<float>& rows, size_t n) {
    const ScaledPartial* next = partials.data() + firsts[n];
    for (const StillObservation& o : crystals[n].observations) {
      const auto [partiality, factor, sigma] = *next++;
      if (partiality == 0 || (basis * o.hkl().real()).length() * d_min > 1) continue;
      const Panel& panel = sets[crystals[n].set].experiment.detector.panels[o.panel];
      const AsuIndex asu = uniques.group.to_asu(o.hkl());
      add_row(
          rows, asu.hkl,
          {1.0 * asu.isym, static_cast<double>(n + 1), o.counts * o.correction * factor, sigma,
           factor * partiality, partiality, 1.0 * o.x + panel.frame_x, 1.0 * o.y + panel.frame_y});
    }
  });
}

}  // namespace harker
