#include <mirrorflow/apps/output/proof_files.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/apps/output/tables.hpp>
#include <mirrorflow/apps/output/version.hpp>
#include <mirrorflow/apps/sweep/sweep.hpp>
#include <mirrorflow/discretize/study/counter_example.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace mirrorflow {

namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Estimate& estimate) {
  return {{"fitted", estimate.fitted}, {"low", estimate.low}, {"high", estimate.high}};
}

Json to_json(const Estimate& estimate, const std::string& note) {
  Json json = to_json(estimate);
  if (!note.empty()) json["note"] = note;
  return json;
}

Json order_json(const Estimate& order, const std::string& note, const OrderEvidence& evidence) {
  Json json = to_json(order, note);
  json["paths"] = evidence.paths;
  json["halvings"] = Json::array();
  for (const auto& [step_size, change] : evidence.halvings)
    json["halvings"].push_back({{"dt", step_size},
                                {"change", change.mean},
                                {"stderr", change.standard_error()},
                                {"paths", static_cast<Index>(change.count)}});
  return json;
}

Json heading(Command command) {
  return {{"format", format_version},
          {"version", version()},
          {"command", command_names[static_cast<std::size_t>(command)]}};
}

std::string dumped(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

void add_problem(const Experiment& experiment, Json& json) {
  const Problem& problem = *experiment.problem;
  const auto& flow = experiment.model.flow;
  json["problem"] = {{"L", problem.has_smoothness() ? problem.smoothness() : not_a_number},
                     {"mu", flow ? flow->flow->definition().mu : problem.convexity()},
                     {"smallest_eigenvalue", problem.convexity()},
                     {"optimal_value", nullptr},
                     {"optimum", nullptr},
                     {"residual", nullptr},
                     {"certified", problem.is_solved() && problem.is_certified()}};
  if (problem.is_solved()) {
    const Vector optimum = problem.in_user_basis(problem.optimum());
    json["problem"].update({{"optimal_value", problem.optimal_value()},
                            {"optimum", std::vector<double>(optimum.begin(), optimum.end())},
                            {"residual", problem.optimality_residual()}});
  }
  if (flow)
    json["noise"] = {{"size", flow->scales.noise_size}, {"total_variance", flow->scales.total_variance}};
}

void add_verdict(const Verdict& verdict, Json& json) {
  json["verdict"] = to_string(verdict.status());
  for (const Check& check : verdict.checks) {
    Json& own = json["checks"][check.name] = {{"status", to_string(check.status)}, {"detail", check.detail}};
    if (check.status == Status::holds && !std::isnan(check.resolution)) own["resolution"] = check.resolution;
  }
  if (!verdict.follows.empty()) json["follows"] = verdict.follows;
  if (const auto& extension = verdict.extension)
    json["extended"] = {{"steps", extension->steps}, {"paths", extension->paths}};
  if (verdict.exponent) {
    json["exponent"] = to_json(verdict.exponent->measured);
    json["exponent"].update(
        {{"predicted", verdict.exponent->predicted}, {"quantity", verdict.exponent->quantity}});
  }
  if (std::isfinite(verdict.control_variate_gain))
    json["control_variate_gain"] = verdict.control_variate_gain;
}

void add_proof(const Outcome& outcome, const std::string& method, Json& json) {
  const Proof& proof = outcome.proofs.at(method);
  if (proof.decision() != Decision::no_claim) json["verdict"] = to_string(proof.decision());
  Json& own = json["proof"] = {{"worst_case", proof.worst_case},
                               {"attained", proof.attained},
                               {"covers", nullptr},
                               {"slack", nullptr},
                               {"rate", proof.rate},
                               {"claims", Json::object()}};
  for (const Proof::Claim& claim : proof.claims) {
    const bool is_certified = claim.decision == Decision::certified;
    own["claims"][claim.name] = {{"verdict", to_string(claim.decision)},
                                 {"detail", claim.detail},
                                 {"covers", is_certified ? Json(claim.covers) : Json()},
                                 {"slack", claim.slack}};
    if (proof.decision() != Decision::certified) continue;
    if (own["covers"].is_null() || own["covers"] == "all") own["covers"] = claim.covers;
    if (own["slack"].is_null() || own["slack"] < claim.slack) own["slack"] = claim.slack;
  }
  if (const auto& energy = proof.energy) {
    own["energy"] = {{"formula", energy->formula},
                     {"rate", energy->rate},
                     {"offset", energy->offset},
                     {"bound", energy->bound}};
    if (!energy->domain.empty()) own["energy"]["domain"] = energy->domain;
  }
  if (proof.period > 0) own["period"] = proof.period;
  own["files"] = proof_files(outcome, method);
}

Json method_json(const Outcome& outcome, std::size_t index) {
  const MethodResults& results = outcome.results.methods[index];
  const MethodSpec& spec = outcome.experiment.methods[index].spec;
  Json json{{"kind", spec.kind},
            {"failed_paths", results.failed_paths()},
            {"seconds", results.seconds},
            {"gradient_calls", results.gradient_calls}};
  if (std::round(results.gradient_calls) == results.gradient_calls)
    json["gradient_calls"] = std::llround(results.gradient_calls);
  if (const Incident* failed = results.incident(incident::failed))
    json["first_failure"] = {{"path", failed->first_path}, {"step", failed->step}, {"t", failed->time}};
  if (spec.kind == "implicit") json["solver_residual"] = results.largest_residual;
  if (const auto chosen = outcome.substeps.find(spec.name); chosen != outcome.substeps.end()) {
    json["substeps"] = Index{1} << chosen->second.level;
    if (chosen->second.relative_error >= 0) json["substep_error"] = chosen->second.relative_error;
    Json& errors = json["step_error"];
    const std::vector<double>& found = chosen->second.errors;
    if (std::ranges::any_of(found, [](double error) { return error >= 0; })) {
      for (std::size_t q = 0; q < found.size(); ++q) errors[results.quantity_names[q]] = found[q];
    }
  }
  if (outcome.reference == index && outcome.reference_error >= 0)
    json["own_distance"] = outcome.reference_error;
  if (const auto bound = outcome.distance_bound(results)) json["distance_below"] = *bound;
  if (!spec.settings.empty()) json["settings"] = spec.settings;
  if (const auto tuning = outcome.tunings.find(spec.name); tuning != outcome.tunings.end()) {
    json["tuning"] = {{"trials", tuning_trials},
                      {"gap", tuning->second.gap},
                      {"at_edge", std::ranges::count(tuning->second.at_edge, true) > 0}};
  }
  for (const double gap : target_gaps(outcome)) {
    const Cost cost = cost_to_reach(outcome, results, gap);
    json["reach"].push_back(
        {{"gap", gap}, {"gradient_calls", cost.gradient_calls}, {"seconds", cost.seconds}});
  }
  if (const auto verdict = outcome.verdicts.find(spec.name); verdict != outcome.verdicts.end())
    add_verdict(verdict->second, json);
  if (outcome.proofs.contains(spec.name)) add_proof(outcome, spec.name, json);
  if (const auto file = counter_example_file(outcome, index)) json["counter_example"] = *file;
  if (outcome.order) {
    const MethodOrder& order = outcome.order->methods[index];
    json["order"] = {{"strong", order_json(order.strong, order.strong_note, order.strong_evidence)},
                     {"weak", order_json(order.weak, order.weak_note, order.weak_evidence)},
                     {"against", outcome.order->solution},
                     {"weak_quantity", outcome.order->weak_quantity}};
  }
  return json;
}

}  // namespace

std::string summary_json(const Outcome& outcome, const std::vector<std::string>& files) {
  Json json = heading(outcome.experiment.command);
  if (outcome.experiment.problem) add_problem(outcome.experiment, json);
  if (const ProveTable& table = outcome.experiment.resolved.prove;
      !outcome.proofs.empty() && table.constraint) {
    const FunctionClass& functions = outcome.experiment.functions;
    json["class"] = {{"L", functions.smoothness},
                     {"mu", functions.convexity},
                     {"constraint", *table.constraint},
                     {"distance", functions.distance},
                     {"variance", table.variance.value_or(not_a_number)}};
  }
  if (const auto& gaps = outcome.exact_gap)
    json["exact"] = {{"gap", (*gaps)[gaps->size() - 1]}, {"exponent", outcome.exact_exponent}};
  for (std::size_t m = 0; m < outcome.results.methods.size(); ++m)
    json["methods"][outcome.results.methods[m].name] = method_json(outcome, m);
  json.update({{"status", static_cast<int>(outcome.status())},
               {"notes", outcome.experiment.notes},
               {"fingerprint", outcome.experiment.inputs.fingerprint},
               {"files", files}});
  return dumped(json);
}

std::string sweep_summary_json(Command command, const std::vector<std::string>& keys,
                               const std::vector<SweepPoint>& points, const Manifest& manifest) {
  Json json = heading(command);
  json["sweep"] = keys;
  for (const SweepPoint& point : points)
    json["points"].push_back(
        {{"folder", point.folder}, {"values", point.values}, {"status", static_cast<int>(point.status)}});
  json.update({{"fingerprint", manifest.fingerprint}, {"files", manifest.files}});
  return dumped(json);
}

}  // namespace mirrorflow
