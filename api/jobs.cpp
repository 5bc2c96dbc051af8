#include "harker/core/parallel.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/harker.h"
#include "named_options.h"

namespace harker {
namespace {

JobResult run_job(const Job& job, cli::Command (*describe)(cli::Arguments&),
                  Report (*step)(const Options&)) {
  cli::Arguments arguments;
  const cli::Command command = describe(arguments);
  api::take_job(job, command, arguments);
  Report report;
  with_threads(arguments.threads, [&] { report = step(arguments.options); });
  if (report.failure) throw NoResult(report.failure->code, report.failure->message);
  return {read_text(job.output / "report.json"), report_summary(report)};
}

}  // namespace

JobResult process(const Job& job) { return run_job(job, cli::process_command, run_process); }
JobResult mr(const Job& job) { return run_job(job, cli::mr_command, run_mr); }
JobResult validate(const Job& job) { return run_job(job, cli::validate_command, run_validate); }

}  // namespace harker
