#include <mirrorflow/apps/report/figures.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {

namespace {

const std::string band_note = " Lines are means; bands run from the 5% to the 95% quantile of the paths.";

Panel against_steps(const Outcome& outcome) {
  Panel panel = time_panel(outcome, name_of(Role::gap), "gap  f(x) − f*", true, false);
  panel.x_label = "iteration";
  panel.log_x = false;
  const std::vector<std::size_t> saves = drawn_saves(outcome.results);
  for (Series& series : panel.series) {
    for (std::size_t k = 0; k < series.x.size(); ++k)
      series.x[k] = static_cast<double>(outcome.results.saves[saves[k]].step);
  }
  return panel;
}

void add_sample_paths(const Results& results, const std::string& quantity, Panel& panel) {
  const MethodResults& method = results.methods[0];
  const Index row = std::ssize(method.state_names) + method.quantity(quantity);
  for (std::size_t path = 0; results.paths > 1 && path < std::min<std::size_t>(method.kept.size(), 4);
       ++path) {
    Series series{"", Series::Style::faint, colour_of(results, 0)};
    series.wild = method.failed_paths() > 0;
    for (const std::size_t save : drawn_saves(results)) {
      series.x.push_back(results.saves[save].time);
      series.y.push_back(method.kept[path](row, static_cast<Index>(save)));
    }
    panel.series.insert(panel.series.begin(), std::move(series));
  }
}

}  // namespace

std::vector<std::size_t> drawn_saves(const Results& results) {
  std::vector<std::size_t> saves;
  const std::size_t count = results.saves.size();
  for (std::size_t k = 0; k + 1 < count;
       k += count <= 1200 ? 1 : std::clamp<std::size_t>(k / 100, 1, count / 600))
    saves.push_back(k);
  saves.push_back(count - 1);
  return saves;
}

std::size_t colour_of(const Results& results, std::size_t method) {
  const auto is_reference = [](const MethodResults& other) { return other.name == "reference"; };
  if (is_reference(results.methods[method])) return 0;
  return 1 + method -
         std::count_if(results.methods.begin(), results.methods.begin() + static_cast<Index>(method),
                       is_reference);
}

Series mean_series(const Results& results, std::size_t method, const std::string& quantity, bool band) {
  const MethodResults& own = results.methods[method];
  Series series{own.name, Series::Style::line, colour_of(results, method)};
  series.wild = own.failed_paths() > 0;
  if (!own.has(quantity)) return series;
  for (const std::size_t save : drawn_saves(results)) {
    const std::size_t k = save * own.quantity_names.size() + own.quantity(quantity);
    series.x.push_back(results.saves[save].time);
    series.y.push_back(own.moments[k].count > 0 ? own.moments[k].mean : not_a_number);
    if (!band || results.paths == 1) continue;
    series.low.push_back(own.bands[k][0]);
    series.high.push_back(own.bands[k][2]);
  }
  return series;
}

Panel time_panel(const Outcome& outcome, const std::string& quantity, const std::string& label, bool log_y,
                 bool band) {
  Panel panel{.x_label = "time t",
              .y_label = label,
              .log_x = outcome.experiment.problem && outcome.experiment.plan.grid.start > 0,
              .log_y = log_y};
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m)
    panel.series.push_back(mean_series(outcome.results, m, quantity, band));
  return panel;
}

std::vector<Figure> run_figures(const Outcome& outcome) {
  const std::string bands = outcome.results.paths > 1 ? band_note : "";
  std::vector<Figure> figures;
  if (outcome.experiment.has_gap()) {
    figures.push_back({"gap",
                       "The gap against time." + bands,
                       {time_panel(outcome, name_of(Role::gap), "gap  f(x) − f*", true, true)}});
    figures.push_back({"gap-iterations", "The mean gap against iterations.", {against_steps(outcome)}});
  } else if (outcome.experiment.problem) {
    figures.push_back({"objective",
                       "The objective against time." + bands,
                       {time_panel(outcome, name_of(Role::objective), "objective  f(x)", false, true)}});
  }
  if (outcome.experiment.model.flow) {
    figures.push_back(
        {"gap-last",
         "The gap at the flow's own point w; the gap above is that of its running average." + bands,
         {time_panel(outcome, name_of(Role::last_gap), "f(w) − f*", true, true)}});
    figures.push_back(
        {"energy",
         "The energy E = A gap + S F(x*, y). Under noise it grows, even where the theory holds." + bands,
         {time_panel(outcome, name_of(Role::energy), "energy E", true, true)}});
    figures.push_back({"scaled-energy",
                       "The scaled energy E/A, which bounds the gap." + bands,
                       {time_panel(outcome, name_of(Role::scaled_energy), "scaled energy E/A", true, true)}});
  } else {
    const std::vector<std::string> quantities = outcome.experiment.model.sde->outputs().observables_first();
    for (std::size_t q = outcome.experiment.has_gap() ? 2
                         : outcome.experiment.problem ? 1
                                                      : 0;
         q < std::min<std::size_t>(quantities.size(), 8); ++q) {
      Panel panel = time_panel(outcome, quantities[q], quantities[q], false, true);
      add_sample_paths(outcome.results, quantities[q], panel);
      figures.push_back(
          {fmt::format("quantity-{}", q + 1),
           quantities[q] + " against time." + bands + (bands.empty() ? "" : " Faint lines are single paths."),
           {panel}});
    }
  }
  figures.push_back({"distance",
                     "Each method's distance from the SDE, on the same Brownian path." + bands,
                     {time_panel(outcome, "distance", "|x − x of the SDE|", true, true)}});
  return figures;
}

}  // namespace mirrorflow
