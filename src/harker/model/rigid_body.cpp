#include "harker/model/rigid_body.h"

#include "harker/core/minimise.h"

namespace harker {
namespace {

// A shorter chain would wander off at low resolution.
constexpr size_t kMinResidues = 20;
// A stage goes beyond its resolution if that is what it takes to determine its parameters.
constexpr size_t kReflectionsPerParameter = 50;

Vec3 vector_at(std::span<const double> x, size_t first) {
  return {x[first], x[first + 1], x[first + 2]};
}

void put(std::span<double> x, size_t first, const Vec3& v) {
  for (int i = 0; i < 3; ++i) x[first + i] = v[i];
}

// Each body has six parameters: a rotation vector about its centre, and a translation. An atom's
// mass is the target's curvature by its position.
struct Body {
  Vec3 centre;
  double mass = 0;
  Mat3 inertia;
};

std::vector<Body> bodies_of(const std::vector<Atom>& atoms, std::span<const int> numbers,
                            const ModelFit& fit) {
  std::vector<Body> bodies(std::ranges::max(numbers) + 1);
  const auto curvatures = fit.curvatures(atoms);
  const auto stiffness = [&](size_t a) { return curvatures[a].position + 1e-9; };
  for (size_t a = 0; a < atoms.size(); ++a) {
    bodies[numbers[a]].centre += atoms[a].position * stiffness(a);
    bodies[numbers[a]].mass += stiffness(a);
  }
  for (Body& body : bodies) body.centre = body.centre / body.mass;
  for (size_t a = 0; a < atoms.size(); ++a) {
    Body& body = bodies[numbers[a]];
    const Vec3 arm = atoms[a].position - body.centre;
    // The added 1 A^2 keeps the tensor invertible for a body of one atom.
    body.inertia = body.inertia +
                   (Mat3::identity() * (arm.length_squared() + 1) - outer(arm, arm)) * stiffness(a);
  }
  return bodies;
}

std::vector<Atom> refine_bodies(const std::vector<Atom>& start, std::span<const int> numbers,
                                ModelFit& fit) {
  const std::vector<Body> bodies = bodies_of(start, numbers, fit);
  const auto moved = [&](std::span<const double> x) {
    std::vector<Operation> motions(bodies.size());
    for (size_t n = 0; n < bodies.size(); ++n) {
      const Mat3 matrix = rotation(vector_at(x, 6 * n));
      motions[n] = {matrix, bodies[n].centre - matrix * bodies[n].centre + vector_at(x, 6 * n + 3)};
    }
    std::vector<Atom> atoms = start;
    for (size_t a = 0; a < atoms.size(); ++a) atoms[a].move(motions[numbers[a]]);
    return atoms;
  };
  const auto evaluate = [&](std::span<const double> x, std::span<double> gradient) {
    const std::vector<Atom> atoms = moved(x);
    std::vector<AtomGradient> gradients;
    const double loss = fit.loss(atoms, gradients);
    std::vector<Vec3> forces(bodies.size()), torques(bodies.size());
    for (size_t a = 0; a < atoms.size(); ++a) {
      const size_t n = numbers[a];
      forces[n] += gradients[a].position;
      torques[n] += (atoms[a].position - bodies[n].centre - vector_at(x, 6 * n + 3))
                        .cross(gradients[a].position);
    }
    for (size_t n = 0; n < bodies.size(); ++n) {
      put(gradient, 6 * n, gradient_by_rotation(vector_at(x, 6 * n), torques[n]));
      put(gradient, 6 * n + 3, forces[n]);
    }
    return loss;
  };
  const auto precondition = [&](std::span<double> gradient) {
    for (size_t n = 0; n < bodies.size(); ++n) {
      put(gradient, 6 * n, bodies[n].inertia.inverse() * vector_at(gradient, 6 * n));
      put(gradient, 6 * n + 3, vector_at(gradient, 6 * n + 3) / bodies[n].mass);
    }
  };
  std::vector<double> x(6 * bodies.size());
  minimise(
      {.evaluate = evaluate, .precondition = precondition, .max_evaluations = 12, .min_gain = 0.5},
      x);
  return moved(x);
}

}  // namespace

Model refine_rigid_bodies(Model model, const Observed& observed, const Scattering& scattering,
                          double fitted_to) {
  const std::vector<int> whole(model.atoms.size()), chains = chain_bodies(model, kMinResidues);
  const auto stage = [&](double d_min, const std::vector<int>& bodies, ModelFit::Solvent solvent) {
    const size_t parameters = 6 * (std::ranges::max(bodies) + size_t{1});
    ModelFit fit(observed.to(d_min, parameters * kReflectionsPerParameter), scattering, solvent);
    fit.settle(model.atoms);
    model.atoms = refine_bodies(model.atoms, bodies, fit);
  };
  // The early stages have no bulk solvent, whose mask would hold the model where it starts.
  if (fitted_to > 6) stage(6, whole, ModelFit::Solvent::none);
  if (fitted_to > 4) stage(4, chains, ModelFit::Solvent::none);
  stage(2.5, chains, ModelFit::Solvent::flat);
  return model;
}

}  // namespace harker
