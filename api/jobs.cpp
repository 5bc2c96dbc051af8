#include <fmt/core.h>

#include "harker/commands/named_options.h"
#include "harker/core/parallel.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/harker.h"

namespace harker {
namespace {

JobResult run_named(const std::string& name, const Job& job) {
  JobArguments arguments{{.inputs = job.inputs,
                          .output = job.output,
                          .command = command_line(name, job.inputs, job.options, job.output),
                          .progress = job.progress}};
  const JobCommand command = named_command(name, arguments);
  if (job.inputs.empty()) {
    throw InputError(fmt::format("{} needs inputs: {}", name, command.inputs_help));
  }
  set_options(command, job.options);
  arguments.hide_devices_if_asked();
  Report report;
  with_threads(arguments.threads, [&] { report = command.run(arguments.options); });
  if (report.failure) throw NoResult(report.failure->code, report.failure->message);
  return {read_text(job.output / "report.json"), report_summary(report)};
}

}  // namespace

JobResult process(const Job& job) { return run_named("process", job); }
JobResult mr(const Job& job) { return run_named("mr", job); }
JobResult validate(const Job& job) { return run_named("validate", job); }
JobResult solve(const Job& job) { return run_named("solve", job); }
JobResult phase(const Job& job) { return run_named("phase", job); }
JobResult refine_model(const Job& job) { return run_named("refine-model", job); }
JobResult scale(const Job& job) { return run_named("scale", job); }
JobResult difference(const Job& job) { return run_named("difference", job); }

}  // namespace harker
