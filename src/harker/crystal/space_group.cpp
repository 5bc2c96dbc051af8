#include "harker/crystal/space_group.h"

#include <algorithm>
#include <gemmi/symmetry.hpp>
#include <span>

#include "harker/core/parallel.h"

namespace harker {
namespace {

constexpr int kDenominator = gemmi::Op::DEN;
// gemmi's table begins with the settings of International Tables B; the rest move origins.
constexpr size_t kStandardSettings = 530;

gemmi::Op::Miller to_gemmi(const Miller& hkl) { return {hkl.h, hkl.k, hkl.l}; }

// gemmi's matrices act on coordinates; their transposes act on indices.
IntMatrix on_indices(const gemmi::Op::Rot& rot, int divisor) {
  IntMatrix matrix;
  for (int i = 0; i < 3; ++i) {
    matrix.rows[i] = {rot[0][i] / divisor, rot[1][i] / divisor, rot[2][i] / divisor};
  }
  return matrix;
}

Operation operation_of(const gemmi::Op& op) {
  const auto real = [](const auto& v) {
    return Vec3{1.0 * v[0] / kDenominator, 1.0 * v[1] / kDenominator, 1.0 * v[2] / kDenominator};
  };
  return {{{real(op.rot[0]), real(op.rot[1]), real(op.rot[2])}}, real(op.tran)};
}

gemmi::Op to_gemmi(const Operation& operation) {
  gemmi::Op op = gemmi::Op::identity();
  const auto whole = [](double x) { return static_cast<int>(std::lround(x * kDenominator)); };
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) op.rot[i][j] = whole(operation.rotation.rows[i][j]);
    op.tran[i] = whole(operation.translation[i]);
  }
  return op;
}

}  // namespace

struct SpaceGroup::Tables {
  explicit Tables(const gemmi::SpaceGroup& entry)
      : group(entry),
        operations(entry.operations()),
        asu(&entry),
        name(entry.xhm()),
        hall_symbol(entry.hall),
        laue_class(entry.laue_str()),
        to_primitive(on_indices(entry.centred_to_primitive().rot, 1), kDenominator) {
    std::vector<IntMatrix> rotations;
    rotations.reserve(operations.sym_ops.size());
    for (const gemmi::Op& op : operations.sym_ops) {
      rotations.push_back(on_indices(op.rot, kDenominator));
    }
    laue_group = LaueGroup::generated_by(rotations).value_or(LaueGroup());
    const char family = "amothhc"[static_cast<int>(entry.crystal_system())];
    const char lattice = entry.hm[0];
    const bool one_face = lattice == 'A' || lattice == 'B' || (family == 'm' && lattice != 'P');
    bravais_symbol = {family, one_face ? 'C' : lattice};
  }

  gemmi::SpaceGroup group;
  gemmi::GroupOps operations;
  gemmi::ReciprocalAsu asu;
  std::string name, hall_symbol, laue_class, bravais_symbol;
  BasisChange to_primitive;
  LaueGroup laue_group;
};

SpaceGroup::SpaceGroup() {
  static const auto kTriclinic = std::make_shared<const Tables>(gemmi::get_spacegroup_p1());
  tables_ = kTriclinic;
}

std::optional<SpaceGroup> SpaceGroup::named(const std::string& name) {
  const gemmi::SpaceGroup* entry = gemmi::find_spacegroup_by_name(name);
  if (entry == nullptr) {
    // Subscripts may be typed in brackets, as SHELX does, or after an underscore.
    std::string plain = name;
    std::erase_if(
        plain, [](char c) { return std::string_view("()_{} ").find(c) != std::string_view::npos; });
    if (plain.size() < name.size() && std::isalpha(static_cast<unsigned char>(plain[0])) != 0) {
      entry = gemmi::find_spacegroup_by_name(plain);
    }
  }
  // gemmi reads the number 0 as P 1.
  if (entry == nullptr || name.find_first_not_of("0 ") == std::string::npos) return std::nullopt;
  return SpaceGroup(std::make_shared<const Tables>(*entry));
}

std::optional<SpaceGroup> SpaceGroup::named(const std::string& name, const Cell& cell) {
  auto group = named(name);
  // Hexagonal axes have gamma / alpha = 4/3, and rhombohedral axes have 1.
  if (!group || group->centring() != 'R' || cell.gamma > 1.125 * cell.alpha) return group;
  return named(group->name().substr(0, group->name().find(':')) + ":R");
}

std::optional<SpaceGroup> SpaceGroup::from_hall_symbol(const std::string& symbol) {
  try {
    const auto* entry = gemmi::find_spacegroup_by_ops(gemmi::symops_from_hall(symbol.c_str()));
    if (entry == nullptr) return std::nullopt;
    return SpaceGroup(std::make_shared<const Tables>(*entry));
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::optional<std::pair<SpaceGroup, BasisChange>> SpaceGroup::tabulated_setting(
    const std::string& hall) {
  if (const auto group = from_hall_symbol(hall)) return {{*group, {}}};
  const size_t open = hall.find('('), close = hall.rfind(')');
  const auto group = from_hall_symbol(hall.substr(0, open));
  if (!group || close == std::string::npos || close < open) return std::nullopt;
  // A mere shift of the origin is three numbers, and does not touch the indices.
  const std::string change = hall.substr(open + 1, close - open - 1);
  if (change.find(',') == std::string::npos) return {{*group, {}}};
  try {
    const IntMatrix back = on_indices(gemmi::parse_triplet(change).rot, 1);
    const auto is_small = [](const Miller& row) { return row.real().length() < 20 * kDenominator; };
    if (!std::ranges::all_of(back.rows, is_small) || back.determinant() <= 0) return std::nullopt;
    return {{*group, BasisChange(back, kDenominator)}};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

BasisChange SpaceGroup::to_reference() const {
  return BasisChange(on_indices(tables_->group.basisop().rot, 1), kDenominator);
}

const std::vector<SpaceGroup>& SpaceGroup::all_settings() {
  static const std::vector<SpaceGroup> kGroups = [] {
    std::vector<SpaceGroup> groups;
    for (const auto& entry : std::span(gemmi::spacegroup_tables::main, kStandardSettings)) {
      if (entry.ext != '1') groups.push_back(SpaceGroup(std::make_shared<const Tables>(entry)));
    }
    return groups;
  }();
  return kGroups;
}

const std::vector<SpaceGroup>& SpaceGroup::all() {
  static const std::vector<SpaceGroup> kGroups = [] {
    std::vector<SpaceGroup> groups;
    for (int number = 1; number <= 230; ++number) {
      const auto& entry = gemmi::get_spacegroup_reference_setting(number);
      groups.push_back(SpaceGroup(std::make_shared<const Tables>(entry)));
    }
    return groups;
  }();
  return kGroups;
}

int SpaceGroup::number() const { return tables_->group.number; }
const std::string& SpaceGroup::name() const { return tables_->name; }
const std::string& SpaceGroup::hall_symbol() const { return tables_->hall_symbol; }
const std::string& SpaceGroup::laue_class() const { return tables_->laue_class; }
const std::string& SpaceGroup::bravais_symbol() const { return tables_->bravais_symbol; }
char SpaceGroup::centring() const { return tables_->group.centring_type(); }
bool SpaceGroup::is_sohncke() const { return tables_->group.is_sohncke(); }
bool SpaceGroup::is_centrosymmetric() const { return tables_->group.is_centrosymmetric(); }
bool SpaceGroup::is_symmorphic() const { return tables_->group.is_symmorphic(); }
const LaueGroup& SpaceGroup::laue_group() const { return tables_->laue_group; }
const BasisChange& SpaceGroup::to_primitive() const { return tables_->to_primitive; }

std::optional<Operation> Operation::parse(const std::string& text) {
  try {
    return operation_of(gemmi::parse_triplet(text));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string Operation::text() const { return to_gemmi(*this).triplet(); }

std::optional<SpaceGroup> SpaceGroup::from_operations(const std::vector<Operation>& operations) {
  std::vector<gemmi::Op> ops;
  ops.reserve(operations.size());
  for (const Operation& operation : operations) ops.push_back(to_gemmi(operation).wrap());
  const auto* entry = gemmi::find_spacegroup_by_ops(gemmi::split_centering_vectors(ops));
  if (entry == nullptr) return std::nullopt;
  return SpaceGroup(std::make_shared<const Tables>(*entry));
}

std::vector<SpaceGroup> SpaceGroup::screw_variants() const {
  std::vector<SpaceGroup> variants{*this};
  if (!is_sohncke()) return variants;
  for (const auto& entry : std::span(gemmi::spacegroup_tables::main, kStandardSettings)) {
    if (!entry.is_sohncke() || entry.laue_str() != laue_class() ||
        entry.hm[0] != tables_->group.hm[0]) {
      continue;
    }
    const SpaceGroup other(std::make_shared<const Tables>(entry));
    if (other != *this && other.laue_group() == laue_group()) variants.push_back(other);
  }
  return variants;
}

SpaceGroup SpaceGroup::enantiomorph() const {
  if (!tables_->group.is_enantiomorphic()) return *this;
  std::vector<Operation> inverted = operations();
  for (Operation& operation : inverted) operation.translation = -operation.translation;
  return from_operations(inverted).value_or(*this);
}

std::vector<Operation> SpaceGroup::operations() const {
  std::vector<Operation> all;
  for (const gemmi::Op& op : tables_->operations) all.push_back(operation_of(op));
  return all;
}

bool SpaceGroup::is_absent_by_centring(const Miller& hkl) const {
  return std::ranges::any_of(tables_->operations.cen_ops, [&](const gemmi::Op::Tran& shift) {
    return gemmi::GroupOps::has_phase_shift(shift, to_gemmi(hkl));
  });
}

bool SpaceGroup::is_absent(const Miller& hkl) const {
  return tables_->operations.is_systematically_absent(to_gemmi(hkl));
}

bool SpaceGroup::is_centric(const Miller& hkl) const {
  return tables_->operations.is_reflection_centric(to_gemmi(hkl));
}

int SpaceGroup::epsilon(const Miller& hkl) const {
  return tables_->operations.epsilon_factor_without_centering(to_gemmi(hkl));
}

AsuIndex SpaceGroup::to_asu(const Miller& hkl) const {
  const auto [index, isym] = tables_->asu.to_asu(to_gemmi(hkl), tables_->operations);
  return {{index[0], index[1], index[2]}, isym};
}

std::vector<Miller> SpaceGroup::unique_reflections(const Cell& cell, double s2_min,
                                                   double s2_max) const {
  const ReciprocalBasis basis = cell.reciprocal_basis();
  const auto reach = [&](double edge) { return static_cast<int>(edge * std::sqrt(s2_max)) + 1; };
  const Miller limit{reach(cell.a), reach(cell.b), reach(cell.c)};
  return ordered_collect<Miller>(2 * limit.h + 1, 1, [&](std::vector<Miller>& found, size_t i) {
    for (Miller m{static_cast<int>(i) - limit.h, -limit.k, 0}; m.k <= limit.k; ++m.k) {
      for (m.l = -limit.l; m.l <= limit.l; ++m.l) {
        if (!tables_->asu.is_in(to_gemmi(m)) || m.is_origin()) continue;
        const double s2 = (basis * m.real()).length_squared();
        if (s2 >= s2_min && s2 <= s2_max && !is_absent(m)) found.push_back(m);
      }
    }
  });
}

}  // namespace harker
