// The words and tables are written here, so that they need no script. The plots and pictures are
// drawn by page/*.js, from the JSON that the page carries.
#include <fmt/format.h>

#include <report_page.h>

#include "harker/core/parallel.h"
#include "harker/core/version.h"
#include "harker/report/ab_initio_report.h"
#include "harker/report/json_values.h"
#include "harker/report/report.h"
#include "harker/report/table_one.h"

namespace harker {
namespace {

using Json = ReportJson;

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string escaped(const std::string& any) {
  std::string text;
  // The round trip through JSON replaces whatever is not UTF-8.
  for (const char c : Json::parse(dumped(any)).get<std::string>()) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    text += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return text;
}

// No "<" may be left, since "</script" or "<!--" in a file's name would end the element.
std::string data_element(const char* id, const std::string& json) {
  std::string text = fmt::format(R"(<script type="application/json" id="{}">)", id);
  size_t done = 0;
  for (size_t at = 0; (at = json.find('<', done)) != std::string::npos; done = at + 1) {
    text.append(json, done, at - done).append("\\u003c");
  }
  text.append(json, done).append("</script>\n");
  return text;
}

std::string base64(ByteSpan bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    uint32_t bits = 0;
    for (size_t i = at; i < at + 3; ++i) bits = bits << 8 | (i < bytes.size() ? bytes[i] : 0);
    for (size_t i = 0; i < 4; ++i) {
      text += at + i <= bytes.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
  }
  return text;
}

double tenths(double value) { return std::round(10 * value) / 10; }

Json marks_json(const std::vector<Pixels>& marks) {
  Json json = Json::array();
  for (const auto& [x, y] : marks) json.push_back({tenths(x), tenths(y)});
  return json;
}

Json map_json(const MapPicture& picture) {
  Json atoms = Json::array();
  for (const auto& [at, element, label, is_ligand] : picture.atoms) {
    atoms.push_back({{"at", {tenths(at.x), tenths(at.y), tenths(at.z)}},
                     {"element", element},
                     {"label", label}});
    if (is_ligand) atoms.back()["ligand"] = true;
  }
  return {{"side", MapPicture::kSide},
          {"step", picture.step},
          {"heights", picture.heights},
          {"atoms", atoms}};
}

Json pictures_json(const Report& report) {
  Json json{{"blobs", list_of(report.pictures.blobs, map_json)},
            {"ligands", list_of(report.pictures.ligands, map_json)},
            {"cells", Json::array()}};
  if (report.molecule && !report.failure) {
    json["molecule"] = molecule_picture(report.molecule->molecule);
  }
  if (const auto& f = report.pictures.frame) {
    json["frame"] = {{"sweep", f->sweep},
                     {"number", f->number},
                     {"width", f->width},
                     {"height", f->height},
                     {"binning", f->binning},
                     {"png", base64(f->png)},
                     {"spots", marks_json(f->spots)},
                     {"predictions", marks_json(f->predictions)}};
  }
  if (!report.stills) return json;
  for (const Cell& cell : report.stills->cells) json["cells"].push_back(cell.parameters());
  return json;
}

std::string warnings_html(const Report& report) {
  const std::vector<Warning> all = report.failure_and_warnings();
  if (all.empty()) return "<p id=\"warnings\">There are no warnings.</p>\n";
  std::string html = "<dl id=\"warnings\">\n";
  for (const auto& [code, message] : all) {
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escaped(code), escaped(message));
  }
  return html + "</dl>\n";
}

std::string table_html(const Report& report) {
  const std::vector<TableRow> rows = table_one(report);
  if (rows.empty()) return "";
  std::string html =
      "<section id=\"table\"><h2>Table 1 <button id=\"copy\" hidden>Copy</button></h2>\n<table "
      "id=\"table-one\">\n";
  for (const auto& [name, value] : rows) {
    html += value.empty()
                ? fmt::format("<tr><th colspan=\"2\">{}</th></tr>\n", escaped(name))
                : fmt::format("<tr><td>{}</td><td>{}</td></tr>\n", escaped(name), escaped(value));
  }
  return html + (report.merging ? "</table><p class=\"small\">Values in brackets are for the "
                                  "outermost shell.</p></section>\n"
                                : "</table></section>\n");
}

std::string notes_html(const Report& report) {
  // Thousands of files' names would fill the page, and report.json has them.
  constexpr size_t kShownEnd = 400;
  std::string command = report.command;
  if (command.size() > 3 * kShownEnd) {
    command.replace(kShownEnd, command.size() - 2 * kShownEnd, " ... ");
  }
  std::string html = "<section id=\"notes\"><h2>How it was run</h2>\n<ul>\n";
  for (const std::string& note : report.notes) html += fmt::format("<li>{}</li>\n", escaped(note));

  return html +
         fmt::format("<li>Harker {} took {:.1f} s for <code>{}</code></li>\n</ul></section>\n",
                     version(), report.seconds(), escaped(command));
}

}  // namespace

std::string report_html(const Report& report) {
  std::string figures, pictures;
  side_by_side({[&] { figures = data_element("report", report_json(report)); },
                [&] { pictures = data_element("pictures", dumped(pictures_json(report))); }});
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Harker report</title><style>{}</style></head><body>
<header><p class="small">Harker report</p><h1 id="verdict" class="{}">{}</h1>
{}</header><main>{}</main>{}{}{}<script>{}</script></body></html>
)",
                     kPageStyle, report.status(), escaped(verdict_of(report)),
                     warnings_html(report), table_html(report), notes_html(report), figures,
                     pictures, kPageScript);
}

}  // namespace harker
