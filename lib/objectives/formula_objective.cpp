#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/work.hpp>
#include <mirrorflow/lib/objectives/formula_objective.hpp>

#include <algorithm>
#include <mutex>

namespace mirrorflow {

namespace {

class FormulaObjective final : public Objective {
 public:
  FormulaObjective(const Expression& formula, Index dimension) : formula_(formula), value_({formula}) {
    const auto point = column_inputs(0, dimension);
    const auto direction = column_inputs(1, dimension);
    std::vector<Expression> slopes;
    std::vector<Expression> bends;
    for (const Expression& variable : point) {
      slopes.push_back(derivative(formula, variable));
      bends.push_back(derivative(slopes.back(), point, direction));
    }
    gradient_ = Program(slopes);
    curvature_ = Program(bends);
    work_.add(slopes);
    // abs, min, max and if have a Hessian that is constant only between their kinks.
    constant_hessian_ = !has_part(formula, is_kink) && !has_condition({&formula, 1}) &&
                        std::ranges::none_of(bends, [](const Expression& bend) {
                          return reads(bend, [](Variable v) { return v.tile == 0; });
                        });
  }

  Index dimension() const override { return gradient_.output_columns(); }
  bool is_quadratic() const override { return constant_hessian_; }
  double gradient_work(Index lanes) const override { return 40 + work_.on(lanes); }

  Lanes value(TileIn x) const override {
    Lanes result(x.rows());
    value_.run({}, {x}, result);
    return result;
  }

  Lanes value_rounding(TileIn x) const override {
    std::call_once(rounding_compiled_, [this] { rounding_ = Program({rounding_error(formula_)}); });
    Lanes result(x.rows());
    rounding_.run({}, {x}, result);
    return result;
  }

  void gradient(TileIn x, TileOut out) const override { gradient_.run({}, {x}, out); }
  void curvature(TileIn x, TileIn direction, TileOut out) const override {
    curvature_.run({}, {x, direction}, out);
  }

 private:
  Expression formula_;
  Program value_;
  // Only a verification asks for the rounding, whose formula is several times as long as the value's.
  mutable std::once_flag rounding_compiled_;
  mutable Program rounding_;
  Program gradient_;
  Program curvature_;
  FormulaWork work_;
  bool constant_hessian_ = false;
};

}  // namespace

std::shared_ptr<const Objective> formula_objective(const Expression& formula, Index dimension) {
  auto objective = std::make_shared<FormulaObjective>(formula, dimension);
  if (!objective->is_quadratic()) return objective;
  const Vector origin = Vector::Zero(dimension);
  return quadratic(objective->hessian(origin), -objective->gradient_at(origin), objective->value_at(origin));
}

}  // namespace mirrorflow
