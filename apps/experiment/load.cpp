#include <mirrorflow/apps/data/delimited.hpp>
#include <mirrorflow/apps/data/libsvm.hpp>
#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/files.hpp>
#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

namespace mirrorflow {

namespace {

char delimiter_of(const std::string& text) {
  // A shell, or single quotes in TOML, leave \t as two characters.
  if (text == "\\t") return '\t';
  if (text.size() != 1 || std::string_view("\t !$&*,/:;=@\\^_|~").find(text[0]) == std::string_view::npos)
    KeyPath("problem.delimiter")
        .fail(
            R"(it must be one character that is not part of numbers or quotes, such as ",", ";", "\t" or " ")");
  return text[0];
}

/// Links are followed only where `..` needs it, so that a project which links to its data can move.
std::filesystem::path full_path(const std::filesystem::path& folder, const std::string& name) {
  const std::filesystem::path path = std::filesystem::canonical(folder / ".") / name;
  std::error_code missing;
  return std::filesystem::equivalent(path, path.lexically_normal(), missing)
             ? path.lexically_normal()
             : std::filesystem::weakly_canonical(path);
}

/// Reads the files of one study, and keeps their checksums.
class FolderReader final : public FileReader {
 public:
  explicit FolderReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Data read_data(const ProblemTable& problem, std::vector<std::string>& notes) override {
    const auto text = std::make_shared<const std::string>(read(*problem.data));
    const std::string path = (folder_ / *problem.data).string();
    if (!problem.delimiter && looks_like_libsvm(*text)) {
      LibsvmData data = parse_libsvm(*text, path);
      return {nullptr, std::move(data.features), std::move(data.target)};
    }
    DelimitedOptions options{.header = problem.header,
                             .row_names = problem.row_names,
                             .comments = problem.comments,
                             .skip_lines = {problem.skip_lines.begin(), problem.skip_lines.end()},
                             .keep_totals = problem.keep_totals.value_or(false),
                             .note = [&notes](std::string note) { notes.push_back(std::move(note)); }};
    if (problem.decimal) options.decimal = problem.decimal->front();
    if (problem.delimiter) options.delimiter = delimiter_of(*problem.delimiter);
    // The text is freed with the table, before the problem takes its own memory.
    return {{new DelimitedTable(*text, path, options), [text](const DataTable* table) { delete table; }}};
  }

  Matrix read_increments(const std::string& name) override {
    return read_numbers(read(name), (folder_ / name).string());
  }

  /// Gives a file that was read its full path, and says if it differs from what a saved experiment read.
  void pin(const char* key, std::optional<std::string>& name, Experiment& experiment) const {
    if (!name || !sums_.contains(*name)) return;
    const std::string& sum = sums_.at(*name);
    const auto& saved = experiment.given.origin.checksums;
    experiment.inputs.files.push_back(folder_ / *name);
    if (saved.contains(*name) && saved.at(*name) != sum) {
      experiment.notes.push_back(fmt::format(
          "{}: {} has changed since this experiment was saved, so the results need not be the saved ones",
          key, (folder_ / *name).string()));
    }
    name = full_path(folder_, *name).string();
    experiment.inputs.checksums[*name] = sum;
    experiment.inputs.fingerprint += sum;
  }

 private:
  std::string read(const std::string& name) {
    const std::filesystem::path path = folder_ / name;
    if (std::error_code error; !std::filesystem::exists(path, error))
      refuse("there is no file {} (paths are relative to the experiment file)", path.string());
    std::string text = read_text(path);
    sums_[name] = checksum(text);
    return text;
  }

  std::filesystem::path folder_;
  std::map<std::string, std::string> sums_;
};

}  // namespace

Experiment load(const Study& study, Command command) {
  FolderReader files(study.origin.folder);
  Experiment experiment = resolve(study, command, &files);
  files.pin("problem.data", experiment.resolved.problem.data, experiment);
  files.pin("run.increments", experiment.resolved.run.increments, experiment);
  std::string& fingerprint = experiment.inputs.fingerprint;
  fingerprint =
      checksum(fmt::format("{}{}{}", fingerprint, static_cast<int>(command), encode(study).spelling()));
  return experiment;
}

}  // namespace mirrorflow
