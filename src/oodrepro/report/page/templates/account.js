// The account of one cell: its numbers, where they are used, and how they were measured.
const dialog = document.getElementById("account");

function numbersTable(cell) {
  const own = numbers.filter((number) => number.cell === cell);
  const isPublished = own.some((number) => number.published);
  const hasOthers = own.some(({ others }) => others.length);
  const titles = ["Metric", "Measured", "95% interval", isPublished && "Published, with its verdict", hasOthers && "Other runs"].filter(Boolean);
  const rows = [...new Set(own.map(({ metric }) => metric))].map((metric) => {
    const alike = own.filter((number) => number.metric === metric);
    const lines = alike.filter(({ published }) => published).map((number) => {
      const [verdict, value] = comparisonOf(number);
      const doubts = text(number.published.doubts);
      return element("div", [...verdict, " ", ...value, ...(doubts ? [element("p", `Not firm: ${doubts}.`, { className: "note" })] : [])]);
    });
    const others = [...new Set(alike.flatMap((number) => number.others.map(otherRun)))].map((line) => element("div", line));
    return tableRow(data.metrics[metric], [...figuresOf(alike[0]), isPublished && lines, hasOthers && others].filter(Boolean));
  });
  const head = element("thead", element("tr", titles.map((title) => element("th", title, { scope: "col" }))));
  const table = element("table", [head, element("tbody", rows)], { className: "stack" });
  labelEntries(table);
  const button = element("button", "CSV", { type: "button", onclick: () => saveNumbers(own) });
  return [table, element("p", ["Download ", button], { className: "downloads" })];
}

const titledList = (title, items) =>
  items.length ? [element("h3", title), element("ul", items.map((item) => element("li", item)))] : [];

function claimItem([name, outcomes]) {
  const [statement, verdict] = data.claims[name];
  const comparisons = outcomes.join("; ") || "No comparison with this cell was measured";
  return [badge(verdict), " ", link(statement, `#${name}`), element("small", comparisons)];
}

function trialPart([seed, facts], index) {
  const entries = facts.flatMap(([label, words]) => [element("dt", text(label)), element("dd", text(words))]);
  return element("details", [element("summary", `How seed ${seed} was measured`), element("dl", entries)], { open: !index });
}

function betterEvidence(cell) {
  const better = numbers.filter((number) => number.cell === cell).flatMap(({ others }) => others).find(({ isBetter }) => isBetter);
  const { report } = document.getElementById("cell-data").dataset;
  const onward = report ? [" ", link("See it in the report.", report + addressOf("cells", new URLSearchParams({ cell: cell.name })))] : [];
  return better && [`The preset ${better.preset} has better evidence for this cell.`, ...onward];
}

function accountOf(cell) {
  const accuracy = cell.accuracy && ` Its classifier's accuracy is ${cell.accuracy}%.`;
  const origin = `${filter.elements.preset ? `From the preset ${cell.preset}. ` : ""}Seeds: ${cell.trials.length}.${accuracy}`;
  const reason = text(cell.reason) && `${cell.trials.length ? "Untested" : "Not run"}: ${text(cell.reason)}`;
  return [
    ...[reason, cell.diagnostic && DIAGNOSTIC, betterEvidence(cell)].filter(Boolean).map((words) => element("p", words, { className: "caution" })),
    ...(cell.trials.length ? [element("p", origin)] : []),
    ...numbersTable(cell),
    ...titledList("Claims that use it", Object.entries(cell.claims).map(claimItem)),
    ...titledList("Tables that show it", cell.tables.map((name) => link(data.tables[name], addressOf(name, new URLSearchParams({ row: cell.name }))))),
    ...titledList(cell.departs ? "How it departs from the paper" : "Notes", cell.deviations.map(text)),
    ...cell.trials.map(trialPart),
    element("p", `Its name in the files: ${cell.name}`, { className: "note" }),
  ];
}

function showAccount(name) {
  const cell = cells.find((each) => each.name === name);
  const title = cell ? [cell.titles[4], element("small", subjectOf(cell))] : ["This report has no such cell"];
  const body = document.getElementById("account-body");
  document.getElementById("account-title").replaceChildren(...title);
  body.replaceChildren(...(cell ? accountOf(cell) : [name]));
  copyLink.textContent = "Copy link";
  if (!dialog.open) dialog.showModal();
  body.scrollTop = 0;
}

const copyLink = document.getElementById("copy-link");
copyLink.addEventListener("click", () =>
  navigator.clipboard.writeText(location.href).then(
    () => (copyLink.textContent = "Copied"),
    () => (copyLink.textContent = "Copy it from the address bar"),
  ),
);
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

