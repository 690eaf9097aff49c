#include "deck/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "deck/laws.hpp"
#include "deck/network_file.hpp"
#include "deck/sections.hpp"
#include "formula/tape.hpp"
#include "metrics/table.hpp"
#include "metrics/wasserstein.hpp"
#include "step_control/hazards.hpp"
#include "transport/quantise.hpp"

namespace driftback {
namespace {

void settle_prior(Deck& deck, Problem& problem) {
    if (deck.has("reverse.prior")) {
        Data prior = read_prior(deck, problem.data);
        problem.prior = std::move(prior.law);
        problem.prior_file = prior.file;
    } else if (problem.sde.preset) {
        problem.prior = centred_gaussian(problem.dimension(), problem.sde.preset->prior_variance());
    }
}

void require_sections(const Deck& deck) {
    const auto any = [&](std::initializer_list<const char*> names) {
        return std::ranges::any_of(names, [&](const char* name) { return deck.has(name); });
    };
    if (deck.has("bound") && !deck.has("reverse"))
        deck.fail("bound", "needs a [reverse] section, whose run it audits");
    const bool moves = any({"forward", "fokker_planck", "train", "encode", "reverse"}) ||
                       (deck.has("cnp") && deck.text("cnp.tasks") == "paths");
    if (!deck.has("data") && any({"score.path", "wgan.path"})) {
        for (const char* section :
             {"forward", "fokker_planck", "train", "encode", "measure", "bound", "cnp"}) {
            if (deck.has(section)) deck.fail(section, "needs [data]: a saved model knows only its columns");
        }
        if (deck.has("wgan") && !deck.has("wgan.path")) deck.fail("wgan", "needs [data] to train on");
        if (deck.has("reverse") && !deck.has("score.path"))
            deck.fail("reverse", "needs [data], or score.path");
    } else if (!deck.has("data") && (moves || any({"wgan", "sde"}) || !deck.has("cnp"))) {
        deck.fail("data", "is missing");
    }
    if (!deck.has("sde") && (moves || !any({"wgan", "cnp"}) || deck.has("domain")))
        deck.fail("sde", "is missing");
    if (!moves && !any({"wgan", "cnp"}))
        deck.fail("forward", "or another stage, such as [reverse], is needed: there is nothing to run");
}

/// The correction from Stratonovich to Itô would be concentrated on the jump, which no drift can express.
void refuse_noise_jump(const Deck& deck, const Problem& problem) {
    const std::optional<NoiseJump> jump =
        noise_jump(problem.sde, Typical(problem.sde, problem.domain, problem.data.law));
    if (!jump) return;
    deck.fail(
        "sde.diffusion",
        fmt::format(
            R"(jumps at {0} = {1:.6g}, which convention = "stratonovich" cannot take. Smooth the jump, as with tanh(({0} - {1:.6g})/width), or use "ito" if that is meant)",
            problem.variables[jump->component], jump->at));
}

FormulaReader read_model(Deck& deck, Problem& problem) {
    FormulaReader formulas(deck, problem.data);
    problem.variables = formulas.variables();
    if (deck.has("sde.variables") && !problem.data.file) problem.data.names = problem.variables;
    read_sde(deck, formulas, problem);
    problem.sde_settings = deck.settings_of("sde");
    return formulas;
}

/// The SDE, and the sections that use it.
void read_dynamics(Deck& deck, Problem& problem) {
    const FormulaReader formulas = read_model(deck, problem);
    if (deck.has("domain")) problem.domain = read_domain(deck, problem.data);
    if (problem.sde.stratonovich) refuse_noise_jump(deck, problem);
    if (deck.has("forward")) problem.forward = read_forward(deck, formulas, problem);
    if (deck.has("fokker_planck")) problem.grid = read_grid(deck, formulas, problem);
    if (deck.has("train")) problem.train = read_train(deck, problem);
    if (deck.has("reverse") || deck.has("encode")) problem.score = read_score(deck, formulas, problem);
    settle_prior(deck, problem);
    if (deck.has("encode")) problem.encode = read_encode(deck, problem);
    if (deck.has("bound")) settle_truth(deck, problem);
    if (deck.has("reverse")) problem.reverse = read_reverse(deck, formulas, problem);
}

MeasureSettings read_measure(Deck& deck, const Problem& problem) {
    if (!problem.reverse && !problem.wgan)
        deck.fail("measure",
                  "needs a [reverse] or a [wgan] section, whose ensemble it compares with the data");
    const std::unique_ptr<Reference> reference =
        reference_of(problem.data, problem.confinement(), problem.seed);
    deck.settle("measure.metrics", list_of(default_metrics(DataTraits::of(*reference, problem.data.units))));
    return {deck.texts("measure.metrics"), read_points_key(deck, "measure", problem),
            static_cast<int>(deck.count("measure.repeats")), deck.flag("measure.standardize")};
}

}  // namespace

Count read_points_key(Deck& deck, const std::string& section, const Problem& problem) {
    const std::string key = section + ".points";
    const auto repeats = static_cast<int>(deck.count(section + ".repeats"));
    const bool within_modes =
        section == "measure" && std::ranges::contains(deck.texts("measure.metrics"), "w2_within_modes");
    deck.settle(key, {std::max<Count>(
                         2, default_points(problem.particles, problem.dimension(), repeats, within_modes))});
    if (problem.dimension() > most_lumped_dimensions && deck.count(key) > most_exact_points)
        deck.fail(key, fmt::format("must be at most {} above three dimensions", most_exact_points));
    return deck.count(key);
}

std::optional<ExactLaw> Problem::exact_law() const {
    if (!domain.axes.empty() || data.stand_in) return std::nullopt;
    if (linear) return ExactLaw{&data.law, {}, [this](double t) { return linear->law_at(data.law, t); }};
    return sde.preset ? std::optional(ExactLaw{&data.law, sde.preset}) : std::nullopt;
}

double Problem::blurring_time() const {
    double least = INFINITY;
    if (sde.preset) return least;
    const std::vector<double> mean = data.law.mean();
    Mixture stacked = data.law;
    if (stacked.has_density()) std::ranges::fill(stacked.means.values, 0);
    const std::vector<double> variance = stacked.variance();
    Tape tape(variances_of(sde));
    const std::span<const double> rate = tape(mean, {0});
    for (int c = 0; c < dimension(); ++c) {
        if (variance[c] > 0 && rate[c] > 0) least = std::min(least, variance[c] / rate[c]);
    }
    return least;
}

double Problem::first_reverse_time() const {
    const Timetable& timetable = reverse->timetable;
    const bool below =
        timetable.spacing == Spacing::listed || (sde.jumps && timetable.spacing == Spacing::leading);
    return below ? falling_times(sde, timetable, *reverse->stepping.steps).front() : sde.t_end;
}

Process Problem::process(const Mixture* start) const {
    const Mixture& law = start != nullptr ? *start : data.law;
    // A pilot looks only at the end, and paths are read at all times.
    if (!forward) return {law, sde, domain, seed, std::nullopt, 250};
    const Method method = forward->scheme.method;
    return {law,  sde,    domain,
            seed, method, std::max(method == Method::euler ? 1000 : 250, forward->steps.value_or(0))};
}

Problem read_law(Deck& deck) {
    if (!deck.has("data")) deck.fail("data", "is missing");
    Problem problem;
    problem.seed = deck.count("seed");
    problem.data = read_data(deck);
    if (deck.has("sde")) read_model(deck, problem);
    if (deck.has("domain")) problem.domain = read_domain(deck, problem.data);
    return problem;
}

Problem read_problem(Deck& deck) {
    require_sections(deck);
    Problem problem;
    problem.seed = deck.count("seed");
    problem.particles = deck.count("particles");
    problem.precision = deck.text("precision") == "float32" ? Scalar::float32 : Scalar::float64;
    if (deck.has("data")) {
        problem.data = read_data(deck);
    } else if (deck.has("score.path") || deck.has("wgan.path")) {
        problem.data = data_of_saved_model(deck);
    }
    if (deck.has("sde")) read_dynamics(deck, problem);
    if (deck.has("wgan")) problem.wgan = read_wgan(deck, problem);
    if (deck.has("measure")) problem.measure = read_measure(deck, problem);
    if (deck.has("bound")) problem.bound = read_bound(deck, problem);
    if (deck.has("cnp")) problem.cnp = read_cnp(deck, problem);
    deck.settle("output.particles", {problem.particles});
    problem.output_particles = std::min(problem.particles, deck.count("output.particles"));
    problem.checkpoint = {deck.number("checkpoint.every"), deck.count("checkpoint.keep"),
                          deck.flag("checkpoint.keep_last")};
    return problem;
}

}  // namespace driftback
