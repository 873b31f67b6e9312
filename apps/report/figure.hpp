#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <optional>
#include <string>
#include <vector>

namespace mirrorflow {

struct Series {
  enum class Style : std::uint8_t {
    line,    ///< in its method's colour and dash
    marked,  ///< a line through points
    faint,   ///< one path among several
    guide,   ///< thin, in its method's colour
    exact,   ///< thin and black
    outline,
    target,  ///< a single point
  };

  std::string title;  ///< empty keeps it out of the key
  Style style = Style::line;
  std::size_t colour = 0;
  std::vector<double> x{};
  std::vector<double> y{};
  std::vector<double> low{};  ///< with `high`, a band
  std::vector<double> high{};
  bool wild = false;  ///< of a method that blew up, so it does not set the axes
};

/// Values on a grid, drawn as level lines.
struct Contours {
  Matrix x;
  Matrix y;
  Matrix z;
};

struct Label {
  std::string text;
  double x;
  double y;
};

struct Panel {
  std::string title{};
  std::string x_label{};
  std::string y_label{};
  bool log_x = false;
  bool log_y = false;
  std::vector<Series> series{};
  std::optional<Contours> contours{};
  /// Left, right, bottom and top; by default they fit the lines.
  std::optional<std::array<double, 4>> view{};
  std::vector<Label> labels{};  ///< in place of axes
};

struct Figure {
  std::string name;  ///< of its files; never a user's text
  std::string caption;
  std::vector<Panel> panels;
};

}  // namespace mirrorflow
