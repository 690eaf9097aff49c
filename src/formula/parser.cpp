#include "formula/parser.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>

namespace driftback {
namespace {

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
bool continues_character(char c) {
    return (static_cast<unsigned char>(c) & 0xC0) == 0x80;
}

/// The bytes of the name that `text` starts with: Latin and Greek letters, digits and underscores.
std::size_t name_length(std::string_view text) {
    std::size_t end = 0;
    while (end < text.size()) {
        const char c = text[end];
        if ((c == '\xCE' || c == '\xCF') && end + 1 < text.size() && continues_character(text[end + 1])) {
            end += 2;
        } else if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (end > 0 && is_digit(c))) {
            ++end;
        } else {
            break;
        }
    }
    return end;
}

Expr truth(const Expr& e) {
    return e.op() == Op::less || e.op() == Op::equal ? e : 1 - equal(e, 0);
}

Expr compared(std::string_view relation, const Expr& a, const Expr& b) {
    if (relation == "<") return less(a, b);
    if (relation == ">") return less(b, a);
    if (relation == "<=") return 1 - less(b, a);
    if (relation == ">=") return 1 - less(a, b);
    return relation == "==" ? equal(a, b) : 1 - equal(a, b);
}

class Parser {
public:
    Parser(std::string_view text, const Names& names, const Functions& functions)
        : text_(text), names_(names), functions_(functions) {}

    Expr whole() {
        if (text_.size() > most_formula_bytes) {
            fail(most_formula_bytes,
                 "a formula may have at most " + std::to_string(most_formula_bytes) + " bytes");
        }
        Expr result = either();
        if (here() < text_.size()) unexpected("an operator");
        return result;
    }

private:
    [[noreturn]] void fail(std::size_t at, const std::string& cause,
                           FormulaError::Kind kind = FormulaError::Kind::syntax,
                           const std::string& name = "") const {
        const auto extra = std::ranges::count_if(text_.substr(0, at), continues_character);
        throw FormulaError(cause, static_cast<int>(at - extra) + 1, kind, name);
    }

    [[noreturn]] void unexpected(const std::string& wanted) {
        if (here() == text_.size()) fail(at_, "it ends where " + wanted + " should come");
        const char c = text_[at_];
        if (name_length(text_.substr(at_)) > 0 || is_digit(c) || c == '(')
            fail(at_, "an operator is missing; write a product with *");
        if (c == '%') fail(at_, "write a remainder as mod(a, b)");
        if (c == '[') fail(at_, "only round brackets group, and components have names such as x1");
        if (c == '=') fail(at_, "write only the right-hand side, or == to compare");
        if (c < ' ' || c > '~')
            fail(at_, "this character has no meaning; type - * ^ and digits in plain ASCII");
        fail(at_, std::string("'") + c + "' stands where " + wanted + " should come");
    }

    std::size_t here() {
        at_ = std::min(text_.size(), text_.find_first_not_of(" \t\r\n", at_));
        return at_;
    }

    /// Moves past the first of the symbols or words that comes next, and returns it, or nothing.
    std::string_view take(std::initializer_list<std::string_view> symbols) {
        const std::string_view rest = text_.substr(here());
        for (const std::string_view symbol : symbols) {
            if (!rest.starts_with(symbol) || name_length(rest) > symbol.size()) continue;
            at_ += symbol.size();
            return symbol;
        }
        return {};
    }

    bool took(std::initializer_list<std::string_view> symbols) { return !take(symbols).empty(); }

    Expr nested(Expr (Parser::*rule)()) {
        if (++depth_ > most_formula_nesting) {
            fail(at_ - 1,
                 "a formula may be nested at most " + std::to_string(most_formula_nesting) + " deep");
        }
        Expr result = (this->*rule)();
        --depth_;
        return result;
    }

    /// A part that holds no variable is computed at once, so it can be refused at once.
    Expr finite(std::size_t at, Expr result) const {
        if (result.op() == Op::constant && !std::isfinite(result.value())) {
            fail(at, std::isnan(result.value()) ? "this is not a real number" : "this is infinite");
        }
        return result;
    }

    Expr either() {
        Expr result = both();
        while (took({"or", "||", "|"})) result = max(truth(result), truth(both()));
        return result;
    }

    Expr both() {
        Expr result = negation();
        while (took({"and", "&&", "&"})) result = truth(result) * truth(negation());
        return result;
    }

    Expr negation() { return took({"not"}) ? equal(nested(&Parser::negation), 0) : comparison(); }

    /// a < b < c means a < b and b < c.
    Expr comparison() {
        Expr left = sum();
        std::optional<Expr> all;
        while (true) {
            const std::string_view relation = take({"<=", ">=", "==", "!=", "<", ">"});
            if (relation.empty()) return all.value_or(left);
            const Expr right = sum();
            all = all.value_or(1) * compared(relation, left, right);
            left = right;
        }
    }

    Expr sum() {
        Expr result = product();
        for (std::size_t at = here(); took({"+", "-"}); at = here()) {
            result = finite(at, text_[at] == '+' ? result + product() : result - product());
        }
        return result;
    }

    Expr product() {
        Expr result = signed_power();
        for (std::size_t at = here(); took({"*", "/"}); at = here()) {
            const Expr factor = signed_power();
            if (text_[at] == '/' && factor.is(0)) fail(at, "this divides by zero");
            result = finite(at, text_[at] == '*' ? result * factor : result / factor);
        }
        return result;
    }

    /// −x² is −(x²), and 2^3^2 is 2⁹.
    Expr signed_power() {
        if (took({"-"})) return -nested(&Parser::signed_power);
        if (took({"+"})) return nested(&Parser::signed_power);
        const Expr base = atom();
        const std::size_t at = here();
        return took({"**", "^"}) ? finite(at, pow(base, nested(&Parser::signed_power))) : base;
    }

    void close(std::size_t opened) {
        if (here() == text_.size()) fail(opened, "this bracket is never closed");
        if (!took({")"})) unexpected("an operator or ')'");
    }

    Expr atom() {
        const std::size_t start = here();
        if (took({"("})) {
            Expr inner = nested(&Parser::either);
            close(start);
            return inner;
        }
        if (const std::size_t length = name_length(text_.substr(start)); length > 0) {
            at_ += length;
            return named(start, std::string(text_.substr(start, length)));
        }
        double number = 0;
        const auto [end, error] = std::from_chars(text_.data() + start, text_.data() + text_.size(), number);
        if (error == std::errc::result_out_of_range) fail(start, "this number is beyond double precision");
        if (error != std::errc()) unexpected("a number, a name or '('");
        at_ = end - text_.data();
        return number;
    }

    Expr named(std::size_t start, const std::string& name) {
        using Kind = FormulaError::Kind;
        const auto function = functions_.find(name);
        const std::size_t opened = here();
        if (!took({"("})) {
            if (std::optional<Expr> meaning = names_(name)) return *meaning;
            if (function != functions_.end()) fail(start, "write the argument of " + name + " in brackets");
            fail(start, "unknown name", Kind::unknown_name, name);
        }
        if (function == functions_.end()) {
            if (names_(name)) fail(opened, "an operator is missing; write a product with *");
            fail(start, "unknown function", Kind::unknown_function, name);
        }
        Exprs args = {nested(&Parser::either)};
        while (took({","})) args.push_back(nested(&Parser::either));
        close(opened);
        const int wanted = function->second.arguments;
        if (wanted == 0 ? args.size() < 2 : std::ssize(args) != wanted) {
            fail(start, name + " takes " + (wanted == 0 ? "2 or more" : std::to_string(wanted)) +
                            (wanted == 1 ? " argument, not " : " arguments, not ") +
                            std::to_string(args.size()));
        }
        return finite(start, function->second.build(args));
    }

    std::string_view text_;
    const Names& names_;
    const Functions& functions_;
    std::size_t at_ = 0;
    int depth_ = 0;
};

}  // namespace

Expr parse_formula(std::string_view text, const Names& names, const Functions& functions) {
    return Parser(text, names, functions).whole();
}

bool is_name(std::string_view text) {
    return !text.empty() && name_length(text) == text.size() && text != "and" && text != "or" &&
           text != "not";
}

}  // namespace driftback
