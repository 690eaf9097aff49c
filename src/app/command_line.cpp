#include "app/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "app/commands.hpp"
#include "app/compare.hpp"
#include "app/version.hpp"
#include "core/errors.hpp"
#include "deck/schema.hpp"
#include "io/text.hpp"
#include "metrics/table.hpp"

namespace driftback {
namespace {

/// Slurm's [D-]H:MM:SS. Its shorter forms mean minutes to some and hours to others, so they are refused.
double walltime_seconds(const std::string& text) {
    const std::size_t dash = text.find('-');
    std::istringstream stream(dash == std::string::npos ? "0-" + text : text);
    std::array<int, 4> parts{};  // days, hours, minutes, seconds
    std::string marks(3, ' ');
    stream >> parts[0] >> marks[0] >> parts[1] >> marks[1] >> parts[2] >> marks[2] >> parts[3];
    const double seconds = ((parts[0] * 24.0 + parts[1]) * 60 + parts[2]) * 60 + parts[3];
    if (!stream || !stream.eof() || marks != "-::" || std::ranges::min(parts) < 0 ||
        std::max(parts[2], parts[3]) > 59 || seconds == 0) {
        throw InputError("--max-walltime must be H:MM:SS or D-H:MM:SS and above zero, not " + quote(text));
    }
    return seconds;
}

Count whole_number(const char* option, double value, double most) {
    if (value >= 1 && value <= most && value == std::floor(value)) return static_cast<Count>(value);
    throw InputError(std::string(option) + " must be a whole number from 1 to " +
                     std::to_string(std::llround(most)));
}

void add_deck(CLI::App& command, DeckArguments& deck) {
    command.add_option("DECK", deck.path, "A TOML file; `driftback keys` lists its keys")->required();
    command.add_option("OVERRIDES", deck.overrides,
                       "Each is key=value, such as reverse.steps=50; `key=` removes a key");
}

CLI::App& add_compare(CLI::App& app, CompareArguments& arguments, double& points) {
    CLI::App& command = *app.add_subcommand("compare",
                                            "Tell whether two files of points differ, and by how much; or a "
                                            "file and a deck's data, or two stages");
    command
        .add_option("A", arguments.paths[0], "CSV, TSV, .npy, a snapshot or a checkpoint; it is p in KL(p|q)")
        ->required();
    command.add_option("B", arguments.paths[1], "Likewise; or a deck (.toml), whose [data] is the law")
        ->required();
    command.add_option("--columns", arguments.columns, "a,b (default: every column of numbers)")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--weights", arguments.weights, "A column with each row's weight");
    command
        .add_option("--metrics", arguments.metrics,
                    "A list, such as w2,energy (default: all that apply, but w1)")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->transform(CLI::IsMember(metric_names(), CLI::ignore_case));
    CLI::Option* sampled = command.add_option(
        "--points", points,
        "For W2 and W1, use samples of this size, with an error and a floor, instead of every row");
    command.add_flag("--exact", arguments.exact, "Solve between every row, however long it takes")
        ->excludes(sampled);
    command.add_flag("--standardize", arguments.standardize, "Measure in standard deviations of A's columns");
    command.add_flag("--decimal-comma", arguments.decimal_comma,
                     "Read 1,234 as 1.234 where a file leaves it in doubt");
    command
        .add_option("--plan", arguments.plan,
                    "Write the plan and the potentials, as HDF5 or, to a .csv, as a table")
        ->excludes(sampled);
    command.add_flag("--json", arguments.json, "Print JSON");
    return command;
}

}  // namespace

std::function<std::string()> parse_command_line(int argc, const char* const* argv, const Stopwatch& job) {
    CLI::App app("Runs a diffusion forward and back, and measures the result.", "driftback");
    app.require_subcommand(0, 1);
    app.set_version_flag("--version", program_version);

    RunArguments arguments;
    std::string walltime;
    CLI::App& run = *app.add_subcommand("run", "Run a deck");
    add_deck(run, arguments.deck);
    run.add_option("--out", arguments.out, "The run's folder (default: runs/<deck name and overrides>)");
    CLI::Option* resume =
        run.add_flag("--resume")
            ->description("Go on from the newest sound checkpoint, or start if there is none");
    const CLI::Option* overwrite =
        run.add_flag("--overwrite")->description("Remove what an earlier run wrote there")->excludes(resume);
    const CLI::Option* limit =
        run.add_option("--max-walltime", walltime, "H:MM:SS; stop in time, with a checkpoint and status 75");

    double ranks = 1;
    CLI::App& check = *app.add_subcommand("check", "Validate a deck; print it resolved, with what it needs");
    add_deck(check, arguments.deck);
    const CLI::Option* for_ranks =
        check.add_option("--ranks", ranks, "Give the needs for this many ranks on another machine");

    std::string snapshot;
    std::string table;
    double rows = 1e15;
    CLI::App& exporter = *app.add_subcommand("export", "Write a snapshot's particles as CSV");
    exporter.add_option("SNAPSHOT", snapshot, "A snapshot or a checkpoint")->required();
    exporter.add_option("OUT", table, "The CSV file to create")->required();
    exporter.add_option("--rows", rows, "Only the first so many particles");

    CompareArguments comparison;
    double points = 0;
    const CLI::App& compare = add_compare(app, comparison, points);

    const CLI::App& info = *app.add_subcommand("info", "Print the version, the back end and the libraries");
    const CLI::App& keys = *app.add_subcommand("keys", "Print every key of the deck");

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        std::ostringstream text;
        app.exit(request, text);
        return [help = text.str()] { return help; };
    } catch (const CLI::ParseError& error) {
        throw InputError(std::string(error.what()) + "; see driftback --help");
    }

    if (run.parsed()) {
        if (resume->count() > 0) arguments.reuse = Reuse::resume;
        if (overwrite->count() > 0) arguments.reuse = Reuse::overwrite;
        if (limit->count() > 0) arguments.walltime = walltime_seconds(walltime);
        return [arguments, &job] { return run_command(arguments, job); };
    }
    if (check.parsed()) {
        std::optional<int> count;
        if (for_ranks->count() > 0) count = static_cast<int>(whole_number("--ranks", ranks, 1e6));
        return [arguments, count] { return check_command(arguments.deck, count); };
    }
    if (exporter.parsed()) {
        return [=, count = whole_number("--rows", rows, 1e15)] {
            return export_command(snapshot, table, count);
        };
    }
    if (compare.parsed()) {
        if (compare.count("--points") > 0) comparison.points = whole_number("--points", points, 1e15);
        return [comparison] { return compare_command(comparison); };
    }
    if (info.parsed()) return info_command;
    if (keys.parsed()) return deck_reference;
    throw InputError("name a command: run, check, compare, export, info or keys; see driftback --help");
}

}  // namespace driftback
