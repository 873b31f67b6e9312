#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/data/totals.hpp>
#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace mirrorflow {

namespace {

/// Features with a column for each row of data, and the target.
struct DenseData {
  Matrix features;
  Vector target;
  std::vector<std::string> labels{};  ///< of the features, for messages
};

/// Adds the keys that only delimited text takes.
std::vector<std::string> text_keys_and(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"delimiter", "decimal", "comments", "skip_lines"});
  return keys;
}

/// Adds those that any table of columns takes too.
std::vector<std::string> table_keys_and(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"target", "header", "row_names", "keep_totals"});
  return text_keys_and(std::move(keys));
}

std::optional<bool> flag(const Field& field) { return field ? std::optional(field.boolean()) : std::nullopt; }

/// Whether this number is the name of one column and the place of another.
bool names_another_column(const DataTable& table, Index number) {
  const std::vector<std::string>& names = table.names();
  const auto named = std::ranges::find(names, std::to_string(number));
  return named != names.end() && named - names.begin() != number - 1;
}

Index column_of(const Field& field, const DataTable& table) {
  if (field.is_text()) {
    const std::string name = field.text();
    return field.blame([&] { return column_named(table, name); });
  }
  const Index width = std::ssize(table.names());
  const Index number = field.integer(0);
  if (names_another_column(table, number) && number <= width) {
    field.fail(fmt::format(
        "that is ambiguous, since a number counts columns from 1, and another column is called {0}; write "
        "\"{0}\" in quotes for that one{1}",
        number,
        number > 0 ? fmt::format(", or {} for column {}", shown(table.names()[number - 1]), number) : ""));
  }
  return field.integer(1, width) - 1;
}

/// The features and then the target.
std::vector<Index> chosen_columns(const Section& problem, const DataTable& table) {
  const Index width = std::ssize(table.names());
  const Index target =
      column_of(names_another_column(table, width) ? problem.with_default("target", table.names().back())
                                                   : problem.with_default("target", width),
                table);
  std::vector<Index> columns;
  if (problem["features"]) {
    for (const Field& feature : problem["features"].list()) {
      columns.push_back(column_of(feature, table));
      if (columns.back() == target) feature.fail("that is the target, so it cannot be a feature too");
    }
  } else {
    for (Index j = flag(problem["row_names"]).value_or(table.has_row_names()) ? 1 : 0; j < width; ++j) {
      if (j != target) columns.push_back(j);
    }
  }
  columns.push_back(target);
  return columns;
}

DenseData read_columns(const Section& problem, const DataTable& table, bool labels) {
  const std::vector<Index> columns = chosen_columns(problem, table);
  const bool keep_totals = flag(problem["keep_totals"]).value_or(false);
  const bool seek_index = flag(problem["row_names"]) != false && !problem["features"];
  return problem["data"].blame([&] {
    const Matrix values = table.read(columns, labels);
    if (const auto summary = keep_totals ? std::nullopt : find_summary_rows(values)) {
      refuse("its row {} is the {} of those {}; {}", summary->first + 1, summary->statistic,
             summary->first == 0 ? "below" : "above",
             totals_remedy(table.or_skip_rows(summary->first, summary->end)));
    }
    const Index first = seek_index ? count_row_numbers(table, columns, values) : 0;
    const Index count = values.rows() - 1 - first;
    DenseData data{values.middleRows(first, count), values.bottomRows(1).transpose()};
    for (Index k = 0; k < count; ++k) data.labels.push_back(column_label(table, columns[first + k]));
    return data;
  });
}

char read_delimiter(const Field& field) {
  const std::string text = field.text();
  // A shell, or single quotes in TOML, leave \t as two characters.
  if (text == "\\t") return '\t';
  if (text.size() != 1 || std::string_view("\t !$&*,/:;=@\\^_|~").find(text[0]) == std::string_view::npos)
    field.fail(
        R"(it must be one character that is not part of numbers or quotes, such as ",", ";", "\t" or " ")");
  return text[0];
}

DelimitedOptions delimited_options(const Reading& reading, const Section& problem) {
  DelimitedOptions options{
      .header = flag(problem["header"]),
      .row_names = flag(problem["row_names"]),
      .comments = flag(problem["comments"]),
      .keep_totals = flag(problem["keep_totals"]).value_or(false),
      .note = [&](std::string note) { reading.experiment.notes.push_back(std::move(note)); }};
  if (problem["decimal"]) options.decimal = problem["decimal"].choice({".", ","})[0];
  if (problem["delimiter"]) options.delimiter = read_delimiter(problem["delimiter"]);
  for (const Field& line : problem["skip_lines"] ? problem["skip_lines"].list() : std::vector<Field>{})
    options.skip_lines.insert(line.integer(1));
  return options;
}

SparseRows reshaped(const SparseRows& rows, const Field& features, bool intercept) {
  std::vector<std::int32_t> place(rows.cols, -1);
  SparseRows result;
  if (features) {
    for (const Field& feature : features.list()) {
      std::int32_t& slot = place[feature.integer(1, rows.cols) - 1];
      if (slot >= 0) feature.fail("it is listed twice");
      slot = static_cast<std::int32_t>(result.cols++);
    }
  } else {
    std::iota(place.begin(), place.end(), 0);
    result.cols = rows.cols;
  }
  const auto add = [&](Index column, double value) {
    result.columns.push_back(static_cast<std::int32_t>(column));
    result.values.push_back(value);
  };
  for (std::size_t i = 0; i + 1 < rows.starts.size(); ++i) {
    for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
      if (place[rows.columns[k]] >= 0) add(place[rows.columns[k]], rows.values[k]);
    }
    if (intercept) add(result.cols, 1);
    result.starts.push_back(std::ssize(result.columns));
  }
  result.cols += intercept ? 1 : 0;
  return result;
}

Dataset finished(DenseData data, const Section& problem) {
  Matrix& features = data.features;
  if (problem["standardize"].boolean()) {
    for (Index j = 0; j < features.rows(); ++j) {
      if (features.row(j).minCoeff() == features.row(j).maxCoeff()) {
        problem["standardize"].fail(
            fmt::format("{} is constant, so it has no variance; leave it out of problem.features, and use "
                        "intercept = true for a constant term",
                        data.labels.empty() ? fmt::format("feature {}", j + 1) : data.labels[j]));
      }
    }
    features.colwise() -= Vector(features.rowwise().mean());
    features.array().colwise() /=
        Vector(features.rowwise().norm() / std::sqrt(static_cast<double>(features.cols()))).array();
  }
  if (problem["intercept"].boolean())
    features.conservativeResizeLike(Matrix::Ones(features.rows() + 1, features.cols()));
  return {dense_data(std::move(features)), std::move(data.target)};
}

Dataset read_sparse(const Reading& reading, const Section& problem, LibsvmData data) {
  reading.ignore(problem, table_keys_and({}), "on a LIBSVM file");
  const bool standardize = problem["standardize"].boolean();
  auto features = sparse_data(
      reshaped(data.features, problem["features"], !standardize && problem["intercept"].boolean()));
  if (!standardize) return {std::move(features), std::move(data.target)};
  problem["standardize"].blame([&] {
    check_memory(3 * static_cast<double>(features->rows() * features->cols()), "making the sparse data dense",
                 "leave it as it is");
  });
  return finished({features->rows_as_columns(0, features->rows()), std::move(data.target)}, problem);
}

}  // namespace

std::vector<std::string> data_keys() {
  return table_keys_and({"data", "synthetic", "features", "intercept", "standardize"});
}

ProblemData read_data(const Reading& reading, const Section& problem, bool labels) {
  problem.allow_one_of({"data", "synthetic"});
  problem.with_default("intercept", false).boolean();
  problem.with_default("standardize", false).boolean();
  if (const Section synthetic = problem["synthetic"]) {
    synthetic.allow({"n", "d", "seed"});
    reading.ignore(problem, table_keys_and({"features"}), "on synthetic data");
    const Index rows = synthetic["n"].integer(1, 1'000'000'000);
    const Index cols = synthetic["d"].integer(1, max_dimension);
    synthetic.blame(
        [&] { check_memory(3 * static_cast<double>(rows * cols), "this data", "use a smaller n or d"); });
    SyntheticData made = synthetic_data(rows, cols, synthetic.with_default("seed", 0).integer(0));
    if (labels) made.target = (made.target.array() > 0).cast<double>();
    return {finished({std::move(made.transposed), std::move(made.target)}, problem), 2 * made.truth.norm()};
  }
  if (const auto& table = reading.experiment.supplied.data) {
    // The resolved experiment reads the copy that is saved beside it.
    reading.ignore(problem, text_keys_and({}), "on data that is not a file");
    problem.set("data", "data.csv");
    problem.set("header", true);
    if (comment_mark(table->names()[0]) > 0) problem.set("comments", false);
    return {finished(read_columns(problem, *table, labels), problem), std::nullopt};
  }
  if (!problem["data"]) problem["data"].fail("name a data file, or give synthetic = { n = 100, d = 20 }");
  const std::filesystem::path path = reading.locate(problem["data"]);
  const std::string text = problem["data"].blame([&] { return reading.experiment.read_input(path); });
  if (!problem["delimiter"] && looks_like_libsvm(text))
    return {read_sparse(reading, problem,
                        problem["data"].blame([&] { return parse_libsvm(text, path.string()); })),
            std::nullopt};
  const DelimitedOptions options = delimited_options(reading, problem);
  const DelimitedTable table =
      problem["data"].blame([&] { return DelimitedTable(text, path.string(), options); });
  return {finished(read_columns(problem, table, labels), problem), std::nullopt};
}

}  // namespace mirrorflow
