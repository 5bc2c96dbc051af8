// Models and their density.
#include "harker/model/density.h"

#include "binding.h"
#include "crystals.h"
#include "harker/formats/models/model_file.h"

namespace harker::python {
namespace {

nb::dict model_in(const std::filesystem::path& path) {
  struct Row {
    Vec3 position;
    Mat3 anisotropy;
    double b, occupancy;
    int32_t element;
  };
  ModelFile file;
  compute(0, [&] { file = read_model(path); });
  const Model& model = file.model;
  const auto rows = std::make_shared<std::vector<Row>>();
  for (const Atom& a : model.atoms) {
    rows->push_back({a.position, a.anisotropy.value_or(Mat3()), a.b_iso, a.occupancy, a.element});
  }
  const Views views(rows);
  const std::span all(*rows);
  nb::dict fields;
  fields["positions"] = views.column<double>(all, offsetof(Row, position), 3);
  fields["elements"] = views.column<int32_t>(all, offsetof(Row, element));
  fields["b_factors"] = views.column<double>(all, offsetof(Row, b));
  fields["occupancies"] = views.column<double>(all, offsetof(Row, occupancy));
  fields["anisotropy"] = views.column<double>(all, offsetof(Row, anisotropy), 9);
  fields["cell"] = model.cell ? std::optional(model.cell->parameters()) : std::nullopt;
  fields["space_group"] = model.group.value_or(SpaceGroup()).name();
  fields["notes"] = file.notes;
  return fields;
}

// Every copy in the cell, the centring's included.
std::vector<Atom> cell_contents(const std::vector<Atom>& unique, const UnitCell& crystal) {
  const Mat3& axes = crystal.axes();
  std::vector<Atom> atoms;
  for (const Operation& op : crystal.group().operations()) {
    const Operation motion{axes * op.rotation * axes.inverse(), axes * op.translation};
    for (const Atom& atom : unique) atoms.emplace_back(atom).move(motion);
  }
  return atoms;
}

// The arrays have one length, and sound values: python/harker/_density.py sees to that.
nb::object density_of(const HostArray<double, -1, 3>& positions,
                      const HostArray<int32_t, -1>& elements,
                      const HostArray<double, -1>& b_factors,
                      const HostArray<double, -1>& occupancies,
                      const std::optional<HostArray<double, -1, 3, 3>>& anisotropy,
                      const std::vector<double>& cell, const std::string& group, double spacing,
                      const std::optional<GridPoint>& size, bool is_electron,
                      const std::string& device, int threads) {
  std::shared_ptr<Grid3> grid;
  compute_on(device, threads, [&](Accelerator* accelerator) {
    const Cell given = checked_cell(cell);
    const UnitCell crystal(given, checked_group(group));
    if (crystal.cell().distance_to(given) > 0.01) {
      throw InputError(fmt::format("the cell {} does not suit the group {}", given.text(), group));
    }
    std::vector<Atom> atoms(positions.shape(0));
    for (size_t i = 0; i < atoms.size(); ++i) {
      atoms[i] = {reinterpret_cast<const Vec3*>(positions.data())[i], elements(i), occupancies(i),
                  b_factors(i)};
      const Mat3 tensor =
          anisotropy ? reinterpret_cast<const Mat3*>(anisotropy->data())[i] : Mat3();
      if (tensor.dot(tensor) > 0) atoms[i].anisotropy = tensor;
    }
    grid = std::make_shared<Grid3>(size ? GridLayout{crystal.axes(), *size}
                                        : GridLayout::symmetric(crystal, spacing));
    const Bricks bricks(cell_contents(atoms, crystal), grid->layout(),
                        {.probe = is_electron ? Probe::electron : Probe::x_ray});
    DensityPainter(accelerator).paint(bricks, *grid);
  });
  const auto [x, y, z] = grid->layout().size;
  const auto row = static_cast<int64_t>(grid->fft().row_length());
  return Views(grid).of(grid->row(0, 0),
                        {static_cast<size_t>(x), static_cast<size_t>(y), static_cast<size_t>(z)},
                        {1, row, row * y});
}

}  // namespace

void bind_density(nb::module_& core) {
  core.def("read_model", model_in);
  core.def("model_density", density_of);
}

}  // namespace harker::python
