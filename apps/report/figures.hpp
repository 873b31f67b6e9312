#pragma once

#include <mirrorflow/apps/report/figure.hpp>
#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// Gap, energy and distance for a flow; each quantity for an [sde].
std::vector<Figure> run_figures(const Outcome& outcome);
std::vector<Figure> verification_figures(const Outcome& outcome);
std::vector<Figure> order_figures(const Outcome& outcome);
std::vector<Figure> proof_figures(const Outcome& outcome);
/// Nothing in one dimension, or without kept paths.
std::optional<Figure> trajectory_figure(const Outcome& outcome);

/// The saved times worth drawing: all of them, or an even sample of a long run.
std::vector<std::size_t> drawn_saves(const Results& results);
/// A method's colour. Black is for `reference`.
std::size_t colour_of(const Results& results, std::size_t method);
/// The mean of a quantity against time; empty if the method does not have it.
Series mean_series(const Results& results, std::size_t method, const std::string& quantity, bool band);
/// One line for each method, against time.
Panel time_panel(const Outcome& outcome, const std::string& quantity, const std::string& label, bool log_y,
                 bool band);

}  // namespace mirrorflow
