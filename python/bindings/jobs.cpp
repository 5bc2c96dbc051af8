// process, mr and validate, through the installed interface.
#include "binding.h"
#include "named_options.h"

namespace harker::python {
namespace {

struct Entry {
  cli::Command (*describe)(cli::Arguments&);
  JobResult (*run)(const Job&);
};

Entry entry_for(const std::string& command) {
  if (command == "process") return {cli::process_command, process};
  if (command == "mr") return {cli::mr_command, mr};
  if (command == "validate") return {cli::validate_command, validate};
  throw InputError("there is no command " + command);
}

nb::list describe_options(const std::string& command) {
  cli::Arguments arguments;
  nb::list all;
  for (const cli::Option& option :
       api::options_of(entry_for(command).describe(arguments), arguments)) {
    all.append(nb::make_tuple(api::long_name(option), option.value, option.help, option.repeats));
  }
  return all;
}

nb::tuple run_job(const std::string& command, const std::vector<std::filesystem::path>& inputs,
                  const std::filesystem::path& output, const decltype(Job::options)& options,
                  nb::handle listener) {
  const Job job{inputs, output, options, progress_to(listener)};
  JobResult result;
  compute(0, [&] { result = entry_for(command).run(job); });
  return nb::make_tuple(result.report, result.summary);
}

}  // namespace

void bind_jobs(nb::module_& core) {
  core.def("describe_options", describe_options);
  core.def("run_job", run_job, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace harker::python
