#include "transport/detail/restricted_lp.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"

namespace driftback::detail {
namespace {

constexpr int max_iterations = 100;
constexpr int max_correctors = 2;
constexpr double step_fraction = 0.95;
/// The energy of a direction's error, as a share of the complementarity that it aims at. Ten times more
/// doubles the iterations near the end.
constexpr double predictor_error = 1e-3;
constexpr double corrector_error = 1e-4;

/// The longest step, up to 1, that keeps v + step · dv positive.
double longest_step(const std::vector<double>& inverse, const std::vector<double>& dv) {
    double worst = step_fraction;
#pragma omp simd reduction(max : worst)
    for (std::size_t e = 0; e < dv.size(); ++e) worst = std::max(worst, -dv[e] * inverse[e]);
    return step_fraction / worst;
}

}  // namespace

std::vector<Edge> RestrictedLp::edges_of(const Network& network, const Plan& plan) {
    const int ground = network.rows() + network.columns();
    std::vector<Edge> edges;
    edges.reserve(plan.arcs.size() + 2 * static_cast<std::size_t>(ground));
    for (const Arc arc : plan.arcs) edges.push_back({arc.i, network.rows() + arc.j});
    for (int node = 0; node < ground; ++node) {
        edges.push_back({node, ground});
        edges.push_back({ground, node});
    }
    return edges;
}

RestrictedLp::RestrictedLp(const Network& network, const Plan& plan, Potentials start, Settings settings)
    : rows_(network.rows()),
      nodes_(rows_ + network.columns()),
      arcs_(plan.arcs.size()),
      start_(std::move(start)),
      settings_(std::move(settings)),
      edges_(edges_of(network, plan)),
      solver_(rows_, nodes_, std::span(edges_).first(arcs_)),
      supply_(network.p.weights),
      cost_(edges_.size(), settings_.box),
      x_(plan.flow),
      y_(nodes_ + 1),
      z_(edges_.size()) {
    for (const double weight : network.q.weights) supply_.push_back(-weight);
    supply_.push_back(1);  // the ground's: never the smaller of an edge's two
    settings_.stretch.push_back(INFINITY);
    for (std::size_t e = 0; e < arcs_; ++e) {
        const Arc arc = plan.arcs[e];
        cost_[e] = network.cost_of(arc) - start_.f[arc.i] - start_.g[arc.j];
    }
    for (const Edge edge : edges_) {
        weight_.push_back(stretch(edge) *
                          std::min(std::abs(supply_[edge.tail]), std::abs(supply_[edge.head])));
    }
    const double total_weight = std::accumulate(weight_.begin(), weight_.end(), 0.0);

    // Moves each (flow, reduced cost) onto x z = μ · weight, keeping their scaled difference.
    x_.resize(edges_.size());
    const double product = settings_.gap / total_weight * settings_.cost_scale;
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        const double unit = stretch(edges_[e]);
        const double difference = x_[e] / weight_[e] * unit * settings_.cost_scale - cost_[e] / unit;
        const double greater = (std::abs(difference) + std::sqrt(difference * difference + 4 * product)) / 2;
        z_[e] = unit * (difference > 0 ? product / greater : greater);
        weight_[e] /= total_weight;
        x_[e] = settings_.gap * weight_[e] / z_[e];
    }
}

double RestrictedLp::stretch(Edge edge) const {
    return std::min(settings_.stretch[edge.tail], settings_.stretch[edge.head]);
}

double RestrictedLp::complementarity() const {
    return std::transform_reduce(x_.begin(), x_.end(), z_.begin(), 0.0);
}

bool RestrictedLp::box_binds() const {
    const double grounded = std::accumulate(x_.begin() + static_cast<std::ptrdiff_t>(arcs_), x_.end(), 0.0);
    return settings_.box * grounded > 2 * complementarity();
}

Plan RestrictedLp::plan() const {
    Plan plan{std::vector<Arc>(arcs_), {x_.begin(), x_.begin() + static_cast<std::ptrdiff_t>(arcs_)}};
    for (std::size_t e = 0; e < arcs_; ++e) plan.arcs[e] = {edges_[e].tail, edges_[e].head - rows_};
    return plan;
}

Plan RestrictedLp::support() const {
    Plan plan;
    for (std::size_t e = 0; e < arcs_; ++e) {
        const auto [tail, head] = edges_[e];
        if (x_[e] * stretch(edges_[e]) * settings_.cost_scale <
            z_[e] * std::min(supply_[tail], -supply_[head]))
            continue;
        plan.arcs.push_back({tail, head - rows_});
        plan.flow.push_back(x_[e]);
    }
    return plan;
}

Potentials RestrictedLp::potentials() const {
    Potentials result = start_;
    for (int node = 0; node < rows_; ++node) result.f[node] += y_[node];
    for (int node = rows_; node < nodes_; ++node) result.g[node - rows_] -= y_[node];
    return result;
}

bool RestrictedLp::solve(double target) {
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
        check_stop();
        if (!iterate()) return false;
        if (complementarity() <= target) return true;
    }
    return false;
}

void RestrictedLp::update_residuals() {
    primal_residual_ = supply_;
    dual_residual_.resize(edges_.size());
    inverse_x_.resize(edges_.size());
    inverse_z_.resize(edges_.size());
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        const auto [tail, head] = edges_[e];
        primal_residual_[tail] -= x_[e];
        primal_residual_[head] += x_[e];
        dual_residual_[e] = cost_[e] - (y_[tail] - y_[head]) - z_[e];
    }
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        inverse_x_[e] = 1 / x_[e];
        inverse_z_[e] = 1 / z_[e];
    }
}

/// The Newton direction that removes both residuals and has z dx + x dz = change.
bool RestrictedLp::newton(const std::vector<double>& change, double energy, Direction& direction) {
    std::vector<double> right_side = primal_residual_;
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        const double flow = (x_[e] * dual_residual_[e] - change[e]) * inverse_z_[e];
        right_side[edges_[e].tail] += flow;
        right_side[edges_[e].head] -= flow;
    }
    direction.y.resize(nodes_ + 1);
    if (!solver_.solve(right_side, direction.y, energy)) return false;
    direction.x.resize(edges_.size());
    direction.z.resize(edges_.size());
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        direction.z[e] = dual_residual_[e] - (direction.y[edges_[e].tail] - direction.y[edges_[e].head]);
        direction.x[e] = (change[e] - x_[e] * direction.z[e]) * inverse_z_[e];
    }
    direction.primal_step = longest_step(inverse_x_, direction.x);
    direction.dual_step = longest_step(inverse_z_, direction.z);
    return true;
}

/// Gondzio's corrector: pulls the products that would block a longer step back towards μ.
/// Returns whether that lengthened the step.
bool RestrictedLp::correct_centrality(double mu, std::vector<double>& change, Direction& direction) {
    const double primal = std::min(1.0, 1.5 * direction.primal_step + 0.2);
    const double dual = std::min(1.0, 1.5 * direction.dual_step + 0.2);
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        const double product = (x_[e] + primal * direction.x[e]) * (z_[e] + dual * direction.z[e]);
        const double goal = mu * weight_[e];
        change[e] += std::max(std::min(std::max(product, 0.1 * goal), 10 * goal) - product, -10 * goal);
    }
    Direction corrected{{}, direction.y, {}};
    if (!newton(change, corrector_error * mu, corrected)) return false;
    if (corrected.primal_step + corrected.dual_step < 1.01 * (direction.primal_step + direction.dual_step)) {
        return false;
    }
    direction = std::move(corrected);
    return true;
}

/// One step of Mehrotra's predictor–corrector.
bool RestrictedLp::iterate() {
    update_residuals();
    std::vector<double> change(edges_.size());
    std::vector<double> conductance(arcs_ + nodes_);
    for (std::size_t e = 0; e < edges_.size(); ++e)
        conductance[e < arcs_ ? e : arcs_ + (e - arcs_) / 2] += x_[e] * inverse_z_[e];
    solver_.set_weights(std::span(conductance).first(arcs_), std::span(conductance).subspan(arcs_));
    const double current = complementarity();

    Direction d;
    for (std::size_t e = 0; e < edges_.size(); ++e) change[e] = -x_[e] * z_[e];
    if (!newton(change, predictor_error * current, d)) return false;
    double predicted = 0;
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        predicted += (x_[e] + d.primal_step * d.x[e]) * (z_[e] + d.dual_step * d.z[e]);
    }
    const double mu = current * std::clamp(std::pow(predicted / current, 3), 1e-3, 1.0);
    for (std::size_t e = 0; e < edges_.size(); ++e) change[e] += mu * weight_[e] - d.x[e] * d.z[e];
    if (!newton(change, corrector_error * mu, d)) return false;
    for (int corrector = 0; corrector < max_correctors && std::min(d.primal_step, d.dual_step) < 0.8;
         ++corrector) {
        if (!correct_centrality(mu, change, d)) break;
    }

    // Near the limit of precision a direction can be all rounding error.
    double reached = 0;
    for (std::size_t e = 0; e < edges_.size(); ++e)
        reached += (x_[e] + d.primal_step * d.x[e]) * (z_[e] + d.dual_step * d.z[e]);
    if (!(reached < 100 * current)) return false;
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        x_[e] += d.primal_step * d.x[e];
        z_[e] += d.dual_step * d.z[e];
    }
    for (int node = 0; node < nodes_; ++node) y_[node] += d.dual_step * d.y[node];
    return true;
}

}  // namespace driftback::detail
