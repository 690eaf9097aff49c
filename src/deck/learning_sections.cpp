#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "deck/declaring.hpp"
#include "deck/laws.hpp"
#include "deck/network_file.hpp"
#include "deck/sections.hpp"

namespace driftback {

Training read_training(const Deck& deck, const std::string& section, int inputs) {
    const auto key = [&](const char* name) { return section + "." + name; };
    Training training;
    const auto [shape, widths] = deck.numbers(key("hidden"));
    if (shape.size() != 1 || shape[0] >= most_layers ||
        std::ranges::any_of(widths, [](double w) { return w != std::floor(w); }))
        deck.fail(
            key("hidden"),
            fmt::format("must be a list of fewer than {} whole numbers, such as [64, 64, 64]", most_layers));
    training.hidden.assign(widths.begin(), widths.end());
    Mlp largest{{inputs}};
    largest.widths.insert(largest.widths.end(), widths.begin(), widths.end());
    largest.widths.push_back(inputs);
    if (largest.size() > most_parameters || inputs > most_width)
        deck.fail(key("hidden"), fmt::format("makes {} parameters; the limit is {}, and {} inputs",
                                             largest.size(), most_parameters, most_width));
    training.activation = deck.chosen<Activation>(key("activation"), declaring::activation_names);
    training.batch = static_cast<int>(deck.count(key("batch")));
    if (Count{training.batch} * inputs > 1 << 27) deck.fail(key("batch"), "is too large for so many inputs");
    training.optimiser = {deck.count(key("steps")), deck.number(key("learning_rate")),
                          deck.text(key("schedule")) == "cosine", deck.number(key("weight_decay")),
                          deck.number(key("average"))};
    training.precision = deck.text(key("precision")) == "float32" ? Scalar::float32 : Scalar::float64;
    training.seed = deck.count("seed");
    return training;
}

TrainSettings read_train(Deck& deck, const Problem& problem) {
    const Sde& sde = problem.sde;
    if (!problem.domain.axes.empty())
        deck.fail("train", R"(cannot learn a score between walls; score.kind = "grid" can give one)");
    if (problem.dimension() > 1024) deck.fail("train", "takes at most 1024 dimensions");
    deck.settle("train.t_min",
                {std::clamp(problem.blurring_time() / 100, sde.t_end / 1e6, sde.t_end / 1000)});
    if (deck.number("train.t_min") >= sde.t_end / 2)
        deck.fail("train.t_min", "must be below half of sde.t_end");
    TrainSettings train;
    train.from_paths = Noising::needs_paths(sde, problem.linear);
    deck.settle("train.predict", {std::string(train.from_paths ? "score" : "v")});
    if (train.from_paths && deck.text("train.predict") != "score")
        deck.fail(
            "train.predict",
            R"(must be "score": this SDE has no Gaussian transition with a density, so it is learned from paths)");
    if (train.from_paths && deck.text("train.weighting") != "prediction")
        deck.fail("train.weighting", R"(must be "prediction" for a score that is learned from paths)");
    deck.settle("train.time_input", {std::string(sde.preset ? "log(sigma/m)/4" : "2*sqrt(t/T) - 1")});
    train.time_code = read_time_code(deck, "train", std::nullopt);

    ScoreNetwork& network = train.learning.network = blank_network(problem, false);
    network.predict = deck.chosen<Prediction>("train.predict", declaring::prediction_names);
    network.t_min = deck.number("train.t_min");
    network.time_features = time_features_of(
        train.time_code, sde, [&](const std::string& cause) { deck.fail("train.time_input", cause); });
    const int inputs = problem.dimension() + static_cast<int>(network.time_features.size());
    const Training& training = train.learning.training = read_training(deck, "train", inputs);
    // He's gain. With less the network starts nearly linear, finds nothing to fit, and can stay at zero for
    // good.
    network.mlp = random_mlp(inputs, training.hidden, problem.dimension(), training.activation, training.seed,
                             0, std::sqrt(6.0));
    network.precision = training.precision;
    train.learning.weighting = deck.chosen<Weighting>("train.weighting", declaring::weighting_names);
    train.learning.ascent_steps = deck.count("train.ascent_steps");
    if (train.learning.ascent_steps > training.optimiser.steps)
        deck.fail("train.ascent_steps", "must not be above train.steps");
    train.validation = read_validation(deck, "train", problem.data);
    if (!deck.has("train.audit_steps")) return train;
    if (!deck.has("bound")) deck.fail("train.audit_steps", "needs a [bound] section");
    const std::vector<double> steps = deck.numbers("train.audit_steps").values;
    for (const double step : std::set(steps.begin(), steps.end())) {
        if (step != std::floor(step) || step > static_cast<double>(training.optimiser.steps) ||
            steps.size() > 1000)
            deck.fail("train.audit_steps", "must be at most 1000 whole numbers, none above train.steps");
        train.audit_steps.push_back(static_cast<Count>(step));
    }
    return train;
}

WganSettings read_wgan(Deck& deck, const Problem& problem) {
    if (deck.has("wgan.path")) {
        if (deck.count("wgan.snapshots") > 1)
            deck.fail("wgan.snapshots", "must be 0 or 1 with a saved generator");
        return {.learning = {},
                .snapshots = static_cast<int>(deck.count("wgan.snapshots")),
                .saved = read_generator(deck, problem.data)};
    }
    deck.settle("wgan.latent", {Count{std::max(8, problem.dimension())}});
    const auto latent = static_cast<int>(deck.count("wgan.latent"));
    WganSettings wgan{{read_training(deck, "wgan", std::max(latent, problem.dimension())), latent,
                       static_cast<int>(deck.count("wgan.critic_steps")), deck.number("wgan.penalty")},
                      static_cast<int>(deck.count("wgan.snapshots"))};
    Optimiser& optimiser = wgan.learning.training.optimiser;
    optimiser.beta1 = 0.5;
    optimiser.beta2 = 0.9;
    if (wgan.snapshots > optimiser.steps + 1)
        deck.fail("wgan.snapshots",
                  fmt::format("must be at most {}, one more than the steps", optimiser.steps + 1));
    wgan.validation = read_validation(deck, "wgan", problem.data);
    return wgan;
}

}  // namespace driftback
