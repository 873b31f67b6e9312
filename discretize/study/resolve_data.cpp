#include <mirrorflow/discretize/study/quoting.hpp>
#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/discretize/study/summary_rows.hpp>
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

/// Whether this number is the name of one column and the place of another.
bool names_another_column(const DataTable& table, Index number) {
  const std::vector<std::string>& names = table.names();
  const auto named = std::ranges::find(names, std::to_string(number));
  return named != names.end() && named - names.begin() != number - 1;
}

Index column_of(const Field& field, const DataTable& table) {
  if (field.is_text()) {
    const std::string& name = field.string();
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
std::vector<Index> chosen_columns(ProblemTable& problem, const DataTable& table) {
  const Index width = std::ssize(table.names());
  if (!problem.target)
    problem.target = names_another_column(table, width) ? NumberOrText(table.names().back()) : width;
  const Index target = column_of({problem.target, "problem.target"}, table);
  std::vector<Index> columns;
  for (const NumberOrText& name : problem.features) {
    const Field feature(name, KeyPath("problem.features") / columns.size());
    columns.push_back(column_of(feature, table));
    if (columns.back() == target) feature.fail("that is the target, so it cannot be a feature too");
  }
  if (problem.features.empty()) {
    for (Index j = problem.row_names.value_or(table.has_row_names()) ? 1 : 0; j < width; ++j) {
      if (j != target) columns.push_back(j);
    }
  }
  columns.push_back(target);
  return columns;
}

DenseData read_columns(ProblemTable& problem, const DataTable& table, bool labels) {
  const std::vector<Index> columns = chosen_columns(problem, table);
  const bool keep_totals = problem.keep_totals.value_or(false);
  const bool seek_index = problem.row_names != false && problem.features.empty();
  return KeyPath(problem.data ? "problem.data" : "problem").blame([&] {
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

SparseRows reshaped(const SparseRows& rows, const std::vector<NumberOrText>& features, bool intercept) {
  std::vector<std::int32_t> place(rows.cols, -1);
  SparseRows result;
  if (!features.empty()) {
    for (std::size_t k = 0; k < features.size(); ++k) {
      const Field feature(features[k], KeyPath("problem.features") / k);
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

Dataset prepared_data(DenseData data, const ProblemTable& problem) {
  Matrix& features = data.features;
  if (problem.standardize == true) {
    for (Index j = 0; j < features.rows(); ++j) {
      if (features.row(j).minCoeff() == features.row(j).maxCoeff()) {
        KeyPath("problem.standardize")
            .fail(fmt::format(
                "{} is constant, so it has no variance; leave it out of problem.features, and use "
                "intercept = true for a constant term",
                data.labels.empty() ? fmt::format("feature {}", j + 1) : data.labels[j]));
      }
    }
    features.colwise() -= Vector(features.rowwise().mean());
    features.array().colwise() /=
        Vector(features.rowwise().norm() / std::sqrt(static_cast<double>(features.cols()))).array();
  }
  if (problem.intercept == true)
    features.conservativeResizeLike(Matrix::Ones(features.rows() + 1, features.cols()));
  return {dense_data(std::move(features)), std::move(data.target)};
}

Dataset sparse_dataset(const ProblemTable& problem, FileReader::Data data) {
  const bool standardize = problem.standardize == true;
  auto features =
      sparse_data(reshaped(data.rows, problem.features, !standardize && problem.intercept == true));
  if (!standardize) return {std::move(features), std::move(data.target)};
  KeyPath("problem.standardize").blame([&] {
    check_memory(3 * static_cast<double>(features->rows() * features->cols()), "making the sparse data dense",
                 "leave it as it is");
  });
  return prepared_data({features->rows_as_columns(0, features->rows()), std::move(data.target)}, problem);
}

ProblemData synthetic_dataset(ProblemTable& problem, bool labels) {
  const KeyPath key = "problem.synthetic";
  SyntheticTable& size = problem.synthetic;
  if (!size.n || !size.d) (key / (size.n ? "d" : "n")).fail("it must be a whole number, 1 or more");
  key.blame(
      [&] { check_memory(3 * static_cast<double>(*size.n * *size.d), "this data", "use a smaller n or d"); });
  SyntheticData made = synthetic_data(*size.n, *size.d, or_default(size.seed, 0));
  if (labels) made.target = (made.target.array() > 0).cast<double>();
  return {prepared_data({std::move(made.transposed), std::move(made.target)}, problem),
          2 * made.truth.norm()};
}

}  // namespace

ProblemData resolve_data(Resolving& work, bool labels) {
  ProblemTable& problem = work.study.problem;
  const std::vector<std::string> table_keys = problem_keys({KeyUse::columns, KeyUse::delimited_text});
  work.allow_one_of("problem", {"data", "synthetic"});
  or_default(problem.intercept, false);
  or_default(problem.standardize, false);
  if (const Field synthetic = work.given("problem.synthetic")) {
    if (problem.own_data) synthetic.fail("own_data is given too; keep one of them");
    for (const auto& keys : {{"features"}, table_keys}) work.ignore("problem", keys, "on synthetic data");
    return synthetic_dataset(problem, labels);
  }
  if (problem.own_data) {
    work.ignore("problem", problem_keys({KeyUse::delimited_text}), "on data that is not a file");
    return {prepared_data(read_columns(problem, *problem.own_data, labels), problem), std::nullopt};
  }
  const KeyPath key = "problem.data";
  if (!problem.data) key.fail("name a data file, or give synthetic = { n = 100, d = 20 }");
  FileReader::Data data =
      key.blame([&] { return work.reader(key).read_data(problem, work.experiment.notes); });
  if (data.table) return {prepared_data(read_columns(problem, *data.table, labels), problem), std::nullopt};
  work.ignore("problem", table_keys, "on a LIBSVM file");
  return {sparse_dataset(problem, std::move(data)), std::nullopt};
}

}  // namespace mirrorflow
