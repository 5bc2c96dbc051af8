#include "harker/mr/wigner_sums.h"

#include "harker/core/parallel.h"
#include "harker/core/vector.h"
#include "harker/device/buffer.h"
#include "harker/mr/rotation_math.h"

namespace harker {

extern const Program rotation_program;

namespace {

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
    for (int pair = 0; pair < (2 * degree + 1) * (degree + 1); ++pair) {
      starts.push_back(wigner_start(order_m(pair, degree), order_n(pair, degree)));
    }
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

bool sum_on_device(const Device& device, const WignerTables& tables,
                   std::span<const std::complex<float>> products,
                   std::vector<std::complex<float>>& sums) {
  if (!device.can_run(rotation_program)) return false;
  const Queue queue(device);
  Buffer<double> cosines, powers, starts;
  Buffer<std::complex<float>> input, output;
  queue.for_each({rotation_program, "sum_degrees"}, sums.size(), tables.degree, tables.angles,
                 cosines.assign(queue, tables.cosines), powers.assign(queue, tables.powers),
                 starts.assign(queue, tables.starts), input.assign(queue, products),
                 output.resize(queue, sums.size()));
  queue.download(output.span(), sums.data());
  return true;
}

}  // namespace

double wigner_start(int m, int n) {
  const int sines = std::abs(m - n), cosines = std::abs(m + n);
  double binomial = 1;
  for (int i = 1; i <= sines; ++i) binomial *= 1.0 * (cosines + i) / i;
  return (m > n && sines % 2 == 1 ? -1 : 1) * std::sqrt(binomial);
}

double polar_angle(int index, int angles) { return kPi * (index + 0.5) / angles; }

std::vector<std::complex<float>> wigner_sums(std::span<const std::complex<float>> products,
                                             int degree, int angles, Accelerator* accelerator) {
  const WignerTables tables(degree, angles);
  std::vector<std::complex<float>> sums(tables.starts.size() * angles);
  if (attempt(accelerator, "rotation", [&](const Device& device) {
        return sum_on_device(device, tables, products, sums);
      })) {
    return sums;
  }
  parallel_blocks(tables.starts.size(), 64, [&](size_t begin, size_t end) {
    for (size_t pair = begin; pair < end; ++pair) {
      sum_pair(tables, static_cast<int>(pair), &products[pair * (degree / 2 + 1)],
               &sums[pair * angles]);
    }
  });
  return sums;
}

}  // namespace harker
