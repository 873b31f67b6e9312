#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/report/report.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {

namespace {

constexpr std::string_view style = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 1140px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: 0; } h2 { font-size: 1.05rem; margin: 1.8rem 0 .4rem; }
.subtitle, figcaption { color: #555; } figcaption { font-size: .9rem; }
.table { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #ddd; }
td:first-child, .holds, .violated, .inconclusive { white-space: nowrap; } th { border-bottom: 2px solid #888; }
.holds, .certified { color: #0072b2; } .violated, .refuted { color: #b34700; font-weight: 700; } .inconclusive, .undecided { color: #7a6000; font-style: italic; }
.note { border-left: 4px solid #e69f00; background: #fdf6e6; padding: .4rem .8rem; }
.figures { display: grid; grid-auto-flow: dense; grid-template-columns: repeat(auto-fill, minmax(min(100%, 460px), 1fr)); gap: 1.5rem; margin-top: 2rem; }
figure { margin: 0; break-inside: avoid; } figure.wide { grid-column: 1 / -1; } img { width: 100%; }
pre { background: #f5f5f5; padding: .8rem; white-space: pre-wrap; overflow-wrap: anywhere; font-size: .85rem; }
)";

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text)
    result += std::string_view("&<>\"'").find(c) == std::string_view::npos
                  ? std::string(1, c)
                  : fmt::format("&#{};", static_cast<int>(c));
  return result;
}

/// As an image, a figure can run no script and share no names with another.
std::string image_address(std::string_view svg) {
  std::string address = "data:image/svg+xml;charset=utf-8,";
  for (const char c : svg) {
    if (c < ' ' || std::string_view("\"#%&<>").find(c) != std::string_view::npos) {
      address += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    } else {
      address += c;
    }
  }
  return address;
}

void append_tables(const std::vector<Table>& tables, std::string& html) {
  for (const Table& table : tables) {
    if (table.rows.size() < 2) continue;
    html += "<h2>" + escaped(table.title) + "</h2>\n<div class=\"table\"><table>\n";
    for (const auto& row : table.rows) {
      html += "<tr>";
      for (const std::string& cell : row) {
        const bool status = std::ranges::contains(
            std::array{"holds", "violated", "inconclusive", "certified", "refuted", "undecided"}, cell);
        html += fmt::format("<{0}{1}>{2}</{0}>", &row == table.rows.data() ? "th" : "td",
                            status ? " class=\"" + cell + "\"" : "", escaped(cell));
      }
      html += "</tr>\n";
    }
    html += "</table></div>\n";
  }
}

/// Long lists, such as a matrix, are whole in experiment.toml.
std::string shortened(std::string_view settings) {
  std::string result;
  while (!settings.empty()) {
    const std::string_view line = take_line(settings);
    const std::size_t cut = line.size() > 300 ? line.rfind(", ", 200) : std::string_view::npos;
    (result += line.substr(0, cut)) += cut == std::string_view::npos ? "\n" : ", …\n";
  }
  return result;
}

}  // namespace

std::string page_html(const Page& page, const std::optional<std::filesystem::path>& drawn) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
      "content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n<p "
      "class=\"subtitle\">{2}</p>\n",
      escaped(page.title), style, escaped(page.subtitle));
  append_tables(page.lead, html);
  for (const std::string& note : page.notes) html += "<p class=\"note\">" + escaped(note) + "</p>\n";
  html += "<div class=\"figures\">\n";
  for (const Figure& figure : drawn ? page.figures : std::vector<Figure>{}) {
    html += fmt::format("<figure{}><img alt=\"{}\" src=\"{}\"><figcaption>{}</figcaption></figure>\n",
                        figure.panels.size() > 1 ? " class=\"wide\"" : "", figure.name,
                        image_address(read_text(drawn.value_or("") / (figure.name + ".svg"))),
                        escaped(figure.caption));
  }
  html += "</div>\n";
  append_tables(page.details, html);
  if (!page.settings.empty())
    html += "<h2>Settings</h2>\n<pre>" + escaped(shortened(page.settings)) + "</pre>\n";
  return html + "</body>\n</html>\n";
}

}  // namespace mirrorflow
