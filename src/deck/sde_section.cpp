#include <fmt/format.h>

#include <algorithm>

#include <cmath>
#include "deck/declaring.hpp"
#include "deck/laws.hpp"
#include "deck/sections.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

constexpr int most_linear_dimension = 256;
constexpr int most_typed_dimension = 1024;

std::vector<double> given_betas(Deck& deck) {
    for (const char* key : {"sde.schedule", "sde.beta_start", "sde.beta_end"}) {
        if (deck.has(key)) deck.fail(key, "cannot stand beside sde.betas");
    }
    const auto [shape, betas] = deck.numbers("sde.betas");
    if (shape.size() > 1) deck.wrong_shape("sde.betas", "one list");
    deck.settle("sde.levels", {std::ssize(betas)});
    if (deck.count("sde.levels") != std::ssize(betas))
        deck.wrong_shape("sde.betas",
                         fmt::format("{}, one for each of sde.levels", deck.count("sde.levels")));
    return betas;
}

std::vector<double> read_schedule(Deck& deck) {
    deck.settle("sde.levels", {Count{1000}});
    deck.settle("sde.schedule", {std::string("linear")});
    const auto schedule = deck.chosen<BetaSchedule>("sde.schedule", declaring::schedule_names);
    const auto end = [&](const char* key, double fallback) {
        if (schedule == BetaSchedule::cosine && deck.has(key))
            deck.fail(key, "does not apply to the cosine schedule");
        if (schedule == BetaSchedule::cosine) return 0.0;
        deck.settle(key, {fallback});
        return deck.number(key);
    };
    return scheduled_betas(schedule, static_cast<int>(deck.count("sde.levels")), end("sde.beta_start", 1e-4),
                           end("sde.beta_end", 0.02));
}

Preset read_levels(Deck& deck) {
    const bool given = deck.has("sde.betas");
    const std::vector<double> betas = given ? given_betas(deck) : read_schedule(deck);
    const char* key = given ? "sde.betas" : (deck.has("sde.beta_end") ? "sde.beta_end" : "sde.levels");
    double log_alpha = 0;
    for (int level = 0; level < std::ssize(betas); ++level) {
        log_alpha += std::log1p(-std::min(betas[level], 1.0));
        if (log_alpha > -600) continue;
        deck.fail(key,
                  fmt::format(
                      "makes α zero at level {}, where β is {:g}. No signal is left there, so the score says "
                      "nothing of x₀, and the SDE's β is infinite. Keep each β below 1; the cosine "
                      "schedule stops at 0.999",
                      level, betas[level]));
    }
    return Preset::of_levels(betas, deck.number("sde.t_end"));
}

Preset read_preset(Deck& deck) {
    if (deck.text("sde.kind") == "ddpm") return read_levels(deck);
    Preset sde;
    sde.t_end = deck.number("sde.t_end");
    const std::string& kind = deck.text("sde.kind");
    if (kind == "ve") {
        sde.kind = Preset::Kind::ve;
        sde.sigma_min = deck.number("sde.sigma_min");
        sde.sigma_max = deck.number("sde.sigma_max");
        if (sde.sigma_max <= sde.sigma_min) deck.fail("sde.sigma_max", "must be above sde.sigma_min");
    } else {
        sde.kind = kind == "vp" ? Preset::Kind::vp : Preset::Kind::subvp;
        sde.beta_min = deck.number("sde.beta_min");
        sde.beta_max = deck.number("sde.beta_max");
        if (sde.beta_max < sde.beta_min) deck.fail("sde.beta_max", "must not be below sde.beta_min");
    }
    return sde;
}

/// Whether the key gives a diagonal, as one entry or d. Otherwise it must have d rows, of any length unless
/// `square`.
bool is_diagonal(const Deck& deck, const std::string& key, const Shape& shape, int d, bool square) {
    if (shape.empty() || shape == Shape{d}) return true;
    if (shape.size() != 2 || shape[0] != d || (square && shape[1] != d)) {
        deck.wrong_shape(key,
                         fmt::format("{0} × {1}, or a diagonal of {0}, since the data have dimension {0}", d,
                                     square ? std::to_string(d) : "m"));
    }
    if (shape[1] > most_typed_dimension)
        deck.fail(key, fmt::format("may have at most {} columns", most_typed_dimension));
    return false;
}

Points read_matrix(const Deck& deck, const std::string& key, int d, bool square) {
    const auto [shape, values] = deck.numbers(key);
    const bool diagonal = is_diagonal(deck, key, shape, d, square);
    Points matrix(d, diagonal ? d : static_cast<int>(shape[1]));
    if (!diagonal) matrix.values = values;
    for (int c = 0; c < d && diagonal; ++c) matrix[c][c] = values[shape.empty() ? 0 : c];
    return matrix;
}

Sde read_typed(const Deck& deck, FormulaReader& formulas, int d) {
    Sde sde{formulas.per_component("sde.drift"),
            {},
            deck.number("sde.t_end"),
            deck.text("sde.convention") == "stratonovich"};
    const auto [shape, entries] = formulas.array("sde.diffusion");
    sde.noise = is_diagonal(deck, "sde.diffusion", shape, d, false)
                    ? diagonal_columns(shape.empty() ? Exprs(d, entries[0]) : entries)
                    : columns_of(entries, static_cast<int>(shape[1]));
    if (!deck.has("sde.nonnegative")) return sde;
    const std::vector<std::string>& names = formulas.variables();
    const std::vector<std::string> chosen = deck.texts("sde.nonnegative");
    for (const std::string& name : chosen) {
        if (std::ranges::contains(names, name)) continue;
        deck.fail("sde.nonnegative",
                  fmt::format("names {}, but the variables are {}", quote(name), listed(names)));
    }
    for (int c = 0; c < d; ++c) {
        if (std::ranges::contains(chosen, names[c])) sde.nonnegative.push_back(c);
    }
    return sde;
}

}  // namespace

void read_sde(Deck& deck, FormulaReader& formulas, Problem& problem) {
    const int d = problem.dimension();
    const std::string& kind = deck.text("sde.kind");
    if (kind != "linear" && kind != "formula") {
        problem.sde = preset_sde(read_preset(deck), d);
        return;
    }
    if (const int most = kind == "linear" ? most_linear_dimension : most_typed_dimension; d > most) {
        deck.fail("sde.kind",
                  fmt::format("= \"{}\" takes at most {} dimensions, but the data have {}", kind, most, d));
    }
    if (kind == "linear") {
        problem.linear = {read_matrix(deck, "sde.A", d, true), per_component(deck, "sde.b", d),
                          read_matrix(deck, "sde.B", d, false)};
        problem.sde = problem.linear->as_sde(deck.number("sde.t_end"));
    } else {
        problem.sde = read_typed(deck, formulas, d);
    }
}

}  // namespace driftback
