#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/lib/memory.hpp>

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

Index column_of(const Field& field, const DataTable& table) {
  if (!field.is_text()) return field.integer(1, std::ssize(table.names())) - 1;
  const std::string name = field.text();
  return field.blame([&] { return column_named(table, name); });
}

/// Data frames save their row numbers in a first column that has no name.
bool starts_with_row_numbers(const DataTable& table, const Field& data) {
  if (!table.names()[0].empty() || std::ranges::all_of(table.names(), &std::string::empty)) return false;
  const Vector first = data.blame([&] { return table.read({0}, false); }).transpose();
  const auto count = static_cast<double>(first.size());
  if (first == Vector::LinSpaced(first.size(), first[0], first[0] + count - 1)) return true;
  data.fail("its first column has no name, and may be an index; list the features in problem.features");
}

DenseData read_columns(const Section& problem, const DataTable& table, bool labels) {
  const Index width = std::ssize(table.names());
  const Index target = column_of(problem.with_default("target", width), table);
  std::vector<Index> columns;
  if (problem["features"]) {
    for (const Field& feature : problem["features"].list()) {
      columns.push_back(column_of(feature, table));
      if (columns.back() == target) feature.fail("that is the target, so it cannot be a feature too");
    }
  } else {
    for (Index j = starts_with_row_numbers(table, problem["data"]) ? 1 : 0; j < width; ++j) {
      if (j != target) columns.push_back(j);
    }
  }
  DenseData data;
  for (const Index j : columns) data.labels.push_back(column_label(table, j));
  columns.push_back(target);
  const Matrix values = problem["data"].blame([&] { return table.read(columns, labels); });
  data.features = values.topRows(values.rows() - 1);
  data.target = values.bottomRows(1).transpose();
  return data;
}

DelimitedOptions delimited_options(const Section& problem) {
  DelimitedOptions options;
  if (problem["header"]) options.header = problem["header"].boolean();
  if (problem["decimal"]) options.decimal = problem["decimal"].choice({".", ","})[0];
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
  reading.ignore(problem, {"target", "header", "decimal"}, "on a LIBSVM file");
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
  return {"data", "synthetic", "target", "features", "header", "decimal", "intercept", "standardize"};
}

ProblemData read_data(const Reading& reading, const Section& problem, bool labels) {
  problem.allow_one_of({"data", "synthetic"});
  problem.with_default("intercept", false).boolean();
  problem.with_default("standardize", false).boolean();
  if (const Section synthetic = problem["synthetic"]) {
    synthetic.allow({"n", "d", "seed"});
    reading.ignore(problem, {"target", "features", "header", "decimal"}, "on synthetic data");
    const Index rows = synthetic["n"].integer(1, 1'000'000'000);
    const Index cols = synthetic["d"].integer(1, max_dimension);
    synthetic.blame(
        [&] { check_memory(3 * static_cast<double>(rows * cols), "this data", "use a smaller n or d"); });
    SyntheticData made = synthetic_data(rows, cols, synthetic.with_default("seed", 0).integer(0));
    if (labels) made.target = (made.target.array() > 0).cast<double>();
    return {finished({std::move(made.transposed), std::move(made.target)}, problem), 2 * made.truth.norm()};
  }
  if (const auto& table = reading.experiment.supplied.data) {
    problem.set("data", "data.csv");
    problem.set("header", true);
    return {finished(read_columns(problem, *table, labels), problem), std::nullopt};
  }
  if (!problem["data"]) problem["data"].fail("name a data file, or give synthetic = { n = 100, d = 20 }");
  const std::filesystem::path path = reading.locate(problem["data"]);
  const std::string text = problem["data"].blame([&] { return reading.experiment.read_input(path); });
  if (looks_like_libsvm(text))
    return {read_sparse(reading, problem,
                        problem["data"].blame([&] { return parse_libsvm(text, path.string()); })),
            std::nullopt};
  const DelimitedOptions options = delimited_options(problem);
  const DelimitedTable table =
      problem["data"].blame([&] { return DelimitedTable(text, path.string(), options); });
  return {finished(read_columns(problem, table, labels), problem), std::nullopt};
}

}  // namespace mirrorflow
