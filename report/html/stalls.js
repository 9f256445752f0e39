// The loads that take time, the branches that are mispredicted, and the conditional moves.

function stallsPane(table) {
  const others = table.count - table.rows.length;
  const row = (kind, figures, place) =>
    el(kind, figures.map((figure) => el("span.share", figure)), el("span.place", place));
  return pane("tally", table.title, null, table.rows.length === 0 ? empty(table.none) : [
    row("div.stall.note", table.columns, "at"),
    table.rows.map((each) => row("div.stall", each.figures,
                                 [el("span.position", each.position), " ", each.function])),
    others > 0 && el("p.empty", `and ${count(others)} more`)
  ]);
}

function stallsView() {
  if (!data.stalls) return el("div.sheet", pathsSection.nothing());
  return el(
    "div.sheet",
    heading("Stalls",
            "Where the processor waits. With this profile, GCC prefetches for the loads that " +
              "stall and removes the branches that are a coin toss, wherever that is safe.",
            []),
    data.stalls.map(stallsPane));
}
