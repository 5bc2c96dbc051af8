// Properties of the elements, by atomic number. An unknown element, 0, is treated as oxygen.
#pragma once

#include <array>
#include <string>

namespace harker {

inline constexpr int kHydrogen = 1, kCarbon = 6, kNitrogen = 7, kOxygen = 8, kPhosphorus = 15,
                     kSulphur = 16;
inline constexpr int kLastElement = 98;

/// An atomic form factor, f(s^2) = sum of a exp(-b s^2 / 4), where s = 1/d.
struct FormFactor {
  std::array<double, 5> a{}, b{};

  double at(double s2) const;
};

/// Form factors of neutral atoms, from International Tables C: for X-rays in electrons (table
/// 6.1.1.4), and for electrons in angstroms (table 4.3.2.2).
FormFactor xray_form_factor(int element);
FormFactor electron_form_factor(int element);

double van_der_waals_radius(int element);
double covalent_radius(int element);
bool is_metal(int element);

/// The element of a symbol such as "Se" or "FE"; 0 if there is none. Deuterium is hydrogen.
int element_of_symbol(const std::string& symbol);
std::string element_symbol(int element);

/// The dispersion corrections f' and f'' of a free atom, in electrons (Cromer and Liberman 1970, J.
/// Chem. Phys. 53, 1891). They miss the white line at an absorption edge.
struct Dispersion {
  double real = 0, imaginary = 0;
};
Dispersion dispersion_of(int element, double wavelength);

}  // namespace harker
