#pragma once

#include <map>
#include <string>
#include <vector>

#include "deck/problem.hpp"
#include "formula/parser.hpp"

namespace driftback {

/// Reads a deck's formulas, in its variables and parameters. Every failure is an InputError that shows the
/// place.
class FormulaReader {
public:
    FormulaReader(const Deck& deck, const Data& data);

    const std::vector<std::string>& variables() const { return variables_; }
    /// Those read so far.
    const std::vector<Typed>& typed() const { return typed_; }

    ArrayOf<Expr> array(const std::string& key);
    /// A formula for each component. One that holds no variable may stand for all.
    Exprs per_component(const std::string& key);
    /// A formula that was typed in the user's units, in the variables of the SDE.
    Expr in_users_units(const Expr& typed) const;
    /// They are such formulas.
    Observables observables(const std::string& key);

private:
    Expr parse(const std::string& key, const std::string& entry, const Value& value, const Names& names,
               const Functions& functions = standard_functions()) const;
    Names known() const;
    void read_variables();
    void read_parameters();

    const Deck& deck_;
    const Data& data_;
    std::vector<std::string> variables_;
    Exprs user_;  // the components in the user's units
    std::map<std::string, Expr> meanings_;
    std::map<std::string, std::string> ambiguous_;  // names that may not be used, and why
    std::vector<Typed> typed_;
};

}  // namespace driftback
