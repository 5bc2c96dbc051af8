#include "harker/mr/rotation_function.h"

#include "harker/core/statistics.h"
#include "harker/device/buffer.h"
#include "harker/device/shrinking.h"
#include "harker/mr/rotation_math.h"

namespace harker {

extern const Program rotation_program;

namespace {

using Coefficients = std::vector<std::complex<float>>;

// d(l, m, n) at its lowest l, divided by sin(beta / 2)^|m - n| cos(beta / 2)^|m + n|.
double wigner_start(int m, int n) {
  const int sines = std::abs(m - n), cosines = std::abs(m + n);
  double binomial = 1;
  for (int i = 1; i <= sines; ++i) binomial *= 1.0 * (cosines + i) / i;
  return (m > n && sines % 2 == 1 ? -1 : 1) * std::sqrt(binomial);
}

// The midpoint of step `index`, when 0 to pi is cut into `angles` equal steps.
double polar_angle(int index, int angles) { return kPi * (index + 0.5) / angles; }

// Expands a Patterson function in spherical harmonics on radial shells. Its centre of symmetry
// leaves only even l, and only the upper hemisphere to sample. Fejer's rule is exact for the polar
// integral.
class HarmonicExpansion {
 public:
  explicit HarmonicExpansion(const IntegrationSphere& sphere)
      : sphere_(sphere),
        degrees_(sphere.degree / 2 + 1),
        rings_(sphere.degree + 1),
        around_(fast_fft_size(2.25 * sphere.degree + 2)),
        fft_(around_),
        legendre_(size_t{1} * rings_ * (sphere.degree + 1) * degrees_) {
    parallel_for(rings_, [&](size_t ring) { tabulate(static_cast<int>(ring)); });
    for (int n = 0; n < around_; ++n) circle_.push_back(std::polar(1.0, 2 * kPi * n / around_));
  }

  /// The coefficients, by m from 0, then l / 2, then shell; each is weighted by its shell's radius.
  Coefficients of(const Grid3& map) const {
    const size_t orders = sphere_.degree + 1;
    Coefficients all(orders * degrees_ * sphere_.shells);
    parallel_for(sphere_.shells, [&](size_t shell) {
      const double step = sphere_.radius / sphere_.shells,
                   radius = (static_cast<double>(shell) + 0.5) * step;
      std::vector<float> values(around_);
      Coefficients waves(around_ / 2 + 1), sums(orders * degrees_);
      for (int ring = 0; ring < rings_; ++ring) {
        const Complex height = std::polar(radius, polar_angle(ring, 2 * rings_));
        for (int n = 0; n < around_; ++n) {
          values[n] = static_cast<float>(
              map.interpolated({height.imag() * circle_[n].real(),
                                height.imag() * circle_[n].imag(), height.real()}));
        }
        fft_.forward(values, waves);
        const float* weights = &legendre_[ring * sums.size()];
        for (size_t m = 0; m < orders; ++m) {
          for (size_t n = m * degrees_ + m / 2; n < (m + 1) * degrees_; ++n) {
            sums[n] += waves[m] * weights[n];
          }
        }
      }
      for (size_t n = 0; n < sums.size(); ++n) {
        all[n * sphere_.shells + shell] = sums[n] * static_cast<float>(radius * std::sqrt(step));
      }
    });
    return all;
  }

 private:
  void tabulate(int ring) {
    const double angle = polar_angle(ring, 2 * rings_);
    double weight = 1;
    for (int k = 1; k <= rings_; ++k) weight -= 2 * std::cos(2 * k * angle) / (4 * k * k - 1);
    weight *= 2.0 / rings_ * 2 * kPi / around_;
    for (int m = 0; m <= sphere_.degree; ++m) {
      double before = 0, now = wigner_start(m, 0) * std::pow(std::sin(angle) / 2, m);
      for (int l = m; l <= sphere_.degree; ++l) {
        const double value = weight * now * std::sqrt((2 * l + 1) / (4 * kPi));
        if (l % 2 == 0 && std::abs(value) > 1e-20) {
          legendre_[(ring * (sphere_.degree + size_t{1}) + m) * degrees_ + l / 2] =
              static_cast<float>(value);
        }
        const WignerStep step = wigner_step(l, m, 0);
        before = std::exchange(now, step.slope * std::cos(angle) * now - step.back * before);
      }
    }
  }

  IntegrationSphere sphere_;
  size_t degrees_;
  int rings_, around_;
  RealFft fft_;
  std::vector<float> legendre_;
  std::vector<Complex> circle_;
};

// The radial integrals of first(l, m) conj(second(l, n)). Leaving out l = 0 removes the mean.
Coefficients products_of(const Coefficients& first, const Coefficients& second,
                         const IntegrationSphere& sphere) {
  const size_t degrees = sphere.degree / 2 + 1, shells = sphere.shells;
  Coefficients products((2 * sphere.degree + size_t{1}) * (sphere.degree + 1) * degrees);
  parallel_each(products.size() / degrees, 64, [&](size_t pair) {
    const int m = order_m(static_cast<int>(pair), sphere.degree),
              n = order_n(static_cast<int>(pair), sphere.degree);
    // A real function's term of order -m is (-1)^m times the conjugate of that of m.
    const float mirror = m < 0 ? -1 : 1, sign = m < 0 && m % 2 != 0 ? -1 : 1;
    for (size_t half = std::max((first_degree(m, n) + 1) / 2, 1); half < degrees; ++half) {
      const auto *a = &first[(std::abs(m) * degrees + half) * shells],
                 *b = &second[(n * degrees + half) * shells];
      float real = 0, imaginary = 0;
      for (size_t k = 0; k < shells; ++k) {
        real += a[k].real() * b[k].real() + mirror * a[k].imag() * b[k].imag();
        imaginary += mirror * a[k].imag() * b[k].real() - a[k].real() * b[k].imag();
      }
      products[pair * degrees + half] = {sign * real, sign * imaginary};
    }
  });
  return products;
}

struct WignerTables {
  WignerTables(int l_max, int count)
      : degree(l_max), angles(count), powers((2 * l_max + size_t{1}) * count) {
    for (int a = 0; a < angles; ++a) {
      cosines.push_back(std::cos(polar_angle(a, angles)));
      double power = 1;
      for (size_t at = a; at < powers.size(); at += angles) {
        // A term that starts so low stays negligible, and would slow the sums with denormals.
        powers[at] = power > 1e-140 ? power : 0;
        power = powers[at] * std::sin(polar_angle(a, angles) / 2);
      }
    }
    starts.resize((2 * degree + size_t{1}) * (degree + 1));
    parallel_each(starts.size(), 256, [&](size_t n) {
      const auto pair = static_cast<int>(n);
      starts[n] = wigner_start(order_m(pair, degree), order_n(pair, degree));
    });
  }

  int degree, angles;
  std::vector<double> cosines, starts;
  /// Powers of sin(beta / 2), by exponent and then beta. Reversing beta gives those of the cosine.
  std::vector<double> powers;
};

// The same sums as rotation.cl, but with beta as the inner loop, so that it vectorises.
void sum_pair(const WignerTables& tables, int pair, const std::complex<float>* products,
              std::complex<float>* sums) {
  const int m = order_m(pair, tables.degree), n = order_n(pair, tables.degree);
  const size_t angles = tables.angles;
  std::vector<double> before(angles), now(angles), real(angles), imaginary(angles);
  for (size_t a = 0; a < angles; ++a) {
    now[a] = tables.starts[pair] * tables.powers[magnitude_of(m - n) * angles + a] *
             tables.powers[magnitude_of(m + n) * angles + angles - 1 - a];
  }
  for (int l = first_degree(m, n); l <= tables.degree; ++l) {
    const std::complex<double> product = products[l / 2];
    for (size_t a = 0; l % 2 == 0 && a < angles; ++a) {
      real[a] += now[a] * product.real();
      imaginary[a] += now[a] * product.imag();
    }
    const WignerStep step = wigner_step(l, m, n);
    for (size_t a = 0; a < angles; ++a) {
      before[a] = (step.slope * tables.cosines[a] - step.offset) * now[a] - step.back * before[a];
    }
    now.swap(before);
  }
  for (size_t a = 0; a < angles; ++a) {
    sums[a] = {static_cast<float>(real[a]), static_cast<float>(imaginary[a])};
  }
}

void sum_on_device(const Device& device, const WignerTables& tables,
                   std::span<const std::complex<float>> products, Coefficients& sums) {
  const Queue queue(device);
  Buffer<double> cosines, powers, starts;
  cosines.assign(queue, tables.cosines);
  powers.assign(queue, tables.powers);
  starts.assign(queue, tables.starts);
  const size_t degrees = tables.degree / 2 + 1;
  in_parts_that_fit(tables.starts.size(), [&](size_t begin, size_t end) {
    Buffer<std::complex<float>> input, output;
    const size_t count = (end - begin) * tables.angles;
    queue.for_each({rotation_program, "sum_degrees"}, count, static_cast<int32_t>(begin),
                   tables.degree, tables.angles, cosines.span(), powers.span(), starts.span(),
                   input.assign(queue, products.subspan(begin * degrees, (end - begin) * degrees)),
                   output.resize(queue, count));
    queue.download(output.span(), &sums[begin * tables.angles]);
  });
}

}  // namespace

Coefficients wigner_sums(std::span<const std::complex<float>> products, int degree, int angles,
                         Accelerator* accelerator) {
  const WignerTables tables(degree, angles);
  Coefficients sums(tables.starts.size() * angles);
  if (attempt(accelerator, "rotation", [&](const Device& device) {
        sum_on_device(device, tables, products, sums);
        return true;
      })) {
    return sums;
  }
  parallel_each(tables.starts.size(), 64, [&](size_t pair) {
    sum_pair(tables, static_cast<int>(pair), &products[pair * (degree / 2 + 1)],
             &sums[pair * angles]);
  });
  return sums;
}

RotationFunction::RotationFunction(const Grid3& first, const Grid3& second,
                                   const IntegrationSphere& sphere, Accelerator* accelerator)
    : angles_(fast_fft_size(2.4 * sphere.degree + 2) / 2),
      side_(2 * angles_),
      values_(size_t{1} * angles_ * side_ * side_) {
  const HarmonicExpansion harmonics(sphere);
  const Coefficients sums =
      wigner_sums(products_of(harmonics.of(first), harmonics.of(second), sphere), sphere.degree,
                  angles_, accelerator);
  parallel_blocks(angles_, 2, [&](size_t begin, size_t end) {
    FftGrid<float> plane({side_, side_, 1});
    for (size_t angle = begin; angle < end; ++angle) {
      std::fill_n(plane.row(0, 0), plane.row_length() * side_, 0.0F);
      for (int pair = 0; pair < std::ssize(sums) / angles_; ++pair) {
        plane.terms(wrapped(order_m(pair, sphere.degree), side_), 0)[order_n(pair, sphere.degree)] =
            sums[size_t{1} * pair * angles_ + angle];
      }
      plane.backward();
      for (int y = 0; y < side_; ++y) {
        std::copy_n(plane.row(y, 0), side_, &values_[(angle * side_ + y) * side_]);
      }
    }
  });
}

Mat3 RotationFunction::orientation(size_t sample) const {
  const auto n = static_cast<int>(sample);
  const int gamma = n % side_, alpha = n / side_ % side_, beta = n / (side_ * side_);
  return rotation(kUnitVectors[2], 2 * kPi * alpha / side_) *
         rotation(kUnitVectors[1], polar_angle(beta, angles_)) *
         rotation(kUnitVectors[2], 2 * kPi * gamma / side_);
}

std::vector<Mat3> RotationFunction::highest(std::span<const Operation> operations,
                                            double separation, size_t max_count) const {
  // A sparse sample gives the height above which there are candidates enough.
  std::vector<double> some;
  for (size_t n = 0; n < values_.size(); n += 61) some.push_back(values_[n]);
  const auto wanted = static_cast<double>(40 * max_count * operations.size());
  const double threshold =
      quantile(std::move(some), 1 - std::min(0.15, wanted / static_cast<double>(values_.size())));
  // Of the rotations that symmetry makes equivalent, only the one with the smallest angle is kept.
  auto samples = ordered_collect<uint32_t>(values_.size(), 1 << 12, [&](auto& found, size_t n) {
    if (values_[n] < threshold) return;
    const Mat3 rotated = orientation(n);
    const double trace = rotated.dot(Mat3::identity()) + separation;
    if (std::ranges::none_of(
            operations, [&](const Operation& op) { return rotated.dot(op.rotation) > trace; })) {
      found.push_back(static_cast<uint32_t>(n));
    }
  });
  samples = sorted_by(samples, [&](uint32_t n) { return -values_[n]; });
  std::vector<Mat3> peaks, images;
  // The trace of a rotation by theta is 1 + 2 cos(theta).
  const double near = 1 + 2 * std::cos(separation);
  for (size_t i = 0; i < samples.size() && peaks.size() < max_count; ++i) {
    const Mat3 rotated = orientation(samples[i]);
    if (std::ranges::any_of(images, [&](const Mat3& image) { return rotated.dot(image) > near; })) {
      continue;
    }
    peaks.push_back(rotated);
    for (const Operation& op : operations) images.push_back(op.rotation * rotated);
  }
  return peaks;
}

bool are_same_orientation(const Mat3& first, const Mat3& second,
                          std::span<const Operation> operations, double angle) {
  return std::ranges::any_of(operations, [&](const Operation& op) {
    return first.dot(op.rotation * second) > 1 + 2 * std::cos(angle);
  });
}

}  // namespace harker
