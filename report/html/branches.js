// The branches that an edge profile gets wrong, each with the histories that lead to it.

function historyRow(history, choose) {
  const outcome = history.edges.at(-1);
  const row = el(history.isException ? "button.history.exception" : "button.history",
                 {click: () => choose(history, row)}, el("span.share", roughPercent(history.share)),
                 el("span.after",
                    history.edges.slice(0, -1).map((edge) => el("span.history-edge",
                                                                el("span.position", edge.position),
                                                                " ", outcomeOf(edge)))),
                 el("span.outcome", outcomeOf(outcome)),
                 bar(history.predicted, history.isException ? "hot" : "plain"),
                 el("span.share", roughPercent(history.predicted)));
  return row;
}

function twoToneBar(branch) {
  const result = bar(branch.rightByEdge, "plain");
  result.append(bar(branch.rightByPath - branch.rightByEdge).firstChild);
  return result;
}

const branchesSection = {
  id: "branches",
  title: "Branches",
  items: data.branches,
  nothing: () => data.quality
    ? empty(data.quality.tooFew ? "There are too few samples to tell. Record for longer."
                                : "No branch was seen to depend on the way to it.")
    : pathsSection.nothing(),
  words: (branch) => branch.histories.map(wordsOfPath).join(" "),
  summary: (branch) => ({
    title: placeOf(branch.usual),
    figure: `${roughPercent(branch.rightByEdge)} → ${roughPercent(branch.rightByPath)}`,
    detail: [branch.usual.position, `${percent(branch.share)} of edges`],
    gauge: twoToneBar(branch),
  }),
  view(branch) {
    const holder = el("div.holder");
    function choose(history, row) {
      moveClass(table, "chosen", [row]);
      holder.replaceChildren(pathPanes(history, branch.usual)[1]);
      if (holder.isConnected) layOutPanes(holder);
    }
    const rows = branch.histories.map((history) => historyRow(history, choose));
    const others = branch.historyCount - rows.length;
    const table =
      el("section.pane.histories",
         el("div.titles", el("span.share", "Arrivals"), el("span", "After"), el("span", "It goes"),
            el("span.note", others > 0 && `and ${counted(others, "rarer way")}`)),
         rows);
    table.style.setProperty("--depth", branch.depth);
    rows[branch.histories.findIndex((history) => history.isException)].click();
    const before = branch.depth === 1 ? "the edge" : `the ${branch.depth} edges`;
    return [
      heading([el("span.rank", branch.usual.position), el("span.name", placeOf(branch.usual))],
              `An edge profile expects “${outcomeOf(branch.usual)}” every time, ` +
                `but the outcome follows ${before} before it.`,
              [
                ["right by edges", roughPercent(branch.rightByEdge)],
                ["right by paths", roughPercent(branch.rightByPath)],
                ["of all edges", percent(branch.share)]
              ]),
      table, holder
    ];
  },
};
