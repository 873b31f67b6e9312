#include "support.hpp"
#include <mirrorflow/apps/experiment/settings.hpp>
#include <mirrorflow/apps/output/save.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

const std::string plain =
    "[problem]\nsynthetic={n=30,d=5,seed=1}\n[noise]\nsigma=1\n[run]\npaths=32\nsteps=200\n";
const std::string stretched = "[problem]\nQ=[[1,0],[0,0.01]]\nx0=[1,1]\n[run]\nsteps=200\n";
const std::string brownian =
    "[sde]\nstate=['x']\nx0=[0]\ndrift=[0]\ndiffusion=[1]\n[run]\nt1=1\ndt=0.25\npaths=8\n";
const std::string forty = "[problem]\nsynthetic={n=80,d=40,seed=1}\n[run]\npaths=3\nsteps=20\n";

std::string notes_of(const std::string& text, const Settings& settings, Command command = Command::simulate) {
  return listed(job(command, text, settings).experiment.notes);
}

/// The largest mismatch between the kept paths of two methods, in the columns that the first has.
double path_mismatch(const MethodResults& first, const MethodResults& second) {
  REQUIRE_FALSE(first.kept.empty());
  double worst = 0;
  for (std::size_t path = 0; path < first.kept.size(); ++path)
    worst =
        std::max(worst, mismatch(first.kept[path], second.kept.at(path).topRows(first.kept[path].rows())));
  return worst;
}

bool has_distinct_columns(const MethodResults& method) {
  std::set<std::string> names{"method", "path", "step", "t"};
  names.insert(method.state_names.begin(), method.state_names.end());
  names.insert(method.quantity_names.begin(), method.quantity_names.end());
  return names.size() == 4 + method.state_names.size() + method.quantity_names.size();
}

}  // namespace

TEST_CASE("mu is the problem's, except in a method that updates y") {
  const std::string nesterov =
      "method.m={state={xo='x0'}, update=['b = (1-sqrt(mu/L))/(1+sqrt(mu/L))', 'p = x + b*(x - xo)', 'xo = "
      "x', "
      "'x = p - G(p)/L']}";
  CHECK(last(simulate(stretched, {methods({"m"}), nesterov}), "gap").mean < 1e-17);

  // Each method ends with the value of a name in x, and claims it as its energy.
  const auto check_value = [](const std::string& name, const std::string& update, const Settings& more,
                              double value) {
    INFO(name, " ", update);
    const Outcome outcome = verified(
        stretched,
        more + Settings{methods({"m"}), fmt::format("method.m={{update=['x = {0}*x0', '{1}'], energy='{0}'}}",
                                                    name, update)});
    CHECK(kept(outcome.results.methods[0], "x1").tail(1)[0] == doctest::Approx(value).epsilon(1e-12));
    CHECK(last(outcome, "V").mean == doctest::Approx(value).epsilon(1e-12));
  };
  check_value("mu", "z = x", {}, 0.01);
  check_value("mu", "y = x", {}, 0);
  check_value("mu_flow", "z = x", {}, 0);
  check_value("mu_problem", "y = x", {}, 0.01);
  check_value("mu", "z = x", {"flow.mu=0.005"}, 0.005);
  check_value("mu_problem", "z = x", {"flow.mu=0.005"}, 0.01);
  check_value("mu_flow", "z = x", {"flow.parameters.mu_flow=7"}, 7);

  const Outcome built_in = verified(stretched, {methods({"hybrid", "smd"}), "claim.energy=mu"});
  CHECK(last(built_in, "V", 0).mean == 0);
  CHECK(last(built_in, "V", 1).mean == doctest::Approx(0.01));
  check_mentions(notes_of(stretched, {methods({"m"}), "method.m.update=['y = x', 'x = y - G(y)/(L + mu)']"}),
                 {"m updates y", "mu_problem"});
}

TEST_CASE("a method whose gap ignores the free constants is not called tuned") {
  const Outcome outcome = simulate(plain, {methods({"adagrad", "sgd"}), "run.tune=true", "run.steps=20",
                                           "method.adagrad={state={v='0*x0'}, update=['g = G(x)', 'v = v + "
                                           "g^2', 'x = x - 0.001*g/(sqrt(v) + 1e-8)']}"});
  check_mentions(listed(outcome.experiment.notes), {"adagrad was not tuned"});
  CHECK_FALSE(outcome.tunings.contains("adagrad"));
  CHECK(outcome.experiment.methods[0].spec.settings.empty());
  CHECK(outcome.tunings.contains("sgd"));
  CHECK(
      simulate(plain, {methods({"m"}), "run.tune=true", "run.steps=20", "method.m.update=['x = x - G(x)/M']"})
          .tunings.contains("m"));
}

TEST_CASE("a method finds each of its keys under the other name of its kind") {
  const Settings run{methods({"hybrid"}), "method.asmd.energy=t"};
  CHECK(verified(plain, run).status() == violated);
  CHECK(verified(plain, run + Settings{"method.hybrid.s='9 + t^2'"}).status() == violated);
  CHECK(verified(plain, {methods({"sgd"}), "method.smd={energy='t', offset=2}"}).status() == done);
  // A method of the user's lends its name nothing, and joins the defaults.
  const std::string own = "method.sgd.update=['x = x - G(x)/1000']";
  CHECK(last(simulate(plain, {methods({"smd"}), own}), "gap").mean ==
        last(simulate(plain, {methods({"smd"})}), "gap").mean);
  CHECK(simulate(plain, {own, "run.steps=5"}).results.methods.back().name == "sgd");
}

TEST_CASE("a key that nothing could use is refused") {
  const std::string descent = "method.m.update=['x = x - G(x)/L']";
  check_mentions(refusal(brownian, {"method.hybrid.s=2"}), {"method.hybrid", "[sde]"});
  check_mentions(refusal(brownian, {"method.heun.flow=mirror"}), {"method.heun", "not a flow"});
  check_mentions(refusal(brownian, {"report.target_gaps=[0.1]"}), {"report.target_gaps", "no effect"});
  check_mentions(refusal(plain, {"method.smd.step='1/kk'"}), {"method.smd", "unknown name"});
  check_mentions(refusal(plain, {descent, "method.m.s=2"}), {"method.m.s", "no effect"});
  check_mentions(refusal(stretched, {methods({"sage"}), "flow.mu=0.01", "method.sage.b=1"}),
                 {"method.sage.b", "no effect"});
  // Tuning once wrote such an s into the files that it saved.
  const Outcome old = simulate(std::string(resolved_mark) + plain,
                               {methods({"m"}), descent, "method.m.s=2", "method.sage.L=-1"});
  check_mentions(listed(old.experiment.notes), {"method.m.s has no effect", "method.sage has no effect"});
  CHECK(simulate(resolved_text(old.experiment)).results.methods[0].kept == old.results.methods[0].kept);
}

TEST_CASE("a key that this run does not use gets a note") {
  const auto check_idle = [](const std::string& text, const Settings& settings, const std::string& key) {
    check_mentions(notes_of(text, settings + Settings{"run.steps=4"}), {key + " has no effect"});
  };
  check_idle(brownian, {"sde.parameters.gama=2"}, "sde.parameters.gama");
  check_idle(brownian, {"run.keep_increments=true", "run.keep_paths=0"}, "run.keep_increments");
  check_idle(stretched, {"run.tune=true"}, "run.tune");
  check_idle(stretched, {"method.reference.substeps=4"}, "method.reference.substeps");
  check_idle(stretched, {"method.smd.step=0.1"}, "method.smd.step");
  check_idle(stretched, {"method.three-sequence.M=9", "flow.name=mirror"}, "method.three-sequence.M");
  check_idle(stretched, {methods({"hybrid"}), "method.asmd.s=8", "method.hybrid.s=9"}, "method.asmd.s");
  check_idle(stretched, {methods({"hybrid"}), "method.smd.step=0.1"}, "method.smd.step");
  CHECK(notes_of(stretched + "[method.smd]\nstep = 0.1",
                 {methods({"hybrid"}), "method.asmd.s=c", "flow.parameters.c=8"}) == "");
}

TEST_CASE("a name with two meanings is refused where it is read") {
  check_mentions(refusal(plain, {methods({"smd"}), "flow.parameters.k=2"}), {"rename your k"});
  check_mentions(refusal(plain, {"flow.parameters.L=2", "flow.s=4*L"}), {"flow.s", "rename your L"});
  check_mentions(refusal(plain, {methods({"hybrid"}), "flow.parameters.A=2", "claim.energy=A*gap(x)"}),
                 {"rename your A"});
  check_mentions(refusal(plain, {"flow.parameters.x1=2", "noise.sigma=x1"}),
                 {"noise.sigma", "rename your x1"});
  CHECK(last(simulate(plain, {methods({"hybrid"}), "flow.parameters.k=2", "flow.s=k*t"}), "gap").mean ==
        last(simulate(plain, {methods({"hybrid"}), "flow.s=2*t"}), "gap").mean);
  CHECK(last(verified(brownian, {"sde.parameters.k=3", "claim.energy=k"}), "V").mean == 3);
}

TEST_CASE("the parameters of a problem serve in the other tables") {
  const std::string text = "[problem]\nf='c*(u - 1)^2'\nvariables=['u']\nparameters={c=2}\n[run]\nsteps=20\n";
  const auto run = [&](const std::string& c) {
    return simulate(text, {methods({"hybrid", "smd", "m"}), "noise.sigma=" + c, "flow.s=9*" + c,
                           "method.smd.step=0.01*" + c, "method.m.update=['x = x - G(x)/9/" + c + "']"});
  };
  const Outcome named = run("c");
  const Outcome typed = run("2");
  for (std::size_t m = 0; m < 3; ++m) CHECK(named.results.methods[m].kept == typed.results.methods[m].kept);
  check_mentions(notes_of(text, {"problem.parameters.L=1", "flow.s=4*L"}),
                 {"comes before problem.parameters.L"});
}

TEST_CASE("every column has a name of its own") {
  const std::string text = "[problem]\nsynthetic={n=60,d=12,seed=1}\n[run]\nt1=1\nsteps=4\n[sde]\n";
  const MethodResults two =
      simulate(text + "state=['x','x1']\nx0=['x0','x0+1']\ndrift=['-grad(x)','-grad(x1)']")
          .results.methods[0];
  CHECK(has_distinct_columns(two));
  CHECK(kept(two, "x11")[0] == 0);
  CHECK(kept(two, "x1_1")[0] == 1);
  const std::string mixed = text + "state=['x','NAME']\nx0=['x0',7]\ndrift=['-grad(x)',0]\nobserve={x_3=1}";
  const MethodResults scalar = simulate(boost::replace_all_copy(mixed, "NAME", "x2")).results.methods[0];
  CHECK(has_distinct_columns(scalar));
  CHECK(kept(scalar, "x2")[0] == 7);
  check_mentions(refusal(boost::replace_all_copy(mixed, "NAME", "objective")), {"\"objective\""});
}

TEST_CASE("renaming a state, a parameter or a method changes no number, or is refused by name") {
  const std::vector<std::string> experiments{
      ("[problem]\nsynthetic={n=9,d=3}\n[noise]\nsigma='NAME*(1 + x1^2)'\n"
       "[flow]\nparameters={NAME=0.5}\ns='NAME*t + L'\n"
       "[run]\nsteps=6\npaths=2\nmethods=['hybrid','smd','sage','three-sequence']\n"
       "[claim]\nenergy='A*gap(x) + NAME*k'"),
      ("[problem]\nf='NAME*(u - 1)^2 + v^2'\nvariables=['u','v']\nparameters={NAME=2}\n"
       "[noise]\nsigma='NAME + x2'\n[run]\nsteps=6\npaths=2\nmethods=['smd','hybrid']"),
      ("[problem]\nf='(NAME - 1)^2 + v^2'\nvariables=['NAME','v']\n[noise]\nsigma='NAME + t'\n"
       "[run]\nsteps=6\npaths=2\nmethods=['smd','hybrid']"),
      ("[problem]\nsynthetic={n=9,d=3}\n[noise]\nsigma=1\n[run]\nsteps=6\npaths=2\nmethods=['m']\n"
       "[method.m]\nstate={NAME='x0'}\nupdate=['NAME = NAME/2 + G(x)', 'x = x - NAME/(L*k + mu)']\n"
       "energy='gap(NAME) + A'"),
      ("[sde]\nstate=['NAME','v']\nx0=[1,0]\ndrift=['v','-NAME']\ndiffusion=[0,'t']\n"
       "lyapunov={V='NAME^2'}\n[run]\nt0=1\nt1=9\nsteps=300\npaths=2\nmethods=['heun']"),
      ("[sde]\nstate=['u']\nx0=[1]\nparameters={NAME=2}\ndrift=['-NAME*u']\ndiffusion=['NAME']\n"
       "lyapunov={V='NAME*u^2'}\n[run]\nt1=1\nsteps=6\npaths=2\nmethods=['heun']"),
      ("[problem]\nsynthetic={n=30,d=12}\n[sde]\nstate=['z','NAME']\nx0=['x0','x0']\n"
       "drift=['NAME','-grad(z)']\ndiffusion=[0,1]\nlyapunov={V='gap(z)'}\n[run]\nt1=1\nsteps=6\n"
       "paths=2\nmethods=['heun']"),
      ("[problem]\nsynthetic={n=30,d=12}\n[sde]\nstate=['z']\nx0=['x0']\ndrift=['-grad(z)']\n"
       "diffusion=[1]\nobserve={NAME='norm(z)'}\nlyapunov={V='gap(z)'}\n[run]\nt1=1\nsteps=6\npaths=2\n"
       "methods=['heun']"),
      ("[problem]\nsynthetic={n=9,d=3}\n[noise]\nsigma=1\n[run]\nsteps=6\npaths=2\n"
       "methods=['NAME','implicit']\n[method.NAME]\nkind='averaged'\ns='9 + t'")};
  const std::vector<std::string> names{"k",
                                       "s",
                                       "L",
                                       "mu",
                                       "t",
                                       "T",
                                       "dt",
                                       "t0",
                                       "A",
                                       "S",
                                       "M",
                                       "a",
                                       "delta",
                                       "x",
                                       "y",
                                       "p",
                                       "x0",
                                       "x1",
                                       "x2",
                                       "z1",
                                       "W1",
                                       "G",
                                       "V",
                                       "LV",
                                       "pi",
                                       "gap",
                                       "objective",
                                       "energy",
                                       "bound",
                                       "distance",
                                       "step",
                                       "path",
                                       "noise",
                                       "mu_flow",
                                       "mu_problem",
                                       "optimum",
                                       "gap_difference",
                                       "hybrid",
                                       "asmd",
                                       "sgd",
                                       "formula",
                                       "exact",
                                       "_slack"};
  for (const std::string& text : experiments) {
    for (const Command command : {Command::compare, Command::verify}) {
      const Results neutral = job(command, boost::replace_all_copy(text, "NAME", "mine")).results;
      int accepted = 0;
      for (const std::string& name : names) {
        const std::string renamed = boost::replace_all_copy(text, "NAME", name);
        INFO(renamed);
        Results results;
        if (const std::string message = refusal_of([&] { results = job(command, renamed).results; });
            !message.empty()) {
          CHECK_MESSAGE((message.find('"' + name + '"') != std::string::npos ||
                         message.find("energy V") != std::string::npos ||
                         message.find("t is the time") != std::string::npos),
                        message);
          continue;
        }
        ++accepted;
        for (std::size_t m = 0; m < neutral.methods.size(); ++m) {
          CHECK(has_distinct_columns(results.methods.at(m)));
          CHECK(path_mismatch(neutral.methods[m], results.methods.at(m)) == 0);
        }
      }
      CHECK(accepted >= 20);
    }
  }
}

TEST_CASE("other methods, claims and saved times change no method's paths") {
  const std::vector<std::string> kinds{
      "hybrid", "implicit", "three-sequence", "averaged",    "smd", "ac-sa",
      "sage",   "heun",     "euler-maruyama", "tamed-euler", "srk", "descent"};
  const Settings additions{"method.other.update=['x = x - 0.01*tanh(G(x))']", "method.other.kind=hybrid",
                           "method.other={kind='smd', energy='sum(x^2)'}",
                           "method.other={kind='hybrid', flow='mirror'}"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 96; ++trial) {
    const std::string& kind = kinds[trial % kinds.size()];
    Settings run{"noise.sigma=0.5", "method.descent.update=['x = x - G(x)/(2*L)']",
                 fmt::format("run.seed={}", trial), fmt::format("problem.synthetic.d={}", 2 + random() % 39),
                 "run.save_steps=[7, 20]"};
    if (is_integrator(kind)) run.push_back(fmt::format("method.{}.substeps=4", kind));
    if (random() % 2 == 0) run.emplace_back("problem.geometry=ball");
    const Settings more{methods({"other", kind}), additions[trial / kinds.size() % additions.size()],
                        fmt::format("run.save_steps=[{}, 7, 20]", random() % 7)};
    INFO(listed(run + more));
    const MethodResults alone = simulate(forty, run + Settings{methods({kind})}).results[kind];
    const MethodResults among = simulate(forty, run + more).results[kind];
    for (std::size_t path = 0; path < 3; ++path)
      CHECK(mismatch(alone.kept.at(path), among.kept.at(path).rightCols(2)) < 1e-10);
  }
}

TEST_CASE("claims and observables that single out coordinates change no path") {
  const Settings flow{"noise.sigma=0.5", methods({"hybrid"})};
  const Outcome rotated = simulate(forty, flow);
  CHECK(rotated.experiment.problem->basis().size() > 0);
  CHECK(path_mismatch(rotated.results.methods[0],
                      verified(forty, flow + Settings{"claim.energy=sum(x^4)"}).results.methods[0]) < 1e-10);
  for (const std::string noise : {"0.3", "0.1*sqrt(1 + gap(x))"}) {
    const Settings sde{"sde={state=['x'], x0=['x0'], drift=['-grad(x)'], calculus='stratonovich'}",
                       "sde.diffusion=['" + noise + "']", "run.t1=1"};
    const Outcome bare = simulate(forty, sde);
    CHECK(bare.experiment.problem->basis().size() > 0);
    for (const char* more : {"sde.observe.top=sum(x^4)", "claim.energy=sum(abs(x))"})
      CHECK(path_mismatch(bare.results.methods[0], simulate(forty, sde + Settings{more}).results.methods[0]) <
            1e-10);
  }
}

TEST_CASE("a later window of an [sde] has fresh noise") {
  const auto end_of = [](const std::string& text, const Settings& settings) {
    return last(simulate(text, settings + Settings{"run.paths=1"}), "x").mean;
  };
  const std::set<double> ends{end_of(brownian, {}),
                              end_of(brownian, {"run.t0=1", "run.t1=2"}),
                              end_of(brownian, {"run.t0=2", "run.t1=3"}),
                              end_of(brownian, {"run.t0=-1", "run.t1=0"}),
                              end_of(brownian, {"run.seed=1"}),
                              end_of(brownian, {"run.t0=1", "run.t1=2", "run.seed=1"})};
  CHECK(ends.size() == 6);

  const auto seed_of = [](const Settings& settings) {
    return simulate(stretched, settings + Settings{"run.t0=1", "run.t1=2", "run.seed=5"})
        .experiment.plan.seed;
  };
  const std::string sde = "sde={state=['x'], x0=['x0'], drift=['-grad(x)'], diffusion=[1]}";
  CHECK(seed_of({"noise.sigma=1", methods({"hybrid"})}) == 5);
  CHECK(seed_of({sde}) == 5);
  CHECK(seed_of({sde, "sde.x0=[[0.3, 0.4]]"}) != 5);
}

TEST_CASE("a sigma of the wrong size is refused") {
  const Experiment experiment = read_experiment({.text = small_quadratic}, Command::simulate);
  const Expression t = time_input();
  for (const auto& sigma :
       {diagonal_sigma(Vector::Ones(2)), diagonal_sigma(Vector::Ones(4)), diagonal_sigma({}),
        matrix_sigma(Matrix::Ones(2, 3)), formula_sigma({{t, t}}, true), formula_sigma({{t, t, t}}, false)}) {
    check_mentions(refusal_of([&] { resolve_flow(*experiment.problem, {.noise = {sigma}}); }), {"needs 3"});
    check_mentions(
        refusal_of([&] { MirrorFlow(experiment.problem, {.weight = t, .shrinkage = 1, .noise = {sigma}}); }),
        {"needs 3"});
  }
  CHECK_THROWS_AS(formula_sigma({}, false), InputError);
  CHECK_THROWS_AS(formula_sigma({{t, t}, {t}}, false), InputError);
  CHECK_THROWS_AS(formula_sigma({{t}, {t}}, true), InputError);
  CHECK_THROWS_AS(formula_sigma({{t, Expression::input({0, 2})}}, true), InputError);
}

TEST_CASE("a setting may spell numbers and truth as other languages do") {
  const std::vector<std::pair<std::string, std::string>> spellings{
      {".05", "0.05"},
      {"-.5e1", "-5.0"},
      {"5.", "5.0"},
      {"True", "true"},
      {"FALSE", "false"},
      {"007", "'007'"},
      {"[.2, 1., True]", "[0.2, 1.0, true]"},
      {"{True=.5, b='.5 True'}", "{True=0.5, b='.5 True'}"},
      {R"(["\" .5", .5])", R"(["\" .5", 0.5])"},
      {".5*t", "'.5*t'"}};
  for (const auto& [loose, strict] : spellings)
    CHECK(parse_assignment("a.b=" + loose) == toml::parse("a.b=" + strict));
  CHECK(refusal(plain, {"run.dt=1/3"}).ends_with("it must be a number"));
  CHECK(refusal(plain, {"problem.standardize=yes"}).ends_with("true or false"));
  CHECK(refusal(plain + "dt='0.1'").ends_with("without quotes"));
}

}  // namespace mirrorflow::testing
