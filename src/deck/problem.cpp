#include "deck/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "deck/laws.hpp"
#include "measure/wasserstein.hpp"

namespace driftback {
namespace {

constexpr Count most_transport_points = 262144;

Preset read_sde(const Deck& deck) {
    Preset sde;
    sde.t_end = deck.number("sde.t_end");
    const std::string& kind = deck.text("sde.kind");
    const bool exploding = kind == "ve";
    if (exploding) {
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

Stepping read_stepping(const Deck& deck, const std::string& stage) {
    const Stepping stepping{static_cast<int>(deck.count(stage + ".steps")),
                            static_cast<int>(deck.count(stage + ".snapshots"))};
    if (stepping.snapshots > stepping.steps + 1) {
        deck.fail(stage + ".snapshots",
                  fmt::format("must be at most {}, one more than the steps", stepping.steps + 1));
    }
    return stepping;
}

ReverseSettings read_reverse(Deck& deck, const Problem& problem) {
    using Start = ReverseSettings::Start;
    const int d = problem.dimension();
    const std::string& start = deck.text("reverse.start");
    ReverseSettings reverse{
        read_stepping(deck, "reverse"),
        start == "prior" ? Start::prior : (start == "exact" ? Start::exact : Start::forward),
        deck.number("reverse.eta"),
        per_component(deck, "score.error", d),
        centred_gaussian(d, problem.sde.prior_variance()),
        {}};
    if (reverse.start == Start::forward && !problem.forward)
        deck.fail("reverse.start", "= \"forward\" needs a [forward] section");
    if (deck.has("reverse.prior")) {
        if (reverse.start != Start::prior) deck.fail("reverse.prior", "applies only with start = \"prior\"");
        Data prior = read_prior(deck, problem.data);
        reverse.prior = std::move(prior.law);
        reverse.prior_file = prior.file;
    }
    return reverse;
}

MeasureSettings read_measure(Deck& deck, const Problem& problem) {
    if (!problem.reverse)
        deck.fail("measure", "needs a [reverse] section, whose ensemble it compares with the data");
    const int repeats = static_cast<int>(deck.count("measure.repeats"));
    deck.settle("measure.points",
                {std::max<Count>(2, default_points(problem.particles, problem.dimension(), repeats))});
    const Count points = deck.count("measure.points");
    if (problem.dimension() > 1 && points > most_transport_points) {
        deck.fail("measure.points",
                  fmt::format("must be at most {} above one dimension", most_transport_points));
    }
    return {deck.texts("measure.metrics"), points, repeats, deck.flag("measure.standardize")};
}

}  // namespace

Problem read_problem(Deck& deck) {
    for (const char* section : {"data", "sde"}) {
        if (!deck.has(section)) deck.fail(section, "is missing");
    }
    if (!deck.has("forward") && !deck.has("reverse"))
        deck.fail("forward", "or [reverse] is needed: there is nothing to run");

    Problem problem;
    problem.seed = deck.count("seed");
    problem.particles = deck.count("particles");
    problem.precision = deck.text("precision") == "float32" ? Scalar::float32 : Scalar::float64;
    problem.sde = read_sde(deck);
    problem.data = read_data(deck);
    if (deck.has("forward")) problem.forward = read_stepping(deck, "forward");
    if (deck.has("reverse")) problem.reverse = read_reverse(deck, problem);
    if (deck.has("measure")) problem.measure = read_measure(deck, problem);
    deck.settle("output.particles", {problem.particles});
    problem.output_particles = std::min(problem.particles, deck.count("output.particles"));
    problem.checkpoint = {deck.number("checkpoint.every"), deck.count("checkpoint.keep"),
                          deck.flag("checkpoint.keep_last")};
    return problem;
}

}  // namespace driftback
