#pragma once

#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/apps/output/tables.hpp>
#include <mirrorflow/apps/report/figure.hpp>

namespace mirrorflow {

/// What a report shows, in order.
struct Page {
  std::string title;
  std::string subtitle{};
  std::vector<Table> lead{};
  std::vector<std::string> notes{};
  std::vector<Figure> figures{};
  std::vector<Table> details{};
  std::string settings{};
};

Page page_of(const Outcome& outcome);

/// The page as one HTML file that needs no other. `drawn` is the folder with its figures as SVG, if they were
/// drawn.
std::string page_html(const Page& page, const std::optional<std::filesystem::path>& drawn);

/// Stages report.html and figures/. Returns why there are no figures, if there are none.
std::optional<std::string> write_report(Page page, ResultFolder& folder);

}  // namespace mirrorflow
