// Loops: each one's verdict, its dependences and their graph.

const VERDICTS = {
  "parallel": ["good", "parallel"],
  "parallel-with-clauses": ["good", "parallel with clauses"],
  "dependent": ["bad", "dependent"],
  "unknown": ["plain", "unknown"],
};
const EFFECTS = {
  blocks: "blocks the loop",
  carried: "carried, but harmless",
  within: "within an iteration"
};
const LEAST_SHARE_WORTH_THREADS = 0.01;

const isParallel = (loop) => loop.verdict.startsWith("parallel");
const badge = (loop) => el(`span.badge.${VERDICTS[loop.verdict][0]}`, VERDICTS[loop.verdict][1]);
const tripsOf = (loop) => loop.minTrips === loop.maxTrips
  ? count(loop.maxTrips)
  : `${count(loop.minTrips)}–${count(loop.maxTrips)}`;

function liesInParallelLoop(loop, seen = new Set([loop])) {
  return loop.parents.some((index) => {
    const parent = data.loops[index];
    if (seen.has(parent)) return false;
    return isParallel(parent) || liesInParallelLoop(parent, seen.add(parent));
  });
}

const isWorthThreads = (loop) => isParallel(loop) && loop.maxTrips > 1 &&
  loop.share >= LEAST_SHARE_WORTH_THREADS && !liesInParallelLoop(loop);

function verdictNotes(loop) {
  const texts = (byHand) => loop.clauses.filter((clause) => clause.byHand === byHand)
                              .map((clause) => clause.text)
                              .join(" ");
  const rounded =
    loop.clauses.filter((clause) => clause.reordersFloats).map((each) => each.variable);
  return [
    isParallel(loop) && !loop.noPragma &&
      ["OpenMP", command(`parallel for ${texts(false)}`.trim())],
    (!isParallel(loop) || loop.noPragma) && texts(false) && ["Clauses", command(texts(false))],
    texts(true) && ["By hand", command(texts(true))],
    loop.noPragma && ["No pragma", loop.noPragma],
    isParallel(loop) && rounded.length > 0 &&
      ["Rounding", `threads would change that of ${rounded.join(", ")}`],
    loop.doacross && ["Doacross", "its iterations could overlap if they waited in turn"],
    loop.parents.length > 0 &&
      [
        "Inside",
        loop.parents.map((index) => el("a.chip", {href: `#loops/${index + 1}`},
                                       lineOf(data.loops[index].line).name))
      ],
  ].filter(Boolean)
    .map(([label, text]) => el("span.verdict-note", el("span.note", label), text));
}

function dependenceRow(loop, dependence, root) {
  function place(end) {
    if (!dependence[end]) return "?";
    const line = lineOf(dependence[end]), column = dependence[end + "Column"];
    return [
      line.index === lineOf(loop.line).index ? String(line.number) : line.name,
      column > 0 && el("span.note", `:${column}`)
    ];
  }
  function choose() {
    moveClass(row.parentNode, "current", [row]);
    reveal(row);
    pointAtLines(root, [dependence.sink, dependence.source].filter(Boolean));
    const svg = root.querySelector(".drawing svg"),
          arrow = svg?.getElementById("d" + dependence.arrow);
    if (svg) moveClass(svg, "current", [arrow]);
    reveal(arrow);
  }
  const row =
    el("button.step.dependence", {click: choose},
       el("span.position", dependence.variable || "(unnamed)"), el("span", dependence.kind),
       el("span.position", place("source"), " → ", place("sink")),
       el("span.share", dependence.distance > 0 && count(dependence.distance)),
       el("span.share", count(dependence.count)),
       el(`span.effect.${dependence.effect}`, EFFECTS[dependence.effect]));
  return row;
}

function dependencesPane(loop, root) {
  const shown = loop.dependences.length, all = loop.dependenceCount;
  const titles =
    el("div.titles.dependence", el("span", "Variable"), el("span", "Kind"), el("span", "Lines"),
       el("span.share", "Distance"), el("span.share", "Count"), el("span", "Effect"));
  return pane("steps", "Dependences", el("span.note", shown < all && `${shown} of ${count(all)}`),
              all ? [titles, loop.dependences.map((each) => dependenceRow(loop, each, root))]
                  : empty("No dependence was seen."));
}

function dependenceGraphPane(loop) {
  if (!("graph" in loop))
    return pane("drawing", "Dependence graph", null,
                loop.dependenceCount
                  ? empty("Only the largest loops are drawn here. For this one, use ",
                          command("pathprof loops --dot --loop"), ".")
                  : empty("There is nothing to draw."));
  const key = (look, text) => el("span", el(`i.${look}`), text);
  const legend = el("footer.legend", key("blocks", "blocks"), key("carried", "harmless"),
                    key("within", "within an iteration"), key("flow", "flow"), key("anti", "anti"),
                    key("output", "output"), el("span", "+n: n iterations later"));
  const isWhole =
    loop.dependences.filter((each) => "arrow" in each).length === loop.dependenceCount;
  return graphPane("Dependence graph", parseGraph(loop.graph, "Dependence graph"),
                   !isWhole && "the gravest only", legend);
}

const loopsSection = {
  id: "loops",
  title: "Loops",
  items: data.loops,
  nothing: () => empty("No loops were profiled. Build with ", command("pathprof cc --deps"),
                       " and run ", command("pathprof deps -- COMMAND"), "."),
  words: (loop) => [loop.function, lineOf(loop.line).file.path, lineOf(loop.line).name,
                    loop.verdict, ...loop.dependences.map((dependence) => dependence.variable)]
                     .join(" "),
  summary: (loop) => ({
    title: loop.function,
    figure: percent(loop.share),
    detail: [lineOf(loop.line).name, badge(loop)],
    gauge: bar(loop.share, VERDICTS[loop.verdict][0]),
  }),
  view(loop) {
    const ends = (dependences) => dependences.flatMap((each) => [each.source, each.sink]);
    const root = el("div.panes.three.of-loop");
    const known = [loop.body, ...ends(loop.dependences)].filter(Boolean);
    const blocking =
      ends(loop.dependences.filter((each) => each.effect === "blocks")).filter(Boolean);
    const source = sourcePane(known, [loop.line, ...blocking], null,
                              blocking.length > 0 && "red lines block the loop");
    for (const key of blocking) lineRow(source, key)?.classList.add("blocks");
    lineRow(source, loop.line)?.classList.add("anchor");
    root.append(dependencesPane(loop, root), source, dependenceGraphPane(loop));
    const reason = loop.reason || "no iteration needs the result of another";
    const notes = verdictNotes(loop);
    return [
      heading(
        [el("span.rank", lineOf(loop.line).name), el("span.name", loop.function), badge(loop)],
        `On the inputs that were profiled, ${reason}.`,
        [
          ["of the work", percent(loop.share)], ["trips", tripsOf(loop)],
          [loop.entries === 1 ? "entry" : "entries", count(loop.entries)]
        ]),
      notes.length > 0 && el("div.chips.verdict-notes", notes), root
    ];
  },
};
