#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/output/proof_tables.hpp>
#include <mirrorflow/apps/output/tables.hpp>
#include <mirrorflow/discretize/study/counter_example.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

std::string number_text(double value, int digits = 4) {
  return std::isfinite(value) ? fmt::format("{:.{}g}", value, digits) : "-";
}

std::string estimate_text(const Estimate& estimate) {
  if (!std::isfinite(estimate.fitted)) return "-";
  if (!(estimate.high > estimate.low)) return fmt::format("{:.2f}", estimate.fitted);
  return fmt::format("{:.2f} [{:.2f}, {:.2f}]", estimate.fitted, estimate.low, estimate.high);
}

std::size_t letters(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

bool any_has(const Results& results, const std::string& quantity) {
  return std::ranges::any_of(results.methods,
                             [&](const MethodResults& method) { return method.has(quantity); });
}

std::vector<std::string> shown_quantities(const Outcome& outcome) {
  const Results& results = outcome.results;
  const std::string& claimed = name_of(Role::claimed_energy);
  std::vector<std::string> shown{headline_quantity(results), name_of(Role::last_gap),
                                 name_of(Role::scaled_energy), claimed, "distance"};
  if (!outcome.experiment.model.flow) {
    const Outputs outputs = outcome.experiment.model.sde->outputs();
    shown = outputs.observables_first();
    shown.resize(std::min<std::size_t>(shown.size(), std::clamp<Index>(outputs.observables, 4, 8)));
    for (const std::string& extra : {claimed, std::string("distance")}) {
      if (std::ranges::count(shown, extra) == 0) shown.emplace_back(extra);
    }
  }
  std::erase_if(shown, [&](const std::string& quantity) { return !any_has(results, quantity); });
  return shown;
}

std::string substeps_text(const Outcome& outcome, const std::string& name) {
  const auto chosen = outcome.substeps.find(name);
  return chosen == outcome.substeps.end() ? "-" : std::to_string(Index{1} << chosen->second.level);
}

std::string result_text(const Outcome& outcome, const MethodResults& method, const std::string& quantity) {
  if (!method.has(quantity)) return "-";
  if (const auto bound = quantity == "distance" ? outcome.distance_bound(method) : std::nullopt)
    return "below " + number_text(*bound, 2);
  const Moments& last = method.last(quantity);
  std::string text = mean_text(last);
  if (last.count == 0) return text;
  if (const double error = outcome.step_error(method, quantity); error >= 0)
    text += fmt::format(" [{}]", error < infinity ? number_text(error, 2) : "unknown");
  if (last.count < static_cast<double>(outcome.results.paths))
    text += fmt::format(" of {} paths", last.count);
  return text;
}

}  // namespace

std::string Table::text() const {
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) widths[j] = std::max(widths[j], letters(row[j]));
  }
  std::string text = title + "\n";
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j)
      text += row[j] + (j + 1 == row.size() ? "\n" : std::string(widths[j] + 2 - letters(row[j]), ' '));
  }
  return text;
}

std::string headline_quantity(const Results& results) {
  const MethodResults& first = results.methods[0];
  return first.has(Role::gap) ? name_of(Role::gap) : first.quantity_names[0];
}

std::string mean_text(const Moments& moments) {
  if (moments.count == 0) return "-";
  return number_text(moments.mean) + (moments.standard_error() > 0 && std::isfinite(moments.standard_error())
                                          ? " ± " + number_text(moments.standard_error(), 2)
                                          : "");
}

Table result_table(const Outcome& outcome) {
  const Results& results = outcome.results;
  const std::vector<std::string> quantities = shown_quantities(outcome);
  const bool substeps = !outcome.substeps.empty();
  Table table{
      fmt::format(
          "At t = {:.6g} (step {}): {}", results.saves.back().time, results.saves.back().step,
          results.paths == 1 ? "one path" : fmt::format("mean ± standard error of {} paths", results.paths)),
      {{"method"}}};
  if (substeps) table.title += " [estimated step error]";
  std::vector<std::string>& header = table.rows[0];
  header.insert(header.end(), quantities.begin(), quantities.end());
  if (substeps) header.emplace_back("substeps");
  header.insert(header.end(), {outcome.experiment.model.flow ? "gradients" : "drifts", "failed", "seconds"});
  for (const MethodResults& method : results.methods) {
    std::vector<std::string> row{method.name};
    for (const std::string& quantity : quantities) row.push_back(result_text(outcome, method, quantity));
    if (substeps) row.push_back(substeps_text(outcome, method.name));
    row.insert(row.end(), {fmt::format("{:.0f}", method.gradient_calls),
                           std::to_string(method.failed_paths()), fmt::format("{:.3f}", method.seconds)});
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table verdict_table(const Outcome& outcome) {
  std::vector<std::string> checks;
  bool exponents = false;
  for (const char* name :
       {"balance", "decay", "bound", "convergence", "exponent", "paths", "positivity", "search",
        "ledger balance", "ledger decay", "ledger bound", "ledger convergence", "ledger search"}) {
    const auto has_it = [&](const auto& entry) {
      return std::ranges::count(entry.second.checks, name, &Check::name) > 0;
    };
    if (std::ranges::any_of(outcome.verdicts, has_it)) checks.emplace_back(name);
  }
  for (const auto& entry : outcome.verdicts) exponents = exponents || entry.second.exponent;
  Table table{"Verdicts", {{"method", "verdict"}}};
  table.rows[0].insert(table.rows[0].end(), checks.begin(), checks.end());
  if (exponents) table.rows[0].insert(table.rows[0].end(), {"fitted exponent", "predicted"});
  table.rows[0].emplace_back("control variate");
  for (const MethodResults& method : outcome.results.methods) {
    const auto found = outcome.verdicts.find(method.name);
    const Verdict verdict = found == outcome.verdicts.end() ? Verdict{} : found->second;
    std::vector<std::string> row{method.name,
                                 verdict.checks.empty() ? "no energy" : to_string(verdict.status())};
    for (const std::string& name : checks)
      row.emplace_back(
          std::ranges::count(verdict.checks, name, &Check::name) > 0 ? to_string(verdict[name].status) : "-");
    const Exponent exponent = verdict.exponent.value_or(Exponent{});
    if (exponents) row.insert(row.end(), {estimate_text(exponent.measured), number_text(exponent.predicted)});
    row.push_back(std::isfinite(verdict.control_variate_gain)
                      ? fmt::format("error ÷ {:.3g}", verdict.control_variate_gain)
                      : "-");
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table check_table(const Outcome& outcome, bool only_doubts) {
  Table table{"Checks", {{"method", "check", "status", "detail", "resolution"}}};
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m) {
    const std::string& name = outcome.results.methods[m].name;
    if (!outcome.verdicts.contains(name)) continue;
    std::optional<std::string> file = counter_example_file(outcome, m);
    for (const Check& check : outcome.verdicts.at(name).checks) {
      if (only_doubts && check.status <= Status::holds) continue;
      std::string detail = check.detail;
      if (file && check.name.ends_with("search") && check.status == Status::violated)
        detail += fmt::format(". {} shows it", *std::exchange(file, std::nullopt));
      table.rows.push_back({name, check.name, to_string(check.status), detail,
                            check.status == Status::holds ? number_text(check.resolution, 2) : "-"});
    }
  }
  return table;
}

std::vector<std::string> verdict_remarks(const Outcome& outcome) {
  std::vector<std::string> remarks;
  for (const MethodResults& method : outcome.results.methods) {
    if (!outcome.verdicts.contains(method.name)) continue;
    const Verdict& verdict = outcome.verdicts.at(method.name);
    const TimeGrid& grid = outcome.experiment.plan.grid;
    if (const auto& extension = verdict.extension)
      remarks.push_back(
          fmt::format("{}: the run went on to step {} (t = {:.6g}){}.", method.name, extension->steps,
                      grid.start + static_cast<double>(extension->steps) * grid.step_size,
                      extension->paths > 1 ? fmt::format(", with {} paths", extension->paths) : ""));
    if (verdict.status() != Status::holds) continue;
    if (!verdict.follows.empty()) remarks.push_back(fmt::format("{}: {}.", method.name, verdict.follows));
    std::vector<std::string> resolutions;
    for (const Check& check : verdict.checks) {
      if (check.status == Status::holds && std::isfinite(check.resolution))
        resolutions.push_back(fmt::format("{} {:.2g}", check.name, check.resolution));
    }
    if (!resolutions.empty())
      remarks.push_back(
          fmt::format("{}: smaller violations than these would pass: {}.", method.name, listed(resolutions)));
  }
  if (std::ranges::any_of(outcome.verdicts,
                          [](const auto& entry) { return entry.second.status() == Status::holds; }))
    remarks.emplace_back(
        "\"holds\" is evidence about this problem. It is no proof, and says nothing of other problems.");
  return remarks;
}

Table order_table(const OrderStudy& study) {
  Table table{
      fmt::format("Orders with 95% intervals, against {}; the weak error is that of the mean of {}",
                  study.solution, study.weak_quantity),
      {{"method", "strong order", "weak order", "paths: strong, weak", "finest strong error", "notes"}}};
  for (const MethodOrder& method : study.methods) {
    std::string notes = method.strong_note;
    if (!method.strong_note.starts_with(method.weak_note))
      notes += (notes.empty() ? "weak: " : "; weak: ") + method.weak_note;
    table.rows.push_back({method.name, estimate_text(method.strong), estimate_text(method.weak),
                          fmt::format("{}, {}", method.strong_evidence.paths, method.weak_evidence.paths),
                          mean_text(method.levels.back().strong), notes});
  }
  return table;
}

std::vector<double> target_gaps(const Outcome& outcome) {
  const Experiment& experiment = outcome.experiment;
  if (!experiment.has_gap()) return {};
  if (!experiment.resolved.report.target_gaps.empty()) return experiment.resolved.report.target_gaps;
  const double start = experiment.problem->gap(as_tile(experiment.problem->start()))[0];
  std::vector<double> gaps;
  for (const int decades : {1, 2, 3, 4, 6}) {
    if (start > 0) gaps.push_back(std::pow(10.0, std::ceil(std::log10(start)) - decades));
  }
  return gaps;
}

Cost cost_to_reach(const Outcome& outcome, const MethodResults& method, double gap) {
  const Results& results = outcome.results;
  for (std::size_t save = 0; save < results.saves.size(); ++save) {
    const Moments& moments = method.at(save, Role::gap);
    if (moments.count < static_cast<double>(results.paths) || moments.mean > gap) continue;
    const double share = static_cast<double>(results.saves[save].step) /
                         static_cast<double>(outcome.experiment.plan.grid.steps);
    return {share * method.gradient_calls, share * method.seconds / static_cast<double>(results.paths)};
  }
  return {};
}

Table reach_table(const Outcome& outcome) {
  Table table{"Gradient calls (seconds) a path until the mean gap first reaches", {{"method"}}};
  const std::vector<double> gaps = target_gaps(outcome);
  for (const double gap : gaps) table.rows[0].push_back(number_text(gap));
  for (const MethodResults& method : outcome.results.methods) {
    std::vector<std::string>& row = table.rows.emplace_back(1, method.name);
    for (const double gap : gaps) {
      const Cost cost = cost_to_reach(outcome, method, gap);
      row.push_back(std::isfinite(cost.seconds)
                        ? fmt::format("{:.0f} ({:.2g})", cost.gradient_calls, cost.seconds)
                        : "not reached");
    }
  }
  return table;
}

Table settings_table(const Outcome& outcome) {
  Table table{outcome.tunings.empty()
                  ? "Settings of the methods"
                  : fmt::format("Tuned constants, from {} trials each on other seeds", tuning_trials),
              {{"method", "settings"}}};
  for (const MethodChoice& choice : outcome.experiment.methods) {
    std::vector<std::string> settings;
    for (const auto& [key, value] : choice.spec.settings)
      settings.push_back(fmt::format("{} = {}", key, value));
    if (!settings.empty()) table.rows.push_back({choice.spec.name, listed(settings)});
  }
  return table;
}

std::string printed_results(const Outcome& outcome) {
  if (!outcome.proofs.empty()) return printed_proofs(outcome);
  if (outcome.order) return order_table(*outcome.order).text();
  std::string text = result_table(outcome).text();
  if (!outcome.tunings.empty()) text += "\n" + settings_table(outcome).text();
  if (!outcome.experiment.resolved.report.target_gaps.empty() && outcome.experiment.problem)
    text += "\n" + reach_table(outcome).text();
  if (outcome.verdicts.empty()) return text;
  text += "\n" + verdict_table(outcome).text();
  if (const auto remarks = verdict_remarks(outcome); !remarks.empty())
    text += fmt::format("\n{}\n", fmt::join(remarks, "\n"));
  const Table doubts = check_table(outcome, true);
  for (std::size_t k = 1; k < doubts.rows.size(); ++k)
    text += fmt::format("\n{}, {} is {}: {}\n", doubts.rows[k][0], doubts.rows[k][1], doubts.rows[k][2],
                        doubts.rows[k][3]);
  return text;
}

}  // namespace mirrorflow
