// How far the profile can be trusted.

const LOSS_WORTH_A_WARNING = 0.1;
const LINES_WORTH_A_WARNING = 0.5;

const lostShare = (quality) =>
  sum(quality.lost, "count") / (sum(quality.lost, "count") + quality.samples);

function warnings() {
  const quality = data.quality;
  return [
    quality?.check?.enough === false && quality.check.verdict,
    quality?.tooFew &&
      "There are too few samples to rank these paths. Record for longer, or raise --overhead.",
    quality?.method && 2 * quality.sampleEdges < data.length &&
      `A sample holds only ${quality.sampleEdges.toFixed(1)} edges, so some of these paths may ` +
        "never have run. Record deeper stacks, or lower --length.",
    quality?.cutShort &&
      "The search reached its limit, so hotter paths may be missing. Try a smaller --length.",
    quality && lostShare(quality) > LOSS_WORTH_A_WARNING &&
      `${percent(lostShare(quality))} of the samples were lost, so hot code may be missing.`,
    quality && quality.withLines < LINES_WORTH_A_WARNING &&
      `${percent(1 - quality.withLines)} of the edges have no source line. Build with -g, or ` +
        "install the debug packages, and record again.",
    ...data.files.filter((file) => file.withheld).slice(0, 1).map(whyWithheld),
    data.changedFile &&
      `Files that changed after the recording are not quoted, such as ${data.changedFile}.`,
    data.outdatedFiles.length > 0 &&
      `The loops of ${counted(data.outdatedFiles.length, "file")} that changed since are left ` +
        `out, such as ${data.outdatedFiles[0].path}. Build and run pathprof deps again.`,
  ].filter(Boolean)
    .map((text) => el("p.warning", text));
}

function provenance() {
  const quality = data.quality;
  const paths = quality &&
    (quality.method
       ? `Paths are estimated from ${counted(quality.samples, "sample")} (${quality.sources}), ` +
         `weighted by ${quality.weighting}.`
       : "Paths are counted exactly, from complete runs.");
  const loops = data.loopRuns > 0 &&
    `Loop verdicts hold for the inputs of ${counted(data.loopRuns, "instrumented run")}.`;
  return [paths, loops].filter(Boolean).join(" ");
}

function tallyPane(title, rows, none) {
  const total = sum(rows, "count");
  return pane(
    "tally", title, null,
    rows.length === 0
      ? empty(none)
      : [...rows]
          .sort((a, b) => b.count - a.count)
          .map((row) => el("div.tallied", el("span", row.what), bar(row.count / total, "plain"),
                           el("span.share", row.figure ?? count(row.count)))));
}

function qualityView() {
  const quality = data.quality;
  if (!quality) return el("div.sheet", heading("Quality", provenance(), []), warnings());
  const modules =
    quality.modules.map((module) => ({
                          what: [module.name, " ", el("span.note", module.build.slice(0, 12))],
                          count: module.share,
                          figure: percent(module.share),
                        }));
  const sampled = Boolean(quality.method);
  return el(
    "div.sheet",
    heading("Quality",
            `${provenance()} ${counted(quality.recordings, "recording")}, ${quality.span}.`,
            [
              ["edges seen", count(quality.edges)],
              sampled && ["edges a sample", count(quality.sampleEdges)],
              sampled && ["samples lost", percent(lostShare(quality))],
              sampled && quality.overhead > 0 && ["overhead", percent(quality.overhead)],
              ["have source lines", percent(quality.withLines)]
            ]),
    quality.check?.enough && el("p.assurance", quality.check.verdict), warnings(),
    el("div.cards.pairs", tallyPane("Edges by program and library", modules, "There are none."),
       tallyPane("Why samples ended", quality.ended, "This source gives no reasons."),
       tallyPane("Samples lost", quality.lost, "None was lost."),
       tallyPane("Other damage", quality.cut, "There was none.")),
    el("p.note",
       `Written by pathprof ${data.version}` +
         (sampled ? `, with the ${quality.method} method. A figure after ± is a standard error.`
                  : ".")));
}
