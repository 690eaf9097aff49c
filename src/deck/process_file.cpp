#include <string>
#include <utility>
#include <vector>

#include "deck/cnp_settings.hpp"
#include "deck/declaring.hpp"
#include "deck/network_file.hpp"

namespace driftback {

std::string process_file(const NeuralProcess& model, const ProcessLabels& labels) {
    Weights file = own_weights("cnp", model.encoder, model.precision, labels.y, model.y_units);
    file.networks = {{"encoder.", model.encoder}, {"decoder.", model.decoder}};
    file.set("aggregate", declaring::aggregate_names[static_cast<int>(model.aggregate)]);
    file.set("series", labels.series);
    file.set_list("x_names", labels.x);
    file.set_list("x_shift", model.x_units.shift);
    file.set_list("x_scale", model.x_units.scale);
    file.set_list("least_std", std::vector{model.least_deviation});
    file.set_list("most_context", std::vector{1.0 * labels.most_context});
    file.set_list("y_reach", std::vector{labels.y_reach});
    labels.holdout.record(file);
    return file.bytes();
}

std::pair<NeuralProcess, ProcessLabels> read_process_file(Deck& deck, const Holdout& scored) {
    const Weights file(Path(deck.text("cnp.path")));
    file.require_kind("cnp");
    deck.set_contents("cnp.path", file.digest());
    if (!file.networks.contains("encoder.") || !file.networks.contains("decoder."))
        file.fail("lacks an encoder or a decoder");
    scored.require_unseen(deck, "cnp", file);
    const ProcessLabels labels{file.texts("x_names"), file.texts("names"), file.text("series"),
                               static_cast<int>(file.numbers("most_context", 1)[0]),
                               file.numbers("y_reach", 1)[0]};
    const Count x = std::ssize(labels.x);
    const Count y = std::ssize(labels.y);
    NeuralProcess model{file.networks.at("encoder."),
                        file.networks.at("decoder."),
                        static_cast<Aggregate>(file.choice("aggregate", declaring::aggregate_names)),
                        file.numbers("least_std", 1)[0],
                        file.precision(),
                        {file.numbers("x_shift", x), file.numbers("x_scale", x)},
                        {file.numbers("shift", y), file.numbers("scale", y)}};
    model.encoder.activation = model.decoder.activation =
        static_cast<Activation>(file.choice("activation", declaring::activation_names));
    if (x == 0 || model.encoder.widths.front() != x + y ||
        model.decoder.widths.front() != x + model.encoder.widths.back() ||
        model.decoder.widths.back() != 2 * y)
        file.fail("has networks whose shapes do not fit each other or its columns");
    return {model, labels};
}

}  // namespace driftback
