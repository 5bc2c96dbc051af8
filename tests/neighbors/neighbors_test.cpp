#include <gtest/gtest.h>

#include <map>
#include <set>

#include "harker/c/harker_periodic.h"
#include "harker/neighbors/bvh_math.h"
#include "support/devices.h"
#include "support/files.h"
#include "support/models.h"
#include "support/periodic.h"

namespace harker::test {
namespace {

constexpr Neighbor kPadding{HUGE_VAL, -1, {}};

// Distances are rounded to 36 bits.
testing::AssertionResult agree(const Rows& found, const Rows& expected, double tolerance = 1e-10) {
  if (found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " rows";
  }
  for (size_t i = 0; i < found.size(); ++i) {
    const auto same = [&](const Neighbor& p, const Neighbor& q) {
      return p.index == q.index && p.shift == q.shift &&
             (p.distance == q.distance ||
              std::abs(p.distance - q.distance) <= tolerance * (1 + q.distance));
    };
    if (std::ranges::equal(found[i], expected[i], same)) continue;
    return testing::AssertionFailure()
           << "row " << i << " has " << found[i].size() << " entries for " << expected[i].size()
           << ", and differs at "
           << std::ranges::mismatch(found[i], expected[i], same).in1 - found[i].begin();
  }
  return testing::AssertionSuccess();
}

Rows nearest_of(Rows rows, size_t k) {
  for (int32_t i = 0; i < std::ssize(rows); ++i) {
    std::set<int32_t> seen{i};
    std::erase_if(rows[i], [&](const Neighbor& entry) { return !seen.insert(entry.index).second; });
    rows[i].resize(k, kPadding);
  }
  return rows;
}

Rows half_of(Rows rows) {
  for (int32_t i = 0; i < std::ssize(rows); ++i) {
    std::erase_if(rows[i], [&](const Neighbor& e) {
      return std::pair(e.index, e.shift) < std::pair(i, std::array{0, 0, 0});
    });
  }
  return rows;
}

struct Case {
  System system;
  int k;
  double cutoff, bin_size;
  Rows nearest, pairs;
};

// Each seed varies the cell, the periodic axes, the clustering of the atoms and the query.
Case random_case(uint64_t seed) {
  Random random(seed);
  const double edge = random.uniform(4, 16);
  const auto atoms = static_cast<size_t>(std::exp(random.uniform(0, 5.3)));
  System system = random_system(random, atoms, edge);
  for (size_t i = 0; i < atoms; ++i) {
    Vec3& r = system.positions[i];
    if (seed % 5 == 1 && i > 3) r = system.positions[i % 2] + random.normal_vector() * 0.05;

    if (seed % 4 == 3) system.mask.push_back(random.uniform() < 0.7 ? 1 : 0);
  }
  for (int axis = 0; axis < 3 && seed % 3 == 2; ++axis) {
    system.periodic[axis] = random.uniform() < 0.5;
  }
  const auto to_given = [&](int axis) {
    return system.periodic[axis] ? static_cast<int>(random.uniform(-4, 4)) : 0;
  };
  for (Vec3& r : system.positions) {
    r += system.lattice_vector(to_given(0), to_given(1), to_given(2)) + Vec3{20, -7, 3};
  }
  for (size_t i = 8; i < atoms && seed % 7 == 2; i += 9) {
    system.positions[i] = system.positions[i - 1];
  }
  if (seed % 2 == 0 && system.periodic[1]) {
    system.cell.rows[1] += system.lattice_vector(to_given(0), 0, to_given(2));
  }

  Case c{system, static_cast<int>(std::exp(random.uniform(0, 4))), edge * random.uniform(0.05, 1.3),
         seed % 6 == 0 ? std::exp(random.uniform(-3, 3)) : 0};
  c.nearest = nearest_of(all_neighbors(system, (seed % 3 == 2 ? 3.6 : 1.5) * edge), c.k);
  c.pairs = all_neighbors(system, c.cutoff);
  for (int axis = 0; axis < 3; ++axis) {
    if (!system.periodic[axis] && seed % 2 == 1) c.system.cell.rows[axis] = {};
  }
  return c;
}

void expect_brute_force(NeighborSearch& search, const Case& c) {
  const SearchOptions options{c.system.mask, c.bin_size};
  EXPECT_TRUE(
      agree(rows_of(search.find(c.system.view(), NearestOptions{c.k, options})), c.nearest));
  EXPECT_TRUE(agree(rows_of(search.find(c.system.view(), PairOptions{c.cutoff, false, 0, options})),
                    c.pairs));
  EXPECT_TRUE(agree(rows_of(search.find(c.system.view(), PairOptions{c.cutoff, true, 0, options})),
                    half_of(c.pairs)));
}

TEST(DeviceNeighbors, MatchBruteForceInAnyCell) {
  const char* wanted = std::getenv("HARKER_SEEDS");
  std::vector<Case> cases(wanted != nullptr ? std::stoul(wanted) : 70);
  parallel_for(cases.size(), [&](size_t seed) { cases[seed] = random_case(seed); });
  const auto run_all = [&](NeighborSearch search) {
    for (size_t seed = 0; seed < cases.size(); ++seed) {
      SCOPED_TRACE(seed);
      expect_brute_force(search, cases[seed]);
    }
  };
  for_each_instruction_set([&] { run_all(NeighborSearch()); });
  for_each_engine([&](const auto& engine, const Device* device) {
    if (device == nullptr) return;
    run_all(NeighborSearch(engine));
    EXPECT_EQ(launches(*device, "find_nearest"), cases.size());
    EXPECT_EQ(launches(*device, "list_pairs"), 2 * cases.size());
  });
}

TEST(Neighbors, TheHilbertCurveStepsBetweenAdjacentPoints) {
  std::map<uint64_t, Vec3> curve;
  for (int n = 0; n < 512; ++n) {
    const Vec3 at{1.0 * (n & 7), 1.0 * (n >> 3 & 7), 1.0 * (n >> 6)};
    curve[hilbert_key(at, {{0, 0, 0}, {7, 7, 7}}, 3)] = at;
  }
  for (uint64_t key = 1; key < 512; ++key) {
    ASSERT_EQ((curve.at(key) - curve.at(key - 1)).length(), 1);
  }
}

// Large enough for many bins; with `contrast`, most atoms crowd into two droplets.
System large_system(double contrast) {
  Random random(11);
  System system = random_system(random, 6000, 40 * contrast);
  for (size_t i = 200; i < system.positions.size() && contrast > 1; ++i) {
    system.positions[i] = system.positions[0] * (i % 2) + random.normal_vector() * 8;
  }
  return system;
}

TEST(DeviceNeighbors, HaveTheSameBitsOnEveryBackEndAndAnyThreadsOrBins) {
  for (const double contrast : {1, 3, 1000}) {
    const System system = large_system(contrast);
    NeighborSearch one(Execution{.threads = 1});
    const Rows nearest = rows_of(one.find(system.view(), NearestOptions{14}));
    const Rows pairs = rows_of(one.find(system.view(), PairOptions{4.5}));
    // An atom with at least 14 pairs has its 14 nearest neighbours among them.
    const Rows first = nearest_of(pairs, 14);
    for (size_t i = 0; i < first.size(); ++i) {
      ASSERT_TRUE(first[i].back().index < 0 || agree({first[i]}, {nearest[i]}, 0)) << i;
    }
    for_each_engine([&](const auto& engine, const Device* device) {
      NeighborSearch search(engine);
      for (const double bin_size : {0.0, 1e-3, 11.0 * contrast}) {
        if (device != nullptr && bin_size > 0) break;
        EXPECT_TRUE(agree(rows_of(search.find(system.view(), NearestOptions{14, {{}, bin_size}})),
                          nearest, 0));
        EXPECT_TRUE(
            agree(rows_of(search.find(system.view(), PairOptions{4.5, false, 0, {{}, bin_size}})),
                  pairs, 0));
      }
      EXPECT_EQ(search.device(), device != nullptr ? name_of(device->info().backend) : "cpu");
    });
  }
}

TEST(DeviceNeighbors, BreakTheTiesOfAPerfectLatticeByIndexInAnyOrientation) {
  System cubic{Mat3::identity() * (5 * 2.82)};
  for (int n = 0; n < 125; ++n) {
    cubic.positions.push_back(
        Vec3{1.0 * (n % 5), std::floor(n / 5.0 - 5 * std::floor(n / 25.0)), std::floor(n / 25.0)} *
        2.82);
  }
  const System turned = cubic.transformed(Random(4).orientation());
  const Rows all = all_neighbors(cubic, 5.5);
  for_each_engine([&](const auto& engine, const Device*) {
    NeighborSearch search(engine);
    for (const System& system : {cubic, turned}) {
      EXPECT_TRUE(
          agree(rows_of(search.find(system.view(), NearestOptions{10})), nearest_of(all, 10)));
      // The shell that lies exactly at the cut-off is outside.
      EXPECT_TRUE(agree(rows_of(search.find(system.view(), PairOptions{2 * 2.82})), all));
    }
  });
}

TEST(DeviceNeighbors, TakeBatchesOfFloatsWithACellForEachFrame) {
  Random random(6);
  std::vector<float> positions, cells;
  Rows nearest, pairs;
  for (int frame = 0; frame < 3; ++frame) {
    System system = random_system(random, 50, 7 + frame);
    const auto narrow = [](Vec3& v, std::vector<float>& floats) {
      for (double* value : {&v.x, &v.y, &v.z}) {
        *value = floats.emplace_back(static_cast<float>(*value));
      }
    };
    for (Vec3& row : system.cell.rows) narrow(row, cells);
    for (Vec3& position : system.positions) narrow(position, positions);
    std::ranges::copy(nearest_of(all_neighbors(system, 9), 5), std::back_inserter(nearest));
    std::ranges::copy(all_neighbors(system, 4), std::back_inserter(pairs));
  }
  for_each_engine([&](const auto& engine, const Device*) {
    NeighborSearch search(engine);
    EXPECT_TRUE(agree(rows_of(search.find(Frames<float>{positions, cells, 3}, NearestOptions{5})),
                      nearest));
    EXPECT_TRUE(
        agree(rows_of(search.find(Frames<float>{positions, cells, 3}, PairOptions{4})), pairs));
  });
}

Rows within(Rows rows, double cutoff) {
  for (auto& row : rows) {
    std::erase_if(row, [&](const Neighbor& entry) { return entry.distance >= cutoff; });
    std::ranges::sort(row, {}, &Neighbor::distance);
  }
  return rows;
}

TEST(DeviceNeighbors, AVerletListStaysCompleteWhileAtomsMoveAndTheCellShrinks) {
  for_each_engine([&](const auto& engine, const Device* device) {
    Random random(9);
    System system = random_system(random, 120, 11);
    system.mask.assign(120, 1);
    NeighborSearch search(engine);
    const PairOptions options{3, false, 1, {system.mask}};
    int reused = 0;
    for (int step = 0; step < 30; ++step) {
      if (step == 20) system.mask[5] = 0;
      if (step == 25) system.mask[5] = 1;
      const NeighborRows rows = search.find(system.view(), options);
      reused += rows.is_reused ? 1 : 0;
      ASSERT_TRUE(agree(within(rows_of(rows), 3), all_neighbors(system, 3))) << step;
      const System shrunk = system.transformed(Mat3::identity() * 0.99);
      system.cell = shrunk.cell;
      for (size_t i = 0; i < 120; ++i) {
        system.positions[i] = shrunk.positions[i] + random.normal_vector() * 0.05;
      }
    }
    EXPECT_TRUE(reused > 15 && reused < 27) << reused;
    EXPECT_TRUE(device == nullptr || launches(*device, "list_pairs") == size_t(30 - reused));
  });
}

TEST(DeviceNeighbors, TakeAndLeaveDeviceMemoryOnTheCallersStream) {
  const System system = ionic_system(3, 4);
  const Rows expected = nearest_of(all_neighbors(system, 12), 6);
  for_each_device([&](const Device& device) {
    const Queue queue(device);
    Buffer<Vec3> positions;
    Buffer<Mat3> cell;
    const Frames<double> frames{
        Array<const double>::on_device(positions.assign(queue, system.positions).handle, 3 * 64),
        Array<const double>::on_device(cell.assign(queue, {&system.cell, 1}).handle, 9)};
    NeighborSearch search(Execution{name_of(device.info().backend), queue.native()});
    search.start(frames, NearestOptions{6, {.keep_on_device = true}});
    const NeighborRows queued = search.queued();
    ASSERT_TRUE(queued.entries.is_on_device);
    const auto entries = queue.download(
        DeviceSpan<Neighbor>{const_cast<Neighbor*>(queued.entries.data), queued.entries.size});
    const auto starts = queue.download(
        DeviceSpan<int64_t>{const_cast<int64_t*>(queued.starts.data), queued.starts.size});
    EXPECT_TRUE(search.is_done());
    EXPECT_EQ(search.finish().entries.data, queued.entries.data);
    EXPECT_TRUE(agree(rows_of({starts, entries}), expected));
    EXPECT_FAULT(NeighborSearch().find(frames, NearestOptions{6}), InputError, "no device");
  });
}

// Checks each vector against the positions, the cell and the shift.
void expect_vectors(const System& system, size_t first_atom, const NeighborRows& rows,
                    std::span<const double> vectors) {
  for (size_t i = 0; i < system.positions.size(); ++i) {
    for (int64_t n = rows.starts[first_atom + i]; n < rows.starts[first_atom + i + 1]; ++n) {
      const auto& [distance, j, shift] = rows.entries[n];
      const Vec3 expected = j < 0 ? Vec3()
                                  : system.positions[j - first_atom] - system.positions[i] +
                                        system.lattice_vector(shift[0], shift[1], shift[2]);
      ASSERT_LT((Vec3{vectors[3 * n], vectors[3 * n + 1], vectors[3 * n + 2]} - expected).length(),
                1e-12);
    }
  }
}

TEST(DeviceNeighbors, GiveTheVectorsOfTheirPairs) {
  const System system = ionic_system(3, 3);
  for_each_engine([&](const auto& engine, const Device* device) {
    NeighborSearch search(engine);
    EXPECT_FAULT(search.vectors(), InputError, "no finished list");
    const NeighborRows padded = search.find(system.view(), NearestOptions{30});
    expect_vectors(system, 0, padded, search.vectors());
    const NeighborRows rows = search.find(system.view(), PairOptions{11, true});
    const Array<const double> vectors = search.vectors();
    expect_vectors(system, 0, rows, vectors);
    if (device == nullptr) return;
    NeighborSearch keeping(engine);
    keeping.find(system.view(), PairOptions{11, true, 0, {.keep_on_device = true}});
    const Array<const double> kept = keeping.vectors();
    ASSERT_TRUE(kept.is_on_device);
    EXPECT_TRUE(std::ranges::equal(
        Queue(*device).download(DeviceSpan<double>{const_cast<double*>(kept.data), kept.size}),
        vectors));
  });
}

TEST(Neighbors, ABatchOfUnequalStructuresHasEachOnesOwnPairs) {
  Random random(8);
  std::vector<System> systems;
  std::vector<double> positions, cells;
  std::vector<int64_t> sizes{5, 0, 1, 300, 17, 2};
  std::vector<uint8_t> periodic;
  Rows expected;
  for (const int64_t size : sizes) {
    System& system = systems.emplace_back(
        random_system(random, size, 3 + std::cbrt(10.0 * static_cast<double>(size))));
    system.periodic = {size != 17, size != 17, size != 17 && size != 2};
    const auto first = static_cast<int32_t>(expected.size());
    for (std::vector<Neighbor> row : all_neighbors(system, 5)) {
      for (Neighbor& entry : row) entry.index += first;
      expected.push_back(row);
    }
    positions.insert(positions.end(), system.view().positions.begin(),
                     system.view().positions.end());
    cells.insert(cells.end(), system.view().cells.begin(), system.view().cells.end());
    periodic.insert(periodic.end(), system.periodic.begin(), system.periodic.end());
  }
  const Structures<double> batch{positions, cells, sizes, periodic};
  NeighborSearch search;
  EXPECT_TRUE(agree(rows_of(search.find_in_batch(batch, PairOptions{5, true})), half_of(expected)));
  const NeighborRows rows = search.find_in_batch(batch, PairOptions{5});
  EXPECT_TRUE(agree(rows_of(rows), expected));
  for (size_t first = 0; const System& system : systems) {
    expect_vectors(system, first, rows, search.vectors());
    first += system.positions.size();
  }
  EXPECT_EQ(search.find_in_batch(batch, NearestOptions{1}).entries[5].index, -1);

  positions[3 * 8] = NAN;
  EXPECT_FAULT(search.find_in_batch(batch, PairOptions{5}), InputError, "frame 3: atom 2");
  EXPECT_FAULT(search.find_in_batch(batch, PairOptions{5, false, 1}), InputError, "no Verlet list");
  sizes[1] = -1;
  EXPECT_FAULT(search.find_in_batch(batch, PairOptions{5}), InputError, "do not add up");
}

TEST(DeviceNeighbors, AFailingDeviceLeavesTheWorkToTheCpu) {
  const System system = ionic_system(3, 3);
  const Rows expected = all_neighbors(system, 5);
  for_each_device([&](const Device& first) {
    std::string warning = "not yet";
    for (int operations = 0; !warning.empty() && operations < 100; operations += 3) {
      const Device device = reopened(first);
      device.fail_after(operations);
      NeighborSearch search(std::make_shared<Engine>(device));
      EXPECT_TRUE(agree(rows_of(search.find(system.view(), PairOptions{5})), expected));
      warning = search.warning();
      EXPECT_EQ(search.device() == "cpu", !warning.empty());
      EXPECT_TRUE(operations > 10 || !warning.empty());
    }
    first.limit_memory(1000);
    NeighborSearch search(std::make_shared<Engine>(first));
    EXPECT_FAULT(search.find(system.view(), NearestOptions{3, {.keep_on_device = true}}),
                 DeviceFault, "out of device memory");
    first.limit_memory(SIZE_MAX);
    EXPECT_TRUE(agree(rows_of(search.find(system.view(), PairOptions{5})), expected));
    EXPECT_NE(search.device(), "cpu");
  });
}

TEST(DeviceNeighbors, RefuseBadInputQuicklyAndGoOn) {
  for_each_engine([&](const auto& engine, const Device*) {
    NeighborSearch search(engine);
    std::vector<double> positions{0, 0, 0, 1, 1, 1, 0, 0, 0, 1, NAN, 1};
    std::vector<double> cells{5, 0, 0, 0, 5, 0, 0, 0, 5, 5, 0, 0, 0, 5, 0, 0.5, 1.5, 0};
    const Frames<double> frames{positions, cells, 2};
    EXPECT_FAULT(search.find(frames, NearestOptions{1}), InputError,
                 "frame 1: the cell is singular");
    cells.back() = 5;
    EXPECT_FAULT(search.find(frames, PairOptions{3}), InputError, "frame 1: atom 1: its position");
    positions[10] = 1;
    EXPECT_FAULT(search.find(frames, NearestOptions{0}), InputError, "k must be at least 1");
    EXPECT_FAULT(search.find(frames, PairOptions{NAN}), InputError, "cut-off");
    EXPECT_FAULT(search.find(frames, PairOptions{1e6}), InputError, "GB are free");
    EXPECT_FAULT(search.find(Frames<double>{positions, cells, 3}, PairOptions{3}), InputError,
                 "3 frames");
    EXPECT_EQ(search.find(frames, PairOptions{3}).entries.size, 4);
    EXPECT_EQ(search.find(Frames<double>{{}, {cells.data(), 9}}, NearestOptions{2}).starts.size, 1);
    EXPECT_EQ(search.find(Frames<double>{{}, {cells.data(), 9}}, PairOptions{2}).starts[0], 0);
    const System many = large_system(1);
    EXPECT_FAULT(search.find(many.view(), NearestOptions{2'000'000'000}), InputError,
                 "GB are free");
  });
}

TEST(Neighbors, TheCInterfaceTakesABatchAndGivesItsVectors) {
  // A chain of period 2 along x, and then a molecule of two atoms in no cell.
  const std::vector<double> positions{0, 0, 0, 5, 5, 5, 5, 6.5, 5};
  const std::vector<double> cells{2, 0, 0, 0, 9, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  const std::vector<int64_t> sizes{1, 2};
  const std::vector<uint8_t> periodic{1, 1, 1, 0, 0, 0};
  const auto array = [](const auto& values) { return harker_array{values.data(), values.size()}; };
  const harker_structures batch{array(positions), array(cells), array(sizes), array(periodic)};
  const harker_query query{.half = 1, .cutoff = 3};
  harker_search* search = nullptr;
  harker_rows rows{};
  harker_array vectors{};
  ASSERT_EQ(harker_search_create(nullptr, &search), HARKER_OK);
  ASSERT_EQ(harker_search_batch(search, &batch, &query, &rows), HARKER_OK) << harker_last_error();
  ASSERT_EQ(harker_search_vectors(search, &vectors), HARKER_OK);
  EXPECT_EQ(static_cast<const harker_neighbor*>(rows.entries.data)[1].index, 2);
  const auto* const first = static_cast<const double*>(vectors.data);
  EXPECT_EQ(std::vector(first, first + vectors.size), (std::vector<double>{2, 0, 0, 0, 1.5, 0}));
  harker_search_destroy(search);
}

}  // namespace
}  // namespace harker::test
