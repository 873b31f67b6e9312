#include <mirrorflow/lib/gram/cones.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

#include <algorithm>
#include <map>

namespace mirrorflow::gram {
namespace {

double scaled_length(const Vec& v, const std::vector<double>& sizes) {
  double sum = 0;
  for (const Coefficient& entry : v.entries) sum += std::pow(entry.value * sizes[entry.symbol], 2);
  return std::sqrt(sum);
}

double largest_product(const Form& form, const std::vector<double>& sizes) {
  double largest = 0;
  for (const auto& [weight, left, right] : form.products)
    largest = std::max(largest, std::abs(weight) * scaled_length(left, sizes) * scaled_length(right, sizes));
  return largest;
}

/// The sets of symbols that products join. A symbol that no product has is in none.
std::vector<std::vector<Index>> joined_symbols(const SemidefiniteProgram& program) {
  std::vector<Index> parent(program.sizes.size(), -1);
  const auto root = [&](Index symbol) {
    if (parent[symbol] < 0) parent[symbol] = symbol;
    while (parent[symbol] != symbol) symbol = parent[symbol] = parent[parent[symbol]];
    return symbol;
  };
  const auto join = [&](const Form& form) {
    for (const Product& product : form.products) {
      const Index first = root(product.left.entries[0].symbol);
      for (const Vec* side : {&product.left, &product.right}) {
        for (const Coefficient& entry : side->entries) parent[root(entry.symbol)] = first;
      }
    }
  };
  join(program.objective);
  for (const Condition& condition : program.conditions) join(condition.form);
  std::vector<std::vector<Index>> sets(parent.size());
  for (Index symbol = 0; symbol < std::ssize(parent); ++symbol) {
    if (parent[symbol] >= 0) sets[root(symbol)].push_back(symbol);
  }
  std::erase_if(sets, [](const std::vector<Index>& set) { return set.empty(); });
  return sets;
}

struct OwnedProduct {
  Index row;  ///< -1 for the objective
  double weight;
  const Product* product;
};

/// Fills `rows` and `products`, and returns how many distinct left vectors there are.
Index place_products(const std::vector<OwnedProduct>& products, BlockConditions& conditions) {
  const auto is_before = [](const Vec* a, const Vec* b) {
    const auto key = [](const Coefficient& entry) { return std::pair(entry.symbol, entry.value); };
    return std::ranges::lexicographical_compare(a->entries, b->entries, {}, key, key);
  };
  std::map<const Vec*, Index, decltype(is_before)> lefts;
  for (const OwnedProduct& own : products) {
    if (own.row < 0) continue;
    if (conditions.rows.empty() || conditions.rows.back() != own.row) conditions.rows.push_back(own.row);
    conditions.products.push_back({std::ssize(conditions.rows) - 1,
                                   lefts.try_emplace(&own.product->left, std::ssize(lefts)).first->second});
  }
  return std::ssize(lefts);
}

void fill_block(const std::vector<OwnedProduct>& products, const std::vector<GramMatrix::Place>& places,
                const std::vector<double>& sizes, Cones::Block& block) {
  const Index size = std::ssize(block.symbols);
  BlockConditions& conditions = block.conditions;
  const Index lefts = place_products(products, conditions);
  const Index rows = std::ssize(conditions.rows);
  const Index count = std::ssize(conditions.products);
  // Multiplications for the inner products, either way.
  const bool keeps_matrices = rows * size * (rows + 4 * size) <= 6 * count * count;
  block.objective.setZero(size, size);
  conditions.left.setZero(size, keeps_matrices ? rows * size : lefts);
  conditions.right.setZero(size, keeps_matrices ? 0 : count);
  const auto add = [&](const OwnedProduct& own, Matrix& matrix, Index first) {
    for (const Coefficient& a : own.product->left.entries) {
      for (const Coefficient& b : own.product->right.entries) {
        const double half = own.weight * a.value * sizes[a.symbol] * b.value * sizes[b.symbol] / 2;
        matrix(places[a.symbol].row, first + places[b.symbol].row) += half;
        matrix(places[b.symbol].row, first + places[a.symbol].row) += half;
      }
    }
  };
  Index column = 0;
  for (const OwnedProduct& own : products) {
    if (own.row < 0) {
      add(own, block.objective, 0);
    } else if (keeps_matrices) {
      add(own, conditions.left, conditions.products[column++].owner * size);
    } else {
      for (const Coefficient& a : own.product->left.entries)
        conditions.left(places[a.symbol].row, conditions.products[column].left) = a.value * sizes[a.symbol];
      for (const Coefficient& b : own.product->right.entries)
        conditions.right(places[b.symbol].row, column) = own.weight * b.value * sizes[b.symbol];
      ++column;
    }
  }
  if (keeps_matrices) conditions.products.clear();
}

Cones::Scalar scalar_of(Index symbol, double size, const std::vector<OwnedProduct>& products) {
  Cones::Scalar scalar{symbol};
  for (const auto& [row, weight, product] : products) {
    const double value =
        weight * product->left.entries[0].value * product->right.entries[0].value * size * size;
    if (row >= 0 && (scalar.conditions.empty() || scalar.conditions.back().first != row))
      scalar.conditions.emplace_back(row, 0);
    (row < 0 ? scalar.objective : scalar.conditions.back().second) += value;
  }
  return scalar;
}

/// Matrices that stand side by side, each as one column.
Eigen::Map<const Matrix> as_columns(const Matrix& side_by_side) {
  const Index size = side_by_side.rows();
  return {side_by_side.data(), size * size, side_by_side.cols() / size};
}

}  // namespace

Cones::Cones(const SemidefiniteProgram& program)
    : bounds(std::ssize(program.conditions)), row_sizes(bounds.size()) {
  const std::vector<std::vector<Index>> sets = joined_symbols(program);
  std::vector<GramMatrix::Place> places(program.sizes.size());
  for (Index set = 0; set < std::ssize(sets); ++set) {
    for (Index row = 0; row < std::ssize(sets[set]); ++row) places[sets[set][row]] = {set, row};
  }
  std::vector<std::vector<OwnedProduct>> products(sets.size());
  const auto share_out = [&](Index row, const Form& form, double bound) {
    double size = std::max(largest_product(form, program.sizes), std::abs(bound));
    if (size == 0) size = 1;
    for (const Product& product : form.products)
      products[places[product.left.entries[0].symbol].block].push_back(
          {row, product.weight / size, &product});
    return size;
  };
  objective_size = share_out(-1, program.objective, 0);
  for (Index row = 0; row < bounds.size(); ++row) {
    const Condition& condition = program.conditions[row];
    row_sizes[row] = share_out(row, condition.form, condition.bound);
    bounds[row] = condition.bound / row_sizes[row];
    if (!condition.is_equality) scalars.push_back({.conditions = {{row, 1}}});
  }
  for (std::size_t set = 0; set < sets.size(); ++set) {
    if (sets[set].size() == 1) {
      scalars.push_back(scalar_of(sets[set][0], program.sizes[sets[set][0]], products[set]));
    } else {
      blocks.emplace_back().symbols = sets[set];
      fill_block(products[set], places, program.sizes, blocks.back());
    }
  }
}

BlockConditions BlockConditions::in_basis(const Matrix& basis) const {
  const Matrix turn = basis.transpose();
  BlockConditions turned{rows, products, turn * left, turn * right};
  if (!products.empty()) return turned;
  const Index size = basis.rows();
  for (Index first = 0; first < left.cols(); first += size)
    turned.left.middleCols(first, size).transposeInPlace();
  turned.left = turn * turned.left;
  return turned;
}

void BlockConditions::add_values(const Matrix& symmetric, Vector& values) const {
  if (products.empty()) {
    const Vector own = as_columns(left).transpose() * Vector::Map(symmetric.data(), symmetric.size());
    for (Index row = 0; row < own.size(); ++row) values[rows[row]] += own[row];
    return;
  }
  const Matrix images = symmetric * left;
  for (Index k = 0; k < right.cols(); ++k)
    values[rows[products[k].owner]] += right.col(k).dot(images.col(products[k].left));
}

Matrix BlockConditions::weighted_sum(const Vector& weights) const {
  Matrix sum(left.rows(), left.rows());
  if (products.empty()) {
    Vector own(rows.size());
    for (Index row = 0; row < own.size(); ++row) own[row] = weights[rows[row]];
    Vector::Map(sum.data(), sum.size()).noalias() = as_columns(left) * own;
    return sum;
  }
  Matrix halves = Matrix::Zero(left.rows(), left.cols());
  for (Index k = 0; k < right.cols(); ++k)
    halves.col(products[k].left) += weights[rows[products[k].owner]] / 2 * right.col(k);
  sum.noalias() = halves * left.transpose();
  return sum + sum.transpose();
}

Matrix BlockConditions::inner_products() const {
  if (products.empty()) return outer_square(as_columns(left).transpose());
  const Matrix lefts = outer_square(left.transpose());
  const Matrix rights = outer_square(right.transpose());
  const Matrix across = left.transpose() * right;
  const Matrix back = across.transpose();
  Matrix sums = Matrix::Zero(std::ssize(rows), std::ssize(rows));
  for (Index j = 0; j < right.cols(); ++j) {
    for (Index i = j; i < right.cols(); ++i) {
      const auto [a, b] = std::pair(products[i], products[j]);
      const double share = i != j && a.owner == b.owner ? 1 : 0.5;
      sums(a.owner, b.owner) +=
          share * (lefts(a.left, b.left) * rights(i, j) + across(a.left, j) * back(i, b.left));
    }
  }
  return sums;
}

}  // namespace mirrorflow::gram
