#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/problem.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/flow/gradient_noise.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

void check_rows(Index rows, Index variables) {
  if (rows != variables) refuse("sigma has {} rows and needs {}, one for each variable", rows, variables);
}

class DiagonalSigma final : public Sigma {
 public:
  explicit DiagonalSigma(Vector entries) : entries_(std::move(entries)), variances_(entries_.cwiseAbs2()) {}

  Index drivers() const override { return entries_.size(); }
  void check_size(Index variables) const override { check_rows(entries_.size(), variables); }
  std::optional<double> scalar() const override {
    return entries_.minCoeff() == entries_.maxCoeff() ? std::optional(entries_[0]) : std::nullopt;
  }
  Vector variances(double /*t*/, const Vector& /*x*/) const override { return variances_; }

  void add(double /*t*/, TileIn /*x*/, TileIn increments, double factor, TileOut out) const override {
    map_tile(
        out, [factor](auto sum, auto entry, auto dw) { return sum + factor * entry * dw; }, out, entries_,
        increments);
  }

  Lanes trace(double /*t*/, TileIn /*x*/, const Geometry& geometry, Mirrored y) const override {
    return geometry.noise_trace(y, variances_);
  }

 private:
  Vector entries_;
  Vector variances_;
};

class MatrixSigma final : public Sigma {
 public:
  explicit MatrixSigma(Matrix entries) : entries_(std::move(entries)) {}

  Index drivers() const override { return entries_.cols(); }
  void check_size(Index variables) const override { check_rows(entries_.rows(), variables); }

  void add(double /*t*/, TileIn /*x*/, TileIn increments, double factor, TileOut out) const override {
    Scratch scaled(increments);
    scaled = factor * increments;
    add_product(scaled, view(entries_).transposed(), out);
  }

 private:
  void column(double /*t*/, TileIn /*x*/, Index k, TileOut out) const override {
    for (Index j = 0; j < out.cols(); ++j) out.col(j).setConstant(entries_(j, k));
  }

  Matrix entries_;
};

class FormulaSigma final : public Sigma {
 public:
  FormulaSigma(const std::vector<Expression>& products, Index drivers)
      : products_(products), program_(products), drivers_(drivers), jumps_(has_condition_on_state(products)) {
    for (const Expression& product : products) {
      if (reads(product, [&](Variable v) { return v.tile == 0 && v.index >= std::ssize(products); }))
        refuse("sigma has {} rows, and reads a variable beyond them", products.size());
      on_state_ = on_state_ || reads(product, [](Variable v) { return v.tile == 0; });
      on_time_ = on_time_ || reads(product, [](Variable v) { return v.tile == Variable::uniform; });
    }
  }

  Index drivers() const override { return drivers_; }
  void check_size(Index variables) const override { check_rows(program_.output_columns(), variables); }
  bool depends_on_state() const override { return on_state_; }
  bool depends_on_time() const override { return on_time_; }
  std::vector<Expression> formulas() const override { return products_; }
  bool has_jumps() const override { return jumps_; }

  void add(double t, TileIn x, TileIn increments, double factor, TileOut out) const override {
    Scratch product(out);
    program_.run({t}, {x, increments}, product);
    out += factor * product;
  }

 private:
  std::vector<Expression> products_;
  Program program_;
  Index drivers_;
  bool jumps_;
  bool on_state_ = false;
  bool on_time_ = false;
};

class SigmaAlongAxes final : public Sigma {
 public:
  SigmaAlongAxes(std::shared_ptr<const Sigma> isotropic, std::shared_ptr<const Problem> rotated)
      : isotropic_(std::move(isotropic)), rotated_(std::move(rotated)) {}

  Index drivers() const override { return isotropic_->drivers(); }
  void check_size(Index variables) const override { check_rows(rotated_->dimension(), variables); }
  Vector variances(double t, const Vector& x) const override { return isotropic_->variances(t, x); }

  void add(double t, TileIn x, TileIn increments, double factor, TileOut out) const override {
    Scratch turned(increments);
    rotated_->to_user_basis(increments, turned);
    isotropic_->add(t, x, turned, factor, out);
  }

  Lanes trace(double t, TileIn x, const Geometry& geometry, Mirrored y) const override {
    return isotropic_->trace(t, x, geometry, y);
  }

 private:
  std::shared_ptr<const Sigma> isotropic_;
  std::shared_ptr<const Problem> rotated_;
};

}  // namespace

void GradientNoise::check(const Problem& problem) const {
  if (batch < 0) refuse("a mini-batch cannot have {} rows", batch);
  if (batch > 0 && sigma) refuse("the noise has both sigma and mini-batches; keep one of them");
  if (batch > 0 && problem.objective().finite_sum() == nullptr)
    refuse("mini-batches need an objective made of rows of data: least-squares or logistic");
  if (sigma) sigma->check_size(problem.dimension());
  if (problem.basis().size() > 0 && !allows_rotation()) refuse("a rotated problem takes only a scalar sigma");
}

void Sigma::column(double t, TileIn x, Index k, TileOut out) const {
  Scratch unit(x.rows(), drivers());
  unit.setZero();
  unit.col(k).setOnes();
  out.setZero();
  add(t, x, unit, 1, out);
}

Lanes Sigma::trace(double t, TileIn x, const Geometry& geometry, Mirrored y) const {
  Scratch direction(x);
  Scratch slope(x);
  Lanes sum = Lanes::Zero(x.rows());
  for (Index k = 0; k < drivers(); ++k) {
    column(t, x, k, direction);
    geometry.primal_slope(y, direction, slope);
    sum += dot(direction, slope);
  }
  return sum;
}

Matrix Sigma::at(double t, const Vector& x) const {
  Matrix entries(x.size(), drivers());
  for (Index k = 0; k < drivers(); ++k) column(t, as_tile(x), k, {entries.col(k).data(), 1, x.size()});
  return entries;
}

std::shared_ptr<const Sigma> diagonal_sigma(Vector entries) {
  return std::make_shared<DiagonalSigma>(std::move(entries));
}

std::shared_ptr<const Sigma> matrix_sigma(Matrix entries) {
  if (entries.cols() == 0) refuse("sigma needs at least one column");
  return std::make_shared<MatrixSigma>(std::move(entries));
}

std::shared_ptr<const Sigma> sigma_along_axes(std::shared_ptr<const Sigma> isotropic,
                                              std::shared_ptr<const Problem> rotated) {
  return std::make_shared<SigmaAlongAxes>(std::move(isotropic), std::move(rotated));
}

std::shared_ptr<const Sigma> formula_sigma(const std::vector<std::vector<Expression>>& rows, bool diagonal) {
  const Index drivers = rows.empty() ? 0 : std::ssize(rows[0]);
  if (drivers == 0 || std::ranges::any_of(rows, [&](const auto& row) { return std::ssize(row) != drivers; }))
    refuse("sigma needs rows of one length, with at least one entry");
  if (diagonal && rows.size() != 1) refuse("a diagonal sigma is given as one row, not {}", rows.size());
  const auto is_constant = [](const std::vector<Expression>& row) {
    return std::ranges::all_of(row, [](const Expression& entry) { return entry->op == Op::constant; });
  };
  if (std::ranges::all_of(rows, is_constant)) {
    const Matrix entries =
        Matrix::NullaryExpr(std::ssize(rows), drivers, [&](Index i, Index k) { return rows[i][k]->value; });
    if (entries.isZero(0)) return nullptr;
    return diagonal ? diagonal_sigma(entries.row(0)) : matrix_sigma(entries);
  }
  const std::vector<Expression> increments = column_inputs(1, drivers);
  std::vector<Expression> products(diagonal ? drivers : std::ssize(rows));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (Index k = 0; k < drivers; ++k) {
      Expression& product = products[diagonal ? k : static_cast<Index>(i)];
      product = product + rows[i][k] * increments[k];
    }
  }
  return std::make_shared<FormulaSigma>(products, drivers);
}

}  // namespace mirrorflow
