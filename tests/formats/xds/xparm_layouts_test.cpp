#include <gtest/gtest.h>

#include "harker/formats/bytes/file_io.h"
#include "harker/formats/import/geometry_file.h"
#include "support/files.h"
#include "support/models.h"
#include "support/samples.h"

namespace harker::test {
namespace {

TEST(Xparm, CountsPixelsFromOneInEitherLayout) {
  const TempFolder folder;
  const auto file = [&](const std::string& name, const std::string& content) {
    write_whole(folder / name, content);
    return folder / name;
  };
  for (const char* text : {sample::kXparm, sample::kOldXparm}) {
    Experiment e = make_experiment();
    GeometryFile(file("GXPARM.XDS", text)).apply(e);
    EXPECT_NEAR(e.beam_centre().value_or(Pixels()).x, 100.5, 1e-9);
    EXPECT_NEAR(e.beam_centre().value_or(Pixels()).y, 47.5, 1e-9);
    EXPECT_EQ(e.beam.wavelength, 1.25);
    EXPECT_LT((e.goniometer.axis - Vec3{0, -1, 0}).length(), 1e-9);
    EXPECT_EQ(e.detector.panels.at(0).material, "Si");
  }
  EXPECT_FAULT(GeometryFile(file("XPARM.XDS", std::string(sample::kXparm, 150))), InputError,
               "cut short");
}

}  // namespace
}  // namespace harker::test
