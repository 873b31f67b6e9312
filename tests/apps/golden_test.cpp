#include "support.hpp"
#include <mirrorflow/apps/data/records.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/large_matrix.hpp>

namespace mirrorflow::testing {
namespace {

const std::filesystem::path golden = std::filesystem::path(SOURCE_FOLDER) / "tests" / "golden";

Outcome run_case(const std::filesystem::path& folder, Command command, const Settings& settings = {}) {
  Source source = Source::from_file(folder / "experiment.toml");
  source.overrides = settings;
  return run(read_experiment(source, command));
}

/// Checks the rows of expected.csv whose methods `stand_in` maps to a method of the results; returns how many
/// cells.
int check_expected(const std::filesystem::path& folder, const Results& results,
                   const std::function<std::string(const std::string&)>& stand_in, bool all_columns) {
  const std::string text = read_text(folder / "expected.csv");
  const DelimitedOptions options;
  RecordReader reader(text, ',', options);
  Record header;
  reader.next(header);
  const bool simplex = folder.string().ends_with("simplex");
  int cells = 0;
  for (Record record; reader.next(record);) {
    const Cells& row = record.cells;
    const std::string name = stand_in(std::string(row[0]));
    if (name.empty()) continue;
    const MethodResults& method = results[name];
    const auto number = [&](std::size_t j) { return parse_number(row[j]).value_or(not_a_number); };
    const Index save = std::ranges::find(results.saves, number(1), &SavePoint::time) - results.saves.begin();
    for (std::size_t j = 2; j < row.size(); ++j) {
      const std::string column(header.cells[j]);
      if (row[j].empty() || (!all_columns && !method.has(column) && column.size() > 2)) continue;
      const double shift = simplex && column[0] == 'y' ? kept(method, "y1")[save] - number(5) : 0;
      CHECK_MESSAGE(
          std::abs(kept(method, column)[save] - shift - number(j)) <= 1e-9 * (1 + std::abs(number(j))), name,
          " ", column, " at ", number(1));
      ++cells;
    }
  }
  return cells;
}

std::vector<std::filesystem::path> golden_cases(const std::string& prefix) {
  std::vector<std::filesystem::path> found;
  for (const auto& entry : std::filesystem::directory_iterator(golden)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with(prefix))
      found.push_back(entry.path());
  }
  return found;
}

}  // namespace

TEST_CASE("the golden cases match, with and without the ledger") {
  CHECK(golden_cases("").size() == 15);
  const auto same = [](const std::string& name) { return name; };
  for (const auto& folder : golden_cases("")) {
    INFO(folder.string());
    CHECK(check_expected(folder, run_case(folder, Command::compare).results, same, false) >= 40);
    if (!folder.filename().string().starts_with("baselines"))
      CHECK(check_expected(folder, run_case(folder, Command::verify).results, same, true) >= 150);
  }
}

TEST_CASE("schemes typed as updates reproduce the built-in ones, ledger and all") {
  const std::string first =
      "'p = (1 - theta)*x + theta*mirror(y)', 'y = (S*y + mu*a*dual(p) - a*G(p))/(S + mu*a)'";
  const Settings typed{methods({"typed-hybrid", "typed-three-sequence"}),
                       "method.typed-hybrid.update=[" + first + ", 'x = p']",
                       "method.typed-hybrid.allowance='a^2*dualnorm(G(p))^2/(2*S)'",
                       "method.typed-three-sequence.update=[" + first + ", 'x = mirror(dual(p) - G(p)/M)']",
                       "method.typed-three-sequence.allowance='A_next*dualnorm(noise)^2/(2*(M - L))'"};
  for (const auto& folder : golden_cases("accelerated-")) {
    INFO(folder.string());
    const auto stand_in = [](const std::string& name) {
      return name == "hybrid" || name == "three-sequence" ? "typed-" + name : "";
    };
    CHECK(check_expected(folder, run_case(folder, Command::verify, typed).results, stand_in, true) == 130);
  }
}

TEST_CASE("the accelerated flows typed as vector formulas reproduce the built-in ones") {
  for (const auto& folder : golden_cases("accelerated-")) {
    INFO(folder.string());
    Source source = Source::from_file(folder / "experiment.toml");
    toml::table tables = source.parse().root;
    const std::string stiffness = fmt::format("({} + m*t^2)", tables["flow"]["s"].value_or(""));
    source.overrides = {
        "sde.state=['x', 'y']",
        "sde.x0=['x0', 'dual(x0)']",
        fmt::format("sde.parameters={{m={}, q={}}}", tables["flow"]["mu"].value_or(0.0),
                    tables["noise"]["q"].value_or(0.0)),
        fmt::format("sde.drift=['2/t*(mirror(y) - x)', '-2*t/{}*(grad(x) + m*(y - dual(x)))']", stiffness),
        fmt::format("sde.diffusion=[0, '-2*t/{}*sqrt(0.1)*0.4*t^q']", stiffness),
        fmt::format("sde.observe={{energy='t^2*gap(x) + {}*coupling(y)'}}", stiffness),
        methods({"euler-maruyama"})};
    tables.erase("flow");
    tables.erase("noise");
    source.text = toml_text(key_value(tables));
    const Outcome outcome = run(read_experiment(source, Command::simulate));
    CHECK(check_expected(
              folder, outcome.results,
              [](const std::string& name) { return name == "euler-maruyama" ? name : ""; }, true) == 40);
  }
}

}  // namespace mirrorflow::testing
