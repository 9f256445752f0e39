// The data, and what every view is built from. Text reaches the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = {
  paths: [],
  branches: [],
  functions: [],
  loops: [],
  outdatedFiles: [],
  ...JSON.parse(byId("data").textContent),
};

// el("a.row.hot", {href}, ...children). The attributes may be left out, as may any child.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function")
        node.addEventListener(name, value);
      else
        node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity))
    if (child) node.append(child);
  return node;
}

const count = (number) => Math.round(number).toLocaleString("en-US");
const counted = (number, one, many = one + "s") => `${count(number)} ${number === 1 ? one : many}`;
const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

function percent(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  return (100 * share).toFixed(share === 0 ? 0 : share < 0.01 ? 2 : 1) + "%";
}

// Nearly always is not always.
const roughPercent = (share) => Math.min(Math.round(100 * share), share < 0.9999 ? 99 : 100) + "%";

function bar(share, tone = "hot") {
  const fill = el(`span.${tone}`);
  fill.style.width = 100 * Math.min(share, 1) + "%";
  return el("span.bar", fill);
}

// A line is named "index of its file:number".
function lineOf(key) {
  const [index, number] = key.split(":").map(Number);
  const file = data.files[index];
  return {index, number, file, text: file.lines[number], name: `${baseName(file.path)}:${number}`};
}

const filesOf = (keys) => [...new Set(keys.map((key) => lineOf(key).file.path))];
const empty = (...children) => el("p.empty", children);
const command = (text) => el("code.command", text);

function pane(kind, title, extra, ...body) {
  return el(`section.pane.${kind}`, el("header", el("h2", title), extra),
            el("div.body", {tabindex: 0}, body));
}

function heading(title, sentence, figures) {
  return el("header.heading", el("div.words", el("h1", title), el("p", sentence)),
            el("dl.figures",
               figures.filter(Boolean).map(([label, ...value]) =>
                                             el("div", el("dt", label), el("dd", value)))));
}

// Scrolls only the pane, and only if the node is not well within it.
function reveal(node, box = node?.closest(".body")) {
  if (!node || !box) return;
  const inner = node.getBoundingClientRect(), outer = box.getBoundingClientRect();
  if (inner.top < outer.top + 28 || inner.bottom > outer.bottom - 8)
    box.scrollTop += inner.top - outer.top - outer.height / 3;
  if (node instanceof SVGElement && (inner.left < outer.left || inner.right > outer.right))
    box.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

// Gives the class to these nodes, and takes it from all others under `root`.
function moveClass(root, name, nodes) {
  for (const node of root.querySelectorAll("." + name)) node.classList.remove(name);
  for (const node of nodes) node?.classList.add(name);
}
