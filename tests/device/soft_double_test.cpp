// Doubles on a device that has none, against the host's own arithmetic.
#include <gtest/gtest.h>

#include "harker/core/random.h"
#include "harker/device/buffer.h"
#include "harker/device/lower_doubles.h"
#include "support/devices.h"
#include "support/files.h"

namespace harker {
extern const Program rotation_program;
}

namespace harker::test {
namespace {

// Evaluates C expressions in the doubles x and y on the device, for each pair of numbers.
std::vector<double> on_device(const Device& device, const std::vector<std::string>& expressions,
                              const std::vector<double>& pairs) {
  std::string source =
      std::string(rotation_program.preprocessed_source) +
      "__kernel void evaluate(uint count, __global const double* in, __global double* out) {"
      "const uint i = get_global_id(0); if (i >= count) return;"
      "const double x = in[2 * i], y = in[2 * i + 1];";
  for (size_t n = 0; n < expressions.size(); ++n) {
    source += fmt::format("out[{} * i + {}] = {};", expressions.size(), n, expressions[n]);
  }
  source += "}";
  const Program program{"test", "", "", source.c_str()};
  const Queue queue(device);
  Buffer<double> in, out;
  queue.for_each({program, "evaluate"}, pairs.size() / 2, in.assign(queue, pairs),
                 out.resize(queue, pairs.size() / 2 * expressions.size()));
  return queue.download(out.span());
}

std::vector<double> awkward_pairs() {
  const std::vector<double> special{0.0,
                                    -0.0,
                                    1,
                                    -1,
                                    0.5,
                                    1.5,
                                    -2.5,
                                    0x1p52,
                                    0x1p-1074,
                                    0x1p-1022,
                                    0x1.fffffffffffffp1023,
                                    HUGE_VAL,
                                    -HUGE_VAL,
                                    NAN};
  std::vector<double> pairs;
  for (const double x : special) {
    for (const double y : special) pairs.insert(pairs.end(), {x, y});
  }
  Random random(1);
  for (int n = 0; n < 20000; ++n) {
    const auto any = [&] { return std::bit_cast<double>(random.bits() >> (n % 8 == 0 ? 11 : 0)); };
    // Few bits give ties, and near neighbours cancel.
    const auto short_one = [&] {
      return std::ldexp(std::rint(1e8 * random.normal()), n % 60 - 40);
    };
    const double x = 100 * random.normal();
    pairs.insert(pairs.end(),
                 {any(), any(), short_one(), short_one(), x, -x * (1 + 1e-14 * random.normal()), x,
                  std::ldexp(random.normal(), -n % 70)});
  }
  return pairs;
}

TEST(DeviceSoftDouble, ArithmeticHasTheHostsBits) {
  const std::vector<std::string> expressions{"x + y",
                                             "x - y",
                                             "x * y",
                                             "x / y",
                                             "sqrt(x)",
                                             "floor(x)",
                                             "ceil(x)",
                                             "rint(x)",
                                             "x < y",
                                             "x >= y",
                                             "x != y",
                                             "fabs(x) < 1e18 ? (long)x : 7",
                                             "fabs(x) > 1e-37 ? (float)x : 0.5f",
                                             "-x * 3 - 0.1 / (2 + y)"};
  const std::vector<double> pairs = awkward_pairs();
  for_each_device_without_doubles([&](const Device& device) {
    const std::vector<double> found = on_device(device, expressions, pairs);
    for (size_t i = 0; i < pairs.size() / 2; ++i) {
      const double x = pairs[2 * i], y = pairs[2 * i + 1];
      const std::vector<double> expected{x + y,
                                         x - y,
                                         x * y,
                                         x / y,
                                         std::sqrt(x),
                                         std::floor(x),
                                         std::ceil(x),
                                         std::rint(x),
                                         x < y ? 1.0 : 0.0,
                                         x >= y ? 1.0 : 0.0,
                                         x != y ? 1.0 : 0.0,
                                         std::abs(x) < 1e18 ? std::trunc(x) + 0.0 : 7,
                                         std::abs(x) > 1e-37 ? static_cast<float>(x) : 0.5,
                                         -x * 3 - 0.1 / (2 + y)};
      for (size_t n = 0; n < expected.size(); ++n) {
        const double own = found[i * expected.size() + n];
        ASSERT_TRUE(std::bit_cast<uint64_t>(own) == std::bit_cast<uint64_t>(expected[n]) ||
                    (std::isnan(own) && std::isnan(expected[n])))
            << fmt::format("{} of {:a} and {:a} is {:a}, not {:a}", expressions[n], x, y, own,
                           expected[n]);
      }
    }
  });
}

TEST(DeviceSoftDouble, FunctionsAreGoodToFifteenDigits) {
  Random random(2);
  std::vector<double> pairs(20000);
  for (double& value : pairs) value = 30 * random.normal() * std::pow(random.uniform(), 4);
  for_each_device_without_doubles([&](const Device& device) {
    const auto found =
        on_device(device, {"exp(x)", "sin(x)", "cos(x)", "atan2(y, x)", "erfc(fabs(x))"}, pairs);
    for (size_t i = 0; i < pairs.size() / 2; ++i) {
      const double x = pairs[2 * i], y = pairs[2 * i + 1];
      ASSERT_NEAR(found[5 * i] / std::exp(x), 1, 1e-15) << x;
      ASSERT_NEAR(found[5 * i + 1], std::sin(x), 1e-15) << x;
      ASSERT_NEAR(found[5 * i + 2], std::cos(x), 1e-15) << x;
      ASSERT_NEAR(found[5 * i + 3], std::atan2(y, x), 1e-15) << x;
      ASSERT_NEAR(found[5 * i + 4], std::erfc(std::abs(x)), 1e-15) << x;
    }
  });
}

TEST(LowerDoubles, RefusesWhatItWouldGetWrong) {
  for (const char* body : {"x++;", "p[n++] += x;", "x = tan(x);", "n = !x;"}) {
    EXPECT_FAULT(lower_doubles(fmt::format("void f(double x, int n, double* p) {{ {} }}", body)),
                 std::logic_error, "cannot be lowered");
  }
}

}  // namespace
}  // namespace harker::test
