#include <fmt/format.h>
#include <fmt/ranges.h>

#include "deck/declaring.hpp"
#include "deck/network_file.hpp"
#include "deck/sections.hpp"

namespace driftback {
namespace {

void require_exact_score(const Deck& deck, const Problem& problem) {
    if (!problem.exact_law()) {
        deck.fail(
            "score.kind",
            fmt::format(
                R"(= "exact" needs p_t in closed form, which is not known {}. Type the score with kind = "formula", or in up to three dimensions use "grid")",
                problem.domain.axes.empty() ? "for a typed SDE" : "between walls"));
    }
    if (!problem.linear) return;
    auto direction = problem.linear->flat_direction(problem.data.law, problem.sde.t_end);
    if (!direction) return;
    for (double& c : *direction) c = std::round(c * 1e6) / 1e6 + 0.0;
    deck.fail("sde.B", fmt::format("leaves p_t singular, so it has no score: at T a mode has no spread along "
                                   "({:.3g}). The noise does not "
                                   "reach that direction through A (the pair is not controllable), and no "
                                   "spread of the data lasts there",
                                   fmt::join(*direction, ", ")));
}

void read_network(Deck& deck, const Problem& problem, ScoreSettings& score) {
    if (!deck.has("score.path")) {
        if (!problem.train) deck.fail("score.kind", R"(= "network" needs a [train] section or score.path)");
        for (const char* key : {"predict", "activation", "time_input", "time_features", "frequencies",
                                "time_position", "input_scale"}) {
            if (const std::string name = fmt::format("score.{}", key); deck.has(name))
                deck.fail(name, "is only for a file; [train] has its own keys");
        }
        return;
    }
    score.network = std::make_shared<ScoreNetwork>(read_score_network(deck, problem));
    if (problem.data.stand_in) return;
    score.assessment =
        Assessor(problem.process(), problem.linear, problem.exact_law(), *score.network)(*score.network);
    const Estimate& loss = score.assessment->loss;
    if (loss.value <= score.assessment->nothing || !deck.flag("score.check")) return;
    deck.fail(
        "score.path",
        fmt::format(
            "has a denoising loss of {:.3g}, which is worse than predicting nothing ({:g}). A wrong "
            "convention does that: "
            "see score.predict, activation, time_input, time_position and input_scale, and data.standardize. "
            "score.check = false uses it anyway",
            loss.value, score.assessment->nothing));
}

}  // namespace

ScoreSettings read_score(Deck& deck, FormulaReader formulas, const Problem& problem) {
    if (problem.domain.absorbs()) {
        deck.fail(deck.has("reverse") ? "reverse" : "encode",
                  "cannot run with an absorbing wall: the particles that left would have to come back, which "
                  "no reverse SDE does");
    }
    ScoreSettings score{deck.chosen<ScoreKind>("score.kind", declaring::score_names), {}};
    if (score.kind == ScoreKind::exact) require_exact_score(deck, problem);
    if (score.kind == ScoreKind::grid && (!problem.grid || problem.grid->steady))
        deck.fail("score.kind", "= \"grid\" needs a [fokker_planck] section that is not steady");
    if (score.kind == ScoreKind::network) read_network(deck, problem, score);
    score.formula = score.kind == ScoreKind::formula ? formulas.per_component("score.formula")
                                                     : score_call(problem.dimension());
    score.error = formulas.per_component("score.error");
    score.formulas = formulas.typed();
    return score;
}

}  // namespace driftback
