#include "harker/model/density.h"

#include "harker/device/buffer.h"
#include "harker/device/shrinking.h"
#include "harker/model/density_loops.h"

namespace harker {

extern const Program density_program;

namespace {

// Calls visit(first of the brick's points, its place in the grid, count) for each run along x.
template <class Visit>
void each_run(const Bricks& bricks, size_t brick, const Grid3& grid, const Visit& visit) {
  const auto [x0, y0, z0] = bricks.corner(brick);
  const GridPoint& size = grid.layout().size;
  for (int p = 0; p < kBrickPoints; p += 4) {
    const int x = x0 + brick_x(p), y = y0 + brick_y(p), z = z0 + brick_z(p);
    if (x >= size[0] || y >= size[1] || z >= size[2]) continue;
    // A count that the compiler knows makes the usual copy one instruction.
    x + 4 <= size[0] ? visit(p, grid.row(y, z) + x, 4) : visit(p, grid.row(y, z) + x, size[0] - x);
  }
}

void paint_on_cpu(const Bricks& bricks, Grid3& grid) {
  const GridPoint& size = grid.layout().size;
  parallel_blocks(bricks.size(), bricks.counts[0], [&](size_t begin, size_t end) {
    const GridPoint corner = bricks.corner(begin);
    const size_t length = std::min(kBrickEdge, size[1] - corner[1]) * grid.fft().row_length();
    for (int z = corner[2]; z < std::min(corner[2] + kBrickEdge, size[2]); ++z) {
      std::fill_n(grid.row(corner[1], z), length, 0.0F);
    }
    alignas(64) BrickValues density;
    for (size_t brick = begin; brick < end; ++brick) {
      if (bricks.entries_of(brick).empty()) continue;
      gather_brick(bricks, brick, density);
      each_run(bricks, brick, grid,
               [&](int p, float* place, int count) { std::copy_n(&density[p], count, place); });
    }
  });
}

}  // namespace

struct DensityPainter::OnDevice {
  explicit OnDevice(const Device& device) : queue(device) {}

  // Paints the layers of bricks from `begin` up to `end` along z.
  void paint(const Bricks& bricks, int begin, int end, Grid3& grid) {
    const GridPoint& size = grid.layout().size;
    const size_t row_length = grid.fft().row_length(), in_layer = bricks.size() / bricks.counts[2];
    const int planes = std::min(end * kBrickEdge, size[2]) - begin * kBrickEdge;
    const auto own =
        std::span(bricks.starts).subspan(begin * in_layer, (end - begin) * in_layer + 1);
    queue.launch(
        {density_program, "gather_density"},
        {own.size() - 1, std::min(kBrickPoints, queue.device().info().group_size)}, size[0],
        size[1], planes, static_cast<uint32_t>(row_length), points.send(bricks.points),
        atoms.send(bricks.atoms), starts.send(own),
        entries.send(std::span(bricks.entries).subspan(own.front(), own.back() - own.front())),
        values.zeros(queue, row_length * size[1] * planes));
    queue.download(values.span(), grid.row(0, begin * kBrickEdge));
  }

  Queue queue;
  Staged<float> points{queue};
  Staged<DensityAtom> atoms{queue};
  Staged<uint32_t> starts{queue};
  Staged<BrickEntry> entries{queue};
  Buffer<float> values;
};

void DensityPainter::paint(const Bricks& bricks, Grid3& grid) {
  if (bricks.entries.empty()) {
    grid.clear();
    return;
  }
  const bool is_done = attempt(accelerator_, "density", [&](const Device& device) {
    in_parts_that_fit(bricks.counts[2], [&](size_t begin, size_t end) {
      // If this part does not fit, its buffers are freed.
      auto buffers = on_device_ ? std::move(on_device_) : std::make_shared<OnDevice>(device);
      buffers->paint(bricks, static_cast<int>(begin), static_cast<int>(end), grid);
      on_device_ = std::move(buffers);
    });
    return true;
  });
  if (!is_done) paint_on_cpu(bricks, grid);
}

std::vector<AtomGradient> differentiate_density(const Bricks& bricks, const Grid3& weights) {
  UnsetVector<BrickGradient> parts(bricks.entries.size());
  parallel_blocks(bricks.size(), bricks.counts[0], [&](size_t begin, size_t end) {
    for (size_t brick = begin; brick < end; ++brick) {
      if (bricks.entries_of(brick).empty()) continue;
      alignas(64) BrickValues values{};
      each_run(bricks, brick, weights, [&](int p, const float* place, int count) {
        std::copy_n(place, count, &values[p]);
      });
      differentiate_brick(bricks, brick, values, &parts[bricks.starts[brick]]);
    }
  });
  const double volume = weights.layout().point_volume();
  std::vector<AtomGradient> gradients(bricks.atoms.size());
  parallel_each(gradients.size(), 128, [&](size_t a) {
    AtomGradient& gradient = gradients[a];
    const bool is_anisotropic = bricks.atoms[a].is_anisotropic != 0;
    for (uint32_t n = bricks.atom_starts[a]; n < bricks.atom_starts[a + 1]; ++n) {
      const auto& [position, scale, t] = parts[bricks.atom_entries[n]];
      gradient.position += Vec3{position[0], position[1], position[2]} * volume;
      gradient.b_iso += (1.0 * t[0] + t[1] + t[2]) * volume;
      gradient.log_occupancy += scale * volume;
      if (!is_anisotropic) continue;
      gradient.tensor =
          gradient.tensor +
          Mat3{{{{t[0], t[3], t[4]}, {t[3], t[1], t[5]}, {t[4], t[5], t[2]}}}} * volume;
    }
    if (!is_anisotropic) return;
    const auto row = [&own = bricks.atoms[a].axes](int i) {
      return Vec3{own[i][0], own[i][1], own[i][2]};
    };
    const Mat3 axes{{row(0), row(1), row(2)}};
    gradient.position = axes.transposed() * gradient.position;
    gradient.tensor = axes.transposed() * gradient.tensor * axes;
  });
  return gradients;
}

}  // namespace harker
