#pragma once

// Each reads one section, given what the problem holds so far.

#include "deck/formulas.hpp"
#include "deck/problem.hpp"

namespace driftback {

/// Sets the problem's `sde` and `linear`.
void read_sde(Deck& deck, FormulaReader& formulas, Problem& problem);

Domain read_domain(const Deck& deck, const Data& data);

/// The share of the data that lies beyond a wall that is not periodic, from a few thousand draws.
double share_outside(const Domain& domain, const Mixture& law);

// These take copies, so that each stage knows only its own formulas.
Stepping read_forward(Deck& deck, FormulaReader formulas, const Problem& problem);
GridSettings read_grid(Deck& deck, FormulaReader formulas, const Problem& problem);
ScoreSettings read_score(Deck& deck, FormulaReader formulas, const Problem& problem);
TrainSettings read_train(Deck& deck, const Problem& problem);
WganSettings read_wgan(Deck& deck, const Problem& problem);
CnpSettings read_cnp(Deck& deck, const Problem& problem);
/// Comes before `[reverse]` is read, since it may settle where that ends.
void settle_truth(Deck& deck, const Problem& problem);
BoundSettings read_bound(Deck& deck, const Problem& problem);
EncodeSettings read_encode(Deck& deck, const Problem& problem);
ReverseSettings read_reverse(Deck& deck, FormulaReader formulas, const Problem& problem);

/// The keys that `[forward]` and `[reverse]` share. `sde` is the one that the stage steps.
Stepping read_stepping(Deck& deck, const std::string& stage, FormulaReader& formulas, const Problem& problem,
                       const Sde& sde);
/// The keys that all training shares, for networks with up to so many inputs.
Training read_training(const Deck& deck, const std::string& section, int inputs);
/// The `points` of a section that measures W₂.
Count read_points_key(Deck& deck, const std::string& section, const Problem& problem);
Method read_method(const Deck& deck, const std::string& stage, const Sde& sde);
/// `spacing` and `t_min`. A list settles the stage's `steps`.
Timetable read_timetable(Deck& deck, const std::string& stage, const Sde& sde);

}  // namespace driftback
