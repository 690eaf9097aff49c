#include "deck/network_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <vector>

#include "deck/declaring.hpp"
#include "formula/parser.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// A formula in the time, and in a preset's noise.
Expr time_formula(const std::string& text, const Sde& sde,
                  const std::function<void(const std::string&)>& fail) {
    Expr t = Expr::clock(Clock::time);
    std::map<std::string, Expr> names = {{"t", t}, {"T", sde.t_end}, {"pi", std::numbers::pi}};
    if (const std::optional<Preset>& preset = sde.preset) {
        names.insert(
            {{"m", exp(preset->log_m(t))},
             {"sigma", sqrt(preset->v(t))},
             {"log_sigma", log(preset->v(t)) / 2},
             {"level", preset->levels > 0 ? preset->levels * t / sde.t_end - 1 : 999 * t / sde.t_end}});
    }
    try {
        return parse_formula(text, [&](const std::string& name) {
            return names.contains(name) ? std::optional(names.at(name)) : std::nullopt;
        });
    } catch (const FormulaError& error) {
        fail(
            fmt::format("has {}, in which at column {}: {} {}. It may use t and T, and under a preset level, "
                        "sigma, log_sigma and m",
                        quote(text), error.column, error.what(), error.name));
    }
    return t;
}

std::string text_of(const Value& formula) {
    return formula.as<std::string>() != nullptr ? *formula.as<std::string>() : to_toml(formula);
}

Units units_in(const Weights& file, int d) {
    std::vector<double> shift = file.numbers("shift", d);
    return {std::move(shift), file.numbers("scale", d)};
}

bool same_units(const std::vector<double>& a, const std::vector<double>& b,
                const std::vector<double>& scale) {
    for (std::size_t c = 0; c < a.size(); ++c) {
        if (std::abs(a[c] - b[c]) > 1e-6 * scale[c]) return false;
    }
    return true;
}

void require_same_setting(const Deck& deck, const Problem& problem, const Weights& file) {
    const auto mismatch = [&](const std::string& what) {
        deck.fail("score.path", fmt::format("= {} was trained {}", deck.text("score.path"), what));
    };
    const std::vector<std::string> theirs = file.texts("sde");
    const auto [there, here] = std::ranges::mismatch(theirs, problem.sde_settings);
    if (there != theirs.end() || here != problem.sde_settings.end()) {
        mismatch(fmt::format("for another SDE: it has {} where [sde] has {}",
                             there == theirs.end() ? "nothing" : quote(*there),
                             here == problem.sde_settings.end() ? "nothing" : quote(*here)));
    }
    const Units& units = problem.data.units;
    const auto [shift, scale] = units_in(file, problem.dimension());
    if (!same_units(shift, units.shift, units.scale) || !same_units(scale, units.scale, units.scale)) {
        mismatch(
            fmt::format("on columns ({}) that were standardised differently: less ({:.6g}) and over "
                        "({:.6g}), not ({:.6g}) and ({:.6g})",
                        listed(file.texts("names")), fmt::join(shift, ", "), fmt::join(scale, ", "),
                        fmt::join(units.shift, ", "), fmt::join(units.scale, ", ")));
    }
    problem.data.holdout.require_unseen(deck, "data", file, problem.standardised());
    for (const char* key : {"predict", "activation", "time_features"}) {
        if (const std::string name = fmt::format("score.{}", key);
            deck.has(name) && deck.text(name) != file.text(key))
            deck.fail(name, fmt::format("= {}, but the file says {}", quote(deck.text(name)),
                                        quote(file.text(key))));
    }
    for (const char* key :
         {"score.time_input", "score.frequencies", "score.time_position", "score.input_scale"}) {
        if (deck.has(key))
            deck.fail(key, "is only for a foreign file; this one says how it takes its inputs");
    }
}

void read_own(const Weights& file, const Problem& problem, ScoreNetwork& network) {
    const int d = problem.dimension();
    network.mlp.activation = static_cast<Activation>(file.choice("activation", declaring::activation_names));
    network.predict = static_cast<Prediction>(file.choice("predict", declaring::prediction_names));
    const TimeCode code{file.texts("time_input"),
                        declaring::feature_names[file.choice("time_features", declaring::feature_names)],
                        file.numbers("frequencies")};
    network.time_features =
        time_features_of(code, problem.sde, [&](const std::string& cause) { file.fail(cause); });
    network.t_min = file.numbers("t_min", 1)[0];
    if (problem.sde.preset) {
        network.mean = file.numbers("mean", d);
        network.deviation = file.numbers("std", d);
        return;
    }
    network.frames = Points(0, 1 + 3 * d);
    network.frames.values = file.numbers("frames");
    if (network.frames.size() < 2) file.fail("is damaged: its metadata have too few frames");
    network.lower = file.numbers("lower", file.numbers("lower").empty() ? 0 : d);
    network.upper = file.numbers("upper", std::ssize(network.lower));
}

void read_foreign(Deck& deck, const Problem& problem, ScoreNetwork& network) {
    for (const char* key : {"score.predict", "score.activation", "score.time_input"}) {
        if (!deck.has(key))
            deck.fail(key, "is needed, since the file was not written by driftback and does not say");
    }
    network.mlp.activation = deck.chosen<Activation>("score.activation", declaring::activation_names);
    network.predict = deck.chosen<Prediction>("score.predict", declaring::prediction_names);
    if (!problem.sde.preset && network.predict != Prediction::score)
        deck.fail("score.predict", R"(must be "score" for a foreign network, unless the SDE is a preset)");
    const TimeCode code = read_time_code(deck, "score", network.mlp.widths.front() - problem.dimension());
    network.time_features = time_features_of(
        code, problem.sde, [&](const std::string& cause) { deck.fail("score.time_input", cause); });
    network.time_first = deck.has("score.time_position") && deck.text("score.time_position") == "first";
    network.input_scale =
        !deck.has("score.input_scale")
            ? 1
            : time_formula(text_of(deck.value("score.input_scale")), problem.sde,
                           [&](const std::string& cause) { deck.fail("score.input_scale", cause); });
    // No network has seen a time without noise, where ε and x₀ do not give a score.
    if (problem.sde.preset)
        network.t_min = problem.sde.jumps ? problem.sde.preset->end_of_level(0) : 1e-5 * problem.sde.t_end;
}

}  // namespace

Exprs time_features_of(const TimeCode& code, const Sde& sde,
                       const std::function<void(const std::string&)>& fail) {
    Exprs features;
    for (const std::string& text : code.inputs) {
        const Expr input = time_formula(text, sde, fail);
        if (code.features == "plain") {
            features.push_back(input);
            continue;
        }
        for (const bool first : {true, false}) {
            const Op wave = first == (code.features == "sin_cos") ? Op::sin : Op::cos;
            for (const double frequency : code.frequencies) features.push_back(call(wave, frequency * input));
        }
    }
    return features;
}

TimeCode read_time_code(Deck& deck, const std::string& section, std::optional<int> inputs) {
    deck.settle(section + ".time_features", {std::string("plain")});
    TimeCode code{{}, deck.text(section + ".time_features"), {}};
    for (const Value& formula : deck.items(section + ".time_input").values)
        code.inputs.push_back(text_of(formula));
    const std::string key = section + ".frequencies";
    if (code.features == "plain") {
        if (deck.has(key)) deck.fail(key, R"(needs time_features = "sin_cos" or "cos_sin")");
    } else if (deck.has(key) || !inputs) {
        deck.settle(key, {Value::List{{1.0}, {2.0}, {4.0}, {8.0}}});
        code.frequencies = deck.numbers(key).values;
    } else {
        const Count count = *inputs / (2 * std::ssize(code.inputs));
        for (Count k = 0; k < count; ++k)
            code.frequencies.push_back(std::pow(1e4, -static_cast<double>(k) / static_cast<double>(count)));
    }
    return code;
}

ScoreNetwork blank_network(const Problem& problem, bool foreign) {
    ScoreNetwork network;
    network.preset = problem.sde.preset;
    network.mean = foreign ? std::vector<double>(problem.dimension()) : problem.data.law.mean();
    for (const double variance : problem.data.law.variance())
        network.deviation.push_back(foreign || variance == 0 ? 1 : std::sqrt(variance));
    return network;
}

Weights score_weights(const Problem& problem, const ScoreNetwork& network) {
    Weights file =
        own_weights("score", network.mlp, network.precision, problem.data.names, problem.data.units);
    const TimeCode& code = problem.train->time_code;
    file.set("predict", declaring::prediction_names[static_cast<int>(network.predict)]);
    file.set("time_features", code.features);
    file.set_list("time_input", code.inputs);
    file.set_list("frequencies", code.frequencies);
    file.set_list("t_min", std::vector{network.t_min});
    file.set_list("sde", problem.sde_settings);
    problem.data.holdout.record(file);
    if (network.preset) {
        file.set_list("mean", network.mean);
        file.set_list("std", network.deviation);
    } else {
        file.set_list("frames", network.frames.values);
        file.set_list("lower", network.lower);
        file.set_list("upper", network.upper);
    }
    return file;
}

Weights own_weights(const std::string& kind, const Mlp& mlp, Scalar precision,
                    const std::vector<std::string>& names, const Units& units) {
    Weights file(kind, precision);
    file.networks[""] = mlp;
    file.set("activation", declaring::activation_names[static_cast<int>(mlp.activation)]);
    file.set_list("names", names);
    file.set_list("shift", units.shift);
    file.set_list("scale", units.scale);
    return file;
}

ScoreNetwork read_score_network(Deck& deck, const Problem& problem) {
    const Weights file(Path(deck.text("score.path")));
    deck.set_contents("score.path", file.digest());
    if (file.is_own()) file.require_kind("score");
    if (file.networks.size() > 1)
        file.fail(fmt::format("holds more than one Sequential: {} and {}",
                              quote(file.networks.begin()->first), quote(file.networks.rbegin()->first)));
    ScoreNetwork network = blank_network(problem, true);
    network.mlp = file.networks.begin()->second;
    network.precision = file.precision();
    const int d = problem.dimension();
    if (network.dimension() != d)
        file.fail(fmt::format("its last layer has {}, but the data have dimension {}",
                              counted(network.dimension(), "output"), d));
    if (file.is_own()) {
        require_same_setting(deck, problem, file);
        read_own(file, problem, network);
    } else {
        read_foreign(deck, problem, network);
    }
    if (const Count features = std::ssize(network.time_features);
        network.mlp.widths.front() != d + features) {
        file.fail(
            fmt::format("its first layer takes {}, but {} and {} of the time make {}. See score.time_input "
                        "and score.time_features",
                        counted(network.mlp.widths.front(), "input"), counted(d, "component"),
                        counted(features, "feature"), d + features));
    }
    return network;
}

Generator read_generator(Deck& deck, const Data& data) {
    const Weights file(Path(deck.text("wgan.path")));
    deck.set_contents("wgan.path", file.digest());
    file.require_kind("generator");
    const int d = data.law.dimension();
    Generator generator{file.networks.begin()->second, file.precision(), {}};
    generator.mlp.activation =
        static_cast<Activation>(file.choice("activation", declaring::activation_names));
    const std::vector<std::string> names = file.texts("names");
    if (generator.mlp.widths.back() != d ||
        (names != data.names && std::ranges::is_permutation(names, data.names)))
        file.fail(
            fmt::format("makes the columns {}, but the data have {}", listed(names), listed(data.names)));
    data.holdout.require_unseen(deck, "data", file, file.text("table") == Weights::unknown_table);
    generator.units = units_in(file, d);
    for (int c = 0; c < d; ++c) {  // from the user's units to the SDE's
        const double scale = data.units.scale[c];
        generator.units.shift[c] = scale == 0 ? 0 : (generator.units.shift[c] - data.units.shift[c]) / scale;
        generator.units.scale[c] = scale == 0 ? 0 : generator.units.scale[c] / scale;
    }
    return generator;
}

Data data_of_saved_model(const Deck& deck) {
    const bool is_score = deck.has("score.path");
    const Weights file(Path(deck.text(is_score ? "score.path" : "wgan.path")));
    if (!file.is_own()) deck.fail("data", "is missing, and the saved model does not record its columns");
    file.require_kind(is_score ? "score" : "generator");
    const int d = file.networks.begin()->second.widths.back();
    Data data{centred_gaussian(d), {}, units_in(file, d), file.texts("names"), {}};
    if (std::ssize(data.names) != d) file.fail("is damaged: its names do not fit its last layer");
    data.stand_in = true;
    if (!is_score) return data;
    // The first frame of a typed or linear SDE is all but the data.
    const bool preset = !file.has("frames");
    const std::vector<double> first = file.numbers(preset ? "mean" : "frames", preset ? d : -1);
    if (!preset && std::ssize(first) < 1 + 3 * Count{d})
        file.fail("is damaged: its metadata have too few frames");
    const std::vector<double> deviation = preset ? file.numbers("std", d) : std::vector<double>();
    Points ends(2, d);
    for (int c = 0; c < d; ++c) {
        const double mean = data.law.means[0][c] = first[preset ? c : 1 + 3 * c];
        const double spread = preset ? deviation[c] : first[2 + 3 * c];
        data.law.variances[0][c] = spread * spread;
        ends[0][c] = mean - spread;
        ends[1][c] = mean + spread;
    }
    // A table has no density, and the defaults of [reverse] follow from that.
    if (!file.text("table").empty()) data.law = {{0.5, 0.5}, ends, Points(1, d), Points(0, d)};
    return data;
}

}  // namespace driftback
