#include <mirrorflow/lib/data/factored_vectors.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

#include <Eigen/LU>

#include <array>

namespace mirrorflow {
namespace {

/// Terms of basis Z may be this many times as large as their sum, which then has lost four digits. The basis
/// is multiplied into Z before that gets worse.
constexpr double most_cancellation = 1e4;
/// Z must stay far from overflow while V decays, and from underflow while it grows.
constexpr double largest_scale = 1e30;

template <int Count>
struct FactoredStepper {
  using Square = Eigen::Matrix<double, Count, Count, Eigen::DontAlign>;
  using Column = Eigen::Matrix<double, Count, 1, Eigen::DontAlign>;

  struct Step {
    Eigen::Map<Column> query;
    Eigen::Map<Column> push;
    Eigen::Map<Square> mix;
  };
  static Step step_in(TileOut coefficients, Index k) {
    double* const first = &coefficients(0, k);
    return {Eigen::Map<Column>(first), Eigen::Map<Column>(first + Count),
            Eigen::Map<Square>(first + Index{2} * Count)};
  }

  /// The vectors may have units of their own, as a position and a sum of gradients do. So each is measured by
  /// what a push does to it: within a few steps, and over all that the basis holds.
  static bool keeps_digits(const Square& basis, const Square& inverse, const Square& mix,
                           const Column& push) {
    if (!(basis.cwiseAbs().sum() + inverse.cwiseAbs().sum() < largest_scale)) return false;
    Column sizes = push.cwiseAbs();
    for (int steps = 1; steps < Count; ++steps) sizes = sizes.cwiseMax(mix.cwiseAbs() * sizes).eval();
    sizes += (basis * push).cwiseAbs();
    return ((basis.cwiseAbs() * (inverse.cwiseAbs() * sizes)).array() <= most_cancellation * sizes.array())
        .all();
  }

  /// Turns each step's coefficients into those that act on Z. Returns the steps that must still mix it.
  static std::vector<Index> turn_to_basis(Matrix& kept, TileOut coefficients) {
    std::vector<Index> rebasing;
    Square basis = Eigen::Map<Square>(kept.data());
    for (Index k = 0; k < coefficients.cols(); ++k) {
      auto [query, push, mix] = step_in(coefficients, k);
      query = basis.transpose() * query;
      basis = mix * basis;
      const Square inverse = basis.inverse();
      if (keeps_digits(basis, inverse, mix, push)) {
        // Twice, since an inverse from cofactors may have lost more digits than the basis has.
        const Column rough = inverse * push;
        push = Count == 1 ? rough : Column(rough + inverse * (push - basis * rough));
      } else {
        mix = basis;
        basis.setIdentity();
        rebasing.push_back(k);
      }
    }
    Eigen::Map<Square>(kept.data()) = basis;
    rebasing.push_back(coefficients.cols());
    return rebasing;
  }

  /// A row's products with the vectors of Z. Several sums, so that each need not wait for the last.
  static Column products(const DataRow& row, const double* z) {
    const auto term = [&](std::size_t n) -> Column {
      return row.values[n] * Eigen::Map<const Column>(z + Index{Count} * row.columns[n]);
    };
    Column sum = Column::Zero();
    std::size_t n = 0;
    for (; n + 4 <= row.values.size(); n += 4) sum += (term(n) + term(n + 1)) + (term(n + 2) + term(n + 3));
    for (; n < row.values.size(); ++n) sum += term(n);
    return sum;
  }

  /// Meanwhile it fetches the entries of Z that the next row will want.
  static void add_row(DataRow row, const Column& change, double* z, DataRow next) {
    const auto add = [&](std::size_t n) {
      Eigen::Map<Column>(z + Index{Count} * row.columns[n]) += row.values[n] * change;
    };
    std::size_t n = 0;
#pragma GCC unroll 4
    for (; n < std::min(row.values.size(), next.values.size()); ++n) {
      __builtin_prefetch(z + Index{Count} * next.columns[n]);
      add(n);
    }
    for (; n < row.values.size(); ++n) add(n);
  }

  static void fetch(const DataRow& row) {
    const std::size_t count = std::min<std::size_t>(row.values.size(), 128);
    for (std::size_t n = 0; n < count + 7; n += 8) __builtin_prefetch(row.values.data() + n);
    for (std::size_t n = 0; n < count + 15; n += 16) __builtin_prefetch(row.columns + n);
  }

  /// Some paths take each step together, so that they share the wait for the loss's slope.
  [[gnu::flatten]] static void advance_paths(TileOut entries, const LinearModel& model, TileOut coefficients,
                                             std::span<const Index> rebasing, TileIn numbers) {
    constexpr Index rows_ahead = 4;
    const Index paths = entries.cols();
    const Index batch = numbers.cols() / coefficients.cols();
    std::vector<DataRow> drawn;
    drawn.reserve(numbers.size() + rows_ahead);
    Scratch targets(numbers);
    for (Index i = 0; i < numbers.size(); ++i) {
      drawn.push_back(model.data().features->row(static_cast<Index>(numbers(i))));
      targets(i) = model.data().target[static_cast<Index>(numbers(i))];
    }
    drawn.resize(numbers.size() + rows_ahead);
    Scratch slopes(paths, batch);
    const auto for_rows = [&](Index step, auto visit) {
      for (Index b = 0, i = 0; b < batch; ++b) {
        for (Index path = 0; path < paths; ++path, ++i)
          visit(&drawn[step * slopes.size() + i], path, slopes(i));
      }
    };
    for (Index k = 0; k < coefficients.cols(); ++k) {
      const auto [query, push, mix] = step_in(coefficients, k);
      for_rows(k, [&](const DataRow* row, Index path, double& margin) {
        fetch(row[rows_ahead]);
        margin = query.dot(products(*row, &entries(0, path)));
      });
      model.loss_slope(targets.columns(k * batch, batch), slopes);
      if (k == rebasing.front()) {
        rebasing = rebasing.subspan(1);
        const Square all = mix;
        for (double* z = entries.data(); z < entries.data() + entries.size(); z += Count)
          Eigen::Map<Column>{z} = all * Eigen::Map<Column>(z);
      }
      const Column share = push / static_cast<double>(batch);
      for_rows(k, [&](const DataRow* row, Index path, double slope) {
        add_row(*row, share * slope, &entries(0, path), paths == 1 ? row[1] : DataRow{});
      });
    }
  }

  static void advance(FactoredVectors& vectors, const LinearModel& model, TileOut coefficients, TileIn draws,
                      Index live) {
    constexpr Index cached_numbers = 32768;
    const std::vector<Index> rebasing = turn_to_basis(vectors.basis, coefficients);
    const Index size = vectors.entries.rows();
    const Index together = std::max<Index>(cached_numbers / size, 1);
    for (Index first = 0; first < live; first += together) {
      const Index paths = std::min(together, live - first);
      Scratch numbers(paths, draws.cols());
      numbers = draws.middleRows(first, paths) * static_cast<double>(model.rows());
      advance_paths({&vectors.entries(0, first), size, paths}, model, coefficients, rebasing, numbers);
    }
  }
};

}  // namespace

void FactoredVectors::advance(const LinearModel& model, TileOut coefficients, TileIn draws, Index live) {
  constexpr std::array steppers{FactoredStepper<1>::advance, FactoredStepper<2>::advance,
                                FactoredStepper<3>::advance, FactoredStepper<most>::advance};
  steppers.at(basis.rows() - 1)(*this, model, coefficients, draws, live);
}

void FactoredVectors::write(const Vector& weights, Index live, TileOut out) const {
  constexpr Index block = 256;
  const Index count = basis.rows();
  const Vector factors = basis.transpose().lazyProduct(weights);
  for (Index first = 0; first < out.cols(); first += block) {
    for (Index lane = 0; lane < live; ++lane) {
      for (Index j = first; j < std::min(first + block, out.cols()); ++j) {
        double sum = 0;
        for (Index k = 0; k < count; ++k) sum += factors[k] * entries(count * j + k, lane);
        out(lane, j) = sum;
      }
    }
  }
}

}  // namespace mirrorflow
