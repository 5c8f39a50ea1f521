// The account of one cell: its numbers, where they are used, and how they were measured.
const dialog = document.getElementById("account");

function numbersTable(cell) {
  const own = numbers.filter((number) => number.cell === cell);
  const isPublished = own.some((number) => number.published);
  const titles = ["Metric", "Measured", "95% interval", ...(isPublished ? ["Published, with its verdict"] : [])];
  const rows = [...new Set(own.map(({ metric }) => metric))].map((metric) => {
    const alike = own.filter((number) => number.metric === metric);
    const published = alike.filter((number) => number.published).map(comparisonOf);
    const lines = published.map(([verdict, value]) => element("div", [...verdict, " ", ...value]));
    return tableRow(data.metrics[metric], [...figuresOf(alike[0]), ...(isPublished ? [lines] : [])]);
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
  const contests = outcomes.length ? `This cell ${outcomes.join("; it ")}` : "This cell has no measured contest";
  return [badge(verdict), " ", link(statement, `#${name}`), element("small", contests)];
}

function trialPart([seed, facts], index) {
  const entries = facts.flatMap(([label, words]) => [element("dt", text(label)), element("dd", text(words))]);
  return element("details", [element("summary", `How seed ${seed} was measured`), element("dl", entries)], { open: !index });
}

function accountOf(cell) {
  const reason = text(cell.reason) && `${cell.trials.length ? "Untested" : "Not run"}: ${text(cell.reason)}`;
  return [
    ...(reason ? [element("p", reason, { className: "caution" })] : []),
    ...numbersTable(cell),
    ...titledList("Claims that use it", Object.entries(cell.claims).map(claimItem)),
    ...titledList("Tables that show it", cell.tables.map((name) => link(data.tables[name], addressOf(name, new URLSearchParams({ row: cell.name }))))),
    ...titledList(cell.indicative ? "How it departs from the paper" : "Notes", cell.deviations.map(text)),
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

