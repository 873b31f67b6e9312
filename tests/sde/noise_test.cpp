#include "../support.hpp"
#include <mirrorflow/sde/ensemble.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <any>
#include <deque>
#include <random>

namespace mirrorflow::testing {

namespace {

struct Piece {
  Piece(Index width, Index drivers) : increments(width, drivers), areas(width, drivers) {}
  Piece(TileIn w, TileIn h) : increments(w), areas(h) {}
  Stretch out() { return {increments, areas}; }
  bool operator==(const Piece& other) const {
    return (increments == other.increments).all() && (areas == other.areas).all();
  }
  Tile increments;
  Tile areas;
};

/// Chen's relation for two stretches, of which the first has this share of the time.
Piece joined(const Piece& first, const Piece& second, double share) {
  return {Tile(first.increments + second.increments),
          Tile(share * first.areas + (1 - share) * second.areas +
               ((1 - share) * first.increments - share * second.increments) / 2)};
}

Piece found(const BrownianBridge& bridge, const BaseStep& step, StepPart part) {
  Piece piece(step.increments.rows(), step.increments.cols());
  bridge.find(step, part, piece.out());
  return piece;
}

Piece beginning(const BrownianBridge& bridge, const BaseStep& step, StepPart part, double fraction) {
  Piece piece(step.increments.rows(), step.increments.cols());
  bridge.find_beginning(step, part, fraction, piece.out());
  return piece;
}

/// That the columns have mean zero, variance one and no correlation.
void check_white(const std::vector<Tile>& samples) {
  const auto moments = [](const Tile& terms) {
    return Moments::of({terms.data(), static_cast<std::size_t>(terms.size())});
  };
  for (std::size_t a = 0; a < samples.size(); ++a) {
    check_mean(moments(samples[a]), 0);
    for (std::size_t b = 0; b <= a; ++b) check_mean(moments(samples[a] * samples[b]), a == b ? 1 : 0);
  }
}

/// Keeps what `serialize` members show it, or hands that back.
struct Tape {
  std::deque<std::any> values;
  bool playing = false;

  void operator()(auto&... members) { (pass(members), ...); }

  template <class Value>
  void pass(Value& value) {
    if constexpr (requires { value.serialize(*this); }) {
      value.serialize(*this);
    } else if constexpr (requires { value.front().serialize(*this); }) {
      std::size_t size = value.size();
      pass(size);
      value.resize(size);
      for (auto& element : value) pass(element);
    } else if (playing) {
      value = std::any_cast<Value>(values.front());
      values.pop_front();
    } else {
      values.emplace_back(value);
    }
  }
};

/// dX = -sin(X) dt + (1 + cos(X)/2) dW, in each component.
class Pendulums final : public Sde {
 public:
  explicit Pendulums(Index size) : size_(size) {}
  Vector initial_state() const override { return Vector::Ones(size_); }
  NoiseStructure noise() const override { return {NoiseKind::diagonal, size_}; }
  void drift(double /*t*/, TileIn x, TileOut out) const override { out = -x.sin(); }
  void diffuse(double /*t*/, TileIn x, const Increment& increment, TileOut out) const override {
    out = (1 + x.cos() / 2) * increment.values;
  }

 private:
  Index size_;
};

/// X = W.
class Wiener final : public Sde {
 public:
  Vector initial_state() const override { return Vector::Zero(1); }
  NoiseStructure noise() const override { return {NoiseKind::additive, 1}; }
  void drift(double /*t*/, TileIn /*x*/, TileOut out) const override { out.setZero(); }
  void diffuse(double /*t*/, TileIn /*x*/, const Increment& increment, TileOut out) const override {
    out = increment.values;
  }
};

Plan plan_of(std::vector<Entry> entries, Index paths, const std::vector<double>& times) {
  const TimeGrid grid = TimeGrid::until(0, 0.25, 1.1);
  return {.entries = std::move(entries),
          .grid = grid,
          .saves = saves_at_times(grid, times),
          .paths = paths,
          .seed = 7,
          .keep_paths = paths};
}

}  // namespace

TEST_CASE("whole steps and mini-batches come straight from the seed's streams") {
  for (const bool area : {false, true}) {
    const NoiseRequest request{.seed = 4, .structure = {NoiseKind::additive, 3}, .area = area};
    NoiseSource source(request, 16, 8);
    RandomStreams streams(4, 16, 8, Purpose::increments);
    Tile expected(8, 3);
    for (int step = 0; step < 5; ++step) {
      streams.normals(expected, 0.5);
      CHECK((source.next(request, 0.25).values == expected).all());
    }
  }
  const NoiseRequest request{.seed = 4, .structure = {NoiseKind::sampled, 3}, .level = 2};
  Tile expected(8, 3);
  RandomStreams(4, 16, 8, Purpose::batch_rows, 2).uniforms(expected);
  CHECK((NoiseSource(request, 16, 8).next(request, 1).values == expected).all());
}

TEST_CASE("the parts of neighbouring steps have independent increments and areas") {
  // Of three drivers, two share their pairs of normals, and one shares with its neighbour in time.
  for (const Index driver : {0, 2}) {
    constexpr Index pairs = 64;
    BrownianPath path(1, 0, 256, 3, 2, true);
    std::vector<Tile> samples(17, Tile(256, pairs));
    for (Index pair = 0; pair < pairs; ++pair) {
      for (std::size_t part = 0; part < 8; ++part) {
        const TileIn increments = path.next(0.36);
        samples[2 * part].col(pair) = increments.col(driver) / 0.3;
        samples[2 * part + 1].col(pair) = path.areas().col(driver) * std::sqrt(12.0) / 0.3;
        samples[16].col(pair) = increments.col(1) / 0.3;
      }
    }
    check_white(samples);
  }
}

TEST_CASE("the halves of a part make up its increment and its area") {
  std::mt19937_64 random(1);
  const Tile whole = normal_tile(5, 3, 2);
  const BrownianBridge bridge(9, 0, 5);
  CHECK((found(bridge, {3, 1, whole}, {}).increments == whole).all());
  for (int level = 0; level < BrownianBridge::deepest_level; ++level) {
    const BaseStep step{static_cast<Index>(random() % max_steps), 0.7, whole};
    const std::uint64_t position = random() % (std::uint64_t{1} << level);
    const Piece both = joined(found(bridge, step, {level + 1, 2 * position}),
                              found(bridge, step, {level + 1, 2 * position + 1}), 0.5);
    const Piece part = found(bridge, step, {level, position});
    const double scale = std::exp2(level / 2.0);
    CHECK(mismatch(scale * both.increments, scale * part.increments) < 1e-14);
    CHECK(mismatch(scale * both.areas, scale * part.areas) < 1e-14);
  }
}

TEST_CASE("random access in any order gives the bytes of the walk, with or without areas, on any tile") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    INFO("seed ", seed);
    std::mt19937_64 random(seed);
    const auto width = static_cast<Index>(1 + random() % 45);
    const auto drivers = static_cast<Index>(1 + random() % 6);
    const auto level = static_cast<int>(random() % 6);
    const auto lane = static_cast<Index>(random() % width);
    const std::array lengths{0.3, 0.3, 0.3, 0.11};
    const Matrix rows = normal_tile(4, drivers, seed).matrix();
    const Matrix* given = seed % 4 == 0 ? &rows : nullptr;
    BrownianPath steps(seed, 8, width, drivers, 0);
    BrownianPath with_areas(seed, 8, width, drivers, level, true);
    BrownianPath plain(seed, 8, width, drivers, level);
    std::vector<Tile> wholes;
    std::vector<Piece> walked;
    for (const double length : lengths) {
      wholes.emplace_back(steps.next(length, given));
      for (int part = 0; part < 1 << level; ++part) {
        const TileIn increments = with_areas.next(length, given);
        walked.emplace_back(increments, with_areas.areas());
        CHECK((plain.next(length, given) == increments).all());
      }
    }
    for (int visit = 0; visit < 30; ++visit) {
      const std::size_t k = random() % walked.size();
      const std::size_t step = k >> level;
      const StepPart part{level, k % (1U << level)};
      const auto number = static_cast<Index>(step);
      CHECK(found({seed, 8, width}, {number, lengths[step], wholes[step]}, part) == walked[k]);
      CHECK(found({seed, 8 + lane, 1}, {number, lengths[step], Tile(wholes[step].row(lane))}, part) ==
            Piece(Tile(walked[k].increments.row(lane)), Tile(walked[k].areas.row(lane))));
    }
  }
}

TEST_CASE("lanes that refine differently see the paths that they would see together") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    const auto width = static_cast<Index>(1 + random() % 20);
    const Tile whole = normal_tile(width, static_cast<Index>(1 + seed % 5), seed);
    const BaseStep step{static_cast<Index>(seed), 0.4, whole};
    const BrownianBridge bridge(seed, 3, width);
    std::vector<StepPart> parts(width);
    for (StepPart& part : parts) {
      part.level = static_cast<int>(random() % (seed % 2 == 0 ? 4 : 40));
      part.position = random() % (std::uint64_t{1} << part.level);
    }
    Piece apart(width, whole.cols());
    bridge.find(step, parts, apart.out());
    for (Index lane = 0; lane < width; ++lane) {
      const Piece together = found(bridge, step, parts[lane]);
      CHECK((apart.increments.row(lane) == together.increments.row(lane)).all());
      CHECK((apart.areas.row(lane) == together.areas.row(lane)).all());
    }
  }
}

TEST_CASE("times inside a step have the law of a Brownian path, however near its start") {
  const Tile whole = normal_tile(256, 41, 5);
  const BaseStep step{2, 1, whole};
  const BrownianBridge bridge(6, 0, 256);
  for (const auto& [early, late] : {std::pair{0.3, 0.7}, {0.6, 0.6001}, {1e-9, 3e-9}}) {
    const Piece first = beginning(bridge, step, {}, early);
    const Piece second = beginning(bridge, step, {}, late);
    check_white({first.increments / std::sqrt(early), first.areas / std::sqrt(early / 12),
                 (second.increments - first.increments) / std::sqrt(late - early),
                 (whole - second.increments) / std::sqrt(1 - late)});
  }
  const Piece direct = beginning(bridge, step, {}, 0.7);
  const Piece in_two = joined(found(bridge, step, {1, 0}), beginning(bridge, step, {1, 1}, 0.4), 0.5 / 0.7);
  CHECK(mismatch(in_two.increments, direct.increments) < 1e-12);
  CHECK(mismatch(in_two.areas, direct.areas) < 1e-12);
}

TEST_CASE("a source goes on from a checkpoint at any substep") {
  for (const NoiseStructure structure :
       {NoiseStructure{}, {NoiseKind::additive, 3}, {NoiseKind::sampled, 2}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const NoiseRequest request{
          .seed = 2, .structure = structure, .level = variant / 2, .area = variant % 2 == 1};
      NoiseSource steady(request, 8, 5);
      NoiseSource interrupted = steady;
      for (int substep = 0; substep < 20; ++substep) {
        Tape tape;
        tape(interrupted);
        interrupted = {};
        tape.playing = true;
        tape(interrupted);
        const Increment expected = steady.next(request, 0.5);
        const Increment resumed = interrupted.next(request, 0.5);
        REQUIRE(resumed.values.rows() == 5);
        CHECK(Piece(resumed.values, resumed.area) == Piece(expected.values, expected.area));
      }
    }
  }
}

TEST_CASE("a method gives the same bytes alone, beside others, and whatever else is saved") {
  const auto sde = std::make_shared<Pendulums>(3);
  const std::vector<Entry> entries{{"srk", integrate(sde, stochastic_runge_kutta()), 0},
                                   {"fine srk", integrate(sde, stochastic_runge_kutta()), 3},
                                   {"euler", integrate(sde, euler_maruyama()), 0},
                                   {"fine euler", integrate(sde, euler_maruyama()), 5}};
  const std::vector<double> times{0.1, 0.11, 0.5, 0.625, 1.03, 1.1};
  for (const Index paths : {1, 21}) {
    const auto results = [&](const std::vector<Entry>& some, const std::vector<double>& saved) {
      Plan plan = plan_of(some, paths, saved);
      if (paths == 1) plan.increments = normal_tile(plan.grid.steps, 3, 1).matrix() / 2;
      return run(plan);
    };
    const Results together = results(entries, times);
    for (const Entry& entry : entries) {
      INFO(entry.name);
      const Results alone = results({entry}, times);
      const Results sparse = results({entry}, {0.11, 1.1});
      CHECK(alone[entry.name].kept == together[entry.name].kept);
      CHECK(alone[entry.name].at(1, "x2").mean == together[entry.name].at(1, "x2").mean);
      CHECK(sparse[entry.name].kept.back().col(0) == together[entry.name].kept.back().col(1));
      CHECK(sparse[entry.name].kept.back().col(1) == together[entry.name].kept.back().col(5));
    }
  }
}

TEST_CASE("methods of all levels see one path between steps") {
  std::vector<Entry> entries;
  for (const int level : {0, 1, 4, 9})
    entries.push_back(
        {std::to_string(level), integrate(std::make_shared<Wiener>(), euler_maruyama()), level});
  const Results results = run(plan_of(entries, 8, {1e-7, 0.1, 0.375, 0.77, 1.05}));
  for (const MethodResults& method : results.methods) {
    for (std::size_t path = 0; path < 8; ++path)
      CHECK(mismatch(method.kept[path], results.methods[0].kept[path]) < 1e-12);
  }
}

TEST_CASE("srk has strong order 1.5 against a much finer level") {
  constexpr Index paths = 256;
  std::vector<Entry> entries;
  for (const int level : {2, 6, 10})
    entries.push_back(
        {std::to_string(level), integrate(std::make_shared<Pendulums>(1), stochastic_runge_kutta()), level});
  const Results results = run(plan_of(entries, paths, {1.1}));
  const auto error = [&](const char* name) {
    double sum = 0;
    for (Index path = 0; path < paths; ++path)
      sum += (results[name].kept[path] - results["10"].kept[path]).norm();
    return sum / paths;
  };
  const double order = std::log2(error("2") / error("6")) / 4;
  // At these steps the order is still rising, from about 1.4. Areas of another path give 1.
  CHECK(std::abs(order - 1.5) < 0.15);
}

}  // namespace mirrorflow::testing
