// The first view: what to act on.

const ROWS_IN_CARD = 7;
const LEAST_GAIN_WORTH_A_LOOK = 0.0005; // of all edges

function programName() {
  if (!data.quality)
    return data.loops.length ? baseName(lineOf(data.loops[0].line).file.path) : "Loops";
  return data.quality.binary ??
    data.quality.modules.reduce((best, module) => module.share > best.share ? module : best).name;
}

function itemRow(section, index) {
  const {title, others = [], figure, detail, gauge} = section.summary(section.items[index]);
  return el("a.item", {href: `#${section.id}/${index + 1}`},
            el("span.name", {title}, title, others.map((name) => el("span.note", `, ${name}`))),
            el("span.figure", figure),
            el("span.detail", detail.filter(Boolean).map((part) => el("span", part))), gauge);
}

function card(section, title, lead, indices, advice, nothing = section.nothing()) {
  const all = section.items.length;
  return el(
    "section.pane.card",
    el("header", el("h2", title),
       all > 0 && el("a.more", {href: `#${section.id}`}, `All ${count(all)}`)),
    el("p.lead", lead),
    el("div.rows",
       indices.length ? indices.slice(0, ROWS_IN_CARD).map((index) => itemRow(section, index))
                      : nothing),
    indices.length > 0 && el("footer", advice));
}

function overview() {
  const worthy = [...data.loops.keys()].filter((index) => isWorthThreads(data.loops[index]));
  const gain = (branch) => branch.share * (branch.rightByPath - branch.rightByEdge);
  const misjudged = [...data.branches.keys()].filter((index) => gain(data.branches[index]) >=
                                                       LEAST_GAIN_WORTH_A_LOOK);
  const covered = Math.min(sum(data.paths, "share"), 1);
  return el(
    "div.sheet",
    heading(el("span.name", programName()),
            [provenance(), " ", el("a.more", {href: "#quality"}, "Quality")],
            [
              data.paths.length > 0 &&
                [`in the top ${counted(data.paths.length, "path")}`, percent(covered)],
              data.quality && ["functions seen", count(listedFunctions.length)],
              data.loops.length > 0 &&
                [
                  "loops are parallel",
                  `${count(data.loops.filter(isParallel).length)} of ${count(data.loops.length)}`
                ]
            ]),
    warnings(),
    el(
      "div.cards",
      card(pathsSection, "Hottest paths",
           data.pathsDescription ? `Their share of all paths ${data.pathsDescription}.`
                                 : "Where the program spends its run.",
           [...data.paths.keys()], ["Hand them to the compiler with ", command("pathprof export")]),
      card(branchesSection, "Branches an edge profile gets wrong",
           "How often each is predicted by edges → by paths.", misjudged,
           "Inline or duplicate, so that each way in has its own test.",
           data.branches.length ? empty("None of them is hot enough to matter.") : undefined),
      card(loopsSection, "Loops worth parallelising",
           "The outermost parallel loops, by share of the work.", worthy,
           ["Get a patch with ", command("pathprof parallelize")],
           data.loops.length
             ? empty("No parallel loop holds 1% of the work. Each loop's ",
                     el("a.more", {href: "#loops"}, "verdict"), " says what stops it.")
             : undefined)));
}
