#include "harker/crystal/miller.h"

#include <numeric>

namespace harker {
namespace {

std::optional<Miller> divided(const Miller& m, int divisor) {
  if (divisor == 1) return m;
  if (m.h % divisor != 0 || m.k % divisor != 0 || m.l % divisor != 0) return std::nullopt;
  return Miller{m.h / divisor, m.k / divisor, m.l / divisor};
}

}  // namespace

std::vector<Miller> indices_within(int limit) {
  const int side = 2 * limit + 1;
  std::vector<Miller> all(size_t{1} * side * side * side);
  for (int n = 0; Miller& m : all) {
    m = {n / (side * side) - limit, n / side % side - limit, n % side - limit};
    ++n;
  }
  return all;
}

BasisChange::BasisChange(const IntMatrix& numerator, int denominator) {
  int common = denominator;
  for (const Miller& row : numerator.rows) {
    common = std::gcd(std::gcd(common, row.h), std::gcd(row.k, row.l));
  }
  if (denominator < 0) common = -common;
  for (int i = 0; i < 3; ++i) {
    const Miller& row = numerator.rows[i];
    numerator_.rows[i] = {row.h / common, row.k / common, row.l / common};
  }
  denominator_ = denominator / common;
}

BasisChange BasisChange::operator*(const BasisChange& first) const {
  return BasisChange(numerator_ * first.numerator_, denominator_ * first.denominator_);
}

BasisChange BasisChange::inverse() const {
  const int d = denominator_;
  const IntMatrix scaling{{{{d, 0, 0}, {0, d, 0}, {0, 0, d}}}};
  return BasisChange(scaling * numerator_.adjugate(), numerator_.determinant());
}

std::optional<Miller> BasisChange::apply(const Miller& hkl) const {
  return divided(numerator_ * hkl, denominator_);
}

std::optional<IntMatrix> BasisChange::apply(const IntMatrix& rotation) const {
  IntMatrix result = numerator_ * rotation * numerator_.adjugate();
  for (Miller& row : result.rows) {
    const auto whole = divided(row, numerator_.determinant());
    if (!whole) return std::nullopt;
    row = *whole;
  }
  return result;
}

std::string BasisChange::text() const {
  std::string text;
  for (const Miller& row : numerator_.rows) {
    std::string part = text.empty() ? "" : ",";
    const size_t start = part.size();
    for (int j = 0; j < 3; ++j) {
      if (row[j] == 0) continue;
      const int common = std::gcd(row[j], denominator_);
      if (row[j] < 0 || part.size() > start) part += row[j] < 0 ? '-' : '+';
      if (std::abs(row[j]) != common) part += std::to_string(std::abs(row[j]) / common);
      part += "hkl"[j];
      if (denominator_ != common) part.append("/").append(std::to_string(denominator_ / common));
    }
    text += part;
  }
  return text;
}

}  // namespace harker
