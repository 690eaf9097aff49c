#include <algorithm>
#include <cmath>

#include "core/noise.hpp"
#include "dynamics/fused_driver.hpp"
#include "dynamics/integrator.hpp"
#include "score/exact_score.hpp"

namespace driftback {
namespace detail {

/// x += slope · x + score · (s + error) + noise · z. Forming the increment first keeps small steps in
/// float32.
template <class Real>
struct EulerTerms {
    Real slope;
    Real score;
    Real noise;
};

template <bool WithScore, class Real>
DRIFTBACK_SWEEP void euler_sweep(Block block, int dimension, EulerTerms<Real> terms, const Real* error,
                                 Rows<Real> x, Rows<Real> s, Rows<Real> z) {
    for (int c = 0; c < dimension; ++c) {
        const Real push = WithScore ? terms.score * error[c] : 0;
        for_lanes<Real>(block, [&](auto at) {
            auto increment = fma(terms.slope, at(x[c]), fma(terms.noise, at(z[c]), push));
            if constexpr (WithScore) increment = fma(terms.score, at(s[c]), increment);
            at.put(x[c], at(x[c]) + increment);
        });
    }
}

template <class Real>
struct EulerScheme {
    int dimension;
    PathNoise noise;
    int first_step = 0;  // of the window that `terms` and `score` cover
    const EulerTerms<Real>* terms = nullptr;
    ExactScoreSweep<Real> score{};
    const Real* error = nullptr;  // null when there is no score

    KOKKOS_FUNCTION void operator()(Block block, int step, bool fresh, Rows<Real> x) const {
        const Rows<Real> z = noise.at(block, step, fresh, x.from(dimension));
        const Rows<Real> s = x.from(dimension + noise.rows());
        const EulerTerms<Real> now = terms[step - first_step];
        if (error == nullptr) return euler_sweep<false>(block, dimension, now, error, x, s, z);
        score(block, step - first_step, x, s, s.from(dimension));
        euler_sweep<true>(block, dimension, now, error, x, s, z);
    }
};

}  // namespace detail

namespace {

detail::EulerTerms<double> terms_of(const Dynamics& dynamics, int step) {
    const double t = dynamics.times[step];
    const double dt = dynamics.times[step + 1] - t;
    const double eta = dynamics.eta;
    const double g_squared = dynamics.sde.g_squared(t);
    return {dynamics.sde.slope(t) * dt, dynamics.score ? -(1 + eta * eta) / 2 * g_squared * dt : 0,
            eta * std::sqrt(g_squared * std::abs(dt))};
}

template <class Real>
class Euler final : public Integrator {
public:
    explicit Euler(const Dynamics& dynamics)
        : dynamics_(dynamics),
          scheme_{dynamics.dimension, PathNoise(dynamics.noise, dynamics.dimension)},
          score_(dynamics.score ? std::make_optional<ExactScore<Real>>(*dynamics.score->law) : std::nullopt),
          driver_(dynamics.dimension + scheme_.noise.rows() +
                  (score_ ? dynamics.dimension + score_->work_rows() : 0)) {
        if (dynamics.score) {
            error_ = to_device<Real>("score error", dynamics.score->error);
            scheme_.error = error_.data();
        }
    }

    int window() const override {
        const double by_table = 1e6 / static_cast<double>(score_ ? score_->terms_per_time() : 1);
        const double by_time = 5e8 / dynamics_.cost() / std::max(32, driver_.lanes());
        return static_cast<int>(std::clamp(std::min(by_table, by_time), 1.0, 4096.0));
    }

    Count full_load() const override { return driver_.full_load(); }

    std::optional<Divergence> advance(Field& position, IdRange ids, int from, int to) override {
        if (from < scheme_.first_step || to > last_step_) prepare(from, to);
        return driver_.advance(scheme_, position, ids, from, to);
    }

private:
    void prepare(int from, int to) {
        std::vector<detail::EulerTerms<Real>> terms;
        for (int step = from; step < to; ++step) {
            const auto [slope, score, noise] = terms_of(dynamics_, step);
            terms.push_back({static_cast<Real>(slope), static_cast<Real>(score), static_cast<Real>(noise)});
        }
        terms_ = to_device<detail::EulerTerms<Real>>("euler terms", terms);
        scheme_.terms = terms_.data();
        if (score_)
            scheme_.score =
                score_->at_times(dynamics_.sde, std::span(dynamics_.times).subspan(from, to - from));
        scheme_.first_step = from;
        last_step_ = to;
    }

    const Dynamics& dynamics_;
    detail::EulerScheme<Real> scheme_;
    std::optional<ExactScore<Real>> score_;
    FusedDriver<Real> driver_;
    Kokkos::View<detail::EulerTerms<Real>*> terms_;
    Kokkos::View<Real*> error_;
    int last_step_ = 0;
};

}  // namespace

double euler_spread_ratio(const Dynamics& dynamics, double variance) {
    const auto exact = [&](double t) {
        return std::pow(dynamics.sde.m(t), 2) * variance + dynamics.sde.v(t);
    };
    double stepped = exact(dynamics.times.front());
    for (int step = 0; step < dynamics.steps(); ++step) {
        const auto [slope, score, noise] = terms_of(dynamics, step);
        const double factor = 1 + slope - (dynamics.score ? score / exact(dynamics.times[step]) : 0);
        stepped = factor * factor * stepped + noise * noise;
    }
    return std::sqrt(stepped / exact(dynamics.times.back()));
}

std::unique_ptr<Integrator> make_euler(const Dynamics& dynamics, Scalar precision) {
    return with_real(precision, [&]<class Real>(Real) -> std::unique_ptr<Integrator> {
        return std::make_unique<Euler<Real>>(dynamics);
    });
}

}  // namespace driftback
