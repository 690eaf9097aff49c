#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "deck/laws.hpp"
#include "io/table.hpp"
#include "measure/algebra.hpp"

namespace driftback {
namespace {

int checked_dimension(const Deck& deck, const std::string& key, Count dimension) {
    if (dimension > max_dimension)
        deck.fail(key, fmt::format("has {} components; the limit is {}", dimension, max_dimension));
    return static_cast<int>(dimension);
}

Points rows_of(std::vector<double> values, int dimension) {
    Points rows(0, dimension);
    rows.values = std::move(values);
    return rows;
}

Points squares(const Deck& deck, const std::string& key, std::vector<double> deviations, int dimension) {
    for (double& value : deviations) {
        value *= value;
        if (std::isinf(value)) deck.fail(key, "is too large: its square overflows");
    }
    return rows_of(std::move(deviations), dimension);
}

/// Tests the correlation matrix, so that a component on a small scale is judged like any other.
void require_covariance(const Deck& deck, const std::string& key, const std::string& which, Points matrix) {
    const int d = matrix.dimension;
    std::vector<double> deviations(d);
    for (int c = 0; c < d; ++c)
        deviations[c] = matrix[c][c] != 0 ? std::sqrt(std::abs(matrix[c][c])) : 1e-150;
    for (int i = 0; i < d; ++i) {
        for (int j = 0; j < d; ++j)
            matrix[i][j] = std::clamp(matrix[i][j] / deviations[i] / deviations[j], -2.0, 2.0);
    }
    for (int i = 0; i < d; ++i) {
        for (int j = 0; j < i; ++j) {
            if (std::abs(matrix[i][j] - matrix[j][i]) <= 1e-8) continue;
            deck.fail(key, fmt::format("{}is not symmetric: see row {}, column {}", which, i + 1, j + 1));
        }
    }
    if (eigenvalues_of(matrix).front() < -1e-9) deck.fail(key, which + "is not positive semidefinite");
}

/// Gives `law` the principal axes of these matrices, or none if all are diagonal.
void set_covariances(const Deck& deck, const std::string& key, const Points& matrices, Mixture& law) {
    const int d = law.dimension();
    bool diagonal = true;
    for (Count row = 0; row < matrices.size(); ++row) {
        for (int c = 0; c < d; ++c) diagonal = diagonal && (c == row % d || matrices[row][c] == 0);
    }
    for (Count first = 0; first < matrices.size(); first += d) {
        const Points matrix = matrices.slice({first, d});
        require_covariance(deck, key, matrices.size() > d ? fmt::format("number {} ", first / d + 1) : "",
                           matrix);
        if (diagonal) {
            for (int c = 0; c < d; ++c) law.variances.values.push_back(matrix[c][c]);
            continue;
        }
        const Spectrum spectrum = spectrum_of(matrix);
        for (int j = 0; j < d; ++j) {
            // What is lost in the rounding of the entries along an axis is a variance of zero.
            double entries = 0;
            for (int c = 0; c < d; ++c) entries += spectrum.axes[j][c] * spectrum.axes[j][c] * matrix[c][c];
            law.variances.values.push_back(spectrum.values[j] > 1e-14 * d * entries ? spectrum.values[j] : 0);
            law.axes.append(spectrum.axes[j]);
        }
    }
}

/// Whether the section has `std`. It must have that or `matrix_key`, and not both.
bool has_std(const Deck& deck, const std::string& section, const std::string& matrix_key) {
    if (deck.has(section + ".std") && deck.has(matrix_key)) deck.fail(matrix_key, "cannot stand beside std");
    if (!deck.has(section + ".std") && !deck.has(matrix_key))
        deck.fail(section + ".std", "or " + matrix_key + " is needed");
    return deck.has(section + ".std");
}

Mixture one_mode(const Deck& deck, const std::string& section, const std::string& key) {
    const Array centre = deck.numbers(key);
    const Count wanted =
        deck.has(section + ".dimension") ? deck.count(section + ".dimension") : std::ssize(centre.values);
    const int d = checked_dimension(deck, key, wanted);
    return {{1.0}, rows_of(per_component(deck, key, d), d), Points(0, d), Points(0, d)};
}

Mixture read_gaussian(const Deck& deck, const std::string& section) {
    Mixture law = one_mode(deck, section, section + ".mean");
    const int d = law.dimension();
    const std::string key = section + ".covariance";
    if (has_std(deck, section, key)) {
        law.variances = squares(deck, section + ".std", per_component(deck, section + ".std", d), d);
        return law;
    }
    const Array matrix = deck.numbers(key);
    if (matrix.shape != Shape{d, d} && (d > 1 || matrix.values.size() > 1)) {
        deck.wrong_shape(key, fmt::format("{0} × {0} to match the mean", d));
    }
    set_covariances(deck, key, rows_of(matrix.values, d), law);
    return law;
}

void read_mixture_shapes(const Deck& deck, const std::string& section, Mixture& law) {
    const int d = law.dimension();
    const Count modes = law.modes();
    if (const std::string key = section + ".covariances"; !has_std(deck, section, key)) {
        const Array matrices = deck.numbers(key);
        if (matrices.shape != Shape{modes, d, d} && (d > 1 || matrices.shape != Shape{modes})) {
            deck.wrong_shape(key, fmt::format("{} × {} × {}: a matrix for each mode", modes, d, d));
        }
        return set_covariances(deck, key, rows_of(matrices.values, d), law);
    }
    const std::string key = section + ".std";
    const Array given = deck.numbers(key);
    std::vector<double> deviations;
    if (given.shape == Shape{modes, d}) {
        deviations = given.values;
    } else if (given.shape.empty() || given.shape == Shape{modes}) {
        for (const double deviation : given.values) deviations.insert(deviations.end(), d, deviation);
    } else {
        deck.wrong_shape(key, fmt::format("one number, {0} (one for each mode) or {0} × {1}", modes, d));
    }
    law.variances = squares(deck, key, deviations, d);
}

/// Without weightless modes, and with one shape if all modes have the same.
Mixture simplified(const Mixture& law) {
    const int d = law.dimension();
    const auto repeats_first = [&](const Points& rows, Count period) {
        return rows.size() == 0 || std::equal(rows[period], rows[rows.size()], rows[0]);
    };
    const bool shared = repeats_first(law.variances, 1) && repeats_first(law.axes, d);
    const double largest = std::ranges::max(law.weights);
    Mixture result{{}, Points(0, d), Points(0, d), Points(0, d)};
    for (Count k = 0; k < law.modes(); ++k) {
        if (law.weights[k] / largest == 0) continue;
        result.weights.push_back(law.weights[k] / largest);
        result.means.append(law.means[k]);
        if (shared && result.modes() > 1) continue;
        result.variances.append(law.variances[law.shape_of(k)]);
        for (int j = 0; j < d && law.rotated(); ++j) result.axes.append(law.axes[law.shape_of(k) * d + j]);
    }
    const double total = std::accumulate(result.weights.begin(), result.weights.end(), 0.0);
    for (double& weight : result.weights) weight /= total;
    return result;
}

Mixture read_mixture(Deck& deck, const std::string& section) {
    const Array means = deck.numbers(section + ".means");
    if (means.shape.empty() || means.shape.size() > 2)
        deck.wrong_shape(section + ".means", "a row for each mode");
    const int d = checked_dimension(deck, section + ".means", means.shape.size() == 2 ? means.shape[1] : 1);
    const Count modes = means.shape[0];

    const std::string key = section + ".weights";
    deck.settle(key, {Value::List(modes, Value{1.0})});
    const Array weights = deck.numbers(key);
    if (weights.shape != Shape{modes}) deck.wrong_shape(key, fmt::format("{}, one for each mode", modes));
    if (std::ranges::max(weights.values) == 0) deck.fail(key, "are all zero");

    Mixture law{weights.values, rows_of(means.values, d), Points(0, d), Points(0, d)};
    read_mixture_shapes(deck, section, law);
    return simplified(law);
}

}  // namespace

std::vector<double> per_component(const Deck& deck, const std::string& key, int dimension) {
    const Array array = deck.numbers(key);
    if (array.shape.empty()) return std::vector<double>(dimension, array.values[0]);
    if (array.shape != Shape{dimension}) {
        deck.wrong_shape(key, fmt::format("one number or a list of {}, the dimension", dimension));
    }
    return array.values;
}

Mixture typed_law(Deck& deck, const std::string& section) {
    const std::string& kind = deck.text(section + ".kind");
    if (kind == "gaussian") return read_gaussian(deck, section);
    if (kind == "mixture") return read_mixture(deck, section);
    Mixture point = one_mode(deck, section, section + ".at");
    point.variances = Points(1, point.dimension());
    return point;
}

}  // namespace driftback
