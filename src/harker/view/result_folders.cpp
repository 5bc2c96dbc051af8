#include "harker/view/result_folders.h"

#include <fstream>
#include <set>

#include "harker/core/error.h"
#include "harker/formats/bytes/file_io.h"
#include "harker/pipeline/series_status.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

std::string json_text(const ReportJson& json) {
  return json.dump(-1, ' ', false, ReportJson::error_handler_t::replace);
}

// What status.json would say of a job that kept none.
ReportJson status_from(ReportJson report) {
  return {{"format_version", kStatusVersion},  {"state", "done"},
          {"status", report["status"]},        {"verdict", report["verdict"]},
          {"cell", report["crystal"]["cell"]}, {"space_group", report["crystal"]["space_group"]},
          {"history", ReportJson::array()}};
}

}  // namespace

ResultFolders::ResultFolders(const fs::path& root) {
  std::error_code error;
  root_ = fs::canonical(root, error);
  if (error || !fs::is_directory(root_, error)) throw InputError(root, "there is no such folder");
}

bool ResultFolders::holds(const fs::path& path) const {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return !error && std::ranges::mismatch(root_, real).in1 == root_.end();
}

fs::path ResultFolders::folder_of(const std::string& name) const {
  if (name == ".") return root_;
  if (name.empty() || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos ||
      name == ".." || !holds(root_ / name)) {
    throw InputError("there is no such series");
  }
  return root_ / name;
}

fs::path ResultFolders::file_in(const fs::path& folder, const char* name) const {
  if (std::error_code error; !holds(folder / name) || !fs::is_regular_file(folder / name, error)) {
    throw InputError(std::string("this series has no ") + name);
  }
  return folder / name;
}

ReportJson ResultFolders::status_of(const fs::path& folder) const {
  std::error_code error;
  const auto time_of = [&](const char* name) { return fs::last_write_time(folder / name, error); };
  const auto content_of = [&](const char* name) {
    return ReportJson::parse(read_text(file_in(folder, name)));
  };
  try {
    // A later job in the same folder may have left an old status behind.
    const bool has_status =
        holds(folder / "status.json") && time_of("status.json") >= time_of("report.json");
    ReportJson status =
        has_status ? content_of("status.json") : status_from(content_of("report.json"));
    return status.is_object() ? status : ReportJson();
  } catch (const std::exception&) {
    return {};
  }
}

std::vector<std::string> ResultFolders::latest_events() const {
  constexpr std::streamoff kTailBytes = 16384;
  std::vector<std::string> lines;
  if (std::error_code error;
      !holds(root_ / "live.log") || !fs::is_regular_file(root_ / "live.log", error)) {
    return lines;
  }
  std::ifstream file(root_ / "live.log", std::ios::ate);
  const std::streamoff skipped = std::max<std::streamoff>(file.tellg() - kTailBytes, 0);
  file.seekg(skipped);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  if (skipped > 0 && !lines.empty()) lines.erase(lines.begin());
  return lines;
}

std::string ResultFolders::listing() const {
  std::set<std::string> names{"."};
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(root_, error)) {
    if (entry.is_directory(error)) names.insert(entry.path().filename().string());
  }
  ReportJson series = ReportJson::array();
  for (const std::string& name : names) {
    ReportJson status = status_of(root_ / name);
    if (status.is_null()) continue;
    status.erase("format_version");
    status.erase("history");
    series.push_back({{"name", name}});
    series.back().update(status);
  }
  return json_text(
      {{"format_version", kViewApiVersion}, {"series", series}, {"events", latest_events()}});
}

std::string ResultFolders::status(const fs::path& folder) const {
  const ReportJson status = status_of(folder);
  if (status.is_null()) throw InputError("there is no such series");
  return json_text(status);
}

std::string ResultFolders::report(const fs::path& folder) const {
  const bool is_done = status_of(folder)["state"] == "done";
  return read_text(file_in(folder, is_done ? "report.json" : "running.json"));
}

}  // namespace harker
