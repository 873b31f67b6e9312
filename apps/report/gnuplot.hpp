#pragma once

#include <mirrorflow/apps/report/figure.hpp>

#include <filesystem>

namespace mirrorflow {

/// A script that draws each figure into NAME.svg or NAME.pdf. Users' text stays text in it.
std::string gnuplot_script(const std::vector<Figure>& figures, const std::string& extension);

/// Draws the figures in `folder`. Returns what went wrong, if anything did.
std::optional<std::string> draw(const std::vector<Figure>& figures, const std::filesystem::path& folder,
                                const std::vector<std::string>& extensions);

}  // namespace mirrorflow
