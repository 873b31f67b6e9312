#include <mirrorflow/apps/report/figures.hpp>
#include <mirrorflow/discretize/study/field.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {
namespace {

/// Each step at first, and then few enough to cost less than the last worst case did.
std::vector<double> drawn_steps(Index last) {
  std::vector<double> steps;
  for (Index n = 1; n < last && (n < 10 || 2 * n <= last); n += n < 10 ? 1 : n / 2)
    steps.push_back(static_cast<double>(n));
  return steps;
}

Figure worst_case_figure(const Outcome& outcome) {
  const Experiment& experiment = outcome.experiment;
  const std::string measure = Field(experiment.resolved.prove.measure, {}).formula_text();
  const Index last = experiment.resolved.prove.steps.value_or(1);
  const bool has_own_run = !experiment.has_stand_in && measure == "gap(x)";
  Panel panel{"", "steps", measure, true, true};
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m) {
    const std::string& name = outcome.results.methods[m].name;
    const Proof& proof = outcome.proofs.at(name);
    if (!proof.worst_case_after) continue;
    Series worst{name + ", worst case", Series::Style::marked, colour_of(outcome.results, m),
                 drawn_steps(last)};
    worst.y.resize(worst.x.size());
    parallel_for(worst.x.size(),
                 [&](std::size_t i) { worst.y[i] = proof.worst_case_after(std::llround(worst.x[i])); });
    worst.x.push_back(static_cast<double>(last));
    worst.y.push_back(proof.worst_case);
    panel.series.push_back(std::move(worst));
    if (!has_own_run) continue;
    Series& own = panel.series.emplace_back(name + ", this problem", Series::Style::guide,
                                            colour_of(outcome.results, m));
    for (Index k = 1; k <= last; ++k) {
      own.x.push_back(static_cast<double>(k));
      own.y.push_back(outcome.results.methods[m].at(k, Role::gap).mean);
    }
  }
  return {"worst-case",
          std::string("The certified worst case over the class.") +
              (has_own_run ? " Thin lines are the mean gap on this file's own problem." : ""),
          {panel}};
}

/// The graph of a function of one variable, with the points of a run.
Panel graph_panel(const Outcome& run) {
  constexpr Index points = 200;
  const Problem& problem = *run.experiment.problem;
  const Vector path = run.results.methods[0].kept[0].row(0);
  Series visited{"the run", Series::Style::marked, 1};
  for (const double x : path) {
    if (!(std::abs(x) < 1e50)) break;
    visited.x.push_back(x);
    visited.y.push_back(problem.gap(as_tile(Vector::Constant(1, x).eval()))[0]);
  }
  const double optimum = problem.optimum()[0];
  const double low = std::min(std::ranges::min(visited.x), optimum);
  const double high = std::max(std::ranges::max(visited.x), optimum);
  const Tile places = Vector::LinSpaced(points, low - 0.15 * (high - low), high + 0.15 * (high - low));
  const Lanes gaps = problem.gap(places);
  return {
      "",
      "x",
      "f(x) − f*",
      false,
      false,
      {{"f", Series::Style::exact, 0, {places.data(), places.data() + points}, {gaps.begin(), gaps.end()}},
       visited,
       {"optimum", Series::Style::target, 0, {optimum}, {0}}}};
}

/// Nothing in more than two variables.
std::optional<Panel> function_panel(Study study) {
  if (study.problem.x0.size() > 2) return std::nullopt;
  study.claim = {};
  study.noise = {};
  study.run.paths = study.run.keep_paths = study.run.save_every = 1;
  study.run.steps = std::min<Index>(study.run.steps.value_or(1), study.sde.drift.empty() ? 250 : 1000);
  try {
    const Outcome shown = run(resolve(study, Command::simulate));
    if (study.problem.x0.size() == 1) return graph_panel(shown);
    return trajectory_figure(shown).transform([](const Figure& figure) { return figure.panels[0]; });
  } catch (const InputError&) {
    // A counter-example may be one because its run breaks down.
    return std::nullopt;
  }
}

}  // namespace

std::vector<Figure> proof_figures(const Outcome& outcome) {
  std::vector<Figure> figures{worst_case_figure(outcome)};
  for (const MethodChoice& choice : outcome.experiment.methods) {
    const Proof& proof = outcome.proofs.at(choice.spec.name);
    for (const auto& [kind, caption] : {std::pair("counter_example", "The counter-example"),
                                        {"cycle", "The cycle"},
                                        {"worst_case", "The worst function"}}) {
      const bool is_repeat = kind == std::string_view("cycle") && proof.decision() == Decision::refuted;
      if (!proof.files.contains(kind) || is_repeat) continue;
      if (const auto panel = function_panel(proof.files.at(kind)))
        figures.push_back({fmt::format("function-{}", figures.size()),
                           fmt::format("{} of {}, with the run on it.", caption, choice.spec.name),
                           {*panel}});
    }
  }
  return figures;
}

}  // namespace mirrorflow
