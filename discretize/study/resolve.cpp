#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/lib/linalg/product.hpp>

namespace mirrorflow {

namespace {

void erase_key(const KeyPath& key, Study& study) {
  KeyValue tables = encode(study);
  key.put(tables, {});
  decode(tables, study);
}

/// Noise is drawn along the axes of the rotated problem whenever the equation allows it. Methods, claims and
/// observables decide only whether the run uses that basis too, so they change no path.
void rotate_model(Resolving& work, const std::shared_ptr<const Problem>& problem, bool formulas_allow) {
  Experiment& experiment = work.experiment;
  Model& model = experiment.model;
  if (!formulas_allow && model.sde->noise().kind == NoiseKind::none) return;
  const auto rotated = std::make_shared<const Problem>(problem->rotated());
  if (rotated->basis().size() == 0) return;
  experiment.noise_axes = rotated;
  experiment.problem = formulas_allow ? rotated : problem;
  if (model.flow) {
    FlowDefinition definition = model.flow->flow->definition();
    if (!formulas_allow) definition.noise.sigma = sigma_along_axes(definition.noise.sigma, rotated);
    model.sde = model.flow->flow = std::make_shared<MirrorFlow>(experiment.problem, definition);
  } else {
    resolve_sde_model(work, experiment.problem);
  }
  resolve_claims(work);
}

void resolve_model(Resolving& work) {
  const Study& study = work.study;
  const bool is_flow = !work.given("sde") && !study.sde.own_sde;
  const bool proves = work.experiment.command == Command::prove;
  const bool has_problem = work.given("problem") || study.problem.own_objective || study.problem.own_data ||
                           study.problem.own_geometry || (proves && supply_problem(work));
  if (is_flow && !has_problem)
    KeyPath("problem").fail("an experiment needs a [problem] or an [sde]; `mirrorflow example` lists some");
  for (const char* title : {"noise", "flow"}) {
    if (!is_flow && work.given(title))
      KeyPath(title).fail("an [sde] has its own drift and diffusion, so it takes no [noise] or [flow]");
  }
  auto problem = has_problem ? std::make_shared<const Problem>(resolve_problem(work)) : nullptr;
  if (problem && proves) problem = std::make_shared<const Problem>(assume_class(work, *problem));
  // Formulas that single out coordinates must run in the user's basis, and only reading them tells.
  Rotatable parts;
  if (is_flow) {
    resolve_flow_model(work, *problem);
    parts = {work.experiment.model.flow->flow->definition().noise.allows_rotation(), true};
  } else {
    parts = resolve_sde_model(work, problem);
  }
  resolve_methods(work);
  const bool formulas_allow = resolve_claims(work) && parts.observables;
  if (proves) return resolve_proof(work);
  if (parts.equation && problem->geometry().is_rotation_invariant())
    rotate_model(work, problem, formulas_allow);
}

}  // namespace

FileReader& Resolving::reader(const KeyPath& key) const {
  if (files == nullptr) key.fail("resolve() opens no files; call load() of <mirrorflow/apps/files.hpp>");
  return *files;
}

void Resolving::allow_one_of(const KeyPath& table, const std::vector<std::string>& rivals) const {
  const std::string* first = nullptr;
  for (const std::string& key : rivals) {
    if (!given(table / key)) continue;
    if (first != nullptr) (table / key).fail(fmt::format("{} is given too; keep one of them", *first));
    first = &key;
  }
}

void Resolving::ignore(const KeyPath& table, const std::vector<std::string>& keys, std::string_view reason) {
  for (const std::string& key : keys) {
    if (!given(table / key)) continue;
    experiment.notes.push_back(fmt::format("{} has no effect {}", key, reason));
    (table / key).put(tables, {});
    erase_key(table / key, study);
  }
}

void Resolving::note_idle(const KeyPath& key, std::string_view reason) const {
  experiment.notes.push_back(fmt::format("{} has no effect, since {}", key.text(), reason));
}

void Resolving::reject(const KeyPath& key, std::string_view reason) const {
  if (!study.origin.is_saved) key.fail(fmt::format("it has no effect, since {}; leave it out", reason));
  note_idle(key, reason);
  // The file that this run saves has a record, in which the key must not pass for the user's.
  erase_key(key, experiment.given);
}

Scope Resolving::parameters(const NamedFormulas& own, const KeyPath& key) const {
  Scope of_problem;
  define_parameters(study.problem.parameters, "problem.parameters", of_problem);
  Scope scope;
  scope.fallbacks = std::move(of_problem.values);
  define_parameters(own, key, scope);
  return scope;
}

void define_parameters(const NamedFormulas& parameters, const KeyPath& key, Scope& scope) {
  for (const auto& parameter : parameters) {
    const Field field(parameter.second, key / parameter.first);
    const Expression value = field.formula(scope);
    if (parameter.first == "t") field.fail("t is the time; choose another name");
    // One that follows from others stays their formula, so that it changes with them.
    const bool is_free = value.symbolic()->op == Op::constant;
    field.blame([&] {
      scope.define(parameter.first, is_free ? Expression::parameter(parameter.first, value->value) : value);
    });
  }
}

void Experiment::explain(const KeyError& error) const {
  const KeyValue theirs = encode(given);
  const KeyValue ours = encode(resolved);
  given.origin.explain(error, error.key.in(error.key.in(theirs) ? theirs : ours));
}

Matrix Experiment::turned_increments(Matrix increments, bool to_working) const {
  if (!noise_axes) return increments;
  const Index d = noise_axes->dimension();
  for (Index first = 0; first + d <= increments.cols(); first += d) {
    const Tile block = increments.middleCols(first, d);
    multiply(block, to_working ? view(noise_axes->basis()) : view(noise_axes->basis()).transposed(),
             {increments.col(first).data(), increments.rows(), d});
  }
  return increments;
}

Experiment resolve(const Study& study, Command command, FileReader* files) {
  Experiment experiment;
  experiment.command = command;
  experiment.given = experiment.resolved = study;
  Resolving work{experiment, experiment.resolved, encode(study), files};
  check_keys(work.tables, study.origin);
  try {
    resolve_model(work);
    resolve_run(work);
    check_idle_keys(work);
  } catch (const KeyError& error) {
    experiment.explain(error);
  }
  return experiment;
}

}  // namespace mirrorflow
