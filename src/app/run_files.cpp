#include "app/run_files.hpp"

#include <fmt/format.h>

namespace driftback {

std::string numbered_name(Count index) {
    return fmt::format("{:04}.h5", index);
}

std::vector<Path> files_of(const Deck& deck) {
    std::vector<Path> files = {"deck.toml", "summary.json"};
    const auto add = [&](bool written, std::initializer_list<const char*> names) {
        if (written) files.insert(files.end(), names.begin(), names.end());
    };
    const auto add_snapshots = [&](const Path& folder, Count count) {
        for (Count index = 0; index < count; ++index) files.push_back(folder / numbered_name(index));
    };
    const auto snapshots = [&](const std::string& stage) {
        return deck.has(stage) ? deck.count(stage + ".snapshots") : 0;
    };
    for (const char* stage : {"forward", "fokker_planck", "reverse", "wgan"})
        add_snapshots(stage, snapshots(stage));
    add_snapshots("backward", deck.has("fokker_planck.backward") ? snapshots("fokker_planck") : 0);
    add_snapshots("encode", deck.has("encode") ? 2 : 0);
    add(deck.has("data") && snapshots("reverse") + snapshots("wgan") > 0, {"data_sample.h5"});
    add(deck.has("forward"), {"forward_series.h5"});
    add(deck.has("fokker_planck") && !deck.flag("fokker_planck.steady"), {"fokker_planck_series.h5"});
    add(deck.has("train"), {"train_series.h5", "score.safetensors"});
    add(deck.has("reverse"), {"reverse_series.h5"});
    add(deck.has("wgan") && !deck.has("wgan.path"),
        {"wgan_series.h5", "generator.safetensors", "critic.safetensors"});
    add(deck.has("bound"), {"bound_series.h5"});
    add(deck.has("cnp") && deck.text("cnp.tasks") != "none", {"cnp_series.h5"});
    add(deck.has("cnp") && !deck.has("cnp.path"), {"cnp.safetensors"});
    add(deck.has("cnp.targets"), {"predictions.csv", "predictions.h5"});
    return files;
}

}  // namespace driftback
