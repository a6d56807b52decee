#include <fmt/core.h>

#include "core/base/version.hpp"
#include "sim/input/text.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {

// The build makes this from page.css.
extern const char* const kPageStyle;

namespace {

constexpr size_t kMaxPageRows = 1000;

std::string element(std::string_view tag, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<{0}{2}>{1}</{0}>", tag, escaped_markup(text), attributes);
}

std::string html_table(const Table& table) {
  if (table.rows.empty()) return "";
  const auto style = [&](size_t column) {
    return number_in(table.rows.front()[column]) != nullptr ? " class=number" : "";
  };
  std::string html = element("h2", table.title) + "\n<div class=table><table>\n<tr>";
  for (size_t column = 0; column < table.columns.size(); ++column) {
    html += element("th", table.columns[column], style(column));
  }
  for (const std::vector<Cell>& row :
       std::span(table.rows).first(std::min(table.rows.size(), kMaxPageRows))) {
    html += "</tr>\n<tr>";
    for (size_t column = 0; column < row.size(); ++column)
      html += element("td", show(row[column]), style(column));
  }
  html += "</tr>\n</table></div>\n";
  if (table.rows.size() <= kMaxPageRows) return html;
  return html + element("p", fmt::format("The first {} of {} rows. The CSV file has them all.", kMaxPageRows,
                                         table.rows.size()));
}

std::string html_charts(const std::vector<Chart>& charts) {
  std::string html = "<div class=charts>\n";
  for (const Chart& chart : charts) {
    html += fmt::format("<figure>{}\n{}</figure>\n", element("figcaption", chart.title), to_svg(chart));
  }
  return html + "</div>\n";
}

std::string html_origin(const Origin& origin) {
  const std::string settings = origin.settings.empty() ? "" : " with " + join(origin.settings, ", ");
  return fmt::format("<details>{}{}</details>\n", element("summary", origin.name + settings),
                     element("pre", origin.text));
}

}  // namespace

std::string to_page(const Report& report) {
  std::string body = element("h1", report.title) + "\n";
  body += element("p", fmt::format("Simulated by Verbena {}", version()), " class=byline") + "\n";
  if (report.origins.size() == 1 && !report.origins.front().settings.empty()) {
    body += element("p", "With " + join(report.origins.front().settings, ", ")) + "\n";
  }
  for (const std::string& note : report.notes) body += element("p", note) + "\n";
  for (const std::string& warning : report.warnings) body += element("p", warning, " class=warning") + "\n";
  for (const Table& table : report.lead_tables) body += html_table(table);
  body += html_charts(report.charts);
  for (const Table& table : report.tables) body += html_table(table);
  if (!report.listings.empty()) body += "<h2>Output</h2>\n";
  for (const Origin& listing : report.listings) body += html_origin(listing);
  body += "<h2>Input</h2>\n";
  for (const Origin& origin : report.origins) body += html_origin(origin);
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
      "<link rel=icon href=\"data:,\">\n{}\n<style>\n{}</style>\n</head>\n<body>\n{}"
      "</body>\n</html>\n",
      element("title", report.title), kPageStyle, body);
}

}  // namespace verbena::sim
