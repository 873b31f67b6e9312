#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometries/projection.hpp>
#include <mirrorflow/lib/optimum/best_mixture.hpp>

namespace mirrorflow {
namespace {

class Hull final : public ProjectionGeometry {
 public:
  explicit Hull(const Matrix& vertices)
      : points_(vertices.transpose()), gains_(Vector::Zero(vertices.rows())) {}

  std::string name() const override { return "hull"; }

  void to_primal(TileIn y, TileOut w) const override {
    if (y.cols() != points_.rows())
      refuse("the hull's vertices have {} entries; the objective has {} variables", points_.rows(), y.cols());
    for (Index lane = 0; lane < y.rows(); ++lane)
      w.row(lane) = best_mixture(points_, gains_, y.row(lane)).point;
  }

  bool contains(const Vector& x) const override {
    return (primal_of(x) - x).norm() <= 1e-12 * points_.norm();
  }

 private:
  Matrix points_;
  Vector gains_;
};

}  // namespace

std::shared_ptr<const Geometry> hull(const Matrix& vertices) {
  if (vertices.size() == 0) refuse("a hull needs vertices");
  return std::make_shared<Hull>(vertices);
}

}  // namespace mirrorflow
