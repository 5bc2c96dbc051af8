#include "harker/formats/reflections/unmerged_file.h"

#include <fmt/core.h>

#include "harker/core/limits.h"
#include "harker/core/statistics.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/text.h"
#include "harker/scale/strays.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

// In angstroms. No data reach so far, so a smaller d spacing means a wrong cell or wrong indices.
constexpr double kMinPlausibleD = 0.1;

Vec3 s1_of(const Experiment& experiment, const Prediction& p) {
  return experiment.beam.s0() + experiment.goniometer.at(experiment.scan.angle_at(p.z)) *
                                    (experiment.indexed_crystal().basis * p.hkl.real());
}

// A file that has been reindexed may have kept its old orientation matrix. That shows in the angle
// by which its reflections miss the Ewald sphere.
bool fits_ewald_sphere(const Sweep& sweep) {
  const Vec3 s0 = sweep.experiment.beam.s0();
  // Beyond the oscillation width: more than a crystal's mosaicity and slippage account for.
  const double max_miss = radians(2);
  std::vector<double> angles;
  for (const size_t i : spread_indices(sweep.reflections.size(), 200)) {
    const Vec3 s1 = s1_of(sweep.experiment, sweep.reflections[i].predicted);
    angles.push_back(std::abs(s1.length() - s0.length()) / (s1 - s0).length());
  }
  return median(angles) < max_miss + sweep.experiment.scan.width;
}

void complete_sweep(const fs::path& path, Sweep& sweep, std::vector<std::string>& notes) {
  Experiment& experiment = sweep.experiment;
  const Crystal& crystal = experiment.indexed_crystal();
  if (!is_possible_cell(crystal.cell())) {
    throw InputError(path, fmt::format("its cell is impossible: {}", kCellLimit));
  }
  experiment.identifier = path.string();
  experiment.images = {fs::absolute(path)};
  experiment.make_scan_forward();
  experiment.infer_probe();
  for (Panel& panel : experiment.detector.panels) panel.gain_is_known = false;
  const bool has_orientation =
      experiment.beam.wavelength > 0 && experiment.scan.width > 0 && fits_ewald_sphere(sweep);
  if (!has_orientation) {
    experiment.has_geometry = false;
    notes.push_back(fmt::format(
        "{} gives no orientation that fits its reflections, so absorption is not corrected.",
        path.filename().string()));
  }
  const FrameRange& frames = experiment.scan.frames;
  for (Reflection& r : sweep.reflections) {
    Prediction& p = r.predicted;
    p.d = static_cast<float>(1 / (crystal.basis * p.hkl.real()).length());
    // Without an orientation every reflection gets the same s1 in the crystal's frame, so that the
    // absorption surface has nothing to fit.
    p.s1 = has_orientation ? s1_of(experiment, p)
                           : experiment.goniometer.at(experiment.scan.angle_at(p.z)) *
                                 -experiment.beam.direction;
    p.frames.first = p.frames.last =
        static_cast<int>(std::clamp<double>(std::floor(p.z) + 1, frames.first, frames.last));
    r.box.z0 = p.frames.first - 1;
    r.box.z1 = p.frames.last;
    r.measured_fraction = 1;
  }
}

void drop_stray_indices(UnmergedFile& file) {
  const auto s2_of = [](const Reflection& r) { return 1.0 / square(r.predicted.d); };
  std::vector<double> s2;
  for (const Sweep& sweep : file.sweeps) {
    std::ranges::transform(sweep.reflections, std::back_inserter(s2), s2_of);
  }
  const double limit = stray_limit(std::move(s2));
  size_t count = 0;
  for (Sweep& sweep : file.sweeps) {
    count +=
        std::erase_if(sweep.reflections, [&](const Reflection& r) { return s2_of(r) > limit; });
  }
  std::erase_if(file.sweeps, [](const Sweep& sweep) { return sweep.reflections.empty(); });
  if (count == 0) return;
  file.notes.push_back(
      fmt::format("{} rows lie far beyond the resolution of all others, and are left out.", count));
}

void require_plausible_resolution(const fs::path& path, const Sweep& sweep) {
  for (const Reflection& r : sweep.reflections) {
    const Prediction& p = r.predicted;
    if (p.d >= kMinPlausibleD) continue;
    throw InputError(path, fmt::format("the reflection {} {} {} would lie at {:.3f} A in its cell",
                                       p.hkl.h, p.hkl.k, p.hkl.l, p.d));
  }
}

}  // namespace

Experiment bare_experiment(const Cell& cell, const SpaceGroup& group, double wavelength) {
  return {.beam = {.wavelength = wavelength},
          .detector = {{Panel{.origin = {0, 0, -1}}}},
          .scan = {{1, 1}},
          .crystal = Crystal{cell.reciprocal_basis(), group},
          .has_geometry = false};
}

Estimate estimate_of(double intensity, double sigma) {
  const bool is_usable = sigma > 1e-15 && sigma < 1e15 && std::abs(intensity) < 1e15;
  return is_usable ? Estimate{static_cast<float>(intensity), static_cast<float>(square(sigma))}
                   : Estimate();
}

UnmergedFile read_unmerged(const fs::path& path, const KnownCrystal& known) {
  const Bytes bytes = read_bytes(path, 4096);
  std::string_view start = as_text(bytes);
  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  UnmergedFile file;
  if (start.starts_with("MTZ ")) {
    file = read_unmerged_mtz(path);
  } else {
    file =
        trimmed(start).starts_with('!') ? read_xds_reflections(path) : read_shelx_hkl(path, known);
  }
  for (Sweep& sweep : file.sweeps) {
    std::erase_if(sweep.reflections, [](const Reflection& r) {
      return r.predicted.hkl.is_origin() || (!r.profile_fitted.exists() && !r.summed.exists());
    });
  }
  std::erase_if(file.sweeps, [](const Sweep& sweep) { return sweep.reflections.empty(); });
  if (file.sweeps.empty()) throw InputError(path, "it has no reflection with a positive sigma");
  for (Sweep& sweep : file.sweeps) complete_sweep(path, sweep, file.notes);
  drop_stray_indices(file);
  for (const Sweep& sweep : file.sweeps) require_plausible_resolution(path, sweep);
  return file;
}

}  // namespace harker
