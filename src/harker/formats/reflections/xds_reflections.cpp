// XDS_ASCII.HKL, from CORRECT or XSCALE, and INTEGRATE.HKL.
#include <fmt/core.h>

#include <map>

#include "harker/core/limits.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/reflections/reflection_columns.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/formats/xds/geometry.h"

namespace harker {
namespace {

constexpr size_t kMaxXdsSets = 5000;
// XDS's default MINPK: with less of the profile on trusted pixels, an intensity is mostly a guess.
constexpr double kMinPeakPercent = 75;

// Returns the header as keywords. Each line keeps its number, for messages.
std::string read_xds_header(LineReader& lines) {
  std::string text;
  for (;;) {
    lines.require("!END_OF_HEADER");
    const std::string line = lower_case(trimmed(lines.line()));
    if (line.starts_with("!end_of_header")) return text;
    if (!line.empty() && line[0] != '!') lines.fail("the header ends without !END_OF_HEADER");
    // XSCALE lists each set's own cell, which is not the one that they share.
    if (line.find("iset=") != std::string::npos && line.find("item_") == std::string::npos) {
      const std::string kept = line.substr(std::min(line.find("x-ray_wavelength="), line.size()));
      const auto number = leading_numbers(line.substr(line.find("iset=") + 5));
      if (!kept.empty()) text += fmt::format("set_{:.0f}_", number.empty() ? 0 : number[0]);
      text += kept.substr(0, kept.find('('));
    } else if (!line.empty()) {
      text += line.substr(1);
    }
    text += '\n';
  }
}

// Time and memory go with the frames of a sweep, so rows beyond a long gap are a sweep of their
// own. If they are too few to scale, they are taken for damage.
std::vector<std::vector<Reflection>> split_at_gaps(std::vector<Reflection> all,
                                                   std::vector<std::string>& notes) {
  constexpr double kBlockFrames = 1000;
  constexpr size_t kMinRows = 20;
  const auto block_of = [&](const Reflection& r) {
    return std::lround(r.predicted.z / kBlockFrames);
  };
  std::map<long, size_t> run_of;
  for (const Reflection& r : all) run_of[block_of(r)] = 0;
  size_t count = 0;
  for (auto& [block, run] : run_of) run = run_of.contains(block - 1) ? count - 1 : count++;
  std::vector<std::vector<Reflection>> runs(count);
  if (count == 1) {
    runs[0] = std::move(all);
    return runs;
  }
  for (const Reflection& r : all) runs[run_of[block_of(r)]].push_back(r);
  const size_t largest = std::ranges::max(runs, {}, &std::vector<Reflection>::size).size();
  std::erase_if(runs, [&](const std::vector<Reflection>& run) {
    if (run.size() >= std::min(kMinRows, largest)) return false;
    notes.push_back(
        fmt::format("{} rows near frame {:.0f} lie far from all others, and are left out.",
                    run.size(), run[0].predicted.z));
    return true;
  });
  return runs;
}

class XdsReflections {
 public:
  explicit XdsReflections(const std::filesystem::path& path)
      : lines_(path),
        keys_(path, read_xds_header(lines_)),
        is_corrected_(keys_.find("FORMAT") != nullptr) {
    items_ = lines_.count(keys_.required("NUMBER_OF_ITEMS_IN_EACH_DATA_RECORD").value,
                          "the number of items");
    const std::array names{"H",  "K",  "L",   "IOBS", "SIGMA(IOBS)", "XD",
                           "YD", "ZD", "RLP", "PEAK", "ISET"};
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string keyword = fmt::format("ITEM_{}", names[i]);
      const double usual = is_corrected_ || i == set ? 0 : static_cast<double>(i + 1);
      const double column = keys_.number(keyword).value_or(usual);
      if (column > static_cast<double>(items_) || column < (i <= sigma ? 1 : 0)) {
        throw InputError(path, fmt::format("its header gives no place for {} among the {} items",
                                           keyword, items_));
      }
      item_columns_[i] = static_cast<size_t>(column);
    }
    if (const auto* model = keys_.find("VARIANCE_MODEL");
        model != nullptr && item_columns_[set] == 0) {
      const auto terms = keys_.numbers(*model, 2);
      error_model_ab_ = terms[0] * terms[1];
    }
  }

  UnmergedFile read() {
    if (const auto* merge = keys_.find("MERGE");
        merge != nullptr && lower_case(merge->value) == "true") {
      throw keys_.error(*merge, "its reflections are merged already");
    }
    UnmergedFile file;
    for (auto& [number, all] : read_sets()) {
      for (std::vector<Reflection>& reflections : split_at_gaps(std::move(all), file.notes)) {
        Experiment experiment = experiment_of(reflections, number);
        if (experiment.has_geometry) experiment.check(lines_.path());
        file.sweeps.push_back({std::move(experiment), {}, std::move(reflections)});
      }
    }
    if (lines_.next_with_text()) {
      file.notes.push_back(fmt::format("What follows !END_OF_DATA in {} is not read.",
                                       lines_.path().filename().string()));
    }
    return file;
  }

  ReflectionColumns read_columns() {
    error_model_ab_ = 0;
    const KnownCrystal known = read_xds_crystal(keys_);
    ReflectionColumns table{known.cell, known.group, {}, {{"IOBS", 'J'}, {"SIGMA(IOBS)", 'Q'}}};
    for (const auto& [number, reflections] : read_sets()) {
      table.columns[0].wavelength = wavelength_of(number);
      for (const Reflection& r : reflections) {
        if (!r.profile_fitted.exists()) continue;
        table.hkl.push_back(r.predicted.hkl);
        table.columns[0].values.push_back(r.profile_fitted.value);
        table.columns[1].values.push_back(std::sqrt(r.profile_fitted.variance));
      }
    }
    return table;
  }

 private:
  enum Item : uint8_t { h, k, l, intensity, sigma, x, y, z, lorentz, peak, set };

  std::map<size_t, std::vector<Reflection>> read_sets() {
    std::map<size_t, std::vector<Reflection>> sets;
    bool has_ended = false;
    while (!has_ended && lines_.next_with_text()) {
      has_ended = lower_case(trimmed(lines_.line()).substr(0, 12)) == "!end_of_data";
      if (!trimmed(lines_.line()).starts_with('!')) read_row(sets);
    }
    if (!has_ended) throw InputError(lines_.path(), "it is cut short: there is no !END_OF_DATA");
    return sets;
  }

  double wavelength_of(size_t number) const {
    const auto own = keys_.number(fmt::format("SET_{}_X-RAY_WAVELENGTH", number));
    return std::max(own.value_or(keys_.number("X-RAY_WAVELENGTH").value_or(0)), 0.0);
  }

  void read_row(std::map<size_t, std::vector<Reflection>>& sets) const {
    const auto words = split(lines_.line());
    if (words.size() != items_) {
      lines_.fail(fmt::format("it has {} items, and the header says {}", words.size(), items_));
    }
    const auto item = [&](Item which, double if_absent = 0) {
      return item_columns_[which] == 0 ? if_absent
                                       : lines_.number(words[item_columns_[which] - 1], "an item");
    };
    // XDS's error model, sigma^2 = a (sigma_0^2 + b I^2), is fitted again in scaling, so its term
    // in I^2 is taken out. A negative sigma marks an outlier (a MISFIT).
    const double value = item(intensity), stated = item(sigma);
    if (stated <= 0 || (!is_corrected_ && item(peak) < kMinPeakPercent)) return;
    if (!(std::abs(item(z)) < kMaxFrames)) lines_.fail("it lies past ten million frames");
    const double counting_sigma = std::sqrt(
        std::max(square(stated) - error_model_ab_ * square(value), 1e-3 * square(stated)));
    const size_t number =
        item_columns_[set] == 0 ? 1 : lines_.count(words[item_columns_[set] - 1], "the set");
    sets[number].push_back(
        {.predicted = {.hkl = checked_indices(lines_.path(), {item(h), item(k), item(l)}),
                       .impact = {0, {item(x) - 0.5, item(y) - 0.5}},
                       .z = item(z, 0.5)},
         .profile_fitted = estimate_of(value, counting_sigma),
         .partiality = 1});
    if (sets.size() > kMaxXdsSets) lines_.fail("there are more than 5000 sets");
  }

  Experiment experiment_of(const std::vector<Reflection>& reflections, size_t number) const {
    const KnownCrystal known = read_xds_crystal(keys_);
    if (!known.cell || !known.group) {
      throw InputError(lines_.path(), "its header has no space group or no cell");
    }
    const auto [low, high] =
        std::ranges::minmax(reflections, {}, [](const Reflection& r) { return r.predicted.z; });
    FrameRange frames{static_cast<int>(std::max(std::floor(low.predicted.z) + 1, 1.0)),
                      static_cast<int>(std::max(std::ceil(high.predicted.z), 1.0))};
    frames.last = std::max(frames.first, frames.last);
    const auto has = [&](const char* keyword) { return keys_.find(keyword) != nullptr; };
    if (!has("UNIT_CELL_A-AXIS") || !has("ORGX") || !has("ROTATION_AXIS")) {
      Experiment bare = bare_experiment(*known.cell, *known.group, wavelength_of(number));
      // The oscillation width is unknown; a nominal one lets the scale follow the frames.
      bare.scan = {frames, 0, std::min(radians(0.25), 2 * kPi / frames.count())};
      return bare;
    }
    XdsGeometry geometry = read_xds_geometry(keys_);
    RealBasis basis;
    for (int i = 0; i < 3; ++i) {
      const auto v = keys_.numbers(keys_.required(fmt::format("UNIT_CELL_{}-AXIS", "ABC"[i])), 3);
      basis.rows[i] = geometry.to_imgcif * Vec3{v[0], v[1], v[2]};
    }
    Experiment& experiment = geometry.experiment;
    keys_.required("OSCILLATION_RANGE");
    experiment.crystal = Crystal{basis.inverse(), *known.group};
    // The scan's angle is counted from frame 1 unless the header says otherwise.
    experiment.scan = read_xds_scan(keys_, {1, frames.last});
    experiment.keep_frames(frames);
    experiment.make_scan_forward();
    return experiment;
  }

  LineReader lines_;
  XdsKeywords keys_;
  bool is_corrected_;
  size_t items_ = 0;
  // The column of each Item, counted from 1; 0 if the file lacks it.
  std::array<size_t, set + 1> item_columns_{};
  double error_model_ab_ = 0;
};

}  // namespace

ReflectionColumns read_xds_ascii_columns(const std::filesystem::path& path) {
  return XdsReflections(path).read_columns();
}

UnmergedFile read_xds_reflections(const std::filesystem::path& path) {
  return XdsReflections(path).read();
}

}  // namespace harker
