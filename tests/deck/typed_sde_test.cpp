#include <gmock/gmock.h>

#include "deck/problem.hpp"
#include "formula/tape.hpp"
#include "support/scratch.hpp"

namespace driftback::test {
namespace {

class TypedDecks : public WithFiles {
protected:
    Deck deck(const std::vector<std::string>& overrides) const {
        return Deck::load(file("d.toml", R"toml([data]
kind = "point"
at = [1, 2]
[sde]
kind = "formula"
variables = ["s", "v"]
parameters = { force = "-κ*s", "κ" = "2*half", half = 0.5 }
drift = ["v", "force"]
diffusion = [0, "sqrt(v)"]
[forward]
observables = { "P(s > 0.5)" = "s > 0.5", top = "running_max(s) + integral(v) - running_max(s)/2" }
)toml"),
                          overrides);
    }

    Problem problem(const std::vector<std::string>& overrides) const {
        Deck read = deck(overrides);
        return read_problem(read);
    }

    std::string error(const std::vector<std::string>& overrides) const {
        return refusal([&] { problem(overrides); });
    }
};

TEST_F(TypedDecks, ParametersMayBeFormulasInAnyOrder) {
    const Problem p = problem({"sde.parameters.half=1.5"});
    EXPECT_EQ(Tape(p.sde.drift)(std::array{2.0, 0.0}, {})[1], -6);
    EXPECT_EQ(p.sde.brownian_motions(), 1);
    EXPECT_EQ(p.forward->observables.accumulators.size(), 2);
    EXPECT_THAT(p.data.names, testing::ElementsAre("s", "v"));
    EXPECT_FALSE(p.forward->steps);
}

TEST_F(TypedDecks, OverridesNeedNoQuotesAndTheResolvedDeckResolvesToItself) {
    Deck first =
        deck({"sde.diffusion=[[max(s, 1), 0], [v, -t]]", "forward.observables.top=", "domain.lower=[0, -inf]",
              "domain.upper=[9, inf]", "domain.boundary=[[absorbing, reflecting], periodic]"});
    const Problem p = read_problem(first);
    EXPECT_EQ(p.sde.noise[0].rows.size(), 2);
    EXPECT_EQ(p.domain.axes[0].upper.kind, Boundary::reflecting);
    EXPECT_EQ(p.domain.axes[1].upper.kind, Boundary::open);
    EXPECT_THAT(p.forward->observables.names, testing::ElementsAre("P(s > 0.5)"));
    Deck second = Deck::parse(first.to_toml(), "deck.toml");
    read_problem(second);
    EXPECT_EQ(second.to_toml(), first.to_toml());
    EXPECT_EQ(deck({"sde.parameters.half=1"}).changes_since(deck({})).at(0).name, "sde.parameters");
}

TEST_F(TypedDecks, AnErrorShowsItsLineEntryAndColumn) {
    EXPECT_THAT(
        error({"sde.parameters.force="}),
        testing::EndsWith("d.toml, line 8: sde.drift (entry 2) at column 1: unknown name 'force'. The "
                          "variables are s, v and t; sde.parameters has half, κ\n    force\n    ^"));
    EXPECT_THAT(error({"sde.diffusion=κ*sqr(v)"}),
                testing::EndsWith("the nearest is 'sqrt'\n    κ*sqr(v)\n      ^"));
}

TEST_F(TypedDecks, WhatCannotWorkIsRefusedWithTheCause) {
    const std::string linear = "sde={kind='linear', A=-1, B=[[1], [1]]}";
    const std::string walls = "domain={lower=0, boundary='reflecting'}";
    for (const auto& [overrides, cause] : std::vector<std::pair<std::vector<std::string>, std::string>>{
             {{"sde.drift=-s"}, "needs a list of 2"},
             {{"sde.drift=[integral(s), 0]"}, "only observables"},
             {{"sde.diffusion=[[1, 2]]"}, "needs 2 × m"},
             {{"sde.parameters.half=force"}, "in a circle"},
             {{"sde.parameters.t=1"}, "already has a meaning"},
             {{"sde.parameters=3"}, "must be a table"},
             {{"sde.variables=[s, s]"}, "already has a meaning"},
             {{"sde.variables=[s, 2v]"}, "no digit first"},
             {{"sde.nonnegative=w"}, "the variables are s, v"},
             {{"forward.method=sra1"}, "needs additive noise"},
             {{"forward.method=exact"}, "needs a preset"},
             {{"forward.method=milstein", "sde.diffusion=[v, 1]"}, "1 and 2 of sde.diffusion do not commute"},
             {{"forward.steps=5", "forward.tolerance=1"}, "cannot stand beside"},
             {{"forward.pilot=0"}, "needs forward.steps"},
             {{"reverse={}"}, "not known for a typed SDE"},
             {{"score={kind='formula', formula=0}", "reverse.start=exact"}, "needs p_T in closed form"},
             {{"score={kind='formula', formula=0}", "reverse.start=prior"}, "needs a [reverse.prior]"},
             {{"sde={kind='vp'}", "forward=", "reverse={}", walls}, "between walls"},
             {{linear, "forward=", "reverse={}"}, "not controllable"},
             {{walls, "domain.boundary=absorbing", "reverse={}"}, "cannot run with an absorbing wall"},
             {{walls, "domain.boundary=periodic"}, "periodic on one side"},
             {{walls, "domain.upper=-1"}, "must be above"},
             {{walls, "domain.lower=5"}, "100% of the data"},
             {{walls, "domain.lower=-inf"}, "has no wall"},
         }) {
        EXPECT_THAT(error(overrides), testing::HasSubstr(cause)) << overrides.back();
    }
}

TEST_F(TypedDecks, AColumnNamedLikeAnotherVariableIsAmbiguous) {
    file("t.csv", "y,x\n1,2\n3,5\n");
    const std::vector<std::string> table = {"data={kind='file', path='t.csv'}", "sde={kind='vp'}",
                                            "forward.observables={a='x'}"};
    EXPECT_THAT(error(table), testing::HasSubstr("x is variable 1, but the file's column x is component 2"));
    EXPECT_TRUE(problem({table[0], table[1], "forward={}"}).forward);
}

}  // namespace
}  // namespace driftback::test
