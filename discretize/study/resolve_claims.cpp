#include <mirrorflow/discretize/study/claim_names.hpp>
#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

namespace mirrorflow {

namespace {

/// The formulas of the table that holds a method's claim.
struct ClaimHome {
  KeyPath table;
  Field energy;
  Formula& rate;
  Formula& offset;
  const std::optional<std::string>& domain;
};

ClaimHome claim_home(Resolving& work, const std::string& name) {
  const auto table_with = [&](const char* key) { return KeyPath("method") / method_home(work, name, key); };
  for (const KeyPath& key :
       {table_with("rate"), table_with("offset"), table_with("domain"), KeyPath("claim")}) {
    if (const Field table = work.given(key);
        !table["energy"] && (table["rate"] || table["offset"] || table["domain"]))
      table["energy"].fail("rate, offset and domain belong to an energy in the same table");
  }
  if (const KeyPath key = table_with("energy"); work.given(key / "energy")) {
    MethodTable& own = work.study.method_table(method_home(work, name, "energy"));
    return {key, {own.energy, key / "energy"}, own.rate, own.offset, own.domain};
  }
  if (LyapunovTable& table = work.study.sde.lyapunov; work.given("sde.lyapunov"))
    return {"sde.lyapunov", {table.V, "sde.lyapunov.V"}, table.rate, table.offset, table.domain};
  ClaimTable& claim = work.study.claim;
  return {"claim", {claim.energy, "claim.energy"}, claim.rate, claim.offset, claim.domain};
}

/// Whether a discrete method's steps or its claim rest on L. The ledger knows that of the built-in schemes.
bool uses_smoothness(const Resolving& work, const MethodSpec& spec, const ClaimHome& home) {
  if (is_integrator(spec.kind)) return false;
  std::set<std::string> read = work.given(home.table).names();
  if (spec.kind == "formula") {
    read.merge(work.given("method")[spec.name].names());
    // The default shrinkage follows L.
    if (!work.experiment.given.flow.s && (read.contains("M") || read.contains("S") || read.contains("s")))
      return true;
  } else if (spec.kind != "implicit" && (home.energy || work.study.claim.exponent)) {
    return true;
  }
  return read.contains("L");
}

LyapunovClaim parsed_claim(const ClaimHome& home, const Scope& scope, const std::string& method) {
  if (!home.rate) home.rate = 0;
  if (!home.offset) home.offset = 0;
  try {
    LyapunovClaim claim{home.energy.scalar_formula(scope),
                        Field(home.rate, home.table / "rate").scalar_formula(scope),
                        Field(home.offset, home.table / "offset").scalar_formula(scope),
                        {}};
    const KeyValue domain = home.domain.value_or("");
    if (home.domain)
      claim.domain = home.domain == "all" ? 1 : Field(domain, home.table / "domain").scalar_formula(scope);
    return claim;
  } catch (KeyError& error) {
    error.context = "for the method " + method;
    throw;
  }
}

}  // namespace

bool resolve_claims(Resolving& work) {
  Experiment& experiment = work.experiment;
  const bool has_lyapunov = static_cast<bool>(work.given("sde.lyapunov"));
  if (has_lyapunov && work.study.claim.energy)
    KeyPath("claim.energy").fail("sde.lyapunov gives an energy too; keep one of them");
  experiment.claims.exponent = work.study.claim.exponent;

  experiment.claims.keeps_ledger = work.study.claim.ledger == true;
  experiment.claims.use_smoothness.clear();
  bool may_rotate = true;
  for (const MethodChoice& choice : experiment.methods) {
    const std::string& name = choice.spec.name;
    const ClaimHome home = claim_home(work, name);
    if (uses_smoothness(work, choice.spec, home)) experiment.claims.use_smoothness.push_back(name);
    const bool has_energy = home.energy || has_lyapunov;
    const auto method = make_method(choice.spec, experiment.model);
    may_rotate = may_rotate && method->allows_rotation();
    if (!has_energy) continue;

    const Scope scope = home.energy.blame([&] { return claim_scope(experiment, choice.spec, *method); });
    if (experiment.command == Command::verify &&
        std::ranges::count(method->outputs().quantities, name_of(Role::claimed_energy)) > 0)
      home.energy.fail("the results call the energy V, and so is a state or an observable; rename that one");
    LyapunovClaim result = parsed_claim(home, scope, name);
    for (const Block& block : method->layout()) result.variables.push_back(block.variable);
    result.describe = state_describer(*method, &result, experiment.problem);
    may_rotate = may_rotate && commutes_with_rotation(result.energy) && commutes_with_rotation(result.rate) &&
                 commutes_with_rotation(result.offset) && commutes_with_rotation(result.inside());
    experiment.typed_energies[name] = {home.energy.formula_text(), home.rate, home.offset, home.domain};
    experiment.claims.energies.insert_or_assign(name, std::move(result));
  }
  if (experiment.claims.keeps_ledger && !experiment.model.flow)
    KeyPath("claim.ledger").fail("only a flow has a ledger");
  return may_rotate;
}

}  // namespace mirrorflow
