#include <gtest/gtest.h>
#include <lz4.h>

#include "harker/core/error.h"
#include "harker/formats/stream/stream_decoder.h"
#include "support/files.h"
#include "support/stream_samples.h"

namespace harker::test {
namespace {

using namespace cbor;

template <class Kind>
Kind decoded_as(const std::string& bytes) {
  return std::get<Kind>(StreamDecoder().decode(span_of(bytes)));
}

std::string stored_pixels(const PixelChunk& chunk) {
  return std::string(as_text(chunk.unpacked().value_or(Bytes())));
}

// The figures are those that the messages' publisher and DECTRIS's own decoder give.
TEST(StreamMessages, ThoseOfARealEigerGiveItsGeometryAndItsCounts) {
  const fs::path folder = reference_data("images/stream");
  SKIP_WITHOUT(folder);
  const auto start = decoded_as<SeriesStart>(contents(folder / "start.cbor"));
  EXPECT_EQ(start.width, 4148);
  EXPECT_EQ(start.saturation, 21517);
  EXPECT_NEAR(start.beam_x.value_or(0), 2049.384, 1e-3);
  EXPECT_NEAR(start.distance.value_or(0), -0.2371592, 1e-7);
  EXPECT_FALSE(start.mask);

  const std::string message = contents(folder / "image.cbor");
  const auto image = decoded_as<StreamImage>(message);
  EXPECT_EQ(image.series, decoded_as<SeriesEnd>(contents(folder / "end.cbor")).series);
  EXPECT_EQ(std::pair(image.pixels.height, image.pixels.width), std::pair(4362, 4148));
  const std::string stored = stored_pixels(image.pixels);
  std::vector<uint16_t> pixels(stored.size() / 2);
  std::memcpy(pixels.data(), stored.data(), stored.size());
  EXPECT_EQ(std::erase(pixels, 0), 16'840'483);
  EXPECT_EQ(std::erase(pixels, 65535), 1'253'075);
  ASSERT_EQ(pixels.size(), 18);
  EXPECT_EQ(std::ranges::max(pixels), 6504);
}

TEST(StreamMessages, AnImageMeansTheSameHoweverItIsEncoded) {
  const std::string pixels = ramp(300), usual = picture(69, compressed(pixels, 2));
  const std::string data = text("data") + map({{"difference", whole(0)}, {"threshold_1", usual}});
  for (const std::string& message :
       {image(1, 4, usual), image(1, 4, picture(69, bytes(pixels))),
        image(1, 4, picture(69, compressed(pixels, 4))),
        // No tag, a map that a break ends, an id that is a half-precision float, and the type last.
        "\xbf" + data + text("image_id") + std::string("\xf9\x44\x00", 3) + text("user_data") +
            "\x9f\xf6\xf5\x7f\x61x\xff\x20\xff" + text("type") + text("image") + "\xff"}) {
    const auto decoded = decoded_as<StreamImage>(message);
    EXPECT_EQ(decoded.number, 5);
    EXPECT_EQ(stored_pixels(decoded.pixels), pixels);
  }
}

TEST(StreamMessages, JungfraujochsHaveSignedPixelsAnAxisAndOtherTypes) {
  const std::string axis = map({{"start", real(5)},
                                {"increment", real(-0.2)},
                                {"axis", array({whole(0), whole(2), whole(0)})}});
  const auto header = decoded_as<SeriesStart>(
      start(1, 9, {{"detector_distance", real(0.07)}, {"goniometer", map({{"spindle", axis}})}}));
  EXPECT_EQ(header.distance, 0.07);
  EXPECT_EQ(header.increment, -0.2);
  EXPECT_EQ(header.axis.value_or(Vec3()).y, 1);
  const std::string sent = message("image", 1,
                                   {{"image_id", whole(1)},
                                    {"original_image_id", whole(7)},
                                    {"data", map({{"default", picture(77, bytes(ramp(-5)))}})}});
  const auto decoded = decoded_as<StreamImage>(sent);
  EXPECT_TRUE(decoded.pixels.storage.is_signed);
  EXPECT_EQ(decoded.exposed_number, 8);
  EXPECT_EQ(StreamDecoder().decode(span_of(message("calibration", 1))).index(), 0);
}

TEST(StreamMessages, StreamV1ComesInPartsOrInSeparateMessages) {
  const std::string pixels = ramp(0).substr(0, 32) + std::string(160, '\0');
  std::string block(400, '\0');
  block.resize(LZ4_compress_default(pixels.data(), block.data(), 192, 400));
  for (const auto& [encoding, content] :
       {std::pair{"bs16-lz4<", bslz4(pixels, 2)}, {"lz4<", block}, {"<", pixels}}) {
    const std::vector<std::string> parts = v1_parts(encoding, content);
    for (const bool are_separate : {false, true}) {
      StreamDecoder decoder;
      std::vector<StreamMessage> all;
      all.reserve(parts.size());
      for (size_t n = 0; n < parts.size(); ++n) {
        all.push_back(
            decoder.decode(span_of(parts[n]), are_separate || n == 0 || n == 6 || n == 10));
      }
      const auto& header = std::get<SeriesStart>(all[5]);
      EXPECT_EQ(std::tuple(header.planned, header.distance, header.increment),
                std::tuple(10, 0.15, 0.1));
      EXPECT_EQ(stored_pixels(header.mask.value_or(PixelChunk())), parts[5]);
      EXPECT_EQ(std::get<StreamImage>(all[8]).number, 3);
      EXPECT_EQ(stored_pixels(std::get<StreamImage>(all[8]).pixels), pixels);
      EXPECT_EQ(std::get<SeriesEnd>(all[10]).series, header.id);
      EXPECT_EQ(decoder.decode(span_of("the beamline's appendix"), false).index(), 0);
    }
  }
}

TEST(StreamMessages, ABadOneIsRefusedWithItsCauseAndTheNextIsRead) {
  const std::string sound = image(1, 0);
  const std::string huge =
      tag(40, array({array({whole(30000), whole(30000)}), tag(69, bytes(ramp(0)))}));
  StreamDecoder decoder;
  for (const auto& [bad, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "cut short"},
           {sound + "x", "not one CBOR item"},
           {"\xff", "not CBOR"},
           {std::string(5000, '\x81'), "nested too deeply"},
           {head(4, uint64_t{1} << 60) + std::string(2'000'000, '\0'), "a million items"},
           {head(2, UINT64_MAX), "cut short"},
           {whole(5), "no type"},
           {R"({"a": 1})", "no type"},
           {image(1, 0, huge), "do not fit"},
           {image(1, 0, picture(65, bytes(ramp(0)))), "little-endian"},
           {image(1, 2'000'000'000), "no number"}}) {
    EXPECT_FAULT(decoder.decode(span_of(bad)), InputError, cause);
    EXPECT_TRUE(std::holds_alternative<StreamImage>(decoder.decode(span_of(sound))));
  }
  for (size_t size = 0; size < sound.size(); ++size) {
    EXPECT_FAULT(decoder.decode(span_of(sound).first(size)), InputError, "cut short");
  }
}

}  // namespace
}  // namespace harker::test
