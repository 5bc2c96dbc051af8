#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harker/core/random.h"
#include "harker/formats/bytes/table_text.h"

namespace harker::test {
namespace {

TEST(TableText, NumbersAreThoseOfTheGeneralFormatter) {
  Random random(3);
  for (int n = 0; n < 2000; ++n) {
    const double value = (random.normal() < 0 ? -1 : 1) * std::exp(random.uniform(0, 14));
    std::string text;
    append_fixed(text, value, n % 12, n % 5);
    ASSERT_EQ(text, fmt::format("{:{}.{}f}", value, std::max(n % 12, 1), n % 5));
  }
}

}  // namespace
}  // namespace harker::test
