// A model under restrained maximum-likelihood refinement.
#pragma once

#include "harker/model_refine/cycle.h"

namespace harker {

/// Holds the model without its hydrogens, its restraints, and a target that is settled on it.
class Refiner {
 public:
  /// The library must outlive the refiner. The atoms start isotropic.
  Refiner(const Model& model, Observed observed, const TargetOptions& options,
          const MonomerLibrary& library);

  /// Refines every parameter with up to this many evaluations of the target, and adjusts the weight
  /// of the restraints. Returns the gain in log-posterior for each reflection.
  double cycle(int evaluations);
  /// Chooses between isotropic B, TLS and anisotropic B by the reflections for each atom.
  void choose_adp_model();

  /// Removes the atoms that are marked, or changes the others. A change may move atoms and append
  /// residues. Neither settles the target, which the next use of it does.
  void remove(const std::vector<bool>& is_removed);
  void change(const std::function<void(Model&)>& edit);

  const Model& model() const { return model_; }
  const Topology& topology();
  RefinementTarget& target();
  /// The target of the model without the marked atoms, until the next call of target() or cycle().
  const RefinementTarget& target_without(const std::vector<bool>& is_omitted);
  const UnitCell& crystal() const { return target_.observed().crystal; }
  const MonomerLibrary& library() const { return library_; }
  const CycleOptions& options() const { return options_; }
  const std::vector<TlsGroup>& tls_groups() const { return tls_; }

 private:
  void mend_geometry();
  void regularise();
  void adjust_weight();

  Model model_;
  /// Each atom's position when it was given, or last placed by a change.
  std::vector<Vec3> start_;
  const MonomerLibrary& library_;
  RefinementTarget target_;
  std::optional<Topology> topology_;
  std::vector<RidingHydrogen> hydrogens_;
  bool is_settled_ = false;
  CycleOptions options_;
  std::vector<TlsGroup> tls_;
  int cycles_ = 0;
};

}  // namespace harker
