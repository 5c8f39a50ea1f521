"use strict";
// The list of numbers, and its filter. Text reaches the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("cell-data").textContent);
const text = (index) => data.texts[index];
const cells = data.cells.map((cell) => {
  const [keys, titles] = [cell.keys.map(text), cell.titles.map(text)];
  const preset = text(cell.preset);
  return { ...cell, keys, titles, preset, words: `${titles.join(" ")} ${cell.name} ${preset}` };
});
const numbers = data.numbers.map(([cell, metric, figures, runs, published]) => {
  const [value, low, high, spread] = figures.split(" ");
  const others = runs.map(([preset, value, isBetter, verdict]) => ({ preset, value, isBetter, verdict }));
  return { cell: cells[cell], metric: text(metric), value, low, high, spread, others, published };
});
const filter = document.getElementById("filter");
const controls = [...filter.elements];
const list = document.getElementById("cell-table");
const more = document.getElementById("more");
const CELL_PARTS = ["data", "backbone", "negatives", "method"];
const DIAGNOSTIC = "A diagnostic. It affects no verdict, and nothing shows that the authors did this.";
const ROWS_PER_STEP = 100;
let matching = [];
let shownFilter = null;

function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

const badge = (word) => element("span", word, { className: `badge ${word.replace(" ", "-")}` });
const link = (words, href) => element("a", words, { href });
const addressOf = (place, choices) => `#${place}${`?${choices}`.replace(/^\?$/, "").replaceAll("%2F", "/")}`;
const partOf = (cell, index) => cell.keys[index] || "none";
const subjectOf = ({ keys, titles }) => `${titles[0]}, ${titles[1]}${keys[2] ? `, against ${titles[2]}` : ""}`;
const tableRow = (head, entries) =>
  element("tr", [element("th", head, { scope: "row" }), ...entries.map((entry) => element("td", entry))]);

// On a phone a row becomes a card, in which each entry needs its column's name.
function labelEntries(table) {
  const headings = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  for (const entry of table.querySelectorAll("tbody td")) entry.dataset.label = headings[entry.cellIndex];
}

function figuresOf({ cell, value, low, high, spread }) {
  const seeds = spread ? ` ± ${spread} (${cell.trials.length} seeds)` : "";
  return value ? [value + seeds, `${low}–${high}`] : ["not run", []];
}

function comparisonOf({ published }) {
  if (!published) return [[], []];
  const verdict = [badge(published.verdict)];
  if (published.firmness) verdict.push(" ", element("small", published.firmness));
  return [verdict, [published.value, " ", element("small", text(published.place))]];
}

const otherRun = ({ preset, value, isBetter, verdict }) =>
  `${preset}: ${value}${verdict ? `, ${verdict}` : ""}${isBetter ? " (better evidence)" : ""}`;

function isFound({ cell, metric, value, published }, wanted) {
  const typed = wanted.toLowerCase().replace(/\btable\s*(?=\d)/g, "table#").split(/[\s,;]+/).filter(Boolean);
  // "DVN" means the method, and "DVN Table 2" the paper.
  const place = published && typed.some((word) => word.startsWith("table")) ? text(published.place).replace("Table ", "table#") : "";
  const words = [cell.words, metric, data.metrics[metric], published?.verdict, published?.firmness, place].join(" ").toLowerCase();
  // "CIFAR-10" does not mean CIFAR-100.
  const has = (word) => words.split(word).slice(1).some((rest) => !/\d$/.test(word) || !/^\d/.test(rest));
  const isFigure = (word) => [value, published?.value].some((figure) => figure?.startsWith(word.includes(".") ? word : `${word}.`));
  return typed.every((word) => has(word) || isFigure(word));
}

const TESTS = {
  ...Object.fromEntries(CELL_PARTS.map((name, index) => [name, ({ cell }, wanted) => partOf(cell, index) === wanted])),
  ...Object.fromEntries(["role", "sets", "firmness"].map((name) => [name, ({ published }, wanted) => published?.[name] === wanted])),
  search: isFound,
  paper: ({ published }, wanted) => published && [published.paper, "any"].includes(wanted),
  preset: ({ cell }, wanted) => cell.preset === wanted,
  evidence: ({ others }) => others.some(({ isBetter }) => isBetter),
  metric: ({ metric }, wanted) => metric === wanted,
  claim: ({ cell }, wanted) => Object.hasOwn(cell.claims, wanted),
  verdict: ({ published }, wanted) => (wanted === "tested" ? ["reproduced", "better", "worse"] : [wanted]).includes(published?.verdict),
};

const chosenFilter = () => new URLSearchParams(controls.filter(({ value }) => value).map(({ name, value }) => [name, value]));

function numberRow(number) {
  const choices = new URLSearchParams(shownFilter);
  choices.set("cell", number.cell.name);
  const head = [link(number.cell.titles[4], addressOf("cells", choices)), element("small", subjectOf(number.cell))];
  if (number.cell.diagnostic) head.push(element("small", DIAGNOSTIC));
  const others = number.others.map((other) => element("small", otherRun(other)));
  const comparison = filter.elements.verdict ? [...comparisonOf(number), [number.cell.preset, ...others]] : [];
  return tableRow(head, [data.metrics[number.metric], ...figuresOf(number), ...comparison]);
}

function showMore() {
  const body = list.tBodies[0];
  const added = matching.slice(body.rows.length, body.rows.length + ROWS_PER_STEP).map(numberRow);
  body.append(...added);
  labelEntries(list);
  more.hidden = body.rows.length >= matching.length;
  return added;
}

function showFiltered(choices) {
  for (const control of controls) {
    const wanted = choices.get(control.name) ?? "";
    if (control.value !== wanted) control.value = wanted;
    // An address from another report may name what this one lacks. Then nothing matches.
    if (control.selectedIndex < 0) control.append(new Option(wanted, wanted, false, true));
  }
  const chosen = chosenFilter();
  if (`${chosen}` === shownFilter) return;
  shownFilter = `${chosen}`;
  const tests = [...chosen];
  matching = numbers.filter((number) => tests.every(([name, wanted]) => TESTS[name](number, wanted)));
  document.getElementById("matches").textContent = `${matching.length} ${matching.length === 1 ? "number" : "numbers"}`;
  list.tBodies[0].replaceChildren();
  list.parentElement.scrollTop = 0;
  showMore();
}

function offer(name, titles) {
  filter.elements[name]?.append(...[...titles].map(([value, title]) => new Option(title, value)));
}

CELL_PARTS.forEach((name, index) => {
  const titles = new Map(cells.map((cell) => [partOf(cell, index), cell.titles[index]]));
  offer(name, [...titles].sort((first, second) => first[1].localeCompare(second[1])));
});
offer("metric", Object.entries(data.metrics).filter(([name]) => numbers.some(({ metric }) => metric === name)));
offer("preset", [...new Set(cells.map(({ preset }) => preset))].filter(Boolean).sort().map((name) => [name, name]));
offer("claim", Object.entries(data.claims).map(([name, [statement]]) => [name, statement]));
more.addEventListener("click", () => showMore()[0].querySelector("a").focus());
document.querySelectorAll("table.stack").forEach(labelEntries);

