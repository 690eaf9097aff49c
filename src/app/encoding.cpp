#include "app/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "app/arrays.hpp"
#include "dynamics/schemes.hpp"
#include "measure/column_moments.hpp"
#include "model/density.hpp"
#include "model/draw.hpp"
#include "parallel/gather.hpp"
#include "step_control/step_family.hpp"

namespace driftback {

Points Encoding::origins(IdRange ids) const {
    return settings_.given ? settings_.given->slice(ids)
                           : draw(drawn_law(), {problem_.seed, Purpose::encoded_points}, ids);
}

void Encoding::start_flow(State& state, Count count) const {
    store_rows(comm_, state, flowing, Scalar::float64, count, d_ + 1, [&](IdRange ids) {
        const Points x = origins(ids);
        Points rows(ids.count, d_ + 1);
        for (Count i = 0; i < ids.count; ++i) std::copy_n(x[i], d_, rows[i]);
        return rows;
    });
}

Points Encoding::codes(const Field& flow, IdRange ids) const {
    Points x(0, d_);
    x.values = flow.points(ids).columns(0, d_);
    return x;
}

std::string Encoding::why_no_likelihood() const {
    if (!settings_.end) return "the law at T is not known; give a [reverse.prior]";
    if (!settings_.end->has_density()) return "the law at T has no density";
    return std::ranges::contains(problem_.data.units.scale, 0) ? "a constant column has no density" : "";
}

double Encoding::log_units() const {
    double sum = 0;
    for (const double scale : problem_.data.units.scale) sum -= std::log(scale);
    return sum;
}

Points Encoding::log_likelihood(const Field& flow, IdRange ids) const {
    Points values;
    values.values = Density(*settings_.end).logarithm(codes(flow, ids));
    const Points rows = flow.points(ids);
    const double shift = log_units();
    for (Count i = 0; i < ids.count; ++i) values[i][0] += rows[i][d_] + shift;
    return values;
}

std::vector<double> Encoding::step_errors(const Dynamics& dynamics, const Field& values) const {
    State trial;
    const Count count = std::min(settings_.points, Count{512});
    start_flow(trial, count);
    const IdRange ids = trial.at(flowing).owned();
    std::vector<double> errors;
    comm_.together([&] {
        const Dynamics halves = refined(dynamics);
        Integrator fine(halves, Scalar::float64, Coupling::fine);
        const Particles particles = Particles::in(trial, flowing, dynamics);
        fine.start(particles, ids);
        fine.run_through(particles, ids, 0, halves.steps(), "encode: a point");
        if (ids.count > 0) errors = log_likelihood(trial.at(flowing), ids).values;
    });
    errors = comm_.concatenate(errors);
    const Points coarse = gather_rows(comm_, values, {0, count});
    for (Count i = 0; i < count; ++i)
        errors[i] = (coarse[i][0] - errors[i]) / (1 - std::exp2(-weak_order(dynamics).expected));
    return errors;
}

Json Encoding::estimates(const Dynamics& dynamics, const State& state) const {
    if (const std::string why = why_no_likelihood(); !why.empty())
        return {{"log_likelihood", json_of(Estimate::withheld(why))},
                {"kl", json_of(Estimate::withheld(why))}};
    const std::vector<double> errors = step_errors(dynamics, state.at(likelihoods));
    double sum = 0;
    double squares = 0;
    for (const double error : errors) {
        sum += error;
        squares += error * error;
    }
    const auto count = static_cast<double>(errors.size());
    const auto mean = [&](const Field& values) {
        ColumnSums sums(values.owned(), gather_rows(comm_, values, {0, 1}).values);
        sums.add({values});
        Estimate estimate = sums.result(comm_).mean[0];
        if (settings_.points == 1) estimate.error = 0;
        estimate.step_error = to_three_digits(std::hypot(sum, std::sqrt(squares)) / count);
        return json_of(estimate);
    };
    Json result = {{"log_likelihood", mean(state.at(likelihoods))},
                   {"point_step_error", to_three_digits(std::sqrt(squares / count))}};
    if (settings_.given || !drawn_law().has_density()) {
        result["kl"] = json_of(Estimate::withheld(settings_.given ? "the points are not draws of the data"
                                                                  : "the data have no density"));
        return result;
    }
    State ratios;
    store_rows(comm_, ratios, likelihoods, Scalar::float64, settings_.points, 1, [&](IdRange ids) {
        Points values = state.at(likelihoods).points(ids);
        const std::vector<double> log_p = Density(drawn_law()).logarithm(origins(ids));
        const double shift = log_units();
        for (Count i = 0; i < ids.count; ++i) values[i][0] = log_p[i] + shift - values[i][0];
        return values;
    });
    result["kl"] = mean(ratios.at(likelihoods));
    return result;
}

}  // namespace driftback
