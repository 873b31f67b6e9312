#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/backends/native_loop.hpp>
#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/system/compiled_code.hpp>

#include <boost/container/static_vector.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {
namespace {

void call_for_loop(const LoopHost* host, long id, const double* const* arguments, double* out) {
  const Index width = host->plan->width;
  const Node& call = *host->plan->graph.values[id].node;
  boost::container::static_vector<TileIn, TileFunction::max_arguments> tiles;
  for (const Expression& argument : call.arguments)
    tiles.emplace_back(*arguments++, argument->uniform ? 1 : width, argument->columns());
  call.function->evaluate({tiles.data(), tiles.size()}, {out, width, call.columns()});
}

CompiledCode& code_of(const LoopPlan& plan) {
  Processor processor = kernels_processor();
  processor.compiler_flags.append_range(std::array{"-O2", "-ffp-contract=off", "-fno-math-errno"});
  return CompiledCode::of(loop_source(plan, processor.register_lanes), processor.compiler_flags);
}

}  // namespace

NativeLoop::NativeLoop(const LoopRule& loop, Index width)
    : width_(width),
      plan_(loop, width),
      host_{plan_.addresses.data(), call_for_loop, &plan_},
      code_(code_of(plan_)) {}

void NativeLoop::announce(double seconds) {
  code_.announce(seconds);
  if (wanted_compilation() == Compilation::always && !is_ready())
    refuse("MIRRORFLOW_COMPILE is always, but compiled code would round in another way than this build");
}

bool NativeLoop::is_ready() {
  if (steps_ != nullptr) return true;
  // On a processor that the flags describe badly, the last digits would change.
  constexpr double factor = 1 + 0x1p-30;
  auto* const multiply_add =
      reinterpret_cast<decltype(Processor::multiply_add)>(code_.symbol("multiply_add"));
  if (multiply_add == nullptr ||
      multiply_add(factor, factor, -1) != kernels_processor().multiply_add(factor, factor, -1))
    return false;
  numbers_ = reinterpret_cast<NumbersFunction*>(code_.symbol("numbers"));
  steps_ = reinterpret_cast<StepsFunction*>(code_.symbol("steps"));
  return true;
}

Index NativeLoop::block_steps() const {
  constexpr Index numbers = 2048;
  const Index of_record = width_ * plan_.record_columns / 4;
  // The first rows of a block are not fetched ahead, and groups of paths may push each other out of the
  // cache.
  if (plan_.splits_tile) return std::max<Index>(numbers / (4 * plan_.drivers + of_record / 4), 1);
  // A power of two, since normals are made in groups.
  const auto steps =
      static_cast<std::size_t>(numbers / (width_ * plan_.drivers + plan_.table_columns / 4 + of_record + 1));
  return std::max<Index>(static_cast<Index>(std::bit_floor(steps)), 1);
}

template <class Move>
void NativeLoop::Run::for_states(Move move) {
  const LoopPlan& plan = loop_.plan_;
  for (const auto& [variable, offset] : plan.states) {
    const Index columns = variable->columns();
    TileOut state(tiles_[variable->variable.tile] + variable->variable.index * loop_.width_, loop_.width_,
                  columns);
    for (Index part = 0; part < work_.cols(); ++part)
      move(state.middleRows(part, plan.width), TileOut(&work_(offset, part), plan.width, columns));
  }
}

NativeLoop::Run::Run(const NativeLoop& loop, std::vector<double*> tiles, std::span<double> shared, Index live)
    : loop_(loop),
      tiles_(std::move(tiles)),
      shared_(shared),
      work_(Matrix::Zero(loop.plan_.work_size, loop.plan_.width == 1 ? live : 1)),
      table_(loop.plan_.table_columns, loop.block_steps()),
      record_(Tile::Zero(loop.width_, loop.block_steps() * loop.plan_.record_columns)) {
  if (loop.plan_.width == 1)
    own_noise_.setZero((loop.block_steps() + steps_ahead) * loop.plan_.drivers, work_.cols());
  for_states([](const auto& state, TileOut work) { work = state; });
}

Eigen::Map<Vector, 0, Eigen::InnerStride<>> NativeLoop::Run::numbers(Index index, Index steps) {
  return {&table_(index, 0), loop_.plan_.reads_number[index] ? steps : 0,
          Eigen::InnerStride<>(table_.rows())};
}

void NativeLoop::Run::take(Index steps, TileIn noise, TileIn more_noise) {
  const double* const constants = loop_.plan_.constants.data();
  loop_.numbers_(&loop_.host_, constants, table_.data(), shared_.data(), steps);
  if (loop_.width_ == 1) std::copy_n(noise.data(), noise.cols(), own_noise_.data());
  for (Index path = 0; loop_.plan_.splits_tile && path < work_.cols(); ++path)
    own_noise_.col(path).head(noise.cols()) = noise.row(path);
  const Index group = loop_.plan_.group;
  for (Index first = 0; first < work_.cols(); first += group) {
    double* const work = work_.data() + first * work_.rows();
    loop_.steps_(&loop_.host_, constants, table_.data(), work, work,
                 loop_.plan_.width == 1 ? own_noise_.data() + first * own_noise_.rows() : noise.data(),
                 more_noise.data(), steps, std::min(group, work_.cols() - first), own_noise_.rows(),
                 record_.size() == 0 ? nullptr : record_.data() + first, loop_.width_);
  }
  recorded_steps_ = steps;
}

void NativeLoop::Run::finish() {
  for_states([](auto state, TileIn work) { state = work; });
}

}  // namespace mirrorflow
