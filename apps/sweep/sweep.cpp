#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/apps/experiment/settings.hpp>
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/report/axes.hpp>
#include <mirrorflow/apps/sweep/sweep.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

std::vector<std::string> swept_values(const std::string& assignment) {
  const toml::table parsed = within("--sweep", [&] { return parse_assignment(assignment); });
  const toml::node* node = &parsed;
  while (node->is_table() && node->as_table()->size() == 1) node = &node->as_table()->cbegin()->second;
  if (!node->is_array() || node->as_array()->empty())
    refuse("--sweep {} needs a list of values, such as run.dt=[0.1,0.05]", shown(assignment));
  std::vector<std::string> values;
  for (const toml::node& value : *node->as_array()) values.push_back(toml_value(value));
  return values;
}

/// A, s, delta and the span of time define the SDE, and their defaults follow dt. So they are resolved
/// without the swept step, and kept.
void keep_the_equation(Source& source, Command command, const std::string& step_key) {
  const toml::table given = source.parse().root;
  if (step_key == "run.steps" && (given["run"]["dt"] || !given["run"]["t1"])) return;
  if (given["sde"] && !given["run"]["t1"] && !given["run"]["dt"]) return;
  const Experiment base = read_experiment(source, command);
  const FlowTable& flow = base.resolved.flow;
  if (flow.s) source.overrides.push_back("flow.s=" + flow.s.spelling());
  // A mini-batch is drawn once a step, so there the step is the noise's time scale.
  if (flow.delta && !base.given.noise.batch)
    source.overrides.push_back("flow.delta=" + KeyValue(*flow.delta).spelling());
  source.overrides.push_back(fmt::format("run.t0={:.17e}", base.model.grid.start));
  source.overrides.push_back(fmt::format("run.t1={:.17e}", base.model.grid.end));
  source.drops_steps = step_key == "run.dt";
}

std::string plain(const std::string& value) {
  return value.starts_with('"') ? toml::parse("v=" + value)["v"].value_or(value) : value;
}

}  // namespace

void SweepPoint::record(const Outcome& outcome) {
  status = outcome.status();
  notes = outcome.experiment.notes;
  for (const MethodResults& method : outcome.results.methods) {
    if (outcome.proofs.contains(method.name)) {
      const Proof& proof = outcome.proofs.at(method.name);
      const std::string verdict = proof.claims.empty() ? "" : to_string(proof.decision());
      for (const auto& [quantity, value] :
           {std::pair("worst_case", proof.worst_case), {"attained", proof.attained}, {"rate", proof.rate}})
        rows.push_back(
            {method.name, quantity, {.count = std::isfinite(value) ? 1.0 : 0.0, .mean = value}, 0, verdict});
      continue;
    }
    const auto verdict = outcome.verdicts.find(method.name);
    const std::size_t first = rows.size();
    for (const std::string& quantity : method.quantity_names) {
      if (!is_written(quantity)) continue;
      const Row row{method.name, quantity, method.last(quantity), method.failed_paths(),
                    verdict == outcome.verdicts.end() ? "" : to_string(verdict->second.status())};
      rows.insert(quantity == headline_quantity(outcome.results) ? rows.begin() + static_cast<Index>(first)
                                                                 : rows.end(),
                  row);
    }
  }
}

Sweep::Sweep(const Source& base, Command command, const std::vector<std::string>& assignments)
    : command(command), points{{"", {}, base}} {
  for (const std::string& assignment : assignments) {
    const std::vector<std::string> values = swept_values(assignment);
    keys.emplace_back(trimmed(std::string_view(assignment).substr(0, assignment.find('='))));
    if (std::ranges::count(keys, keys.back()) > 1) refuse("--sweep has {} twice", keys.back());
    if (points.size() * values.size() > max_sweep_points)
      refuse("the sweep has over {} points", max_sweep_points);
    std::vector<SweepPoint> grown;
    for (const SweepPoint& point : points) {
      for (const std::string& value : values) grown.emplace_back(point).values.push_back(value);
    }
    points = std::move(grown);
  }
  const auto sets_step = [&](const std::string& key) {
    return key == "run.dt" || (key == "run.steps" && std::ranges::count(keys, "run.dt") == 0);
  };
  for (SweepPoint& point : points) {
    point.folder = fmt::format("point-{:03}", &point - points.data() + 1);
    for (const bool step : {false, true}) {
      for (std::size_t k = 0; k < keys.size(); ++k) {
        if (sets_step(keys[k]) != step) continue;
        if (step) keep_the_equation(point.source, command, keys[k]);
        point.source.overrides.push_back(keys[k] + "=" + point.values[k]);
      }
    }
    const Experiment checked = read_experiment(point.source, command);
    input_files.insert(input_files.end(), checked.inputs.files.begin(), checked.inputs.files.end());
    fingerprint = checksum(fingerprint + checked.inputs.fingerprint);
  }
}

ExitStatus Sweep::status() const {
  for (const ExitStatus status : {violated, failed_paths, inconclusive}) {
    if (std::ranges::count(points, status, &SweepPoint::status) > 0) return status;
  }
  return done;
}

std::vector<std::string> Sweep::notes() const {
  const auto same_end = [](const SweepPoint::Row& a, const SweepPoint::Row& b) {
    return a.method == b.method && a.verdict == b.verdict && a.end.count == b.end.count &&
           (a.end.count == 0 || a.end.mean == b.end.mean);
  };
  std::vector<std::string> found;
  for (std::size_t k = 0; k < keys.size(); ++k) {
    std::map<std::vector<std::string>, const SweepPoint*> first_with;  // these values of the other keys
    const bool idle = std::ranges::all_of(points, [&](const SweepPoint& point) {
      std::vector<std::string> others = point.values;
      others[k].clear();
      return std::ranges::equal(point.rows, first_with.emplace(others, &point).first->second->rows, same_end);
    });
    if (idle && first_with.size() < points.size())
      found.push_back(fmt::format(
          "every value of {} ends with the same means, so these methods may not read it", keys[k]));
  }
  return found;
}

std::string Sweep::csv() const {
  std::string text = "point,";
  for (const std::string& key : keys) text += csv_text(key) + ",";
  text += "method,quantity,mean,stderr,count,failed_paths,verdict\n";
  for (const SweepPoint& point : points) {
    for (const SweepPoint::Row& row : point.rows) {
      text += point.folder + ",";
      for (const std::string& value : point.values) text += csv_text(plain(value)) + ",";
      text += fmt::format("{},{},", csv_text(row.method), row.quantity);
      append_number(text, row.end.count > 0 ? row.end.mean : not_a_number);
      append_number(text += ',', row.end.count > 0 ? row.end.standard_error() : not_a_number);
      text += fmt::format(",{},{},{}\n", row.end.count, row.failed_paths, row.verdict);
    }
  }
  return text;
}

Table Sweep::table() const {
  const std::string& quantity = points[0].rows[0].quantity;
  Table table{command == Command::prove ? "Over the class of each point"
                                        : "At the last saved time of each point: mean ± standard error",
              {{"point"}}};
  table.rows[0].insert(table.rows[0].end(), keys.begin(), keys.end());
  table.rows[0].insert(table.rows[0].end(), {"method", quantity, "failed", "verdict"});
  for (const SweepPoint& point : points) {
    for (const SweepPoint::Row& row : point.rows) {
      if (row.quantity != quantity) continue;
      std::vector<std::string>& cells = table.rows.emplace_back(1, point.folder);
      std::ranges::transform(point.values, std::back_inserter(cells), plain);
      cells.insert(cells.end(), {row.method, mean_text(row.end), std::to_string(row.failed_paths),
                                 row.verdict.empty() ? "-" : row.verdict});
    }
  }
  return table;
}

Page Sweep::page() const {
  const std::string& quantity = points[0].rows[0].quantity;
  const bool numeric = std::ranges::all_of(
      points, [](const SweepPoint& point) { return parse_number(point.values[0]).has_value(); });
  Panel panel{"", numeric ? keys[0] : "point", (command == Command::prove ? "" : "final mean of ") + quantity,
              numeric, true};
  for (const SweepPoint& point : points) {
    for (const SweepPoint::Row& row : point.rows) {
      if (row.quantity != quantity || row.end.count == 0) continue;
      std::string title = row.method;
      for (std::size_t k = 1; numeric && k < keys.size(); ++k)
        title += fmt::format(", {} = {}", keys[k], plain(point.values[k]));
      auto series = std::ranges::find(panel.series, title, &Series::title);
      if (series == panel.series.end())
        series = panel.series.insert(series, {title, Series::Style::marked, panel.series.size() + 1});
      series->x.push_back(numeric ? parse_number(point.values[0]).value_or(0)
                                  : static_cast<double>(&point - points.data() + 1));
      series->y.push_back(row.end.mean);
      series->low.push_back(row.end.mean - 2 * row.end.standard_error());
      series->high.push_back(row.end.mean + 2 * row.end.standard_error());
      panel.log_x = panel.log_x && series->x.back() > 0;
      panel.log_y = panel.log_y && row.end.mean > 0;
    }
  }
  Page page{"sweep of " + listed(keys),
            fmt::format("{} points. Each has its own folder, with its own report.", points.size()),
            {table()}};
  page.figures = {{"sweep",
                   command == Command::prove
                       ? "The certified worst case."
                       : "The mean at the last saved time. Bands are two standard errors.",
                   {panel}}};
  prune(page.figures);
  return page;
}

}  // namespace mirrorflow
