// The source pane: the lines that matter, with the rest folded away.

const LINES_AROUND = 6; // as many as page.c quotes
const LINES_AROUND_HIGHLIGHT = 3;
const LONGEST_UNFOLDED = 40;
const TOKEN = new RegExp(
  [
    /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\s|\*|\/|$).*)/.source,
    /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')/.source,
    /\b(if|else|for|while|do|switch|case|default|return|break|continue|goto)\b/.source,
  ].join("|"),
  "g");

// Only what helps to follow control flow: comments fade, and its keywords stand out.
function colourCode(text) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(TOKEN)) {
    const kind = match[1] ? "comment" : match[2] ? "string" : "keyword";
    parts.push(text.slice(done, match.index), el(`span.${kind}`, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, text.slice(done)];
}

// How often each line's hottest block ran, beside the function's hottest.
function heatOfLines(blocks) {
  const heat = new Map();
  const most = blocks.reduce((weight, block) => Math.max(weight, block.weight), 0) || 1;
  for (const block of blocks)
    for (const key of block.lines) heat.set(key, Math.max(heat.get(key) ?? 0, block.weight / most));
  return heat;
}

function sourceRow(key, heat, highlighted) {
  const {number, text} = lineOf(key);
  return el(highlighted.has(key) ? "div.line.highlighted" : "div.line", {"data-line": key},
            el("span.number", String(number)), heat && bar(heat.get(key) ?? 0),
            el("code", colourCode(text)));
}

function foldedRows(index, numbers, makeRow) {
  const button = el("button.fold", {
    "data-lines": numbers.map((each) => `${index}:${each}`).join(" "),
    click: () => button.replaceWith(...numbers.flatMap(makeRow))
  },
                    `Show ${counted(numbers.length, "more line")}`);
  return button;
}

function fileRows(index, known, heat, highlighted) {
  const file = data.files[index];
  const around = (keys, reach) => new Set(
    keys.map(lineOf)
      .filter((line) => line.index === index)
      .flatMap(({number}) => Array.from({length: 2 * reach + 1}, (_, i) => number + i - reach)));
  const quoted = around(known, LINES_AROUND);
  const standsBetween =
    (number) => [-1, 1].every((side) => [1, 2].some((far) => quoted.has(number + side * far) &&
                                                      file.lines[number + side * far]));
  const numbers =
    [...quoted]
      .sort((a, b) => a - b)
      .filter((number) => number in file.lines && (file.lines[number] || standsBetween(number)));
  const present = new Set(numbers), near = around([...highlighted], LINES_AROUND_HIGHLIGHT);
  const folds = highlighted.size > 0 && numbers.length > LONGEST_UNFOLDED;
  const makeRow =
    (number) => [...(number === numbers[0] || present.has(number - 1) ? [] : [el("div.skip")]),
                 sourceRow(`${index}:${number}`, heat, highlighted)];
  const rows = [];
  let hidden = [];
  for (const number of [...numbers, null]) {
    if (number && folds && !near.has(number)) {
      hidden.push(number);
      continue;
    }
    const foldsHere = hidden.length > LINES_AROUND;
    rows.push(foldsHere ? foldedRows(index, hidden, makeRow) : hidden.map(makeRow));
    if (number) rows.push(makeRow(number).slice(foldsHere ? -1 : 0));
    hidden = [];
  }
  return numbers.length ? el("div.file", el("h3", el("span", file.path)), rows) : null;
}

const whyWithheld = (file) => `${file.path} is not quoted: ${file.withheld}.`;

function whyNoSource(known) {
  if (!data.quotesSource) return empty("This report was written without source text.");
  if (!known.length)
    return empty("This code has no line information. Build it with ", command("-g"),
                 ", or install its debug package, and record again.");
  const file = data.files[lineOf(known[0]).index];
  if (file.withheld) return empty(whyWithheld(file));
  return empty(`${filesOf(known)[0]} could not be read, or has changed since the recording.`);
}

// `known` and `highlightedKeys` name lines; `heat` may be null. Highlighted files come first.
function sourcePane(known, highlightedKeys, heat, legend) {
  const highlighted = new Set(highlightedKeys), all = [...highlightedKeys, ...known];
  const indices = [...new Set(all.map((key) => lineOf(key).index))];
  const files = indices.map((index) => fileRows(index, all, heat, highlighted)).filter(Boolean);
  return pane("source", "Source", files.length > 0 && el("span.note", legend),
              files.length ? el("div.files", files) : whyNoSource(all));
}

// Unfolds the line if need be. Null if it is not quoted.
function lineRow(root, key) {
  root.querySelector(`.fold[data-lines~="${key}"]`)?.click();
  return root.querySelector(`.line[data-line="${key}"]`);
}

function pointAtLines(root, keys) {
  const rows = keys.map((key) => lineRow(root, key)).filter(Boolean);
  moveClass(root.querySelector(".source"), "current", rows);
  reveal(rows[0]);
}
