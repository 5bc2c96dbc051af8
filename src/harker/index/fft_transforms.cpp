#include "harker/index/fft_transforms.h"

#include <tuple>

#include "harker/core/parallel.h"
#include "harker/device/buffer.h"
#include "harker/device/device_fft.h"

namespace harker {

extern const Program fft_search_program;

std::vector<FftPeak> peaks_on_cpu(const CubeProblem& problem) {
  const int edge = problem.edge;
  FftGrid<float> cube({edge, edge, edge});
  const CubeLayout layout{edge, static_cast<int>(cube.row_length())};
  float* const values = cube.row(0, 0);
  for (const uint32_t cell : problem.cells) {
    values[cell / edge * cube.row_length() + cell % edge] = 1;
  }
  cube.forward();
  return ordered_collect<FftPeak>(edge, 1, [&](std::vector<FftPeak>& found, size_t plane) {
    const int z = static_cast<int>(plane);
    for (int y = 0; y < edge; ++y) {
      const float* row = cube.row(y, z);
      for (int x = 0; x < edge / 2; ++x) {
        if (row[2 * x] * row[2 * x] + row[2 * x + 1] * row[2 * x + 1] <= problem.min_power) {
          continue;
        }
        if (FftPeak peak{x, y, z}; find_peak(values, layout, &peak)) found.push_back(peak);
      }
    }
  });
}

std::vector<FftPeak> peaks_on_device(const Device& device, const CubeProblem& problem,
                                     size_t first_capacity) {
  const int edge = problem.edge;
  const Queue queue(device);
  DeviceFft<float> fft(queue, {edge, edge, edge});
  const CubeLayout layout{edge, static_cast<int>(fft.row_length())};
  Buffer<float> cube;
  Buffer<uint32_t> cells, counter;
  Buffer<FftPeak> found;
  queue.for_each({fft_search_program, "mark_cells"}, problem.cells.size(), layout,
                 cells.assign(queue, problem.cells), cube.zeros(queue, fft.size()));
  fft.forward(cube.span());
  const auto search = [&](size_t capacity) -> size_t {
    queue.for_each({fft_search_program, "find_peaks"}, size_t{1} * edge * edge * edge / 2, layout,
                   problem.min_power, cube.span(), static_cast<uint32_t>(capacity),
                   counter.zeros(queue, 1), found.resize(queue, capacity));
    return queue.download(counter.span())[0];
  };
  const size_t count = search(first_capacity);
  if (count > first_capacity) search(count);
  std::vector<FftPeak> peaks = queue.download(found.span().first(count));
  std::ranges::sort(peaks, {}, [](const FftPeak& s) { return std::tuple(s.z, s.y, s.x); });
  return peaks;
}

std::vector<Period> periods_on_cpu(const LineProblem& problem) {
  const RealFft fft(problem.bins);
  std::vector<Period> periods(problem.directions.size());
  parallel_blocks(periods.size(), 256, [&](size_t begin, size_t end) {
    std::vector<float> histogram(problem.bins);
    std::vector<std::complex<float>> spectrum(problem.bins / 2 + 1);
    for (size_t i = begin; i < end; ++i) {
      const Direction along = problem.directions[i];
      std::ranges::fill(histogram, 0.0F);
      for (const ScaledPoint& p : problem.points) ++histogram[bin_along(along, p, problem.bins)];
      fft.forward(histogram, spectrum);
      periods[i] = strongest_period(reinterpret_cast<const float*>(spectrum.data()),
                                    along.first_term, problem.last_term);
    }
  });
  return periods;
}

std::vector<Period> periods_on_device(const Device& device, const LineProblem& problem) {
  // 16 MB of rows at a time, which fills any GPU.
  const int batch = (1 << 22) / problem.bins;
  const Queue queue(device);
  DeviceFft<float> fft(queue, {problem.bins, batch, 1, true});
  Buffer<ScaledPoint> points;
  Buffer<Direction> directions;
  Buffer<float> rows;
  Buffer<Period> periods;
  const size_t total = problem.directions.size();
  points.assign(queue, problem.points);
  directions.assign(queue, problem.directions);
  rows.zeros(queue, fft.size());
  periods.resize(queue, total);
  for (uint32_t first = 0; first < total; first += batch) {
    const size_t count = std::min<size_t>(batch, total - first);
    queue.launch({fft_search_program, "project_points"}, {count, device.info().group_size}, first,
                 static_cast<uint32_t>(problem.points.size()), problem.bins, points.span(),
                 directions.span(), rows.span());
    fft.forward(rows.span());
    queue.for_each({fft_search_program, "find_periods"}, count, first, problem.bins,
                   problem.last_term, directions.span(), rows.span(), periods.span());
  }
  return queue.download(periods.span());
}

}  // namespace harker
