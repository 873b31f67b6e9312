// One entry for each key: its member, name and type, its default in words, and its meaning.

#include <mirrorflow/discretize/prove/function_class.hpp>
#include <mirrorflow/discretize/study/schema_members.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>
#include <mirrorflow/sde/plan.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {
namespace schema {

using members::key;
using Keys = std::vector<SchemaKey>;

KeyType whole(Index least, Index most = std::numeric_limits<Index>::max()) {
  return {KeyType::whole, least, most};
}
KeyType one_of(std::vector<std::string> choices) {
  return {.shape = KeyType::choice, .choices = std::move(choices)};
}
KeyType around(KeyType::Shape shape, const KeyType& element) {
  return {.shape = shape, .element = std::make_shared<const KeyType>(element)};
}
KeyType list(const KeyType& element) { return around(KeyType::list, element); }
KeyType one_or_list(const KeyType& element) { return around(KeyType::one_or_list, element); }
KeyType named(const KeyType& element) { return around(KeyType::named, element); }
KeyType table(const Keys& keys) { return {.shape = KeyType::table, .keys = &keys}; }

/// In a struct, so that a study can be resolved before main() too.
struct Schema {
  const KeyType flag{KeyType::flag}, number{KeyType::number}, positive{KeyType::positive},
      not_negative{KeyType::not_negative}, bound{KeyType::bound}, text{KeyType::text},
      formula{KeyType::formula}, column{KeyType::column};

  const Keys synthetic{key<&SyntheticTable::n>("n", whole(1, 1'000'000'000), "", "rows"),
                       key<&SyntheticTable::d>("d", whole(1, max_dimension), "", "features"),
                       key<&SyntheticTable::seed>("seed", whole(0), "0", "picks the data")};

  const Keys envelope{key<&EnvelopeTable::slopes>("slopes", list(list(number)), "", "a row for each piece"),
                      key<&EnvelopeTable::offsets>("offsets", list(number), "", "a number for each piece"),
                      key<&EnvelopeTable::L>("L", positive, "1", "the curvature between pieces"),
                      key<&EnvelopeTable::mu>("mu", not_negative, "0", "the curvature on a piece")};

  using P = ProblemTable;
  const Keys problem{
      key<&P::objective>("objective",
                         one_of({"least-squares", "logistic", "quadratic", "formula", "envelope"}),
                         "follows from `Q`, `f` or `envelope`, or is least squares",
                         "[the function](experiments.md#problem) to minimise"),
      key<&P::Q>("Q", {KeyType::matrix}, "", "of x'Qx/2 − b'x; symmetric and positive semidefinite",
                 KeyUse::quadratic),
      key<&P::b>("b", list(number), "zero", "of x'Qx/2 − b'x", KeyUse::quadratic),
      key<&P::f>("f", formula, "", "the objective, in the variables", KeyUse::formula),
      key<&P::variables>("variables", list(text), "", "the names of the variables of `f`", KeyUse::formula),
      key<&P::parameters>("parameters", named(formula), "",
                          "constants of `f`, which the other tables may read too"),
      key<&P::envelope>("envelope", table(envelope), "",
                        "[smoothed affine pieces](proofs.md#counter-examples), as `prove` writes them",
                        KeyUse::envelope),
      key<&P::data>("data", text, "", "a [data file](data.md)", KeyUse::any_data),
      key<&P::synthetic>("synthetic", table(synthetic), "",
                         "instead: standard normal A, u and e, with y = Au + e (its sign, for logistic loss)",
                         KeyUse::any_data),
      key<&P::target>("target", column, "the last column", "the column y", KeyUse::columns),
      key<&P::features>("features", list(column), "all others", "the columns of A", KeyUse::any_data),
      key<&P::header>("header", flag, "detected", "whether the first row holds the names", KeyUse::columns),
      key<&P::row_names>("row_names", flag, "detected", "whether the first column only names the rows",
                         KeyUse::columns),
      key<&P::keep_totals>("keep_totals", flag, "false", "rows that look like totals are data",
                           KeyUse::columns),
      key<&P::delimiter>("delimiter", text, "detected", "the character between cells",
                         KeyUse::delimited_text),
      key<&P::decimal>("decimal", one_of({".", ","}), "detected", "the decimal mark", KeyUse::delimited_text),
      key<&P::comments>("comments", flag, "detected", "whether lines that start like comments are comments",
                        KeyUse::delimited_text),
      key<&P::skip_lines>("skip_lines", list(whole(1)), "", "lines of the file to leave out",
                          KeyUse::delimited_text),
      key<&P::intercept>("intercept", flag, "false", "append a column of ones", KeyUse::any_data),
      key<&P::standardize>("standardize", flag, "false", "features to mean 0 and variance 1 (divisor n)",
                           KeyUse::any_data),
      key<&P::ridge>("ridge", not_negative, "0", "the factor of the squared norm of x", KeyUse::any_data),
      key<&P::geometry>("geometry", one_of({"euclidean", "ball", "box", "simplex", "hull"}), "`euclidean`",
                        "the set and its potential"),
      key<&P::radius>("radius", positive, "twice the norm of u, for synthetic data", "of the ball"),
      key<&P::lower>("lower", one_or_list(bound), "", "of the box"),
      key<&P::upper>("upper", one_or_list(bound), "", "of the box"),
      key<&P::vertices>("vertices", list(list(number)), "", "of the hull, a row for each"),
      key<&P::x0>("x0", list(number), "the minimiser of the potential", "the start"),
      key<&P::L>("L", positive, "computed", "the smoothness"),
      key<&P::optimum>("optimum", list(number), "computed", "the point that gaps are measured from")};

  const Keys noise{key<&NoiseTable::sigma>("sigma", one_or_list(one_or_list(formula)), "0",
                                           "a scalar, a diagonal or a d × m matrix, in `t`, `x1`..`xd` (or "
                                           "the `variables`) and the parameters"),
                   key<&NoiseTable::q>("q", number, "0", "the noise is sigma t^q"),
                   key<&NoiseTable::batch>("batch", whole(1, 1'000'000), "",
                                           "instead: draw this many rows, with replacement, at each step")};

  static constexpr std::string_view derived = "[derived](mathematics.md#defaults)";
  const Keys flow{
      key<&FlowTable::name>("name", one_of(flow_names()), "`accelerated`",
                            "one of the [five flows](mathematics.md#the-flows)"),
      key<&FlowTable::parameters>("parameters", named(formula), "", "constants"),
      key<&FlowTable::A>("A", formula, "the flow's", "the weight, in `t`, `L` and the parameters"),
      key<&FlowTable::beta>("beta", formula, "", "instead: A = exp(beta)"),
      key<&FlowTable::s>("s", formula, derived, "the shrinkage, in the same names"),
      key<&FlowTable::mu>("mu", not_negative, derived, "the modulus of strong convexity"),
      key<&FlowTable::delta>("delta", positive, derived, "the noise's time scale")};

  static constexpr std::string_view reachable = "[derived](verification.md#the-domain)";
  static constexpr std::string_view where_claimed =
      "a condition on the states for which that is claimed, or `\"all\"`";
  const Keys lyapunov{key<&LyapunovTable::V>("V", formula, "", "the energy"),
                      key<&LyapunovTable::rate>("rate", formula, "0", "at which it decays"),
                      key<&LyapunovTable::offset>("offset", formula, "0", "what it may gain"),
                      key<&LyapunovTable::domain>("domain", text, reachable, where_claimed)};

  const Keys sde{key<&SdeTable::state>("state", list(text), "", "the names of the states"),
                 key<&SdeTable::x0>("x0", list(one_or_list(formula)), "",
                                    "their starts; that of a vector may be a list of numbers"),
                 key<&SdeTable::parameters>("parameters", named(formula), "", "constants"),
                 key<&SdeTable::drift>("drift", list(formula), "",
                                       "for each state, in `t`, the states and the parameters"),
                 key<&SdeTable::diffusion>(
                     "diffusion", list(one_or_list(formula)), "zero",
                     "a list: an independent Brownian motion for each state. A list of rows: a d × m matrix"),
                 key<&SdeTable::calculus>("calculus", one_of({"ito", "stratonovich"}), "`ito`",
                                          "how the equation is read; the method never changes it"),
                 key<&SdeTable::nonnegative>("nonnegative", list(text), "",
                                             "states that formulas and output see as max(x, 0)"),
                 key<&SdeTable::observe>("observe", named(formula), "", "more quantities"),
                 key<&SdeTable::exact>("exact", list(formula), "",
                                       "a solution in `t` and `W1`..`Wm` (which start at 0), for `order`"),
                 key<&SdeTable::lyapunov>("lyapunov", table(lyapunov), "",
                                          "the claim LV ≤ −rate V + offset, for `verify`")};

  const Keys start{
      key<&StartTable::step>("step", not_negative, "0", "the steps before it"),
      key<&StartTable::state>("state", named(one_or_list(number)), "as the method starts them",
                              "the states, by name"),
      key<&StartTable::noise>("noise", list(number), "random", "the Brownian increments of its first step")};

  const Keys claim{
      key<&ClaimTable::energy>("energy", formula, "the flow's ledger",
                               "[your own energy](your-own.md#a-claim), for every method"),
      key<&ClaimTable::rate>("rate", formula, "0", "at which it decays"),
      key<&ClaimTable::offset>("offset", formula, "0", "what it may gain"),
      key<&ClaimTable::domain>("domain", text, reachable, where_claimed),
      key<&ClaimTable::exponent>("exponent", number, "", "the mean gap falls at least like t to this power"),
      key<&ClaimTable::ledger>("ledger", flag, "false", "keep and judge the flow's ledger beside an energy"),
      key<&ClaimTable::start>(
          "start", table(start), "x0, at step 0",
          "where `verify` begins, as in a [counter-example](verification.md#counter-examples)")};

  const Keys run{
      key<&RunTable::methods>("methods", list(text), "[the command's](experiments.md#commands)",
                              "[which to run](methods.md)"),
      key<&RunTable::t0>("t0", number, "derived for a flow; 0", "the first time"),
      key<&RunTable::dt>("dt", positive, "derived", "the step. Give at most two of `dt`, `t1` and `steps`"),
      key<&RunTable::t1>("t1", number, "derived for a flow",
                         "the last time; the last step is shortened to end on it"),
      key<&RunTable::steps>("steps", whole(1, max_steps), "derived for a flow; 1000", "how many"),
      key<&RunTable::paths>("paths", whole(1, max_paths), "256, or 1 without noise", "how many"),
      key<&RunTable::seed>("seed", whole(0), "0", "picks the noise"),
      key<&RunTable::save_at>("save_at", list(number), "",
                              "the saved times. Only integrators have values between steps"),
      key<&RunTable::save_steps>("save_steps", list(whole(0)),
                                 "about 200 with both ends, log-spaced over a `[problem]` if t0 > 0",
                                 "instead: the saved steps"),
      key<&RunTable::save_every>("save_every", whole(1), "", "instead: the steps between two saves"),
      key<&RunTable::keep_paths>("keep_paths", whole(0), "8, or as many as fit 50 million numbers",
                                 "how many whole trajectories are written"),
      key<&RunTable::increments>("increments", text, "",
                                 "a file of one path's Brownian increments, a row for each step"),
      key<&RunTable::keep_increments>("keep_increments", flag, "false",
                                      "write those of the kept paths, as `increments-0.csv` and so on"),
      key<&RunTable::tune>("tune", flag, "false",
                           "[tune](methods.md#tuning) the schemes and baselines first"),
      key<&RunTable::levels>("levels", whole(2, 14), "5", "the halvings of `order`"),
      key<&RunTable::budget>(
          "budget", not_negative, "10",
          "the seconds' worth of counted work by which `verify` and `order` may extend a run")};

  const Keys prove{
      key<&ProveTable::L>("L", positive, "the problem's, or 1", "the smoothness"),
      key<&ProveTable::mu>("mu", not_negative, "the problem's, or 0", "the modulus of strong convexity"),
      key<&ProveTable::distance>("distance", not_negative, "the problem's, or 1", "of x0 from the optimum"),
      key<&ProveTable::variance>("variance", not_negative, "[the noise's](proofs.md#the-class), or 0",
                                 "the mean squared norm of a gradient's error"),
      key<&ProveTable::constraint>("constraint", one_of(constraint_names), "from the geometry, or `none`",
                                   "which sets and norms the class has"),
      key<&ProveTable::steps>("steps", whole(1), "10", "of the worst case"),
      key<&ProveTable::measure>("measure", formula, "`gap(x)`", "whose worst case is sought")};

  const Keys report{key<&ReportTable::coordinates>("coordinates", list(whole(1)),
                                                   "those in which the optimum is farthest from the start",
                                                   "the two axes of the trajectory figure"),
                    key<&ReportTable::target_gaps>("target_gaps", list(positive), "a few powers of ten",
                                                   "the gaps in the table of gradient calls and seconds")};

  using M = MethodTable;
  const Keys method{
      key<&M::kind>("kind", text, "the name, or `formula` with an `update`",
                    "runs a [kind of method](methods.md) under your name"),
      key<&M::settings>("", named(formula), "the kind's", "[the settings of its kind](methods.md)"),
      key<&M::flow>("flow", one_of(flow_names()), "",
                    "follow another flow, with its default schedules, on the same steps and noise"),
      key<&M::substeps>("substeps", {KeyType::substeps}, "[chosen](methods.md#step-error)",
                        "of an integrator, in each step", KeyUse::integrator),
      key<&M::state>("state", named(formula), "",
                     "a [typed method's](your-own.md) states beside x and y, with their starts",
                     KeyUse::formula),
      key<&M::update>("update", list(text), "", "its steps, each `name = formula`, in order",
                      KeyUse::formula),
      key<&M::allowance>("allowance", formula, "", "what its energy may gain in a step", KeyUse::formula),
      key<&M::energy>("energy", formula, "that of `[claim]`", "an energy for this method alone"),
      key<&M::rate>("rate", formula, "0", "at which it decays"),
      key<&M::offset>("offset", formula, "0", "what it may gain"),
      key<&M::domain>("domain", text, reachable, where_claimed)};

  const Keys tables{
      key<&Study::problem>("problem", table(problem), "", "An objective on a set."),
      key<&Study::noise>("noise", table(noise), "", "The noise in a flow's gradient."),
      key<&Study::flow>("flow", table(flow), "", "The flow over the problem."),
      key<&Study::sde>("sde", table(sde), "", "Any other equation, in place of `[noise]` and `[flow]`."),
      key<&Study::claim>("claim", table(claim), "", "What `verify` tests beyond the flow's theory."),
      key<&Study::prove>("prove", table(prove), "", "The class of problems that `prove` speaks of."),
      key<&Study::run>("run", table(run), "", "Methods, steps, paths and what is saved."),
      key<&Study::report>("report", table(report), "", "What the report shows."),
      key<&Study::method>("method", named(table(method)), "", "One method's settings.")};

  const KeyType study = table(tables);
};

const Schema& whole_schema() {
  static const Schema schema;
  return schema;
}

}  // namespace schema
}  // namespace

const KeyType& study_schema() { return schema::whole_schema().study; }

const std::vector<SchemaKey>& method_keys() { return schema::whole_schema().method; }

std::vector<std::string> problem_keys(std::initializer_list<KeyUse> uses) {
  std::vector<std::string> names;
  for (const SchemaKey& key : schema::whole_schema().problem) {
    if (std::ranges::count(uses, key.use) > 0) names.emplace_back(key.name);
  }
  return names;
}

std::vector<std::string> data_keys() {
  return problem_keys({KeyUse::any_data, KeyUse::columns, KeyUse::delimited_text});
}

}  // namespace mirrorflow
