#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/run_folder.hpp"
#include "core/stopwatch.hpp"
#include "deck/problem.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

struct DeckArguments {
    std::string path;
    std::vector<std::string> overrides;
};

struct RunArguments {
    DeckArguments deck;
    std::string out;
    Reuse reuse = Reuse::refuse;
    std::optional<double> walltime;  // seconds
};

/// `resumed` is the resolved deck of a run that is to go on. Collective.
std::pair<Deck, Problem> load_problem(const Communicator& comm, const DeckArguments& arguments,
                                      const Path& resumed = {});

// All ranks call these. Each returns the text for standard output, or throws.

/// `job` started with the process.
std::string run_command(const RunArguments& arguments, const Stopwatch& job);
std::string check_command(const DeckArguments& arguments, std::optional<int> ranks);
std::string export_command(const Path& snapshot, const Path& table, Count rows);
std::string info_command();

}  // namespace driftback
