#pragma once

#include <mirrorflow/apps/report/figure.hpp>

#include <filesystem>

namespace mirrorflow {

/// Draws the figures in `folder`. Returns what went wrong, if anything did.
std::optional<std::string> draw(const std::vector<Figure>& figures, const std::filesystem::path& folder,
                                const std::vector<std::string>& extensions);

}  // namespace mirrorflow
