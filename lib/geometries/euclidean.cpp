#include <mirrorflow/lib/geometries/projection.hpp>

namespace mirrorflow {

namespace {

class Euclidean final : public ProjectionGeometry {
 public:
  std::string name() const override { return "euclidean"; }
  void to_primal(TileIn y, TileOut w) const override { w = y; }
  void primal_slope(Mirrored /*y*/, TileIn direction, TileOut out) const override { out = direction; }

  Lanes noise_trace(Mirrored y, const Vector& variances) const override {
    return Lanes::Constant(y.dual.rows(), variances.sum());
  }

  double optimality_residual(const Vector& /*x*/, const Vector& gradient,
                             double /*smoothness*/) const override {
    return gradient.norm();
  }

  bool is_rotation_invariant() const override { return true; }
  bool is_whole_space() const override { return true; }
};

}  // namespace

std::shared_ptr<const Geometry> euclidean() { return std::make_shared<Euclidean>(); }

}  // namespace mirrorflow
