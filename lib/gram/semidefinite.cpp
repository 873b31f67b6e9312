#include <mirrorflow/lib/gram/cones.hpp>
#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <Eigen/Cholesky>
#include <Eigen/SparseCholesky>

#include <algorithm>
#include <utility>

namespace mirrorflow::gram {
namespace {

constexpr int most_iterations = 120;
constexpr double rough = 1e-4;
/// Iterations without a better point after which rounding is taken to have won.
constexpr int patience = 4;
/// A value this many times its program's data shows that there is no optimum.
constexpr double diverged = 1e10;

/// The equations for a step of the weights. They are sparse where many small blocks form a chain.
class NormalEquations {
 public:
  explicit NormalEquations(const Cones& cones) : size_(cones.bounds.size()) {
    std::size_t filled = 0;
    for (const Cones::Block& block : cones.blocks)
      filled += block.conditions.rows.size() * block.conditions.rows.size();
    is_sparse_ = size_ > 100 && 4 * static_cast<Index>(filled) < size_ * size_;
  }

  void clear() {
    entries_.clear();
    if (!is_sparse_) dense_.setZero(size_, size_);
  }

  void add(Index row, Index column, double value) {
    if (is_sparse_) {
      entries_.emplace_back(row, column, value);
    } else {
      dense_(row, column) += value;
    }
  }

  /// Conditions that depend on one another make the matrix singular, so its diagonal grows as it must.
  bool factor() {
    if (is_sparse_) {
      const bool is_first = sparse_.size() == 0;
      sparse_.resize(size_, size_);
      for (Index row = 0; row < size_; ++row) entries_.emplace_back(row, row, 0);
      sparse_.setFromTriplets(entries_.begin(), entries_.end());
      if (is_first) sparse_factors_.analyzePattern(sparse_);
    }
    for (const double growth : {1e-15, 1e-13, 1e-11, 1e-8}) {
      if (is_sparse_) {
        sparse_factors_.setShift(1e-300, 1 + growth).factorize(sparse_);
        if (sparse_factors_.info() == Eigen::Success) return true;
      } else {
        dense_.diagonal() = dense_.diagonal().array() * (1 + growth) + 1e-300;
        dense_factors_ = Cholesky::of(dense_);
        if (dense_factors_) return true;
      }
    }
    return false;
  }

  Vector solve(const Vector& right_side) const {
    return is_sparse_ ? Vector(sparse_factors_.solve(right_side)) : dense_factors_.value().solve(right_side);
  }

 private:
  Index size_;
  bool is_sparse_ = false;
  Matrix dense_;
  std::optional<Cholesky> dense_factors_;
  std::vector<Eigen::Triplet<double>> entries_;
  Eigen::SparseMatrix<double> sparse_;
  Eigen::SimplicialLLT<Eigen::SparseMatrix<double>> sparse_factors_;
};

/// A symmetric matrix for each block, and a number for each scalar.
struct ConePoint {
  std::vector<Matrix> blocks;
  Vector scalars;

  ConePoint& add(double factor, const ConePoint& other) {
    for (std::size_t b = 0; b < blocks.size(); ++b) blocks[b] += factor * other.blocks[b];
    scalars += factor * other.scalars;
    return *this;
  }
  double dot(const ConePoint& other) const {
    double sum = scalars.dot(other.scalars);
    for (std::size_t b = 0; b < blocks.size(); ++b) sum += blocks[b].cwiseProduct(other.blocks[b]).sum();
    return sum;
  }
};

/// Each block is held in the basis in which the Gram matrix and the dual's sum of squares are one and the
/// same diagonal matrix, `centre_`. Their small eigenvalues then never have to be found from large entries.
class InteriorPoint {
 public:
  explicit InteriorPoint(const SemidefiniteProgram& program)
      : program_(program), cones_(program), equations_(cones_), weights_(Vector::Zero(cones_.bounds.size())) {
    factors_ = centre_.scalars = Vector::Ones(std::ssize(cones_.scalars));
    for (const Cones::Block& block : cones_.blocks)
      centre_.blocks.emplace_back(Matrix::Identity(block.objective.rows(), block.objective.rows()));
    bases_ = centre_.blocks;
    objective_ = centre_;
    order_ = std::max(1.0, centre_.dot(centre_));
  }

  Solution run(std::function<bool(const Solution&)> is_enough) {
    Solution best;
    double least_merit = infinity;
    double recorded_error = infinity;  // of the weights
    for (int iteration = 0, idle = 0; iteration < most_iterations && idle < patience; ++iteration) {
      stop_if_interrupted();
      change_basis();
      const Vector shortfall = cones_.bounds - values_of(centre_);
      const double value = objective_.dot(centre_);
      const double bound = cones_.bounds.dot(weights_);
      const double missed = shortfall.size() > 0 ? shortfall.cwiseAbs().maxCoeff() : 0;
      const double gap = std::max(std::abs(bound - value), centre_.dot(centre_));
      const double scale = std::max(std::abs(value), program_.least_value);
      const double error = std::max({gap / scale, missed, dual_missed_});
      const bool is_best = iteration == 0 || error < best.error;
      if (is_best) record_gram(value, error, best);
      // Where the Gram matrices have little interior, rounding spoils them while the weights still converge.
      const double dual_error = std::max(centre_.dot(centre_) / scale, dual_missed_);
      const bool gains = dual_error < 0.7 * recorded_error && recorded_error > program_.tolerance &&
                         best.error < 1e-3 &&
                         bound <= best.bound / cones_.objective_size + 2 * recorded_error * scale;
      if (iteration == 0 || gains || (is_best && (dual_error < recorded_error || error > 1e-3))) {
        recorded_error = dual_error;
        best.weights = cones_.objective_size * weights_.cwiseQuotient(cones_.row_sizes);
        best.bound = cones_.objective_size * bound;
      }
      if (error <= program_.tolerance) best.status = Solution::Status::solved;
      if (bound < -diverged * (1 + dual_missed_)) best.status = Solution::Status::infeasible;
      if (value > diverged * (1 + missed)) best.status = Solution::Status::unbounded;
      if (best.status != Solution::Status::stalled) break;
      if (is_enough && best.error < rough && std::exchange(is_enough, nullptr)(best)) break;
      // Far from an optimum the error need not fall at every step.
      const double merit = std::max({gap, missed, dual_missed_});
      idle = merit < 0.9 * least_merit || (best.error > 1e-5 && merit < 100 * least_merit) || gains
                 ? 0
                 : idle + 1;
      least_merit = std::min(least_merit, merit);
      if (!step(shortfall)) break;
    }
    return best;
  }

 private:
  struct Direction {
    ConePoint primal;
    ConePoint dual;
    Vector weights;
  };

  void change_basis() {
    conditions_.clear();
    for (std::size_t b = 0; b < bases_.size(); ++b) {
      conditions_.push_back(cones_.blocks[b].conditions.in_basis(bases_[b]));
      const Matrix half = bases_[b].transpose() * cones_.blocks[b].objective;
      objective_.blocks[b].noalias() = half * bases_[b];
    }
    for (Index s = 0; s < factors_.size(); ++s)
      objective_.scalars[s] = cones_.scalars[s].objective * factors_[s];
  }

  Vector values_of(const ConePoint& point) const {
    Vector values = Vector::Zero(weights_.size());
    for (std::size_t b = 0; b < bases_.size(); ++b) conditions_[b].add_values(point.blocks[b], values);
    for (Index s = 0; s < factors_.size(); ++s) {
      for (const auto& [row, value] : cones_.scalars[s].conditions)
        values[row] += value * factors_[s] * point.scalars[s];
    }
    return values;
  }

  ConePoint weighted_sum(const Vector& weights) const {
    ConePoint sum{{}, Vector::Zero(factors_.size())};
    for (const BlockConditions& block : conditions_) sum.blocks.push_back(block.weighted_sum(weights));
    for (Index s = 0; s < factors_.size(); ++s) {
      for (const auto& [row, value] : cones_.scalars[s].conditions)
        sum.scalars[s] += value * factors_[s] * weights[row];
    }
    return sum;
  }

  bool factor_equations() {
    equations_.clear();
    for (const BlockConditions& block : conditions_) {
      const Matrix products = block.inner_products();
      for (Index j = 0; j < products.cols(); ++j) {
        for (Index i = j; i < products.rows(); ++i)
          equations_.add(block.rows[i], block.rows[j], products(i, j));
      }
    }
    for (Index s = 0; s < factors_.size(); ++s) {
      const auto& own = cones_.scalars[s].conditions;
      for (std::size_t j = 0; j < own.size(); ++j) {
        for (std::size_t i = j; i < own.size(); ++i)
          equations_.add(own[i].first, own[j].first,
                         own[i].second * own[j].second * factors_[s] * factors_[s]);
      }
    }
    return equations_.factor();
  }

  /// The step that removes both residuals, and whose two parts add up to `target`.
  Direction direction(ConePoint target, const Vector& shortfall, const ConePoint& residual,
                      int passes) const {
    Direction found{std::move(target.add(-1, residual)), residual, Vector::Zero(weights_.size())};
    // Further passes remove what rounding left of the primal residual.
    for (int pass = 0; pass < passes; ++pass) {
      const Vector change = equations_.solve(values_of(found.primal) - shortfall);
      const ConePoint sum = weighted_sum(change);
      found.weights += change;
      found.dual.add(1, sum);
      found.primal.add(-1, sum);
    }
    return found;
  }

  /// How far the centre may move along this before it leaves the cone.
  double room_for(const ConePoint& change) const {
    double steepest = 0;
    if (factors_.size() > 0)
      steepest = std::max(0.0, -change.scalars.cwiseQuotient(centre_.scalars).minCoeff());
    for (std::size_t b = 0; b < bases_.size(); ++b) {
      const Vector roots = centre_.blocks[b].diagonal().cwiseSqrt().cwiseInverse();
      const Matrix relative = roots.asDiagonal() * change.blocks[b] * roots.asDiagonal();
      if (relative.norm() > steepest) steepest = std::max(steepest, -eigenvalues(relative)[0]);
    }
    return 1 / steepest;
  }

  ConePoint corrected_target(const Direction& predictor, double mean) const {
    ConePoint target = centre_;
    target.scalars = (mean - predictor.primal.scalars.cwiseProduct(predictor.dual.scalars).array()) /
                     centre_.scalars.array();
    for (std::size_t b = 0; b < bases_.size(); ++b) {
      const Matrix product = predictor.primal.blocks[b] * predictor.dual.blocks[b];
      const Matrix& centre = centre_.blocks[b];
      for (Index j = 0; j < product.cols(); ++j) {
        for (Index i = 0; i < product.rows(); ++i)
          target.blocks[b](i, j) =
              ((i == j ? 2 * mean : 0) - product(i, j) - product(j, i)) / (centre(i, i) + centre(j, j));
      }
    }
    return target.add(-1, centre_);
  }

  bool step(const Vector& shortfall) {
    if (!factor_equations()) return false;
    const ConePoint residual = weighted_sum(weights_).add(-1, objective_).add(-1, centre_);
    const auto moved = [&](double length, const ConePoint& change) {
      return ConePoint(centre_).add(length, change);
    };
    const Direction predictor = direction(moved(-2, centre_), shortfall, residual, 1);
    const double primal_room = std::min(1.0, room_for(predictor.primal));
    const double dual_room = std::min(1.0, room_for(predictor.dual));
    const double gap = centre_.dot(centre_);
    const double kept = moved(primal_room, predictor.primal).dot(moved(dual_room, predictor.dual)) / gap;
    const double room = std::min(primal_room, dual_room);
    const double centring = std::pow(std::clamp(kept, 0.0, 1.0), std::max(1.0, 3 * room * room));
    const Direction taken = direction(corrected_target(predictor, centring * gap / order_), shortfall,
                                      residual, gap < 1e-5 ? 2 : 1);
    const double share = 0.9 + 0.09 * room;
    const double primal_length = std::min(1.0, share * room_for(taken.primal));
    const double dual_length = std::min(1.0, share * room_for(taken.dual));
    weights_ += dual_length * taken.weights;
    dual_missed_ *= 1 - dual_length;
    return weights_.allFinite() &&
           recentre(moved(primal_length, taken.primal), moved(dual_length, taken.dual));
  }

  bool recentre(const ConePoint& primal, const ConePoint& dual) {
    factors_.array() *= (primal.scalars.array() / dual.scalars.array()).sqrt();
    centre_.scalars = primal.scalars.cwiseProduct(dual.scalars).cwiseSqrt();
    for (std::size_t b = 0; b < bases_.size(); ++b) {
      const Eigen::LLT<Matrix> factors(primal.blocks[b]);
      if (factors.info() != Eigen::Success) return false;
      const Matrix lower = factors.matrixL();
      const Matrix half = lower.transpose() * dual.blocks[b];
      const Spectrum squares = spectrum(half * lower);
      if (!(squares.values[0] > 0)) return false;
      const Vector centre = squares.values.cwiseSqrt();
      const Matrix turn = lower * squares.vectors;
      bases_[b] = Matrix(bases_[b] * turn) * centre.cwiseSqrt().cwiseInverse().asDiagonal();
      centre_.blocks[b] = centre.asDiagonal();
    }
    return centre_.scalars.allFinite();
  }

  void record_gram(double value, double error, Solution& solution) const {
    solution.value = cones_.objective_size * value;
    solution.error = error;
    GramMatrix& gram = solution.gram = {};
    gram.places.resize(program_.sizes.size());
    for (std::size_t b = 0; b < bases_.size(); ++b) {
      Matrix factor = bases_[b] * centre_.blocks[b].diagonal().cwiseSqrt().asDiagonal();
      for (Index row = 0; const Index symbol : cones_.blocks[b].symbols) {
        factor.row(row) *= program_.sizes[symbol];
        gram.places[symbol] = {std::ssize(gram.blocks), row++};
      }
      gram.blocks.emplace_back(factor * factor.transpose());
    }
    for (Index s = 0; s < factors_.size(); ++s) {
      const Index symbol = cones_.scalars[s].symbol;
      if (symbol < 0) continue;
      gram.places[symbol] = {std::ssize(gram.blocks), 0};
      gram.blocks.emplace_back(
          Matrix::Constant(1, 1, factors_[s] * centre_.scalars[s] * std::pow(program_.sizes[symbol], 2)));
    }
  }

  const SemidefiniteProgram& program_;
  Cones cones_;
  NormalEquations equations_;
  Vector weights_;
  std::vector<Matrix> bases_;
  Vector factors_;  // a scalar is its centre times this
  ConePoint centre_;
  ConePoint objective_;                      // in the bases
  std::vector<BlockConditions> conditions_;  // in the bases
  double order_ = 1;
  double dual_missed_ = 1;  // the share of the first dual residual that is left
};

}  // namespace

Solution solve(const SemidefiniteProgram& program, const std::function<bool(const Solution&)>& is_enough) {
  const FixedBlocking blocking;
  return InteriorPoint(program).run(is_enough);
}

}  // namespace mirrorflow::gram
