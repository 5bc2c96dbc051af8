#include "harker/integrate/profile.h"

namespace harker {

SpotShapeModel::Streaks ProfileModel::streaks_of(const Prediction& prediction) const {
  const SpotResponse response =
      mosaic.responses.of(prediction.impact.panel, prediction.s1, prediction.z);
  SpotShapeModel::Streaks streaks;
  // The crystal's second moments, projected along the ray. The unit is about one square pixel.
  const double per_length = 1 / response.shift_x.length();
  const Vec3 x = response.shift_x * per_length, y = response.shift_y * per_length;
  for (int n = 0; n < 6; ++n) {
    const int i = n % 3, j = n < 3 ? n : (n + 1) % 3;
    streaks[n] = {0, 0, x[i] * x[j], (x[i] * y[j] + x[j] * y[i]) / 2, y[i] * y[j]};
  }
  const Mat3 spread = mosaic.tensor * square(curve.mosaicity() * mosaic.growth_at(prediction.z));
  const Vec3 along = response.along_ring();
  const double in_frames = response.z.dot(spread * response.z) + 1e-12;
  const double explained = square(along.dot(spread * response.z)) / in_frames;
  const auto along_ring = [&](double variance) {
    return SpotShape{0, 0, variance * square(response.tangent.x),
                     variance * response.tangent.x * response.tangent.y,
                     variance * square(response.tangent.y)};
  };
  streaks[6] = along_ring(along.dot(spread * along) - explained);
  streaks[7] = along_ring(explained / (1 + 12 * in_frames));
  const double progress = mosaic.responses.progress_at(prediction.z) - 0.5;
  streaks[8] = {0, 0, progress, 0, progress};
  return streaks;
}

}  // namespace harker
