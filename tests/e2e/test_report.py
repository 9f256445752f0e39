"""`report` in a real browser, and the graphs of `paths` and `loops` through Graphviz."""
import os
import random
import re
import shutil
import subprocess
import xml.etree.ElementTree as xml

import pytest
from selenium.webdriver import ActionChains, Keys

from bench.browser import chromium
from harness import BUILD, PROGRAMS, Pathprof, build
from made_profile import EVEN, ODD, SOURCE, record, turn

HOSTILE = ["</script><script>window.broken=1</script>", "<img src=x onerror=window.broken=1>",
           '"]; a -> b [URL="javascript:1', "\\N \\G \\l &amp; &#60; \\", "<!--<script> @DATA@ ]]>"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as result:
        yield result


class Page:
    def __init__(self, browser, pathprof, *options):
        self.browser, self.file = browser, pathprof.folder / "report.html"
        pathprof.run("report", "-o", self.file, *options)
        browser.get("about:blank")
        browser.get(self.file.as_uri())

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)",
            selector)

    def click(self, selector, index=0):
        self.browser.execute_async_script("""
            const [selector, index, done] = arguments;
            const node = document.querySelectorAll(selector)[index];
            const navigates = node.hash && node.hash !== location.hash;
            if (navigates) addEventListener("hashchange", () => done(), {once: true});
            node.dispatchEvent(new MouseEvent("click", {bubbles: true}));
            if (!navigates) done();""", selector, index)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tour(self):
        """Walks every step of every item, and returns all the text that was shown."""
        return self.browser.execute_script("""
            const seen = [];
            for (const section of SECTIONS)
              for (const index of (section.items?.length ? section.items : [0]).keys()) {
                go(`${section.id}/${index + 1}`);
                for (const step of [null, ...view.querySelectorAll(".step")]) {
                  step?.click();
                  seen.push(list.textContent, view.textContent);
                  if (document.querySelector("#view :is(script, img, svg a)")) window.broken = 1;
                }
              }
            return [...new Set(seen)].join("\\n");""")


@pytest.fixture
def open_report(browser, pathprof):
    yield lambda *options: Page(browser, pathprof, *options)
    assert not browser.execute_script("return window.broken")
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def drawn(dot):
    """The labels of the clusters and nodes that Graphviz draws, and of the edges between them."""
    result = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    found = {"cluster": {}, "node": {}, "edge": {}}
    for group in xml.fromstring(result.stdout).findall(".//{*}g/{*}g"):
        label = " ".join(" ".join(text.text for text in group.findall("{*}text")).split())
        kind, name = group.get("class").split()[0], group.find("{*}title").text
        found[kind][(name, group.get("id")) if kind == "edge" else name] = label
    rising = set(re.findall(r"id=(\w+),.*dir=back", dot))
    edges = {(*(found["node"][end] for end in name.split("->")[::-1 if id in rising else 1]), label)
             for (name, id), label in found["edge"].items()}
    return list(found["cluster"].values()), list(found["node"].values()), edges


def correlated_loop(turns=300):
    """`check` finds an odd number exactly when `main` has spun before it."""
    chance = random.Random(1)
    return [step for number in chance.sample(range(turns), turns)
            for step in (turn(2, ODD) if number % 3 else turn(0, EVEN))]


def test_a_path_lights_up_in_the_source_and_the_graph(pathprof, open_report):
    record(pathprof.folder, [turn(outcome=EVEN) + turn() * 99], complete=True)
    page = open_report("--length", 18)
    assert page.texts("h1") == ["demo"] and "counted exactly" in page.texts(".heading p")[0]
    listed = re.search(r"#1 +(\S+)", pathprof.run("paths", "--length", 18).stdout)[1]
    assert page.texts(".card .figure")[0] == listed

    page.click(".card .item")
    assert page.texts(".chip") == ["main", "check", "libpack.so.1+0x5000"]
    assert page.texts(".times") == ["3 times", "2 times", "and round again"]
    assert page.texts(".line.highlighted .number") == ["10", "12", "13", "14"]
    page.click(".chip", 1)
    assert page.texts(".line.highlighted .number") == ["1", "3", "4", "5", "6"]
    assert page.texts(".line.highlighted code")[2] == "    if (odd(x))   /* the test */"
    assert page.texts(".edge.highlighted text") == [" 99%"]
    assert page.texts(".edge:not(.highlighted) text") == [" 1%"]
    assert (len(page.texts(".node.highlighted")), len(page.texts(".node"))) == (2, 3)
    page.click(".node:not(.highlighted)")
    assert page.texts(".line.current .number") == ["6"]
    page.click(".chip", 2)
    assert "no line information" in page.texts(".source")[0]


def test_keys_and_search(pathprof, open_report, browser):
    record(pathprof.folder, [correlated_loop()], complete=True)
    page = open_report("--length", 6)
    page.press("2jjk")
    assert page.texts(".rank") == ["Path 2"] and browser.current_url.endswith("#paths/2")
    page.press("nnnp")
    assert page.texts(".step.current") == page.texts(".step")[1:2]
    assert len(page.texts(".node.current")) == 1

    page.press("/", "CHECK demo.c")
    assert page.texts("#list h2") == ["Paths", "Branches", "Functions"]
    page.press(" zzz")
    assert page.texts("#list") == ["Nothing matches."]
    page.press(Keys.ESCAPE, "5/libpack.so.1+", *[Keys.DOWN] * 40, Keys.ENTER)
    assert page.texts("h1") == ["libpack.so.1+0x5000"]

    def measure(expression):
        return browser.execute_script(f"return {expression}")
    width = "document.querySelector('.drawing svg').width.baseVal.value"
    colour = "getComputedStyle(document.body).backgroundColor"
    before = measure(width), measure(colour)
    page.press("+t")
    assert measure(width) == pytest.approx(1.25 * before[0], rel=0.01)
    assert measure(colour) != before[1]
    page.press("?")
    assert page.texts("dialog[open] h2") == ["Keys"]


def test_branches_that_follow_the_way_to_them(pathprof, open_report):
    record(pathprof.folder, [correlated_loop()], complete=True)
    page = open_report("--function", "check")
    page.press("3")
    assert page.texts("#list .figure") == ["67% → 100%"]
    assert page.texts(".rank") == ["demo.c:1"]
    assert page.texts(".history .after") == ["demo.c:10 takendemo.c:10 not taken",
                                             "0x5020 not takendemo.c:10 not taken"]
    assert page.texts(".history.chosen .outcome") == ["not taken"]
    assert page.texts(".edge.highlighted text") == [" 33%"]


def test_a_branch_by_chance_is_not_listed(pathprof, open_report):
    chance = random.Random(3)
    record(pathprof.folder, [[step for _ in range(4) for step in turn(
        chance.randrange(3), chance.choice([ODD, EVEN]), chance.randrange(3))] for _ in range(200)])
    page = open_report("--function", "check", "--length", 2)
    page.press("3")
    assert page.texts("#view") == ["No branch was seen to depend on the way to it."]


def test_stalls_name_the_branch_that_is_a_coin_toss(pathprof, open_report):
    chance = random.Random(3)
    record(pathprof.folder, [[step for _ in range(2000) for step in turn(
        0, chance.choice([ODD, EVEN]))]], complete=True)
    page = open_report()
    page.click("a[href='#stalls']")
    assert page.texts(".stall .position") == ["demo.c:1"]
    assert "coin toss" in page.texts(".stall:not(.note)")[0]


def test_quality_is_stated(pathprof, open_report):
    record(pathprof.folder, [turn()] * 6, counters={"no_file": 4, "system_call": 6})
    os.utime(pathprof.folder / "demo.c", (2 ** 32, 2 ** 32))
    page = open_report("--length", 20)
    warnings = " ".join(page.texts(".warning"))
    for words in ("only 9.0 edges", "40.0% of the samples were lost", "such as demo.c"):
        assert words in warnings
    assert "estimated from 6 samples (lookahead), weighted by time" in page.texts(".heading p")[0]
    assert "while" not in page.tour()
    assert "a system call6" in page.texts(".tallied")


def test_quality_gives_the_verdict_of_check(pathprof, open_report):
    program = build(pathprof.folder, "manual/app.c")
    quick = Pathprof(pathprof.folder, BUILD / "pathprof")
    quick.run("record", "--source", "exact", "--db", "exact.db", "--", program,
              env={"LETTERS": "100000"})
    for samples, selector in ((30, ".warning"), (500, ".assurance")):
        quick.run("simulate", "--exact", "exact.db", "--samples", samples)
        quick.run("export", "--binary", program, "--format", "json", "-o", "app.json")
        page = open_report("--binary", program)
        page.click("a[href='#quality']")
        assert page.texts(selector)[0] == quick.query("check", "--profile", "app.json")["verdict"]


def test_no_source_leaves_it_all_out(pathprof, open_report):
    record(pathprof.folder, [turn() * 9], complete=True)
    page = open_report("--no-source", "--scope", "function", "--length", 4)
    assert "without source text" in page.tour()
    assert "p++" not in page.file.read_text()


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_names_stay_text(pathprof, open_report, text):
    name = text.replace("/", "") + "\x1b\u202e\udcff"
    file = pathprof.folder / name
    file.write_text(SOURCE.replace("while (*p++)", text))
    record(pathprof.folder, [correlated_loop(9)], complete=True, file=file, check=name, source=text,
           program=[f"/bin/{name}", "", "01" * 16])
    page = open_report("--length", 6, "--top", 2)
    seen = page.tour()
    assert text.replace("/", "") + "\\u{1b}\\u{202e}\ufffd" in seen and text in seen
    assert not re.search("[\x1b\u202e]", seen)
    page.press("5/main", Keys.UP, Keys.ESCAPE, "5")
    label = f"10 {text}"[:20]
    assert any(" ".join(each.split()).startswith(label) for each in page.texts(".node text"))
    _, nodes, _ = drawn(pathprof.run("paths", "--dot", "--length", 6).stdout)
    assert any(each.startswith(label) for each in nodes)


def test_paths_as_dot(pathprof):
    record(pathprof.folder, [turn() * 50], complete=True)
    clusters, _, edges = drawn(pathprof.run("paths", "--dot", "--length", 18).stdout)
    assert sorted(clusters) == ["#1 100.0%", "check", "libpack.so.1+0x5000", "main"]
    spin, calls = "10 while (*p++)", "14 } → check → libpack.so.1+0x5000"
    test, end = "1 int odd(int x) { return x …", "6 } ← return"
    assert {(spin, spin, "75%"), (spin, calls, "25%"), (calls, spin, ""), (calls, test, "call"),
            (test, end, ""), (end, calls, "return")} <= edges
    assert len(edges) == 10
    assert "exclude" in pathprof.run("paths", "--dot", "--json", status=2).stderr


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The loops of report_demo.c, from a file with a hostile name, in loops.db."""
    plain = Pathprof(tmp_path_factory.mktemp("demo"), BUILD / "pathprof")
    source = plain.folder / '<b>"&amp;.c'
    shutil.copy(PROGRAMS / "report_demo.c", source)
    plain.run("cc", "--deps", "gcc", "-O2", source, "-o", "watched")
    plain.run("deps", "--db", "loops.db", "--", "./watched")
    return plain.folder


def test_loops_alone(demo, open_report):
    page = open_report("--db", demo / "loops.db")
    assert sorted(page.texts(".card .detail > :first-child")) == [
        '<b>"&amp;.c:12', '<b>"&amp;.c:20']
    page.press("/add_up parallel-with", Keys.DOWN, Keys.ENTER)
    assert page.texts("h1 .badge") == ["parallel with clauses"]
    assert page.texts(".verdict-notes .command") == ["parallel for reduction(+:sum)"]
    page.press(Keys.ESCAPE, "/chain", Keys.DOWN, Keys.ENTER, "n")
    assert page.texts("h1 .badge") == ["dependent"]
    assert page.texts(".step.current > :not(.position)")[:2] == ["flow", "3"]
    assert page.texts(".line.current .number") == ["29", "30"]
    assert page.texts(".edge.blocks.current text") == [" cells +3 "]
    assert "No samples were recorded" in page.tour()


def test_a_loop_in_a_lambda_is_named_as_in_the_table(pathprof, open_report):
    (pathprof.folder / "a.cc").write_text(
        "int a[9]; int main() { [](int n) { for (int i = 0; i < n; i++) a[i] = i; }(9); }\n")
    pathprof.run("cc", "--deps", "g++", "-O2", "a.cc", "-o", "watched")
    pathprof.run("deps", "--", "./watched")
    assert open_report().texts(".card .name") == ["a lambda in main"]
    assert "a lambda in main" in pathprof.run("loops").stdout


def test_loops_as_dot(demo, pathprof):
    clusters, _, edges = drawn(pathprof.run("loops", "--dot", "--db", demo / "loops.db").stdout)
    assert sorted(title.split(" ", 1)[1] for title in clusters) == [
        'dependent <b>"&amp;.c:28', 'parallel <b>"&amp;.c:12', 'parallel <b>"&amp;.c:13',
        'parallel-with-clauses <b>"&amp;.c:20']
    read, write = "29 int old = cells[i - 3];", "30 cells[i] = old + 1;"
    assert (write, read, "cells +3") in edges


def test_a_real_run(demo, pathprof, open_report):
    """What flows into a block flows out, so a loop's blocks close up only if no arc is missing."""
    program = build(pathprof.folder, "report_demo.c", "-O0")
    Pathprof(pathprof.folder, BUILD / "pathprof").run("record", "--source", "exact", "--", program)
    pathprof.run("merge", "-o", "both.db", "pathprof.db", demo / "loops.db")
    page = open_report("--db", "both.db", "--binary", program)
    assert page.texts("#tabs a")[3] == "Loops4"
    assert page.texts(".card")[1].count("50% → 100%") == 1
    page.press("/twice", Keys.DOWN, Keys.ENTER)
    assert len(page.texts(".edge.highlighted")) >= len(page.texts(".node.highlighted")) >= 5
    page.press("3")
    assert page.texts(".rank") == ["report_demo.c:41"]

    dot = pathprof.run("paths", "--dot", "--function", "twice", "--top", 1).stdout
    blocks = set(re.findall(r"^  (p1b\d+) \[", dot, re.M))
    arcs = re.findall(r"(\w+) -> (\w+)", dot)
    assert {start for start, _ in arcs} == {end for _, end in arcs} == blocks


def test_refusals_lose_nothing(pathprof):
    assert "pathprof record" in pathprof.run(
        "report", "-o", "r.html", "--db", "none.db", status=1).stderr
    record(pathprof.folder, [turn() * 9], complete=True)
    assert "-o report.html" in pathprof.run("report", status=2).stderr
    assert "would be lost" in pathprof.run("report", "-o", "pathprof.db", status=2).stderr
    (pathprof.folder / "r.html").write_text("earlier")
    bare = {**os.environ, "PATH": str(pathprof.folder)}
    assert "install the package graphviz" in pathprof.run(
        "report", "-o", "r.html", env=bare, status=1).stderr
    assert (pathprof.folder / "r.html").read_text() == "earlier"
    assert pathprof.run("paths", "--dot", env=bare).stdout.startswith("digraph")
