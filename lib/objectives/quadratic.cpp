#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/objectives/quadratic.hpp>

namespace mirrorflow {

namespace {

Lanes quadratic_value(const Objective& objective, const Vector& b, double constant, TileIn x) {
  Scratch image(x);
  objective.curvature(x, x, image);
  return constant +
         sum_components([](auto v, auto qv, auto shift) { return v * (0.5 * qv - shift); }, x, image, b);
}

class TridiagonalQuadratic final : public Objective {
 public:
  /// `beside` has the entries next to the diagonal.
  TridiagonalQuadratic(Vector diagonal, const Vector& beside, Vector b, double constant)
      : diagonal_(std::move(diagonal)),
        above_(Vector::Zero(b.size())),
        b_(std::move(b)),
        zero_(Vector::Zero(b_.size())),
        constant_(constant) {
    above_.head(beside.size()) = beside;
  }

  Index dimension() const override { return b_.size(); }
  bool is_quadratic() const override { return true; }
  Lanes value(TileIn x) const override { return quadratic_value(*this, b_, constant_, x); }
  void gradient(TileIn x, TileOut out) const override { apply(x, b_, out); }
  void curvature(TileIn /*x*/, TileIn direction, TileOut out) const override { apply(direction, zero_, out); }

  std::optional<CurvatureBound> curvature_bound() const override {
    return CurvatureBound::of(
        hessian(zero_),
        above_.isZero(0) ? diagonal_ : tridiagonal_eigenvalues(diagonal_, above_.head(above_.size() - 1)));
  }

 private:
  /// out = Q x - b.
  [[gnu::flatten]] void apply(TileIn x, const Vector& b, TileOut out) const {
    const auto body = [in = x.data(), target = out.data(), width = x.rows(), last = x.cols() - 1,
                       diagonal = diagonal_.data(), above = above_.data(),
                       shift = b.data()]<class Group>(Group lanes) {
      using Value = typename Group::Value;
      typename Group::Values from_before{};
      typename Group::Values here;
      lanes.each([&](Index k, Index lane) { here[k] = load<Value>(in + lane); });
      for (Index j = 0; j <= last; ++j) {
        // The last entry of `above` is zero, so the last column may stand in for the one after it.
        const double* following = in + std::min(j + 1, last) * width;
        lanes.each([&, own = diagonal[j], beside = above[j], constant = shift[j]](Index k, Index lane) {
          const auto next = load<Value>(following + lane);
          store<Value>(target + lane + j * width,
                       from_before[k] + own * here[k] + (beside * next - constant));
          from_before[k] = beside * here[k];
          here[k] = next;
        });
      }
    };
    detail::over_lanes(x.rows(), body);
  }

  Vector diagonal_;
  Vector above_;
  Vector b_;
  Vector zero_;
  double constant_;
};

class Quadratic final : public Objective {
 public:
  Quadratic(Matrix q, Vector b, double constant)
      : q_(std::move(q)),
        b_(std::move(b)),
        minus_b_(-b_),
        constant_(constant),
        reduced_(q_.matrix()),
        bound_(CurvatureBound::of({}, reduced_.eigenvalues())) {}

  Index dimension() const override { return b_.size(); }
  bool is_quadratic() const override { return true; }
  bool is_dense() const override { return true; }
  Matrix hessian(const Vector& /*x*/) const override { return q_.matrix(); }

  Lanes value(TileIn x) const override { return quadratic_value(*this, b_, constant_, x); }

  void gradient(TileIn x, TileOut out) const override { q_.multiply(x, minus_b_, out); }

  void curvature(TileIn /*x*/, TileIn direction, TileOut out) const override { q_.multiply(direction, out); }

  std::optional<CurvatureBound> curvature_bound() const override {
    return CurvatureBound{bound_.largest, bound_.smallest, q_.matrix()};
  }

  std::optional<RotatedObjective> rotated() const override {
    Matrix axes = reduced_.axes();
    Vector b = axes.transpose() * b_;
    return RotatedObjective{std::move(axes),
                            std::make_shared<TridiagonalQuadratic>(reduced_.diagonal(), reduced_.beside(),
                                                                   std::move(b), constant_)};
  }

 private:
  PackedMatrix q_;
  Vector b_;
  Vector minus_b_;
  double constant_;
  Tridiagonal reduced_;
  CurvatureBound bound_;
};

}  // namespace

std::shared_ptr<const Objective> unchecked_quadratic(Matrix q, Vector b, double constant) {
  if (q.isDiagonal(0))
    return std::make_shared<TridiagonalQuadratic>(q.diagonal(), Vector(), std::move(b), constant);
  return std::make_shared<Quadratic>(std::move(q), std::move(b), constant);
}

std::shared_ptr<const Objective> quadratic(const Matrix& q, const Vector& b, double constant) {
  if (q.rows() != q.cols() || q.size() == 0) refuse("Q is {} x {}; it must be square", q.rows(), q.cols());
  if (b.size() != q.rows()) refuse("Q is {0} x {0}, so b needs {0} entries, not {1}", q.rows(), b.size());
  if (!std::isfinite(q.squaredNorm() + b.squaredNorm()))
    refuse("Q and b must be finite, with entries below 1e150");
  Index i = 0;
  Index j = 0;
  if ((q - q.transpose()).cwiseAbs().maxCoeff(&i, &j) > 1e-12 * q.cwiseAbs().maxCoeff()) {
    refuse("Q must be symmetric, but row {0}, column {1} is {2} and row {1}, column {0} is {3}", i + 1, j + 1,
           q(i, j), q(j, i));
  }
  return unchecked_quadratic((q + q.transpose()) / 2, b, constant);
}

}  // namespace mirrorflow
