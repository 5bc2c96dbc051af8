#include "harker/model/density_math.h"

// A group to each brick. `points` has the x, then the y, then the z of a brick's points.
// `entries` begins with those of the first brick.
HK_KERNEL void gather_density(int32_t size_x, int32_t size_y, int32_t size_z, uint32_t row_length,
                              HK_GLOBAL const float* points, HK_GLOBAL const DensityAtom* atoms,
                              HK_GLOBAL const uint32_t* starts, HK_GLOBAL const BrickEntry* entries,
                              HK_GLOBAL float* grid) {
  const int brick = (int)HK_GROUP_ID;
  const int across = (size_x + kBrickEdge - 1) / kBrickEdge;
  const int down = (size_y + kBrickEdge - 1) / kBrickEdge;
  for (int p = HK_LOCAL_ID; p < kBrickPoints; p += HK_LOCAL_SIZE) {
    const int x = brick % across * kBrickEdge + brick_x(p);
    const int y = brick / across % down * kBrickEdge + brick_y(p);
    const int z = brick / (across * down) * kBrickEdge + brick_z(p);
    if (x >= size_x || y >= size_y || z >= size_z) continue;
    const float dx = points[p], dy = points[kBrickPoints + p], dz = points[2 * kBrickPoints + p];
    float sum = 0;
    for (uint32_t e = starts[brick]; e < starts[brick + 1]; ++e) {
      const BrickEntry entry = entries[e - starts[0]];
      sum += density_at(atoms + entry.atom, dx + entry.x, dy + entry.y, dz + entry.z);
    }
    grid[((uint64_t)z * size_y + y) * row_length + x] = sum;
  }
}
