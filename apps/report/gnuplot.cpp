#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/report/axes.hpp>
#include <mirrorflow/apps/report/gnuplot.hpp>
#include <mirrorflow/lib/error.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace mirrorflow {

namespace {

/// Okabe and Ito's colours, which the colour-blind can tell apart. Dashes repeat the distinction in grey
/// print.
constexpr std::array colours{"#000000", "#0072B2", "#D55E00", "#009E73",
                             "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F"};
constexpr std::array dashes{"solid", "solid", "(10,5)", "(3,3)", "(12,4,3,4)", "(6,6)", "(16,4)"};
constexpr std::array marks{7, 5, 9, 13, 11, 6, 4, 8};

/// Nothing expands between single quotes. Backticks go all the same, so that no slip in quoting can run one.
std::string literal(std::string_view text) {
  std::string result = "'";
  for (const char c : text.substr(0, 120)) {
    if (c == '\'' || c == '`') {
      result += c == '`' ? "‘" : "’";
    } else {
      result += (c >= 0 && c < ' ') ? ' ' : c;
    }
  }
  return result + "'";
}

std::string style_of(const Series& series) {
  const char* colour = colours[series.colour % colours.size()];
  const char* dash = dashes[series.colour % dashes.size()];
  switch (series.x.size() == 1 && series.style == Series::Style::line ? Series::Style::marked
                                                                      : series.style) {
    case Series::Style::line:
      return fmt::format("lines lw 2 lc rgb '{}' dt {}", colour, dash);
    case Series::Style::marked:
      return fmt::format("linespoints lw 2 pt {} ps 0.6 lc rgb '{}' dt {}",
                         marks[series.colour % marks.size()], colour, dash);
    case Series::Style::faint:
      return fmt::format("lines lw 0.7 lc rgb '#A0{}'", colour + 1);
    case Series::Style::guide:
      return fmt::format("lines lw 1 lc rgb '{}'", colour);
    case Series::Style::exact:
      return "lines lw 1 lc rgb '#555555' dt (14,4,2,4)";
    case Series::Style::outline:
      return "lines lw 1.2 lc rgb '#555555'";
    default:
      return "points pt 3 ps 1.4 lw 2 lc rgb '#000000'";
  }
}

void append_axis(std::string& script, char axis, const std::string& label, bool logarithmic, Range range) {
  script += fmt::format("set {0}label {1} noenhanced\nset {0}range [{2:.12e}:{3:.12e}]\n", axis,
                        literal(label), range.low, range.high);
  if (logarithmic)
    script +=
        fmt::format("set logscale {0}\nset {0}tics ({1})\n", axis, fmt::join(logarithmic_tics(range), ", "));
}

void append_contours(std::string& script, const Contours& contours) {
  std::vector<double> sorted;
  std::ranges::copy_if(contours.z.reshaped(), std::back_inserter(sorted),
                       [](double z) { return std::isfinite(z); });
  std::ranges::sort(sorted);
  std::vector<double> levels;
  for (int k = 1; k < 10; ++k) levels.push_back(sorted[sorted.size() * k * k / 100]);
  script += "$grid << END\n";
  for (Index i = 0; i < contours.z.rows(); ++i) {
    for (Index j = 0; j < contours.z.cols(); ++j)
      script += fmt::format("{:.9g} {:.9g} {:.9g}\n", contours.x(i, j), contours.y(i, j),
                            std::isfinite(contours.z(i, j)) ? contours.z(i, j) : sorted.back());
    script += "\n";
  }
  script += fmt::format(
      "END\nset contour base\nunset surface\nset cntrparam levels discrete {:.9e}\nset table $levels\nsplot "
      "$grid\nunset table\n",
      fmt::join(levels, ", "));
}

/// The part of the page that a panel has.
struct Cell {
  double left;
  double bottom;
  double width;
  double height;
};

/// The key goes under the axis label, in as many columns as its longest title allows.
void append_frame(std::string& script, const Panel& panel, const Cell& cell) {
  std::size_t titles = 0;
  std::size_t longest = 0;
  for (const Series& series : panel.series) {
    titles += series.title.empty() ? 0 : 1;
    longest = std::max(longest, series.title.size());
  }
  const std::size_t columns = std::clamp<std::size_t>(62 / (longest + 6), 1, 4);
  const std::size_t rows = std::clamp<std::size_t>((titles + columns - 1) / columns, 1, 10);
  script += fmt::format("set size {:e}, {:e}\nset origin {:e}, {:e}\nset bmargin {:.1f}\nset rmargin 3\n",
                        cell.width, cell.height, cell.left, cell.bottom,
                        (panel.labels.empty() ? 4.2 : 1) + static_cast<double>(rows));
  script += fmt::format(
      "set key at screen {:e}, {:e} center bottom vertical maxrows {} noenhanced Left reverse samplen 3\n",
      cell.left + 0.53 * cell.width, cell.bottom + 0.01 * cell.height, rows);
}

void append_panel(std::string& script, const Panel& panel, const Cell& cell) {
  script += "reset\nset border 3 lc rgb '#444444'\nset tics nomirror out scale 0.6\n";
  append_frame(script, panel, cell);
  std::vector<std::string> layers;
  std::vector<std::string> lines;
  if (panel.contours) {
    append_contours(script, *panel.contours);
    layers.emplace_back("$levels using 1:2 with lines lw 0.7 lc rgb '#C4C4C4' notitle");
  } else {
    script += "set grid lt 1 lw 0.5 lc rgb '#E6E6E6'\n";
  }
  const auto [x, y] = view_of(panel);
  script += fmt::format("set title {} noenhanced\n", literal(panel.title));
  append_axis(script, 'x', panel.x_label, panel.log_x, x);
  append_axis(script, 'y', panel.y_label, panel.log_y, y);
  if (!panel.labels.empty()) script += "unset border\nunset tics\nset size ratio -1\n";
  for (const Label& label : panel.labels)
    script +=
        fmt::format("set label {} at {:e}, {:e} center noenhanced\n", literal(label.text), label.x, label.y);
  for (std::size_t k = 0; k < panel.series.size(); ++k) {
    const Series& series = panel.series[k];
    script += fmt::format("$data{} << END\n", k);
    for (std::size_t i = 0; i < series.x.size(); ++i) {
      script +=
          fmt::format("{:.12g} {:.12g}", x.near(series.x[i], panel.log_x), y.near(series.y[i], panel.log_y));
      const auto clipped = [&, range = y](double edge) {
        return std::clamp(std::isfinite(edge) ? edge : series.y[i], range.low, range.high);
      };
      script += series.low.empty()
                    ? "\n"
                    : fmt::format(" {:.12g} {:.12g}\n", clipped(series.low[i]), clipped(series.high[i]));
    }
    script += "END\n";
    if (!series.low.empty() && series.x.size() > 1) {
      layers.push_back(fmt::format(
          "$data{} using 1:3:4 with filledcurves fs transparent solid 0.09 noborder lc rgb '{}' notitle", k,
          colours[series.colour % colours.size()]));
    }
    lines.push_back(fmt::format("$data{} using 1:2 with {} {}", k, style_of(series),
                                series.title.empty() ? "notitle" : "title " + literal(series.title)));
  }
  layers.insert(layers.end(), lines.begin(), lines.end());
  script += fmt::format("plot {}\n", fmt::join(layers, ", "));
}

/// A script that draws each figure into NAME.svg or NAME.pdf. Users' text stays text in it.
std::string gnuplot_script(const std::vector<Figure>& figures, const std::string& extension) {
  std::string script = "set encoding utf8\n";
  for (const Figure& figure : figures) {
    const std::size_t columns = std::min<std::size_t>(figure.panels.size(), 2);
    const std::size_t rows = (figure.panels.size() + 1) / 2;
    const std::size_t width = 560 * columns;
    const std::size_t height = (columns == 1 ? 430 : 390) * rows;
    script +=
        extension == "svg"
            ? fmt::format(
                  "set terminal svg size {},{} dynamic enhanced font 'Helvetica,13' background '#ffffff'\n",
                  width, height)
            : fmt::format("set terminal pdfcairo size {}in,{}in enhanced font 'Helvetica,12'\n",
                          static_cast<double>(width) / 112, static_cast<double>(height) / 112);
    script += fmt::format("set output '{}.{}'\n", figure.name, extension);
    if (columns > 1) script += "set multiplot\n";
    for (std::size_t k = 0; k < figure.panels.size(); ++k) {
      const std::size_t row = k / 2;
      const double share = 1 / static_cast<double>(rows);
      append_panel(script, figure.panels[k],
                   {0.5 * static_cast<double>(k % 2), 1 - share * static_cast<double>(row + 1),
                    1 / static_cast<double>(columns), share});
    }
    script += columns > 1 ? "unset multiplot\nunset output\n" : "unset output\n";
  }
  return script;
}

/// The process's number, or minus the error's.
pid_t start_gnuplot(const std::filesystem::path& folder, const std::string& extension) {
  std::array<std::string, 3> words{"gnuplot", "--default-settings", extension + ".gp"};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (extension + ".log").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t process = 0;
  const int error = posix_spawnp(&process, "gnuplot", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? process : -error;
}

}  // namespace

std::optional<std::string> draw(const std::vector<Figure>& figures, const std::filesystem::path& folder,
                                const std::vector<std::string>& extensions) {
  for (const std::string& extension : extensions)
    write_file(folder / (extension + ".gp"), gnuplot_script(figures, extension));
  std::vector<pid_t> processes;
  processes.reserve(extensions.size());
  for (const std::string& extension : extensions) processes.push_back(start_gnuplot(folder, extension));
  std::vector<int> statuses(processes.size());
  for (std::size_t k = 0; k < processes.size(); ++k) {
    while (processes[k] > 0 && waitpid(processes[k], &statuses[k], 0) < 0 && errno == EINTR) {
    }
  }
  for (std::size_t k = 0; k < processes.size(); ++k) {
    if (processes[k] < 0)
      return fmt::format(
          "the report has no figures, because gnuplot could not be started ({}); install it, with `apt "
          "install gnuplot-nox` on Debian and Ubuntu",
          std::strerror(-processes[k]));
    if (statuses[k] != 0)
      return "the report has no figures, because gnuplot failed: " +
             read_text(folder / (extensions[k] + ".log")).substr(0, 600);
  }
  return std::nullopt;
}

}  // namespace mirrorflow
