#include <mirrorflow/lib/formula/backends/loop_source.hpp>
#include <mirrorflow/lib/formula/operations.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

namespace mirrorflow {
namespace {

constexpr std::string_view loop_prelude =
    R"(typedef double Pack __attribute__((vector_size(8 * lanes), aligned(8)));
struct Host {
  const void* const* addresses;
  void (*call)(const Host*, long, const double* const*, double*);
};
typedef double (*Function)(double, double);
typedef void (*Kernel)(const double*, const double*, double*, long);
#define INLINE static inline __attribute__((always_inline))
#define EACH(value) Pack y; _Pragma("GCC unroll 8") for (int i = 0; i < lanes; ++i) y[i] = value; return y;
INLINE double root(double x) { return __builtin_sqrt(x); }
INLINE Pack root(Pack x) {
#if lanes == 4 && __has_builtin(__builtin_ia32_sqrtpd256)
  return __builtin_ia32_sqrtpd256(x);
#elif lanes == 8 && __has_builtin(__builtin_ia32_sqrtpd512_mask)
  return __builtin_ia32_sqrtpd512_mask(x, x, -1, 4);
#else
  EACH(root(x[i]))
#endif
}
INLINE double fused(double a, double b, double c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_fma(a, b, c);
#else
  return a * b + c;
#endif
}
INLINE Pack fused(Pack a, Pack b, Pack c) {
#if lanes == 2 && defined(__FMA__) && __has_builtin(__builtin_ia32_vfmaddpd)
  return __builtin_ia32_vfmaddpd(a, b, c);
#elif lanes == 4 && defined(__FMA__) && __has_builtin(__builtin_ia32_vfmaddpd256)
  return __builtin_ia32_vfmaddpd256(a, b, c);
#elif lanes == 8 && __has_builtin(__builtin_ia32_vfmaddpd512_mask)
  return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4);
#else
  EACH(fused(a[i], b[i], c[i]))
#endif
}
INLINE bool any(const double* x, long count) {
  for (long i = 0; i < count; ++i)
    if (x[i] != 0) return true;
  return false;
}
extern "C" double multiply_add(double a, double b, double c) { return fused(a, b, c); }
)";

class LoopWriter {
  using Home = LoopPlan::Home;

 public:
  LoopWriter(const LoopPlan& plan, Index register_lanes)
      : plan_(plan),
        width_(plan.width),
        // Registers run across components for one path, and else across as many paths as divide the tile.
        lanes_(width_ == 1 ? register_lanes : std::min(register_lanes, width_ & -width_)) {}

  std::string source() && {
    line("#define lanes {}\n{}", std::max<Index>(lanes_, 2), loop_prelude);
    write_numbers();
    line("extern \"C\" void steps(const Host* __restrict host, const double* __restrict c,");
    line("const double* __restrict t, double* __restrict scalars, double* __restrict vectors,");
    line("const double* __restrict noise, const double* __restrict n1, long count, long paths,");
    line("long noise_size, double* __restrict record, long record_width) {{");
    line("for (long step = 0; step < count; ++step, t += {0}, noise += {1}, n1 += {1})", plan_.table_columns,
         plan_.drivers * width_);
    open_paths();
    for (const auto& [state, vector, factor, kept] : plan_.late_scalings) {
      line("const double* const from{} = step == 0 ? {} : {};", state, address(state), address(vector));
      line("const double by{} = step == 0 ? 1 : z[{}];", state, kept);
    }
    std::map<std::pair<int, Index>, Pass> passes;
    for (std::size_t id = 0; id < plan_.items.size(); ++id) {
      const LoopPlan::Item& item = plan_.items[id];
      if (item.is_live && plan_.is_row(id)) pick_row(id);
      if (!item.is_live || item.stage == LoopPlan::before_all) continue;
      const Node& shape = node(id).op == Op::sum ? *node(id).arguments[0] : node(id);
      passes[{item.stage, plan_.is_call(id) ? 0 : shape.components}].values.push_back(id);
    }
    for (const LoopPlan::Write& write : plan_.writes) {
      if (write.variable->uniform || write.stage % LoopPlan::kinds == LoopPlan::calls) continue;
      passes[{write.stage, write.variable->components}].writes.emplace(write.value, &write);
    }
    for (const auto& [key, pass] : passes) write_pass(key.first, key.second, pass);
    for (const auto& late : plan_.late_scalings)
      line("z[{}] = *({});", late.kept_factor, address(late.factor));
    write_record();
    line("}}");
    open_paths();
    for (const auto& [state, vector, factor, kept] : plan_.late_scalings) {
      line("for (long j = 0; j < {}; ++j) ({})[j] = ({})[j] * z[{}];", node(state).components, address(state),
           address(vector), kept);
    }
    line("}}\n}}");
    return std::move(text_);
  }

 private:
  /// What one loop over the tile makes and stores.
  struct Pass {
    std::vector<std::size_t> values;
    std::multimap<std::size_t, const LoopPlan::Write*> writes;
  };
  /// One register's worth of a pass.
  struct Piece {
    std::string type;
    std::string element;  ///< its offset in a vector
    std::string lane;     ///< and in a scalar
    std::function<std::string(std::size_t sum)> total{};
    bool starts_cache_line = false;
    Index short_count = 0;  ///< if not 0, only so many of its entries lie within the vector
    std::set<std::size_t> named{};
  };

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  void open_paths() {
    line("for (long path = 0; path < {}; ++path) {{", plan_.group > 1 ? "paths" : "1");
    line("double* const z = scalars + path * {0};\ndouble* const w = vectors + path * {0};", plan_.work_size);
    line("const double* const n0 = noise + path * noise_size;");
  }

  /// The record is a tile of all paths, also where each has a work space of its own.
  void write_record() {
    for (Index column = 0; const auto& [variable, offset] : plan_.recorded) {
      line("for (long j = 0; j < {}; ++j) for (long l = 0; l < {}; ++l)", variable->columns(), width_);
      line("record[(step * {} + {} + j) * {} + path + l] = ({})[j * {} + l];", plan_.record_columns, column,
           plan_.splits_tile ? "record_width" : std::to_string(width_),
           address({Home::work, offset}, variable->components > 0), width_);
      column += variable->columns();
    }
  }

  const Node& node(std::size_t id) const { return *plan_.graph.values[id].node; }
  const char* lane_type() const { return width_ > 1 && lanes_ > 1 ? "Pack" : "double"; }

  static std::string address(Home home, bool is_vector) {
    constexpr std::array banks{"", "z", "c", "t", "shared", "n0", "n1"};
    return fmt::format("{} + {}", home.bank == Home::work && is_vector ? "w" : banks.at(home.bank),
                       home.offset);
  }
  std::string address(std::size_t id) const {
    const Home home = plan_.items[id].home;
    return home.bank == Home::row ? fmt::format("row{}", id) : address(home, node(id).components > 0);
  }
  static std::string place(const Piece& piece, const std::string& start, bool is_vector) {
    return fmt::format("*({}*)({} + {})", piece.type, start, is_vector ? piece.element : piece.lane);
  }

  /// Its name in the piece, which loads it if need be.
  std::string name(std::size_t id, Piece& piece) {
    id = plan_.unspread(id);
    if (piece.named.insert(id).second) {
      const bool is_vector = node(id).components > 0;
      if (node(id).uniform || (!is_vector && width_ == 1)) {
        line("const {0} v{1} = *({2}) - {0}();", piece.type, id, address(id));
      } else if (piece.short_count > 0 && plan_.items[id].home.bank != Home::work) {
        std::vector<std::string> entries;
        for (Index r = 0; r < piece.short_count; ++r)
          entries.push_back(fmt::format("({})[{} + {}]", address(id), piece.element, r));
        line("const Pack v{} = {{{}}};", id, fmt::join(entries, ", "));
      } else if (plan_.items[id].is_scaled_late) {
        line("const {} v{} = {} * by{};", piece.type, id, place(piece, fmt::format("from{}", id), true), id);
      } else {
        line("const {} v{} = {};", piece.type, id, place(piece, address(id), is_vector));
      }
      if (plan_.is_row(id) && piece.starts_cache_line &&
          fetching_pass_.emplace(id, pass_).first->second == pass_)
        line("__builtin_prefetch(later{} + {});", id, piece.element);
    }
    return fmt::format("v{}", id);
  }

  void define_combination(std::size_t id, Piece& piece) {
    const FusedGraph::Value& value = plan_.graph.values[id];
    const auto has = [&](Term term) { return value.arguments[term] != FusedGraph::one; };
    const auto term = [&](Term which) { return name(value.arguments[which], piece); };
    const auto scaled = [&](double sign, Term factor, Term which) {
      return fmt::format("{}{}{}", sign < 0 ? "-" : "", has(factor) ? term(factor) + " * " : "", term(which));
    };
    // A factor of 1 loses nothing, so a plain addition rounds as the interpreter's fused one does.
    const auto assign = [&](double sign, Term factor, const std::string& scaled_part,
                            const std::string& addend) {
      const char* const minus = sign < 0 ? "-" : "";
      if (!has(factor)) return line("v{} = {}{} + {};", id, minus, scaled_part, addend);
      line("v{} = fused({}{}, {}, {});", id, minus, term(factor), scaled_part, addend);
    };
    const auto [alpha_sign, beta_sign, delta_sign] = value.signs.value();
    const std::string own = fmt::format("v{}", id);
    line("{} {} = {};", piece.type, own, scaled(beta_sign, term_beta, term_b));
    if (has(term_c)) {
      assign(1, term_c, scaled(alpha_sign, term_alpha, term_a), own);
    } else {
      assign(alpha_sign, term_alpha, term(term_a), own);
    }
    if (has(term_e)) {
      assign(1, term_gamma, own, scaled(delta_sign, term_delta, term_e));
    } else if (has(term_gamma)) {
      line("{0} = {0} * {1};", own, term(term_gamma));
    }
  }

  void add_term(std::size_t sum, const std::string& with_term, const Piece& piece) {
    const std::string total = piece.total(sum);
    const std::string more = fmt::format(fmt::runtime(with_term), total);
    if (piece.short_count == 0) return line("{} = {};", total, more);
    line("{0} = Pack{{{2}}} < {3} ? {1} : {0};", total, more,
         fmt::join(std::views::iota(0, static_cast<int>(lanes_)), ", "), piece.short_count);
  }

  void define(std::size_t id, Piece& piece) {
    const FusedGraph::Value& value = plan_.graph.values[id];
    const Op op = value.node->op;
    if (value.signs) {
      define_combination(id, piece);
    } else {
      const std::string a = name(value.arguments.front(), piece);
      const std::string b = name(value.arguments.back(), piece);
      if (op == Op::sum)
        return add_term(id, value.arguments.size() == 1 ? a + " + {}" : "fused(" + a + ", " + b + ", {})",
                        piece);
      std::string code = a;
      if (op != Op::spread) {
        code = operation(op).code.empty()
                   ? fmt::format("((Function)host->addresses[{}])({}, {})", plan_.items[id].address, a, b)
                   : fmt::format(fmt::runtime(operation(op).code), a, b, piece.type);
      }
      line("const {} v{} = {};", piece.type, id, code);
    }
    piece.named.insert(id);
  }

  void write_numbers() {
    line("extern \"C\" void numbers(const Host* __restrict host, const double* __restrict c,");
    line("double* __restrict t, double* __restrict shared, long count) {{");
    line("for (long step = 0; step < count; ++step, t += {}) {{", plan_.table_columns);
    Piece piece{"double", "0", "0"};
    for (std::size_t id = 0; id < plan_.items.size(); ++id) {
      const Home home = plan_.items[id].home;
      if (!plan_.items[id].is_live || !node(id).uniform) continue;
      if (node(id).op == Op::variable && node(id).variable.index >= plan_.step_numbers) {
        line("const double v{} = shared[{}];", id, node(id).variable.index);
        piece.named.insert(id);
      } else if (!node(id).arguments.empty()) {
        define(id, piece);
      }
      if (home.bank == Home::table && home.offset >= plan_.step_numbers)
        line("t[{}] = v{};", home.offset, id);
    }
    for (const LoopPlan::Write& write : plan_.writes) {
      if (write.variable->uniform) line("shared[{}] = {};", write.home.offset, name(write.value, piece));
    }
    line("}}\n}}");
  }

  void pick_row(std::size_t id) {
    const auto row = [&, &item = plan_.items[id]](Index ahead) {
      return fmt::format("(const double*)host->addresses[{}] + (long)(({})[{}] * c[{}]) * {}", item.address,
                         address(plan_.graph.values[id].arguments[0]), ahead * plan_.drivers, item.rows,
                         node(id).columns());
    };
    line("const double* __restrict row{} = {};", id, row(0));
    // A drawn row is seldom in the cache. The first pass that reads this one fetches the rest of that.
    constexpr Index numbers_under_way = 400;
    const Index ahead =
        std::clamp<Index>(numbers_under_way / (node(id).columns() * plan_.group), 1, steps_ahead);
    line("const double* later{} = {};", id, row(ahead));
    line("__builtin_prefetch(later{} + {});", id, node(id).columns() - 1);
  }

  void write_call(std::size_t id) {
    const FusedGraph& graph = plan_.graph;
    std::vector<std::string> arguments;
    for (const std::size_t argument : graph.values[id].arguments) arguments.push_back(address(argument));
    std::vector<std::string> conditions{arguments.empty() ? "step == 0" : "true"};
    for (std::size_t branch = graph.values[id].branch.value_or(0); branch != 0 && !arguments.empty();
         branch = graph.branches[branch].parent) {
      const std::size_t condition = graph.branches[branch].condition;
      conditions.push_back(fmt::format("any({}, {})", address(condition),
                                       node(condition).uniform ? 1 : node(condition).columns() * width_));
    }
    line("if ({}) {{", fmt::join(conditions, " && "));
    if (node(id).op == Op::call) {
      line("const double* const in[{}] = {{{}}};", arguments.size() + 1, fmt::join(arguments, ", "));
      line("host->call(host, {}, in, {});", id, address(id));
    } else {
      line("((Kernel)host->addresses[{}])({}, {}, {}, {});", plan_.items[id].address, arguments.front(),
           arguments.back(), address(id), node(id).columns() * width_);
    }
    line("}}");
  }

  /// A state's old value is loaded before the new one takes its place, in case the piece still needs it.
  void write_state(const LoopPlan::Write& write, Piece& piece) {
    const std::string value = name(write.value, piece);
    const auto old = plan_.variables.find(&*write.variable);
    if (old != plan_.variables.end() && plan_.items[old->second].is_live) name(old->second, piece);
    const bool is_vector = write.variable->components > 0;
    line("{} = {};", place(piece, address(write.home, is_vector), is_vector), value);
  }

  void write_piece(const Pass& pass, Piece piece) {
    line("{{");
    for (const std::size_t id : pass.values) {
      define(id, piece);
      if (node(id).op == Op::sum) continue;
      bool is_stored = plan_.items[id].home.bank == Home::none;
      for (auto [write, end] = pass.writes.equal_range(id); write != end; ++write) {
        write_state(*write->second, piece);
        is_stored = is_stored || write->second->home.offset == plan_.items[id].home.offset;
      }
      if (!is_stored) line("{} = v{};", place(piece, address(id), node(id).components > 0), id);
    }
    for (const auto& [value, write] : pass.writes) {
      if (!std::ranges::binary_search(pass.values, value)) write_state(*write, piece);
    }
    line("}}");
  }

  /// Adds up `count` partial sums in the interpreter's order. What `part` names is left with the result.
  void fold(Index count, const std::function<std::string(Index)>& part, Index down_to = 1) {
    for (Index half = partial_sums / 2; half >= down_to; count = std::min(count, half), half /= 2) {
      for (Index r = 0; r + half < count; r += down_to) line("{0} = {0} + {1};", part(r), part(r + half));
    }
  }

  void across_paths(const Pass& pass, Index components, const std::vector<std::size_t>& sums) {
    const std::string over_lanes = fmt::format("for (long l = 0; l < {}; l += {})", width_, lanes_);
    if (components == 0) {
      line("{}", over_lanes);
      return write_piece(pass, {lane_type(), "l", "l"});
    }
    if (components <= partial_sums && !sums.empty()) {
      // Each part of a sum has one term, so all stay in registers.
      const auto part = [](std::size_t sum, Index j) { return fmt::format("p{}_{}", sum, j); };
      line("{} {{", over_lanes);
      for (Index j = 0; j < components; ++j) {
        for (const std::size_t sum : sums) line("{} {}{{}};", lane_type(), part(sum, j));
        write_piece(pass, {lane_type(), fmt::format("{} + l", j * width_), "l",
                           [&](std::size_t sum) { return part(sum, j); }});
      }
      for (const std::size_t sum : sums) {
        fold(components, [&](Index j) { return part(sum, j); });
        line("*({}*)({} + l) = {};", lane_type(), address(sum), part(sum, 0));
      }
      return line("}}");
    }
    const Index parts = std::min(components, partial_sums);
    const auto partial = [&](std::size_t sum, const std::string& number) {
      return fmt::format("*({}*)(w + {} + {} * {} + l)", lane_type(), plan_.items[sum].partial, number,
                         width_);
    };
    for (const std::size_t sum : sums)
      line("for (long j = 0; j < {}; ++j) {} {} = {}();", parts, over_lanes, partial(sum, "j"), lane_type());
    line("for (long j = 0; j < {}; ++j)\n#pragma GCC unroll 2\n{}", components, over_lanes);
    write_piece(pass, {lane_type(), fmt::format("j * {} + l", width_), "l", [&](std::size_t sum) {
                         return partial(sum, fmt::format("(j & {})", partial_sums - 1));
                       }});
    for (const std::size_t sum : sums) {
      line("{} {{", over_lanes);
      for (Index r = 0; r < parts; ++r) line("{} p{} = {};", lane_type(), r, partial(sum, std::to_string(r)));
      fold(parts, [](Index r) { return fmt::format("p{}", r); });
      line("*({}*)({} + l) = p0;\n}}", lane_type(), address(sum));
    }
  }

  void across_components(const Pass& pass, Index components, const std::vector<std::size_t>& sums) {
    const auto whole = [&](std::size_t sum, Index r) { return fmt::format("p{}_{}", sum, r / lanes_); };
    const auto single = [&](std::size_t sum, Index r) {
      return fmt::format("{}[{}]", whole(sum, r), r % lanes_);
    };
    const auto pieces = [&](const std::string& first, Index count) {
      for (Index r = 0; r < count; r += lanes_) {
        write_piece(pass, {"Pack", fmt::format("{} + {}", first, r), "0",
                           [&](std::size_t sum) { return whole(sum, r); }, r % 8 == 0,
                           r + lanes_ <= count ? 0 : count - r});
      }
    };
    for (const std::size_t sum : sums) {
      for (Index r = 0; r < partial_sums; r += lanes_) line("Pack {}{{}};", whole(sum, r));
    }
    const Index rounded = components / partial_sums * partial_sums;
    if (rounded > 0) {
      line("for (long j = 0; j < {}; j += {}) {{", rounded, partial_sums);
      pieces("j", partial_sums);
      line("}}");
    }
    pieces(std::to_string(rounded), components - rounded);
    for (const std::size_t sum : sums) {
      if (rounded > 0) fold(partial_sums, [&](Index r) { return whole(sum, r); }, lanes_);
      const Index parts = rounded > 0 ? lanes_ : components;
      for (Index r = 0; r < parts; ++r) line("double q{}_{} = {};", sum, r, single(sum, r));
      fold(parts, [&](Index r) { return fmt::format("q{}_{}", sum, r); });
      line("*({}) = q{}_0;", address(sum), sum);
    }
  }

  void write_pass(int stage, Index components, const Pass& pass) {
    ++pass_;
    if (stage % LoopPlan::kinds == LoopPlan::calls) {
      for (const std::size_t id : pass.values) write_call(id);
      return;
    }
    std::vector<std::size_t> sums;
    std::ranges::copy_if(pass.values, std::back_inserter(sums),
                         [&](auto id) { return node(id).op == Op::sum; });
    if (width_ > 1) return across_paths(pass, components, sums);
    if (components > 0) return across_components(pass, components, sums);
    write_piece(pass, {"double", "0", "0"});
  }

  const LoopPlan& plan_;
  Index width_;
  Index lanes_;
  int pass_ = 0;
  std::map<std::size_t, int> fetching_pass_;  // of each row
  std::string text_;
};

}  // namespace

std::string loop_source(const LoopPlan& plan, Index register_lanes) {
  return LoopWriter(plan, register_lanes).source();
}

}  // namespace mirrorflow
