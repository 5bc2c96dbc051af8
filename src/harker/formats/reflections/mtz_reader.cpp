#include <fmt/core.h>

#include <gemmi/mtz.hpp>

#include <algorithm>

#include "harker/core/error.h"
#include "harker/formats/reflections/mtz_batches.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

constexpr size_t kRecord = 80;

std::optional<Cell> cell_of(const gemmi::UnitCell& c) {
  const Cell cell{c.a, c.b, c.c, c.alpha, c.beta, c.gamma};
  return c.is_crystal() && cell.is_valid() ? std::optional(cell) : std::nullopt;
}

// gemmi believes the header's place, and its count of batches.
void check_header(std::string_view content) {
  const bool is_big_endian = static_cast<uint8_t>(content.at(9)) >> 4 == 1;
  const auto number = [&](size_t at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i) {
      value =
          value << 8 | static_cast<uint8_t>(content.at(at + (is_big_endian ? i : size - 1 - i)));
    }
    return value;
  };
  const uint64_t word = number(4, 4) == UINT32_MAX ? number(12, 8) : number(4, 4);
  if (word <= kRecord / 4 || word > content.size() / 4) {
    throw std::runtime_error("its header is not where it says");
  }
  for (size_t at = 4 * (word - 1); at < content.size(); at += kRecord) {
    const std::string record = lower_case(content.substr(at, kRecord));
    if (!record.starts_with("ncol")) continue;
    const auto words = split(record);
    const double batches =
        words.size() == 3
            ? 0
            : (words.size() == 4 ? parse_number(words[3]).value_or(HUGE_VAL) : HUGE_VAL);
    if (batches * kRecord > static_cast<double>(content.size())) {
      throw std::runtime_error("its counts are damaged");
    }
  }
}

// The headers come first, so that the sizes which they claim are checked before any is believed.
gemmi::Mtz parse(ByteSpan content) {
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
  check_header(as_text(content));
  const gemmi::Mtz header = read(false);
  if (header.nreflections < 0 ||
      kRecord + 4 * header.columns.size() * header.nreflections > content.size()) {
    throw std::runtime_error("it holds fewer reflections than its header says");
  }
  return read(true);
}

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

// Undoes each row's move into the asymmetric unit, which M/ISYM records.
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

// The places are those of CCP4's description of the format.
MtzBatch batch_of(const gemmi::Mtz::Batch& header) {
  const auto at = [&](size_t place) {
    return place < header.floats.size() && std::isfinite(header.floats[place])
               ? header.floats[place]
               : 0.0;
  };
  const auto vector = [&](size_t place) { return Vec3{at(place), at(place + 1), at(place + 2)}; };
  return {header.number, header.ints.size() > 20 ? header.ints[20] : 0,
          at(36),        at(37),
          at(86),        Mat3::from_columns(vector(6), vector(9), vector(12)),
          vector(38),    vector(83).length() > 0 ? vector(83) : vector(80)};
}

template <class Work>
auto naming_faults(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(path, fmt::format("this MTZ cannot be used: {}", error.what()));
  }
}

ReflectionColumns columns_of(const std::filesystem::path& path, const gemmi::Mtz& mtz) {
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

}  // namespace

ReflectionColumns read_mtz_columns(const std::filesystem::path& path, ByteSpan content) {
  return naming_faults(path, [&] {
    const gemmi::Mtz mtz = parse(content);
    if (is_unmerged(mtz)) {
      throw std::runtime_error("its reflections are not merged (`harker scale` merges them)");
    }
    return columns_of(path, mtz);
  });
}

MtzBatches read_mtz_batches(const std::filesystem::path& path, ByteSpan content) {
  return naming_faults(path, [&] {
    const gemmi::Mtz mtz = parse(content);
    if (!is_unmerged(mtz)) throw std::runtime_error("its reflections are merged already");
    MtzBatches file{columns_of(path, mtz)};
    restore_indices(mtz, file.table);
    std::ranges::transform(mtz.batches, std::back_inserter(file.batches), batch_of);
    return file;
  });
}

}  // namespace harker
