#include "io/table.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "support/scratch.hpp"

namespace driftback::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

class Tables : public WithFiles {
protected:
    Table read(const std::string& text, const Names& columns = {}, const std::string& weights = "") const {
        return read_table({file("t.csv", text), columns, weights});
    }

    std::string error(const std::string& text, const Names& columns = {},
                      const std::string& weights = "") const {
        return refusal([&] { read(text, columns, weights); });
    }
};

TEST_F(Tables, ReadTheSameHoweverTheyWereSaved) {
    for (const char* text : {
             "name,a,b\nu,1.5,-2\nv,3,4.25\n",
             "name,a,b\nu,1.5,-2\nv,3,4.25",
             "name;a;b\nu;1,5;-2\nv, w;3;4,25\n",
             "name\ta\tb\nu; t\t1.5\t-2\nv, w\t3\t4.25\n",
             "\xEF\xBB\xBF\"a\",\"b\",name\r\n1.5,\"-2\",\"u, \"\"x\"\"\"\r\n3,4.25,\"v\r\nw\"\r\n",
             "name,a,b\nu,\"1,5\",-2\nv,3,\"4,25\"\n",
             "name,a,b\ru,1.5,-2\rv,3,4.25\r",
             "\n\nname,a,b\n\nu,1.5,-2\n,,\n  \nv,3,4.25\n\n",
             "Field notes, spring 2024\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "Notes, spring, north, by boat\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "Field notes,,\n,,\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "Exported,2024\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "sep=;\nname;a;b;\nu;1.5;-2;\nv;3;4.25;\n",
             "NAME, A , B\nu, +1.5 , −2\nv, 3e0, 4.25\n",
             ",a,b\n0,1.5,-2\n1,3,4.25\n",
             "Unnamed: 0,a,b\n0,1.5,-2\n1,3,4.25\n",
             "# a b\n1.5   -2\n 3 4.25 \n",
             "# a,b\n1.5,-2\n3,4.25\n",
             "a,b\n1.5,-2,\n3,4.25,\n",
         }) {
        for (const Names& columns : {Names{"a", "b"}, Names{}}) {
            SCOPED_TRACE(text);
            const Table table = read(text, columns);
            EXPECT_THAT(table.cloud.points.values, ElementsAre(1.5, -2, 3, 4.25));
            EXPECT_THAT(table.names, ElementsAre(testing::StrCaseEq("a"), testing::StrCaseEq("b")));
            EXPECT_EQ(table.skipped, 0);
        }
    }
}

TEST_F(Tables, NeedNoHeaderAndMayHaveOneColumn) {
    EXPECT_THAT(read("1.5,-2\n3,4\n").names, ElementsAre("x", "y"));
    EXPECT_THAT(read("Title\n1.5,-2\n3,4\n", {"y"}).cloud.points.values, ElementsAre(-2, 4));
    EXPECT_THAT(read("My title\nlength\n1.5\n2\n").cloud.points.values, ElementsAre(1.5, 2));
    EXPECT_THAT(read("bill length\n1,5\n2,25\n", {"Bill Length"}).cloud.points.values,
                ElementsAre(1.5, 2.25));
    EXPECT_THAT(read("0,1\n0.5,2\n", {"1"}).cloud.points.values, ElementsAre(2));
}

TEST_F(Tables, SkipAndCountRowsWithAMissingValueInAChosenColumnOnly) {
    const Table table = read("a,b,w,c\n1,NA,1,0\n2,3,2,\n,4,1,0\n5,6,nan,0\n7,8,0.5,text\n", {"b", "a"}, "w");
    EXPECT_THAT(table.cloud.points.values, ElementsAre(3, 2, 8, 7));
    EXPECT_THAT(table.cloud.weights, ElementsAre(2, 0.5));
    EXPECT_EQ(table.skipped, 3);
}

TEST_F(Tables, NameTheLineAndTheCause) {
    EXPECT_THAT(error("n,a\n\"two\nlines\",1\n\nv,1.5 mm\nw,2\n", {"a"}),
                HasSubstr("t.csv, line 5: '1.5 mm' in column 'a' is not a number"));
    EXPECT_THAT(error("a,b\nabc,1\n2,3\n4,5\n"), HasSubstr("line 2: 'abc'"));
    EXPECT_THAT(error("a,b,c\nmm,kg,s\n1,2,3\n"), HasSubstr("line 2: 'mm'"));
    EXPECT_THAT(error("a,b\r\n1,2\r\n3,inf\r\n"), HasSubstr("line 3: column 'b' is infinite"));
    EXPECT_THAT(error("a,b\n1,2\n3,4,5\n6,7\n"),
                HasSubstr("line 3: the row that starts with '3' has 3 cells"));
    EXPECT_THAT(error("a,b\n1,2\n\"3,4\n6,7\n", {"a", "b"}),
                HasSubstr("line 3: a quote is opened and never closed"));
    EXPECT_THAT(error("a,w\n1,2\n3,-1\n", {"a"}, "w"), HasSubstr("line 3: the weight -1 is negative"));
    EXPECT_THAT(error("a,w\n1,0\n", {"a"}, "w"), HasSubstr("every weight is zero"));
    EXPECT_THAT(error("length,depth\n1,2\n", {"lenght"}), HasSubstr("the nearest is 'length'"));
    EXPECT_THAT(error("a,a\n1,2\n", {"a"}), HasSubstr("2 columns are named 'a'"));
    EXPECT_THAT(error("l\xE4nge,b\n1,2\n"), HasSubstr("not UTF-8"));
    EXPECT_THAT(error(std::string("\xFF\xFE"
                                  "a\0,\0b\0",
                                  8)),
                HasSubstr("UTF-8"));
    EXPECT_THAT(error(""), HasSubstr("is empty"));
    EXPECT_THAT(error("a,b\n", {"a"}), HasSubstr("has no rows"));
    EXPECT_THAT(error("a,b\nNA,1\n", {"a"}), HasSubstr("every row has a missing value"));
}

TEST_F(Tables, DoNotGuessWhereTwoReadingsArePlausible) {
    EXPECT_THAT(error("a\tb\n3,750\t1\n4,200\t2\n"),
                HasSubstr("line 2: '3,750' may have a decimal comma or a thousands separator"));
    EXPECT_THAT(read_table({file("t.csv", "a;b\n3,750;1\n"), {}, "", true}).cloud.points.values,
                ElementsAre(3.75, 1));
    EXPECT_THAT(error("a;b\n1,5;2\n1.234;2\n"), HasSubstr("line 3"));
    EXPECT_THAT(error("a;b\n1,5;3.750\n", {"b"}), HasSubstr("thousands"));
    EXPECT_THAT(error("a\n1,5\n2,25\n"), HasSubstr("one column with decimal commas"));
    EXPECT_THAT(read_table({file("t.csv", "1,5\n2,25\n"), {}, "", true}).cloud.points.values,
                ElementsAre(1.5, 2.25));
    EXPECT_THAT(error("country,2019,2020\nu,1,2\nv,3,4\n"), HasSubstr("may be a header"));
    EXPECT_THAT(error("0,1\n0.5,2\n"), HasSubstr("may be a header"));
    EXPECT_THAT(error(",0,1\n0,0.5,2\n1,3,4\n"), HasSubstr("may be a header"));
}

RC_GTEST_FIXTURE_PROP(Tables, AnyTextIsReadOrRefusedCleanly, ()) {
    const Names pieces = {"1", "2.5", "3,5", "a",  "b",  ",",  ";", "\t",
                          " ", "\n",  "\n",  "\r", "\"", "NA", "#", "-"};
    std::string text;
    for (const std::string& piece : *rc::gen::container<Names>(rc::gen::elementOf(pieces))) text += piece;
    for (const Names& columns : {Names{"a"}, Names{}}) {
        refusal([&] {
            const Table table = read(text, columns);
            RC_ASSERT(table.cloud.points.size() == std::ssize(table.cloud.weights));
            RC_ASSERT(table.cloud.points.size() > 0);
        });
    }
}

}  // namespace
}  // namespace driftback::test
