#include "formula/op.hpp"

#include <cmath>
#include <stdexcept>

namespace driftback {

double compute(Op op, double a, double b, double c) {
    if (std::isnan(a) || (op != Op::where && std::isnan(b))) return NAN;
    // clang-format off
    switch (op) {
        case Op::add:      return a + b;
        case Op::multiply: return a * b;
        case Op::divide:   return a / b;
        case Op::power:    return std::pow(a, b);
        case Op::min:      return std::fmin(a, b);
        case Op::max:      return std::fmax(a, b);
        case Op::less:     return a < b ? 1 : 0;
        case Op::equal:    return a == b ? 1 : 0;
        case Op::where:    return a != 0 ? b : c;
        case Op::abs:      return std::abs(a);
        case Op::floor:    return std::floor(a);
        case Op::sqrt:     return std::sqrt(a);
        case Op::exp:      return std::exp(a);
        case Op::expm1:    return std::expm1(a);
        case Op::log:      return std::log(a);
        case Op::log1p:    return std::log1p(a);
        case Op::sin:      return std::sin(a);
        case Op::cos:      return std::cos(a);
        case Op::tanh:     return std::tanh(a);
        case Op::asin:     return std::asin(a);
        case Op::acos:     return std::acos(a);
        case Op::atan2:    return std::atan2(a, b);
        case Op::erf:      return std::erf(a);
        case Op::erfc:     return std::erfc(a);
        default:           throw std::logic_error("only a kernel can evaluate noise or a score");
    }
    // clang-format on
}

}  // namespace driftback
