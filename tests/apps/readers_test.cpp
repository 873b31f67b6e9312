#include "support.hpp"
#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/experiment/large_matrix.hpp>
#include <mirrorflow/apps/output/csv.hpp>
#include <mirrorflow/apps/output/save.hpp>
#include <mirrorflow/apps/session/archive.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <numeric>
#include <random>

namespace mirrorflow::testing {
namespace {

Matrix read_all(const std::string& text, DelimitedOptions options = {}, bool labels = false) {
  const DelimitedTable table(text, "data.csv", options);
  std::vector<Index> columns(table.names().size());
  std::iota(columns.begin(), columns.end(), 0);
  return table.read(columns, labels).transpose();
}

std::string data_error(const std::string& text) {
  return refusal_of([&] { read_all(text); });
}

/// The matrix as someone might save it.
std::string saved_somehow(const Matrix& values, std::mt19937& random) {
  const auto pick = [&](std::vector<std::string> choices) { return choices[random() % choices.size()]; };
  const std::string delimiter = pick({",", ", ", ";", "\t", " ", "   ", "|"});
  const std::string ending = pick({"\n", "\r\n", "\r"});
  const std::string quote = pick({"", "", "\"", "'"});
  const bool comma = delimiter == ";" && random() % 2 == 0;
  const std::string trailing = delimiter[0] != ' ' ? pick({"", "", delimiter}) : "";
  const auto line = [&](const std::function<std::string(Index)>& cell) {
    std::string text;
    for (Index j = 0; j < values.cols(); ++j)
      text += fmt::format("{0}{1}{2}{1}", j > 0 ? delimiter : "", quote, cell(j));
    return text + trailing + ending + pick({"", "", "", ending, trailing + trailing + ending});
  };
  std::string text = pick({"", "", "Measurements" + ending, "# made by hand" + ending + ending});
  if (random() % 3 > 0) text += line([](Index j) { return fmt::format("name{}", j); });
  for (Index i = 0; i < values.rows(); ++i)
    text += line([&](Index j) {
      return boost::replace_all_copy(fmt::format("{}", values(i, j)), ".", comma ? "," : ".");
    });
  return text;
}

}  // namespace

TEST_CASE("delimited files read the same however they are saved") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Matrix values = normal_tile(2 + trial % 7, 2 + trial % 5, trial) * 100;
    const std::string text = saved_somehow(values, random);
    INFO(text);
    const Matrix read = read_all(text);
    REQUIRE(read.size() == values.size());
    CHECK(read == values);
  }
}

TEST_CASE("a damaged cell in any row is refused or read right, and no row is lost") {
  std::mt19937 random(2);
  for (int trial = 0; trial < 1000; ++trial) {
    Matrix values = normal_tile(5, 3, trial);
    values(trial % 5, trial % 3) = 777.125;
    std::string text = saved_somehow(values, random);
    const std::array damage{"NA", "", "oops", "inf", "1.2.3"};
    for (const char* number : {"777.125", "777,125"})
      boost::replace_all(text, number, damage[trial / 15 % damage.size()]);
    CHECK_MESSAGE(!data_error(text).empty(), text);
  }
}

TEST_CASE("what is ambiguous or missing is named") {
  check_mentions(data_error("a,b\n1,2\n3,NA\n"),
                 {"data.csv, line 3", "column 2 (\"b\")", "missing", "remove the row"});
  check_mentions(data_error("a,b\n1,2\nx,4\n"),
                 {"line 3", "\"x\" is not a finite number", "problem.features"});
  check_mentions(data_error("a,b\n1,2\n3,4\n5\n"), {"line 4 has 1 cells"});
  check_mentions(data_error("a\tb\n1,234\t2\n5,678\t4\n"), {"thousands separator", "problem.decimal"});
  check_mentions(data_error("a;b\n1,5;2\n5.25;4\n"), {"one decimal mark"});
  check_mentions(data_error("x,2019,2020\n1,2,3\n4,5,6\n"), {"line 1", "problem.header"});
  check_mentions(data_error("a\tb\n190\t2\n2.800\t4\n"), {"line 3", "thousands separator"});
  check_mentions(data_error("a,b\n"), {"no rows"});
  CHECK(read_all("a,b\n1.250,2\n2.800,4\n") == Matrix{{1.25, 2.0}, {2.8, 4.0}});
  CHECK(DelimitedTable("# u v\n1 2\n", "data").names() == std::vector<std::string>{"u", "v"});
  CHECK(read_all("x,2019,2020\n1,2,3\n", {.header = true}) == Matrix{{1.0, 2.0, 3.0}});
  CHECK(read_all("a\tb\n1,234\t2\n", {.decimal = ','}) == Matrix{{1.234, 2.0}});
  CHECK(read_all("Runs of 2020,,\na,b,c\n1,+2,3\n") == Matrix{{1.0, 2.0, 3.0}});
  CHECK(read_all("a,label\n1,yes\n2,no\n", {}, true) == Matrix{{1.0, 1.0}, {2.0, 0.0}});
  CHECK(read_all("0.5\n-1\n") == Matrix{{0.5}, {-1.0}});

  const std::string text = "\"Age, years\",AGE2,age2\n1,2,3\n";
  const DelimitedTable table(text, "data.csv");
  CHECK(column_named(table, "age, YEARS") == 0);
  CHECK(column_named(table, "age2") == 2);
  check_mentions(refusal_of([&] { column_named(table, "Age2"); }), {"2 columns are called"});
}

TEST_CASE("LIBSVM files stay sparse") {
  const std::string text = "# a comment\r\n+1 1:0.5 9:2 \r\n-1\r\n\r\n-1 3:-1 # another\r\n";
  CHECK(looks_like_libsvm(text));
  CHECK_FALSE(looks_like_libsvm("1 2 3\n"));
  const LibsvmData data = parse_libsvm(text, "data");
  const auto features = sparse_data(data.features);
  CHECK(data.target == Vector{{1.0, -1.0, -1.0}});
  CHECK(features->stored_entries() == 3);
  CHECK(features->rows_as_columns(0, 3)(8, 0) == 2);
  CHECK(parse_libsvm("1 0:1 2:1", "data").features.cols == 3);
  check_mentions(refusal_of([] { parse_libsvm("1 1:1\n1 2:x", "data"); }), {"line 2", "\"2:x\""});
  check_mentions(refusal_of([] { parse_libsvm("1 2:1 1:1 2:3", "data"); }), {"index 2 appears twice"});
}

std::string matrix_rows(const Matrix& values) {
  std::string rows;
  for (Index i = 0; i < values.rows(); ++i)
    rows += fmt::format("  [{}],\r\n", fmt::join(Vector(values.row(i)), ", "));
  return rows;
}

TEST_CASE("a large matrix reads as toml++ would read it") {
  const Matrix values = normal_tile(40, 40, 1) * 1e-4;
  const std::string rows = matrix_rows(values);
  const Tables quick = parse_with_large_matrix("[problem]\nQ = [\n" + rows + "]\nb = 3\n", "test").value();
  CHECK(*quick.large_q == values);
  CHECK(quick.root["problem"]["b"].node()->source().begin.line == 44);
  for (const std::string& other : {"f = '''\nQ = [\n" + rows + "]\n'''\nQ = []", "Q = [\n" + rows + "[1]]",
                                   "Q = [\n" + rows, "Q = [\n" + matrix_rows(values.topRows(39)) + "]",
                                   "Q = [\n" + matrix_rows(values.leftCols(39)) + "]"})
    CHECK_FALSE(parse_with_large_matrix("[problem]\n" + other, "test").has_value());
}

TEST_CASE("a large matrix gives the same run, resolved file and messages as a slowly read one") {
  const Matrix square = outer_square(normal_tile(40, 50, 2));
  const auto text = [](const Matrix& q, const char* comment) {
    return fmt::format("[problem]\nQ = [{}\n{}]\ngeometry = 'simplex'\n[run]\nsteps = 5\n", comment,
                       matrix_rows(q));
  };
  const std::vector<std::string> hybrid{methods({"hybrid"})};
  const Outcome quick = job(Command::simulate, text(square, ""), hybrid);
  const Outcome slow = job(Command::simulate, text(square, "# a comment"), hybrid);
  REQUIRE(Source{.text = text(square, "")}.parse().large_q);
  REQUIRE_FALSE(Source{.text = text(square, "# a comment")}.parse().large_q);
  CHECK(quick.results.methods[0].kept == slow.results.methods[0].kept);
  CHECK(toml::parse(resolved_text(quick.experiment)) == toml::parse(resolved_text(slow.experiment)));

  CHECK(job(Command::simulate, text(square, ""), {"problem.Q=[[1, 0], [0, 2]]"})
            .experiment.problem->dimension() == 2);
  Matrix lopsided = square;
  lopsided(3, 30) += 1;
  CHECK(refusal(text(lopsided, "")) == refusal(text(lopsided, "# a comment")));
  check_mentions(refusal(text(lopsided, "")), {"test.toml:2", "must be symmetric"});
}

TEST_CASE("bad experiments get the file, key, value and rule") {
  check_mentions(refusal(small_quadratic + "[run]\npahts = 3"),
                 {"test.toml:5", "run.pahts", "did you mean \"paths\""});
  check_mentions(refusal(small_quadratic + "seed = 3"), {"belongs under [run]"});
  check_mentions(refusal(small_quadratic + "[run]\ndt = -1"),
                 {"test.toml:5: run.dt is -1; it must be a positive number"});
  check_mentions(refusal(small_quadratic + "geometry='simplex'\nx0=[0.6, -0.1, 0.5]"),
                 {"problem.x0", "entry 2 is -0.1", "positive entries"});
  check_mentions(refusal(small_quadratic + "geometry='ball'"), {"problem.radius is missing"});
  check_mentions(refusal(small_quadratic + "[flow]\ns = '1 + c*t'"), {"flow.s", "column 5"});
  for (const char* header : {"[run", "[\n", "[ [run]]", "[$]"})
    check_mentions(refusal(small_quadratic + header), {"test.toml:4", "not valid TOML"});
  check_mentions(refusal(small_quadratic, {methods({"hybird"})}), {"did you mean \"hybrid\""});
  check_mentions(refusal(small_quadratic, {"method.heun.substeps=3"}), {"power of two"});
  check_mentions(refusal(small_quadratic, {methods({"sage"}), "problem.geometry=simplex"}),
                 {"does not exist on the simplex"});
  check_mentions(refusal(small_quadratic, {methods({"averaged"}), "flow.name=mirror"}),
                 {"only for accelerated flows"});
  check_mentions(refusal(small_quadratic, {"run.steps=1e13"}), {"run.steps", "1000000000000"});
  check_mentions(refusal(small_quadratic, {"run.steps=1e9", "run.save_every=1"}), {"the limit is"});
  check_mentions(refusal("[problem]\nsynthetic={n=1000000000, d=100000}"), {"GB of memory"});
}

TEST_CASE("the resolved experiment gives the same bytes") {
  const std::vector<std::pair<std::string, Settings>> cases{
      {small_quadratic, geometry_settings.at("ball") + Settings{"noise.sigma=0.3", "run.steps=50"}},
      {small_quadratic,
       {"flow.name=accelerated-strong", "noise.sigma=1", "run.t1=20",
        methods({"smd", "sage", "ac-sa", "asmd3"}), "run.tune=true"}},
      {"[problem]\nf='cosh(u - 1) + v^4'\nvariables=['u','v']\nx0=[0,1]\n[method.'a b']\nkind='hybrid'\ns='9 "
       "+ t'",
       {"run.steps=30"}},
      {"[sde]\nstate=['x']\nx0=[1]\ndrift=['-x']\ndiffusion=['x']\nobserve={z='x', "
       "a='x^2'}\n[run]\nt1=1\nsteps=7",
       {}}};
  for (const auto& [text, settings] : cases) {
    const Outcome first = job(Command::compare, text, settings);
    const Outcome second = job(Command::compare, resolved_text(first.experiment));
    REQUIRE(first.results.methods.size() == second.results.methods.size());
    for (std::size_t m = 0; m < first.results.methods.size(); ++m) {
      CHECK(first.results.methods[m].quantity_names == second.results.methods[m].quantity_names);
      CHECK(first.results.methods[m].kept == second.results.methods[m].kept);
      CHECK(first.results.methods[m].bands == second.results.methods[m].bands);
    }
  }
}

TEST_CASE("a run that is stored and resumed at every chance ends the same") {
  for (const Settings& settings : {Settings{"noise.sigma=1", methods({"srk", "heun", "implicit", "sage"}),
                                            "method.srk.substeps=2", "method.heun.substeps=4"},
                                   Settings{"noise.batch=3", "problem.geometry=simplex"}}) {
    const Runner interrupted = [](const Plan& plan, const std::string&) {
      const Layout layout(plan);
      Ensemble ensemble(plan);
      for (Index number = 0; number < plan.tile_count(); ++number) {
        std::vector<TileRun> tiles{TileRun(number)};
        while (!tiles[0].done()) {
          tiles[0].advance(layout, Clock::time_point());
          tiles = from_bytes<std::vector<TileRun>>(to_bytes(tiles));
        }
        ensemble.merge(tiles);
      }
      return ensemble.finish();
    };
    const Source source{.text = "[problem]\nsynthetic={n=9,d=3}\n[run]\nsteps=12\npaths=20",
                        .overrides = settings};
    const Outcome whole = run(read_experiment(source, Command::verify));
    const Outcome pieced = run(read_experiment(source, Command::verify), interrupted);
    for (std::size_t m = 0; m < whole.results.methods.size(); ++m)
      CHECK(whole.results.methods[m].kept == pieced.results.methods[m].kept);
  }
}

TEST_CASE("users' text stays text in a spreadsheet") {
  CHECK(csv_text("=1+1") == "'=1+1");
  CHECK(csv_text("-x, \"y\"") == "\"'-x, \"\"y\"\"\"");
  CHECK(csv_text("-0.5") == "-0.5");
}

TEST_CASE("a file that threads share is read as a short one is, wherever its quotes and line ends fall") {
  std::mt19937 random(4);
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    constexpr Index rows = 30'000;
    std::string table = "note,a,b" + end;
    std::string sparse;
    for (Index i = 0; i < rows; ++i) {
      // Most line ends lie within quotes, and what follows one looks like the start of a quoted cell.
      const std::string note = random() % 4 == 0 ? "plain" : fmt::format(R"("x{0}y,""{0}{0}z")", end);
      table += fmt::format("{},{}.5,{}{}{}", note, i, -i, end, random() % 9 == 0 ? end : "");
      sparse +=
          fmt::format("{} {}:0.5 9:{}{}{}", -i, 1 + i % 8, i, end, random() % 9 == 0 ? "# so" + end : "");
    }
    const Vector counted = Vector::LinSpaced(rows, 0, rows - 1);
    const auto read = [&] { return DelimitedTable(table, "data.csv").read({2, 1}, false); };
    const Matrix values = read();
    REQUIRE(values.cols() == rows);
    CHECK(values.row(0).transpose() == -counted);
    CHECK((values.row(1).transpose().array() == counted.array() + 0.5).all());
    const LibsvmData data = parse_libsvm(sparse, "data.svm");
    REQUIRE(data.target.size() == rows);
    CHECK(data.target == -counted);
    CHECK(sparse_data(data.features)->rows_as_columns(0, rows).row(8).transpose() == counted);

    const auto place = [](const std::string& text) { return fmt::format("line {}", line_ends(text) + 1); };
    const std::string in_table = place(table);
    table += "plain,oops,1" + end + table;
    check_mentions(refusal_of(read), {in_table, "oops"});
    check_mentions(refusal_of([&] { parse_libsvm(sparse + "1 2:oops" + end + sparse + "no", "data.svm"); }),
                   {place(sparse), "oops"});
  }
}

}  // namespace mirrorflow::testing
