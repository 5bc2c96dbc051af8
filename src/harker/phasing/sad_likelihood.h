// The likelihood of a Bijvoet pair, given a substructure (McCoy, Storoni and Read 2004, Acta Cryst.
// D60, 1220), for differences that are small beside the amplitudes. The phase is integrated out of
// the product of two terms: F about the substructure's real part, and F+ - F- about 2 |F''| sin(phi
// - phi'').
#pragma once

#include "harker/model/structure_factors.h"
#include "harker/model/validation.h"
#include "harker/phasing/phase_probability.h"

namespace harker {

struct AnomalousScatterer {
  int element = 0;
  /// f' and f'', in electrons.
  Dispersion dispersion;
};

class SadLikelihood {
 public:
  /// The amplitudes are on the absolute scale, and `sigmas` are those of the Bijvoet differences.
  SadLikelihood(Observed observed, std::vector<double> sigmas, const AnomalousScatterer& scatterer,
                Accelerator* accelerator = nullptr);

  /// Refines the sites' positions, B factors and occupancies, and the variances. Returns the LLG.
  double refine(std::vector<Atom>& sites, int rounds);
  /// Adds the peaks of the LLG's gradient and drops sites that fade, refining as it goes (Read and
  /// McCoy 2011, Acta Cryst. D67, 338). A disulphide that was one peak becomes two atoms. Returns
  /// the LLG.
  double complete(std::vector<Atom>& sites);
  /// For the sites of the last refinement.
  std::vector<PhaseProbability> phases() const;
  const Observed& observed() const { return observed_; }

 private:
  struct Term {
    double gain = 0;
    /// The derivative by the geometric structure factor, and the expected squared residual.
    Complex slope;
    double residual2 = 0;
  };
  PhaseProbability probability(size_t i, const Complex& geometric) const;
  Term term(size_t i, const Complex& geometric) const;
  void fit_variances();
  void minimise_sites(std::vector<Atom>& sites);
  std::vector<Curvature> curvatures(std::span<const Atom> sites) const;
  bool add_peaks(std::vector<Atom>& sites) const;

  Observed observed_;
  AnomalousScatterer scatterer_;
  StructureFactors calculator_;
  /// For each row: the variance of its difference up to its shell's factor, or 0 if it has none;
  /// that variance with the factor; the protein's expected intensity; and f0 + f'.
  std::vector<double> base_variances_, variances_, expected_, real_;
  /// The variance of each difference with no substructure, against which the LLG is counted.
  std::vector<double> null_variances_;
  std::vector<Complex> centric_, geometric_;
};

}  // namespace harker
