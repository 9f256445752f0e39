// The graph pane. Graphviz made the picture, and the style sheet colours it.

const PIXELS_PER_POINT = 1.05;
const LEAST_LEGIBLE_ZOOM = 0.8;
const ZOOM_STEP = 1.25;

function parseGraph(index, label) {
  const parsed = new DOMParser().parseFromString(data.graphs[index], "image/svg+xml");
  const svg = document.importNode(parsed.documentElement, true);
  for (const unwanted of svg.querySelectorAll("title, .graph > polygon")) unwanted.remove();
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", label);
  return svg;
}

// Multiplies the size by `factor`; with none, fits the pane, but never below `least`.
function zoomGraph(factor, least = 0) {
  const svg = document.querySelector(".drawing svg");
  if (!svg) return;
  const box = svg.closest(".body"), {width, height} = svg.viewBox.baseVal;
  const fitting = Math.min((box.clientWidth - 32) / width, (box.clientHeight - 32) / height);
  const scale = factor ? Math.min(factor * svg.getBoundingClientRect().width / width, 4)
                       : Math.max(Math.min(fitting, PIXELS_PER_POINT), least);
  svg.setAttribute("width", width * scale);
  svg.setAttribute("height", height * scale);
}

function dragToScroll(box) {
  box.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse")
      box.scrollBy(-event.movementX, -event.movementY);
  });
}

function graphPane(title, svg, note, legend) {
  const button = (text, label, factor) =>
    el("button.icon", {title: label, "aria-label": label, click: () => zoomGraph(factor)}, text);
  const tools = el("span.tools", el("span.note", note), button("−", "Zoom out", 1 / ZOOM_STEP),
                   button("+", "Zoom in", ZOOM_STEP), button("Fit", "Fit the graph"));
  const result = pane("drawing", title, tools, svg);
  dragToScroll(result.querySelector(".body"));
  if (legend) result.append(legend);
  return result;
}

// `drawn` is a function, or a path's visit to one. A click on a block finds its source.
function flowPane(func, drawn, root) {
  const svg = parseGraph(drawn.graph, `Control flow of ${func.name}`);
  const most = func.blocks.reduce((weight, block) => Math.max(weight, block.weight), 0) || 1;
  for (const block of func.blocks) {
    const node = svg.getElementById("b" + block.id);
    node?.style.setProperty("--heat", drawn === func ? Math.sqrt(block.weight / most) : 0);
    node?.addEventListener("click", () => {
      moveClass(svg, "current", [node]);
      pointAtLines(root, block.lines.slice(0, 1));
    });
  }
  if (drawn !== func) {
    svg.classList.add("has-path");
    moveClass(svg, "highlighted", [
      ...drawn.blocks.map((id) => svg.getElementById("b" + id)),
      ...drawn.arcs.map((id) => svg.getElementById("a" + id))
    ]);
  }
  const blocks = counted(func.blocks.length, "block");
  return graphPane(
    "Control flow", svg,
    drawn.blocksShown < func.blocks.length ? `${drawn.blocksShown} of ${blocks}` : blocks);
}

// If they are taller than the box, shows their top.
function centreOn(nodes, box) {
  const outer = box.getBoundingClientRect(),
        all = nodes.map((node) => node.getBoundingClientRect());
  const edge = (pick, side) => pick(...all.map((rectangle) => rectangle[side]));
  const top = edge(Math.min, "top"), spare = outer.height - (edge(Math.max, "bottom") - top);
  box.scrollTop += top - outer.top - Math.max(spare / 2, 32);
  box.scrollLeft +=
    (edge(Math.min, "left") + edge(Math.max, "right") - outer.left - outer.right) / 2;
}

// Once the panes are on the page, and so have sizes.
function layOutPanes(root) {
  zoomGraph(null, LEAST_LEGIBLE_ZOOM);
  const box = root.querySelector(".drawing .body");
  if (box)
    centreOn(
      [...box.querySelectorAll(box.querySelector(".highlighted") ? ".node.highlighted" : ".node")],
      box);
  reveal(root.querySelector(".line.anchor") ?? root.querySelector(".line.highlighted"));
}
