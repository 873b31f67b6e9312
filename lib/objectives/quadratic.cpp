#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/quadratic.hpp>
#include <mirrorflow/lib/product.hpp>

namespace mirrorflow {

namespace {

class DiagonalQuadratic final : public Objective {
 public:
  DiagonalQuadratic(Vector q, Vector b, double constant)
      : q_(std::move(q)), b_(std::move(b)), constant_(constant) {}

  Index dimension() const override { return b_.size(); }
  bool is_quadratic() const override { return true; }

  Lanes value(TileIn x) const override {
    return constant_ +
           sum_components([](auto v, auto q, auto b) { return v * (0.5 * q * v - b); }, x, q_, b_);
  }

  void gradient(TileIn x, TileOut out) const override {
    map_tile(out, [](auto v, auto q, auto b) { return q * v - b; }, x, q_, b_);
  }

  void curvature(TileIn /*x*/, TileIn direction, TileOut out) const override {
    map_tile(out, [](auto v, auto q) { return q * v; }, direction, q_);
  }

  std::optional<CurvatureBound> curvature_bound() const override {
    return CurvatureBound::of(q_.asDiagonal(), q_);
  }

 private:
  Vector q_;
  Vector b_;
  double constant_;
};

class Quadratic final : public Objective {
 public:
  Quadratic(Matrix q, Vector b, double constant)
      : q_(std::move(q)),
        b_(std::move(b)),
        constant_(constant),
        bound_(CurvatureBound::of({}, eigenvalues(q_))) {}

  Index dimension() const override { return b_.size(); }
  bool is_quadratic() const override { return true; }
  bool is_dense() const override { return true; }
  Matrix hessian(const Vector& /*x*/) const override { return q_; }

  Lanes value(TileIn x) const override {
    Scratch image(x);
    multiply(x, view(q_), image);
    return constant_ +
           sum_components([](auto v, auto qv, auto b) { return v * (0.5 * qv - b); }, x, image, b_);
  }

  void gradient(TileIn x, TileOut out) const override {
    map_tile(out, [](auto b) { return -b; }, b_);
    add_product(x, view(q_), out);
  }

  void curvature(TileIn /*x*/, TileIn direction, TileOut out) const override {
    multiply(direction, view(q_), out);
  }

  std::optional<CurvatureBound> curvature_bound() const override {
    return CurvatureBound{bound_.largest, bound_.smallest, q_};
  }

  std::optional<Eigenbasis> eigenbasis() const override {
    Spectrum parts = spectrum(q_);
    Vector b = parts.vectors.transpose() * b_;
    return Eigenbasis{std::move(parts.vectors),
                      std::make_shared<DiagonalQuadratic>(parts.values.cwiseMax(0), std::move(b), constant_)};
  }

 private:
  Matrix q_;
  Vector b_;
  double constant_;
  CurvatureBound bound_;
};

}  // namespace

std::shared_ptr<const Objective> unchecked_quadratic(Matrix q, Vector b, double constant) {
  if (q.isDiagonal(0)) return std::make_shared<DiagonalQuadratic>(q.diagonal(), std::move(b), constant);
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
  auto objective = unchecked_quadratic((q + q.transpose()) / 2, b, constant);
  if (const auto bound = objective->curvature_bound(); bound && bound->smallest < 0) {
    refuse("Q has the eigenvalue {:.6g}, so f is not convex; Q must be positive semidefinite",
           bound->smallest);
  }
  return objective;
}

}  // namespace mirrorflow
