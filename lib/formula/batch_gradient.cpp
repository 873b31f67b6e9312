#include <mirrorflow/lib/formula/batch_gradient.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

namespace mirrorflow {
namespace {

std::shared_ptr<const TileFunction> drawn_from(TileFunction::Table table, Index components) {
  const auto evaluate = [table](std::span<const TileIn> in, TileOut out) {
    copy_drawn_rows(table.entries, table.rows, in[0], out);
  };
  return std::make_shared<TileFunction>(TileFunction{.name = "a row",
                                                     .components = components,
                                                     .evaluate = evaluate,
                                                     .keeps_lanes_apart = true,
                                                     .table = table});
}

}  // namespace

decltype(TileFunction::definition) batch_gradient_definition(const LinearModel& model, Index batch) {
  // Beyond this the rows no longer fit the registers, and a call costs little beside them.
  constexpr Index largest_batch = 4;
  const DataRow first = model.data().features->row(0);
  if (batch > largest_batch || model.data().features->is_sparse()) return {};
  const auto row = drawn_from({first.values.data(), model.rows()}, model.dimension());
  const auto target = drawn_from({model.data().target.data(), model.rows()}, 0);
  const auto evaluate = [&model](std::span<const TileIn> in, TileOut out) {
    out = in[0];
    model.loss_slope(in[1], out);
  };
  const auto slope = std::make_shared<TileFunction>(
      TileFunction{.name = "the loss's slope", .evaluate = evaluate, .keeps_lanes_apart = true});

  return [=, &model](std::span<const Expression> in) {
    const Variable draws = in[1]->variable;
    Expression gradient = 2 * model.ridge() * in[0];
    for (Index k = 0; k < batch; ++k) {
      const Expression draw = Expression::input({draws.tile, draws.index + k});
      const Expression features = Expression::call(row, {draw});
      const Expression wanted = Expression::call(target, {draw});
      const Expression margin = dot(features, in[0]);
      const Expression weight =
          model.is_quadratic() ? margin - wanted : Expression::call(slope, {margin, wanted});
      gradient = gradient + features * (weight * (1 / static_cast<double>(batch)));
    }
    return gradient;
  };
}

}  // namespace mirrorflow
