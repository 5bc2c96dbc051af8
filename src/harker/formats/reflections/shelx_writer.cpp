#include "harker/core/parallel.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/formats/bytes/table_text.h"
#include "harker/formats/reflections/writers.h"

namespace harker {
namespace {

constexpr const char* kHklf4End = "   0   0   0    0.00    0.00   0\n";

// Formats rows on a scale at which the largest value still has a blank before it in its 8 columns.
// A negative value needs one more column for its sign, and small values get more decimals.
class Hklf4Rows {
 public:
  void include(const Measured& m) {
    largest_ = std::fmax(largest_, std::max({m.value, -10 * m.value, m.sigma}));
  }

  void operator+=(const Hklf4Rows& other) { largest_ = std::max(largest_, other.largest_); }

  double scale() const { return kLargestValue / largest_; }

  void append(std::string& text, const Miller& hkl, const Measured& m, int64_t batch) const {
    for (int i = 0; i < 3; ++i) append_fixed(text, hkl[i], 4);
    for (const double value :
         {m.value * kLargestValue / largest_, std::max(m.sigma * kLargestValue / largest_, 1e-3)}) {
      append_fixed(text, value, 8, std::abs(value) < 99 ? 3 : (std::abs(value) < 999 ? 2 : 1));
    }
    append_fixed(text, static_cast<double>(batch), 4);
    text += '\n';
  }

 private:
  static constexpr double kLargestValue = 99990;
  double largest_ = 1e-30;
};

Hklf4Rows rows_for(const MoleculeData& data) {
  Hklf4Rows rows;
  for (const MoleculeData::Intensity& i : data.intensities) rows.include(i.measured);
  return rows;
}

}  // namespace

void write_shelx_hkl(const std::filesystem::path& path, const ScaleResult& scaled, double d_min) {
  const auto observations = scaled.equivalents.observations();
  const auto is_kept = [&](const Observation& o) {
    return !o.is_outlier && o.s2 * square(d_min) <= 1;
  };
  const auto measured = [](const Observation& o) {
    return Measured{o.scaled(), std::sqrt(o.variance)};
  };
  const Hklf4Rows rows =
      ordered_sum(observations.size(), 8192, Hklf4Rows(), [&](Hklf4Rows& own, size_t i) {
        if (is_kept(observations[i])) own.include(measured(observations[i]));
      });
  write_whole(path, [&](std::ostream& out) {
    write_rows(out, observations.size(), [&](std::string& text, size_t i) {
      const Observation& o = observations[i];
      if (is_kept(o)) rows.append(text, o.hkl, measured(o), o.sweep + 1);
    });
    out << kHklf4End;
  });
}

void write_shelx_hklf5(const std::filesystem::path& path, const std::vector<Sweep>& sweeps,
                       const ScaleResult& scaled, const TwinComponents& twin, double d_min) {
  struct Row {
    Miller hkl;
    Measured measured;
    int64_t component;
  };
  std::vector<Row> all;
  const auto number_of = [&](size_t sweep) {
    return static_cast<int64_t>(twin.of_sweep[sweep]) + 1;
  };
  const auto measured = [&](const Observation& o) {
    const double fraction = twin.fractions[twin.of_sweep[o.sweep]];
    return Measured{fraction * o.scaled(), fraction * std::sqrt(o.variance)};
  };
  for (const Observation& o : scaled.equivalents.observations()) {
    if (!o.is_outlier && o.s2 * square(d_min) <= 1) {
      all.push_back({o.hkl, measured(o), number_of(o.sweep)});
    }
  }
  for (const Observation& o : scaled.composites) {
    // A composite belongs to each lattice that has a point this near, in indices.
    constexpr double kCoincident = 0.15;
    const Experiment& own = sweeps[o.sweep].experiment;
    const Prediction& p = sweeps[o.sweep].composites[o.row].predicted;
    const Vec3 point = own.reciprocal_vector(p.impact.panel, p.impact.pixels, p.z);
    std::vector<Row> parts;
    for (size_t n = sweeps.size(); n-- > 0;) {
      const FractionalIndex index =
          sweeps[n].experiment.indexed_crystal().basis_at(own.scan, p.z).inverse() * point;
      if (share_frames(own, sweeps[n].experiment) && index_residual(index).length() < kCoincident) {
        parts.push_back({Miller::nearest(index), measured(o), -number_of(n)});
      }
    }
    if (parts.size() < 2 || o.s2 * square(d_min) > 1) continue;
    parts.back().component *= -1;
    all.insert(all.end(), parts.begin(), parts.end());
  }
  Hklf4Rows rows;
  for (const Row& row : all) rows.include(row.measured);
  write_whole(path, [&](std::ostream& out) {
    write_rows(out, all.size(), [&](std::string& text, size_t i) {
      rows.append(text, all[i].hkl, all[i].measured, all[i].component);
    });
    out << kHklf4End;
  });
}

void write_shelx_hkl(const std::filesystem::path& path, const MergedData& data) {
  Hklf4Rows rows;
  for (const MergedReflection& r : data.reflections) {
    for (const Measured& m : {r.intensity_plus, r.intensity_minus}) rows.include(m);
  }
  write_whole(path, [&](std::ostream& out) {
    write_rows(out, data.reflections.size(), [&](std::string& text, size_t i) {
      const MergedReflection& r = data.reflections[i];
      if (r.intensity_plus.sigma > 0) rows.append(text, r.hkl, r.intensity_plus, 1);
      if (r.intensity_minus.sigma > 0 && !data.group.is_centric(r.hkl)) {
        rows.append(text, -r.hkl, r.intensity_minus, 1);
      }
    });
    out << kHklf4End;
  });
}

double hklf4_scale(const MoleculeData& data) { return rows_for(data).scale(); }

void write_shelx_hkl(const std::filesystem::path& path, const MoleculeData& data) {
  const Hklf4Rows rows = rows_for(data);
  write_whole(path, [&](std::ostream& out) {
    write_rows(out, data.intensities.size(), [&](std::string& text, size_t i) {
      rows.append(text, data.intensities[i].hkl, data.intensities[i].measured, 1);
    });
    out << kHklf4End;
  });
}

}  // namespace harker
