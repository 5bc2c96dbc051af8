#include "harker/core/cell.h"

#include <fmt/core.h>

#include <algorithm>

#include "harker/core/statistics.h"

namespace harker {
namespace {

// This cosine is exactly zero at 90 degrees, so that right angles survive a round trip.
double cos_degrees(double angle) { return std::sin(radians(90 - angle)); }

}  // namespace

Cell Cell::of(const RealBasis& basis) { return of(basis * basis.transposed()); }

Cell Cell::of(const Matrix<Indices, Indices>& metric) {
  const auto edge = [&](int i) { return std::sqrt(metric.rows[i][i]); };
  const auto angle = [&](int i, int j) {
    return 90 - degrees(std::asin(std::clamp(metric.rows[i][j] / (edge(i) * edge(j)), -1.0, 1.0)));
  };
  return {edge(0), edge(1), edge(2), angle(1, 2), angle(0, 2), angle(0, 1)};
}

Cell Cell::median_of(std::span<const Cell> cells) {
  Cell middle;
  for (const auto part : {&Cell::a, &Cell::b, &Cell::c, &Cell::alpha, &Cell::beta, &Cell::gamma}) {
    std::vector<double> values(cells.size());
    std::ranges::transform(cells, values.begin(), part);
    middle.*part = median(std::move(values));
  }
  return middle;
}

RealBasis Cell::real_basis() const {
  const double sin_gamma = std::sin(radians(gamma));
  const double cx = c * cos_degrees(beta);
  const double cy = c * (cos_degrees(alpha) - cos_degrees(beta) * cos_degrees(gamma)) / sin_gamma;
  return {{{{a, 0, 0},
            {b * cos_degrees(gamma), b * sin_gamma, 0},
            {cx, cy, std::sqrt(c * c - cx * cx - cy * cy)}}}};
}

ReciprocalBasis Cell::reciprocal_basis() const {
  return of(metric().inverse()).real_basis().transposed();
}

Matrix<Indices, Indices> Cell::metric() const {
  const double ab = a * b * cos_degrees(gamma);
  const double ac = a * c * cos_degrees(beta);
  const double bc = b * c * cos_degrees(alpha);
  return {{{{a * a, ab, ac}, {ab, b * b, bc}, {ac, bc, c * c}}}};
}

double Cell::volume() const { return std::sqrt(metric().determinant()); }

bool Cell::is_valid() const {
  return std::min({a, b, c, alpha, beta, gamma}) > 0 && std::max({alpha, beta, gamma}) < 180 &&
         std::isfinite(volume()) && volume() > 1e-3 * a * b * c;
}

double Cell::distance_to(const Cell& other) const {
  return std::max({std::abs(a / other.a - 1), std::abs(b / other.b - 1), std::abs(c / other.c - 1),
                   radians(std::abs(alpha - other.alpha)), radians(std::abs(beta - other.beta)),
                   radians(std::abs(gamma - other.gamma))});
}

std::string Cell::text() const {
  return fmt::format("{:.3f} {:.3f} {:.3f}  {:.2f} {:.2f} {:.2f}", a, b, c, alpha, beta, gamma);
}

}  // namespace harker
