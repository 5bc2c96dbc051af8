// process, mr and validate, through the installed interface; and live and view.
#include <map>

#include "binding.h"
#include "harker/commands/named_options.h"
#include "harker/harker.h"

namespace harker::python {
namespace {

nb::list describe_options(const std::string& name) {
  JobArguments arguments;
  const JobCommand command = named_command(name, arguments);
  nb::list all;
  for (const Option& option : command.options.front()) {
    all.append(nb::make_tuple(long_name(option), option.value, option.help, option.repeats));
  }
  return all;
}

nb::tuple run_job(const std::string& command, const std::vector<std::filesystem::path>& inputs,
                  const std::filesystem::path& output, const decltype(Job::options)& options,
                  nb::handle listener) {
  const Job job{inputs, output, options, progress_to(listener)};
  const std::map<std::string, JobResult (*)(const Job&)> jobs{
      {"process", process},   {"mr", mr},
      {"validate", validate}, {"refine-model", refine_model},
      {"scale", scale},       {"difference", difference},
      {"solve", solve},       {"phase", phase}};
  JobResult result;
  compute(0, [&] { result = jobs.at(command)(job); });
  return nb::make_tuple(result.report, result.summary);
}

// Returns the number of series that have no report.
int run_stream(const std::string& address, const std::filesystem::path& output,
               const decltype(Job::options)& options, nb::handle listener, nb::handle on_report) {
  JobArguments arguments{{.inputs = {address},
                          .output = output,
                          .command = command_line("live", {address}, options, output),
                          .progress = progress_to(listener)}};
  set_options(named_command("live", arguments), options);
  arguments.hide_devices_if_asked();
  arguments.take_stream_address();
  const auto hand_over = [&](const Options& own, const Report& report) {
    const nb::gil_scoped_acquire held;
    on_report(own.output, report_json(report), report_summary(report));
  };
  LiveOutcome outcome;
  compute(arguments.threads,
          [&] { outcome = run_live(arguments.options, arguments.live, {.on_report = hand_over}); });
  return outcome.unfinished;
}

}  // namespace

void bind_jobs(nb::module_& core) {
  core.def("describe_options", describe_options);
  core.def("run_job", run_job, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  core.def("run_stream", run_stream, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  nb::class_<ViewServer>(core, "ViewServer")
      .def("__init__",
           [](ViewServer* self, const std::filesystem::path& folder, const std::string& host,
              int port) { new (self) ViewServer(folder, {host, port}); })
      .def("url", &ViewServer::url);
}

}  // namespace harker::python
