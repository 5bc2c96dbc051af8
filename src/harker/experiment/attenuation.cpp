#include "harker/experiment/attenuation.h"

#include <algorithm>
#include <cctype>
#include <span>

namespace harker {
namespace {

struct MassAttenuation {
  double kev;
  double cm2_per_gram;
};

// An energy that stands twice is an absorption edge.
// clang-format off
constexpr auto kSilicon = std::to_array<MassAttenuation>({
    {2, 2777},       {3, 978.4},      {4, 452.9},      {5, 245.0},      {6, 147.0},
    {8, 64.68},      {10, 33.89},     {15, 10.34},     {20, 4.464},     {30, 1.436},
    {40, 0.7012},    {50, 0.4385},    {60, 0.3207},    {80, 0.2228},    {100, 0.1835},
    {150, 0.1448},
});
constexpr auto kCadmiumTelluride = std::to_array<MassAttenuation>({
    {2, 1664},       {3, 614.6},      {3.537, 406.4},  {3.537, 778.7},  {3.727, 684.0},
    {3.727, 860.1},  {4.018, 715.1},  {4.018, 793.4},  {4.341, 656.2},  {4.341, 932.8},
    {4.612, 813.5},  {4.612, 943.8},  {4.939, 799.9},  {4.939, 865.3},  {6, 528.6},
    {8, 249.2},      {10, 138.1},     {15, 46.57},     {20, 21.44},     {26.711, 9.834},
    {26.711, 29.43}, {31.814, 18.73}, {31.814, 34.92}, {40, 19.30},     {50, 10.67},
    {60, 6.542},     {80, 3.019},     {100, 1.671},    {150, 0.6071},
});
constexpr auto kAir = std::to_array<MassAttenuation>({
    {2, 527.9},      {3, 162.5},      {3.203, 134.0},  {3.203, 148.5},  {4, 77.88},
    {5, 40.27},      {6, 23.41},      {8, 9.921},      {10, 5.120},     {15, 1.614},
    {20, 0.7779},    {30, 0.3538},    {40, 0.2485},    {50, 0.2080},    {60, 0.1875},
    {80, 0.1662},    {100, 0.1541},   {150, 0.1356},
});
constexpr auto kHelium = std::to_array<MassAttenuation>({
    {2, 6.863},      {3, 2.007},      {4, 0.9329},     {5, 0.5766},     {6, 0.4195},
    {8, 0.2933},     {10, 0.2476},    {15, 0.2092},    {20, 0.1960},    {30, 0.1838},
    {50, 0.1703},    {100, 0.1486},   {150, 0.1336},
});
// clang-format on

// The linear attenuation coefficient in 1/mm, interpolated in the logarithms of both energy and
// coefficient. E [keV] = 12.39842 / wavelength [A].
double per_millimetre(std::span<const MassAttenuation> table, double grams_per_cm3,
                      double wavelength) {
  const double kev = 12.39842 / wavelength;
  const auto above = std::find_if(table.begin() + 1, table.end() - 1,
                                  [&](const MassAttenuation& point) { return point.kev > kev; });
  const MassAttenuation& below = *(above - 1);
  const double slope =
      std::log(above->cm2_per_gram / below.cm2_per_gram) / std::log(above->kev / below.kev);
  return below.cm2_per_gram * std::pow(kev / below.kev, slope) * grams_per_cm3 / 10;
}

}  // namespace

std::optional<std::string> sensor_material_named(const std::string& name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  if (letters == "si" || letters == "silicon") return "Si";
  if (letters == "cdte" || letters == "cadmiumtelluride") return "CdTe";
  return std::nullopt;
}

double sensor_attenuation(const std::string& material, double wavelength) {
  return material == "CdTe" ? per_millimetre(kCadmiumTelluride, 6.2, wavelength)
                            : per_millimetre(kSilicon, 2.33, wavelength);
}

double medium_attenuation(Medium medium, double wavelength) {
  if (medium == Medium::vacuum) return 0;
  return medium == Medium::air ? per_millimetre(kAir, 1.205e-3, wavelength)
                               : per_millimetre(kHelium, 1.663e-4, wavelength);
}

}  // namespace harker
