#include <gtest/gtest.h>

#include "harker/pme/potential_grid.h"
#include "support/devices.h"
#include "support/files.h"
#include "support/models.h"
#include "support/periodic.h"

namespace harker::test {
namespace {

// For ionic_system(1, 3), these leave errors of 1e-9 in real space and 1e-8 in reciprocal space.
constexpr PmeParameters kClose{0.36, 12.5, {36, 40, 45}, 8};

template <class Real>
struct Answer {
  std::vector<Real> forces, potentials;
  PmeTotals totals;
};

// A system's arrays in the precision of the mesh.
template <class Real>
struct Arrays {
  explicit Arrays(const System& system)
      : positions(system.view().positions.begin(), system.view().positions.end()),
        cell(system.view().cells.begin(), system.view().cells.end()),
        charges(system.charges.begin(), system.charges.end()),
        answer{std::vector<Real>(positions.size()), std::vector<Real>(charges.size())} {}
  PmeRequest<Real> request() {
    return {{positions, cell}, charges, answer.forces, answer.potentials, false, true};
  }

  std::vector<Real> positions, cell, charges;
  Answer<Real> answer;
};

template <class Real>
Answer<Real> answer_of(Pme<Real>& pme, const System& system) {
  Arrays<Real> arrays(system);
  pme.set_pairs(system.pairs);
  arrays.answer.totals = pme.compute(arrays.request())[0];
  return arrays.answer;
}

template <class Real>
double force_error(const Answer<Real>& found, const EwaldSum& truth) {
  double error = 0, size = 0;
  for (size_t i = 0; i < found.forces.size(); ++i) {
    error += square(found.forces[i] - truth.forces[i / 3][i % 3]);
    size += square(truth.forces[i / 3][i % 3]);
  }
  return std::sqrt(error / size);
}

// Potentials are of the order of kCoulomb / 3 here.
template <class Real>
void expect_sum(const Answer<Real>& found, const EwaldSum& truth, double tolerance) {
  EXPECT_LT(force_error(found, truth), tolerance);
  EXPECT_NEAR(found.totals.energy, truth.energy, tolerance * kCoulomb * 3);
  for (size_t i = 0; i < truth.potentials.size(); ++i) {
    ASSERT_NEAR(found.potentials[i], truth.potentials[i], tolerance * kCoulomb) << i;
  }
}

// A system with a net charge, scaled pairs across the boundary, a coincident pair and a neutral
// probe.
System awkward_system(uint64_t seed = 1) {
  System system = ionic_system(seed, 3);
  system.pairs = {{0, 2}, {9, 3, 0.5}, {0, 18, 0.8333}, {7, 8}};
  system.positions[8] = system.positions[7];
  system.charges[11] = 0;
  return system;
}

TEST(DevicePme, MatchesADirectEwaldSumAsAtomsAndCellChange) {
  const System first = awkward_system();
  System second = first.transformed({{{{1.02, 0.03, 0}, {0, 0.97, -0.04}, {0, 0, -1}}}});
  second.positions.resize(20);
  second.charges.assign(20, -0.3);
  const std::array truths{direct_ewald_sum(first), direct_ewald_sum(second)};
  const auto check = [&](const std::shared_ptr<Engine>& engine, bool fft_on_cpu) {
    Pme<double> wide(kClose, {.fft_on_cpu = fft_on_cpu}, engine);
    Pme<float> narrow(kClose, {.fft_on_cpu = fft_on_cpu}, engine);
    for (const int n : {0, 1, 0}) {
      expect_sum(answer_of(wide, n == 0 ? first : second), truths.at(n), 5e-8);
      // A float holds a position of 20 A to 1e-6, and neighbours are 2 A apart.
      expect_sum(answer_of(narrow, n == 0 ? first : second), truths.at(n), 1e-5);
    }
  };
  for_each_instruction_set([&] { check(std::make_shared<Engine>(Execution()), false); });
  for_each_engine([&](const auto& engine, const Device* device) {
    if (device == nullptr) return;
    check(engine, false);
    check(engine, true);
    for (const char* kernel : {"spread_charges", "gather_fields", "sum_directly"}) {
      EXPECT_EQ(launches(*device, kernel), 12);
    }
    EXPECT_EQ(launches(*device, "solve_terms"), 6);
  });
}

TEST(DevicePme, TheMeshAloneConvergesAtEachOrderAlikeOnEveryBackEnd) {
  const System system = ionic_system(2, 3);
  const EwaldSum truth = direct_ewald_sum(system, 0.36);
  for_each_engine([&](const auto& engine, const Device*) {
    double bound = 3e-3;
    for (int order = 4; order <= 8; ++order, bound /= 6) {
      SCOPED_TRACE(order);
      Pme<double> pme({0.36, 0, {30, 25, 28}, order}, {.mesh_only = true}, engine);
      Pme<double> on_cpu({0.36, 0, {30, 25, 28}, order}, {.mesh_only = true});
      const Answer<double> found = answer_of(pme, system), expected = answer_of(on_cpu, system);
      expect_sum(found, truth, bound);
      EXPECT_GT(force_error(found, truth), bound / 100);
      // A device's fixed point has steps of 1.4e-14 of a charge.
      for (size_t i = 0; i < found.forces.size(); ++i) {
        ASSERT_NEAR(found.forces[i], expected.forces[i], 1e-9);
      }
    }
  });
}

TEST(DevicePme, ForcesAndVirialAreTheEnergysDerivatives) {
  System system = awkward_system();
  system.positions[8] += {0.3, 0, 0.1};
  constexpr double kStep = 1e-5;
  for_each_engine([&](const auto& engine, const Device*) {
    // Even on a coarse grid, the forces are exact derivatives of the energy.
    Pme<double> pme({0.36, 16, {30, 25, 28}, 5}, {}, engine);
    const auto energy = [&](const System& moved) { return answer_of(pme, moved).totals.energy; };
    const Answer<double> found = answer_of(pme, system);
    for (const int coordinate : {0, 10, 23, 25}) {
      System less = system, more = system;
      less.positions[coordinate / 3] += kUnitVectors[coordinate % 3] * -kStep;
      more.positions[coordinate / 3] += kUnitVectors[coordinate % 3] * kStep;
      EXPECT_NEAR(found.forces[coordinate], (energy(less) - energy(more)) / (2 * kStep), 1e-4);
    }
    for (int n = 0; n < 9; ++n) {
      const Mat3 strain = outer(kUnitVectors[n / 3], kUnitVectors[n % 3]) * kStep;
      const double fall = energy(system.transformed(Mat3::identity() - strain)) -
                          energy(system.transformed(Mat3::identity() + strain));
      EXPECT_NEAR(found.totals.virial[n / 3][n % 3], fall / (2 * kStep), 1e-4) << n;
    }
  });
}

TEST(Pme, AChargedCellsEnergyDoesNotDependOnTheSplitting) {
  const System lone{Mat3::identity() * 10, {{1, 2, 3}}, {1}};
  for (const double alpha : {0.1, 0.3, 0.6}) {
    Pme<double> pme({alpha, 5.5 / alpha, {64, 64, 64}, 8});
    EXPECT_NEAR(answer_of(pme, lone).totals.energy / kCoulomb, -2.837297479 / 20, 1e-9);
  }
}

TEST(Pme, TheChosenParametersMeetTheTolerance) {
  System droplet = ionic_system(5, 4), crystal = ionic_system(6, 4), molecules = ionic_system(7, 4);
  const System home = droplet;
  droplet.cell = droplet.cell * 6;
  crystal.cell = Mat3::identity() * 11.28;
  Random random(1);
  for (int n = 0; n < 64; ++n) {
    const std::array site{n % 4, n / 4 % 4, n / 16};
    crystal.positions[n] =
        crystal.lattice_vector(site[0], site[1], site[2]) / 4 + random.normal_vector() * 0.02;
    crystal.charges[n] = (site[0] + site[1] + site[2]) % 2 == 0 ? 1 : -1;
    if (n % 2 == 0) continue;
    molecules.positions[n] = molecules.positions[n - 1] + random.normal_vector().unit() * 0.3;
    molecules.charges[n] = -molecules.charges[n - 1];
    molecules.pairs.push_back({n - 1, n});
  }
  for (const System& system : {home, droplet, crystal, molecules}) {
    const EwaldSum truth = direct_ewald_sum(system);
    for (const double tolerance : {1e-2, 1e-4, 1e-6, 1e-8}) {
      const PmeChoice choice =
          choose_pme_parameters(system.view(), system.charges, system.pairs, tolerance);
      Pme<double> pme(choice.parameters);
      const double error = force_error(answer_of(pme, system), truth);
      EXPECT_LT(error, tolerance);
      EXPECT_GT(error, tolerance / 300);
      EXPECT_NEAR(choice.error, error, 0.1 * tolerance);
    }
  }
  const PmeChoice fixed =
      choose_pme_parameters(home.view(), home.charges, {}, 1e-5, {.cutoff = 7, .order = 5});
  EXPECT_TRUE(fixed.parameters.cutoff == 7 && fixed.parameters.order == 5 && fixed.error < 1e-5);
  EXPECT_GT(choose_pme_parameters(home.view(), home.charges, {}, 1e-5, {0, 4, {8, 8, 8}}).error,
            1e-3);
}

TEST(DevicePme, RepeatsBitForBitAndOnAnyThreads) {
  const System system = ionic_system(8, 17);
  const PmeParameters parameters{0.45, 6, {30, 25, 28}, 6};
  const auto same = [](const Answer<float>& a, const Answer<float>& b) {
    return a.forces == b.forces && a.potentials == b.potentials &&
           a.totals.energy == b.totals.energy && a.totals.virial == b.totals.virial;
  };
  Pme<float> one(parameters, {.execution = {.threads = 1}});
  const Answer<float> expected = answer_of(one, system);
  for (const int threads : {2, 7, 40}) {
    with_threads(threads, [&] {
      Pme<float> several(parameters);
      EXPECT_TRUE(same(answer_of(several, system), expected)) << threads;
    });
  }
  for_each_engine([&](const auto& engine, const Device*) {
    Pme<float> pme(parameters, {}, engine);
    const Answer<float> first = answer_of(pme, system);
    EXPECT_TRUE(same(answer_of(pme, system), first));
    EXPECT_NEAR(first.totals.energy / expected.totals.energy, 1, 1e-5);
  });
}

TEST(DevicePme, RunsInStagesAndAddsToForces) {
  const System system = ionic_system(1, 3);
  for_each_engine([&](const auto& engine, const Device* device) {
    Pme<float> pme(kClose, {.mesh_only = true, .measure_plans = device == nullptr}, engine);
    const Answer<float> whole = answer_of(pme, system);
    Arrays<float> arrays(system);
    std::ranges::fill(arrays.answer.forces, 100);
    pme.load({{arrays.positions, arrays.cell}, arrays.charges, arrays.answer.forces, {}, true});
    pme.start(PmeStage::spread);
    while (!pme.is_done(PmeStage::spread)) continue;
    EXPECT_FALSE(pme.is_done(PmeStage::transform));
    pme.wait(PmeStage::solve);
    EXPECT_TRUE(pme.is_done(PmeStage::transform));
    EXPECT_TRUE(device == nullptr || launches(*device, "gather_fields") == 1);
    EXPECT_TRUE(pme.finish().empty());
    for (size_t i = 0; i < whole.forces.size(); ++i) {
      ASSERT_EQ(arrays.answer.forces[i], 100 + whole.forces[i]);
    }
    for (const PmeStage stage :
         {PmeStage::spread, PmeStage::transform, PmeStage::solve, PmeStage::gather}) {
      EXPECT_GT(pme.seconds(stage), 0);
    }
    EXPECT_EQ(pme.seconds(PmeStage::direct), 0);
    EXPECT_FAULT(pme.finish(), InputError, "no request");
  });
}

TEST(DevicePme, TakesABatchInHostOrDeviceMemory) {
  const System first = awkward_system();
  System second = first.transformed(rotation({0.1, 0.2, 0.3}) * 1.02);
  std::ranges::reverse(second.charges);
  Arrays<double> both(first);
  const Arrays<double> next(second);
  for (const auto member :
       {&Arrays<double>::positions, &Arrays<double>::cell, &Arrays<double>::charges}) {
    std::ranges::copy(next.*member, std::back_inserter(both.*member));
  }
  const EwaldSum truth = direct_ewald_sum(second);
  const auto expect_second = [&](const std::vector<double>& forces,
                                 const std::vector<PmeTotals>& totals) {
    EXPECT_LT(force_error(Answer<double>{{forces.begin() + 81, forces.end()}}, truth), 5e-8);
    EXPECT_NEAR(totals.at(1).energy / truth.energy, 1, 1e-7);
  };
  for_each_engine([&](const auto& engine, const Device* device) {
    std::vector<double> forces(both.positions.size());
    Pme<double> pme(kClose, {}, engine);
    pme.set_pairs(first.pairs);
    const auto totals =
        pme.compute({{both.positions, both.cell, 2}, both.charges, forces, {}, false, true});
    expect_second(forces, totals);
    if (device == nullptr) return;

    const Queue queue(*device);
    std::array<Buffer<double>, 4> buffers;
    const auto input = [&](int n, const std::vector<double>& values) {
      return Array<const double>::on_device(buffers.at(n).assign(queue, values).handle,
                                            values.size());
    };
    for (const bool fft_on_cpu : {false, true}) {
      Pme<double> resident(kClose,
                           {.fft_on_cpu = fft_on_cpu,
                            .execution = {name_of(device->info().backend), queue.native()}});
      resident.set_pairs(first.pairs);
      std::ranges::fill(forces, 1);
      resident.load(
          {{input(0, both.positions), input(1, both.cell), 2},
           input(2, both.charges),
           Array<double>::on_device(buffers[3].assign(queue, forces).handle, forces.size()),
           {},
           true,
           true});
      resident.start();
      forces = queue.download(buffers[3].span());
      for (double& force : forces) force -= 1;
      expect_second(forces, resident.finish());
    }
  });
}

TEST(DevicePme, AFailingDeviceLeavesTheWorkToTheCpuAndAddsNothingTwice) {
  const System system = awkward_system();
  const EwaldSum truth = direct_ewald_sum(system);
  for_each_device([&](const Device& first) {
    std::string warning = "not yet";
    for (int operations = 0; !warning.empty() && operations < 100; operations += 2) {
      const Device device = reopened(first);
      device.fail_after(operations);
      Pme<double> pme(kClose, {.fft_on_cpu = true}, std::make_shared<Engine>(device));
      pme.set_pairs(system.pairs);
      Arrays<double> arrays(system);
      PmeRequest<double> request = arrays.request();
      request.add = true;
      pme.load(request);
      pme.wait(PmeStage::gather);
      arrays.answer.totals = pme.finish()[0];
      expect_sum(arrays.answer, truth, 5e-8);
      warning = pme.warning();
      EXPECT_TRUE(operations > 10 || !warning.empty());
    }
  });
}

TEST(DevicePme, RefusesBadInputAndGoesOn) {
  EXPECT_FAULT(Pme<float>({0.3, 9, {20, 20, 20}, 3}), InputError, "order");
  EXPECT_FAULT(Pme<float>({0.3, 9, {20, 3, 20}, 4}), InputError, "grid");
  EXPECT_FAULT(Pme<float>({0.3, 9, {9000, 9000, 9000}, 4}), InputError, "does not fit in memory");
  for_each_engine([&](const auto& engine, const Device*) {
    Pme<double> pme(kClose, {}, engine);
    const auto refused = [&](const std::function<void(System&)>& spoil, const char* cause) {
      System system = awkward_system();
      spoil(system);
      EXPECT_FAULT(answer_of(pme, system), InputError, cause);
    };
    refused([](System& s) { s.pairs.pop_back(); }, "frame 0: atom 7: it lies at the same point");
    refused([](System& s) { s.positions[5] = s.positions[4] + s.lattice_vector(1, 0, -2); },
            "atom 4: it lies");
    refused([](System& s) { s.positions[3].y = HUGE_VAL; }, "atom 3: its position");
    refused([](System& s) { s.charges[6] = NAN; }, "atom 6: its charge");
    refused([](System& s) { s.cell.rows[2] = s.cell.rows[0] - s.cell.rows[1]; }, "singular");
    refused([](System& s) { s = s.transformed(Mat3::identity() * 1e-3); }, "ten million");
    refused([](System& s) { s.pairs.push_back({3, 27}); }, "atom 27");
    refused([](System& s) { s.pairs.push_back({3, 9}); }, "two scales");
    refused([](System& s) { s.charges.pop_back(); }, "26 charges for 27 atoms");
    expect_sum(answer_of(pme, awkward_system()), direct_ewald_sum(awkward_system()), 5e-8);
    EXPECT_EQ(answer_of(pme, System{Mat3::identity() * 9}).totals.energy, 0);
  });
}

TEST(Pme, TheMapHoldsThePotentialOfBlurredCharges) {
  System system = ionic_system(4, 2);
  const PotentialGrid grid = potential_grid(system.view(), system.charges, 0.8);
  const auto [nx, ny, nz] = grid.size;
  const std::array<std::array<int, 3>, 3> points{{{0, 0, 0}, {3, 1, nz - 1}, {nx - 2, 5, 4}}};
  for (const auto& [x, y, z] : points) {
    system.positions.push_back(system.cell.transposed() *
                               Vec3{1.0 * x / nx, 1.0 * y / ny, 1.0 * z / nz});
    system.charges.push_back(0);
  }
  const EwaldSum truth = direct_ewald_sum(system, 1 / (0.8 * std::numbers::sqrt2));
  for (size_t n = 0; n < points.size(); ++n) {
    const auto [x, y, z] = points.at(n);
    EXPECT_NEAR(grid.values[(z * ny + y) * nx + x], truth.potentials[8 + n], 1e-4 * kCoulomb);
  }
}

}  // namespace
}  // namespace harker::test
