// The neighbours and the Madelung constant of rock salt. The argument, if any, is a device.
#include <harker/neighbors/neighbors.h>
#include <harker/pme/pme.h>

#include <cstdio>

int main(int argc, char** argv) {
  const std::vector<double> cell{0, 2.82, 2.82, 2.82, 0, 2.82, 2.82, 2.82, 0};
  const std::vector<double> positions{0, 0, 0, 2.82, 0, 0};
  const std::vector<double> charges{1, -1};
  const harker::Frames<double> frames{positions, cell};
  harker::PmeOptions options;
  options.execution.device = argc > 1 ? argv[1] : "auto";
  try {
    harker::NeighborSearch search(options.execution);
    const harker::NeighborRows rows = search.find(frames, harker::PairOptions{3});
    std::printf("%d neighbours at %.2f A\n", static_cast<int>(rows.starts[1]),
                rows.entries[0].distance);

    harker::Pme<double> pme(harker::choose_pme_parameters(frames, charges, {}, 1e-6).parameters,
                            options);
    harker::PmeRequest<double> request{frames, charges};
    request.energy_and_virial = true;
    std::printf("Madelung constant %.6f\n",
                -pme.compute(request)[0].energy * 2.82 / harker::kCoulomb);
  } catch (const harker::InputError& error) {
    std::fprintf(stderr, "bad input: %s\n", error.what());
    return 2;
  }
}
