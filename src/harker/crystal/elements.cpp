#include "harker/crystal/elements.h"

#include <cmath>
#include <gemmi/c4322.hpp>
#include <gemmi/fprime.hpp>
#include <gemmi/it92.hpp>

namespace harker {
namespace {

int or_oxygen(int element) { return element > 0 && element <= kLastElement ? element : kOxygen; }

}  // namespace

double FormFactor::at(double s2) const {
  double sum = 0;
  for (size_t j = 0; j < a.size(); ++j) sum += a[j] * std::exp(-b[j] * s2 / 4);
  return sum;
}

FormFactor xray_form_factor(int element) {
  const auto& c = gemmi::IT92<double>::data[or_oxygen(element)];
  return {{c.a(0), c.a(1), c.a(2), c.a(3), c.c()}, {c.b(0), c.b(1), c.b(2), c.b(3), 0}};
}

FormFactor electron_form_factor(int element) {
  const auto& c = gemmi::C4322<double>::data[or_oxygen(element)];
  return {{c.a(0), c.a(1), c.a(2), c.a(3), c.a(4)}, {c.b(0), c.b(1), c.b(2), c.b(3), c.b(4)}};
}

double van_der_waals_radius(int element) { return gemmi::Element(or_oxygen(element)).vdw_r(); }
bool is_metal(int element) { return gemmi::Element(or_oxygen(element)).is_metal(); }

double covalent_radius(int element) { return gemmi::Element(or_oxygen(element)).covalent_r(); }

int element_of_symbol(const std::string& symbol) {
  const int element = symbol.size() > 2 ? 0 : gemmi::Element(symbol).atomic_number();
  return element <= kLastElement ? element : 0;
}

std::string element_symbol(int element) { return gemmi::Element(element).name(); }

Dispersion dispersion_of(int element, double wavelength) {
  constexpr double kElectronVoltAngstroms = 12398.42;
  Dispersion own;
  own.real = gemmi::cromer_liberman(element, kElectronVoltAngstroms / wavelength, &own.imaginary);
  return own;
}

}  // namespace harker
