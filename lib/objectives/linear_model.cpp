#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

namespace mirrorflow {

/// out = what add(first row, margins, sum) adds up over blocks of rows that fit the cache.
template <class Add>
void LinearModel::sum_over_rows(TileIn x, TileOut out, Add add) const {
  const Index blocks = (rows() + block_rows - 1) / block_rows;
  const auto add_up = [&](Index first_block, Index end_block, TileOut sum) {
    sum.setZero();
    for (Index first = first_block * block_rows; first < end_block * block_rows; first += block_rows) {
      Scratch margins(x.rows(), std::min(block_rows, rows() - first));
      data_.features->margins(x, first, margins);
      add(first, margins, sum);
    }
  };
  // With few paths the other threads would be idle. The parts do not depend on how many there are, and each
  // must repay a thread's time to wake and a sum of its own.
  constexpr Index most_parts = 16;
  constexpr Index least_entries = 1 << 16;
  const Index parts =
      std::min({stored_entries() / std::max(least_entries, 2 * out.size()), most_parts, blocks});
  if (parts <= 1) return add_up(0, blocks, out);
  Scratch sums(out.size(), parts);
  parallel_for(parts, [&](std::size_t number) {
    const auto part = static_cast<Index>(number);
    add_up(part * blocks / parts, (part + 1) * blocks / parts, {&sums(0, part), out.rows(), out.cols()});
  });
  out.setZero();
  for (Index part = 0; part < parts; ++part) out += TileIn(&sums(0, part), out.rows(), out.cols());
}

/// Calls use(the targets of a block of rows, in the shape of its margins).
template <class Use>
void LinearModel::with_targets(Index first, TileIn margins, Use use) const {
  if (margins.rows() == 1) return use(TileIn(&data_.target[first], 1, margins.cols()));
  Scratch targets(margins);
  for (Index k = 0; k < margins.cols(); ++k) targets.col(k).setConstant(data_.target[first + k]);
  use(targets);
}

Lanes LinearModel::value(TileIn x) const {
  Lanes total(x.rows());
  sum_over_rows(x, total, [&](Index first, TileIn margins, TileOut sum) {
    with_targets(first, margins, [&](TileIn targets) { sum += TileIn(total_loss(targets, margins)); });
  });
  return total / static_cast<double>(rows()) + ridge_ * squared_norm(x);
}

void LinearModel::gradient(TileIn x, TileOut out) const {
  sum_over_rows(x, out, [&](Index first, TileOut margins, TileOut sum) {
    with_targets(first, margins, [&](TileIn targets) { loss_slope(targets, margins); });
    data_.features->add_rows(margins, first, sum);
  });
  out = out * (1 / static_cast<double>(rows())) + 2 * ridge_ * x;
}

void LinearModel::curvature(TileIn x, TileIn direction, TileOut out) const {
  sum_over_rows(x, out, [&](Index first, TileOut margins, TileOut sum) {
    Scratch along(TileIn{margins});
    data_.features->margins(direction, first, along);
    loss_curvature(margins);
    along *= margins;
    data_.features->add_rows(along, first, sum);
  });
  out = out * (1 / static_cast<double>(rows())) + 2 * ridge_ * direction;
}

void LinearModel::times_gram(TileIn x, TileOut out) const {
  sum_over_rows(x, out, [&](Index first, TileIn margins, TileOut sum) {
    data_.features->add_rows(margins, first, sum);
  });
}

void LinearModel::batch_gradient(TileIn x, TileIn draws, TileOut out) const {
  Scratch drawn(draws);
  Scratch targets(draws);
  Scratch margins(draws);
  drawn = draws * static_cast<double>(rows());
  for (Index i = 0; i < draws.size(); ++i) targets(i) = data_.target[static_cast<Index>(drawn(i))];
  data_.features->drawn_margins(x, drawn, margins);
  loss_slope(targets, margins);
  margins *= 1 / static_cast<double>(draws.cols());
  out = 2 * ridge_ * x;
  data_.features->add_drawn_rows(margins, drawn, out);
}

}  // namespace mirrorflow
