#include "support.hpp"
#include <mirrorflow/apps/experiment/toml.hpp>
#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

/// Values that the schema allows, though they make no sense together.
class RandomKeys {
 public:
  explicit RandomKeys(unsigned seed) : random_(seed) {}

  KeyValue table(const std::vector<SchemaKey>& keys) {
    KeyValue::Table entries;
    const std::size_t certain = below(keys.size());
    for (const SchemaKey& key : keys) {
      if (&key != &keys[certain] && below(2) == 0) continue;
      entries.emplace_back(key.name.empty() ? "gamma" : key.name,
                           value(key.name.empty() ? *key.type.element : key.type));
    }
    return KeyValue::of(entries);
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  double size() {
    return std::ldexp(1.0 + static_cast<double>(below(1000)) / 7, static_cast<int>(below(200)) - 100);
  }
  double real() { return below(2) == 0 ? size() : -size(); }

  std::string words() {
    const std::array pieces{"x", "Q = ", "\n", "\"", "'", "\\", ".", "é", "[run]", "#", " ", "1", "\t"};
    std::string text;
    for (std::size_t count = below(5); count > 0; --count) text += pieces[below(pieces.size())];
    return text;
  }

  KeyValue several(const KeyType& type) {
    KeyValue::List list;
    KeyValue::Table named;
    for (std::size_t count = 1 + below(3); count > 0; --count) {
      list.push_back(value(*type.element));
      named.emplace_back(words() + std::to_string(count), list.back());
    }
    return type.shape == KeyType::named ? KeyValue::of(named) : KeyValue::of(list);
  }

  KeyValue value(const KeyType& type) {
    switch (type.shape) {
      case KeyType::flag:
        return KeyValue::of(below(2) == 0);
      case KeyType::whole:
        return below(2) == 0 ? type.least : type.most;
      case KeyType::number:
        return real();
      case KeyType::positive:
      case KeyType::not_negative:
        return size();
      case KeyType::bound:
        return below(2) == 0 ? real() : real() * infinity;
      case KeyType::text:
        return words();
      case KeyType::choice:
        return type.choices[below(type.choices.size())];
      case KeyType::formula:
        return below(2) == 0 ? KeyValue(words()) : real();
      case KeyType::column:
        return below(2) == 0 ? KeyValue(words()) : 3;
      case KeyType::substeps:
        return below(2) == 0 ? KeyValue("auto") : 1 << below(9);
      case KeyType::matrix: {
        const Index rows = below(2) == 0 ? 3 : large_matrix_rows;
        return KeyValue::of(SharedMatrix(normal_tile(rows, rows, random_()).matrix()));
      }
      case KeyType::one_or_list:
        return below(2) == 0 ? value(*type.element) : several(type);
      case KeyType::table:
        return table(*type.keys);
      default:
        return several(type);
    }
  }

  std::mt19937 random_;
};

const Study typed_ridge{.problem = {.synthetic = {.n = 20, .d = 4}, .ridge = 0.1, .geometry = "ball"},
                        .noise = {.sigma = 0.5},
                        .run = {.steps = 30, .paths = 8, .seed = 3},
                        .method = {{.name = "cautious", .kind = "hybrid", .settings = {{"s", "10 + t"}}}}};
const std::string written_ridge =
    "[problem]\nsynthetic={n=20,d=4}\nridge=0.1\ngeometry='ball'\n[noise]\nsigma=0.5\n"
    "[run]\nsteps=30\npaths=8\nseed=3\n[method.cautious]\nkind='hybrid'\ns='10 + t'";

}  // namespace

TEST_CASE("any study that the schema allows is written and read back the same") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const KeyValue keys = RandomKeys(seed).table(*study_schema().keys);
    Study study;
    decode(keys, study);
    const std::string text = study_text(study);
    INFO("seed ", seed, "\n", text);
    const Study again = Source{.text = text}.read();
    CHECK(encode(again).spelling() == keys.spelling());
    if (const auto* q = keys["problem"]["Q"].as<SharedMatrix>()) CHECK(*again.problem.Q == **q);
  }
}

TEST_CASE("a study typed in C++ and the same file give the same numbers and the same saved experiment") {
  for (const Command command : {Command::simulate, Command::compare, Command::verify}) {
    const Outcome typed = run(resolve(typed_ridge, command));
    const Outcome written = job(command, written_ridge);
    CHECK(resolved_text(typed.experiment) == resolved_text(written.experiment));
    REQUIRE(typed.results.methods.size() == written.results.methods.size());
    for (std::size_t m = 0; m < typed.results.methods.size(); ++m) {
      CHECK(kept(typed.results.methods[m], "x2", 7) == kept(written.results.methods[m], "x2", 7));
      CHECK(last(typed, "gap", m).mean == last(written, "gap", m).mean);
    }
  }
}

TEST_CASE("a typed study is swept as its file is, with its objects") {
  Study study = typed_ridge;
  study.problem.geometry.reset();
  study.problem.own_geometry = ball(0.5);
  const Sweep sweep = run_sweep(study, Command::simulate, {"run.seed=[1, 2]"});
  CHECK(sweep.points.at(1).rows.at(0).end.mean ==
        last(simulate(written_ridge, {"problem.radius=0.5", "run.seed=2"}), "gap").mean);
  check_mentions(refusal_of([&] { run_sweep(study, Command::simulate, {"run.paths=[1, 0]"}); }),
                 {"experiment: run.paths is 0"});
}

TEST_CASE("a key that a program changed is not blamed on the file") {
  Study study = Source{.name = "test.toml", .text = written_ridge}.read();
  study.run.steps = -4;
  check_mentions(refusal_of([&] { load(study, Command::simulate); }), {"test.toml: run.steps is -4"});
}

TEST_CASE("values of the wrong type are named") {
  check_mentions(refusal(small_quadratic + "[run]\ndt = '1'"), {"test.toml:5", "a number, without quotes"});
  check_mentions(refusal(small_quadratic + "[flow]\ns = 2020-01-02"),
                 {"flow.s is 2020-01-02", "or a formula"});
  check_mentions(refusal("[problem]\nsynthetic = {}"), {"[problem.synthetic]", "n, d, seed"});
}

}  // namespace mirrorflow::testing
