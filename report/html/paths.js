// Paths. A hot path and a branch's history both have steps and visits to functions.

const realSteps = (path) => path.steps.filter((step) => "kind" in step);
const nameOf = (holder) => data.functions[holder.function].name;
const placeOf = (step) => nameOf(step) + (step.inlined ? ` › ${step.inlined}` : "");
const quoteOf = (step) => (step.lines.length && lineOf(step.lines[0]).text?.trim()) || "";
const outcomeOf = (step) => /^(not )?taken/.exec(step.kind)?.[0] ?? `to ${step.target}`;

// The functions of a path, that with the most decisions first.
function rankedVisits(path) {
  const decisions = (visit) =>
    realSteps(path).filter((step) => step.decides && step.function === visit.function).length;
  return [...path.visits].sort((a, b) => decisions(b) - decisions(a));
}

function leadingStep(path) {
  const main = rankedVisits(path)[0].function;
  return realSteps(path).find((step) => step.function === main);
}

function wordsOfPath(path) {
  return [
    ...path.visits.flatMap(
      (visit) => [wordsOfFunction(data.functions[visit.function]), ...filesOf(visit.lines)]),
    ...realSteps(path).flatMap((step) => [step.position, step.inlined ?? ""])
  ].join(" ");
}

const wordsOfFunction = (func) => `${func.name} ${func.fullName} ${func.file} ${func.module}`;

function stepRows(path, choose) {
  const open = [el(path.isLoop ? "div.repeat" : "div.sequence")];
  let shownName = null;
  for (const step of path.steps) {
    if (step.open) {
      open.push(el("div.repeat"));
    } else if (step.close) {
      const repeat = open.pop();
      repeat.append(el("div.times", `${step.close} times`));
      open.at(-1).append(repeat);
    } else if (step.gap) {
      open.at(-1).append(el("div.gap", "calls and returns that the path does not settle"));
    } else {
      const name = placeOf(step);
      if (name !== shownName) open.at(-1).append(el("h3", shownName = name));
      const row =
        el("button.step", {click: () => choose(step, row)}, el("span.position", step.position),
           el(step.decides ? "span.kind.decides" : "span.kind", step.kind),
           el("span.target", `→ ${step.target}`), el("code", quoteOf(step)));
      open.at(-1).append(row);
    }
  }
  if (path.isLoop) open[0].append(el("div.times", "and round again"));
  return open[0];
}

function functionPanes(root, func, visit) {
  const heat = heatOfLines(func.blocks);
  const legend = visit ? "the path is highlighted; bars show how often lines run"
                       : "bars show how often lines run";
  const source = sourcePane([...heat.keys()], visit?.lines ?? [], heat, legend);
  const anchor = visit ? visit.lines[0] : [...heat.keys()].find((key) => heat.get(key) === 1);
  lineRow(source, anchor)?.classList.add("anchor");
  return [source, flowPane(func, visit ?? func, root)];
}

// The steps, with the source and the graph of one of the path's functions at a time.
function pathPanes(path, firstStep) {
  const root = el("div.panes.three");
  const chips = el("div.chips", {role: "group", "aria-label": "Functions on the path"});
  const order = [...realSteps(path), ...path.visits].map((each) => each.function);
  const visits =
    [...path.visits].sort((a, b) => order.indexOf(a.function) - order.indexOf(b.function));
  let shown = null;
  function show(index) {
    if (index === shown) return;
    shown = index;
    const at = visits.findIndex((visit) => visit.function === index);
    while (steps.nextSibling) steps.nextSibling.remove();
    steps.after(...functionPanes(root, data.functions[index], visits[at]));
    moveClass(chips, "chosen", [chips.children[at]]);
    if (root.isConnected) layOutPanes(root);
  }
  function choose(step, row) {
    show(step.function);
    moveClass(steps, "current", [row]);
    reveal(row);
    pointAtLines(root, step.lines);
    const svg = root.querySelector(".drawing svg"), block = svg.getElementById("b" + step.block);
    moveClass(svg, "current", [block, svg.getElementById("a" + step.arc)]);
    reveal(block);
  }
  const steps = pane("steps", "Steps", el("span.note", el("kbd", "n"), el("kbd", "p"), " to walk"),
                     stepRows(path, choose));
  chips.append(...visits.map(
    (visit) => el("button.chip", {click: () => show(visit.function)}, nameOf(visit))));
  root.append(steps);
  show(firstStep.function);
  const anchor = lineRow(root, firstStep.lines[0]);
  if (anchor) moveClass(root, "anchor", [anchor]);
  return [path.visits.length > 1 && chips, root];
}

const shapeOf = (path) => `${path.isLoop ? "loop" : "stretch"} of ${counted(path.edges, "edge")}`;

const pathsSection = {
  id: "paths",
  title: "Paths",
  items: data.paths,
  nothing: () => data.quality
    ? empty(`There are no paths ${data.pathsDescription}. Try a smaller `, command("--length"), ".")
    : empty("No samples were recorded. Run ", command("pathprof record -- COMMAND"), "."),
  words: wordsOfPath,
  summary: (path) => ({
    title: placeOf(leadingStep(path)),
    others: rankedVisits(path).slice(1).map(nameOf),
    figure: percent(path.share),
    detail: [leadingStep(path).position, shapeOf(path)],
    gauge: bar(path.share / data.paths[0].share),
  }),
  view(path, index) {
    const through = path.visits.length > 1 ? ` through ${path.visits.length} functions` : "";
    const members = path.members === 1
      ? ""
      : ` Its share adds up ${path.members} ${path.isLoop ? "rotations" : "overlapping paths"}.`;
    return [
      heading([el("span.rank", `Path ${index + 1}`), el("span.name", placeOf(leadingStep(path)))],
              `A ${shapeOf(path)}${through}.${members}`, [[
                `of all paths of ${counted(data.length, "edge")}`, percent(path.share),
                data.quality.method && el("small", ` ± ${percent(path.error)}`)
              ]]),
      pathPanes(path, leadingStep(path))
    ];
  },
};
