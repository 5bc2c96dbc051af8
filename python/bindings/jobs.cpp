// process, mr and validate, through the installed interface.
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
      {"process", process}, {"mr", mr}, {"validate", validate}};
  JobResult result;
  compute(0, [&] { result = jobs.at(command)(job); });
  return nb::make_tuple(result.report, result.summary);
}

}  // namespace

void bind_jobs(nb::module_& core) {
  core.def("describe_options", describe_options);
  core.def("run_job", run_job, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace harker::python
