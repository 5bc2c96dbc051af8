#include "harker/formats/images/nxmx_scaling.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/core/statistics.h"

namespace harker {

std::vector<float> NxmxScaling::Term::on_frame(size_t index) const {
  if (!field) return {static_cast<float>(typical)};
  const auto lock = hdf5_lock();
  std::vector<hsize_t> sides = field.shape(), start(sides.size());
  if (sides.size() != 2) {
    start[0] = index;
    sides[0] = 1;
  }
  std::vector<float> values(sides.size() == 1 ? 1 : sides.back() * sides[sides.size() - 2]);
  if (!field.read_hyperslab(start, sides, H5T_NATIVE_FLOAT, values.data())) {
    throw FrameFault(FrameFault::Kind::unreadable,
                     fmt::format("{}: {} has no value for frame {}", field.file()->path().string(),
                                 field.path(), index + 1));
  }
  return values;
}

NxmxScaling::Term NxmxScaling::read_term(const Hdf5Node& group, const std::string& name,
                                         double neutral, int width, int height) {
  // The older spelling has no prefix.
  const Hdf5Node field = group / ("data_" + name) ? group / ("data_" + name) : group / name;
  if (!field.is_dataset()) return {neutral};
  const std::vector<hsize_t> shape = field.shape();
  const std::vector<double> values = shape.size() < 2 ? field.numbers() : std::vector<double>();
  Term term{.field = field};
  if (shape.size() < 2) {
    term.typical = values.empty() ? NAN : median(values);
    if (std::ranges::count(values, term.typical) == std::ssize(values)) term.field = {};
  } else if (shape.size() < 4 && shape[0] > 0 && std::cmp_equal(shape.back(), width) &&
             std::cmp_equal(shape[shape.size() - 2], height)) {
    const std::vector<float> first = term.on_frame(0);
    term.typical = median(std::vector<double>(first.begin(), first.end()));
  } else {
    term.typical = NAN;
  }
  if (!std::isfinite(term.typical) || (neutral == 1 && term.typical <= 0)) {
    throw InputError(field.file()->path(),
                     field.path() + " is not a usable number for all, each frame or each pixel");
  }
  return term;
}

NxmxScaling::NxmxScaling(const Hdf5Node& data_group, int width, int height)
    : factor_(read_term(data_group, "scaling_factor", 1, width, height)),
      offset_(read_term(data_group, "offset", 0, width, height)) {}

void NxmxScaling::apply(size_t index, int added, double saturation, Frame& frame) const {
  const std::vector<float> factors = factor_.on_frame(index), offsets = offset_.on_frame(index);
  const auto at = [](const std::vector<float>& values, size_t i) {
    return values[values.size() > 1 ? i : 0];
  };
  std::vector<uint32_t> scaled(frame.size());
  frame.visit([&]<class Pixel>(const Pixel* pixels) {
    const auto limit = trusted_limit<Pixel>({.trusted_max = saturation + added});
    for (size_t i = 0; i < scaled.size(); ++i) {
      const double counts = (1.0 * pixels[i] - added + at(offsets, i)) * at(factors, i);
      const double value = std::max(counts / factor() - offset() + added, 0.0);
      scaled[i] = pixels[i] <= limit && value < 2e9 ? static_cast<uint32_t>(std::lround(value))
                                                    : UINT32_MAX;
    }
  });
  std::ranges::copy(scaled, frame.reset<uint32_t>(frame.width(), frame.height()).begin());
}

}  // namespace harker
