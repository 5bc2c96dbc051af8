#include <utility>

#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/dials/refl.h"
#include "harker/formats/dials/refl_rows.h"
#include "harker/predict/diffraction.h"
#include "harker/refine/residual.h"
#include "harker/stills/rocking.h"

namespace harker {
namespace {

using namespace refl_flag;

// DIALS's mask code for a shoebox pixel that is valid (1) and in the foreground (4).
constexpr int32_t kStrongPixel = 1 | 4;
// A larger shoebox is written without its pixels, each of which takes 12 of a column's 4 GB.
constexpr size_t kMaxShoeboxPixels = 20'000'000;

size_t volume_of(const Box& box) {
  return box.area.empty()
             ? 0
             : size_t{1} * box.area.width() * box.area.height() * std::max(box.z1 - box.z0, 0);
}

// A stored shoebox has its panel, its bounds and a kind. Kind 0 has nothing more. Kinds 1 and 2 go
// on with the values, the mask (in 32 or 8 bits) and the background.
void read_shoebox(ByteSpan& rest, const RowOwners& owners, size_t row, Spot& spot) {
  const auto take = [&](size_t count) {
    owners.require(count <= rest.size(), row, "has a shoebox that is cut short");
    return std::exchange(rest, rest.subspan(count)).first(count);
  };
  take(sizeof(uint32_t));
  const Bounds bounds = ReflColumn<Bounds>(take(sizeof(Bounds))).at(0);
  const uint8_t kind = take(1)[0];
  if (kind == 0) return;
  owners.require(kind <= 2 && std::ranges::all_of(
                                  bounds, [](int edge) { return edge > -65536 && edge < 1 << 20; }),
                 row, "has a shoebox of an unknown kind");
  const Box box = box_of(bounds);
  const size_t volume = volume_of(box);
  const size_t mask_size = kind == 1 ? 4 : 1;
  const ReflColumn<float> values(take(4 * volume));
  const ByteSpan mask = take(mask_size * volume);
  take(4 * volume);
  size_t i = 0;
  for (int z = box.z0; z < box.z1 && volume > 0; ++z) {
    for (int y = box.area.y0; y < box.area.y1; ++y) {
      for (int x = box.area.x0; x < box.area.x1; ++x, ++i) {
        if ((mask[i * mask_size] & kStrongPixel) != kStrongPixel) continue;
        spot.pixels.push_back(
            {static_cast<uint16_t>(x), static_cast<uint16_t>(y), z, values.at(i)});
      }
    }
  }
}

void append_shoebox(const Spot& spot, Bytes& out) {
  const Box& box = spot.box;
  const size_t volume =
      spot.pixels.empty() || volume_of(box) > kMaxShoeboxPixels ? 0 : volume_of(box);
  append_bytes(static_cast<uint32_t>(spot.panel), out);
  append_bytes(bounds_of(box), out);
  out.push_back(volume > 0 ? 1 : 0);
  const size_t values = out.size();
  out.resize(values + 12 * volume);
  for (const SpotPixel& p : spot.pixels) {
    const size_t i =
        (size_t{1} * (p.z - box.z0) * box.area.height() + p.y - box.area.y0) * box.area.width() +
        p.x - box.area.x0;
    if (i >= volume) continue;
    std::memcpy(&out[values + 4 * i], &p.value, 4);
    std::memcpy(&out[values + 4 * (volume + i)], &kStrongPixel, 4);
  }
}

std::optional<SpotPrediction> predict_on_sweep_or_still(const Experiment& experiment,
                                                        const Spot& spot) {
  if (!experiment.crystal || !spot.is_indexed()) return std::nullopt;
  if (experiment.scan.width > 0) return predict_spot(experiment, spot);
  const Vec3 r = experiment.goniometer.at(experiment.scan.start) *
                 (experiment.crystal->basis * spot.hkl.real());
  const auto at =
      experiment.detector.panels[spot.panel].impact(Excitation(r, experiment.beam.s0(), {}).s1);
  return at ? std::optional(SpotPrediction{*at, experiment.scan.start, r}) : std::nullopt;
}

struct SpotRow {
  const Experiment* experiment;
  const Spot* spot;
  int32_t sweep;
  std::optional<SpotPrediction> predicted;

  const Panel& panel() const { return experiment->detector.panels[spot->panel]; }
  Vec3 s1() const { return panel().ray(spot->centroid) / experiment->beam.wavelength; }
  uint64_t flags() const {
    return kStrong | (spot->is_indexed() ? kIndexed : 0) | (predicted ? kPredicted : 0) |
           (spot->is_indexed() && spot->used_in_refinement ? kUsedInRefinement : 0) |
           (spot->is_outlier ? kCentroidOutlier : 0);
  }
};

void add_indexing_columns(const std::vector<SpotRow>& rows, ReflWriter& table) {
  table.add<Miller>("miller_index", [&](size_t i) { return rows[i].spot->hkl; });
  table.add<int32_t>("id",
                     [&](size_t i) { return rows[i].spot->is_indexed() ? rows[i].sweep : -1; });
  table.add<int32_t>("imageset_id", [&](size_t i) { return rows[i].sweep; });
  table.add<Triple>("s1", [&](size_t i) { return triple(rows[i].s1()); });
  table.add<uint8_t>("entering", [&](size_t i) {
    return is_entering(rows[i].s1(), rows[i].experiment->goniometer.axis,
                       rows[i].experiment->beam.s0());
  });
  table.add<Triple>("rlp", [&](size_t i) {
    const Spot& spot = *rows[i].spot;
    return triple(rows[i].experiment->reciprocal_vector(spot.panel, spot.centroid, spot.z));
  });
  table.add<Triple>("xyzobs.mm.value", [&](size_t i) {
    const Spot& spot = *rows[i].spot;
    return in_millimetres(*rows[i].experiment, spot.panel, spot.centroid, spot.z);
  });
  table.add<Triple>("xyzobs.mm.variance", [&](size_t i) {
    const Triple& v = rows[i].spot->variance;
    const Millimetres& size = rows[i].panel().pixel_size;
    return Triple{v[0] * square(size.x), v[1] * square(size.y),
                  v[2] * square(rows[i].experiment->scan.width)};
  });
  table.add<Triple>("xyzcal.mm", [&](size_t i) {
    const auto& p = rows[i].predicted;
    return p ? Triple{p->position.x, p->position.y, p->angle} : Triple{};
  });
  table.add<Triple>("xyzcal.px", [&](size_t i) {
    const auto& p = rows[i].predicted;
    if (!p) return Triple{};
    const Pixels at = rows[i].panel().to_pixels(p->position);
    const Scan& scan = rows[i].experiment->scan;
    return Triple{at.x, at.y, scan.width > 0 ? scan.z_at(p->angle) : rows[i].spot->z};
  });
}

}  // namespace

void read_spots(const std::filesystem::path& path, std::span<Sweep> sweeps) {
  const ReflReader table(path);
  const RowOwners owners(table, sweeps);
  const auto centroids = table.required<Triple>("xyzobs.px.value");
  const auto variances = table.optional<Triple>("xyzobs.px.variance");
  const auto boxes = table.optional<Bounds>("bbox");
  const auto intensities = table.optional<double>("intensity.sum.value");
  const auto indices = table.optional<Miller>("miller_index");
  const auto flags = table.optional<uint64_t>("flags");
  ByteSpan shoeboxes = table.bytes("shoebox", kShoeboxType, 0, false);
  const bool has_shoeboxes = !shoeboxes.empty();
  // An integrated table also has the predictions at which nothing was found.
  bool marks_strong = false;
  for (size_t row = 0; row < table.rows(); ++row) {
    marks_strong = marks_strong || (flags.at(row) & kStrong) != 0;
  }

  for (size_t row = 0; row < table.rows(); ++row) {
    const auto [x, y, z] = owners.checked(centroids.at(row), row);
    const auto edge = [](double at) { return static_cast<int32_t>(std::floor(at)); };
    Spot spot{.panel = owners.panel(row),
              .centroid = {x, y},
              .z = z,
              .variance = variances.at(row, {0.1, 0.1, 0.1}),
              .box = box_of(boxes.at(
                  row, {edge(x) - 1, edge(x) + 2, edge(y) - 1, edge(y) + 2, edge(z), edge(z) + 1})),
              .intensity = std::fmax(intensities.at(row, 1), 0),
              .hkl = owners.checked(indices.at(row), row),
              .used_in_refinement = (flags.at(row) & kUsedInRefinement) != 0,
              .is_outlier = (flags.at(row) & kCentroidOutlier) != 0};
    if (has_shoeboxes) read_shoebox(shoeboxes, owners, row, spot);
    if (!marks_strong || (flags.at(row) & kStrong) != 0) {
      owners.sweep(row).spots.push_back(std::move(spot));
    }
  }
}

void write_spots(const std::filesystem::path& path, const std::vector<Sweep>& sweeps) {
  std::vector<SpotRow> rows;
  for (int32_t n = 0; n < std::ssize(sweeps); ++n) {
    const Experiment& experiment = sweeps[n].experiment;
    for (const Spot& spot : sweeps[n].spots) {
      rows.push_back({&experiment, &spot, n, predict_on_sweep_or_still(experiment, spot)});
    }
  }
  ReflWriter table(rows.size(), identifiers_of(sweeps));
  table.add<int32_t>("id", [&](size_t i) { return rows[i].sweep; });
  table.add<uint64_t>("panel", [&](size_t i) { return rows[i].spot->panel; });
  table.add<uint64_t>("flags", [&](size_t i) { return rows[i].flags(); });
  table.add<Bounds>("bbox", [&](size_t i) { return bounds_of(rows[i].spot->box); });
  table.add<double>("intensity.sum.value", [&](size_t i) { return rows[i].spot->intensity; });
  table.add<double>("intensity.sum.variance",
                    [&](size_t i) { return rows[i].spot->intensity * rows[i].panel().gain; });
  table.add<Triple>("xyzobs.px.variance", [&](size_t i) { return rows[i].spot->variance; });
  table.add<Triple>("xyzobs.px.value", [&](size_t i) {
    return Triple{rows[i].spot->centroid.x, rows[i].spot->centroid.y, rows[i].spot->z};
  });
  if (std::ranges::any_of(rows, [](const SpotRow& row) { return !row.spot->pixels.empty(); })) {
    table.add<int32_t>("n_signal",
                       [&](size_t i) { return static_cast<int32_t>(rows[i].spot->pixels.size()); });
    table.add_bytes("shoebox", kShoeboxType, [&](Bytes& out) {
      for (const SpotRow& row : rows) append_shoebox(*row.spot, out);
    });
  }
  if (std::ranges::any_of(sweeps,
                          [](const Sweep& s) { return s.experiment.crystal.has_value(); })) {
    add_indexing_columns(rows, table);
  }
  table.write(path);
}

}  // namespace harker
