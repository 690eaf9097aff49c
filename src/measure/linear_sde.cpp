#include "measure/linear_sde.hpp"

#include <algorithm>
#include <cmath>

#include "measure/algebra.hpp"
#include "measure/dense.hpp"

namespace driftback {
namespace {

using Matrix = Eigen::MatrixXd;

Points points_of(const Matrix& matrix) {
    Points points(matrix.rows(), static_cast<int>(matrix.cols()));
    as_matrix(points) = matrix;
    return points;
}

/// X_t = X_0 + growth X_0 + shift + N(0, covariance). Holding e^(At) − I keeps short times accurate.
struct Transition {
    Matrix growth;
    Matrix shift;
    Matrix covariance;

    Matrix flow() const { return growth + Matrix::Identity(growth.rows(), growth.rows()); }

    void double_time() {
        const Matrix whole = flow();
        covariance += Matrix(whole * covariance) * Matrix(whole.transpose());
        shift += Matrix(whole * shift);
        growth += Matrix(whole * growth);
    }
};

int doublings_for(const LinearSde& sde, double t) {
    return std::clamp(std::ilogb(fastest_rate(sde.a) * t), -4, 2000) + 4;
}

/// Taylor's series for a time so short that it converges fast, and then doubling.
Transition transition(const LinearSde& sde, double t) {
    const int doublings = doublings_for(sde, t);
    const double h = std::ldexp(t, -doublings);
    const Matrix a = h * as_matrix(sde.a);
    const Matrix b = as_matrix(sde.b);
    Transition term{a, h * Eigen::Map<const Matrix>(sde.shift.data(), sde.dimension(), 1),
                    h * Matrix(b * Matrix(b.transpose()))};
    Transition sum = term;
    for (int n = 2; n < 16; ++n) {
        const Matrix half = a * term.covariance;
        term = {Matrix(a * term.growth) / n, Matrix(a * term.shift) / n, (half + half.transpose()) / n};
        sum = {sum.growth + term.growth, sum.shift + term.shift, sum.covariance + term.covariance};
    }
    for (int k = 0; k < doublings; ++k) sum.double_time();
    return sum;
}

Matrix covariance_at(const Mixture& data, Count shape, const Transition& to_t) {
    const int d = data.dimension();
    Matrix root = data.rotated() ? Matrix(as_matrix(data.axes).middleRows(shape * d, d).transpose())
                                 : Matrix::Identity(d, d);
    for (int j = 0; j < d; ++j) root.col(j) *= std::sqrt(data.variances[shape][j]);
    root = to_t.flow() * root;
    return Matrix(root * Matrix(root.transpose())) + to_t.covariance;
}

/// A covariance as D C D with C of unit diagonal, so that a component on a small scale counts like any other.
struct Correlation {
    Eigen::VectorXd scale;
    Spectrum spectrum;

    explicit Correlation(const Matrix& covariance) : scale(covariance.diagonal().cwiseMax(0).cwiseSqrt()) {
        for (double& s : scale) s = s > 0 ? s : 1;
        spectrum = spectrum_of(
            points_of(scale.cwiseInverse().asDiagonal() * covariance * scale.cwiseInverse().asDiagonal()));
    }

    bool singular() const { return spectrum.values[0] < 1e-13; }

    /// C^power
    Matrix power(double exponent) const {
        Matrix scaled = as_matrix(spectrum.axes);
        for (int j = 0; j < scale.size(); ++j)
            scaled.row(j) *= spectrum.values[j] > 1e-15 ? std::pow(spectrum.values[j], exponent) : 0;
        return Matrix(as_matrix(spectrum.axes).transpose()) * scaled;
    }
};

}  // namespace

double fastest_rate(const Points& a) {
    // Gelfand's formula: the n-th root of the norm of the n-th power.
    Matrix power = as_matrix(a).cwiseAbs();
    double log_rate = 0;
    for (int squarings = 0;; ++squarings) {
        const double largest = power.maxCoeff();
        if (largest == 0) return 0;
        log_rate += std::ldexp(std::log(largest), -squarings);
        if (squarings == 8) return std::exp(log_rate);
        power /= largest;
        power = Matrix(power * power);
    }
}

Sde LinearSde::as_sde(double t_end) const {
    const Exprs x = variables(dimension());
    Sde sde{Exprs(shift.begin(), shift.end()),
            columns_of(Exprs(b.values.begin(), b.values.end()), b.dimension), t_end};
    for (int i = 0; i < dimension(); ++i) {
        for (int j = 0; j < dimension(); ++j) sde.drift[i] += a[i][j] * x[j];
    }
    sde.linear_step = [*this](double h) { return step(h); };
    return sde;
}

LinearStep LinearSde::step(double h) const {
    const Transition one = transition(*this, h);
    // The symmetric root changes smoothly with h, which keeps the two runs of a pilot close.
    const Correlation noise(one.covariance);
    return {points_of(one.growth), points_of(one.shift).values,
            points_of(noise.scale.asDiagonal() * noise.power(0.5))};
}

LinearStep LinearSde::forced_step(double h) const {
    const int doublings = doublings_for(*this, h);
    const double part = std::ldexp(h, -doublings);
    const Matrix short_a = part * as_matrix(a);
    Matrix term = part * Matrix::Identity(dimension(), dimension());
    Matrix steady = term;
    Matrix rising = term / 2;
    for (int n = 2; n < 16; ++n) {
        term = Matrix(short_a * term) / n;
        steady += term;
        rising += term / (n + 1);
    }
    Matrix growth = as_matrix(a) * steady;
    for (int k = 0; k < doublings; ++k) {
        rising += (Matrix(growth * rising) + steady) / 2;
        steady = 2 * steady + Matrix(growth * steady);
        growth = 2 * growth + Matrix(growth * growth);
    }
    LinearStep result = step(h);
    result.steady = points_of(steady);
    result.rising = points_of(rising);
    return result;
}

Mixture LinearSde::law_at(const Mixture& data, double t) const {
    const int d = dimension();
    const Transition to_t = transition(*this, t);
    Mixture law{data.weights, scalar_products(data.means, points_of(to_t.flow())), Points(0, d),
                Points(0, d)};
    as_matrix(law.means).rowwise() += to_t.shift.col(0).transpose();
    for (Count shape = 0; shape < data.variances.size(); ++shape) {
        const Spectrum spectrum = spectrum_of(points_of(covariance_at(data, shape, to_t)));
        for (int j = 0; j < d; ++j) {
            // Rounding can make a tiny variance negative.
            law.variances.values.push_back(spectrum.values[j] > 0 ? spectrum.values[j]
                                                                  : 1e-16 * spectrum.values.back());
            law.axes.append(spectrum.axes[j]);
        }
    }
    return law;
}

std::optional<std::vector<double>> LinearSde::flat_direction(const Mixture& data, double t) const {
    const Transition to_t = transition(*this, t);
    for (Count shape = 0; shape < data.variances.size(); ++shape) {
        const Correlation spread(covariance_at(data, shape, to_t));
        if (!spread.singular()) continue;
        const Eigen::VectorXd direction =
            as_matrix(spread.spectrum.axes).row(0).transpose().cwiseQuotient(spread.scale).normalized();
        return std::vector<double>(direction.begin(), direction.end());
    }
    return std::nullopt;
}

std::optional<LinearSde::Stationary> LinearSde::stationary() const {
    const double rate = fastest_rate(a);
    if (rate == 0) return std::nullopt;
    Transition far = transition(*this, 1 / rate);
    // A mode that has not decayed after 2⁴⁴ of the fastest one's times is taken never to.
    for (int doublings = 0; !(far.flow().norm() < 1e-10); ++doublings) {
        if (doublings == 44) return std::nullopt;
        far.double_time();
    }
    far.double_time();
    const Matrix covariance = (far.covariance + far.covariance.transpose()) / 2;
    Stationary result{points_of(far.shift).values, points_of(covariance), {}};
    const Correlation spread(covariance);
    if (spread.singular()) return result;
    const Matrix precision = spread.scale.cwiseInverse().asDiagonal() * spread.power(-1) *
                             spread.scale.cwiseInverse().asDiagonal();
    result.reverse_matrix =
        points_of(as_matrix(a) + Matrix(Matrix(as_matrix(scalar_products(b, b))) * precision));
    return result;
}

}  // namespace driftback
