#include "measure/comparison.hpp"

#include <algorithm>
#include <utility>

#include "model/draw.hpp"

namespace driftback {

Points Comparison::draw_reference(IdRange ids) const {
    Points points = draw(reference, {seed, Purpose::measure_data}, ids);
    units.to_user(points);
    return points;
}

Trials run_trials(const Comparison& comparison, TrialPlan plan,
                  const std::function<std::vector<double>(Trial&)>& statistic) {
    const Communicator& comm = comparison.comm;
    const int trials = plan.measured + plan.floors;
    const int groups = std::min(comm.size(), trials);
    const int my_group = comm.rank() % groups;  // whose first rank has the same number
    const Communicator group = comm.split(my_group);
    const Count disjoint = comparison.particles() / plan.points;

    Points results(trials, plan.width);
    for (int first = 0; first < trials; first += groups) {
        const int index = first + my_group;
        Trial trial{group, {index * plan.points, plan.points}, index, index >= plan.measured, {}};
        for (int other = first; other < std::min(first + groups, plan.measured); ++other) {
            Points sample = gather_rows(comm, comparison.position,
                                        {other % disjoint * plan.points, plan.points}, other - first);
            if (other == index) trial.sample = std::move(sample);
        }
        comm.in_groups([&] {
            if (index >= trials) return;
            if (trial.is_floor) {
                trial.sample = draw(comparison.law, {comparison.seed, Purpose::measure_floor}, trial.ids);
            } else {
                group.broadcast(trial.sample.values);
            }
            comparison.units.to_user(trial.sample);
            const std::vector<double> row = statistic(trial);
            if (group.is_root()) std::ranges::copy(row, results[index]);
        });
        comparison.progress(std::min(1.0, static_cast<double>(first + groups) / trials));
    }
    comm.reduce(std::span(results.values), MPI_SUM);  // exact: all terms but one are zero
    return {results.slice({0, plan.measured}), results.slice({plan.measured, plan.floors})};
}

}  // namespace driftback
