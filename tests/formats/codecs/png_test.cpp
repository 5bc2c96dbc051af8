#include "harker/formats/codecs/png.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include "harker/core/random.h"

namespace harker {
namespace {

TEST(Png, ItsPiecesAreOneStreamToZlib) {
  constexpr size_t kWidth = 511;
  Random random(1);
  for (const size_t height : {1, 256, 300}) {
    Bytes pixels(kWidth * height), rows(pixels.size() + height);
    for (uint8_t& pixel : pixels) pixel = random.poisson(0.5);
    const Bytes file = encode_png(pixels, kWidth, {});
    const size_t first = as_text(file).find("IDAT") + 4;
    uLongf size = rows.size();
    ASSERT_EQ(uncompress(rows.data(), &size, &file[first], file.size() - first), Z_OK);
    for (size_t i = 0; i < pixels.size(); ++i) ASSERT_EQ(rows[i + i / kWidth + 1], pixels[i]);
  }
}

}  // namespace
}  // namespace harker
