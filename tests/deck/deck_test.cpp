#include "deck/problem.hpp"
#include "measure/moments.hpp"
#include "support/scratch.hpp"

namespace driftback::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

const std::string gaussian_data = "kind = \"gaussian\"\nmean = [0, 1]\nstd = 0.5\n";

class Decks : public WithFiles {
protected:
    /// The keys of [data] start on line 5.
    Deck deck(const std::string& data, const Words& overrides = {}) const {
        return Deck::load(file("d.toml", "[sde]\nkind = \"vp\"\n[reverse]\n[data]\n" + data), overrides);
    }

    Problem problem(const std::string& data, const Words& overrides = {}) const {
        Deck read = deck(data, overrides);
        return read_problem(read);
    }

    std::string error(const std::string& data, const Words& overrides = {}) const {
        return refusal([&] { problem(data, overrides); });
    }
};

TEST_F(Decks, OverridesSetAddAndRemove) {
    const Problem p = problem(gaussian_data + "[forward]\n",
                              {"particles=1e3", "sde.kind=VE", "data.std=.25",
                               "forward=", "measure.metrics=[w1,kl]", "seed=9007199254740993"});
    EXPECT_EQ(p.particles, 1000);
    EXPECT_EQ(p.seed, 9007199254740993U);
    EXPECT_EQ(p.sde.preset->kind, Preset::Kind::ve);
    EXPECT_EQ(p.data.law.variances[0][1], 0.0625);
    EXPECT_FALSE(p.forward);
    EXPECT_THAT(p.measure.value_or(MeasureSettings{}).metrics, ElementsAre("w1", "kl"));
}

TEST_F(Decks, TheResolvedDeckResolvesToItself) {
    file("t \"1\".csv", "É;b\n1;2\n3;5\n");
    Deck first = deck("kind = \"file\"\npath = 't \"1\".csv'\nbandwidth = 1e-7\n[measure]\n");
    read_problem(first);
    Deck second = Deck::parse(first.to_toml(), "/elsewhere/deck.toml");
    read_problem(second);
    EXPECT_EQ(second.to_toml(), first.to_toml());
    EXPECT_THAT(first.to_toml(), AllOf(HasSubstr("columns = [\"É\", \"b\"]"), HasSubstr("beta_max = 20.0"),
                                       HasSubstr("points = 2048")));
}

TEST_F(Decks, KeysAreCheckedWithTheirLineAndTheNearestName) {
    EXPECT_THAT(error(gaussian_data + "meen = 1\n"),
                HasSubstr("d.toml, line 8: unknown key 'data.meen'; the nearest is 'data.mean'"));
    EXPECT_THAT(error(gaussian_data + "seed = 1\n"), HasSubstr("the nearest is 'seed'"));
    EXPECT_THAT(error(gaussian_data + "[mesure]\n"),
                HasSubstr("line 8: unknown section 'mesure'; the nearest is [measure]"));
    EXPECT_THAT(error(gaussian_data + "means = [1]\n"),
                AllOf(HasSubstr("line 8: data.means does not apply"), HasSubstr("'data.mean'")));
    EXPECT_THAT(error(gaussian_data + "std = 2\n"), HasSubstr("line 8"));
    EXPECT_THAT(error("kind = \"gausian\"\n"), HasSubstr("the nearest is 'gaussian'"));
    EXPECT_THAT(error("kind = \"point\"\n"), HasSubstr("line 4: data.at is missing"));
    EXPECT_THAT(error("mean = 1\n"), HasSubstr("data.kind is missing"));
    EXPECT_THAT(error(gaussian_data, {"reverse.stpes="}), HasSubstr("the nearest is 'reverse.steps'"));
    EXPECT_THAT(error(gaussian_data, {"steps"}), HasSubstr("key=value"));
    std::string deep;
    for (int part = 0; part < 100000; ++part) deep += "a.";
    EXPECT_THAT(error(deep + "a = 1\n"), HasSubstr("line 5: a key has over"));
}

TEST_F(Decks, ValuesAreCheckedForTypeRangeAndShape) {
    for (const auto& [assignment, cause] : std::vector<std::pair<std::string, std::string>>{
             {"particles=2.5", "particles must be a whole number"},
             {"particles=0", "from 1"},
             {"particles=\"many\"", "not \"many\""},
             {"sde.t_end=0", "above 0"},
             {"sde.beta_max=0.01", "must not be below"},
             {"data.mean=[0, nan]", "not nan"},
             {"data.mean=[[0], 1]", "rows of different lengths"},
             {"data.std=-1", "from 0 up"},
             {"data.std=[1, 2, 3]", "has 3 entries, but needs one number or a list of 2"},
             {"data.covariance=1", "cannot stand beside std"},
             {"score.error=[1]", "a list of 2"},
             {"reverse.start=forward", "needs a [forward]"},
             {"reverse.snapshots=1002", "at most 1001"},
             {"reverse.prior={kind = \"point\", at = 0}", "has dimension 1, but the data have 2"},
             {"reverse=", "nothing to run"},
         }) {
        EXPECT_THAT(error(gaussian_data, {assignment}), HasSubstr(cause));
    }
}

TEST_F(Decks, CovariancesMustBePositiveSemidefiniteOnAnyScale) {
    const std::string start = "kind = \"gaussian\"\nmean = [0, 0]\ncovariance = ";
    EXPECT_THAT(error(start + "[[1, 2], [2, 1]]"),
                HasSubstr("line 7: data.covariance is not positive semidefinite"));
    EXPECT_THAT(error(start + "[[1e12, 0], [0, -1e-12]]"), HasSubstr("not positive semidefinite"));
    EXPECT_THAT(error(start + "[[0, 1e-9], [1e-9, 1]]"), HasSubstr("not positive semidefinite"));
    EXPECT_THAT(error(start + "[[1, 0.5], [0.4, 1]]"), HasSubstr("not symmetric"));
    EXPECT_FALSE(problem(start + "[[0.1, 0.3], [0.3, 0.9]]").data.law.has_density());
    EXPECT_THAT(moments_of(problem(start + "[[2, -1], [-1, 3]]").data.law).covariance.values,
                ElementsAre(DoubleNear(2, 1e-14), DoubleNear(-1, 1e-14), DoubleNear(-1, 1e-14),
                            DoubleNear(3, 1e-14)));
}

TEST_F(Decks, MixturesAreNormalisedAndChecked) {
    const std::string start = "kind = \"mixture\"\nmeans = [[0, 0], [1, 1], [2, 2]]\nstd = [1, 2, 3]\n";
    const Mixture law = problem(start + "weights = [1, 0, 3]").data.law;
    EXPECT_THAT(law.weights, ElementsAre(0.25, 0.75));
    EXPECT_THAT(law.variances.values, ElementsAre(1, 1, 9, 9));
    EXPECT_THAT(error(start + "weights = [1, -1, 3]"), HasSubstr("line 8: data.weights must be"));
    EXPECT_THAT(error(start + "weights = [0, 0, 0]"), HasSubstr("all zero"));
    EXPECT_THAT(error(start + "weights = [1, 1]"), HasSubstr("needs 3"));
}

TEST_F(Decks, ATableIsMergedSmoothedAndStandardised) {
    file("t.csv", "a,b\n10,7\n10,7\n30,7\n30,7\n");
    const std::string data = "kind = \"file\"\npath = \"t.csv\"\nbandwidth = 0.1\n";
    const Mixture standard = problem(data).data.law;
    EXPECT_THAT(standard.means.values, ElementsAre(-1, 0, 1, 0));
    EXPECT_THAT(standard.variances.values, ElementsAre(DoubleNear(0.01, 1e-16), 0));
    EXPECT_THAT(problem(data, {"data.standardize=false"}).data.law.variances.values,
                ElementsAre(DoubleNear(1, 1e-15), 0));
}

TEST_F(Decks, HeldOutRowsAreApartFromTheRest) {
    file("t.csv", "a\n1\n2\n3\n4\n5\n6\n7\n8\n");
    const Data data =
        problem("kind = \"file\"\npath = \"t.csv\"\nholdout = 0.25\nstandardize = false\n").data;
    std::vector<double> all = data.held_out.value_or(Mixture{}).means.values;
    EXPECT_EQ(all.size(), 2);
    all.insert(all.end(), data.law.means.values.begin(), data.law.means.values.end());
    EXPECT_THAT(all, testing::UnorderedElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

}  // namespace
}  // namespace driftback::test
