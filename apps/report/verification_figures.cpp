#include <mirrorflow/apps/report/figures.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

Series restyled(Series series, std::string title, Series::Style style,
                std::optional<std::size_t> colour = std::nullopt) {
  series.title = std::move(title);
  series.style = style;
  series.colour = colour.value_or(series.colour);
  return series;
}

/// The means with their bounds, of which one stands in the key.
Panel bounded_panel(const Outcome& outcome, const std::string& quantity, const std::string& bound,
                    const std::string& label, bool log_y) {
  Panel panel = time_panel(outcome, quantity, label, log_y, false);
  std::string title = "its bound";
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m) {
    if (outcome.results.methods[m].has(bound))
      panel.series.push_back(restyled(mean_series(outcome.results, m, bound, false), std::exchange(title, ""),
                                      Series::Style::guide));
  }
  return panel;
}

Panel gap_panel(const Outcome& outcome) {
  const Results& results = outcome.results;
  Panel panel = bounded_panel(outcome, name_of(Role::gap), "bound", "mean gap", true);
  const bool one_flow = std::ranges::all_of(
      outcome.experiment.methods, [](const MethodChoice& choice) { return choice.spec.flow.empty(); });
  if (outcome.exact_gap && one_flow) {
    Series& exact = panel.series.emplace_back(Series{"exact mean of the SDE", Series::Style::exact});
    for (const std::size_t save : drawn_saves(results)) {
      exact.x.push_back(results.saves[save].time);
      exact.y.push_back((*outcome.exact_gap)[static_cast<Index>(save)]);
    }
  }
  for (const MethodResults& method : results.methods) {
    const auto verdict = outcome.verdicts.find(method.name);
    if (verdict == outcome.verdicts.end() || !verdict->second.exponent ||
        verdict->second.exponent->quantity != name_of(Role::gap))
      continue;
    const double slope = outcome.experiment.claims.exponent.value_or(verdict->second.exponent->predicted);
    const double end = results.saves.back().time;
    const double height = method.last(Role::gap).mean / 3;
    if (std::abs(slope) < 20 && panel.log_x && one_flow) {
      panel.series.push_back(
          {fmt::format("{} slope {:g}", outcome.experiment.claims.exponent ? "claimed" : "predicted", slope),
           Series::Style::outline,
           0,
           {end / 10, end},
           {height * std::pow(10.0, -slope), height}});
    }
    break;
  }
  return panel;
}

Figure extension_figure(const Outcome& outcome) {
  Panel panel{"", "time t", "mean", true, true};
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m) {
    const auto verdict = outcome.verdicts.find(outcome.results.methods[m].name);
    if (verdict == outcome.verdicts.end() || !verdict->second.extension) continue;
    const Extension& extension = *verdict->second.extension;
    if (extension.times.empty()) continue;
    panel.y_label = "mean " + extension.quantity;
    panel.series.push_back({verdict->first, Series::Style::line, colour_of(outcome.results, m),
                            extension.times, extension.means});
  }
  return {"extended",
          "The runs that went on until their rates could be judged, averaged over short windows of time.",
          {panel}};
}

Figure ledger_figure(const Outcome& outcome) {
  Figure figure{
      "ledger",
      "The ledger of each method: mean running sums, by size. The energy's change is − dissipation + "
      "shrinkage + martingale + remainder, and the proof allows the remainder up to dissipation + allowance.",
      {}};
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m) {
    if (!outcome.results.methods[m].has("dissipation")) continue;
    Panel& panel =
        figure.panels.emplace_back(Panel{outcome.results.methods[m].name, "time t", "size of the mean",
                                         outcome.experiment.plan.grid.start > 0, true});
    for (const std::string term :
         {"energy", "dissipation", "shrinkage", "allowance", "remainder", "martingale"}) {
      Series series =
          restyled(mean_series(outcome.results, m, term, false), term,
                   term == "martingale" ? Series::Style::faint : Series::Style::line, panel.series.size());
      const double floor = 1e-12 * std::abs(panel.series.empty() ? 0 : panel.series[0].y[0]);
      for (double& value : series.y) value = std::abs(value) > floor ? std::abs(value) : not_a_number;
      panel.series.push_back(std::move(series));
    }
  }
  return figure;
}

}  // namespace

std::vector<Figure> verification_figures(const Outcome& outcome) {
  std::vector<Figure> figures;
  if (outcome.experiment.has_gap())
    figures.push_back(
        {"bound",
         "The mean gap under its bound B/A (thin lines), with the slope that the schedules predict "
         "or that is claimed.",
         {gap_panel(outcome)}});
  figures.push_back(extension_figure(outcome));
  figures.push_back(
      {"allowance",
       "What each proof must allow, summed over the steps. Hybrid pays for the whole gradient G, and "
       "implicit and three-sequence only for its noise. Where the gradient is large beside the noise, "
       "hybrid's line lies above theirs, and so does its bound: that is why its rate is not optimal.",
       {time_panel(outcome, "allowance", "mean allowance", true, false)}});
  figures.push_back(
      {"compensated-energy",
       "The energy less shrinkage, martingale and allowance. This, and not the energy, must never rise." +
           std::string(outcome.results.paths > 1 ? " Bands run from the 5% to the 95% quantile." : ""),
       {time_panel(outcome, "compensated_energy", "compensated energy", false, true)}});
  if (!outcome.experiment.claims.energies.empty())
    figures.push_back(
        {"claimed-energy",
         "The mean of the claimed energy V; for an SDE, with the bound that the claim gives (thin lines).",
         {bounded_panel(outcome, name_of(Role::claimed_energy), "V_bound", "mean of V", false)}});
  figures.push_back(ledger_figure(outcome));
  return figures;
}

std::vector<Figure> order_figures(const Outcome& outcome) {
  const OrderStudy& study = *outcome.order;
  Panel strong{"", "step size", "mean distance at t1", true, true};
  Panel weak{"", "step size", "error of the mean of " + study.weak_quantity, true, true};
  Panel cost{"", "seconds a path", "mean distance at t1", true, true};
  Panel changes{"", "step size", "change of the mean of " + study.weak_quantity, true, true};
  const auto add_point = [](Series& series, double x, const Moments& error) {
    series.x.push_back(x);
    series.y.push_back(std::abs(error.mean));
    series.low.push_back(std::abs(error.mean) - 2 * error.standard_error());
    series.high.push_back(std::abs(error.mean) + 2 * error.standard_error());
  };
  for (std::size_t m = 0; m < study.methods.size(); ++m) {
    const Series blank{study.methods[m].name, Series::Style::marked, colour_of(outcome.results, m)};
    changes.series.push_back(blank);
    for (const auto& halving : study.methods[m].weak_evidence.halvings)
      add_point(changes.series.back(), halving.step_size, halving.change);
    for (Panel* panel : {&strong, &weak, &cost}) {
      Series& series = panel->series.emplace_back(blank);
      for (const OrderLevel& level : study.methods[m].levels) {
        if (level.failed_paths > 0) continue;
        add_point(series, panel == &cost ? level.seconds : level.step_size,
                  panel == &weak ? level.weak : level.strong);
      }
    }
  }
  return {
      {"strong-error", "Strong error against step size. Bands are two standard errors.", {strong}},
      {"weak-error",
       "The weak error on the first paths, and what halving each step changes, which gives the weak order. "
       "Where a band reaches the bottom, the value is lost in sampling noise.",
       {weak, changes}},
      {"cost", "Strong error against run time: lower left is better.", {cost}}};
}

}  // namespace mirrorflow
