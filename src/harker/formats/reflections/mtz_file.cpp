#include "harker/formats/reflections/mtz_file.h"

#ifdef HARKER_GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#define USE_STD_SNPRINTF
#endif
#include <fmt/core.h>

#include <algorithm>
#include <gemmi/mtz.hpp>

#include "harker/core/parallel.h"
#include "harker/core/version.h"
#include "harker/formats/bytes/byte_order.h"
#include "harker/formats/bytes/library_faults.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

constexpr size_t kRecord = 80;
constexpr const char* kUnusableMtz = "this MTZ cannot be used";

// The words of a batch header that gemmi::Mtz::Batch cannot both get and set, under their names in
// CCP4's description of the format. Each is an index into Batch::ints or Batch::floats.
enum class BatchInt : uint8_t { ncryst = 12, ldtype = 14, jsaxs = 15, ngonax = 17, ndet = 19 };
enum class BatchFloat : uint8_t {
  umat = 6,       // U, column by column
  crydat = 21,    // the mosaicity
  phistt = 36,    // phi at the start, and then at the end
  scanax = 38,    // the rotation axis
  phirange = 47,  // the oscillation range
  e1 = 59,        // the goniometer's first axis
  source = 80,    // the ideal direction to the source
  so = 83,        // the true direction to the source
  dx = 111,       // the detector's distance
  detlm = 113,    // the detector's limits in x and in y
};

MtzBatch from_gemmi(gemmi::Mtz::Batch header) {
  // A file may give fewer words than gemmi's accessors reach for.
  const gemmi::Mtz::Batch standard;
  header.ints.resize(standard.ints.size());
  header.floats.resize(standard.floats.size());
  std::ranges::replace_if(header.floats, [](float word) { return !std::isfinite(word); }, 0.0F);
  const auto vector = [&](BatchFloat field, size_t column = 0) {
    const float* first = &header.floats[static_cast<size_t>(field) + 3 * column];
    return Vec3{first[0], first[1], first[2]};
  };
  using enum BatchFloat;
  return {.number = header.number,
          .dataset = header.dataset_id(),
          .phi_start = header.phi_start(),
          .phi_end = header.phi_end(),
          .wavelength = header.wavelength(),
          .orientation = Mat3::from_columns(vector(umat, 0), vector(umat, 1), vector(umat, 2)),
          .axis = vector(scanax),
          .to_source = vector(vector(so).length() > 0 ? so : source)};
}

gemmi::Mtz::Batch to_gemmi(const MtzBatch& batch) {
  gemmi::Mtz::Batch header;
  header.number = batch.number;
  header.axes = {"PHI"};
  header.set_cell(gemmi::UnitCell(batch.cell.parameters()));
  header.set_dataset_id(batch.dataset);
  header.set_wavelength(static_cast<float>(batch.wavelength));
  // One crystal, on one axis which is scanned, and one detector; the data are three-dimensional.
  using enum BatchInt;
  for (const BatchInt field : {ncryst, ngonax, jsaxs, ndet}) {
    header.ints[static_cast<size_t>(field)] = 1;
  }
  header.ints[static_cast<size_t>(ldtype)] = 2;
  const auto put = [&](BatchFloat field, std::initializer_list<double> values) {
    auto word = static_cast<size_t>(field);
    for (const double value : values) header.floats[word++] = static_cast<float>(value);
  };
  const auto put_vector = [&](BatchFloat field, const Vec3& v) { put(field, {v.x, v.y, v.z}); };
  const auto& [u0, u1, u2] = batch.orientation.rows;
  using enum BatchFloat;
  put(umat, {u0.x, u1.x, u2.x, u0.y, u1.y, u2.y, u0.z, u1.z, u2.z});
  put(crydat, {batch.mosaicity});
  put(phistt, {batch.phi_start, batch.phi_end});
  put(phirange, {batch.phi_range});
  put_vector(scanax, batch.axis);
  put_vector(e1, batch.axis);
  put_vector(source, {-1, 0, 0});
  put_vector(so, batch.to_source);
  put(dx, {batch.distance});
  put(detlm, {0, batch.width, 0, batch.height});
  return header;
}

std::optional<Cell> cell_of(const gemmi::UnitCell& c) {
  const Cell cell{c.a, c.b, c.c, c.alpha, c.beta, c.gamma};
  return c.is_crystal() && cell.is_valid() ? std::optional(cell) : std::nullopt;
}

// gemmi trusts the header's position and its count of batches, so they are checked first.
void check_header(ByteSpan content) {
  const bool is_big_endian = number_at<uint8_t>(content, 9) >> 4 == 1;
  uint64_t word = number_at<uint32_t>(content, 4, is_big_endian);
  if (word == UINT32_MAX) word = number_at<uint64_t>(content, 12, is_big_endian);
  if (word <= kRecord / 4 || word > content.size() / 4) {
    throw std::runtime_error("its header is not where it says");
  }
  for (size_t at = 4 * (word - 1); at < content.size(); at += kRecord) {
    const std::string record = lower_case(as_text(content).substr(at, kRecord));
    if (!record.starts_with("ncol")) continue;
    const auto words = split(record);
    if (words.size() == 3) continue;
    const auto batches = words.size() == 4 ? parse_number(words[3]) : std::nullopt;
    if (!batches || *batches * kRecord > static_cast<double>(content.size())) {
      throw std::runtime_error("its counts are damaged");
    }
  }
}

// The header is read alone first, so that the size it claims is checked before memory is taken.
gemmi::Mtz parse_mtz(ByteSpan content) {
  const auto read = [&](bool with_data) {
    gemmi::Mtz mtz;
    gemmi::MemoryStream stream(reinterpret_cast<const char*>(content.data()), content.size());
    mtz.read_stream(stream, with_data);
    return mtz;
  };
  if (as_text(content).rfind("MTZENDOFHEADERS") == std::string_view::npos &&
      as_text(content).rfind("END" + std::string(kRecord - 3, ' ')) == std::string_view::npos) {
    throw std::runtime_error("it is cut short, and has lost its header");
  }
  check_header(content);
  const gemmi::Mtz header = read(false);
  if (header.nreflections < 0 ||
      kRecord + 4 * header.columns.size() * header.nreflections > content.size()) {
    throw std::runtime_error("it holds fewer reflections than its header says");
  }
  return read(true);
}

// The symmetry operators outrank the group's name, which programs spell in many ways.
std::optional<SpaceGroup> group_of(const gemmi::Mtz& mtz) {
  std::vector<Operation> operations;
  for (const gemmi::Op& op : mtz.symops) {
    if (const auto operation = Operation::parse(op.triplet())) operations.push_back(*operation);
  }
  if (!operations.empty()) {
    auto group = SpaceGroup::from_operations(operations);
    if (!group) {
      throw std::runtime_error(
          "its symmetry operators are no space group's in a tabulated setting");
    }
    return group;
  }
  return mtz.spacegroup != nullptr ? SpaceGroup::named(mtz.spacegroup->xhm()) : std::nullopt;
}

bool is_unmerged(const gemmi::Mtz& mtz) {
  return std::ranges::any_of(mtz.columns, [&](const auto& c) {
    return c.type == 'B' || (c.type == 'Y' && !mtz.batches.empty());
  });
}

// Undoes each row's move into the asymmetric unit, which M/ISYM records. gemmi's
// switch_to_original_hkl would need H, K and L to be the first columns.
void restore_indices(const gemmi::Mtz& mtz, ReflectionColumns& table) {
  const auto column = std::ranges::find(table.columns, "M/ISYM", &ReflectionColumn::label);
  if (column == table.columns.end()) return;
  std::vector<gemmi::Op> inverses;
  inverses.reserve(mtz.symops.size());
  for (const gemmi::Op& op : mtz.symops) inverses.push_back(op.inverse());
  for (size_t row = 0; row < table.hkl.size(); ++row) {
    const double isym = std::fmod(column->values[row], 256);
    if (std::isnan(isym) || isym < 1 || isym > 2 * static_cast<double>(inverses.size())) {
      throw std::runtime_error("its M/ISYM names an operator that it lacks");
    }
    const auto n = static_cast<size_t>(isym) - 1;
    const Miller& stored = table.hkl[row];
    const auto [h, k, l] = inverses[n / 2].apply_to_hkl({stored.h, stored.k, stored.l});
    table.hkl[row] = n % 2 == 0 ? Miller{h, k, l} : Miller{-h, -k, -l};
  }
}

ReflectionColumns mtz_columns(const std::filesystem::path& path, const gemmi::Mtz& mtz) {
  ReflectionColumns table{cell_of(mtz.cell), group_of(mtz)};
  std::vector<ReflectionColumn> indices;
  for (const gemmi::Mtz::Column& column : mtz.columns) {
    ReflectionColumn own{column.label, column.type, {}, column.dataset_id};
    for (size_t i = column.idx; i < mtz.data.size(); i += mtz.columns.size()) {
      own.values.push_back(mtz.data[i] == mtz.valm ? NAN : mtz.data[i]);
    }
    for (const gemmi::Mtz::Dataset& dataset : mtz.datasets) {
      if (dataset.id != column.dataset_id) continue;
      own.wavelength = dataset.wavelength;
      own.cell = cell_of(dataset.cell);
    }
    (column.type == 'H' ? indices : table.columns).push_back(std::move(own));
  }
  if (indices.size() < 3) throw std::runtime_error("it has no columns H, K and L");
  if (std::ranges::all_of(indices, [](const auto& c) { return c.label.size() == 1; })) {
    std::ranges::stable_sort(indices, {}, &ReflectionColumn::label);
  }
  for (size_t i = 0; i < indices[0].values.size(); ++i) {
    table.hkl.push_back(
        checked_indices(path, {indices[0].values[i], indices[1].values[i], indices[2].values[i]}));
  }
  return table;
}

gemmi::Mtz to_gemmi(const MtzHeader& header) {
  gemmi::Mtz mtz(true);
  mtz.title = std::string("Harker ") + version();
  mtz.spacegroup = gemmi::find_spacegroup_by_name(header.group.name());
  const auto add = [&](const MtzHeader::Dataset& own) {
    gemmi::Mtz::Dataset& dataset = mtz.add_dataset(own.name);
    dataset.project_name = "harker";
    dataset.crystal_name = "crystal";
    dataset.wavelength = own.wavelength;
    for (const std::string_view column : split(own.columns)) {
      mtz.add_column(std::string(column.substr(0, column.size() - 2)), column.back(), -1, -1,
                     false);
    }
  };
  add({"native", header.wavelength, header.columns});
  std::ranges::for_each(header.others, add);
  mtz.set_cell_for_all(gemmi::UnitCell(header.cell.parameters()));
  if (header.is_sorted) mtz.sort_order = {1, 2, 3, 0, 0};
  for (const MtzBatch& batch : header.batches) mtz.batches.push_back(to_gemmi(batch));
  return mtz;
}

std::string mtz_bytes(gemmi::Mtz& mtz) {
  mtz.nreflections = static_cast<int>(mtz.data.size() / mtz.columns.size());
  std::string file;
  mtz.write_to_string(file);
  return file;
}

// The rows that hold the minimum or the maximum of a column, or of 1/d^2.
std::vector<float> extreme_rows(const gemmi::Mtz& mtz, std::span<const float> rows) {
  if (rows.empty()) return {};
  const size_t width = mtz.columns.size();
  std::vector<std::pair<double, const float*>> minima(2 * (width + 1), {INFINITY, rows.data()});
  for (const float* row = rows.data(); row < rows.data() + rows.size(); row += width) {
    const auto offer = [&](size_t slot, double value) {
      if (value < minima[slot].first) minima[slot] = {value, row};
    };
    for (size_t i = 0; i <= width; ++i) {
      const double value =
          i < width ? row[i] : mtz.cell.calculate_1_d2_double(row[0], row[1], row[2]);
      offer(2 * i, value);
      offer(2 * i + 1, -value);
    }
  }
  std::vector<float> extremes;
  for (const auto& [value, row] : minima) extremes.insert(extremes.end(), row, row + width);
  return extremes;
}

}  // namespace

ReflectionColumns read_mtz_columns(const std::filesystem::path& path, ByteSpan content) {
  return naming_file_in_faults(path, kUnusableMtz, [&] {
    const gemmi::Mtz mtz = parse_mtz(content);
    if (is_unmerged(mtz)) {
      throw std::runtime_error("its reflections are not merged (`harker scale` merges them)");
    }
    return mtz_columns(path, mtz);
  });
}

UnmergedMtz read_mtz_batches(const std::filesystem::path& path, ByteSpan content) {
  return naming_file_in_faults(path, kUnusableMtz, [&] {
    const gemmi::Mtz mtz = parse_mtz(content);
    if (!is_unmerged(mtz)) throw std::runtime_error("its reflections are merged already");
    UnmergedMtz file{mtz_columns(path, mtz)};
    restore_indices(mtz, file.table);
    for (const auto& batch : mtz.batches) file.batches.push_back(from_gemmi(batch));
    return file;
  });
}

void write_mtz(const std::filesystem::path& path, const MtzHeader& header,
               std::vector<float> rows) {
  gemmi::Mtz mtz = to_gemmi(header);
  mtz.data = std::move(rows);
  write_whole(path, mtz_bytes(mtz));
}

// gemmi writes only a table that it holds whole. So it gets the extreme rows alone, which give the
// header its ranges, and the header's row count and position are then corrected.
void write_mtz_in_blocks(const std::filesystem::path& path, const MtzHeader& header, size_t blocks,
                         const std::function<void(std::vector<float>&, size_t)>& fill) {
  gemmi::Mtz mtz = to_gemmi(header);
  write_whole(path, [&](std::ostream& out) {
    std::vector<std::vector<float>> pending(blocks), extremes(blocks);
    size_t values = 0;
    const auto make = [&](size_t n) {
      fill(pending[n], n);
      extremes[n] = extreme_rows(mtz, pending[n]);
    };
    out << std::string(kRecord, '\0');
    parallel_stream(blocks, {}, make, [&](size_t n) {
      const std::vector<float> rows = std::move(pending[n]), own = std::move(extremes[n]);
      out.write(reinterpret_cast<const char*>(rows.data()), std::ssize(rows) * 4);
      values += rows.size();
      mtz.data.insert(mtz.data.end(), own.begin(), own.end());
      mtz.data = extreme_rows(mtz, mtz.data);
    });
    std::string file = mtz_bytes(mtz);
    file.erase(kRecord, 4 * mtz.data.size());
    const std::string counts = fmt::format("NCOL {:8} {:12} {:8}", mtz.columns.size(),
                                           values / mtz.columns.size(), mtz.batches.size());
    file.replace(file.find("NCOL "), counts.size(), counts);
    // The header's position counts words from 1. One that needs 64 bits has a field of its own.
    const auto position = static_cast<int64_t>(values + kRecord / 4 + 1);
    const int32_t short_position = position > INT32_MAX ? -1 : static_cast<int32_t>(position);
    std::memcpy(&file[4], &short_position, 4);
    if (short_position < 0) std::memcpy(&file[12], &position, 8);
    out << std::string_view(file).substr(kRecord);
    out.seekp(0) << std::string_view(file).substr(0, kRecord);
  });
}

}  // namespace harker
