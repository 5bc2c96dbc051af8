// The jobs that the program, the C++ library and Python run. Each writes its files and its report
// into the output folder, and returns the report, whose `failure` is set if the data gave no
// result. Bad input is an InputError.
#pragma once

#include "harker/pipeline/options.h"
#include "harker/report/report.h"

namespace harker {

Report run_process(const Options& options);
Report run_import(const Options& options);
Report run_spots(const Options& options);
Report run_index(const Options& options);
Report run_refine(const Options& options);
Report run_predict(const Options& options);
Report run_integrate(const Options& options);
Report run_symmetry(const Options& options);
Report run_scale(const Options& options);
/// For these three, the inputs are merged data and then any models that the options do not name.
Report run_validate(const Options& options);
Report run_mr(const Options& options);
Report run_refine_model(const Options& options);
/// For these two, the inputs are one file of merged data, or what `scale` takes.
Report run_solve(const Options& options);
Report run_phase(const Options& options);
/// The inputs are merged data, the reference data, and a model unless the options name it.
Report run_difference(const Options& options);

}  // namespace harker
