// Parses the text of a CrystFEL geometry file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <set>

#include "harker/core/error.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"
#include "harker/formats/crystfel/geom.h"

namespace harker {
namespace {

constexpr size_t kMaxPanels = 4096;

class GeomReader {
 public:
  explicit GeomReader(CrystfelGeom& geom) : geom_(geom), lines_(geom.path) {}

  void read() {
    while (lines_.next()) {
      geom_.text.append(lines_.line()).append("\n");
      const std::string_view line = trimmed(lines_.line().substr(0, lines_.line().find(';')));
      if (line.empty()) continue;
      const size_t equals = line.find('=');
      if (equals == std::string_view::npos) lines_.fail("it is not of the form 'name = value'");
      const std::string_view name = trimmed(line.substr(0, equals));
      const size_t slash = name.rfind('/');
      key_ = lower_case(name.substr(slash + 1));
      value_ = trimmed(line.substr(equals + 1));
      const std::string owner(slash == std::string_view::npos ? "" : name.substr(0, slash));
      const bool is_known = owner.empty()                          ? set_global() || set(defaults_)
                            : lower_case(owner).starts_with("bad") ? set(geom_.regions[owner])
                                                                   : set(panel_named(owner));
      if (!is_known && !is_irrelevant()) unused_.insert(key_);
    }
    for (GeomPanel& panel : geom_.panels) complete(panel);
    if (!geom_.beam.number) geom_.beam.unit *= energy_scale_;
    if (!unused_.empty()) {
      geom_.notes.push_back(fmt::format("These keys of {} are not used: {}.",
                                        geom_.path.filename().string(), fmt::join(unused_, ", ")));
    }
  }

 private:
  using Units = std::initializer_list<std::pair<const char*, double>>;

  // Whether the key is one that cannot affect the geometry, so that ignoring it needs no note.
  bool is_irrelevant() const {
    return std::ranges::any_of(
        std::array{"group", "rigid_group", "peak_", "badrow", "rail_", "clen_for"},
        [&](const char* start) { return key_.starts_with(start); });
  }

  GeomPanel& panel_named(const std::string& name) {
    const auto known = std::ranges::find(geom_.panels, lower_case(name),
                                         [](const GeomPanel& p) { return lower_case(p.name); });
    if (known != geom_.panels.end()) return *known;
    if (geom_.panels.size() == kMaxPanels) lines_.fail("there are more than 4096 panels");
    GeomPanel& panel = geom_.panels.emplace_back(defaults_);
    panel.name = name;
    return panel;
  }

  double number() const { return lines_.number(value_, key_.c_str()); }
  int index() const {
    const size_t value = lines_.count(value_, key_.c_str());
    if (value > 65534) lines_.fail(key_ + " is over 65534");
    return static_cast<int>(value);
  }
  uint32_t bits() const {
    const bool is_hex = lower_case(value_).starts_with("0x");
    const std::string_view digits = value_.substr(is_hex ? 2 : 0);
    uint32_t value = 0;
    const char* const last = std::to_address(digits.end());
    const auto [end, error] =
        std::from_chars(std::to_address(digits.begin()), last, value, is_hex ? 16 : 10);
    if (error != std::errc() || end != last) lines_.fail(key_ + " is not a mask of 32 bits");
    return value;
  }

  // Parses a number or an HDF5 path, with an optional unit. Without one, a number is in the first
  // of the units, and a path has the factor `of_location`.
  GeomValue quantity(Units units, double of_location) const {
    const auto words = split(value_);
    if (words.empty() || words.size() > 2) {
      lines_.fail(key_ + " needs a value, and may have a unit");
    }
    GeomValue value{parse_number(words[0])};
    if (!value.number) value.location = words[0];
    if (!value.number && std::string_view("0123456789+-.").find(words[0][0]) != std::string::npos) {
      lines_.number(words[0], key_.c_str());
    }
    value.unit = value.number ? units.begin()->second : of_location;
    if (words.size() == 1) return value;
    const auto* const unit =
        std::ranges::find(units, lower_case(words[1]), [](const auto& u) { return u.first; });
    if (unit == units.end()) lines_.fail(fmt::format("{} cannot be in '{}'", key_, words[1]));
    value.unit = unit->second;
    return value;
  }
  GeomValue length() const { return quantity({{"m", 1000}, {"mm", 1}}, 1); }

  // Parses a direction such as "-0.01x +y".
  Vec3 direction() const {
    std::string text = lower_case(value_);
    std::erase_if(text, [](char c) { return c == ' ' || c == '\t'; });
    Vec3 sum;
    for (size_t begin = 0; begin < text.size();) {
      const size_t end = text.find_first_of("xyz", begin);
      if (end == std::string::npos) lines_.fail(key_ + " is not a direction such as '-0.1x +1.0y'");
      std::string factor = text.substr(begin, end - begin);
      if (factor.empty() || factor == "+" || factor == "-") factor += '1';
      sum += kUnitVectors[text[end] - 'x'] * lines_.number(factor, key_.c_str());
      begin = end + 1;
    }
    return sum;
  }

  bool set_global() {
    using enum CrystfelGeom::BeamKind;
    if (key_ == "wavelength") {
      GeomValue value = quantity({{"m", 1e10}, {"a", 1}, {"nm", 10}}, 1e10);
      // A value that would be over 0.1 mm in metres was meant in angstroms.
      if (value.number && *value.number * value.unit > 1e6) value.unit = 1;
      std::tie(geom_.beam_kind, geom_.beam) = std::pair(wavelength, value);
    } else if (key_ == "photon_energy") {
      std::tie(geom_.beam_kind, geom_.beam) =
          std::pair(photon_energy, quantity({{"ev", 1}, {"kev", 1e3}}, 1));
    } else if (key_ == "electron_voltage") {
      std::tie(geom_.beam_kind, geom_.beam) =
          std::pair(electron_voltage, quantity({{"v", 1}, {"kv", 1e3}}, 1));
    } else if (key_ == "photon_energy_scale") {
      energy_scale_ = number();
    } else if (key_ == "bandwidth") {
      geom_.bandwidth = number();
      if (*geom_.bandwidth < 0 || *geom_.bandwidth > 0.1) {
        lines_.fail("bandwidth must be under 0.1");
      }
    } else if (key_ == "detector_shift_x" || key_ == "detector_shift_y") {
      const GeomValue value = length();
      if (!value.number) geom_.event_shifts[key_.back() - 'x'] = value;
      (key_.back() == 'x' ? geom_.shift.x : geom_.shift.y) = value.number.value_or(0) * value.unit;
    } else {
      return false;
    }
    return true;
  }

  bool set(GeomRegion& region) const {
    if (key_ == "panel") {
      region.panel = value_;
      return true;
    }
    constexpr std::array kAxes{"x", "y", "fs", "ss"};
    for (size_t axis = 0; axis < kAxes.size(); ++axis) {
      const bool is_min = key_ == std::string("min_") + kAxes[axis];
      if (!is_min && key_ != std::string("max_") + kAxes[axis]) continue;
      (is_min ? region.low : region.high)[axis % 2] = std::clamp(number(), -1e9, 1e9);
      region.is_in_laboratory = axis < 2;
      return true;
    }
    return false;
  }

  bool set_mask(GeomPanel& panel) const {
    static const std::map<std::string, std::string> kOlder{{"mask", "mask0_data"},
                                                           {"mask_file", "mask0_file"},
                                                           {"mask_good", "mask0_goodbits"},
                                                           {"mask_bad", "mask0_badbits"}};
    const std::string& key = kOlder.contains(key_) ? kOlder.at(key_) : key_;
    if (key.size() < 7 || !key.starts_with("mask") || key[4] < '0' || key[4] > '7') return false;
    GeomMask& mask = panel.masks[key[4] - '0'];
    if (key.ends_with("_data")) mask.data = value_;
    if (key.ends_with("_file")) mask.file = value_;
    if (key.ends_with("_goodbits")) mask.good_bits = bits();
    if (key.ends_with("_badbits")) mask.bad_bits = bits();
    return true;
  }

  bool set_dimension(GeomPanel& panel) const {
    if (key_.size() != 4 || !key_.starts_with("dim") || key_[3] < '0' || key_[3] > '7') {
      return false;
    }
    std::vector<int>& dimensions = panel.slab.dimensions;
    const size_t n = key_[3] - '0';
    dimensions.resize(std::max(dimensions.size(), n + 1), GeomSlab::kFast);
    const std::string value = lower_case(value_);
    if (value == "%") {
      dimensions[n] = GeomSlab::kEvent;
    } else if (value == "ss" || value == "fs") {
      dimensions[n] = value == "ss" ? GeomSlab::kSlow : GeomSlab::kFast;
    } else {
      dimensions[n] = index();
    }
    return true;
  }

  bool set(GeomPanel& p) const {
    const std::map<std::string_view, std::function<void()>> setters{
        {"data", [&] { p.slab.data = value_; }},
        {"min_fs", [&] { p.area.x0 = index(); }},
        {"min_ss", [&] { p.area.y0 = index(); }},
        {"max_fs", [&] { p.area.x1 = index() + 1; }},
        {"max_ss", [&] { p.area.y1 = index() + 1; }},
        {"corner_x", [&] { p.corner_x = number(); }},
        {"corner_y", [&] { p.corner_y = number(); }},
        {"fs", [&] { p.fast = direction(); }},
        {"ss", [&] { p.slow = direction(); }},
        {"res", [&] { p.pixel = 1000 / number(); }},
        {"clen", [&] { p.clen = length(); }},
        {"coffset", [&] { p.coffset = 1000 * number(); }},
        {"adu_per_photon", [&] { p.adu_per_photon = number(); }},
        {"adu_per_ev", [&] { p.adu_per_ev = number(); }},
        {"max_adu", [&] { p.max_adu = lower_case(value_).starts_with("inf") ? 2e9 : number(); }},
        {"flag_lessthan", [&] { p.flag_below = std::max(p.flag_below, number()); }},
        {"flag_morethan", [&] { p.flag_above = std::min(p.flag_above, number()); }},
        {"flag_equal", [&] { p.flag_equal.push_back(number()); }},
        {"mask_edge_pixels", [&] { p.mask_edge_pixels = index(); }},
        {"no_index", [&] { p.no_index = value_ != "0" && lower_case(value_) != "false"; }}};
    const auto setter = setters.find(key_);
    if (setter == setters.end()) return set_mask(p) || set_dimension(p);
    setter->second();
    return true;
  }

  void complete(GeomPanel& panel) const {
    // Older files may give the defaults for clen, res and the mask bits after the panels.
    if (!panel.clen.is_given()) panel.clen = defaults_.clen;
    if (panel.pixel == 0) panel.pixel = defaults_.pixel;
    for (auto& [n, mask] : panel.masks) {
      if (mask.good_bits != 0 || mask.bad_bits != 0 || !defaults_.masks.contains(n)) continue;
      mask.good_bits = defaults_.masks.at(n).good_bits;
      mask.bad_bits = defaults_.masks.at(n).bad_bits;
    }
    std::erase_if(panel.masks, [](const auto& entry) { return entry.second.data.empty(); });
    const auto require = [&](bool holds, const char* what) {
      if (!holds) {
        throw InputError(geom_.path, fmt::format("the panel {} needs {}", panel.name, what));
      }
    };
    require(panel.area.x0 >= 0 && panel.area.y0 >= 0 && !panel.area.empty(),
            "min_fs, max_fs, min_ss and max_ss, each maximum at least its minimum");
    require(panel.corner_x && panel.corner_y, "corner_x and corner_y");
    require(panel.fast && panel.slow, "the directions fs and ss");
    require(panel.pixel > 0 && std::isfinite(panel.pixel), "res, its pixels to a metre");
    require(panel.clen.is_given(), "clen, the camera length");
    const std::vector<int>& d = panel.slab.dimensions;
    const auto slow = std::ranges::find(d, GeomSlab::kSlow);
    require(std::ranges::count(d, GeomSlab::kSlow) == 1 &&
                std::ranges::count(d, GeomSlab::kFast) == 1 &&
                std::ranges::count(d, GeomSlab::kEvent) <= 1 &&
                slow < std::ranges::find(d, GeomSlab::kFast),
            "one dimension ss, a later one fs, and at most one %");
  }

  CrystfelGeom& geom_;
  LineReader lines_;
  GeomPanel defaults_;
  std::string key_;
  std::string_view value_;
  std::set<std::string> unused_;
  double energy_scale_ = 1;
};

}  // namespace

CrystfelGeom::CrystfelGeom(std::filesystem::path file) : path(std::move(file)) {
  GeomReader(*this).read();
  if (panels.empty()) throw InputError(path, "it describes no panel");
  if (slabs().size() * extent().y1 > 65535) {
    throw InputError(path, "its panels have more than 65535 rows in all");
  }
  for (const auto& [name, region] : regions) {
    const auto is_named = [&wanted = region.panel](const GeomPanel& p) {
      return lower_case(p.name) == lower_case(wanted);
    };
    if (!region.panel.empty() && std::ranges::none_of(panels, is_named)) {
      throw InputError(path, fmt::format("{} lies on {}, which is no panel", name, region.panel));
    }
  }
}

}  // namespace harker
