#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/proof_tables.hpp>
#include <mirrorflow/apps/output/version.hpp>
#include <mirrorflow/apps/report/axes.hpp>
#include <mirrorflow/apps/report/figures.hpp>
#include <mirrorflow/apps/report/gnuplot.hpp>
#include <mirrorflow/apps/report/report.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

Table problem_table(const Experiment& experiment) {
  const Problem& problem = *experiment.problem;
  Table table{"The problem", {{"quantity", "value"}}};
  const auto add = [&](const std::string& name, double value) {
    table.rows.push_back({name, fmt::format("{:.10g}", value)});
  };
  add("variables", static_cast<double>(problem.dimension()));
  if (problem.has_smoothness())
    add(problem.is_certified() ? "smoothness L" : "smoothness L (estimate)", problem.smoothness());
  add("smallest known eigenvalue of the Hessian", problem.convexity());
  if (problem.is_solved()) {
    add("optimal value f*", problem.optimal_value());
    add("optimality residual of x*", problem.optimality_residual());
  }
  if (const auto& flow = experiment.model.flow) {
    add("noise size (Frobenius norm of sigma; its largest row on the simplex)", flow->scales.noise_size);
    add("total variance of the gradient (the σ² of discrete analyses)", flow->scales.total_variance);
  }
  return table;
}

std::string how_to_read_weights(const Experiment& experiment) {
  std::string text =
      "To check a proof below, add up its inequalities with their weights: they exceed the claim by a sum of "
      "squares. ";
  text += "A name like u7 is a further point at which the energy asks for f. ";
  if (experiment.functions.constraint == Constraint::any_norm)
    return text + "D_f is the Bregman divergence of f, and F the coupling.";
  return text +
         "The bound on f(u) from v is f(v) + ⟨∇f(v), u − v⟩ + μ‖u − v‖²/2 + ‖∇f(u) − ∇f(v) − μ(u − v)‖²/(2(L "
         "− μ)).";
}

std::string subtitle_of(const Outcome& outcome) {
  const Experiment& experiment = outcome.experiment;
  const TimeGrid& grid = experiment.plan.grid;
  std::string text = experiment.model.flow ? "The flow " + *experiment.resolved.flow.name : "An SDE";
  if (experiment.problem)
    text += fmt::format(", on the {} geometry in {} variables", experiment.problem->geometry().name(),
                        experiment.problem->dimension());
  return text + fmt::format(". {} steps of {:.4g} from t = {:.4g}; {} path{}, seed {}. mirrorflow {}.",
                            grid.steps, grid.step_size, grid.start, outcome.results.paths,
                            outcome.results.paths == 1 ? "" : "s", *experiment.resolved.run.seed, version());
}

}  // namespace

Page page_of(const Outcome& outcome) {
  const Experiment& experiment = outcome.experiment;
  Page page{fmt::format("{} {}", command_names[static_cast<std::size_t>(experiment.command)],
                        std::filesystem::path(experiment.name()).filename().string()),
            subtitle_of(outcome)};
  page.notes = experiment.notes;
  page.settings = toml_text(saved_tables(experiment));
  if (!outcome.proofs.empty()) {
    page.subtitle = fmt::format("{}. mirrorflow {}.", class_text(experiment), version());
    page.lead = {proof_table(outcome), claim_table(outcome)};
    page.lead[0].title = "Verdicts";
    page.figures = proof_figures(outcome);
    page.details = {energy_table(outcome)};
    page.details.append_range(certificate_tables(outcome));
    if (page.details.size() > 1) page.notes.push_back(how_to_read_weights(experiment));
  } else if (outcome.order) {
    page.lead = {order_table(*outcome.order)};
    page.figures = order_figures(outcome);
  } else {
    if (!outcome.verdicts.empty()) {
      page.lead = {verdict_table(outcome), check_table(outcome, true)};
      page.notes.append_range(verdict_remarks(outcome));
      page.figures = verification_figures(outcome);
      page.details = {check_table(outcome, false)};
    }
    page.lead.push_back(result_table(outcome));
    std::ranges::move(run_figures(outcome), std::back_inserter(page.figures));
    if (auto trajectories = trajectory_figure(outcome)) page.figures.push_back(std::move(*trajectories));
    if (!target_gaps(outcome).empty()) page.details.push_back(reach_table(outcome));
  }
  page.details.push_back(settings_table(outcome));
  if (experiment.problem && !experiment.has_stand_in) page.details.push_back(problem_table(experiment));
  prune(page.figures);
  return page;
}

std::optional<std::string> write_report(Page page, ResultFolder& folder) {
  const std::vector<std::string> extensions{"svg", "pdf"};
  const std::filesystem::path drawn = folder.staging() / "figures";
  std::filesystem::create_directories(drawn);
  std::optional<std::string> trouble = draw(page.figures, drawn, extensions);
  if (trouble) page.notes.push_back(*trouble);
  for (const Figure& figure : trouble ? std::vector<Figure>{} : page.figures) {
    for (const std::string& extension : extensions)
      folder.stage(fmt::format("figures/{}.{}", figure.name, extension));
  }
  write_file(folder.stage("report.html"), page_html(page, trouble ? std::nullopt : std::optional(drawn)));
  return trouble;
}

}  // namespace mirrorflow
