#pragma once

#include <mirrorflow/lib/formula/passes/fusion.hpp>
#include <mirrorflow/lib/formula/rule.hpp>

#include <map>

namespace mirrorflow {

/// A rule that is to run for many steps in a row.
struct LoopRule {
  Rule rule;
  /// The tiles that are no state but new in each step, and how many columns each has.
  std::array<int, 2> noise_tiles{};
  Index drivers = 0;
  /// States whose values after each step go side by side into a record.
  std::vector<Expression> recorded{};
};

/// When each value of a step is computed and where it is kept, for any emitter. A step is a sequence of
/// stages. A stage is one pass over the tile, so what only it reads never leaves the registers.
struct LoopPlan {
  /// Its width is that of the tile, or 1 where each path is better off with vectors of its own.
  LoopPlan(const LoopRule& loop, Index tile_width);

  /// Stages take turns in this order.
  enum Kind : std::uint8_t { calls, scalars, vectors, kinds };
  static constexpr int before_all = -1;

  struct Home {
    enum Bank : std::uint8_t {
      none,
      work,             ///< the tile's states and what passes between stages
      constants,        ///< in the order of `constants`
      table,            ///< a column of this step's row of uniform numbers
      shared,           ///< a uniform state
      noise,            ///< of the two noise tiles, one after the other
      row = noise + 2,  ///< in the data, where a draw has picked it
    } bank = none;
    Index offset = 0;
  };
  struct Item {
    bool is_live = false;
    bool is_scaled_late = false;
    int stage = before_all;
    Home home{};
    Index address = 0;  ///< in `addresses`, of its function or data
    Index partial = 0;  ///< in the work space, where a sum keeps its parts
    Index rows = 0;     ///< in `constants`, how many a table has
  };
  struct Write {
    std::size_t value;
    Expression variable;
    Home home{};
    int stage = before_all;
  };
  /// A state whose next value is `vector` times `factor`, which the next step multiplies as it reads them.
  /// That saves a pass after each projection onto a ball.
  struct LateScaling {
    std::size_t state;
    std::size_t vector;
    std::size_t factor;
    Index kept_factor;  ///< in the work space
  };
  struct State {
    Expression variable;
    Index offset;
  };

  /// Whether generated code leaves it to the library.
  bool is_call(std::size_t id) const;
  /// Whether generated code reads it straight from the data.
  bool is_row(std::size_t id) const;
  /// What is read in its place by a loop: a scalar needs no copies there.
  std::size_t unspread(std::size_t id) const;

  Index width;
  bool splits_tile;
  /// How many such paths take each step in turn, so that while one waits for a sum the next can go on.
  Index group = 1;
  Index drivers;
  Index step_numbers;
  FusedGraph graph{{}};
  std::vector<Item> items;  ///< for each value
  std::vector<Write> writes;
  std::vector<LateScaling> late_scalings;
  std::map<const Node*, std::size_t> variables;  ///< the value of each that the graph reads
  std::vector<State> recorded;
  Index record_columns = 0;

  std::vector<State> states;       ///< those that the work space holds
  Index work_size = 0;             ///< vectors have room to end with a whole register
  Index table_columns;             ///< the step's own numbers come first
  std::vector<bool> reads_number;  ///< for each of those
  std::vector<double> constants;
  std::vector<const void*> addresses;
};

}  // namespace mirrorflow
