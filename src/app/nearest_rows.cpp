#include "app/nearest_rows.hpp"

#include <cmath>
#include <map>
#include <memory>

namespace driftback {

std::optional<NearestRows> nearest_rows_of(const Data& data) {
    if (!data.file) return std::nullopt;
    return NearestRows(data.law.means, data.places, data.held_out ? &data.held_out->means : nullptr);
}

std::vector<Snapshot::Extra> nearest_row_extras(const Problem& problem, const Field& position) {
    if (!problem.measure || !problem.data.file) return {};
    // The rows are written first. Their search leaves the distances, by the first id of each piece.
    struct Search {
        std::optional<NearestRows> table;
        std::map<Count, std::vector<double>> distances;
    };
    const auto search = std::make_shared<Search>();
    const auto rows = [search, &problem, &position](IdRange ids) {
        if (!search->table) search->table = nearest_rows_of(problem.data);
        std::vector<double> found(ids.count, -1);
        std::vector<double>& distances = search->distances[ids.first] = std::vector<double>(ids.count, NAN);
        const IdRange searched = ids.overlap({0, search->table->affordable(600)});
        const std::vector<NearestRows::Match> matches = search->table->match(position.points(searched));
        for (std::size_t i = 0; i < matches.size(); ++i) {
            found[i] = static_cast<double>(matches[i].row);
            distances[i] = matches[i].distance;
        }
        return found;
    };
    return {{"nearest_row", rows, true}, {"nearest_distance", [search](IdRange ids) {
                                              return std::move(search->distances.extract(ids.first).mapped());
                                          }}};
}

}  // namespace driftback
