#include <mirrorflow/apps/output/proof_files.hpp>
#include <mirrorflow/apps/output/proof_tables.hpp>
#include <mirrorflow/discretize/study/field.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace mirrorflow {
namespace {

std::string figure_text(double value) { return std::isfinite(value) ? fmt::format("{:.7g}", value) : "-"; }

/// In the order of the methods.
auto named_proofs(const Outcome& outcome) {
  std::vector<std::pair<std::string, const Proof*>> proofs;
  for (const MethodChoice& choice : outcome.experiment.methods)
    proofs.emplace_back(choice.spec.name, &outcome.proofs.at(choice.spec.name));
  return proofs;
}

std::string claim_detail(const Proof::Claim& claim, const std::map<std::string, std::string>& files,
                         bool has_file) {
  if (claim.decision == Decision::certified)
    return fmt::format("{}it covers {}, with slack {:.1g}", claim.detail.empty() ? "" : claim.detail + "; ",
                       claim.covers.starts_with("all") ? "all times" + claim.covers.substr(3) : claim.covers,
                       claim.slack);
  return has_file ? fmt::format("{}. {} shows it", claim.detail, files.at("counter_example")) : claim.detail;
}

Table weights_table(const std::string& method, const proof::Checked& own, bool is_continuous) {
  constexpr std::size_t most_rows = 60;
  const std::string when =
      own.when ? fmt::format(", at {} = {:.6g}", is_continuous ? "t" : "k", *own.when) : "";
  Table table{fmt::format("{}: {}{}", method, own.subject, when), {{"weight", "inequality"}}};
  for (const gram::Certificate::Fact& fact : own.certificate.facts) {
    if (!fact.is_equality) table.rows.push_back({figure_text(fact.weight), fact.text});
  }
  if (const std::size_t count = table.rows.size() - 1; count > most_rows) {
    table.rows.resize(most_rows);
    table.rows.push_back(
        {"", fmt::format("and {} more, which the certificate's file has", count + 1 - most_rows)});
  }
  for (const gram::Certificate::Fact& fact : own.certificate.facts) {
    const std::vector<std::string> row{"as needed", fact.text};
    if (fact.is_equality && !std::ranges::contains(table.rows, row)) table.rows.push_back(row);
  }
  table.rows.push_back({"", fmt::format("what is left is a sum of squares, with slack {:.1g}", own.slack)});
  return table;
}

}  // namespace

std::string class_text(const Experiment& experiment) {
  if (!experiment.problem) return "There is no class of functions";
  const FunctionClass& functions = experiment.functions;
  constexpr std::array sets{"without constraints", "on any convex set", "on any convex set, in any norm"};
  const std::optional<double> variance = experiment.resolved.prove.variance;
  const auto& flow = experiment.model.flow;
  const GradientNoise own = flow ? flow->flow->definition().noise : GradientNoise{};
  std::string noise;
  if (!variance) {
    noise = ", under any noise";
  } else if (!flow && experiment.model.sde->noise().kind != NoiseKind::none) {
    noise = fmt::format(", with Brownian motions of variance up to {:.6g}", *variance);
  } else if (own.sigma && own.sigma->depends_on_time() && !experiment.given.prove.variance) {
    noise = ", under noise of up to sigma's variance at each time";
  } else if (flow && *variance > 0) {
    noise = fmt::format(", under noise of variance up to {:.6g}{}", *variance,
                        own.q == 0 ? "" : fmt::format(" t^{:.6g}", 2 * own.q));
  }
  return fmt::format("For every convex f with L = {:.6g} and mu = {:.6g}, {}{}", functions.smoothness,
                     functions.convexity, sets[static_cast<std::size_t>(functions.constraint)], noise);
}

Table proof_table(const Outcome& outcome) {
  const ProveTable& settings = outcome.experiment.resolved.prove;
  Table table{class_text(outcome.experiment), {{"method", "verdict", "worst case", "attained", "rate"}}};
  for (const auto& [name, proof] : named_proofs(outcome)) {
    table.rows.push_back({name, to_string(proof->decision()), figure_text(proof->worst_case),
                          figure_text(proof->attained), figure_text(proof->rate)});
    if (std::isfinite(proof->worst_case))
      table.rows[0][2] = fmt::format("worst {} after {} steps from distance {:.6g}",
                                     Field(settings.measure, {}).formula_text(), settings.steps.value_or(0),
                                     outcome.experiment.functions.distance);
  }
  return table;
}

Table claim_table(const Outcome& outcome) {
  Table table{"Claims", {{"method", "claim", "verdict", "detail"}}};
  for (const auto& [name, proof] : named_proofs(outcome)) {
    const auto first_refuted = std::ranges::find(proof->claims, Decision::refuted, &Proof::Claim::decision);
    for (auto claim = proof->claims.begin(); claim != proof->claims.end(); ++claim)
      table.rows.push_back({name, claim->name, to_string(claim->decision),
                            claim_detail(*claim, proof_files(outcome, name), claim == first_refuted)});
  }
  return table;
}

Table energy_table(const Outcome& outcome) {
  Table table{"Energies that were found", {{"method", "key", "value"}}};
  for (const auto& [name, proof] : named_proofs(outcome)) {
    const std::optional<Proof::Energy>& energy = proof->energy;
    if (!energy) continue;
    for (const auto& [key, value] : {std::pair("energy", energy->formula),
                                     {"rate", energy->rate},
                                     {"offset", energy->offset},
                                     {"domain", energy->domain}}) {
      if (!value.empty() && value != "0") table.rows.push_back({name, key, value});
    }
  }
  return table;
}

std::vector<Table> certificate_tables(const Outcome& outcome) {
  std::vector<Table> tables;
  for (const MethodChoice& choice : outcome.experiment.methods) {
    const auto same_subject = [](const proof::Checked& a, const proof::Checked& b) {
      return a.subject == b.subject;
    };
    for (const auto& same :
         outcome.proofs.at(choice.spec.name).certificates | std::views::chunk_by(same_subject)) {
      // The first steps may be special, so the shortest of the next few shows the pattern.
      const auto early =
          same | std::views::drop(std::ssize(same) > 4 ? 2 : 0) | std::views::take(same[0].when ? 8 : 1);
      const auto shortest = std::ranges::min_element(
          early, {}, [](const proof::Checked& own) { return own.certificate.facts.size(); });
      tables.push_back(weights_table(choice.spec.name, *shortest, is_integrator(choice.spec.kind)));
    }
  }
  return tables;
}

std::string printed_proofs(const Outcome& outcome) {
  constexpr std::size_t longest_formula = 600;
  std::string text = proof_table(outcome).text();
  const Table claims = claim_table(outcome);
  for (const std::vector<std::string>& row : claims.rows | std::views::drop(1))
    text += fmt::format("\n{}, the {} is {}: {}\n", row[0], row[1], row[2], row[3]);
  for (const auto& [name, proof] : named_proofs(outcome)) {
    const auto files = proof_files(outcome, name);
    if (proof->period > 0 && proof->decision() != Decision::refuted)
      text += fmt::format("\n{} has no rate: in {} a run enters a cycle of {} steps\n", name,
                          files.at("cycle"), proof->period);
    const std::optional<Proof::Energy>& energy = proof->energy;
    if (!energy || proof->decision() == Decision::certified) continue;
    text +=
        fmt::format("\n{} has a certified energy{}, in {}", name,
                    std::isfinite(energy->bound) ? " that gives the bound " + figure_text(energy->bound) : "",
                    files.at("energy"));
    const bool is_short = energy->formula.size() + energy->offset.size() <= longest_formula;
    text += is_short ? ":\n" : "\n";
    for (const std::vector<std::string>& row : energy_table(outcome).rows | std::views::drop(1)) {
      if (is_short && row[0] == name) text += fmt::format("  {} = \"{}\"\n", row[1], row[2]);
    }
  }
  return text;
}

}  // namespace mirrorflow
