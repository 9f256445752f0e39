// Navigation, the list, search and the keys. The address after # names what is shown.

const ROWS_AT_A_TIME = 200;
const LISTS = [pathsSection, branchesSection, loopsSection, functionsSection];
const SECTIONS = [
  {id: "overview", title: "Overview", sheet: overview}, ...LISTS,
  {id: "stalls", title: "Stalls", sheet: stallsView},
  {id: "quality", title: "Quality", sheet: qualityView}
];

const searchBox = byId("search"), list = byId("list"), view = byId("view");
let shown = {section: null, index: 0};
let listed = []; // [section, index] of every row that the list has or may get

function matches(section, terms) {
  section.searchTexts ??= section.items.map((item) => section.words(item).toLowerCase());
  return [...section.items.keys()].filter(
    (index) => terms.every((term) => section.searchTexts[index].includes(term)));
}

// Rows are made a batch at a time, since there may be tens of thousands.
function growList(least = 0) {
  const done = list.querySelectorAll(".item").length;
  const end = Math.min(Math.max(done + ROWS_AT_A_TIME, least), listed.length);
  list.querySelector(".fold")?.remove();
  for (let at = done; at < end; at++) {
    const [section, index] = listed[at];
    if (searchBox.value.trim() && listed[at - 1]?.[0] !== section)
      list.append(el("h2", section.title));
    list.append(itemRow(section, index));
  }
  if (end < listed.length)
    list.append(el("button.fold", {click: () => growList()}, `${count(listed.length - end)} more`));
}

function fillList() {
  const terms = searchBox.value.toLowerCase().split(/\s+/).filter(Boolean);
  listed = terms.length
    ? LISTS.flatMap((section) => matches(section, terms).map((index) => [section, index]))
    : (shown.section.items ?? []).map((_, index) => [shown.section, index]);
  list.hidden = !terms.length && !listed.length;
  list.replaceChildren(listed.length ? "" : empty("Nothing matches."));
  list.scrollTop = 0;
  growList();
}

const placeInList = () =>
  listed.findIndex(([section, index]) => section === shown.section && index === shown.index);

function selectListRow() {
  const at = placeInList();
  if (at >= list.querySelectorAll(".item").length) growList(at + 1);
  const row = list.querySelectorAll(".item")[at];
  moveClass(list, "chosen", [row]);
  reveal(row, list);
}

function route(address = location.hash.slice(1)) {
  const [id, number] = address.split("/");
  const section = SECTIONS.find((each) => each.id === id) ?? SECTIONS[0];
  const index = section.items?.[number - 1] ? number - 1 : 0;
  const sameSection = section === shown.section;
  if (sameSection && index === shown.index) return;
  shown = {section, index};
  if (!sameSection && !searchBox.value.trim()) fillList();
  selectListRow();
  for (const tab of byId("tabs").children)
    tab.setAttribute("aria-current", tab.hash === "#" + section.id && "page");
  const item = section.items?.[index];
  view.replaceChildren(section.sheet?.() ??
                       el("div.item-view", item ? section.view(item, index) : section.nothing()));
  view.scrollTop = 0;
  layOutPanes(view);
}

// Browsers ignore changes of the address that come as fast as a held key.
function go(address) {
  location.hash = address;
  route(address);
}

function moveInList(by) {
  const [section, index] = listed[placeInList() + by] ?? [];
  if (section) go(`${section.id}/${index + 1}`);
}

function moveInSteps(by) {
  const rows = [...view.querySelectorAll(".step")];
  const at = rows.findIndex((row) => row.classList.contains("current"));
  rows.at(at < 0 && by < 0 ? -1 : (at + by) % rows.length)?.click();
}

function setSearch(text) {
  searchBox.value = text;
  fillList();
  selectListRow();
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
}

function followPreferredTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.onchange = () => {
    document.documentElement.dataset.theme = dark.matches ? "dark" : "light";
  };
  dark.onchange();
}

const KEYS = {
  ...Object.fromEntries(
    SECTIONS.map((section, at) => [at + 1, () => byId("tabs").children[at].click()])),
  "j": () => moveInList(1),
  "k": () => moveInList(-1),
  "n": () => moveInSteps(1),
  "p": () => moveInSteps(-1),
  "+": () => zoomGraph(ZOOM_STEP),
  "=": () => zoomGraph(ZOOM_STEP),
  "-": () => zoomGraph(1 / ZOOM_STEP),
  "0": () => zoomGraph(),
  "/": () => searchBox.select(),
  "Escape": () => setSearch(""),
  "t": switchTheme,
  "?": () => byId("keys").showModal(),
};
const SEARCH_KEYS = {
  ArrowDown: () => moveInList(1),
  ArrowUp: () => moveInList(-1),
  Enter: () => {
    if (placeInList() < 0) moveInList(1);
    searchBox.blur();
  },
  Escape: () => {
    setSearch("");
    searchBox.blur();
  },
};

document.addEventListener("keydown", (event) => {
  const action = (event.target === searchBox ? SEARCH_KEYS : KEYS)[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  event.preventDefault();
  action();
});
searchBox.addEventListener("input", () => setSearch(searchBox.value));
byId("theme").addEventListener("click", switchTheme);
byId("help").addEventListener("click", KEYS["?"]);
window.addEventListener("hashchange", () => route());

byId("tabs").append(...SECTIONS.map(
  (section) => el("a", {
    href: "#" + section.id,
    click: () => {
      setSearch("");
      go(section.id);
    }
  },
                  section.title, section.items && el("span.note", count(section.items.length)))));
followPreferredTheme();
document.title = `${programName()} · pathprof`;
route();
