#pragma once

#include <mirrorflow/apps/report/figure.hpp>

#include <filesystem>

namespace mirrorflow {

/// Drops the points that its axes cannot show, and the panels and figures that are then empty.
void prune(std::vector<Figure>& figures);

/// A script that draws each figure into NAME.svg or NAME.pdf. Users' text stays text in it.
std::string gnuplot_script(const std::vector<Figure>& figures, const std::string& extension);

/// Draws the figures in `folder`. Returns what went wrong, if anything did.
std::optional<std::string> draw(const std::vector<Figure>& figures, const std::filesystem::path& folder,
                                const std::vector<std::string>& extensions);

}  // namespace mirrorflow
